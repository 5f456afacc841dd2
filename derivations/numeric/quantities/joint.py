"""The posterior of a few numbers, and the average of any formula of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp

from derivations.formula.evaluate import evaluate
from derivations.formula.logs import log_of
from derivations.formula.nodes import names_in
from derivations.model.ranges import Finite, Interval
from derivations.model.sample import Array, Values
from derivations.numeric.density.surface import Index, Surface
from derivations.numeric.density.switches import Switch, bounds, zeros
from derivations.numeric.integrate.measures import log_integral, measure
from derivations.numeric.integrate.univariate import Univariate
from derivations.numeric.outcomes import Inconclusive, Point, quietly, vouched
from derivations.numeric.posterior.marginal import CircularMarginal, Marginal, log_positive_part
from derivations.numeric.quantities.breaks import (
    FAR,
    breaks_of,
    has_pole,
    just_inside,
    past_rounding,
)
from derivations.numeric.quantities.decisions import least, troughs
from derivations.numeric.quantities.numbers import Number

MAX_NUMBERS = 2
USUAL_LEVELS = np.linspace(0.1, 0.9, 9)
SCANNED_LEVELS = 1 / (1 + np.exp(-np.linspace(-25, 25, 1_001)))
OUTWARD = 1.1 ** np.arange(1, 100)  # steps beyond them, in a tail of the smallest probabilities
NESTED_REACH = 1e24  # farther out an inner integral misses its peak, and a heavy tail seems to end
NO_VALUE = "it has no value for some values of the unknowns that the posterior allows"
_SIDE, _PLACE, _SIZE = "#side", sp.Symbol("#place"), sp.Dummy(positive=True)


class TooMany(Inconclusive):
    """Quadrature cannot reach it, but simulation may."""

    def __str__(self) -> str:
        return "it depends on too many numbers to integrate over"


@dataclass(frozen=True)
class Joint:
    """A normalised density. A formula is of its numbers and of the surface's known values."""

    surface: Surface
    marginals: Mapping[str, Univariate]
    parts: tuple["Joint", ...] = ()  # that are independent
    _means: dict[Any, float] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "marginals", {u: unrolled(x) for u, x in self.marginals.items()})

    @classmethod
    def of_marginals(
        cls, numbers: Sequence[Number], marginals: Iterable[Univariate], known: Values
    ) -> "Joint":
        """Of independent numbers."""
        pairs = zip(numbers, map(unrolled, marginals), strict=True)
        return cls.product([cls(_surface(x, one, known), {x.name: one}) for x, one in pairs])

    @classmethod
    def product(cls, factors: Sequence["Joint"]) -> "Joint":
        parts = tuple(part for factor in factors for part in factor.parts or [factor])
        if len(parts) == 1:
            return parts[0]
        marginals = {u: one for part in parts for u, one in part.marginals.items()}
        ranges = {u: part.surface.ranges[u] for part in parts for u in part.marginals}
        whole = reduce(Surface.plus, (part.surface for part in parts))
        known = {k: x for part in parts for k, x in part.surface.known.items() if k not in ranges}
        surface = replace(whole, ranges=ranges, known=known)
        return cls(surface, marginals, parts)

    def knowing(self, known: Values) -> "Joint":
        """With values for more names."""
        taken = {*self.surface.known, *self.marginals}
        if not (more := {name: x for name, x in known.items() if name not in taken}):
            return self
        surface = replace(self.surface, known={**self.surface.known, **more})
        return Joint(surface, self.marginals, tuple(part.knowing(more) for part in self.parts))

    @property
    def is_discrete(self) -> bool:
        return all(self.surface.ranges[name].discrete for name in self.marginals)

    def values(self, formula: sp.Basic, point: Point) -> Array:
        return evaluate(formula, {**self.surface.known, **point}) + 0.0

    def grid(self, axis: Callable[[str, Univariate], Array]) -> Point:
        if len(self.marginals) > MAX_NUMBERS:
            raise TooMany
        axes = np.meshgrid(*(axis(*pair) for pair in self.marginals.items()), indexing="ij")
        return dict(zip(self.marginals, map(np.ravel, axes), strict=True))

    def at_levels(self, levels: Array) -> Point:
        """Every combination of the numbers' quantiles."""
        return self.grid(lambda _, marginal: marginal.quantile(levels))

    @cached_property
    def usual(self) -> Point:
        return self.at_levels(USUAL_LEVELS)

    @cached_property
    def corners(self) -> Point:
        """Every combination of the numbers' medians and ends that is possible."""

        def axis(name: str, marginal: Univariate) -> Array:
            is_discrete = self.surface.ranges[name].discrete
            ends = np.clip(marginal.support, -FAR, FAR)
            return np.r_[ends if is_discrete else just_inside(ends), marginal.quantile(0.5)]

        points = self.grid(axis)
        limits = (switch for switch in self.surface.switches if switch.kind != "kink")
        inside: Any = reduce(np.logical_and, (s.holds(points) for s in limits), np.array(True))
        return {name: x[inside & np.ones(len(x), bool)] for name, x in points.items()}

    def moments(self, formula: sp.Expr) -> Iterator[float]:
        """The mean, then the variance: ±∞ if infinite, and NaN if undefined."""
        if names_in(formula).isdisjoint(self.marginals):
            yield from (float(self.values(formula, {})), 0.0)
            return
        if split := self._split(formula):
            (first, second), is_sum = split, formula.is_Add
            a, b = next(first), next(second)
            yield a + b if is_sum else a * b
            u, v = next(first), next(second)
            yield u + v if is_sum else np.inf if np.isinf(u + v) else u * v + u * b**2 + v * a**2
            return
        if formula not in self._means:
            self._means[formula] = self.expectation(formula)
        yield (mean := self._means[formula])
        centred = (formula - sp.Symbol("#mean", real=True)) ** 2
        yield self.expectation(centred, {"#mean": mean}) if np.isfinite(mean) else abs(mean)

    def _split(self, formula: sp.Expr) -> list[Iterator[float]]:
        """The moments of two independent terms or factors, which need no double integral."""
        for part in self.parts:
            symbols = [s for s in formula.free_symbols if s.name in part.marginals]
            rest = Joint.product([other for other in self.parts if other is not part])
            other, own = formula.as_independent(*symbols, as_Add=formula.is_Add)
            if names_in(own).isdisjoint(rest.marginals):
                return [part.moments(own), rest.moments(other)]
        return []

    def expectation(self, formula: sp.Expr, given: Point | None = None) -> float:
        batch = {name: np.array([value]) for name, value in (given or {}).items()}
        (value,), (is_known,) = self._expectations(formula, batch)
        if not is_known:
            is_real = not np.isnan(self.values(formula, {**self.corners, **batch})).any()
            raise Inconclusive("its integral could not be found" if is_real else NO_VALUE)
        return float(value)

    def expectations(self, formula: sp.Expr, given: Point) -> Array:
        """For a batch of values of other names; NaN where it is undefined or not known."""
        return self._expectations(formula, given)[0]

    @quietly
    def _expectations(self, formula: sp.Expr, given: Point) -> tuple[Array, Any]:
        """A signed formula is its usual value, and the difference of two positive parts."""
        size = len(next(iter(given.values()), [0]))
        ranges = self.surface.ranges
        corners = {u: x for u, x in self.corners.items() if not ranges[u].discrete}
        if has_pole(formula, corners, self.surface.known):
            is_size = formula.replace(sp.Abs, lambda _: _SIZE).is_extended_nonnegative
            return np.full(size, np.inf if is_size else np.nan), np.ones(size, bool)
        if formula.is_positive:
            logs = self._log_average(
                lambda at: self.values(log_of(formula), at), formula, given, size
            )
            return np.exp(logs), ~np.isnan(logs)
        usual = self.values(formula, {**self.usual, **{k: x[:, None] for k, x in given.items()}})
        usual = np.sort(usual + np.zeros((size, 1)))
        centre = usual[:, usual.shape[1] // 2]
        scale = np.abs(usual - centre[:, None]).mean(axis=1)
        scale = np.where(scale > 0, scale, np.abs(centre) + (centre == 0))
        both = {k: np.tile(x, 2) for k, x in {**given, "#centre": centre, "#scale": scale}.items()}

        def log(at: Point) -> Array:
            signed = at[_SIDE] * (self.values(formula, at) - at["#centre"])
            logs = log_positive_part(ratio := signed / at["#scale"], 1.0)
            if not (overflows := np.abs(ratio) > FAR**3).any() or not formula.has(sp.exp):
                return logs
            size = self.values(_log_size(formula), at) + np.log(2 / at["#scale"])
            return np.where(overflows, np.sign(ratio) * size, logs)

        sides = {**both, _SIDE: np.repeat([1.0, -1.0], size)}
        up, down = np.exp(self._log_average(log, formula, sides, 2 * size)).reshape(2, size)
        return centre + scale * (up - down) / 2, ~np.isnan(up + down)

    @quietly
    def probability(self, condition: sp.Basic) -> float:
        choice = sp.Piecewise((1, condition), (0, True), evaluate=False)
        test = past_rounding(condition) if self.is_discrete else condition
        (log,) = self._log_average(lambda at: np.log(self.values(test, at)), choice, {}, 1)
        return min(1.0, vouched(np.exp(log), "its integral could not be found"))

    def _log_average(
        self, log: Callable[[Point], Array], formula: sp.Basic, given: Point, size: int
    ) -> Array:
        """The inner integral is over the number in which the formula's kinks are best located."""
        own, names = breaks_of(formula), list(self.usual)
        names.sort(key=lambda u: sum(u in s.names and bool(zeros(s.gap, u)) for s in own))
        switches = [replace(switch, known=self.surface.known) for switch in own]
        for gap in (s.gap for s in own if len(names) == 1 and s.names.isdisjoint(given)):
            switches += kinks_at(names[0], self.crossings(gap, np.zeros(1))[1])
        surface = replace(
            self.surface,
            terms=lambda point: (*self.surface.terms(point), log(point)),
            switches=(*self.surface.switches, *switches),
        )
        logs = log_integral(surface, names, given, size)
        if len(names) > 1 or self.is_discrete or not np.isnan(logs).any():
            return logs
        # A peak at a jump can defeat quadrature, so the stretches between jumps are taken apart.
        line = surface.line(names, given, size)
        cuts = replace(surface, switches=tuple(switches)).breaks(names[0], (), given, size)
        low, high = line.ends.low[:, None], line.ends.high[:, None]
        edges = np.sort(np.c_[low, np.fmin(np.maximum(cuts, low), high), high])
        which, place = np.nonzero(np.diff(edges) > 0)
        parts = measure(line.between(which, edges[which, place], edges[which, place + 1])).log_mass
        np.logaddexp.at(total := np.full(size, -np.inf), which, parts)
        return np.where(np.isnan(logs), total, logs)

    @cached_property
    def scanned(self) -> Point:
        return self.at_levels(SCANNED_LEVELS)

    @quietly
    def crossings(self, formula: sp.Expr, heights: Array) -> tuple[Index, Array]:
        """Which of the heights a formula of a lone number crosses, and where; by bisection."""
        (name,) = self.marginals

        def at(x: Array) -> Array:
            return self.values(formula, {name: x}) + 0 * x

        x, ends = self.scanned[name], self.corners[name]
        beyond = np.r_[x[0] - (x[1] - x[0]) * OUTWARD, x[-1] + (x[-1] - x[-2]) * OUTWARD]
        x = np.union1d(np.r_[x, beyond.clip(ends.min(), ends.max())], ends)
        for side in (1, -1):  # it may cross twice between two places, on each side of a turn
            if (near := troughs(side * at(x))).size:
                turns = least(lambda t, side=side: side * at(t), x[near], side * at(x[near]))  # type: ignore[misc]
                x = np.union1d(x, turns)
        is_above = at(x) > heights[:, None]
        which, cells = np.nonzero(np.diff(is_above))
        low, high = x[cells], x[cells + 1]
        while ((low < (middle := low / 2 + high / 2)) & (middle < high)).any():
            is_before = (at(middle) > heights[which]) == is_above[which, cells]
            low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
        return which, high


def unrolled(marginal: Univariate) -> Univariate:
    return marginal.unrolled if isinstance(marginal, CircularMarginal) else marginal


def _surface(number: Number, marginal: Univariate, known: Values) -> Surface:
    name, range_ = number.name, number.range
    ends = {f"#{name}{side}": np.float64(end) for side, end in enumerate(marginal.support)}
    low, high = (sp.S(end) if np.isinf(end) else sp.Symbol(key) for key, end in ends.items())
    span, known = Interval(low, high, *[range_.discrete] * 3), {**known, **ends}
    switches = [replace(switch, known=known) for switch in bounds(sp.Symbol(name), span)]
    usual, reach = np.unique(marginal.quantile(USUAL_LEVELS[::4])), np.inf
    if isinstance(marginal, Marginal):
        switches += kinks_at(name, marginal.exact().breaks[0])
        reach = NESTED_REACH * (1 + np.abs(usual).max()) if marginal.exact().outer else reach
    return Surface(
        lambda at: [np.where(np.abs(at[name]) > reach, np.nan, marginal.log_density(at[name]))],
        tuple(switches),
        {name: range_ if isinstance(range_, Finite) else span},
        known,
        usual,
    )


def kinks_at(name: str, places: Array) -> list[Switch]:
    columns = {_PLACE.name: places[np.isfinite(places)]}
    switch = Switch(sp.Symbol(name) - _PLACE, "kink", columns=columns)
    return [switch] if np.isfinite(places).any() else []


@lru_cache(maxsize=1_000)
def _log_size(formula: sp.Expr) -> sp.Expr:
    """log |f| where an exponential in it overflows, so that a sum is its largest term."""
    if not formula.has(sp.exp):
        return log_of(sp.Abs(formula, evaluate=False))
    if formula.is_Add or isinstance(formula, sp.Abs):
        return sp.Max(*map(_log_size, formula.args), evaluate=False)
    if formula.is_Mul:
        return sp.Add(*map(_log_size, formula.args))
    if formula.is_Pow:
        return formula.exp * _log_size(formula.base)
    return formula.exp if isinstance(formula, sp.exp) else log_of(sp.Abs(formula, evaluate=False))
