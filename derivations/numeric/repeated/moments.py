"""The method of moments: the unknowns at which one row has the sample's lowest moments."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from derivations.formula.evaluate import evaluate
from derivations.formula.nodes import RowMean
from derivations.model.estimators import HIGHEST_MOMENT
from derivations.model.model import Model
from derivations.model.sample import Array, Sample
from derivations.numeric.optimise.coordinates import between, unbounded
from derivations.numeric.outcomes import Inconclusive, Point, quietly
from derivations.numeric.repeated.sampling import Samples

MATCH = 3e-8  # of a moment, in units of the sample's spread
NEAR_MATCH = 1e-5
STEP = 1e-4  # in a free coordinate, for a slope
INDEPENDENT = 1e-3  # a smaller singular value of the slopes is their own error
MOST_ROUNDS = 25
MOST_WHOLE_VALUES = 10


@quietly
def has_lowest_moments(model: Model, sample: Sample, point: Point) -> bool:
    """As many as there are unknowns. That is no solution if one of them says nothing."""
    gaps = _Equations(model, sample).gaps(point, range(1, len(model.unknowns) + 1))
    if MATCH <= (gap := np.abs(gaps).max()) < NEAR_MATCH:
        raise Inconclusive("rounding hides whether the moments match")
    return gap < MATCH


@quietly
def method_of_moments(model: Model, sample: Sample, start: Point) -> Point:
    """A start that solves the equations is returned as it is."""
    equations = _Equations(model, sample)
    free = equations.free(start)
    orders = equations.determining(free)

    def gaps(z: Array) -> Array:
        try:
            return np.arcsinh(equations.gaps(equations.point(z), orders))
        except Inconclusive:
            return np.full(len(orders), np.inf)

    if np.abs(gaps(free)).max() < MATCH:
        return start
    from scipy.optimize import least_squares  # slow to import, and a formula seldom needs it

    found = least_squares(gaps, free, diff_step=STEP / 100, gtol=None, max_nfev=MOST_ROUNDS)
    if not np.abs(found.fun).max() < MATCH:
        raise Inconclusive("no values were found that give the sample's moments")
    return equations.point(found.x)


class _Equations:
    def __init__(self, model: Model, sample: Sample) -> None:
        self.model, self.sample, self.x = model, sample, model.observed[0].symbol
        self.mean = self._observed(self.x)
        self.spread = self._observed((self.x - RowMean(self.x)) ** 2) ** 0.5

    def gaps(self, point: Point, orders: Sequence[int]) -> Array:
        """A whole unknown may lie between two values, as its moments then do."""
        for unknown in (u for u in self.model.unknowns if u.range.discrete):
            if point[unknown.name] % 1:
                return self._between(unknown.name, point, orders)
        row = Samples(self.model, {**self.sample.known, **point}, 1)
        mean, variance = row.moments(RowMean(self.x), 2 if 2 in orders else 1)
        unit = self.spread or abs(self.mean) or 1.0
        gaps = {1: mean - self.mean}
        if 1 in orders:
            gaps[2] = variance - self.spread**2
        for k in set(orders) - gaps.keys():
            gaps[k] = row.moments(RowMean(self.x**k), 1)[0] - self._observed(self.x**k)
        return np.array([gaps[k] / unit**k for k in orders])

    def _between(self, name: str, point: Point, orders: Sequence[int]) -> Array:
        """Newton's series through the whole values from the one below, until it has settled."""
        below, share = divmod(point[name], 1)
        found, total, weight = [], np.zeros(len(orders)), 1.0
        for k in range(MOST_WHOLE_VALUES):
            found.append(self.gaps({**point, name: below + k}, orders))
            total += (term := weight * np.diff(found, k, axis=0)[0])
            if k > 1 and np.abs(term).max() < MATCH / 10:
                return total
            weight *= (share - k) / (k + 1)
        raise Inconclusive("the moments between two whole values are not settled")

    def determining(self, free: Array) -> list[int]:
        """The lowest orders of which each tells something new."""
        orders: list[int] = []
        for order in range(1, HIGHEST_MOMENT + 1):
            near = (self.point(free + STEP * axis) for axis in np.eye(len(free)))
            here = self.gaps(self.point(free), tried := [*orders, order])
            slopes = np.array([self.gaps(point, tried) - here for point in near]) / STEP
            if np.linalg.matrix_rank(slopes / (1 + np.abs(here)), INDEPENDENT) == len(tried):
                orders = tried
            if len(orders) == len(free):
                return orders
        raise Inconclusive("the moments do not determine the unknowns")

    def free(self, point: Point) -> Array:
        ends = ((point[u.name], self._ends(u.name, point)) for u in self.model.unknowns)
        return np.array([unbounded(np.array([x]), *both).item() for x, both in ends])

    def point(self, free: Array) -> Point:
        point: dict[str, Array] = {}
        for unknown, z in zip(self.model.unknowns, free, strict=True):
            point[unknown.name] = between(np.array([z]), *self._ends(unknown.name, point))[0]
        return point

    def _ends(self, name: str, point: Point) -> list[Array]:
        span, values = self.model[name].span, {**self.sample.known, **point}
        return [evaluate(end, values).reshape(1) for end in (span.low, span.high)]

    def _observed(self, term: sp.Expr) -> float:
        return evaluate(RowMean(term), self.sample.values).item()
