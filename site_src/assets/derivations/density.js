// The area, quantiles and mean of a density that is given by its log, up to a constant.
// Each number comes with bounds, which take in rounding, the quadrature's error and the tails.

import { Bounded } from "./arithmetic.js";
import { isChecked, powerLaw, root } from "./grid.js";

const TOLERANCE = 1e-8; // of a cell's two estimates; the finer is some thousand times better
const NEGLIGIBLE = 1e-15; // a share of the largest cell
const STRAIGHT = 1e-4; // over this share of a cell, its mass grows in a straight line
const MAX_HALVINGS = 10;
const MAX_TERMS = 20000;
const UNKNOWN = new Bounded(NaN);

const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), -Infinity);

function totalOf(parts) {
  let [value, error] = [0, 0];
  for (let i = 0; i < parts.length; i++) {
    value += parts[i].value;
    error += parts[i].error;
  }
  return [value, error];
}

// The five-point Gauss-Legendre rule on [-1, 1], as [node, weight].
const RULE = [
  [0, 128 / 225],
  ...[-1, 1].flatMap((outer) =>
    [-1, 1].map((side) => [
      (side * Math.sqrt(5 + 2 * outer * Math.sqrt(10 / 7))) / 3,
      (322 - 13 * outer * Math.sqrt(70)) / 900,
    ]),
  ),
];

function gauss(f, a, b) {
  let total = 0;
  for (let i = 0; i < 5; i++) total += RULE[i][1] * f((a + b) / 2 + (RULE[i][0] * (b - a)) / 2);
  return (total * (b - a)) / 2;
}

/** Halves wherever that changes the answer by more than the `floor`, as it does at a kink. */
function integral(f, a, b, floor, coarse = gauss(f, a, b), halvings = MAX_HALVINGS) {
  const middle = (a + b) / 2;
  const [left, right] = [gauss(f, a, middle), gauss(f, middle, b)];
  const [value, error] = [left + right, Math.abs(left + right - coarse)];
  if (!(error > floor + TOLERANCE * Math.abs(value))) return { value, error: error / 100 };
  if (!halvings) return { value, error };
  const first = integral(f, a, middle, floor, left, halvings - 1);
  const second = integral(f, middle, b, floor, right, halvings - 1);
  return { value: first.value + second.value, error: first.error + second.error };
}

/** The mass beyond the outermost point on one side, and the place that has so much `beyond` it. */
function tail(curve, side, scale) {
  const { height, rate, doubt, isFar, inwards } = powerLaw(curve, side);
  const size = Math.exp(height - scale);
  if (size === 0) return { value: 0, error: 0, rate: Infinity, isFar };
  const value = rate > doubt ? size / rate : NaN;
  const beyond = (mass) => inwards((mass / value) ** (1 / rate));
  return { value, error: value * doubt * (1 + 1 / rate), rate, isFar, beyond };
}

/** Of a surveyed curve. Null if its area is infinite or not established. */
export function continuous(curve) {
  const { log, bounded, x, heights } = curve;
  const widths = x.slice(1).map((next, i) => next - x[i]);
  const sizes = widths.map((width, i) => Math.log(width) + Math.max(heights[i], heights[i + 1]));
  const scale = largest(sizes);
  if (!Number.isFinite(scale)) return null;
  const density = (place) => Math.exp(log(place) - scale);
  const tails = [0, 1].map((side) => tail(curve, side, scale));

  // A node of the quadrature is itself rounded, so the bounds are those of an x that is.
  const doubts = x.map((place, i) => {
    if (!isChecked(scale - Math.max(sizes[i - 1] ?? -Infinity, sizes[i] ?? -Infinity), i)) return 0;
    const height = bounded(Bounded.near(place, (Math.abs(place) * Number.EPSILON) / 2));
    return Math.exp(height.high - scale) - Math.exp(height.low - scale);
  });

  /** The integrals of g · density: over the lower tail, each cell, and the upper tail. */
  function parts(g, growth = 0, negligible = NEGLIGIBLE) {
    const weights = x.map((place) => Math.abs(g(place)));
    const weight = (i) => Math.max(weights[i], weights[i + 1]);
    const rough = sizes.map((size, i) => Math.exp(size - scale) * weight(i));
    const floor = negligible * largest(rough);
    const cells = widths.map((width, i) => {
      const noise = (width * weight(i) * (doubts[i] + doubts[i + 1])) / 4;
      if (rough[i] < floor) return { value: 0, error: noise + (rough[i] || 0) };
      const cell = integral((at) => g(at) * density(at), x[i], x[i + 1], floor + noise);
      return { value: cell.value, error: cell.error + noise };
    });
    const [below, above] = tails.map(({ value, error, rate, isFar }, side) => {
      const heavier = isFar ? 1 / Math.max(1 - growth / rate, 0) : 1;
      const factor = g(x.at(-side)) * heavier;
      return { value: value * factor, error: Math.abs(error * factor * heavier) };
    });
    return [below, ...cells, above];
  }

  const masses = parts(() => 1);
  const [area, areaError] = totalOf(masses);
  if (!(areaError < area)) return null;
  let sofar = 0;
  const below = masses.slice(0, -1).map(({ value }) => (sofar += value)); // each point
  const within = (i, place) => below[i] + integral(density, x[i], place, masses[i + 1].error).value;
  const cellOf = (p) => below.findLastIndex((mass) => mass <= p * area);

  function inverse(p) {
    const i = cellOf(p);
    if (!(p > 0 && p < 1)) return NaN;
    if (i < 0) return tails[0].beyond(p * area);
    if (i === widths.length) return tails[1].beyond((1 - p) * area);
    return root((place) => within(i, place) - p * area, x[i], x[i + 1], density);
  }

  return {
    logArea: scale + Math.log(area),
    cdf(place) {
      const i = x.findLastIndex((point) => point <= place);
      return i < 0 ? 0 : i === widths.length ? 1 : within(i, place) / area;
    },
    /** `slack` is how far p itself may be off. */
    quantile(p, slack = 0) {
      const i = cellOf(p) + 1;
      const [before, after] = [masses.slice(0, i + 1), masses.slice(i)].map((l) => totalOf(l)[1]);
      const shift = slack + ((1 - p) * before + p * after) / area;
      const place = inverse(p);
      const error = (shift * area) / density(place) + Math.abs(place) * Number.EPSILON;
      if (error < STRAIGHT * widths[i - 1]) return Bounded.near(place, error);
      return new Bounded(place, inverse(p - shift), inverse(p + shift));
    },
    /** Of g, which grows like a power of x. It is measured from the median to keep its digits. */
    expectation(g, growth, negligible) {
      const centre = g(inverse(0.5));
      const [moment, error] = totalOf(parts((place) => g(place) - centre, growth, negligible));
      const rounding = Math.abs(centre) * Number.EPSILON;
      const doubt = (error + (Math.abs(moment) * areaError) / area) / area + rounding;
      return Bounded.near(centre + moment / area, doubt);
    },
  };
}

function* wholeNumbers(low, high) {
  for (let i = 0; i < MAX_TERMS && Math.ceil(low) + i <= high; i++) yield Math.ceil(low) + i;
}

/** Of masses that sum to 1, on the listed values or else the whole numbers of the range. */
export function discrete({ log, bounded, low, high }, listed) {
  return {
    logArea: 0,
    quantile(p) {
      let total = 0;
      for (const x of listed ?? wholeNumbers(low, high))
        if ((total += Math.exp(log(x))) >= p - 1e-12)
          return bounded(x).error < 1e-4 ? new Bounded(x) : UNKNOWN;
      return UNKNOWN;
    },
    expectation: () => UNKNOWN,
  };
}
