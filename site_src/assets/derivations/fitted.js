// A fit's figure for the reader's data and prior. figures/live.py writes the program.

import { layout, numberText, redraw, setText } from "./chart.js";
import { addControls, button, element, group, Slider } from "./controls.js";
import { chartOf, isTooLong, spanOf } from "./curves.js";
import { dataControls } from "./data.js";
import { established, estimates, named } from "./estimates.js";
import { check, checked, lagged } from "./rows.js";

const DIGITS = 4;
const SPARE_DIGITS = 2; // that an interval can lose and still show its width
const LOST = 16; // in a window so many times wider than they are, the estimates can be zoomed in on
const KINDS = ["mle", "map", "posterior_mean"]; // of the first readings

export function enliven(figure, program) {
  const charts = figure.querySelectorAll(".chart");
  const sliders = program.known.map((known) => new Slider(known, () => update()));
  const known = () => {
    const values = Object.fromEntries(sliders.map((slider) => [slider.name, slider.value]));
    for (const variable of program.known) check(variable, values[variable.name], values);
    return values;
  };
  const data = dataControls(program, known, update);
  const numbersOf = (rows) =>
    named(program, checked(lagged(rows, program.lags), program.columns, known()), known());
  const usual = program.unknowns.map((unknown) => unknown.over);
  let windows = usual;

  const zoomIn = button("Zoom in", () => update(true));
  const zoomOut = button("Zoom out", () => update(false, usual));
  const reset = button("Back to the example", () => {
    sliders.forEach((slider, i) => slider.set(program.known[i].value));
    data.reset();
    update(false, usual);
  });
  const summary = summaryOf(program);
  const status = element("span", { className: "status", role: "status" });
  const referral = element("div", { className: "referral", role: "status" });
  const ofPrior = (wanted) => sliders.filter((_, i) => program.known[i].prior === wanted);
  const attempt = addControls(
    figure,
    ...group("Prior", "prior", ofPrior(true)),
    ...group("Data", "likelihood", [...data.sliders, ...ofPrior(false)]),
    data.box,
    summary.node,
    element("div", {}, reset, zoomIn, zoomOut, status),
    referral,
  );
  zoomIn.hidden = zoomOut.hidden = true;

  // An axis that narrowed by itself would make a shrinking interval seem to grow. So it moves only
  // if the estimates leave it, or if they are to `fill` it; and the figure then says so.
  function update(fill = false, preferred = windows) {
    attempt(() => {
      const rows = data.rows();
      const numbers = numbersOf(rows);
      const fits = program.unknowns.map((unknown) => shown(estimates(program, unknown, numbers)));
      const spans = fits.map((_, i) => spanOf(program, fits, i, numbers));
      windows = spans.map((span, i) => {
        const suits = (window) => holds(window, span) && !(fill && isLost(window, span));
        const kept = [...(isLost(usual[i], span) ? [] : [usual[i]]), preferred[i], usual[i]];
        return kept.find(suits) ?? around(span, fits[i]);
      });
      fits.forEach((_, i) => redraw(charts[i], chartOf(program, fits, windows, i, numbers)));
      const moved = [...windows.keys()].filter((i) => windows[i] !== usual[i]);
      zoomIn.hidden = !spans.some((span, i) => isLost(windows[i], span));
      zoomOut.hidden = !moved.some((i) => holds(usual[i], spans[i]));
      const news = moved.map((i) => announced(charts[i], windows[i]));
      if (isTooLong(program, numbers.values)) news.push("So many rows get no curves.");
      setText(status, news.join(" "));
      summary.show(numbers);
      const isLacking = fits.some((fit) => fit.readings.some((r) => r.status === "undecided"));
      referral.replaceChildren(...(isLacking ? referralOf(program, rows, known()) : []));
      figure.classList.toggle("own-data", !data.isExample());
      follow(program, fits, numbers);
      figure.shown = numbers.values;
    });
  }

  summary.show(numbersOf(program.rows));
}

const holds = ([from, to], span) => !span || (span[0] >= from && span[1] <= to);
const isLost = ([from, to], span) =>
  span && span[1] > span[0] && LOST * (span[1] - span[0]) < to - from;

function around([left, right], { unknown, low, high }) {
  const whole = +unknown.discrete;
  return layout.window(left, right, layout.room(left, right, whole), low, high, whole);
}

function announced(chart, window) {
  const [low, high] = window.map((end) => numberText(end, layout.digits(...window) - 1));
  return `The axis of ${chart.querySelector(".axis-name").textContent} now runs from ${low} to ${high}.`;
}

/** Rewrites the numbers in the page's text that figures/following.py has marked. */
function follow({ key }, fits, { bounds }) {
  for (const node of document.querySelectorAll(`[data-fit="${key}"]`)) {
    const [kind, name] = node.dataset.follows.split(".");
    const fit = fits.find(({ unknown }) => unknown.name === name);
    node.textContent = fit
      ? fit.readings[KINDS.indexOf(kind)].text
      : numberText(established(bounds[kind], DIGITS));
  }
}

/** The statistics and updated hyperparameters, where they are established. */
function summaryOf({ shown }) {
  const spans = Object.values(shown).map(([letter, subscript]) =>
    element("span", {}, letter, element("sub", {}, subscript), " = ", ""),
  );
  const show = ({ bounds }) =>
    Object.keys(shown).forEach((name, i) => {
      const value = established(bounds[name], DIGITS);
      spans[i].hidden = Number.isNaN(value);
      spans[i].lastChild.data = numberText(value);
    });
  return { node: element("div", { className: "summary" }, ...spans), show };
}

/** The rows as a file, and the command that fits them. */
function referralOf({ columns, command, countName, lags }, rows, known) {
  const names = columns.map(({ name }) => name);
  const counted = lags.length ? [] : [countName];
  const lines = rows.flatMap(({ cells, count }) => {
    const line = names.map((name) => cells[name]);
    return lags.length ? Array(count).fill(line) : [[...line, count]];
  });
  const table = [[...names, ...counted], ...lines].join("\n");
  const file = { href: `data:text/csv,${encodeURIComponent(`${table}\n`)}`, download: "data.csv" };
  const settings = Object.entries(known).map(([name, value]) => `--set ${name}=${value}`);
  return [
    "The browser cannot establish every number for these values. ",
    element("a", file, "Save the data"),
    " and run ",
    element(
      "code",
      {},
      [command, file.download, ...counted.map((name) => `--count ${name}`), ...settings].join(" "),
    ),
  ];
}

/** The estimates in plain numbers. A digit in doubt is dropped; with too few left, it is undecided. */
function shown(fit) {
  const [from, to] = fit.interval.values.map(Number);
  const digits = Number.isFinite(to - from) ? layout.digits(from, to) : DIGITS;
  const reading = ({ status, values }, wanted = digits) => {
    const numbers = values.map((value) => established(value, wanted, Math.abs(to - from) || 0));
    if (!numbers.some(Number.isNaN)) return { status, values: numbers, digits: wanted };
    return wanted > Math.max(DIGITS, status === "unique" ? 0 : digits - SPARE_DIGITS)
      ? reading({ status, values }, wanted - 1)
      : { status: "undecided", values: [] };
  };
  const readings = [fit.mle, fit.map, fit.mean, fit.interval].map((one) => reading(one));
  const [mle, map, mean, interval] = readings.map(({ values }) => values);
  if (interval[0] > interval[1]) readings[3].status = "arc";
  for (const one of readings)
    Object.assign(one, {
      text: words(one),
      value: one.status === "undecided" ? one.status : one.values,
    });
  return { ...fit, readings, mle, map, mean, interval };
}

function words({ status, values, digits }) {
  const [around, between, without] = layout.READINGS[status];
  const numbers = [...new Set(values.map((value) => numberText(value, digits)))].join(between);
  return numbers ? around.replace("{}", numbers) : without;
}
