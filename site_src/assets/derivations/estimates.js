// The estimates for the reader's data, from the program that figures/live.py writes.
// An estimate is {status, values}, and each value is Bounded.

import { Bounded, floats } from "./arithmetic.js";
import { continuous, discrete } from "./density.js";
import { mode, surveyed, wrapped } from "./grid.js";

const INVISIBLE = 1e-4; // of an interval's width: less than the last digit that is shown of it
const UNDECIDED = { status: "undecided", values: [] };
const ABSENT = { status: "none", values: [] };
const only = (value) => ({ status: "unique", values: [value] });

/** The known values, n, and every statistic and updated hyperparameter: in floats and `bounds`. */
export function named({ assignments }, rows, known) {
  const values = { ...known, "#rows": rows, n: floats.rows.size(rows) };
  const bounds = { ...values };
  for (const [name, formula] of assignments) {
    values[name] = +(bounds[name] = formula.bounded(bounds));
    // Equal rows have no spread, however their common value was rounded.
    if (rows.length === 1 && values[name] === 0 && bounds[name].error < 1e-20) bounds[name] = 0;
  }
  return { values, bounds };
}

/** What grid.js calls a curve; a continuous one is surveyed. */
function curveOf({ log, landmarks, low, high }, unknown, { values, bounds }) {
  const inIntervals = log.bounded.of([unknown.name], bounds);
  const curve = {
    log: log.of([unknown.name], values),
    bounded: (x) => Bounded.of(inIntervals(x)),
    landmarks: landmarks.map((landmark) => landmark.of([unknown.name], values)),
    low: low(values),
    high: high(values),
    listed: unknown.values?.(values),
  };
  return unknown.discrete ? curve : surveyed(curve);
}

/** A curve with its `spread`: what is known of its distribution, or null. */
export function distribution(density, unknown, numbers) {
  const curve = curveOf(density, unknown, numbers);
  return { ...curve, spread: unknown.discrete ? discrete(curve, curve.listed) : continuous(curve) };
}

/** The cases that rounding leaves possible, the first that holds in floats leading. */
function possible(cases, bounds) {
  const truths = cases.map(({ when }) => when.bounded(bounds));
  const sure = truths.findIndex((truth) => truth.low === 1);
  const open = [...cases.keys()].filter((i) => i <= sure && truths[i].high > 0);
  return open.sort((i, j) => truths[j] - truths[i]).map((i) => cases[i]);
}

/** Null if no formula decides. Cases that meet at their common edge agree there. */
function byFormula(cases = [], { bounds }) {
  const [first, ...others] = possible(cases, bounds);
  const isAlike = (c) => c.status === first.status && c.values.length === first.values.length;
  if (!first || !others.every(isAlike)) return null;
  const value = (i) =>
    [first, ...others].map((c) => c.values[i].bounded(bounds)).reduce((a, b) => a.or(b));
  return { status: first.status, values: first.values.map((_, i) => value(i)) };
}

/** The maximum of a curve, found among the listed values or by a search. */
function searched(curve, unknown, { values }) {
  if (!unknown.discrete) {
    const [low, high] = [unknown.low(values), unknown.high(values)];
    return mode(curve, [
      curve.low > low || unknown.closed[0],
      curve.high < high || unknown.closed[1],
    ]);
  }
  const heights = (curve.listed ?? []).map(curve.bounded);
  const floor = Math.max(...heights.map((height) => height.low));
  const best = curve.listed?.filter((_, i) => heights[i].high >= floor);
  return best?.length === 1 ? only(new Bounded(best[0])) : null;
}

/** The direction of E e^{iθ}, and the central interval on the circle cut opposite to it. */
function circular(spread, tails, low, high) {
  const [period, turn] = [high - low, (2 * Math.PI) / (high - low)];
  const [sin, cos] = [Math.sin, Math.cos].map((g) => spread.expectation((x) => g(turn * x), 0));
  const doubt = Math.hypot(sin.error, cos.error) / Math.hypot(sin, cos);
  const mean = Bounded.near(
    wrapped(Math.atan2(sin, cos) / turn, [low, high]),
    Math.asin(doubt) / turn,
  );
  const [cut, ...edges] = [mean.value, mean.low, mean.high].map((x) =>
    spread.cdf(wrapped(x + period / 2, [low, high])),
  );
  const slack = Math.max(...edges.map((p) => Math.min(Math.abs(p - cut), 1 - Math.abs(p - cut))));
  return { mean, interval: tails.map((p) => spread.quantile((cut + p) % 1, slack)) };
}

export function estimates(program, unknown, numbers) {
  const [low, high] = [unknown.low(numbers.values), unknown.high(numbers.values)];
  const [density, ...rivals] = possible(unknown.posterior, numbers.bounds);
  const isKnown = density && !rivals.length;
  const posterior = isKnown && density.log ? distribution(density, unknown, numbers) : null;
  const maximum = (cases, curveToSearch) => {
    const known = byFormula(cases, numbers);
    const curve = !known && curveToSearch();
    return known || (curve && searched(curve, unknown, numbers)) || UNDECIDED;
  };
  const { likelihood } = unknown;
  const found = {
    unknown,
    low,
    high,
    posterior: posterior?.spread ? posterior : null,
    mle: maximum(unknown.mle, () => likelihood && curveOf(likelihood, unknown, numbers)),
    map: maximum(unknown.map, () => unknown.isOwnMode && posterior),
  };
  if (!unknown.prior) return { ...found, map: ABSENT, mean: ABSENT, interval: ABSENT };
  if (isKnown && !density.log) {
    return { ...found, mean: { status: "improper", values: [] }, interval: ABSENT };
  }
  const [spread, tails] = [posterior?.spread, [(1 - program.level) / 2, (1 + program.level) / 2]];
  const angle = spread && unknown.isAngle && circular(spread, tails, low, high);
  const ends = angle ? angle.interval : spread && tails.map((p) => spread.quantile(p));
  const integrated = () => spread && only(angle ? angle.mean : spread.expectation((x) => x, 1));
  return {
    ...found,
    mean: byFormula(unknown.posterior_mean, numbers) ?? integrated() ?? UNDECIDED,
    interval: ends ? { status: "interval", values: ends } : UNDECIDED,
  };
}

/**
 * A value as a number if every digit that will be shown is established, and else NaN. What cannot
 * be told from 0, and is nothing beside the `scale` of its chart, is 0.
 */
export function established(bounded, digits, scale = 0) {
  const { value, error, low, high } = Bounded.of(bounded);
  if (low <= 0 && high >= 0 && high - low <= Math.max(INVISIBLE * scale, 1e-300)) return 0;
  const size = Math.abs(value);
  const lastDigit = Math.min(
    10 ** (Math.floor(Math.log10(size)) + 1 - digits),
    size < 1e9 ? 1 : size,
  );
  return error === 0 || (Number.isFinite(error) && error <= lastDigit / 4) ? value : NaN;
}
