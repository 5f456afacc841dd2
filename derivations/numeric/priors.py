"""The prior: each formula restricted to its unknown's range, and normalised there if it can be."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from derivations.model.model import Density, Model
from derivations.model.ranges import Interval, Scalars, Vectors
from derivations.model.sample import Array, Sample
from derivations.numeric.densities import formula_surface, range_bounds
from derivations.numeric.information import log_jeffreys
from derivations.numeric.measures import log_integral
from derivations.numeric.outcomes import Inconclusive, Point
from derivations.numeric.surface import Surface, flattened
from derivations.numeric.switches import Switch, bounds, names_in


@dataclass(frozen=True)
class Factor:
    """The prior of some unknowns, given those in `given`."""

    written: Surface
    names: tuple[str, ...]
    given: tuple[str, ...]
    mass: float | None  # the log of the integral, where that needs no quadrature

    def log_mass(self, point: Point) -> Array:
        """+∞ where the prior is improper."""
        if not self.given or self.mass is not None:
            return np.float64(self._constant_mass)  # type: ignore[return-value]
        given, shape = flattened({name: point[name] for name in self.given}, self.written.ranges)
        table = np.hstack([values.reshape(len(values), -1) for values in given.values()])
        _, first, kind = np.unique(table, True, True, axis=0)
        distinct = {name: values[first] for name, values in given.items()}
        return log_integral(self.written, self.names, distinct, len(first))[kind].reshape(shape)

    @cached_property
    def _constant_mass(self) -> float:
        mass = log_integral(self.written, self.names, {}, 1)[0] if self.mass is None else self.mass
        if np.isnan(mass):
            raise Inconclusive(f"the prior of {self.names[0]} could not be integrated")
        return float(mass)

    @cached_property
    def surface(self) -> Surface:
        def terms(point: Point) -> list[Array]:
            mass = self.log_mass(point)
            return [*self.written.terms(point), np.where(np.isinf(mass), 0.0, -mass)]

        return self.written if self.mass is not None else replace(self.written, terms=terms)


def factors(model: Model, sample: Sample) -> list[Factor]:
    """One for each unknown that has a formula, and one for all that await Jeffreys's prior."""
    found = []
    for name, density in model.priors.items():
        symbol = model[name].symbol
        switches = _support_bounds(symbol, density)
        mentioned = names_in(density.formula).union(*(switch.names for switch in switches))
        given = tuple(u.name for u in model.unknowns if u.name in mentioned - {name})
        written = formula_surface(model, density.formula, switches, sample.known)
        found.append(Factor(written, (name,), given, _evident_mass(symbol, density)))
    if names := tuple(name for name in model.jeffreys if name not in model.priors):
        ranges = formula_surface(model, sp.S.One, range_bounds(model.unknowns), sample.known)
        written = replace(
            ranges, terms=lambda point: [log_jeffreys(model, sample, names, point)], accuracy=1e-11
        )
        found.append(
            Factor(
                written, names, tuple(u.name for u in model.unknowns if u.name not in names), None
            )
        )
    return found


@lru_cache(maxsize=1_000)
def _support_bounds(symbol: sp.Basic, density: Density) -> tuple[Switch, ...]:
    return tuple(bounds(symbol, density.support))


@lru_cache(maxsize=1_000)
def _evident_mass(symbol: sp.Basic, density: Density) -> float | None:
    """0 for a family on all of its support; +∞ for a constant on an endless range."""
    support = density.support
    if density.named:
        whole = density.named.support
        each = (
            support.entries
            if isinstance(support, Vectors) and isinstance(whole, Scalars)
            else support
        )
        if (
            not isinstance(each, Scalars)
            or (each.low, each.high, each.discrete) == (whole.low, whole.high, whole.discrete)
            and isinstance(each, Interval)
        ):  # type: ignore[union-attr]
            return 0.0
    each = support.entries if isinstance(support, Vectors) else support
    endless = not isinstance(each, Scalars) or each.high == sp.oo or each.low == -sp.oo
    if endless and not density.formula.has(symbol):
        return np.inf
    return None
