// The operations of generated formulas, in two arithmetics: floats, which are quick, and intervals,
// which say how far rounding, overflow and underflow may have moved a value. A truth is 1 or 0.

const { abs, exp, expm1, log, log1p, max, min } = Math;
const { isSafeInteger } = Number;
const [EPSILON, HUGE, TINY] = [Number.EPSILON, Number.MAX_VALUE, Number.MIN_VALUE];
const TURN = 2 * Math.PI;
const LOGGAMMA_ERROR = 2e-14; // near its zeros it is a difference of two numbers near 25

/** Stirling's series, after stepping up to where it is good to rounding error. */
function loggamma(x) {
  if (!(x > 0)) return Number.isInteger(x) ? Infinity : NaN;
  let product = 1;
  for (; x < 15; x++) product *= x;
  const s = 1 / (x * x);
  const series = (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))) / x;
  return (x - 0.5) * log(x) - x + log(TURN) / 2 + series - log(product);
}

/** Neumaier's sum: what each addition rounds away is added up too. */
function compensated(terms) {
  let sum = 0;
  let lost = 0;
  for (let i = 0; i < terms.length; i++) {
    const term = terms[i];
    const next = sum + term;
    lost += abs(sum) >= abs(term) ? sum - next + term : term - next + sum;
    sum = next;
  }
  return Number.isFinite(sum) ? sum + lost : sum;
}

const ofMath = (names) => Object.fromEntries(names.split(" ").map((name) => [name, Math[name]]));

const EXACT = {
  ...ofMath("abs sign floor ceil min max"),
  lt: (a, b) => +(a < b),
  le: (a, b) => +(a <= b),
  gt: (a, b) => +(a > b),
  ge: (a, b) => +(a >= b),
  not: (truth) => 1 - truth,
};

const PRODUCTS = {
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
  times: (factor, logarithm) => (factor === 0 ? 0 : factor * logarithm),
};

const ROUNDED = {
  ...ofMath("exp expm1 log log1p sin cos tan asin acos atan atan2 sinh cosh tanh atanh"),
  pow: (base, exponent) => (exponent === 2 ? base * base : base ** exponent),
  loggamma,
  logaddexp: (a, b) => (a === b ? a + Math.LN2 : max(a, b) + log1p(exp(-abs(a - b)))),
  logsubexp: (a, b) => a + (a - b < 1 ? log(-expm1(b - a)) : log1p(-exp(b - a))),
};

/** What follows from the other operations. `count` says how often a row occurs. */
export function completed(f) {
  const eq = (a, b) => f.min(f.le(a, b), f.ge(a, b));
  const sum = (rows, term) => f.total(rows.map((row) => f.mul(row.count, term(row.cells))));
  const size = (rows) => rows.reduce((total, row) => total + row.count, 0);
  const extreme = (pick) => (rows, term) =>
    rows.map((row) => term(row.cells)).reduce((best, value) => pick(best, value));
  const ranked = (round) => (rows, term) => {
    let rank = round((size(rows) - 1) / 2);
    const sorted = rows.map((row) => [term(row.cells), row.count]).sort(([a], [b]) => a - b);
    return sorted.find(([, count]) => (rank -= count) < 0)[0];
  };
  const [median_low, median_high] = [Math.floor, Math.ceil].map(ranked);
  const rows = {
    size,
    sum,
    /** Measured from the first row, so that equal rows give their own value exactly. */
    mean(rows, term) {
      const first = term(rows[0].cells);
      const excess = sum(rows.slice(1), (cells) => f.total([term(cells), f.mul(-1, first)]));
      return f.total([first, f.div(excess, size(rows))]);
    },
    prod: (rows, term) => rows.reduce((all, r) => f.mul(all, f.pow(term(r.cells), r.count)), 1),
    min: extreme(f.min),
    max: extreme(f.max),
    median: (...given) => f.div(f.total([median_low(...given), median_high(...given)]), 2),
    median_low,
    median_high,
  };
  return { ...f, eq, ne: (a, b) => f.not(eq(a, b)), rows };
}

export const floats = completed({
  ...EXACT,
  ...PRODUCTS,
  ...ROUNDED,
  total: (terms) => (terms.length === 2 ? terms[0] + terms[1] : compensated(terms)),
  where: (truth, then, otherwise) => (truth ? then : otherwise),
});

/** A computed `value`, with ends between which the true one lies. It counts as its value. */
export class Bounded {
  constructor(value, low = value, high = value) {
    const lost = Number.isNaN(value) || !(low <= high);
    this.value = value;
    this.low = lost ? -Infinity : low;
    this.high = lost ? Infinity : high;
  }

  static of = (x) => (x instanceof Bounded ? x : new Bounded(x));
  static near = (value, error) => new Bounded(value, value - error, value + error);

  get isExact() {
    return this.low === this.high;
  }

  get error() {
    return this.isExact ? 0 : max(this.high - this.value, this.value - this.low);
  }

  /** Wide enough to hold the other too. */
  or(other) {
    return new Bounded(this.value, min(this.low, other.low), max(this.high, other.high));
  }

  valueOf() {
    return this.value;
  }
}

/** An infinity may be an overflow, so it stands for anything beyond the largest float. */
function widened(value, low, high, rounding) {
  low = min(low, HUGE);
  high = max(high, -HUGE);
  return new Bounded(value, low - rounding * abs(low), high + rounding * abs(high));
}

/** Over a narrow interval each operation is extreme at an end, or at 0. */
const corners = ({ low, high }) => (low === high ? 1 : low < 0 && high > 0 ? 3 : 2);
const corner = ({ low, high }, i) => (i === 0 ? low : i === 1 ? high : 0);

const ONE = new Bounded(1); // the second argument of a function that has none

/** `isExact` tells, from exact arguments and their result, that nothing was rounded. */
function lifted(operation, rounding, isExact) {
  return (first, second) => {
    const a = Bounded.of(first);
    const b = Bounded.of(second ?? ONE);
    const value = operation(a.value, b.value);
    if (a.isExact && b.isExact && isExact(value, a.value, b.value)) return new Bounded(value);
    let low = value;
    let high = value;
    for (let i = 0; i < corners(a); i++)
      for (let j = 0; j < corners(b); j++) {
        const x = corner(a, i);
        const y = corner(b, j);
        const result = operation(x, y);
        const underflow = rounding && result === 0 && x !== 0 && y !== 0 ? TINY : 0;
        low = min(low, result);
        high = max(high, result + underflow);
      }
    return rounding ? widened(value, low, high, rounding) : new Bounded(value, low, high);
  };
}

/** A product was not rounded if it only changes a sign, is whole, or ends in 29 zero bits. */
const isShort = (value, a, b) =>
  (abs(a) === 1 && abs(value) === abs(b)) ||
  abs(b) === 1 ||
  (isSafeInteger(value) && isSafeInteger(a) && isSafeInteger(b)) ||
  (value !== 0 && abs(value) < HUGE && Math.fround(value) === value);

const liftAll = (operations, ...how) =>
  Object.fromEntries(Object.entries(operations).map(([name, g]) => [name, lifted(g, ...how)]));

function total(terms) {
  const [values, lows, highs] = [[], [], []];
  let isExact = true;
  for (const term of terms) {
    const { value, low, high } = Bounded.of(term);
    values.push(value);
    lows.push(low);
    highs.push(high);
    isExact &&= low === high;
  }
  const value = compensated(values);
  if (isExact && compensated([...values, -value]) === 0) return new Bounded(value);
  return widened(value, compensated(lows), compensated(highs), EPSILON);
}

const rounded = liftAll(ROUNDED, 2 * EPSILON, () => false);

export const intervals = completed({
  ...liftAll(EXACT, 0, () => true),
  ...liftAll(PRODUCTS, EPSILON, isShort),
  ...rounded,
  loggamma: (x) => total([rounded.loggamma(x), Bounded.near(0, LOGGAMMA_ERROR)]),
  /** −π and π are one direction, so the bounds stay on the value's side of that cut. */
  atan2(y, x) {
    const angle = Math.atan2(y, x);
    const near = (a, b) => Math.atan2(a, b) + TURN * Math.round((angle - Math.atan2(a, b)) / TURN);
    return lifted(near, 2 * EPSILON, () => false)(y, x);
  },
  total,
  where(truth, ...branches) {
    const [taken, other] = (+truth ? branches : branches.reverse()).map(Bounded.of);
    return Bounded.of(truth).isExact ? taken : taken.or(other);
  },
});
