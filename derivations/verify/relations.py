"""Holds an equation or inequality, such as one in a sentence, against one sample.

At an optimum it must hold there; otherwise wherever the density is positive. A bare column
stands for every row, and the index j for every entry.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from derivations.formula.arrays import INDEX, is_array
from derivations.formula.evaluate import evaluate
from derivations.formula.nodes import Entry, names_in
from derivations.model.sample import Array, Values
from derivations.numeric.points import taken
from derivations.verify.assertions import Assertion, holds
from derivations.verify.findings import Finding, cancelling, check_names
from derivations.verify.trial import Trial
from derivations.verify.truths.table import truth
from derivations.verify.truths.truth import Truth

STATIONARY = 1e-9  # a smaller slope at an edge or a corner is zero


def compare_relation(assertion: Assertion, trial: Trial) -> Finding | None:
    parts = assertion.formulas
    true = Truth(np.zeros(1))
    if not trial.derivation.mentioned(parts) <= {*trial.values(), INDEX.name}:
        true = truth(trial, assertion.target, parts)
        if true.status != "unique" or not _is_stationary(assertion, trial, true):
            return None
    finite = np.isfinite(true.values).reshape(len(true.values), -1).all(axis=1)
    return compare_at(
        assertion, trial, replace(true, values=true.values[finite], at=taken(true.at, finite))
    )


def compare_at(assertion: Assertion, trial: Trial, true: Truth) -> Finding | None:
    """At the truth's points."""
    findings = [
        finding
        for values in _for_each_entry(assertion.formulas, trial.values(true.at))
        if (finding := _compare(assertion.value, assertion, true, values))
    ]
    return max(findings, key=lambda finding: finding.error, default=None)


def _is_stationary(assertion: Assertion, trial: Trial, true: Truth) -> bool:
    """An equation is asserted of an optimum only if the slope in its unknown is zero there."""
    best, (kind, name) = true.optimum, assertion.target
    if not (best and isinstance(assertion.value, sp.Eq) and (best.on_boundary or best.at_kink)):
        return True
    block = trial.block(name, kind == "map")
    if len(block.names) == 1 or trial.model[name].range.discrete:
        return False
    slope = block.problem.derivatives(name, block.own(true.at), kind == "map")[0]
    return bool(np.abs(slope).max() < STATIONARY)


def _for_each_entry(formulas: sp.Basic, values: Values) -> Iterator[Values]:
    is_free = INDEX.name in names_in(formulas) and INDEX.name not in values
    entries = formulas.atoms(Entry) if is_free else ()
    if not (indexed := [node.args[0] for node in entries if node.args[1] == INDEX]):
        yield values
        return
    size = min(int(evaluate(sp.S(vector.shape[0]), values)) for vector in indexed)
    yield from ({**values, INDEX.name: np.float64(j + 1)} for j in range(size))


def _compare(
    relation: sp.Basic, assertion: Assertion, true: Truth, values: Values
) -> Finding | None:
    check_names(assertion.formulas, values)
    if not isinstance(relation, sp.Rel):
        errors = np.where(holds(relation, values), 0.0, np.inf)
        return _worst(assertion, true, values, errors, "false", "true")
    sides = [evaluate(side, values) for side in relation.args]
    own_axes = (-2, -1) if any(map(is_array, relation.args)) else ()

    def size(value: Array) -> Array:
        return np.abs(value).max(axis=own_axes) if 0 < len(own_axes) <= value.ndim else abs(value)

    floor: Any = 1.0
    for side, whole in zip(relation.args, sides, strict=True):
        is_sum = isinstance(side, sp.Add | sp.MatAdd)
        for term in [evaluate(term, values) for term in side.args] if is_sum else [whole]:
            floor = np.maximum(floor, size(term))
    for term in cancelling(*relation.args):
        floor = np.fmax(floor, size(evaluate(term, values)))
    errors = np.fmin(size(sides[0] - sides[1]) / floor, np.inf)  # NaN is an infinite error
    if not isinstance(relation, sp.Eq):
        if_false = errors if isinstance(relation, sp.Le | sp.Ge) else np.inf  # these allow a tie
        errors = np.where(holds(relation, values).all(axis=own_axes), 0.0, if_false)
    return _worst(assertion, true, values, errors, *sides, own_axes=len(own_axes))


def _worst(
    assertion: Assertion,
    true: Truth,
    values: Values,
    errors: Array,
    *sides: Any,
    own_axes: int = 0,
) -> Finding | None:
    """Of the errors at each point and in each row."""
    errors = np.where(assertion.applies(values), errors, -1) + np.zeros((len(true.values), 1))
    if not errors.size or errors.max() < 0:
        return None
    place = np.unravel_index(errors.argmax(), errors.shape)

    def there(side: Any) -> Any:
        if isinstance(side, str):
            return side
        own = np.shape(side)[np.ndim(side) - own_axes :] if np.ndim(side) else ()
        return np.broadcast_to(side, errors.shape + own)[place]

    left, right = map(there, sides)
    return Finding(errors[place], left, right, taken(true.at, place[0]))
