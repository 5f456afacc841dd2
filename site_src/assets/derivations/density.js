// The area, mode, mean and quantiles of a density that is given by its log, up to a constant.

import { linspace } from "./chart.js";

const CELLS = 80;
const NEGLIGIBLE = 50; // a fall in the log-density beyond which nothing counts
const FAR = 250; // the log of the largest distance that is searched
const MAX_TERMS = 20000;

/** Where f is largest between low and high, by grids that zoom in on their best point. */
export function peak(f, low, high, rounds, count = 13) {
  let best = { x: low, height: -Infinity };
  for (let round = 0; round < rounds; round++) {
    const step = (high - low) / (count - 1);
    for (let i = 0; i < count; i++) {
      const height = f(low + i * step);
      if (height > best.height) best = { x: low + i * step, height };
    }
    [low, high] = [Math.max(low, best.x - step), Math.min(high, best.x + step)];
  }
  return best;
}

/** The point between low and high at which an increasing function reaches 0. */
export function root(f, low, high) {
  for (let i = 0; i < 55; i++) {
    const middle = (low + high) / 2;
    if (f(middle) < 0) low = middle;
    else high = middle;
  }
  return (low + high) / 2;
}

/** x(t) covers the range as t covers the line; t stops before rounding loses x's distance from an end. */
function axis(low, high) {
  const nearest = (end) => Math.log(Math.max(Math.abs(end) * 1e-11, Math.exp(-FAR)));
  if (low === -Infinity && high === Infinity)
    return { x: Math.sinh, logSlope: (t) => Math.log(Math.cosh(t)), from: -FAR, to: FAR };
  if (high === Infinity)
    return { x: (t) => low + Math.exp(t), logSlope: (t) => t, from: nearest(low), to: FAR };
  if (low === -Infinity)
    return { x: (t) => high - Math.exp(-t), logSlope: (t) => -t, from: -FAR, to: -nearest(high) };
  const width = high - low;
  return {
    x: (t) => (t < 0 ? low + width / (1 + Math.exp(-t)) : high - width / (1 + Math.exp(t))),
    logSlope: (t) => Math.log(width / (2 + 2 * Math.cosh(t))),
    from: nearest(low) - Math.log(width),
    to: Math.log(width) - nearest(high),
  };
}

const top = (f, from, to) => {
  const rough = peak(f, from, to, 1, 601).x;
  const step = (to - from) / 600;
  return peak(f, Math.max(from, rough - step), Math.min(to, rough + step), 16);
};

/** How far from t, towards an end, f first drops below a level. */
function reach(f, t, end, level) {
  const room = Math.abs(end - t);
  let distance = 1e-12;
  while (distance < room && f(t + Math.sign(end - t) * distance) > level) distance *= 2;
  return Math.min(distance, room);
}

/** The maximiser and its status. `closed` says of each end whether it belongs to the range. */
export function mode(logDensity, low, high, closed) {
  const { x, from, to } = axis(low, high);
  const log = (t) => logDensity(x(t));
  const { x: centre, height } = top(log, from, to);
  const noise = 1e-13 * Math.abs(height) + 1e-12;
  for (const [t, inwards, end, isClosed] of [
    [from, 1, low, closed[0]],
    [to, -1, high, closed[1]],
  ]) {
    if (!(log(t) >= height - noise - 1e-7)) continue;
    const stillRising = log(t) - log(t + inwards) > 1e-3;
    if (stillRising) return { status: "unbounded", values: [end].filter(Number.isFinite) };
    return isClosed ? { status: "unique", values: [end] } : { status: "none", values: [] };
  }
  // The top is flat to rounding error, so the mode is taken midway between two points below it.
  const step = reach(log, centre, to, height - noise);
  const middle = root((t) => log(t - step) - log(t + step), centre - step, centre + step);
  return { status: "unique", values: [x(middle)] };
}

/** Simpson's rule, halving wherever that changes the answer, as it does at a kink. */
function integral(f, a, b, tolerance, depth = 8, fa = f(a), fm = f((a + b) / 2), fb = f(b)) {
  const [m, left, right] = [(a + b) / 2, f((3 * a + b) / 4), f((a + 3 * b) / 4)];
  const coarse = ((b - a) * (fa + 4 * fm + fb)) / 6;
  const fine = ((b - a) * (fa + 4 * left + 2 * fm + 4 * right + fb)) / 12;
  if (!depth || !(Math.abs(fine - coarse) > tolerance)) return fine;
  return (
    integral(f, a, m, tolerance, depth - 1, fa, left, fm) +
    integral(f, m, b, tolerance, depth - 1, fm, right, fb)
  );
}

/** Quadrature on cells that widen away from the peak. Null if the area is infinite. */
export function continuous(logDensity, low, high) {
  const { x, logSlope, from, to } = axis(low, high);
  const log = (t) => logDensity(x(t)) + logSlope(t);
  const { x: centre, height } = top(log, from, to);
  const density = (t) => Math.exp(log(t) - height) || 0;
  const width = Math.min(
    ...[from, to].map((end) => reach(log, centre, end, height - 0.5) || Infinity),
  );
  if (!Number.isFinite(width + height)) return null;

  // A second hump may lie beyond the first fall, so the cells run on to where a scan finds nothing.
  const alive = linspace(from, to, 601).filter((t) => log(t) > height - NEGLIGIBLE);
  const left = Math.min(centre - reach(log, centre, from, height - NEGLIGIBLE), ...alive);
  const right = Math.max(centre + reach(log, centre, to, height - NEGLIGIBLE), ...alive);
  const [first, last] = [left, right].map((t) => Math.asinh((t - centre) / width));
  const edges = linspace(first, last, CELLS + 1).map((z) => centre + width * Math.sinh(z));
  const mass = (a, b) => integral(density, a, b, 1e-8 * width);

  // Past the last cell a power of x is an exponential in t, whose area is height over rate.
  const rate = (t, inwards) => log(t + inwards) - log(t);
  const tail = (t, inwards) =>
    density(t) < 1e-18 ? 0 : rate(t, inwards) > 1e-4 ? density(t) / rate(t, inwards) : Infinity;
  const below = [tail(left, 1)];
  for (let i = 0; i < CELLS; i++) below.push(below[i] + mass(edges[i], edges[i + 1]));
  const area = below[CELLS] + tail(right, -1);
  if (area === Infinity) return null;

  return {
    logArea: height + Math.log(area),
    quantile(p) {
      const i = below.findLastIndex((sofar) => sofar <= p * area);
      if (i < 0) return x(left + Math.log((p * area) / below[0]) / rate(left, 1));
      if (i === CELLS)
        return x(right - Math.log(((1 - p) * area) / tail(right, -1)) / rate(right, -1));
      const excess = (t) => below[i] + mass(edges[i], t) - p * area;
      return x(root(excess, edges[i], edges[i + 1]));
    },
    /** NaN if a tail is so heavy that the cells do not hold the mean. */
    mean() {
      const moment = (t) => (x(t) - x(centre)) * density(t);
      const tolerance = 1e-8 * area * (x(centre + width) - x(centre));
      const heavy = (t, end) => !Number.isFinite(end) && Math.abs(moment(t)) > tolerance;
      if (heavy(left, low) || heavy(right, high)) return NaN;
      const tails = (x(left) - x(centre)) * below[0] + (x(right) - x(centre)) * tail(right, -1);
      const total = edges
        .slice(1)
        .reduce((sum, t, i) => sum + integral(moment, edges[i], t, tolerance), tails);
      return x(centre) + total / area;
    },
  };
}

function* wholeNumbers(low, high) {
  for (let x = Math.ceil(low); x <= Math.min(high, low + MAX_TERMS); x++) yield x;
}

/** Of masses that sum to 1, on the listed values or else the whole numbers of the range. */
export function discrete(logMass, low, high, values) {
  return {
    logArea: 0,
    quantile(p) {
      let total = 0;
      for (const x of values ?? wholeNumbers(low, high))
        if ((total += Math.exp(logMass(x)) || 0) >= p - 1e-12) return x;
      return NaN;
    },
    mean: () => NaN,
  };
}
