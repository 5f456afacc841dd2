// Reads a figure's program, whose formulas figures/javascript.py writes.

import { Bounded, floats, intervals } from "./arithmetic.js";
import { staging } from "./staged.js";

const SINGULAR = 1e-12; // a pivot so small beside its diagonal entry is rounding error

/** An arithmetic with matrices. A matrix is an array of rows; a vector has one column. */
function withMatrices(f) {
  const { mul, div, total } = f;
  const transpose = (A) => matrix(A[0].length, A.length, (i, j) => A[j][i]);
  const scale = (c, A) => A.map((row) => row.map((entry) => mul(c, entry)));
  const matrixSum = (A, B) => A.map((row, i) => row.map((entry, j) => total([entry, B[i][j]])));
  const multiply = (A, B) =>
    A.map((row) => B[0].map((_, j) => total(row.map((entry, k) => mul(entry, B[k][j])))));

  /** A⁻¹B by Gauss-Jordan elimination with row pivoting, and pivots whose product is det A. */
  function eliminated(A, B = A.map(() => [])) {
    let rows = A.map((row, i) => [...row, ...B[i]]);
    const pivots = A.map((_, k) => {
      const sizes = rows.map((row, i) => (i < k ? -1 : Math.abs(row[k])));
      const best = Math.max(k, sizes.indexOf(Math.max(...sizes)));
      [rows[k], rows[best]] = [rows[best], rows[k]];
      const [size, pivot] = [rows[k][k], rows[k].map((entry) => div(entry, rows[k][k]))];
      const cleared = (row) => row.map((x, j) => total([x, mul(-1, mul(row[k], pivot[j]))]));
      rows = rows.map((row, i) => (i === k ? pivot : cleared(row)));
      return mul(best === k ? 1 : -1, size);
    });
    return { pivots, solution: rows.map((row) => row.slice(A.length)) };
  }

  return {
    ...{ ...f, matrix, transpose, scale, matrixSum, multiply },
    where: (truth, A, B) =>
      Array.isArray(A)
        ? A.map((row, i) => row.map((entry, j) => f.where(truth, entry, B[i][j])))
        : f.where(truth, A, B),
    matrixRowSum: (rows, term) => rows.map((r) => scale(r.count, term(r.cells))).reduce(matrixSum),
    smallest: (A) => A.flat().reduce((a, b) => f.min(a, b)),
    solve: (A, B) => eliminated(A, B).solution,
    trace: (A) => total(A.map((row, i) => row[i])),
    determinant: (A) => eliminated(A).pivots.reduce(mul),
    /** Of a scatter matrix; it tells only whether the rank is full. */
    rank: (A) => eliminated(A).pivots.filter((p, k) => Math.abs(p) > SINGULAR * A[k][k]).length,
  };
}

function matrix(rows, columns, entry) {
  const made = [];
  for (let i = 0; i < rows; i++) {
    made.push([]);
    for (let j = 0; j < columns; j++) made[i].push(entry(i, j));
  }
  return made;
}

const ARITHMETICS = [floats, intervals].map((f) => {
  const { arithmetic, staged } = staging(f);
  return { whole: withMatrices(f), inStages: withMatrices(arithmetic), staged };
});

/** A function of the values, `v`. Its `bounded` is the same formula in intervals. Either has
 * `of(names, values)`, a quick function of those names alone, for a formula without matrices. */
function formula(js) {
  // Most of a page's formulas are run in only one way, so each is compiled when first called.
  const compiled = (f, made) => (values) =>
    (made ??= new Function(...Object.keys(f), `return (v) => ${js}`)(...Object.values(f)))(values);
  const [inFloats, inIntervals] = ARITHMETICS.map(({ whole, inStages, staged }) =>
    Object.assign(compiled(whole), { of: staged.bind(null, compiled(inStages)) }),
  );
  const bounded = (values) => entrywise(inIntervals(values), Bounded.of);
  return Object.assign(inFloats, { bounded: Object.assign(bounded, { of: inIntervals.of }) });
}

const entrywise = (x, g) => (Array.isArray(x) ? x.map((part) => entrywise(part, g)) : g(x));

/** Each {js: "..."} in the program becomes a formula. */
export const readProgram = (json) =>
  JSON.parse(json, (_, part) => (typeof part?.js === "string" ? formula(part.js) : part));
