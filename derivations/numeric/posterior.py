"""The posterior by quadrature and summation: each marginal is a line whose values are integrals."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from derivations.model.model import Model
from derivations.model.sample import Array, Values
from derivations.numeric.densities import row_surface
from derivations.numeric.measures import Measure, log_integral, measure
from derivations.numeric.outcomes import Inconclusive, Optimum, Point, quietly, vouched
from derivations.numeric.rows import is_member
from derivations.numeric.summaries import moments, quantiles
from derivations.numeric.surface import FIRST, Line, Surface, flattened


class Posterior:
    def __init__(self, model: Model, joint: Surface, proper_prior: bool) -> None:
        self._model, self._joint, self._proper_prior = model, joint, proper_prior
        self._names = [unknown.name for unknown in model.unknowns]
        self._measures: dict[str, Measure] = {}
        self.method = "sum" if all(u.range.discrete for u in model.unknowns) else "quadrature"

    def _line(self, name: str) -> Line:
        return self._joint.line(sorted(self._names, key=lambda u: u != name), {}, 1, log_integral)

    def _marginal(self, name: str) -> Measure:
        if name not in self._measures:
            self._measures[name] = measure(self._line(name), powers=2)
        return self._measures[name]

    @cached_property
    @quietly
    def log_normaliser(self) -> float:
        """The log of the integral of prior times likelihood; +∞ if the posterior is improper."""
        for name in self._names:
            if not np.isnan(mass := self._marginal(name).log_mass[0]):
                break
        return vouched(mass, "the posterior could not be integrated")

    @property
    def proper(self) -> bool:
        return bool(np.isfinite(self.log_normaliser))

    @property
    def log_evidence(self) -> float | None:
        return self.log_normaliser if self.proper and self._proper_prior else None

    @property
    def reason(self) -> str:
        """Why the posterior is not proper."""
        if self.proper:
            return ""
        if self.log_normaliser < 0:
            return "Prior times likelihood is zero everywhere, so there is no posterior."
        return "Prior times likelihood has an infinite integral, so the posterior is improper."

    def _checked(self, name: str) -> Measure:
        if not self.proper:
            raise Inconclusive("the posterior is improper")
        found = self._marginal(name)
        if not abs(found.log_mass[0] - self.log_normaliser) < 1e-6 + 1e-14 * abs(
            self.log_normaliser
        ):
            raise Inconclusive(f"the marginal posterior of {name} could not be integrated")
        return found

    @quietly
    def mean(self, name: str) -> float:
        """±∞ if it is infinite, and NaN if it is undefined."""
        return self._moment(name, 0)

    @quietly
    def var(self, name: str) -> float:
        return self._moment(name, 1)

    def _moment(self, name: str, place: int) -> float:
        if (value := moments(self._checked(name))[place]) is None:
            raise Inconclusive(f"the tails of the posterior of {name} could not be integrated")
        return value

    @quietly
    def quantile(self, name: str, level: float) -> float:
        x = quantiles(self._checked(name), FIRST, np.array([level]))
        if (line := self._line(name)).discrete and self._marginal(name).stretches:
            # Only values that are summed one by one have exact shares.
            x = quantiles(
                measure(replace(line, breaks=np.c_[line.breaks, x])), FIRST, np.array([level])
            )
        return float(x[0])

    @quietly
    def probability(self, name: str, low: float = -np.inf, high: float = np.inf) -> float:
        """P(low ≤ unknown ≤ high), from its own integral, so a far tail keeps all its digits."""
        self._checked(name)
        line = self._line(name)
        limits = np.maximum(low, line.ends.low), np.minimum(high, line.ends.high)
        if line.discrete and line.members is None:
            limits = np.ceil(limits[0]), np.floor(limits[1])
        mass = measure(line.between(FIRST, *limits)).log_mass[0]
        return min(
            1.0, vouched(np.exp(mass - self.log_normaliser), "that probability could not be found")
        )

    @quietly
    def log_density(self, name: str, values: Array) -> Array:
        """Of the marginal posterior."""
        x = np.asarray(values, float)
        logs = self._line(name).log(FIRST, x.reshape(1, -1)).reshape(x.shape)
        return np.where(is_member(self._joint, {name: x}), logs - self.log_normaliser, -np.inf)

    @quietly
    def log_joint(self, points: Point) -> Array:
        return self._joint.log(points) - self.log_normaliser

    @quietly
    def log_conditional(self, name: str, points: Point) -> Array:
        """Given the other unknowns that the points have; any that they lack are integrated out."""
        flat, shape = flattened(points, self._joint.ranges)
        size, rest = int(np.prod(shape)), [u for u in self._names if u not in flat]
        above = log_integral(self._joint, rest, flat, size) if rest else self._joint.log(flat)
        given = {key: values for key, values in flat.items() if key != name}
        return (above - log_integral(self._joint, [name, *rest], given, size)).reshape(shape)

    @quietly
    def log_predictive(self, rows: Values) -> Array:
        """The density of new rows, given their covariates."""
        row = row_surface(self._model, self._joint.known)
        flat, shape = flattened(rows, row.ranges)
        logs = log_integral(self._joint.plus(row), self._names, flat, int(np.prod(shape)))
        return np.where(is_member(row, flat), logs - self.log_normaliser, -np.inf).reshape(shape)


def posterior(
    model: Model, joint: Surface, proper_prior: bool, mode: Callable[[], Optimum]
) -> Posterior:
    return Posterior(model, joint, proper_prior)
