// What generated formulas may call beside Math. A matrix is an array of rows; a vector has one column.

/** Stirling's series, after stepping up to where it is good to rounding error. */
function loggamma(x) {
  if (!(x > 0)) return Number.isInteger(x) ? Infinity : NaN;
  let product = 1;
  for (; x < 15; x++) product *= x;
  const s = 1 / (x * x);
  const series = (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))) / x;
  return (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + series - Math.log(product);
}

/** A product in which 0 · log 0 is 0. */
const times = (factor, logarithm) => (factor === 0 ? 0 : factor * logarithm);

function logsumexp(...logs) {
  const top = Math.max(...logs);
  if (!Number.isFinite(top)) return top;
  return top + Math.log(logs.reduce((sum, log) => sum + Math.exp(log - top), 0));
}

// Statistics. A row holds its columns, and `count` says how often it occurs.

const sum = (rows, term) => rows.reduce((total, row) => total + row.count * term(row.cells), 0);
const size = (rows) => sum(rows, () => 1);

/** Measured from the first row, so that equal rows give their own value exactly. */
function mean(rows, term) {
  const first = term(rows[0].cells);
  return first + sum(rows, (cells) => term(cells) - first) / size(rows);
}

function ranked(rows, term, rank) {
  const sorted = rows.map((row) => [term(row.cells), row.count]).sort(([a], [b]) => a - b);
  return sorted.find(([, count]) => (rank -= count) < 0)[0];
}

const median_low = (rows, term) => ranked(rows, term, Math.floor((size(rows) - 1) / 2));
const median_high = (rows, term) => ranked(rows, term, Math.floor(size(rows) / 2));

export const overRows = {
  sum,
  mean,
  prod: (rows, term) => rows.reduce((total, row) => total * term(row.cells) ** row.count, 1),
  min: (rows, term) => rows.reduce((least, row) => Math.min(least, term(row.cells)), Infinity),
  max: (rows, term) => rows.reduce((most, row) => Math.max(most, term(row.cells)), -Infinity),
  median: (rows, term) => (median_low(rows, term) + median_high(rows, term)) / 2,
  median_low,
  median_high,
};

// Matrices

const matrix = (rows, columns, entry) =>
  Array.from({ length: rows }, (_, i) => Array.from({ length: columns }, (_, j) => entry(i, j)));
const transpose = (A) => matrix(A[0].length, A.length, (i, j) => A[j][i]);
const scale = (c, A) => A.map((row) => row.map((entry) => c * entry));
const add = (A, B) => A.map((row, i) => row.map((entry, j) => entry + B[i][j]));
const multiply = (A, B) =>
  matrix(A.length, B[0].length, (i, j) => B.reduce((total, row, k) => total + A[i][k] * row[j], 0));

/** A⁻¹B, by Gauss-Jordan elimination with row pivoting. */
function solve(A, B) {
  let rows = A.map((row, i) => [...row, ...B[i]]);
  for (const k of A.keys()) {
    const sizes = rows.map((row, i) => (i < k ? -1 : Math.abs(row[k])));
    const best = Math.max(k, sizes.indexOf(Math.max(...sizes)));
    [rows[k], rows[best]] = [rows[best], rows[k]];
    const pivot = rows[k].map((entry) => entry / rows[k][k]);
    rows = rows.map((row, i) => (i === k ? pivot : row.map((x, j) => x - row[k] * pivot[j])));
  }
  return rows.map((row) => row.slice(A.length));
}

const functions = {
  loggamma,
  times,
  logsumexp,
  ...overRows,
  matrix,
  transpose,
  scale,
  add,
  multiply,
  solve,
};

/** Reads a figure's program. Each {js: "..."} in it becomes a function of the values, `v`. */
export const readProgram = (json) =>
  JSON.parse(json, (_, part) =>
    typeof part?.js === "string" ? new Function("f", `return (v) => ${part.js}`)(functions) : part,
  );
