"""The log-density of one row as a sum of terms, each weighted by the indicator of its piece.

`A if g == 0 else B`, `y * a + (1 - y) * b` and a table of probabilities all become pieces, so a
group, a class and a state of a chain need no rule of their own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import sympy as sp

from derivations.formula.arrays import INDEX, is_array
from derivations.formula.nodes import Entry, MatrixWhere, Where, indicator
from derivations.model.model import Model, Variable
from derivations.model.ranges import Finite, Interval, Range, Scalars
from derivations.symbolic.algebra.calculus import substitute
from derivations.symbolic.algebra.conditions import simplified
from derivations.symbolic.algebra.logs import log_of, with_gammas_cancelled
from derivations.symbolic.algebra.region import Bound, bounds_in, bounds_of
from derivations.symbolic.algebra.rewrite import separate
from derivations.symbolic.algebra.signs import Facts
from derivations.symbolic.no_rule import NoRule
from derivations.symbolic.unknowns import moves_with, symbols

MOST_PIECES = 16  # more counts than this would make no readable formula


@dataclass(frozen=True)
class Piece:
    """A density, where it applies, and what it demands of the unknowns there."""

    density: sp.Expr
    when: sp.Basic
    log: sp.Expr
    bounds: tuple[Bound, ...]


@dataclass(frozen=True)
class Factor:
    """The density of some observed columns, given the others. Its pieces exclude one another.

    It is `complete` if there is no row outside the pieces, where the density would be zero.
    """

    observed: tuple[Variable, ...]
    pieces: tuple[Piece, ...]
    complete: bool

    @cached_property
    def log(self) -> sp.Expr:
        return weighted([(piece.log, piece.when) for piece in self.pieces])

    @property
    def moves(self) -> bool:
        """Whether its support moves with an unknown."""
        return any(piece.bounds for piece in self.pieces)


def weighted(parts: Sequence[tuple[sp.Expr, sp.Basic]]) -> sp.Expr:
    """Σ 1[condition]·value. Just one condition holds, so a term that all share needs no weight."""
    terms = [set(sp.Add.make_args(value)) for value, _ in parts]
    shared = {t for t in set.intersection(*terms) if not (parts[1:] and t.has(Where))}
    own = zip(terms, parts, strict=True)
    return sp.Add(*shared, *(indicator(when) * t for each, (_, when) in own for t in each - shared))


def values_in(condition: sp.Basic) -> dict[sp.Basic, sp.Expr]:
    """The values that a condition such as `g == 0 and x == 1` gives its columns."""
    return {part.lhs: part.rhs for part in sp.And.make_args(condition) if isinstance(part, sp.Eq)}


def members(range_: Range) -> tuple[sp.Expr, ...]:
    """The values of a small finite range; none for any other."""
    if isinstance(range_, Finite):
        return range_.values
    if isinstance(range_, Interval) and range_.discrete:
        low, high = range_.low, range_.high
        if low.is_Integer and high.is_Integer and high - low < MOST_PIECES:
            return tuple(map(sp.Integer, range(low, high + 1)))
    return ()


def branches(formula: sp.Expr, facts: Facts) -> list[tuple[sp.Expr, sp.Basic]]:
    """The formula on each side of every condition in it, zeros included."""
    if (condition := next(_conditions(formula), None)) is None:
        return [(formula, sp.true)]
    found = []
    for side in (condition, (~condition).to_nnf()):
        settled = {condition: sp.S(side == condition), ~condition: sp.S(side != condition)}
        for value, when in branches(substitute(formula, settled), facts):
            if when == sp.true or simplified(facts, side, when) != sp.false:
                found.append((value, sp.And(side, when)))
        if len(found) > MOST_PIECES:
            raise NoRule("its density has too many cases")
    return found


def _conditions(formula: sp.Basic) -> Iterator[sp.Basic]:
    for node in sp.preorder_traversal(formula):
        if isinstance(node, sp.Piecewise | Where | MatrixWhere):
            condition = node.args[0].cond if isinstance(node, sp.Piecewise) else node.args[0]
            if INDEX in condition.free_symbols:
                raise NoRule("its density has cases that differ by entry")
            yield condition


def row_factors(model: Model, facts: Facts) -> list[Factor]:
    """One factor for each density in the model file, each after those that it is given."""
    densities: dict[tuple[Variable, ...], sp.Expr]
    densities = {(model[name],): f for name, f in model.column_densities.items()}
    densities = densities or {model.observed: model.likelihood}
    deciding = {c for own, f in densities.items() for c in _deciding(model, own, f)}
    deciding |= {model[column.source] for column in deciding if column.lag}
    factors = []
    for own, formula in densities.items():
        columns = [
            c for c in model.columns if c in deciding and _extent(own, formula).has(c.symbol)
        ]
        factor = _tabulated(model, own, formula, columns, facts)
        mixing = _mixing(model, factor.log)
        plain = model.right_censored == sp.false and not factor.moves
        if plain and len(mixing) == 1 and members(mixing[0].range):
            factor = _tabulated(model, own, formula, columns + mixing, facts)
        factors.append(factor)

    def is_given_to(factor: Factor) -> int:
        return sum(other.log.has(*symbols(factor.observed)) for other in factors)

    return sorted(factors, key=is_given_to, reverse=True)


def _extent(own: Sequence[Variable], formula: sp.Expr) -> sp.Tuple:
    """The density with the ends of its support."""
    spans = (x.range for x in own if isinstance(x.range, Scalars))
    return sp.Tuple(formula, *(end for span in spans for end in (span.low, span.high)))


def _deciding(model: Model, own: Sequence[Variable], formula: sp.Expr) -> Iterator[Variable]:
    """The columns of a few values that pick a branch of the density, or pick among the unknowns."""
    whole, unknowns = _extent(own, formula), set(symbols(model.unknowns))
    conditions = sp.Tuple(*_conditions(whole))
    for column in (c for c in model.columns if members(c.range) and whole.has(c.symbol)):
        forms = (substitute(whole, {column.symbol: value}) for value in members(column.range))
        picks = own != (column,) and any(
            form.free_symbols & unknowns != whole.free_symbols & unknowns for form in forms
        )
        if picks or conditions.has(column.symbol):
            yield column


def _mixing(model: Model, log: sp.Expr) -> list[Variable]:
    """The columns that will not come apart from the unknowns, other than by picking an entry."""
    columns = symbols(model.columns)
    log = log.xreplace({picked: Entry(picked.args[0], INDEX) for picked in log.atoms(Entry)})
    parts = separate(log, symbols(model.unknowns), lambda inside: inside.has(*columns))
    return [column for column in model.columns if sp.Tuple(*parts).has(column.symbol)]


def _tabulated(
    model: Model, own: tuple[Variable, ...], formula: sp.Expr, by: list[Variable], facts: Facts
) -> Factor:
    """One piece for each different formula that the values of some columns give."""
    if prod(len(members(column.range)) for column in by) > MOST_PIECES:
        by = []
    conditions: dict[sp.Tuple, list[sp.Basic]] = {}
    for values in product(*(members(column.range) for column in by)):
        at = dict(zip(symbols(by), values, strict=True))
        when = sp.And(*(sp.Eq(column, value) for column, value in at.items()))
        conditions.setdefault(substitute(_extent(own, formula), at), []).append(when)
    unknowns, pieces, complete = symbols(model.unknowns), [], True
    for (density, *ends), whens in conditions.items():
        when = sp.Or(*whens) if len(conditions) > 1 else sp.true
        found = branches(density, facts)
        live = [(value, where) for value, where in found if value != 0]
        moving = sp.Tuple(*(where for _, where in live)).has(*unknowns)
        complete &= moving or len(live) == len(found)
        if moving and live[1:]:
            raise NoRule("its formula changes at a point that moves with an unknown")
        limits = _limits(model, own, ends) + (bounds_in(live[0][1]) if moving else [])
        bounds = tuple(bound for bound in limits if bound.slack.has(*unknowns))
        for value, where in live:
            where = sp.And(when, where if live[1:] else sp.true)
            log = log_of(with_gammas_cancelled(value), facts.given(where))
            pieces.append(Piece(value, where, log, bounds))
    return Factor(own, tuple(pieces), complete)


def _limits(model: Model, own: Sequence[Variable], ends: list[sp.Expr]) -> list[Bound]:
    """The bounds of the ranges of the columns that are numbers, whose ends are given in pairs."""
    if any(moves_with(x.range, model.unknowns) and not isinstance(x.range, Interval) for x in own):
        raise NoRule("the support of a vector, or a list of values, moves with an unknown")
    if any(end.has(sp.Piecewise) and end.has(*symbols(model.unknowns)) for end in ends):
        raise NoRule("the ends of its support have cases")
    numbers = [x for x in own if not is_array(x.symbol)]
    return [
        bound
        for x, low, high in zip(numbers, ends[::2], ends[1::2], strict=True)
        for bound in bounds_of(x.symbol, Interval(low, high, x.span.low_closed, x.span.high_closed))
    ]
