// The data of a live figure: rows that are pasted in, and rows that the sliders repeat and move.

import { numberText } from "./chart.js";
import { BadInput } from "./controls.js";
import { root } from "./density.js";
import { overRows } from "./functions.js";

const MAX_CHARACTERS = 200000;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** Refuses a value that lies outside a variable's range. */
export function check(variable, value, values, place = "") {
  if (
    variable.contains({ ...values, [variable.name]: value }) &&
    (!variable.whole || Number.isInteger(value))
  )
    return;
  const shown = numberText(value, 10);
  throw new BadInput(
    `${place}${variable.label} must lie in ${variable.range}, and ${shown} does not.`,
  );
}

function readCell(word, column) {
  const label = Object.keys(column.labels).find((key) => key.toLowerCase() === word.toLowerCase());
  if (label !== undefined) return column.labels[label];
  const digits = word.replaceAll("−", "-");
  if (NUMBER.test(digits) && Number.isFinite(Number(digits))) return Number(digits);
  const labels = Object.keys(column.labels).join(", ");
  return `“${word.slice(0, 20)}” is not a number${labels && ` or one of ${labels}`}.`;
}

/** One column is a list of values; several are one row a line. "× 20" repeats a value or row. */
export function readRows(text, columns, known) {
  if (text.length > MAX_CHARACTERS)
    throw new BadInput(
      "That is too much for a figure; the command “derivations fit” takes any size.",
    );
  text = text.trim().replace(/\s*[×*]\s*/g, "×");
  const otherSeparators = columns.length === 1 && /[^,\s][\s;]+[^,\s]|, /.test(text);
  if (/\d,0\d/.test(text) || (otherSeparators && /\d,\d/.test(text)))
    throw new BadInput("A comma between digits is unclear here: write decimals with a point.");
  if (/[,;][ \t]*[,;]/.test(text)) throw new BadInput("A value is missing between two separators.");
  const noun = columns.length === 1 ? "Value" : "Row";
  const pieces = text.split(columns.length === 1 ? /[\s,;]+/ : /\s*\n\s*/).filter(Boolean);
  if (!pieces.length) throw new BadInput("There are no values.");
  const merged = new Map();
  pieces.forEach((piece, i) => {
    const place = `${noun} ${i + 1}: `;
    const [row, times = "1", ...more] = piece.split("×");
    const words = row.split(/[\s,;]+/);
    if (more.length || !/^[1-9]\d{0,8}$/.test(times))
      throw new BadInput(`${place}after × comes a whole number from 1 to 999999999.`);
    if (words.length !== columns.length)
      throw new BadInput(`${place}expected ${columns.map((column) => column.label).join(", ")}.`);
    const cells = {};
    columns.forEach((column, j) => {
      const value = readCell(words[j], column);
      if (typeof value === "string") throw new BadInput(place + value);
      check(column, value, { ...known, ...cells }, place);
      cells[column.name] = value;
    });
    const key = Object.values(cells).join();
    merged.set(key, { cells, count: Number(times) + (merged.get(key)?.count ?? 0) });
  });
  return [...merged.values()];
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
  const size = overRows.sum(rows, () => 1);
  const counts = apportioned(rows.map((row) => (row.count * n) / size));
  return rows.map((row, i) => ({ ...row, count: counts[i] })).filter((row) => row.count > 0);
}

export function moments(rows, name) {
  const mean = overRows.mean(rows, (cells) => cells[name]);
  return { mean, sd: Math.sqrt(overRows.mean(rows, (cells) => (cells[name] - mean) ** 2)) };
}

const mapped = (rows, name, move) =>
  rows.map(({ cells, count }) => ({ count, cells: { ...cells, [name]: move(cells[name]) } }));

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
  const excess = (by) => overRows.mean(rows, (cells) => move(by)(cells[name])) - mean;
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
