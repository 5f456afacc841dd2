"""A model's densities as surfaces: of one row, of a sample, and of the priors' formulas."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
import sympy as sp

from derivations.model.arrays import is_array
from derivations.model.evaluate import compiled
from derivations.model.model import Model, Variable
from derivations.model.nodes import Where
from derivations.model.ranges import Interval
from derivations.model.sample import Array, Sample, Values
from derivations.numeric.logs import log_of
from derivations.numeric.measures import log_integral
from derivations.numeric.outcomes import Function, Point
from derivations.numeric.peaks import thinned
from derivations.numeric.surface import Index, Mask, Surface, distinct, flattened
from derivations.numeric.switches import Switch, bounds, kinks, linear_bounds, names_in
from derivations.numeric.totals import Total

SUBSAMPLE = 150


def formula_surface(
    model: Model, formula: sp.Expr, switches: Iterable[Switch], known: Values
) -> Surface:
    """The log of a formula, at points that give every name in it but the known ones."""
    terms = [compiled(term) for term in sp.Add.make_args(log_of(formula))]
    numbers = [
        value for name, value in known.items() if np.ndim(value) == 0 and name in names_in(formula)
    ]
    return Surface(
        lambda point: [term(values) for values in [{**known, **point}] for term in terms],
        tuple(
            replace(switch, values=known) for switch in dict.fromkeys([*switches, *_kinks(formula)])
        ),
        {variable.name: variable.range for variable in model.variables},
        known,
        np.unique([*numbers, *_constants(formula)]),
    )


@lru_cache(maxsize=1_000)
def _kinks(formula: sp.Expr) -> tuple[Switch, ...]:
    return tuple(kinks(formula))


@lru_cache(maxsize=1_000)
def _constants(formula: sp.Expr) -> tuple[float, ...]:
    """The numbers that are added to something, as the centre of a narrow peak would be."""
    sums = (node.as_coeff_Add() for node in formula.atoms(sp.Add))
    return tuple({float(-number / rest.as_coeff_Mul()[0]) for number, rest in sums if number})


@lru_cache(maxsize=1_000)
def range_bounds(variables: tuple[Variable, ...]) -> tuple[Switch, ...]:
    return tuple(switch for v in variables for switch in bounds(v.symbol, v.range))


@lru_cache(maxsize=1_000)
def _family_bounds(
    members: tuple[sp.Basic, ...], model_variables: tuple[tuple[Variable, ...], ...]
) -> tuple[Switch, ...]:
    """Poisson(a + b·t) has no density where the covariate makes its rate negative."""
    unknowns, covariates = ([v.symbol for v in group] for group in model_variables)
    found = (s for member in members for s in linear_bounds(member.conditions(), unknowns))
    return tuple(switch for switch in found if switch.gap.has(*covariates))


def row_surface(model: Model, known: Values) -> Surface:
    """The density of one row. Censoring plays no part in it."""
    members = tuple(model.named_likelihoods.values())
    switches = range_bounds(model.observed) + _family_bounds(
        members, (model.unknowns, model.covariates)
    )
    return formula_surface(model, model.likelihood, switches, known)


def sample_surface(model: Model, sample: Sample, fast: Function | None = None) -> Surface:
    """The log-likelihood, on the ranges of the unknowns."""
    row, sample = row_surface(model, sample.known), _tallied(sample)
    censored = np.asarray(compiled(model.right_censored)(sample.values), bool)
    ranges = formula_surface(model, sp.S.One, range_bounds(model.unknowns), sample.known)
    surface = replace(ranges, terms=lambda point: (), rows=sample.n, hints=_data_hints(sample))
    if not censored.all():
        seen = some_rows(sample, ~censored)
        surface = surface.plus(
            _summed(model, sp.S.Zero if fast else log_of(model.likelihood), row, seen)
        )
    if censored.any():
        surface = surface.plus(_survivals(model, row, some_rows(sample, censored)))
    if fast:
        return replace(surface, terms=lambda point: [fast(point)], cost=0)
    rows = len(next(iter(sample.columns.values())))
    least = SUBSAMPLE + 10 * sum(
        column[0].size for column in sample.columns.values() if column.ndim > 1
    )
    if surface.cost < 3 * least or rows < 3 * least:
        return surface

    def coarse() -> Surface:
        fewer = sample_surface(
            model, _subsample(sample, rows // 50 if rows > 150 * least else least)
        )
        return replace(fewer, switches=surface.switches)

    return replace(surface, coarse=cache(coarse))


def _subsample(sample: Sample, size: int) -> Sample:
    """Random rows that stand for as many as the sample has."""
    rows = len(next(iter(sample.columns.values())))
    shares = None if sample.counts is None else sample.counts / sample.n
    chosen = np.sort(np.random.default_rng(0).choice(rows, size, p=shares))
    return replace(some_rows(sample, chosen), counts=np.full(size, sample.n / size))


def _tallied(sample: Sample) -> Sample:
    """Each distinct row once with its frequency, if there are many rows and few kinds."""
    columns = list(sample.columns.values())
    if len(columns[0]) < 500 or any(
        x.ndim > 1 or len(np.unique(thinned(x, 200))) > 100 for x in columns
    ):
        return sample
    kinds = [np.unique(x) for x in columns]
    if np.prod([float(len(kind)) for kind in kinds]) > 1e6:
        return sample
    shape = tuple(map(len, kinds))
    counts = np.bincount(
        np.ravel_multi_index(tuple(map(np.searchsorted, kinds, columns)), shape), sample.counts
    )
    places = np.unravel_index(np.flatnonzero(counts), shape)
    kept = {name: kind[at] for name, kind, at in zip(sample.columns, kinds, places, strict=True)}
    return Sample(kept, sample.known, counts[counts > 0].astype(float))


def some_rows(sample: Sample, which: Index | Mask) -> Sample:
    if which.dtype == bool and which.all():
        return sample
    columns = {name: column[which] for name, column in sample.columns.items()}
    return Sample(columns, sample.known, None if sample.counts is None else sample.counts[which])


def _data_hints(sample: Sample) -> Array:
    columns = [np.unique(thinned(x, 400)) for x in sample.columns.values() if x.ndim == 1]
    return np.unique(np.concatenate([np.empty(0), *(thinned(x, 33) for x in columns)]))


def _summed(model: Model, log: sp.Expr, row: Surface, sample: Sample) -> Surface:
    total = Total(log, sample, frozenset(unknown.name for unknown in model.unknowns))
    switches = tuple(switch.on_rows(sample.columns) for switch in row.switches)
    return replace(row, terms=total.terms, switches=switches, cost=total.cost)


def _survivals(model: Model, row: Surface, sample: Sample) -> Surface:
    """Σ log P(X > x): by the family's own formula if it has one, else by quadrature."""
    (x,) = model.observed
    edges = replace(
        row,
        switches=tuple(replace(s, values=row.known) for s in _censored_switches(x, row.switches)),
    )
    member = model.named_likelihoods.get(x.name)
    if member and member.family.survival:
        return _summed(model, _log_survival(member, x.symbol), edges, sample)
    names = sorted(names_in(model.likelihood).union([x.name]) & sample.columns.keys())
    limit = sp.Symbol("#limit")
    beyond = replace(row, switches=(*row.switches, Switch(x.symbol - limit, "open", row.known)))
    counts = np.ones(len(sample.columns[x.name])) if sample.counts is None else sample.counts
    first, kind = distinct((sample.columns[name] for name in names), len(counts))
    rows = {limit.name if name == x.name else name: sample.columns[name][first] for name in names}
    weights = np.bincount(kind, counts)

    def terms(point: Point) -> list[Array]:
        given, shape = flattened({u.name: point[u.name] for u in model.unknowns}, row.ranges)
        size = int(np.prod(shape))
        given = {name: values.repeat(len(first), axis=0) for name, values in given.items()}
        given |= {name: np.concatenate([values] * size) for name, values in rows.items()}
        logs = log_integral(beyond, [x.name], given, size * len(first))
        return [np.minimum(logs, 0).reshape(*shape, -1) @ weights]

    switches = tuple(switch.on_rows(sample.columns) for switch in edges.switches)
    return replace(row, terms=terms, switches=switches, cost=300 * len(first), accuracy=4e-15)


def _censored_switches(x: Variable, switches: Iterable[Switch]) -> Iterator[Switch]:
    """A censored row must lie below the top of the support, and may lie below the bottom."""
    for switch in switches:
        slope = switch.gap.coeff(x.symbol) if switch.kind != "kink" else 0
        yield replace(switch, kind="open" if slope == -1 else "kink" if slope == 1 else switch.kind)


@lru_cache(maxsize=1_000)
def _log_survival(member: sp.Basic, x: sp.Symbol) -> sp.Expr:
    log, support = log_of(member.formula(member.family.survival, x)), member.support
    assert isinstance(support, Interval) and not is_array(x)
    started = x >= support.low
    return log if started == sp.true else Where(started, log, sp.S.Zero)
