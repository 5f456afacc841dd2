"""How precise the MLE is: information, standard error, Wald interval, bias and variance."""

from statistics import NormalDist

import numpy as np
import sympy as sp

from derivations.fit.closed import as_columns, plain
from derivations.fit.maxima import Estimate
from derivations.fit.sources import CLOSED_FORM, Answer, Sources, numerically, sentence
from derivations.model.arrays import is_array
from derivations.model.evaluate import evaluate
from derivations.model.model import Variable
from derivations.model.ranges import Interval
from derivations.model.sample import Values
from derivations.model.targets import Target

WITHHELD = "the standard error"


def standard_error(sources: Sources, mle: Estimate, unknown: Variable) -> Answer:
    """From the observed information: the root of the diagonal of (−ℓ″)⁻¹ at the MLE."""
    if reason := _why_withheld(sources, mle, unknown):
        return Answer(why=sentence(f"{WITHHELD} is not given: {reason}"))
    if (errors := _from_formula(sources, mle)) is not None:
        return Answer(errors[unknown.name], CLOSED_FORM)

    def find() -> Answer:
        errors = sources.problem.standard_errors
        return Answer(plain(errors[unknown.name], unknown.symbol), "numeric")

    return numerically(WITHHELD, find)


def wald_interval(mle: Estimate, error: Answer, unknown: Variable, level: float) -> Answer:
    if error.value is None:
        return error
    reach = NormalDist().inv_cdf((1 + level) / 2) * error.value
    return Answer((mle[unknown.name] - reach, mle[unknown.name] + reach), error.method)


def at_the_mle(sources: Sources, mle: Estimate, kind: str, unknown: Variable) -> Answer:
    """A closed form in the unknowns, with the MLE put in; averaged over any covariates."""
    case = sources.closed.case(Target(kind, unknown.name))
    if mle.point is None or case is None or case.value is None:
        return Answer()
    value = sources.closed.value(case.value, sources.on_rows(as_columns(mle.point)))
    if value is None:
        return Answer()
    axis = -3 if is_array(case.value) else -1
    if value.ndim >= -axis and value.shape[axis] > 1:
        value = np.average(value, axis, weights=sources.sample.counts)
    return Answer(plain(value, case.value), CLOSED_FORM)


def fisher(sources: Sources, mle: Estimate, error: Answer, unknown: Variable) -> Answer:
    """The expected information of one observation, wherever a standard error makes sense."""
    if error.value is None:
        return Answer()
    closed = at_the_mle(sources, mle, "fisher", unknown)
    if closed.value is not None or sources.model.covariates or sources.model.has_arrays:
        return closed

    def find() -> Answer:
        from derivations.numeric import rows

        given = {**sources.sample.known, **mle.values[0]}
        return Answer(rows.fisher(sources.model, given, unknown.name), "numeric")

    return numerically("the Fisher information", find)


def _from_formula(sources: Sources, mle: Estimate) -> dict[str, float] | None:
    """Where ℓ is a smooth formula of statistics and a few numbers, and the MLE is interior."""
    model, formula, point = sources.model, sources.log_likelihood, mle.values[0]
    if formula is None or model.has_arrays or formula.has(sp.Piecewise, sp.Abs, sp.Min, sp.Max):
        return None
    if not all(
        _is_interior(unknown, {**sources.sample.known, **point}) for unknown in model.unknowns
    ):
        return None
    symbols, values = [u.symbol for u in model.unknowns], sources.closed.values_for(formula)
    hessian = sp.hessian(formula, symbols).tolist()
    information = -np.array(
        [[evaluate(h, values | dict(point)).item() for h in r] for r in hessian]
    )
    with np.errstate(all="ignore"):
        scales = np.sqrt(np.diag(information))
        correlation = information / np.outer(scales, scales)
    trusted = all(
        sources.closed.value(row[at], point) is not None for at, row in enumerate(hessian)
    )
    if not (
        trusted and np.isfinite(correlation).all() and np.linalg.eigvalsh(correlation)[0] > 1e-7
    ):
        return None
    errors = np.sqrt(np.diag(np.linalg.inv(correlation))) / scales
    return {
        unknown.name: float(error) for unknown, error in zip(model.unknowns, errors, strict=True)
    }


def _is_interior(unknown: Variable, values: Values) -> bool:
    if not isinstance(limits := unknown.range, Interval) or limits.discrete:
        return False
    return bool(evaluate(limits.low, values) < values[unknown.name] < evaluate(limits.high, values))


def _why_withheld(sources: Sources, mle: Estimate, unknown: Variable) -> str:
    if irregular := sources.closed.sentence(sources.derivation.irregular):
        return irregular[0].lower() + irregular[1:]
    if mle.point is None:
        return "there is no single MLE"
    if unknown.range.discrete:
        return f"{unknown.name} takes separate values, so the likelihood has no curvature"
    return ""
