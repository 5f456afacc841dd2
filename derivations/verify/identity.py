"""The posterior of a vector or matrix, where quadrature cannot reach.

If prior × likelihood / q is the same at every point, and q is a density from `scipy.stats`,
then q is the posterior and that ratio is the evidence. The derivation only proposes q, as a
marginal times conditionals; nothing is taken from q before the ratio has proved constant.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from derivations.derive.records import Derivation
from derivations.model.families import Distribution
from derivations.model.sample import Array, Sample
from derivations.numeric import rows
from derivations.numeric.outcomes import Inconclusive, Point
from derivations.numeric.problem import Problem
from derivations.numeric.surface import taken
from derivations.verify.edits import with_row
from derivations.verify.names import mentioned, named
from derivations.verify.points import size_of
from derivations.verify.verified import TOLERANCE

Chain = dict[str, Distribution]  # each unknown's distribution, given those before it


class Refuted(Inconclusive):
    """The proposed posterior is wrong. The arguments are what it gives and what is true."""


class PosteriorByIdentity:
    """Answers as `numeric`'s posterior does."""

    def __init__(self, derivation: Derivation, problem: Problem, sample: Sample, points: Point):
        self.derivation, self.problem, self.sample = derivation, problem, sample
        self.points = taken(points, np.isfinite(problem.log_posterior(points)))
        self._confirmed: dict[tuple[str, ...], float] = {}

    @cached_property
    def proper(self) -> bool:
        """A family's kernel has a finite integral just where SciPy accepts its parameters."""
        return bool(np.isfinite(self._log_chain(self._any, taken(self.points, 0), self.sample)))

    @property
    def log_evidence(self) -> float | None:
        return self._log_ratio(self._any) if self.problem.prior_is_proper else None

    def log_joint(self, points: Point) -> Array:
        return self.problem.log_posterior(points) - self._log_ratio(self._any)

    def log_density(self, name: str, values: Array) -> Array:
        marginal = self._marginal(name)
        return np.array([log_density(marginal, value) for value in values])

    def log_conditional(self, name: str, points: Point) -> Array:
        member = self._confirm(name, set(points) - {name})
        first = taken(points, 0)
        conditional = member.frozen(named(self.derivation, {**self.sample.values, **first}))
        return np.array([log_density(conditional, value) for value in points[name]])

    def mean(self, name: str) -> Any:
        return moments(self._marginal(name), self.points[name].shape[1:])[0]

    def var(self, name: str) -> Any:
        return moments(self._marginal(name), self.points[name].shape[1:])[1]

    def log_predictive(self, table: Point) -> Array:
        """The ratio of two evidences: p(x | θ) p(θ | data) / p(θ | data, x), at any θ."""
        point = taken(self.points, 0)
        before = self.log_joint(taken(self.points, [0]))[0]
        logs = []
        for row in (taken(table, [i]) for i in range(size_of(table))):
            new = rows.log_density(self.derivation.model, {**self.sample.known, **point}, row)[0]
            logs.append(
                new + before - self._log_chain(self._any, point, with_row(self.sample, row))
            )
        return np.array(logs)

    def _marginal(self, name: str) -> Any:
        return self._confirm(name, set()).frozen(named(self.derivation, self.sample.values))

    def _confirm(self, name: str, given: set[str]) -> Distribution:
        """The distribution of one unknown given some others, from a chain that passes."""
        for chain in self._chains:
            if set(list(chain)[: list(chain).index(name)]) == given:
                self._log_ratio(chain)
                return chain[name]
        raise Inconclusive(f"no factorisation of the posterior isolates {name}")

    @property
    def _any(self) -> Chain:
        if not self._chains:
            raise Inconclusive("the posterior has no formula, and too many dimensions to integrate")
        return self._chains[0]

    @cached_property
    def _chains(self) -> list[Chain]:
        names = [unknown.name for unknown in self.derivation.model.unknowns]
        proposals = list(self._proposals(set(names)))
        chains = []
        for order in permutations(names):
            links = sorted(proposals, key=lambda proposal: len(proposal[1]))
            chain = {u: q for u, given, q in links if given <= set(order[: order.index(u)])}
            complete = all(
                any(u == v and g == set(order[:i]) for v, g, _ in links)
                for i, u in enumerate(order)
            )
            if len(chain) == len(names) and complete:
                chains.append({u: chain[u] for u in order})
        return chains

    def _proposals(self, unknowns: set[str]) -> Iterator[tuple[str, frozenset[str], Distribution]]:
        """Each stated distribution of an unknown, with the unknowns that it is given."""
        stated = [
            (s.target, s.value) for section in self.derivation.sections for s in section.steps
        ]
        stated += [
            (target, result.main.value) for target, result in self.derivation.results.items()
        ]
        for target, value in stated:
            if (
                isinstance(value, Distribution)
                and target
                and target.kind in ("posterior", "conditional")
            ):
                yield target.unknown, mentioned(self.derivation, value) & unknowns, value

    def _log_ratio(self, chain: Chain) -> float:
        if (order := tuple(chain)) not in self._confirmed:
            each = (taken(self.points, i) for i in range(size_of(self.points)))
            proposed = np.array([self._log_chain(chain, point, self.sample) for point in each])
            joint = self.problem.log_posterior(self.points)
            ratios = joint - proposed
            errors = np.abs(ratios - ratios[0]) / np.maximum(1, np.abs(joint) + abs(joint[0]))
            if not errors.max() <= TOLERANCE:
                worst = errors.argmax()
                change = "a log-posterior that changes by {:.10g} between two points"
                raise Refuted(change.format(proposed[worst] - proposed[0]), joint[worst] - joint[0])
            self._confirmed[order] = float(ratios[np.abs(joint).argmin()])
        return self._confirmed[order]

    def _log_chain(self, chain: Chain, point: Point, sample: Sample) -> float:
        values = named(self.derivation, {**sample.values, **point})
        try:
            return sum(log_density(q.frozen(values), point[name]) for name, q in chain.items())
        except (ValueError, np.linalg.LinAlgError):
            return np.nan


def log_density(frozen: Any, value: Array) -> float:
    log = frozen.logpdf if hasattr(frozen, "logpdf") else frozen.logpmf
    return np.asarray(log(value[:, 0] if np.shape(value)[1:] == (1,) else value)).item()


def moments(frozen: Any, shape: tuple[int, ...]) -> tuple[Any, Any]:
    """SciPy's multivariate families each tell their mean and covariance in their own way."""
    from scipy import stats

    if hasattr(frozen, "loc"):
        standard = stats.t(frozen.df)
        mean, spread = frozen.loc + standard.mean(), frozen.shape * standard.var()
    else:
        told = (frozen.mean, frozen.cov if hasattr(frozen, "cov") else frozen.var)
        mean, spread = (moment() if callable(moment) else moment for moment in told)
    mean = np.inf if mean is None else np.reshape(mean, shape)
    return mean, np.inf if spread is None else np.reshape(spread, shape[:1] * 2)
