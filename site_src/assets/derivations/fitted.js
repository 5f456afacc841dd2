// A fit's prior, likelihood and posterior, for the reader's data and prior. figures/live.py writes
// the program; figures/fitted.py draws the same charts for the worked example.

import { digitsFor, linspace, numberText, redraw } from "./chart.js";
import { addControls, element, group, Slider } from "./controls.js";
import { dataControls } from "./data.js";
import { continuous, discrete, mode, peak } from "./density.js";
import { overRows } from "./functions.js";
import { check } from "./rows.js";

const MAX_STEMS = 40;
const NEARBY = [-1e-6, 0, 1e-6, ...linspace(-0.03, 0.03, 16)]; // as shares of the window
const ABSENT = { status: "none", values: [] };

export function enliven(figure, program) {
  const charts = figure.querySelectorAll(".chart");
  const sliders = program.known.map((known) => new Slider(known, () => update()));
  const known = () => {
    const values = Object.fromEntries(sliders.map((slider) => [slider.name, slider.value]));
    for (const variable of program.known) check(variable, values[variable.name], values);
    return values;
  };
  const data = dataControls(program, known, update);
  const summary = element("div", { className: "summary" });
  const ofPrior = (wanted) => sliders.filter((_, i) => program.known[i].prior === wanted);
  const attempt = addControls(
    figure,
    ...group("Prior", "prior", ofPrior(true)),
    ...group("Data", "likelihood", [...data.sliders, ...ofPrior(false)]),
    data.box,
    summary,
  );
  const windows = program.unknowns.map((unknown) => unknown.over);
  let makeRows = () => program.rows;

  // The last change to the data is replayed, since other known values may make it good or bad.
  function update(change = makeRows) {
    makeRows = change;
    attempt(() => {
      const values = named(program, makeRows(), known());
      const fits = program.unknowns.map((unknown) => estimates(program, unknown, values));
      fits.forEach((fit, i) => (windows[i] = windowOf(fit, windows[i])));
      fits.forEach((fit, i) => redraw(charts[i], chartOf(program, fits, windows, i, values)));
      summarise(values);
      figure.shown = values;
    });
  }

  function summarise(values) {
    const shown = Object.entries(program.shown).filter(([name]) => !Number.isNaN(values[name]));
    const entry = ([name, label]) => {
      const [letter, ...subscript] = label.split("_");
      return element(
        "span",
        {},
        letter,
        element("sub", {}, ...subscript),
        ` = ${numberText(values[name])}`,
      );
    };
    summary.replaceChildren(...shown.map(entry));
  }
  summarise(named(program, program.rows, known()));
}

/** The known values, n, and every statistic and updated hyperparameter. */
function named({ columns, assignments }, rows, known) {
  for (const { cells } of rows)
    for (const column of columns)
      check(column, cells[column.name], { ...known, ...cells }, "In the data, ");
  const values = { ...known, "#rows": rows, n: overRows.sum(rows, () => 1) };
  for (const [name, value] of assignments) values[name] = value(values);
  return values;
}

/** A formula as a function of one unknown. */
function of(formula, name, values) {
  const at = { ...values };
  return (x) => {
    at[name] = x;
    return formula(at);
  };
}

/** A log-density that is −∞ outside its support, with what is known of its distribution. */
function distribution({ log, low, high }, unknown, values) {
  const [from, to, inside] = [low(values), high(values), of(log, unknown.name, values)];
  const listed = unknown.values?.(values).flat();
  const spread = unknown.discrete
    ? discrete(inside, from, to, listed)
    : continuous(inside, from, to);
  return { from, to, spread, log: (x) => (x >= from && x <= to ? inside(x) : -Infinity) };
}

function estimates(program, unknown, values) {
  const byCase = (cases) => {
    const found = cases.find(({ when }) => when(values));
    return found
      ? { status: found.status, values: found.values.map((value) => value(values)) }
      : ABSENT;
  };
  const found = (x) => (Number.isFinite(x) ? { status: "unique", values: [x] } : ABSENT);
  const [low, high] = [unknown.low(values), unknown.high(values)];
  const density = unknown.posterior.find(({ when }) => when(values));
  const posterior = density?.log && distribution(density, unknown, values);
  const spread = posterior?.spread;
  const search = (log, from, to) =>
    unknown.discrete
      ? found(bestOf(log, unknown.values(values).flat()))
      : mode(log, from, to, [from > low || unknown.closed[0], to < high || unknown.closed[1]]);
  return {
    low,
    high,
    unknown,
    posterior: spread && posterior,
    mle: unknown.mle
      ? byCase(unknown.mle)
      : search(of(program.logLikelihood, unknown.name, values), low, high),
    map: unknown.map
      ? byCase(unknown.map)
      : posterior
        ? search(posterior.log, posterior.from, posterior.to)
        : ABSENT,
    mean: !spread
      ? { status: density?.log ? "improper, or out of reach" : "improper posterior", values: [] }
      : unknown.posterior_mean
        ? byCase(unknown.posterior_mean)
        : found(spread.mean()),
    interval: spread
      ? [1 - program.level, 1 + program.level].map((p) => spread.quantile(p / 2))
      : [],
  };
}

const bestOf = (f, candidates) => candidates.reduce((best, x) => (f(x) > f(best) ? x : best));

/** The view stays put, so that the curves are seen to move, until they outgrow it or get lost in it. */
function windowOf({ unknown, low, high, mle, map, interval }, current) {
  const places = [...mle.values, ...map.values, ...interval].filter(Number.isFinite);
  const [left, right] = [Math.min(...places), Math.max(...places)];
  const suits = ([from, to]) => left >= from && right <= to && right - left > (to - from) / 16;
  if (unknown.values || !places.length) return current;
  const kept = [unknown.over, current].find(suits);
  if (kept) return kept;
  const room = right - left || (unknown.discrete ? 3 : Math.abs(left) || 1);
  const [from, to] = [Math.max(low, left - room), Math.min(high, right + room)];
  return unknown.discrete ? [Math.floor(from) - 0.5, Math.ceil(to) + 0.5] : [from, to];
}

function pointsOf({ unknown, low, high, mle, map, interval }, [from, to], values) {
  if (unknown.values) return unknown.values(values).flat();
  const room = (interval[1] - interval[0]) / 2;
  const points = [
    ...linspace(from, to, 121),
    ...interval,
    ...linspace(interval[0] - room, interval[1] + room, 61),
    ...[...mle.values, ...map.values]
      .filter((x) => x > low && x < high)
      .flatMap((x) => NEARBY.map((share) => x + share * (to - from))),
  ].map((x) => (unknown.discrete ? Math.round(x) : x));
  const inView = points.filter((x) => x >= Math.max(low, from) && x <= Math.min(high, to));
  const leftOut = [low, high].filter((_, i) => !unknown.closed[i]);
  return [...new Set(inView)].filter((x) => !leftOut.includes(x)).sort((a, b) => a - b);
}

/** With an area of 1 in view. */
function scaled(logs, x, counted) {
  const top = Math.max(...logs.filter(Number.isFinite));
  const y = logs.map((log) => Math.exp(log - top));
  const weight = (i) => (counted ? 1 : ((x[i + 1] ?? x[i]) - (x[i - 1] ?? x[i])) / 2);
  const area = y.reduce(
    (sum, height, i) => (Number.isFinite(height) ? sum + height * weight(i) : sum),
    0,
  );
  return y.map((height) => height / area);
}

/** Along one unknown: at its largest over the other if there are two, and else with the others held. */
function logLikelihoods(program, fits, windows, index, values, x) {
  const held = Object.fromEntries(
    fits.map((fit) => [fit.unknown.name, fit.mle.values[0] ?? fit.map.values[0]]),
  );
  const name = fits[index].unknown.name;
  if (fits.length !== 2) return x.map(of(program.logLikelihood, name, { ...values, ...held }));
  const [other, [left, right]] = [fits[1 - index], windows[1 - index]];
  const [from, to] = [
    Math.max(other.low, 2.5 * left - 1.5 * right),
    Math.min(other.high, 2.5 * right - 1.5 * left),
  ];
  return x.map(
    (place) =>
      peak(of(program.logLikelihood, other.unknown.name, { ...values, [name]: place }), from, to, 5)
        .height,
  );
}

function chartOf(program, fits, windows, index, values) {
  const [fit, over] = [fits[index], windows[index]];
  const { unknown, posterior, interval, mle, map, mean } = fit;
  const x = pointsOf(fit, over, values);
  const counted = unknown.discrete && x.length <= MAX_STEMS;
  const heights = ({ log, spread }) => x.map((place) => Math.exp(log(place) - spread.logArea));
  const atMap = Object.fromEntries(fits.map((one) => [one.unknown.name, one.map.values[0]]));
  const prior = distribution(unknown.prior, unknown, { ...values, ...atMap });
  const lines = [
    program.properPrior && prior.spread ? heights(prior) : scaled(x.map(prior.log), x, counted),
    scaled(logLikelihoods(program, fits, windows, index, values, x), x, counted),
    posterior ? heights(posterior) : x.map(() => NaN),
  ];
  const gap = unknown.stems
    ? Math.min((over[1] - over[0]) / 45, ...x.slice(1).map((next, i) => (next - x[i]) / 4))
    : 0;
  const series = lines.map((y, i) => ({ x: x.map((place) => place + gap * (i - 1)), y }));
  const band = {
    x,
    y: lines[2].map((y, i) => (x[i] >= interval[0] && x[i] <= interval[1] ? y : NaN)),
  };
  const digits = digitsFor(interval.every(Number.isFinite) && posterior ? interval : over);
  const ends = { status: posterior ? "interval" : "none", values: interval };
  return {
    over,
    whole: unknown.whole,
    series: unknown.stems ? series : [band, ...series],
    marks: [mle, map, mean].map(({ values }) => (values.length === 1 ? values[0] : NaN)),
    readings: [mle, map, mean, ends].map((estimate) => ({
      value: estimate.values,
      text: words(estimate, digits),
    })),
  };
}

function words({ status, values }, digits) {
  if (values.some(Number.isNaN)) return "out of reach";
  const numbers = [...new Set(values.map((value) => numberText(value, digits)))].join(" to ");
  if (status === "unbounded") return numbers ? `${numbers} (unbounded)` : "unbounded";
  return numbers || ({ interval: "not unique", infinite: "∞" }[status] ?? status);
}
