"""How precise the MLE is: information, standard error, Wald interval, bias and variance."""

from statistics import NormalDist

import numpy as np

from derivations.fit.closed import plain
from derivations.fit.maxima import Estimate
from derivations.fit.sources import CLOSED_FORM, Answer, Sources, numerically, sentence
from derivations.model.arrays import is_array
from derivations.model.model import Variable
from derivations.model.sample import Values
from derivations.model.targets import Target

WITHHELD = "the standard error"


def standard_error(sources: Sources, mle: Estimate, unknown: Variable) -> Answer:
    """From the observed information: the root of the diagonal of (−ℓ″)⁻¹ at the MLE."""
    if reason := _why_withheld(sources, mle, unknown):
        return Answer(why=sentence(f"{WITHHELD} is not given: {reason}"))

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
    value = sources.closed.value(case.value, sources.on_rows(_point(sources, mle)))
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

        given = {**sources.sample.known, **_point(sources, mle)}
        return Answer(rows.fisher(sources.model, given, unknown.name), "numeric")

    return numerically("the Fisher information", find)


def _why_withheld(sources: Sources, mle: Estimate, unknown: Variable) -> str:
    if irregular := sources.closed.sentence(sources.derivation.irregular):
        return irregular[0].lower() + irregular[1:]
    if mle.point is None:
        return "there is no single MLE"
    if unknown.range.discrete:
        return f"{unknown.name} takes separate values, so the likelihood has no curvature"
    return ""


def _point(sources: Sources, mle: Estimate) -> Values:
    """The MLE with each vector as a column, as formulas take it."""
    values = {unknown.name: mle[unknown.name] for unknown in sources.model.unknowns}
    return {k: np.reshape(v, (-1, 1)) if np.ndim(v) == 1 else v for k, v in values.items()}
