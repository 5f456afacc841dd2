// Redraws a chart that figures/svg.py drew. Its series and marks keep their order.

/** The rules and tables of figures/layout.py, which every program carries. */
export const layout = {};

export function useLayout({ rules, ...tables }) {
  for (const [name, formula] of Object.entries(rules)) layout[name] = (...given) => formula(given);
  Object.assign(layout, tables, { rules });
}

/** As typeset/numerals.py writes numbers. */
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

/** A template as a function of its {parts}. */
function filler(template) {
  const pieces = template.split(/[{}]/);
  return (parts) => {
    let text = pieces[0];
    for (let i = 1; i < pieces.length; i += 2) text += parts[pieces[i]] + pieces[i + 1];
    return text;
  };
}

const filled = (template, parts) => filler(template)(parts);

// To style an element anew costs more than a frame's arithmetic, so a figure keeps its nodes and
// changes only the words and attributes that differ.

export function setText(node, text) {
  if (node.textContent === text) return;
  if (text && node.childNodes.length === 1) node.firstChild.data = text;
  else node.textContent = text;
}

function setAttribute(node, name, value) {
  if (node.getAttribute(name) !== value) node.setAttribute(name, value);
}

/** Makes an axis's ticks like those of the HTML. Spare ones are hidden until they are needed. */
function setTicks(node, html) {
  if (node.written === html) return;
  const wanted = [...Object.assign(node.cloneNode(), { innerHTML: html }).children];
  node.append(...wanted.slice(node.children.length));
  [...node.children].forEach((child, i) => {
    for (const name of wanted[i]?.getAttributeNames() ?? [])
      setAttribute(child, name, wanted[i].getAttribute(name));
    child.style.display = wanted[i] ? "" : "none";
    if (child.firstChild) child.firstChild.data = wanted[i]?.textContent ?? "";
  });
  node.written = html;
}

/** `series` are {x, y, base}, `marks` numbers, and `readings` {text, value, digits}. The
 * horizontal axis is left as it is unless it `moves`. */
export function redraw(chart, { over, series, marks = [], readings = [], heights, whole, moves }) {
  const drawing = chart.querySelector(".drawing");
  const paths = [...drawing.querySelectorAll("path")];
  series = series.map((one, i) => ({ ...one, shape: paths[i].getAttribute("class") }));
  const [bottom, top] = heights ?? heightsOf(series, over);
  paths.forEach((path, i) => setAttribute(path, "d", outline(series[i], over, [top, bottom])));

  const up = ticks([bottom, top], layout.Y_STEPS);
  const write = (selector, list, template, span) => {
    const tick = ({ place, words }) =>
      filled(template, { place: layout.percent(place, ...span), words });
    setTicks(drawing.querySelector(selector), list.map(tick).join(""));
  };
  write(".y-ticks", up, layout.TEXTS.y_tick, [top, bottom]);
  if (moves) write(".x-ticks", ticks(over, layout.X_STEPS, whole), layout.TEXTS.x_tick, over);
  const longest = Math.max(0, ...up.map(({ words }) => words.length));
  drawing.style.setProperty("--margin", `${layout.margin(longest)}px`);

  chart.querySelectorAll(".readings dd").forEach((cell, i) => {
    setText(cell, readings[i].text);
    Object.assign(cell.dataset, { value: readings[i].value, digits: readings[i].digits ?? 4 });
  });
  const placed = [...drawing.querySelectorAll(".mark")].map((mark, i) =>
    move(mark, marks[i], over),
  );
  const [low, high] = over.map((end) => numberText(end));
  drawing.ariaLabel = filled(layout.TEXTS.description, {
    subject: drawing.dataset.subject,
    across: drawing.dataset.across ?? filled(layout.TEXTS.span, { low, high }),
    marks: placed.join(""),
  });
}

function heightsOf(series, [left, right]) {
  let [low, high] = [Infinity, -Infinity];
  function show(y) {
    if (!Number.isFinite(y)) return;
    low = Math.min(low, y);
    high = Math.max(high, y);
  }
  for (const { shape, x, y, base } of series) {
    const inset = shape === "line" || shape === "band" ? (right - left) * layout.INSET : 0;
    x.forEach((place, i) => {
      if (place < left + inset || place > right - inset) return;
      show(y[i]);
      if (shape === "band" || shape === "stems") show(base?.[i] ?? 0);
    });
  }
  return layout.heights(...(low <= high ? [low, high] : [0, 1]));
}

function outline({ shape, x, y, base }, over, heights) {
  const [across, up] = [over, heights].map((span) =>
    layout.rules.boxed.of([0], { 1: span[0], 2: span[1] }),
  );
  const [out, back] = layout.OUTLINES[shape].map(filler);
  const inBox = (place) => place >= 0 && place <= layout.BOX;
  let [there, home, pen] = ["", "", "M"];
  for (let i = 0; i < x.length; i++) {
    const point = { pen, x: across(x[i]), y: up(y[i]), base: up(base?.[i] ?? 0) };
    pen = Number.isNaN(point.y + point.base) ? "M" : " ";
    if (pen === "M" || (shape === "dots" && !(inBox(point.x) && inBox(point.y)))) continue;
    there += out(point);
    home = back(point) + home;
  }
  return there + home;
}

function ticks([low, high], steps, whole = false) {
  const step = layout.step(high - low, steps, +whole);
  const [first, last] = layout.multiples(low, high, step);
  const all = Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step).map(
    (place) => ({ place, words: numberText(place, 12) }),
  );
  const stride = layout.stride(all.length, all.map(({ words }) => words).join("").length);
  return all.filter((_, i) => i % stride === 0);
}

/** Moves a mark, and says where to in words. */
function move(mark, x, over) {
  const shown = x >= over[0] && x <= over[1];
  const place = shown ? layout.percent(x, ...over) : 0;
  setAttribute(mark, "display", shown ? "inline" : "none");
  setAttribute(mark, "x", `${place}%`);
  mark.classList.toggle("leftwards", Boolean(layout.leftwards(place)));
  return shown ? filled(layout.TEXTS.mark, { label: mark.textContent, x: numberText(x) }) : "";
}
