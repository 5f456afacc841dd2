// A formula as a quick function of a few names, for a curve that is evaluated thousands of times.
// It is run once in an arithmetic whose values are numbers or code: whatever is free of those names
// is worked out, and the rest becomes one expression.

import { Bounded, completed, floats } from "./arithmetic.js";

const isCode = (value) => typeof value === "string";
let constants;

const written = (value) => (isCode(value) ? value : `c[${constants.push(value) - 1}]`);

/** Floats have operators of their own for these, which are quicker than calls. */
const IN_FLOATS = {
  total(terms) {
    const [code, known] = [terms.filter(isCode), floats.total(terms.filter((x) => !isCode(x)))];
    return code.length ? `(${[...code, written(known)].join(" + ")})` : known;
  },
  where: (truth, then, otherwise) =>
    isCode(truth)
      ? `(${truth} ? ${written(then)} : ${written(otherwise)})`
      : truth
        ? then
        : otherwise,
};

/** The `arithmetic` that writes code for f, and `staged`, which takes a formula in it. */
export function staging(f) {
  const operations = Object.entries(f).map(([name, operation]) => [
    name,
    (...given) => (given.some(isCode) ? `${name}(${given.map(written)})` : operation(...given)),
  ]);
  const arithmetic = completed({
    ...Object.fromEntries(operations),
    total: (terms) => (terms.some(isCode) ? `total([${terms.map(written)}])` : f.total(terms)),
    ...(f === floats && IN_FLOATS),
  });
  const makers = new Map(); // by their code, which other numbers seldom change

  /** The function takes the `names` in their order. */
  function staged(formula, names, values) {
    const free = names.map((name, i) => [name, `x${i}`]);
    constants = [];
    const body = written(formula({ ...values, ...Object.fromEntries(free) }));
    const code = `return (c) => (${free.map(([, x]) => x)}) => ${body}`;
    if (!makers.has(code))
      makers.set(code, new Function(...Object.keys(f), code)(...Object.values(f)));
    return makers.get(code)(f === floats ? Float64Array.from(constants) : constants.map(Bounded.of));
  }
  return { arithmetic, staged };
}
