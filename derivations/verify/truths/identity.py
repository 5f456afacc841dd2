"""The posterior of a vector, a matrix or many numbers, where quadrature cannot reach.

If prior × likelihood / q is the same at every point, and q is a density, then q is the posterior
and that ratio is the evidence. The derivation only proposes q, as a product of one factor for each
unknown, given its parents; nothing is taken from q before the ratio has proved constant.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter
from itertools import islice, product
from typing import Any

import numpy as np
import sympy as sp

from derivations.formula.arrays import is_array
from derivations.formula.evaluate import evaluate
from derivations.formula.logs import log_of
from derivations.model.families import Distribution
from derivations.model.model import Density, Variable
from derivations.model.ranges import Range, Scalars, Vectors
from derivations.model.sample import Array, Sample, Values
from derivations.model.targets import Target
from derivations.numeric.outcomes import Inconclusive, Point, quietly
from derivations.numeric.points import batch, flattened, size_of, taken
from derivations.numeric.posterior.collapsed import Conditional
from derivations.numeric.quantities.joint import MAX_NUMBERS, TooMany
from derivations.numeric.repeated import rows
from derivations.symbolic.records import Derivation
from derivations.verify.assertions import density_of
from derivations.verify.blocks import Block, columns_of
from derivations.verify.samples.edits import with_rows
from derivations.verify.truths.frozen import log_density, moments
from derivations.verify.verified import TOLERANCE

MIN_POINTS = 3  # at which a ratio must be seen to be constant
MAX_FACTORISATIONS = 1_000
LARGEST_LOG = 1e5  # the rounding of a larger log-density would spoil the evidence


class NotThePosterior(Inconclusive):
    """The derivation's proposal fails. The arguments: what it gives, and what is true."""

    def __str__(self) -> str:
        return "the derived posterior, which stands in for quadrature, could not be confirmed"


@dataclass(frozen=True)
class Factor:
    """A stated distribution of one unknown, given its parents."""

    unknown: Variable
    member: Distribution
    parents: frozenset[str]

    def log(self, values: Values) -> Array:
        """One for each point of the batch in `values`."""
        density, inside = density_of(self.member, self.unknown.symbol)
        return np.where(evaluate(inside, values), evaluate(log_of(density), values), -np.inf)[:, 0]

    def is_valid(self, values: Values) -> bool:
        """A family's kernel has a finite integral just for finite and valid parameters."""
        try:
            frozen = self.member.frozen(values)
            is_finite = all(np.isfinite(x).all() for x in getattr(frozen, "kwds", {}).values())
            return is_finite and not np.isnan(log_density(frozen, values[self.unknown.name]))
        except (ValueError, np.linalg.LinAlgError):
            return False


Factorisation = tuple[Factor, ...]


class PosteriorByIdentity:
    """Answers as `numeric`'s posterior does. `sample` has every column, for the definitions."""

    def __init__(self, derivation: Derivation, block: Block, sample: Sample, points: Point):
        self.derivation, self.problem, self.points = derivation, block.problem, block.own(points)
        self.sample = replace(sample, known={**sample.known, **block.held})
        self.factors = tuple(dict.fromkeys(_stated_factors(derivation, block)))
        self.factorisations = _factorisations(self.factors, block.names)
        self._marginals: dict[str, Factor] = {}

    @cached_property
    @quietly
    def proper(self) -> bool:
        if not self.factorisations:
            raise Inconclusive("the posterior has no formula, and too many dimensions to integrate")
        return all(map(self._is_valid, self.factorisations[0]))

    @property
    def log_normaliser(self) -> float:
        """The ratio, read nearer the peak if the logs are too large at the points."""
        factors, points = self._posterior, self.points
        if not (np.abs(self._joint) < LARGEST_LOG).any():
            points = self._centre(factors)
        joint = self.problem.log_posterior(points)
        best = np.nan_to_num(np.abs(joint), nan=np.inf).argmin()
        ratio = (joint - self._log_product(factors, points, self.sample))[best]
        if not abs(joint[best]) < max(LARGEST_LOG, 100 * abs(ratio)):
            raise Inconclusive("rounding hides the evidence")
        return float(ratio)

    def log_density(self, name: str, values: Array) -> Array:
        return self._log_product([self._marginal(name)], {name: values}, self.sample)

    @quietly
    def log_conditional(self, name: str, points: Point, given: frozenset[str]) -> Array:
        """The points differ in `name` alone. Given all the others, it needs no factorisation."""
        stated = [f for f in self.factors if f.unknown.name == name and f.parents <= given]
        if not stated:
            raise Inconclusive(f"the conditional posterior of {name} has no formula")
        factor = max(stated, key=lambda factor: len(factor.parents))
        if not factor.is_valid(self._values(taken(points, 0))):
            return np.full(size_of(points), -np.inf)
        logs = self._log_product([factor], points, self.sample)
        if fault := _unless_proportional(self.problem.log_posterior(points), logs):
            if factor.parents != given or len(given) == len(points) - 1:
                raise fault
            self._confirmed(factors for factors in self.factorisations if factor in factors)
        return logs

    def taken_out(self, name: str) -> Conditional:
        """A number at its first point, and its confirmed density there given all the others."""
        given = frozenset(self.points) - {name}
        stated = [f for f in self.factors if f.unknown.name == name and f.parents == given]
        if not stated or is_array(stated[0].unknown.symbol):
            raise TooMany
        first = taken(self.points, np.zeros(size_of(self.points), int))
        self.log_conditional(name, {**first, name: self.points[name]}, given)

        def conditional(point: Point) -> tuple[Array, Array]:
            flat, shape = flattened(point, {u: self.problem.model[u].range for u in given})
            value = first[name][:1].repeat(size_of(flat))
            log = self._log_product(stated[-1:], {**flat, name: value}, self.sample)
            return value.reshape(shape), log.reshape(shape)

        return conditional

    def quantile(self, name: str, level: float) -> float:
        if is_array(self.problem.model[name].symbol):
            raise Inconclusive("a vector has no quantiles")
        return self.frozen(name).ppf(level)

    def mean(self, name: str) -> Any:
        return moments(self.frozen(name), self.points[name].shape[1:])[0]

    def var(self, name: str) -> Any:
        return moments(self.frozen(name), self.points[name].shape[1:])[1]

    @quietly
    def log_predictive(self, table: Point) -> Array:
        """The ratio of two evidences: p(x | θ) p(θ | data) / p(θ | data, x), at any θ."""
        model, factors = self.problem.model, self._posterior
        point = self._centre(factors)
        new = rows.log_density(
            model, {**self.sample.known, **taken(point, 0)}, columns_of(model, table)
        )
        larger = (with_rows(self.sample, taken(table, [i])) for i in range(size_of(table)))
        after = np.hstack([self._log_product(factors, point, sample) for sample in larger])
        return new + self._log_product(factors, point, self.sample) - after

    @cached_property
    def _joint(self) -> Array:
        return self.problem.log_posterior(self.points)

    @cached_property
    def _posterior(self) -> Factorisation:
        return self._confirmed(self.factorisations)

    def _confirmed(self, candidates: Iterable[Factorisation]) -> Factorisation:
        faults = []
        for factors in candidates:
            logs = self._log_product(factors, self.points, self.sample)
            if not (fault := _unless_proportional(self._joint, logs)):
                return factors
            faults.append(fault)
        raise faults[0] if faults else Inconclusive("no factorisation of the posterior is stated")

    def _marginal(self, name: str) -> Factor:
        """A factor without parents, or else one that is a mixture of the posterior's own."""
        if name not in self._marginals:
            stated = [f for f in self.factors if f.unknown.name == name and not f.parents]
            if not stated:
                raise Inconclusive(f"the marginal posterior of {name} has no formula")
            roots = [factors for factors in self.factorisations if stated[-1] in factors]
            try:
                self._confirmed(roots)
            except Inconclusive:
                if not self._is_mixture(stated[-1]):
                    raise
            self._marginals[name] = stated[-1]
        return self._marginals[name]

    @quietly
    def _is_mixture(self, marginal: Factor) -> bool:
        """Whether q(θ) = ∫ q(θ | v) q(v) dv, where θ rests on one or two numbers v."""
        factors = {factor.unknown.name: factor for factor in self._posterior}
        child = factors[name := marginal.unknown.name]
        parents = [factor for other, factor in factors.items() if other in child.parents]
        if not 0 < len(parents) <= MAX_NUMBERS or any(
            is_array(f.unknown.symbol) or f.parents - child.parents for f in parents
        ):
            return False
        joint = sp.Mul(*(density_of(f.member, f.unknown.symbol)[0] for f in (child, *parents)))
        mixing = replace(
            self.problem.model,
            likelihood=joint,
            observed=tuple(f.unknown for f in parents),
            named_likelihoods={},
        )
        values = self.points[name][:MIN_POINTS]
        true = np.log([rows.total_mass(mixing, self._values({name: x})) for x in values])
        logs = self._log_product([marginal], {name: values}, self.sample)
        if not np.isfinite(true).all():
            return False
        if not np.allclose(logs, true, TOLERANCE, TOLERANCE):
            raise NotThePosterior(f"a marginal log-density of {logs[0]:.10g}", true[0])
        return True

    def _centre(self, factors: Factorisation) -> Point:
        """A batch of one point: the posterior means, or the first point where there are none."""
        point = dict(taken(self.points, 0))
        for factor in factors:
            name, frozen = factor.unknown.name, factor.member.frozen(self._values(point))
            mean = moments(frozen, np.shape(point[name]))[0]
            if np.isfinite(mean).all() and not factor.unknown.range.discrete:
                point[name] = mean
        return batch([point])

    def frozen(self, name: str) -> Any:
        return self._marginal(name).member.frozen(self._values({}))

    def _is_valid(self, factor: Factor) -> bool:
        return factor.is_valid(self._values(taken(self.points, 0)))

    def _values(self, point: Point) -> Values:
        return self.derivation.with_names({**self._named, **point})

    @cached_property
    def _named(self) -> Values:
        return self.derivation.with_names(self.sample.values)

    def _log_product(self, factors: Iterable[Factor], points: Point, sample: Sample) -> Array:
        data = self._named if sample is self.sample else sample.values
        values = self.derivation.with_names({**data, **{u: x[:, None] for u, x in points.items()}})
        return np.sum([factor.log(values) for factor in factors], axis=0)


def _unless_proportional(joint: Array, proposed: Array) -> Inconclusive | None:
    """None if the two logs differ by a constant, and otherwise the exception to raise."""
    kept = ~np.isnan(joint) & ((joint > -np.inf) | (proposed > -np.inf))
    joint, proposed = joint[kept], proposed[kept]
    if len(joint) < MIN_POINTS or np.isnan(proposed).all():
        return Inconclusive("the posterior could not be evaluated at enough points")
    with np.errstate(invalid="ignore"):
        ratios, best = joint - proposed, np.abs(joint).argmin()
        errors = np.abs(ratios - ratios[best]) / np.clip(np.abs(joint), 1, np.finfo(float).max)
        if errors.max() <= TOLERANCE:
            return None
        said, true = (logs[errors.argmax()] - logs[best] for logs in (proposed, joint))
    return NotThePosterior(f"a log-posterior that changes by {said:.10g} between two points", true)


def _stated_factors(derivation: Derivation, block: Block) -> Iterator[Factor]:
    for (kind, name), member in stated_members(derivation):
        if kind in ("posterior", "conditional") and name in block.names:
            unknown, latents = derivation.model[name], derivation.model.names_of("latent")
            if _stays_within(member, unknown.range) and derivation.mentioned(member).isdisjoint(
                latents
            ):
                parents = derivation.mentioned(member).intersection(block.names)
                yield Factor(unknown, member, parents)


@lru_cache(maxsize=100)
def _factorisations(factors: tuple[Factor, ...], names: tuple[str, ...]) -> list[Factorisation]:
    """Each choice of a factor for every unknown, parents first; the most dependent choice first."""
    options = ([f for f in reversed(factors) if f.unknown.name == name] for name in names)
    found = []
    for choice in islice(product(*options), MAX_FACTORISATIONS):
        by_name = dict(zip(names, choice, strict=True))
        graph = TopologicalSorter({name: sorted(f.parents) for name, f in by_name.items()})
        try:
            found.append(tuple(by_name[name] for name in graph.static_order()))
        except CycleError:
            continue
    return sorted(found, key=lambda choice: -sum(len(factor.parents) for factor in choice))


@lru_cache(maxsize=1_000)
def _stays_within(member: Distribution, range_: Range) -> bool:
    """Mass outside the unknown's range would never be seen, for no point is drawn there."""
    support = _support_as(member, range_)
    if isinstance(support, Vectors) and isinstance(range_, Vectors):
        if support.total != range_.total:
            return False
        support, range_ = support.entries, range_.entries
    if isinstance(support, Scalars) and isinstance(range_, Scalars):
        return sp.And(support.low >= range_.low, support.high <= range_.high) == sp.true
    return type(support) is type(range_)


def _support_as(member: Distribution, range_: Range) -> Range:
    """A family of one number describes each entry of a vector."""
    support = member.support
    by_entry = isinstance(range_, Vectors) and isinstance(support, Scalars)
    return Vectors(range_.size, support) if by_entry else support  # type: ignore[union-attr,arg-type]


def stated_members(derivation: Derivation) -> Iterator[tuple[Target, Distribution]]:
    stated = [(step.target, step.value) for step in derivation.steps]
    stated += [(target, result.main.value) for target, result in derivation.results.items()]
    return ((t, value) for t, value in stated if t and isinstance(value, Distribution))


def with_named_priors(derivation: Derivation) -> Derivation:
    """A vector's prior that was typed as a formula cannot be integrated either.

    The family that the derivation recognises in it stands in, and is held against the formula.
    """
    model, priors = derivation.model, dict(derivation.model.priors)
    for (kind, name), member in stated_members(derivation):
        if (
            kind == "prior"
            and not priors[name].named
            and is_array(symbol := model[name].symbol)
            and priors[name].support == _support_as(member, priors[name].support)
        ):
            priors[name] = Density(member.density(symbol), priors[name].support, member)
    return replace(derivation, model=replace(model, priors=priors))
