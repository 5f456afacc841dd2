"""Reading a formula at a truth's points, and measuring how far off it is."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from derivations.formula.arrays import factors, is_array, is_zero, summands, times
from derivations.formula.evaluate import evaluate
from derivations.formula.nodes import MatrixOverRows, RowMean, RowSum, names_in
from derivations.model.sample import Array, Values
from derivations.numeric.outcomes import Point
from derivations.numeric.points import taken
from derivations.verify.assertions import Mask, Meaningless
from derivations.verify.trial import Trial
from derivations.verify.truths.truth import Truth
from derivations.verify.verified import ACCURACY

PLAIN = 1e-3  # an error that no one would put down to rounding


@dataclass(frozen=True)
class Finding:
    """Both values at the worst point, as numbers or words, and at how many points all is well.

    An agreement is not `resolved` if it rests only on both values being too small to tell apart.
    """

    error: float
    claimed: Any = None
    true: Any = None
    at: Point = field(default_factory=dict)
    agreeing: int = 0
    resolved: bool = True


def at_each_point(value: Any, true: Truth) -> Any:
    """One entry for each point; a formula of one row is read at the first."""
    first = np.array(value, copy=None, ndmin=1)[..., 0]
    return first if first.shape == true.values.shape[:1] else np.full(len(true.values), first)


def check_names(formula: sp.Basic, values: Values) -> None:
    if stray := names_in(formula) - values.keys():
        raise Meaningless(f"a function of {', '.join(sorted(stray))}", "a value without those")


def read(value: Any, trial: Trial, true: Truth, values: Values, in_logs: bool = False) -> Array:
    """The value of a formula at each point; `in_logs` is for a procedure."""
    count = len(true.values)
    if not isinstance(value, sp.Basic):
        return np.array([value(trial.sample, taken(true.at, i), in_logs) for i in range(count)])
    check_names(value, values)
    found = evaluate(value, values)
    if not is_array(value):
        return at_each_point(found, true).astype(float)
    first_row = found if found.ndim == 2 else found[..., 0, :, :]
    return np.broadcast_to(first_row, (count, *found.shape[-2:]))


def errors_of(claimed: Array, expected: Array, floor: Any) -> Array:
    """For each point, relative to the expected value or the floor, whichever is larger."""
    errors = largest(claimed - expected) / np.maximum(largest(expected), floor)
    return np.where(every(claimed == expected), 0.0, np.fmin(errors, np.inf))


def are_resolved(claimed: Array, expected: Array) -> Mask:
    """Whether they agree relatively."""
    return errors_of(claimed, expected, 0.0) <= ACCURACY


def other_shape(claimed: Array, expected: Array) -> Finding:
    def words(values: Array) -> str:
        return "a number" if values.ndim == 1 else "a {}-by-{} array".format(*values.shape[1:])

    return Finding(np.inf, words(claimed), words(expected))


def every(truths: Mask) -> Any:
    return truths if truths.ndim == 1 else truths.all(axis=tuple(range(1, truths.ndim)))


def largest(values: Array) -> Array:
    sizes = np.abs(values)
    return sizes if sizes.ndim == 1 else sizes.max(axis=tuple(range(1, sizes.ndim)))


@lru_cache(maxsize=1_000)
def cancelling(left: sp.Basic, right: sp.Basic) -> tuple[sp.Basic, ...]:
    """The sizes beside which Σ(yᵢ − ŷᵢ) = 0 is small: 0 itself says nothing of the units."""
    if not (is_zero(left) or is_zero(right)):
        return ()
    side = right if is_zero(left) else left
    return tuple(map(_unsigned, summands(side.expand()) if is_array(side) else [side]))


def _unsigned(value: sp.Expr) -> sp.Expr:
    """With the numbers in its sums and products made positive."""
    if isinstance(value, RowSum | RowMean | MatrixOverRows):
        return value.func(_unsigned(value.args[0]))
    if is_array(value):
        number, matrices = factors(value)
        return times(_unsigned(number), *matrices)
    if isinstance(value, sp.Add | sp.Mul):
        return value.func(*map(_unsigned, value.args))
    return abs(value) if value.is_Number else sp.Abs(value, evaluate=False)
