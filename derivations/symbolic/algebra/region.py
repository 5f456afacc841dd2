"""Where the unknowns may lie: their ranges, cut down by a support that moves with them."""

from dataclasses import dataclass

import sympy as sp

from derivations.model.ranges import Interval, Scalars
from derivations.symbolic.algebra.calculus import diff
from derivations.symbolic.algebra.conditions import relation, simplified
from derivations.symbolic.algebra.rewrite import constant_and_terms, subtracted, undone
from derivations.symbolic.algebra.sign_sets import ANY, NONZERO, Signs
from derivations.symbolic.algebra.signs import Facts
from derivations.symbolic.no_rule import NoRule


@dataclass(frozen=True)
class Bound:
    """`slack ≥ 0`, or `slack > 0` if the bound is not closed."""

    slack: sp.Expr
    closed: bool

    def readable(self, unknowns: set[sp.Symbol]) -> sp.Basic:
        """The inequality with the unknowns on the left and the rest on the right."""
        rest, moving = self.slack.as_independent(*unknowns, as_Add=True)
        if moving != 0 and subtracted(moving) == -moving:
            return (sp.Le if self.closed else sp.Lt)(-moving, rest, evaluate=False)
        return (sp.Ge if self.closed else sp.Gt)(moving, -rest, evaluate=False)


def bounds_of(value: sp.Expr, range_: Scalars) -> list[Bound]:
    lows = range_.low.args if isinstance(range_.low, sp.Max) else (range_.low,)
    highs = range_.high.args if isinstance(range_.high, sp.Min) else (range_.high,)
    return [
        *(Bound(value - low, range_.low_closed) for low in lows if low != -sp.oo),
        *(Bound(high - value, range_.high_closed) for high in highs if high != sp.oo),
    ]


def bounds_in(condition: sp.Basic) -> list[Bound]:
    """A condition that is only inequalities joined by `and`."""
    parts = [part for part in sp.And.make_args(condition) if part != sp.true]
    if not all(isinstance(part, sp.Ge | sp.Gt | sp.Le | sp.Lt) for part in parts):
        raise NoRule("its support is not bounded by plain inequalities")
    return [Bound(part.gts - part.lts, isinstance(part, sp.Ge | sp.Le)) for part in parts]


End = tuple[sp.Expr, bool]  # a value, and whether it belongs to the range


@dataclass(frozen=True)
class Region:
    bounds: tuple[Bound, ...]

    def __and__(self, more: list[Bound]) -> "Region":
        return Region(tuple(dict.fromkeys((*self.bounds, *more))))

    def without(self, unknown: sp.Symbol) -> "Region":
        return Region(tuple(bound for bound in self.bounds if not bound.slack.has(unknown)))

    def around(self, moving: sp.Symbol, others: list[sp.Symbol], facts: Facts) -> Facts:
        """The facts while one unknown moves: each other is bounded by those before it."""
        region = self.without(moving)
        for other in reversed(others):
            facts = facts.where(other, region.interval(other, facts))
            region = region.without(other)
        return facts

    def holds_at(self, unknown: sp.Symbol, values: tuple[sp.Expr, ...]) -> bool:
        """Whether each of these values is allowed, whatever the data."""
        slacks = [bound.slack for bound in self.bounds if bound.slack.has(unknown)]
        return all(slack.xreplace({unknown: v}).is_nonnegative for slack in slacks for v in values)

    def spans(self, unknown: sp.Symbol, facts: Facts) -> list[tuple[Interval, sp.Basic]]:
        """The unknown's interval with the others held still, under each of some conditions.

        There is more than one only if the data decide whether an end is open or closed.
        """
        lows, highs = self._ends(unknown, facts)
        return [
            (Interval(low, high, low_closed, high_closed), simplified(facts, if_low, if_high))
            for (low, low_closed), if_low in _binding(lows, 1, facts)
            for (high, high_closed), if_high in _binding(highs, -1, facts)
        ]

    def interval(self, unknown: sp.Symbol, facts: Facts) -> Interval:
        """The same without its ends."""
        lows, highs = self._ends(unknown, facts)
        low = _tightest([value for value, _ in lows], 1, facts)
        return Interval(low, _tightest([value for value, _ in highs], -1, facts), False, False)

    def _ends(self, unknown: sp.Symbol, facts: Facts) -> tuple[list[End], list[End]]:
        ends: dict[int, list[End]] = {1: [], -1: []}
        for bound in self.bounds:
            if bound.slack.has(unknown):
                offset, parts = constant_and_terms(bound.slack, {unknown})
                (function, slope), *others = parts.items()
                if others or not (side := facts.direction(slope * diff(function, unknown))):
                    raise NoRule("its support does not confine each unknown to one interval")
                end = undone(function, unknown, -offset / slope, facts)
                ends[side].append((end, bound.closed))
        return ends[1], ends[-1]


def whole_numbers_in(span: Interval) -> Interval:
    """k < 10 as k ≤ 9, and k ≥ 2.5 as k ≥ 3."""

    def innermost(end: sp.Expr, closed: bool, side: int) -> sp.Expr:
        inwards, outwards = (sp.ceiling, sp.floor)[::side]
        return inwards(end) if closed else outwards(end) + side

    low, high = innermost(span.low, span.low_closed, 1), innermost(span.high, span.high_closed, -1)
    return Interval(low, high, low != -sp.oo, high != sp.oo, discrete=True)


def _tightest(values: list[sp.Expr], side: int, facts: Facts) -> sp.Expr:
    """The highest of some lower ends (side 1), or the lowest of some upper ends (side -1)."""
    kept: list[sp.Expr] = []
    for value in values:
        if not any(facts.nonnegative(side * (other - value)) for other in kept):
            kept = [k for k in kept if not facts.nonnegative(side * (value - k))] + [value]
    return (sp.Max if side > 0 else sp.Min)(*kept) if kept else -side * sp.oo


def _binding(ends: list[End], side: int, facts: Facts) -> list[tuple[End, sp.Basic]]:
    shut = _tightest([value for value, closed in ends if closed], side, facts)
    loose = _tightest([value for value, closed in ends if not closed], side, facts)
    if shut.is_infinite:
        return [((loose, False), sp.true)]
    # An end such as 1/max(x) is no end where it divides by zero.
    gap, binds = (sp.denom(shut), NONZERO) if loose.is_infinite else (shut - loose, Signs({side}))
    options = [
        ((shut, True), simplified(facts, relation(gap, binds))),
        ((loose, False), simplified(facts, relation(gap, ANY - binds))),
    ]
    return [option for option in options if option[1] != sp.false]
