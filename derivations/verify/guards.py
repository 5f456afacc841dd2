"""Refuses a model whose density is not one: every answer from it would look confident."""

from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any

import numpy as np

from derivations.errors import InputError, located
from derivations.model.evaluate import evaluate
from derivations.model.model import Model
from derivations.model.sample import Values
from derivations.numeric import rows
from derivations.numeric.outcomes import Inconclusive
from derivations.verify.counterexamples import plain
from derivations.verify.draws import LARGE, ORDINARY, SMALL, WIDE, Palette, Side, member
from derivations.verify.samples import setting

MASS_TOLERANCE = 1e-6
PRIOR_POINTS = 24
_WHOLE = Palette(choices=(2, 3), digits=1)  # first, so that most refusals have round numbers
_SETTINGS: tuple[tuple[Palette, Side], ...] = (
    (_WHOLE, None),
    *((palette, None) for palette in (ORDINARY, ORDINARY, SMALL, LARGE, WIDE)),
    *((palette, side) for palette in (SMALL, LARGE) for side in ("low", "high")),
)


def check_density(model: Model) -> None:
    """Raise InputError if a density is negative or the likelihood's total is not 1."""
    rng = Random(0)
    for given in _settings(model, rng):
        with located("likelihood"), suppress(Inconclusive):
            _check_likelihood(model, given)
        for name in model.priors:
            with located(f"prior.{name}"):
                _check_prior(model, name, given, rng)


def _settings(model: Model, rng: Random) -> Iterator[dict[str, Any]]:
    """Values of all that a row's density is given, inside their ranges and near both ends."""
    for palette, side in _SETTINGS:
        values = setting(model, rng, palette, palette, side)
        if values is not None:
            for column in model.covariates:
                values[column.name] = np.float64(member(column.range, values, rng, palette))
            yield values


def _check_likelihood(model: Model, given: Values) -> None:
    lowest, row = rows.lowest_density(model, given)
    _check_sign(lowest, {**row, **given})
    total = rows.total_mass(model, given)
    if not abs(total - 1) <= MASS_TOLERANCE:
        columns = " and ".join(column.name for column in model.observed)
        verb = "sums" if all(column.range.discrete for column in model.observed) else "integrates"
        raise InputError(
            f"the density {verb} to {total:.7g} over {columns}, not to 1, when "
            f"{_listed(given)}; check its constant and the ranges"
        )


def _check_prior(model: Model, name: str, given: Values, rng: Random) -> None:
    prior = model.priors[name]
    sides: list[Side] = ["low", "high", None] * (PRIOR_POINTS // 3)
    points = np.array([member(prior.support, given, rng, WIDE, side) for side in sides])
    points = points[np.isfinite(points).reshape(len(points), -1).all(axis=1)]
    values = evaluate(prior.formula, {**given, name: points[:, None]})
    for value, point in zip(np.broadcast_to(values, (len(points), 1)), points, strict=True):
        if value[0] < 0:
            known = {v.name: given[v.name] for v in model.known + model.unknowns}
            _check_sign(value[0], known | {name: point})


def _check_sign(value: float, where: Values) -> None:
    if value < 0 or np.isnan(value):
        fault = f"negative ({value:.4g})" if value < 0 else "not a real number"
        raise InputError(f"the density is {fault} when {_listed(where)}; check it and the ranges")


def _listed(values: Values) -> str:
    return ", ".join(f"{name} = {plain(value, 6)}" for name, value in values.items())
