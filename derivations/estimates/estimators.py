"""The numbers of each estimator, the Cramér-Rao bound and the method of moments.

What is a function of the unknowns is given at the MLE.
"""

from collections.abc import Callable, Mapping
from functools import cache
from math import isqrt

import numpy as np
import sympy as sp

from derivations.estimates.closed import as_columns, plain
from derivations.estimates.maxima import Estimate, Value
from derivations.estimates.sources import CLOSED_FORM, Answer, Sources, numerically, sentence
from derivations.formula.arrays import is_array
from derivations.formula.evaluate import evaluate
from derivations.formula.nodes import names_in
from derivations.formula.unparse import formula_text
from derivations.model.estimators import has_moment_estimates, quoted_in, why_infinite
from derivations.model.sample import Array, Sample, Values
from derivations.model.targets import NOT_FOR_CHAINS, Target
from derivations.numeric.outcomes import Inconclusive
from derivations.symbolic.repeated.formulas import estimator

OF_ESTIMATORS = ("estimate", "bias", "variance", "mse", "crlb", "moments")
AT_THE_MLE = "The bias, variance and mean squared error of an estimator are those at the MLE."
OUT_OF_RANGE = "The method of moments gives a value that the model does not allow."
SIMULATED = (
    "The errors of {} come from {:,} simulated samples. Its bias is good to about {:.1g}, and its "
    "variance to about {:.0%}."
)
MOST_REFITS = 200  # of an estimator that is itself found numerically
ROUNDING = 1e-9  # relative to the mean; a smaller bias is the quadrature's own error
LARGEST_SHARE = 0.25  # of the sum of squares, from one sample; beyond it the tail may be too heavy
LEAST_INDEX = 1.25  # of that tail: 1, and three standard errors
Finder = Callable[[Target], Value | None]


class Estimators:
    """`refit` gives the numbers of another sample."""

    def __init__(
        self, sources: Sources, mle: Estimate, of_target: Finder, refit: Callable[[Sample], Finder]
    ) -> None:
        self._sources, self._of_target, self._refit = sources, of_target, refit
        self._model, self._sample = sources.model, sources.sample
        self._point = as_columns(mle.point) if mle.point else {}
        self._given = {**self._sample.known, **self._point}
        self._simulated, self._moments = cache(self._simulate), cache(self._solve_moments)

    def answer(self, target: Target) -> Answer:
        if target.kind == "estimate":
            return self._estimate(target.unknown)
        if target.kind == "moments":
            return self._moment_estimate(target)
        if target.kind == "crlb":
            return self._bound(target)
        return numerically(
            f"{target.traits.words} of {target.unknown}", lambda: self._error(target)
        )

    def _closed(self, target: Target) -> Answer | None:
        result, at = (
            self._sources.derivation.results.get(target),
            self._sources.on_rows(self._point),
        )
        try:
            if result is None or not self._sources.closed.holds(result.main.when, at):
                return None
        except KeyError:
            return None
        value = self._sources.closed.value(result.main.value, at)
        if value is None:
            return None
        found = plain(value, result.main.value)
        return Answer(np.diagonal(found) if np.ndim(found) == 2 else found, CLOSED_FORM)

    def _estimate(self, name: str) -> Answer:
        formula = self._model.estimators[name].formula
        value = _value(formula, self._sample, self._of_target)
        if value is None:
            return Answer(why=f"The estimator {name} has no value for these data and known values.")
        return Answer(plain(value, formula), CLOSED_FORM)

    def _moment_estimate(self, target: Target) -> Answer:
        if not has_moment_estimates(self._model) or is_array(self._model.estimand(target.unknown)):
            return Answer()
        result = self._sources.derivation.results.get(target)
        if result and (value := self._sources.closed.value(result.main.value)) is not None:
            return self._closed(target) or Answer(value.item(), CLOSED_FORM, OUT_OF_RANGE)
        estimand, values = (
            self._model.estimand(target.unknown),
            {**self._sample.known, **self._moments()},
        )
        if names_in(estimand) <= values.keys():
            found = evaluate(estimand, values).item()
            return Answer(found, "numeric") if np.isfinite(found) else Answer()
        is_expected = bool(result) and target.unknown not in self._model.quantities
        return Answer(why="No values were found that give the sample's moments." * is_expected)

    def _solve_moments(self) -> Values:
        from derivations.numeric.repeated.moments import method_of_moments

        model = self._model.apart_from_vectors
        start = {name: x for name, x in self._point.items() if name in model.names_of("unknown")}
        try:
            return start and method_of_moments(model, self._sample, start)
        except Inconclusive:
            return {}

    def _bound(self, target: Target) -> Answer:
        """Wherever a standard error makes sense."""
        if self._of_target(Target("standard_error", target.unknown)) is None or self._model.order:
            return Answer()
        if (closed := self._closed(target)) or not self._point or self._model.has_arrays:
            return closed or Answer()
        from derivations.numeric.repeated.bound import cramer_rao, mean_information

        try:
            one = mean_information(self._model, self._sample, self._point)
            bound = cramer_rao(self._model, target.unknown, one, self._given) / self._sample.n
        except Inconclusive:
            return Answer()
        return Answer(bound, "numeric")

    def _error(self, target: Target) -> Answer:
        from derivations.numeric.repeated.sampling import Samples

        model, derivation, name = self._model, self._sources.derivation, target.unknown
        if model.order or model.right_censored != sp.false:
            raise Inconclusive(f"it {NOT_FOR_CHAINS}" if model.order else "the rows are censored")
        if not self._point:
            raise Inconclusive("there is no single MLE at which to take it")
        if closed := self._closed(target):
            return closed
        formula = estimator(derivation, Target("estimate", name))
        if formula is not None and (why := why_infinite(model, formula)):
            return Answer(why=sentence(f"the estimator {name} has no finite mean: {why}"))
        if self._estimate(name).value is None:
            return Answer()
        mean: Value
        variance: Value
        try:
            if formula is None or formula.is_Matrix:
                raise Inconclusive("it has no formula in numbers")
            samples = Samples.like(model, self._sample, self._point)
            mean, variance = samples.moments(formula, 1 if target.kind == "bias" else 2)
            why = ""
        except Inconclusive:
            if result := derivation.results.get(target):
                needed = formula_text(derivation.spelled_out(result.main.when))
                raise Inconclusive(f"it is infinite or undefined unless {needed}") from None
            mean, variance, why = self._simulated(name)
        estimand = model.estimand(model.estimators[name].of)
        bias = mean - plain(evaluate(estimand, self._given), estimand)
        bias = bias * (np.abs(bias) > ROUNDING * np.abs(mean)) + 0.0  # never -0
        value = {"bias": bias, "variance": variance, "mse": np.sum(variance + bias**2)}[target.kind]
        return Answer(value, "numeric", why)

    def _simulate(self, name: str) -> tuple[Value, Value, str]:
        from derivations.numeric.repeated.simulation import simulated

        own = self._model.estimators[name].formula
        formula = estimator(self._sources.derivation, Target("estimate", name))
        most = MOST_REFITS if formula is None else None
        tables = simulated(self._model, self._sample, self._point, most)
        if formula is None:
            samples = (
                Sample(dict(zip(tables, rows, strict=True)), self._sample.known)
                for rows in zip(*tables.values(), strict=True)
            )
            found = [_value(own, sample, self._refit(sample)) for sample in samples]
            values = np.array([[np.nan]] if any(value is None for value in found) else found)
        else:
            values = evaluate(formula, {**self._sample.known, **tables, "n": self._sample.n})
        return _summary(name, values)


def _summary(name: str, values: Array) -> tuple[Value, Value, str]:
    values = values.reshape(len(values), -1).squeeze()
    if not np.isfinite(values).all():
        raise Inconclusive("some samples that the model can give leave it without a value")
    squares = (values - values.mean(axis=0)) ** 2
    if (squares.max(axis=0) > LARGEST_SHARE * squares.sum(axis=0)).any() or _is_heavy(squares):
        raise Inconclusive("a few simulated samples outweigh the rest, so it may be infinite")
    variance, count = values.var(axis=0, ddof=1), len(values)
    errors = np.sqrt(variance.max() / count), np.max(squares.std(axis=0) / variance) / count**0.5
    return (
        values.mean(axis=0),
        variance,
        SIMULATED.format(name, count, 2 * errors[0], max(2 * errors[1], 0.01)),
    )


def _is_heavy(squares: Array) -> bool:
    """By Hill's estimate of their tail index, which is at most 1 if they have no mean."""
    if len(squares) <= MOST_REFITS:
        return False
    edge, *tail = np.sort(squares, axis=0)[-isqrt(len(squares)) :]
    with np.errstate(all="ignore"):  # an estimator that is nearly always the same has no tail
        indices = 1 / np.log(tail / edge).mean(axis=0)
    return bool(((indices < LEAST_INDEX) & (tail[0] > edge)).any())


def _value(formula: sp.Expr, sample: Sample, of_target: Finder) -> Array | None:
    quoted: Mapping[str, Value | None] = {
        s.name: of_target(t) for s, t in quoted_in(formula).items()
    }
    values = {**sample.values, **as_columns({k: x for k, x in quoted.items() if x is not None})}
    if not names_in(formula) <= values.keys():
        return None
    value = evaluate(formula, values)
    return value if np.isfinite(value).all() else None
