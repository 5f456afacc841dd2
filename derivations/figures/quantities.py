"""What a target means in a plot: its verified formula, or else the numeric side's value."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from derivations.errors import InputError
from derivations.estimates.closed import as_columns
from derivations.estimates.fit import Fit
from derivations.formula.arrays import is_array, times
from derivations.formula.logs import log_of
from derivations.formula.nodes import MatrixWhere, Where
from derivations.model.families import Distribution
from derivations.model.model import Density, Variable
from derivations.model.ranges import Interval, Scalars
from derivations.model.sample import Array, Values
from derivations.model.targets import KINDS, Target
from derivations.numeric.points import repeated
from derivations.symbolic.records import Result
from derivations.verify.verified import Verified

NO_VALUE = sp.Symbol("#none", real=True)  # evaluates to NaN, which SymPy would refuse to compare
# What a plot may mention beside the targets.
EXTRA_KINDS = "density predictive_mean predictive_sd standard_error laplace_var lower upper".split()


class Numeric(NamedTuple):
    """A function of the plot's values, and the names among them that it uses."""

    find: Callable[[Values], Any]
    needs: Sequence[str] = ()


def closed_form(verified: Verified, target: Target) -> sp.Basic | None:
    """With its cases, and NO_VALUE where it does not exist. `density` is that of one new row."""
    model, derivation = verified.model, verified.derivation
    is_named = target.unknown and target.kind in KINDS
    subject = model.subject_of(target).symbol if is_named else model.observed[0].new
    new_row = {column.symbol: column.new for column in model.columns}
    if result := derivation.results.get(target):
        if is_array(result.main.value):
            return _of_array(result)
        value = NO_VALUE
        for case in reversed(result.cases):
            value = _where(case.when, density_at(subject, case.value), value)
        value = _where(result.support, value, sp.S.Zero)
        return (
            derivation.spelled_out(value).xreplace(new_row) if target.kind == "marginal" else value
        )
    if target.kind in ("predictive_mean", "predictive_sd"):
        return _moment(derivation.results.get(Target("predictive")), target.kind)
    if target.kind == "density":
        return _zero_outside(model.likelihood, model.observed).xreplace(new_row)
    if target.kind == "prior" and (prior := model.priors.get(target.unknown)):
        return density_at(subject, prior.named) if is_whole_family(prior) else None
    is_derivative = target.kind in KINDS and (target.traits.derivative or target.kind == "newton")
    lines = [s.value for s in derivation.steps_of(target) if is_derivative and s.given == sp.true]
    return lines[-1] if lines else None


def is_whole_family(prior: Density) -> bool:
    """And so normalised. Whether the ends of a continuous range belong to it changes no area."""
    part, whole = prior.support, prior.named and prior.named.support
    if isinstance(part, Interval) and isinstance(whole, Interval) and not whole.discrete:
        part = replace(part, low_closed=whole.low_closed, high_closed=whole.high_closed)
    return part == whole


def _of_array(result: Result) -> sp.Basic:
    value = nothing = times(NO_VALUE, result.main.value)
    for case in reversed(result.cases):
        value = MatrixWhere(case.when, case.value if is_array(case.value) else nothing, value)
    return value


def _moment(predictive: Result | None, kind: str) -> sp.Expr | None:
    member = predictive and predictive.main.value
    if not (predictive and isinstance(member, Distribution) and member.family.variance):
        return None
    mean, variance = (
        member.formula(str(text)) for text in (member.family.mean, member.family.variance)
    )
    moment = mean if kind == "predictive_mean" else sp.sqrt(variance)
    return _where(predictive.main.when, moment, NO_VALUE)


def density_at(subject: sp.Basic, value: sp.Basic | None) -> sp.Basic:
    if not isinstance(value, Distribution):
        return NO_VALUE if value is None else value
    return _zero_outside(
        sp.exp(log_of(value.density(subject))), [Variable("", value.support, subject)]
    )


def _zero_outside(density: sp.Expr, variables: Collection[Variable]) -> sp.Expr:
    inside = [v.range.contains(v.symbol) for v in variables if isinstance(v.range, Scalars)]
    return _where(sp.And(*inside), density, sp.S.Zero)


def _where(condition: sp.Basic, then: sp.Expr, otherwise: sp.Expr) -> sp.Expr:
    """Unlike a Piecewise, it can be put into another formula's condition."""
    return then if condition == sp.true else Where(condition, then, otherwise)


def numeric(fit: Fit, target: Target) -> Numeric:
    problem, name = fit.problem, target.unknown

    def batch(values: Values, names: list[str]) -> dict[str, Array]:
        if missing := set(names) - set(values):
            raise InputError(f"{target}: give {min(missing)} a number")
        columns = np.broadcast_arrays(*(np.ravel(values[key]).astype(float) for key in names))
        return {fit.model[key].name: x for key, x in zip(names, columns, strict=True)}

    unknowns = [unknown.name for unknown in fit.model.unknowns]
    new_row = [column.new.name for column in fit.model.columns]
    curves: dict[str, tuple[list[str], Callable[[dict[str, Array]], Array]]] = {
        "log_likelihood": (unknowns, problem.log_likelihood),
        "score": (unknowns, lambda at: problem.derivatives(name, at)[0]),
        "curvature": (unknowns, lambda at: problem.derivatives(name, at)[1]),
        "prior": (unknowns, lambda at: np.exp(problem.log_prior_of(name, at))),
        "posterior": ([name], lambda at: fit.posterior_density(name, at[name])),
        "predictive": (new_row, lambda at: np.exp(problem.posterior.log_predictive(at))),
    }
    if target.kind in curves and (fit.has_prior or not target.traits.needs_prior):
        names, find = curves[target.kind]
        return Numeric(lambda values: find(batch(values, names))[:, None], names)
    value = _number(fit, target)
    if value is None:
        raise InputError(f"this fit has no {target}")
    return Numeric(lambda _: value[:, None] if np.ndim(value) == 1 else value)


def _number(fit: Fit, target: Target) -> Any:
    if target.kind == "laplace_var" and fit.map and fit.map.point:
        at = repeated(as_columns(fit.map.point), 1)
        return -1 / fit.problem.derivatives(target.unknown, at, posterior=True)[1].item()
    if target.kind in ("lower", "upper") and (ends := fit.credible_interval.get(target.unknown)):
        return ends[target.kind == "upper"]
    return fit.of_target(target)
