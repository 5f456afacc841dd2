// Points that resolve a log-density at every scale, and its highest point.
//
// A `curve` is {log, bounded, landmarks, low, high}: the log-density in floats and in intervals,
// other functions whose peaks it may share, and the ends of its support.

import { Bounded } from "./arithmetic.js";

const FARTHEST = 1e100; // far beyond what typed numbers can give, and its square is a float
const NEAREST = 2 ** -44; // as a share of a number: nearer to it, too few floats are left
const RATIO = 3; // between the distances of neighbouring points
const MAX_PEAKS = 3; // of one function that are looked at closely
const NEGLIGIBLE = 40; // a fall in the log-density beyond which a point is only spot-checked
const SPOT_CHECKS = 16; // one in so many of those
const NEWTON_STEPS = 8; // if so many have not settled, halving is surer

export const linspace = (low, high, count) =>
  Array.from({ length: count }, (_, i) => low + ((high - low) * i) / (count - 1));

/** The same angle, from just above low up to high. */
export function wrapped(x, [low, high]) {
  const period = high - low;
  return high - ((((high - x) % period) + period) % period);
}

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

/** Where f, which is negative at `from` and not at `to`, changes its sign. With its `slope`,
 * Newton's steps are taken wherever they stay between the two. */
export function root(f, from, to, slope) {
  let x = (from + to) / 2;
  for (let i = 0; i < 55; i++) {
    const height = f(x);
    if (height < 0) from = x;
    else to = x;
    const next = i < NEWTON_STEPS && slope ? x - height / slope(x) : NaN;
    if (next === x) break;
    x = (next - from) * (to - next) > 0 ? next : (from + to) / 2;
  }
  return x;
}

const nearest = (x) => Math.max(Math.abs(x) * NEAREST, 1 / FARTHEST);

/** Points on both sides of a centre, ever closer to it. */
function ladder(centre, reach) {
  const points = [centre];
  for (let step = nearest(centre); step < reach; step *= RATIO)
    points.push(centre - step, centre + step);
  return points;
}

/** Ladders about the highest local maxima of f among the points. */
function aboutPeaks(f, x) {
  const heights = x.map(f);
  return [...x.keys()]
    .filter((i) => heights[i] > heights[i - 1] && heights[i] >= heights[i + 1])
    .sort((i, j) => heights[j] - heights[i])
    .slice(0, MAX_PEAKS)
    .flatMap((i) => {
      const found = peak(f, x[i - 1], x[i + 1], 20);
      return ladder(found.height > heights[i] ? found.x : x[i], x[i + 1] - x[i - 1]);
    });
}

/** The curve, with ascending points `x` and its `heights` there. They stop short of the ends. */
export function surveyed(curve) {
  const { log, landmarks, low, high } = curve;
  const [first, last] = [low + nearest(low), high - nearest(high)].map((end, side) =>
    Number.isFinite(end) ? end : (2 * side - 1) * FARTHEST,
  );
  function merged(...lists) {
    const points = [first];
    for (const x of new Float64Array([].concat(...lists)).sort())
      if (x > points[points.length - 1] && x < last) points.push(x);
    points.push(last);
    return points;
  }
  const origins = [low, high, ...(low < 0 && high > 0 ? [0] : [])].filter(Number.isFinite);
  const even = Number.isFinite(high - low) ? linspace(low, high, 33) : [];
  const scan = merged(even, ...origins.map((origin) => ladder(origin, last - first)));
  const marks = landmarks.flatMap((landmark) => aboutPeaks(landmark, scan));
  const marked = marks.length ? merged(scan, marks) : scan;
  const x = merged(marked, aboutPeaks(log, marked));
  const heights = x.map(log);
  return { ...curve, x, heights };
}

/** Whether a point's rounding error is looked at: all that may matter are, and some others. */
export const isChecked = (fall, i) => !(fall > NEGLIGIBLE) || i % SPOT_CHECKS === 0;

/**
 * Beyond its outermost point, density × distance falls as a power of the distance: of that from a
 * finite end, or else from 0. `rate` is that power, measured twice, and `height` the log there.
 */
export function powerLaw({ bounded, x, low, high }, side) {
  const isFar = !Number.isFinite([low, high][side]);
  const origin = isFar ? 0 : [low, high][side];
  const inwards = (factor) => origin + (x.at(-side) - origin) * factor ** (isFar ? -1 : 1);
  const [outer, middle, inner] = [1, RATIO, RATIO ** 2].map(inwards).map((place) => {
    const [{ value, error }, distance] = [bounded(place), Math.log(Math.abs(place - origin))];
    return { height: value + distance, distance, error };
  });
  const slope = (a, b) => (b.height - a.height) / Math.abs(b.distance - a.distance);
  const rate = slope(outer, middle);
  const doubt = Math.abs(slope(middle, inner) - rate) + outer.error + middle.error;
  return { height: outer.height, rate, doubt, isFar, inwards };
}

/** The maximum of a surveyed curve, if it is established. `closed` says which ends are its own. */
export function mode(curve, closed) {
  const { log, bounded, x, heights, low, high } = curve;
  const ends = [low, high];
  const poles = ends.filter((end, side) => {
    if (!Number.isFinite(end)) return false;
    if (!Number.isNaN(log(end))) return log(end) === Infinity;
    const { rate, doubt } = powerLaw(curve, side);
    return 1 - rate > 2 * doubt;
  });
  if (poles.length) return { status: "unbounded", values: poles.map(Bounded.of) };

  const best = heights.reduce(
    (top, h, i) => (h > heights[top] || !(heights[top] > -Infinity) ? i : top),
    0,
  );
  const top = bounded(x[best]);
  if (!Number.isFinite(top.error)) return null;
  const rivals = x.filter(
    (place, i) => isChecked(top - heights[i], i) && bounded(place).high >= top.low,
  );
  const span = new Bounded(x[best], rivals[0], rivals.at(-1));
  const side = [x[0], x.at(-1)].findIndex((outermost) => rivals.includes(outermost));
  if (side >= 0) {
    const end = ends[side];
    const isAlone = rivals.length === x.filter((p) => p >= span.low && p <= span.high).length;
    if (!Number.isFinite(end) || !isAlone || rivals.length === x.length) return null;
    const isFlat = rivals.length > 1;
    if (!Number.isFinite(log(end))) return isFlat ? { status: "none", values: [] } : null;
    if (!closed[side]) return { status: "none", values: [] };
    return { status: "unique", values: [new Bounded(end).or(span)] };
  }

  // The top is flat to rounding error, so the mode is taken midway between two points below it.
  // A fall of noise^(2/3) balances their rounding against the curve's lopsidedness.
  const noise = Math.max(top.error, Number.EPSILON);
  const crossings = (fall) =>
    [-1, 1].map((step) => {
      let i = best;
      while (heights[i] >= top - fall) i += step;
      return root((place) => log(place) - (top - fall), x[i], x[best]);
    });
  const fall = Math.max(noise ** (2 / 3), 8 * noise);
  const [[left, right], wider] = [fall, 4 * fall].map(crossings);
  if (!(span.low >= left && span.high <= right)) return null;
  const middle = (left + right) / 2;
  const error = Math.abs((wider[0] + wider[1]) / 2 - middle) + ((right - left) * noise) / fall;
  return { status: "unique", values: [Bounded.near(middle, error)] };
}
