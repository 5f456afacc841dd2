"""Quadrature rules for one observed number in one row: nodes, and their shares of the mass."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np

from derivations.model.sample import Array
from derivations.numeric.density.surface import FIRST, Slices
from derivations.numeric.integrate.measures import Measure, measure
from derivations.numeric.integrate.summaries import nodes_by_line, quantiles, weighed_nodes
from derivations.numeric.integrate.trapezoid import QUARTILES, log_odds, placement
from derivations.numeric.outcomes import Inconclusive

TOLERANCE = 1e-8  # relative, on a moment and on the total weight
POWERS = 4  # of the column, for which the density is measured finely enough
LIGHT_TAIL = 12  # a power law that falls so fast has all the moments that Gauss's rule uses
Rule = tuple[Array, Array]  # nodes and weights; for samples, the nodes have a row for each row
# The step of each trapezoid rule, and the least weight that it keeps: both must stop mattering.
STAGES = ((0.9, 1e-12), (0.7, 1e-15), (0.55, 1e-19), (0.43, 1e-24), (0.33, 1e-31), (0.25, 1e-40))
FINEST_STAGES = ((0.3, 1e-20), (0.22, 1e-30), (0.15, 1e-45))


class RowRules:
    """Its density is measured once, for every function that is averaged over it."""

    def __init__(self, line: Slices, among: tuple[Measure, int] | None = None) -> None:
        """It may have been measured already, as one line `among` those of other rows."""
        self.line = line
        self._pieces: dict[tuple[float, ...], list[Callable[[Array], Rule]]] = {}
        self._shares: dict[float, float] = {}
        self._gauss: dict[int, Rule] = {}
        found, place = among or (self.mass, 0)
        if not abs(found.log_mass[place]) < TOLERANCE:
            raise Inconclusive("the density could not be integrated")
        lines, x, weights = nodes_by_line(found)
        self.nodes = x[lines == place], weights[lines == place]
        self.has_light_tails = _has_light_tails(found, place)

    @cached_property
    def mass(self) -> Measure:
        return measure(self.line, POWERS)

    def quantiles(self, levels: Array) -> Array:
        return quantiles(self.mass, FIRST.repeat(len(levels)), levels)

    @cached_property
    def centre(self) -> Array:
        """The median, if it is a number of the model's: there 1/Σ(x - μ)² is singular."""
        hints = self.line.hints
        return hints[np.isclose(hints, self.quantiles(np.array([0.5])), 1e-9, 1e-12)]

    def share_below(self, point: float) -> float:
        low, high = self.line.ends.low, self.line.ends.high
        if not low[0] < point < high[0]:
            return float(point >= high[0])
        if point not in self._shares:
            part = self.line.between(FIRST, low, np.array([point]))
            self._shares[point] = float(np.exp(measure(part).log_mass[0]))
        return self._shares[point]

    def beyond(self, point: float, is_above: bool) -> Rule:
        """For a row that is known to lie on one side of the point."""
        ends, at = self.line.ends, np.array([point])
        part = self.line.between(FIRST, *((at, ends.high) if is_above else (ends.low, at)))
        return weighed_nodes(measure(part, POWERS))

    @cached_property
    def placed(self) -> Callable[[Array], Rule]:
        return _placed(self.line, self.mass)

    def pieces(self, cuts: Array | tuple[()] = ()) -> list[Callable[[Array], Rule]]:
        """From y to x and the density of y, between the cuts and the density's own breaks."""
        line, low, high = self.line, self.line.ends.low[0], self.line.ends.high[0]
        inner = tuple(x for x in np.unique(np.r_[line.breaks.ravel(), cuts]) if low < x < high)
        if not inner:
            return [self.placed]
        if inner not in self._pieces:
            edges = pairwise(np.r_[low, inner, high][:, None])
            parts = (line.between(FIRST, *ends) for ends in edges)
            measured = ((part, measure(part)) for part in parts)
            self._pieces[inner] = [_placed(*m) for m in measured if m[1].log_mass[0] > -np.inf]
        return self._pieces[inner]

    def fine(self, stage: int, cuts: Array | tuple[()] = ()) -> Rule:
        """For any function that is smooth between the cuts.

        A power law falls like a log-odds only on a log scale, which a half-line has already.
        """
        (step, least), ends = STAGES[stage], self.line.ends
        y, widths = log_odds(step)
        is_heavy = np.isinf([ends.low, ends.high]).all() and not self.has_light_tails
        if is_heavy and len(self.pieces(cuts)) == 1:
            y, widths = 2 * np.sinh(y / 2), widths * np.cosh(y / 2)
        return self._trapezoid(y, widths, least, cuts)

    def finest(self, stage: int, cuts: Array | tuple[()] = ()) -> Rule:
        """For one row by itself. The nodes that measured the density are the first try."""
        if stage == 0 and not (len(cuts) or self.line.discrete):
            return self.nodes
        step, least = FINEST_STAGES[stage]
        return self._trapezoid(*log_odds(step), least, cuts)

    def gauss(self, count: int) -> Rule:
        if count not in self._gauss:
            self._gauss[count] = gauss(*self.nodes, count)
        return self._gauss[count]

    def _trapezoid(self, y: Array, widths: Array, least: float, cuts: Array | tuple[()]) -> Rule:
        if self.line.discrete:
            return heavier(*self.nodes, least)
        x, density = np.array([place(y) for place in self.pieces(cuts)]).swapaxes(0, 1)
        return heavier(x, density * widths, least)


def _has_light_tails(mass: Measure, place: int) -> bool:
    if (found := mass.stretches) is None:
        return True
    endless = (found.rays.length[:, 0] == np.inf) & (found.tails.log_height > -np.inf)
    is_own = mass.stretch_line[found.rays.line] == place
    return not (is_own & endless & (found.tails.rate < LIGHT_TAIL)).any()


def _placed(line: Slices, found: Measure) -> Callable[[Array], Rule]:
    """From y to x and the density of y, such that y has the quartiles of a log-odds."""
    quartiles = quantiles(found, FIRST.repeat(3), QUARTILES)
    placed = placement(line.ends.low, line.ends.high, quartiles)

    def place(y: Array) -> Rule:
        x, stretch = placed(y)
        logs = line.log(FIRST, x.reshape(1, -1)).reshape(x.shape) + stretch
        return x, np.where(logs < np.inf, np.exp(logs), 0.0)

    return place


def heavier(x: Array, weights: Array, least: float) -> Rule:
    return x[weights > least], weights[weights > least]


def merged(x: Array, weights: Array) -> Rule:
    values, place = np.unique(x, return_inverse=True)
    return values, np.bincount(place, weights).astype(float)


def gauss(x: Array, weights: Array, count: int) -> Rule:
    """So many nodes with the same moments below 2·count, by Lanczos's method."""
    if len(x) <= count or not np.isfinite(x).all():
        return x, weights
    total = weights.sum()
    mean, basis = weights @ x / total, np.sqrt(weights / total)[None]
    centred = x - mean
    for _ in range(count - 1):
        new = centred * basis[-1]
        for _ in range(2):  # once leaves too much rounding
            new = new - basis @ new @ basis
        if not (length := np.linalg.norm(new)):
            break
        basis = np.r_[basis, new[None] / length]
    nodes, vectors = np.linalg.eigh(basis * centred @ basis.T)
    return nodes + mean, total * vectors[0] ** 2
