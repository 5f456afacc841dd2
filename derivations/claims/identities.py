"""A claim that one formula is another, for a line of a document whose left side is no target."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import sympy as sp

from derivations.formula.arrays import summands
from derivations.formula.integrals import HIDDEN, Average
from derivations.formula.logs import log_of
from derivations.formula.nodes import names_in
from derivations.formula.operators import Derivative
from derivations.model.sample import Array, Values
from derivations.model.targets import Target
from derivations.numeric.outcomes import Inconclusive, quietly
from derivations.numeric.points import repeated, size_of, taken
from derivations.verify.findings import (
    PLAIN,
    Finding,
    at_each_point,
    cancelling,
    errors_of,
    every,
    largest,
    other_shape,
    read,
)
from derivations.verify.hidden import is_piled_at_an_end
from derivations.verify.precisely import NOTHING, precise_value
from derivations.verify.trial import Trial
from derivations.verify.truths.table import truth
from derivations.verify.truths.truth import Truth
from derivations.verify.verified import ACCURACY, TOLERANCE
from derivations.verify.working import Working, points_for


@dataclass(frozen=True, eq=False)
class Identity(Working):
    """`value` equals `against` for all the unknowns, wherever both exist.

    The target only says how a constant enters: added, if it is a log, and else as a factor. That
    constant may depend on the unknowns outside `along`. A log that is `scaled` may have a positive
    factor too. `found` are the estimates and the like that stand at their numeric values.
    """

    against: sp.Expr = sp.S.Zero
    along: frozenset[str] = frozenset()
    scaled: bool = False
    everywhere: bool = False  # whether `value` must exist wherever `against` does
    found: tuple[Target, ...] = ()

    @cached_property
    def formulas(self) -> sp.Tuple:
        return sp.Tuple(self.value, self.against, *self.conditions)

    @property
    def is_trivial(self) -> bool:
        """As is a definition that is stated again."""
        return self.value == self.against

    @property
    def has_branches(self) -> bool:
        return sp.Tuple(self.value, self.against).has(sp.Rel, sp.Min, sp.Max, sp.Abs, sp.sign)

    @cached_property
    def roughness(self) -> float:
        """Above 1 if a side has only as many digits as the numeric side promises."""
        return ACCURACY / TOLERANCE if self.found or self.formulas.has(Derivative) else 1.0


@quietly
def compare_identity(claim: Identity, trial: Trial) -> Finding | None:
    found = {str(target): truth(trial, target) for target in claim.found}
    if any(true.status != "unique" for true in found.values()):
        return None
    numbers = {name: true.values[0] for name, true in found.items()}
    at = {name: x for name, x in points_for(claim, trial).items() if name not in numbers}
    if at and not size_of(at):
        return None
    if at and claim.along:
        at = repeated(taken(at, 0), size_of(at)) | {k: at[k] for k in claim.along & at.keys()}
    true, values = Truth(np.zeros(size_of(at) if at else 1), at), {**trial.values(at), **numbers}
    in_logs = claim.up_to_constant and not claim.target.traits.is_log
    sides = [log_of(side) if in_logs else side for side in (claim.value, claim.against)]
    place = *((name, x.tobytes()) for name, x in at.items()), claim.found
    claimed, expected = (  # the members of a chain share their head
        trial.once((side, place), partial(read, side, trial, true, values)) for side in sides
    )
    if claimed.shape != expected.shape:
        return other_shape(claimed, expected)
    exists = np.isfinite(expected if claim.everywhere else claimed + expected)
    counted = at_each_point(claim.applies(values), true) & every(exists)
    if counted.sum() <= claim.up_to_constant + claim.scaled:
        return None
    claimed, expected, at = claimed[counted], expected[counted], taken(at, counted)
    size = np.maximum(largest(claimed), largest(expected))
    if claim.up_to_constant:
        claimed, size = _matched(claimed, expected, claim.scaled), np.full(len(size), size.max())
    errors = errors_of(claimed, expected, size) / claim.roughness
    if errors.max() > trial.tolerance:
        size = np.maximum(size, _floor(claim, trial, true, values)[counted])
        errors = errors_of(claimed, expected, size) / claim.roughness
    worst = errors.argmax()
    if in_logs and errors[worst] > PLAIN:  # a difference far out in a tail convinces no one
        worst = np.where(errors > PLAIN, expected, -np.inf).argmax()
    shown = np.exp if in_logs else np.asarray
    finding = Finding(
        errors[worst], shown(claimed[worst]), shown(expected[worst]), taken(at, worst)
    )
    if finding.error > trial.tolerance and _is_rounding(claim, trial, finding):
        return replace(finding, error=0.0)
    if finding.error > trial.tolerance and _has_lost_digits(claim, trial, finding):
        raise Inconclusive("a latent lies too near an end of its range to be averaged over")
    return finding


def _has_lost_digits(claim: Identity, trial: Trial, finding: Finding) -> bool:
    if not any(node.over == HIDDEN for node in claim.formulas.atoms(Average)):
        return False
    point = {unknown.name: finding.at[unknown.name] for unknown in trial.model.unknowns}
    sample = trial.problem.hidden.completed(point)
    return any(is_piled_at_an_end(latent, sample, point) for latent in trial.model.latents)


def _matched(claimed: Array, expected: Array, scaled: bool) -> Array:
    """With the constant, and any factor, that makes them agree where the truth is greatest."""
    heights = largest(expected - expected.min())
    low, high = heights.argmin(), heights.argmax()
    rise = claimed[high] - claimed[low]
    slope = abs((expected[high] - expected[low]) / rise) if scaled and np.all(rise) else 1
    return slope * (claimed - claimed[high]) + expected[high]


def _floor(claim: Identity, trial: Trial, true: Truth, values: Values) -> Array:
    """The size of what may cancel: the terms of a sum, or 1 for a log or a numeric derivative."""
    terms = [term for side in (claim.value, claim.against) for term in summands(side)]
    terms = [*terms * (len(terms) > 2), *cancelling(claim.value, claim.against)]
    sizes = [largest(read(term, trial, true, values)) for term in terms]
    least = float(claim.up_to_constant or claim.roughness > 1)
    if claim.up_to_constant and not claim.target.traits.is_log:
        sizes = []
    return np.fmax.reduce([np.full(len(true.values), least), *sizes])


def _is_rounding(claim: Identity, trial: Trial, finding: Finding) -> bool:
    """Whether the sides agree when worked to fifty digits."""
    if claim.up_to_constant or not names_in(claim.formulas) <= {*trial.sample.values, *finding.at}:
        return False
    try:
        ours, theirs = (precise_value(s, trial.sample, finding.at) for s in claim.formulas[:2])
    except (KeyError, TypeError):  # a column stands bare, or an average needs its trial
        return False
    return bool(
        np.allclose(ours, theirs, rtol=TOLERANCE, atol=NOTHING, equal_nan=not claim.everywhere)
    )
