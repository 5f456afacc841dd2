// Redraws a chart that figures/svg.py laid out. Its series and marks keep their order.

const BOX = 2000;

export const linspace = (low, high, count) =>
  Array.from({ length: count }, (_, i) => low + ((high - low) * i) / (count - 1));

/** As render/numerals.py writes numbers. */
export function numberText(value, digits = 4) {
  if (!Number.isFinite(value)) return value > 0 ? "∞" : value < 0 ? "−∞" : "none";
  const [sign, size] = [value < 0 ? "−" : "", Math.abs(value)];
  if (size === 0 || (size >= 1e-4 && size < 1e9)) {
    const text = size.toFixed(Math.max(0, digits - 1 - Math.floor(Math.log10(size || 1))));
    return sign + (Math.abs(text - size) <= 1e-9 * size ? Number(text) : text);
  }
  const [mantissa, exponent] = size
    .toExponential(digits - 1)
    .split("e")
    .map(Number);
  return `${sign}${mantissa} × 10${String(exponent).replace(/./g, (c) => "⁰¹²³⁴⁵⁶⁷⁸⁹"[c] ?? "⁻")}`;
}

export function digitsFor([low, high]) {
  const ratio = high > low ? Math.max(Math.abs(low), Math.abs(high)) / (high - low) : 1;
  return Math.min(Math.max(4, Math.floor(Math.log10(ratio)) + 4), 15);
}

/** `series` are {x, y, base}, `marks` numbers, and `readings` {text, value}. */
export function redraw(chart, { over, series, marks = [], readings = [], heights, whole }) {
  const paths = [...chart.querySelectorAll(".drawing path")];
  series = series.map((one, i) => ({ ...one, shape: paths[i].getAttribute("class") }));
  const [bottom, top] = heights ?? heightsOf(series, over);
  paths.forEach((path, i) => path.setAttribute("d", outline(series[i], over, [top, bottom])));
  chart.querySelector(".ticks").innerHTML = tickMarkup(over, [bottom, top], whole);
  const placed = [...chart.querySelectorAll(".mark")].map((mark, i) => move(mark, marks[i], over));
  chart.querySelectorAll(".readings dd").forEach((cell, i) => {
    cell.textContent = readings[i].text;
    cell.dataset.value = readings[i].value;
  });
  const drawing = chart.querySelector(".drawing");
  const subject = drawing.getAttribute("aria-label").split(" from ")[0];
  const [low, high] = over.map((end) => numberText(end));
  drawing.setAttribute("aria-label", `${subject} from ${low} to ${high}.${placed.join("")}`);
}

const share = (value, [from, to]) => (value - from) / (to - from);
const percent = (value, span) => `${(100 * share(value, span)).toFixed(2)}%`;
const boxed = (value, span) => Math.round(Math.min(Math.max(share(value, span), -5), 6) * BOX);

function heightsOf(series, [left, right]) {
  const shown = series.flatMap(({ shape, x, y, base }) => {
    const inset = shape === "line" || shape === "band" ? (right - left) / 100 : 0;
    const based = shape === "band" || shape === "stems";
    return x.flatMap((place, i) =>
      place < left + inset || place > right - inset ? [] : based ? [y[i], base?.[i] ?? 0] : [y[i]],
    );
  });
  const finite = shown.filter(Number.isFinite);
  const [low, high] = finite.length ? [Math.min(...finite), Math.max(...finite)] : [0, 1];
  const room = (high - low || Math.abs(high) || 1) / 12;
  return [low >= 0 && low <= high / 2 ? 0 : low - room, high + room];
}

function outline({ shape, x, y, base }, over, heights) {
  const known = (i) => i >= 0 && !Number.isNaN(y[i]) && !Number.isNaN(base?.[i]);
  const shown = [...x.keys()].filter(known);
  const top = (i) => `${boxed(x[i], over)} ${boxed(y[i], heights)}`;
  const foot = (i) => `${boxed(x[i], over)} ${boxed(base?.[i] ?? 0, heights)}`;
  const inView = (i) => [share(x[i], over), share(y[i], heights)].every((s) => s >= 0 && s <= 1);
  if (shape === "dots")
    return shown
      .filter(inView)
      .map((i) => `M${top(i)}h0`)
      .join("");
  if (shape === "stems") return shown.map((i) => `M${foot(i)}L${top(i)}`).join("");
  if (shape === "line") return shown.map((i) => (known(i - 1) ? " " : "M") + top(i)).join("");
  return shown.length ? `M${[...shown.map(top), ...shown.reverse().map(foot)].join(" ")}Z` : "";
}

function ticks([low, high], count, whole) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const round = [1, 2, 5, 10].find((m) => m * power * count >= (high - low) * 0.8) * power;
  const step = whole ? Math.max(round, 1) : round;
  const first = Math.ceil(low / step - 1e-9);
  const found = Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => {
    const place = (first + i) * step;
    return [place, numberText(place, 12)];
  });
  const crowded = found.length > 3 && found.map(([, text]) => text).join("").length > 30;
  return crowded ? found.filter((_, i) => i % 2 === 0) : found;
}

function tickMarkup(over, [bottom, top], whole) {
  const across = ticks(over, 5, whole).map(
    ([x, text]) =>
      `<text x="${percent(x, over)}" y="100%" dy="17" text-anchor="middle">${text}</text>`,
  );
  const up = ticks([bottom, top], 4).map(([y, text]) => {
    const level = percent(y, [top, bottom]);
    const label = `<text x="-6" y="${level}" dy="4" text-anchor="end">${text}</text>`;
    return `<line x2="100%" y1="${level}" y2="${level}"></line>${label}`;
  });
  return [...across, ...up].join("");
}

/** Moves a mark, and says where to in words. */
function move(mark, x, over) {
  const shown = x >= over[0] && x <= over[1];
  mark.setAttribute("display", shown ? "inline" : "none");
  if (!shown) return "";
  const [line, label] = mark.children;
  const leftwards = share(x, over) > 0.7;
  for (const end of ["x1", "x2"]) line.setAttribute(end, percent(x, over));
  label.setAttribute("x", percent(x, over));
  label.setAttribute("dx", leftwards ? -4 : 4);
  label.setAttribute("text-anchor", leftwards ? "end" : "start");
  return ` ${label.textContent} at ${numberText(x)}.`;
}
