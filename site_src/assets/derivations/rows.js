// The data of a live figure: rows that are pasted in, and rows that the sliders repeat and move.

import { floats } from "./arithmetic.js";
import { numberText } from "./chart.js";
import { BadInput, readNumber } from "./controls.js";
import { root, wrapped } from "./grid.js";

const MAX_CHARACTERS = 200000;
const TOO_MUCH = "That is too much for a figure; the command “derivations fit” takes any size.";
const COMMA =
  "A comma between digits is unclear here: write 1200 or 1.2, and part values with spaces.";
const THOUSANDS = /^[-+−]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?(×\d+)?$/;

export class OutOfRange extends BadInput {}

/** Refuses a value that lies outside a variable's range. */
export function check(variable, value, values, place = "") {
  if (
    variable.contains({ ...values, [variable.name]: value }) &&
    (!variable.whole || Number.isInteger(value))
  )
    return;
  const shown = numberText(value, 10);
  throw new OutOfRange(
    `${place}${variable.label} must lie in ${variable.range}, and ${shown} does not.`,
  );
}

/** The rows with equal ones joined, or a complaint about the first that is out of range. */
export function checked(rows, columns, known) {
  const joined = new Map();
  for (const { cells, count } of rows) {
    for (const column of columns)
      check(column, cells[column.name], { ...known, ...cells }, "In the data, ");
    const key = Object.values(cells).join();
    joined.set(key, { cells, count: count + (joined.get(key)?.count ?? 0) });
  }
  return [...joined.values()];
}

/** Each row of a chain but the first, beside the values before it. Other rows stay as they are. */
export function lagged(rows, lags) {
  if (!lags.length) return rows;
  const order = Math.max(...lags.map(([, , lag]) => lag));
  if (floats.rows.size(rows) > MAX_CHARACTERS) throw new BadInput(TOO_MUCH);
  const chain = rows.flatMap(({ cells, count }) => Array(count).fill(cells));
  if (chain.length <= order) throw new BadInput(`This chain needs at least ${order + 1} rows.`);
  return chain.slice(order).map((cells, i) => {
    const before = lags.map(([name, source, lag]) => [name, chain[order + i - lag][source]]);
    return { cells: { ...cells, ...Object.fromEntries(before) }, count: 1 };
  });
}

/** The number that a word stands for, if it is a label. The model's own come first. */
const labelOf = (word, { labels, synonyms }) =>
  [labels, synonyms]
    .flatMap(Object.entries)
    .find(([label]) => label.toLowerCase() === word.toLowerCase())?.[1];

function readCell(word, column, place) {
  const [label, labels] = [labelOf(word, column), Object.keys(column.labels).join(", ")];
  if (label !== undefined) return label;
  try {
    return readNumber(word, labels && ` or one of ${labels}`);
  } catch (error) {
    throw new BadInput(place + error.message);
  }
}

/** A word of one-letter labels, such as HHT, is so many values. */
function spelledOut(word, column) {
  const isLabel = (part) => labelOf(part, column) !== undefined;
  const isRun = !isLabel(word) && /^\p{L}+$/u.test(word);
  return isRun && [...word].every(isLabel) ? [...word] : word;
}

/** Without what a list brings along from code, a table or a PDF: brackets, quotes, a heading. */
function bare(text, columns) {
  const isHeading = (line) => line.split(/[\s,;]+/).join() === columns.map((c) => c.name).join();
  return text
    .replace(/\p{Cf}|^ *\[\d+\](?= +[^\s[])/gmu, "") // R starts each line with an index
    .replaceAll("–", "-")
    .replace(/^\s*(?:[a-z_]\w*\s*(?:=|<-)\s*)?(?:(?:c|(?:np\.)?array)(?=\())?/i, "")
    .replace(/[\])}]\s*[,;]?\s*[[({]|⏎/g, "\n")
    .replace(/(?<!\d)[[\](){}"'“”‘’]|[[\](){}"'“”‘’](?!\d)/g, "")
    .trim()
    .replace(/^.*\n/, (line) => (isHeading(line.trim()) ? "" : line))
    .replace(/\s*[×*]\s*|(?<=\S)(?<!\b0)x(?=\d)|(?<=[^\s,;])[ \t]+x(?:[ \t]+|(?=\d))/gi, "×")
    .trim();
}

/** "7 heads, 3 tails" as "heads×7 tails×3", if the whole text is such counts. */
function tallied(text, column) {
  const pairs = [...text.matchAll(/(\d+)[ \t]*(\p{L}+)(?:[\s,;]+(?:and\s+)?|$)/gu)];
  const isTally = pairs.every(([, , label]) => labelOf(label, column) !== undefined);
  if (!isTally || pairs.map(([whole]) => whole).join("") !== text) return text;
  return pairs.flatMap(([, count, label]) => (+count ? `${label}×${count}` : [])).join(" ");
}

function refuseCommas(text) {
  if (/[^,\s][\s;]+[^,\s]|, /.test(text) && /\d,\d/.test(text)) throw new BadInput(COMMA);
}

/** The pieces of a text for one column. */
function valuesOf(text, column) {
  text = tallied(text, column);
  if (THOUSANDS.test(text)) throw new BadInput(COMMA);
  refuseCommas(text);
  const lines = text.split(/\s*\n\s*/);
  if (lines.length > 1 && lines.every((line) => /^[^\s,;×]+[\s,;]+[^\s,;×]+$/.test(line)))
    throw new BadInput("This looks like two columns: paste one, or write each as value × count.");
  return text.split(/[\s,;]+/).flatMap((word) => spelledOut(word, column));
}

/** One column is a list of values; several are one row a line. "× 20" repeats a value or row. */
export function readRows(text, columns, known) {
  if (text.length > MAX_CHARACTERS) throw new BadInput(TOO_MUCH);
  text = bare(text, columns);
  if (/[,;][ \t]*[,;]/.test(text)) throw new BadInput("A value is missing between two separators.");
  const noun = columns.length === 1 ? "Value" : "Row";
  const pieces = (
    columns.length === 1 ? valuesOf(text, columns[0]) : text.split(/[,;]?\s*\n\s*|[,;]$/)
  ).filter(Boolean);
  if (!pieces.length) throw new BadInput("There are no values.");
  return pieces.map((piece, i) => {
    const place = `${noun} ${i + 1}: `;
    refuseCommas(piece);
    const parts = piece.split("×");
    const isCountFirst = parts.length === 2 && labelOf(parts[1], columns[0]) !== undefined;
    const [row, times = "1", ...more] = isCountFirst ? parts.reverse() : parts;
    const words = row.split(/[\s,;]+/);
    if (more.length || !/^[1-9]\d{0,8}$/.test(times))
      throw new BadInput(`${place}after × comes a whole number from 1 to 999999999.`);
    if (words.length !== columns.length)
      throw new BadInput(`${place}expected ${columns.map((column) => column.label).join(", ")}.`);
    const cells = {};
    columns.forEach((column, j) => {
      const value = readCell(words[j], column, place);
      check(column, value, { ...known, ...cells }, place);
      cells[column.name] = value;
    });
    return { cells, count: Number(times) };
  });
}

/** Whole numbers near the shares, with the same running total. */
function apportioned(shares) {
  let [exact, given] = [0, 0];
  return shares.map((share) => {
    const whole = Math.round((exact += share)) - given;
    given += whole;
    return whole;
  });
}

/** The same rows in the same proportions, n in all. */
export function repeated(rows, n) {
  const size = floats.rows.size(rows);
  const counts = apportioned(rows.map((row) => (row.count * n) / size));
  return rows.map((row, i) => ({ ...row, count: counts[i] })).filter((row) => row.count > 0);
}

export function moments(rows, name) {
  const mean = floats.rows.mean(rows, (cells) => cells[name]);
  return { mean, sd: Math.sqrt(floats.rows.mean(rows, (cells) => (cells[name] - mean) ** 2)) };
}

const mapped = (rows, name, move) =>
  rows.map(({ cells, count }) => ({ count, cells: { ...cells, [name]: move(cells[name]) } }));

/** The direction of the mean unit vector of a column of angles. */
export function direction(rows, name, ends) {
  const turn = (2 * Math.PI) / (ends[1] - ends[0]);
  const [y, x] = [Math.sin, Math.cos].map((g) => floats.rows.sum(rows, (c) => g(turn * c[name])));
  return wrapped(Math.atan2(y, x) / turn, ends);
}

/** Turned round the circle, to that direction. */
export function turned(rows, name, ends, to) {
  const by = to - direction(rows, name, ends);
  return mapped(rows, name, (x) => wrapped(x + by, ends));
}

/** Shifted and stretched to a mean and a standard deviation. */
export function standardised(rows, name, mean, sd) {
  const now = moments(rows, name);
  return mapped(rows, name, (x) => mean + (now.sd ? ((x - now.mean) * sd) / now.sd : 0));
}

/** Moved to a mean without leaving the range: by a shift, or a factor on the distance from an end. */
export function moved(rows, { name, whole }, [low, high], mean) {
  const reach = whole
    ? rows.reduce((most, row) => Math.max(most, Math.abs(row.cells[name] - mean)), 1)
    : 30;
  const move = (by) => (x) => {
    if (whole) return Math.min(Math.max(x + by, low), high);
    if (high === Infinity) return low + (x - low) * Math.exp(by);
    if (low === -Infinity) return high - (high - x) * Math.exp(-by);
    return low + (high - low) / (1 + ((high - x) / (x - low)) * Math.exp(-by));
  };
  const excess = (by) => floats.rows.mean(rows, (cells) => move(by)(cells[name])) - mean;
  const result = mapped(rows, name, move(root(excess, -reach, reach)));
  if (!whole) return result;
  // A row at 2.3 becomes 2 on seven tenths of its occurrences and 3 on the rest.
  const raised = apportioned(
    result.map((row) => row.count * (row.cells[name] - Math.floor(row.cells[name]))),
  );
  return result
    .flatMap((row, i) => [
      ...mapped([{ ...row, count: row.count - raised[i] }], name, Math.floor),
      ...mapped([{ ...row, count: raised[i] }], name, Math.ceil),
    ])
    .filter((row) => row.count > 0);
}
