"""Formulas of groups: a sum over some of the rows, a case for each group, a line for entry j."""

from collections.abc import Collection

import sympy as sp

from derivations.formula import arrays, nodes
from derivations.model.families import Distribution

# What a row that is left out puts into each statistic.
_NEUTRAL = {"sum": sp.S.Zero, "prod": sp.S.One, "min": sp.oo, "max": -sp.oo}


def selection(statistic: sp.Basic) -> tuple[sp.Basic, sp.Basic]:
    """(c, t) for a statistic of t over the rows where c holds; c is true if all rows count."""
    (term,) = statistic.args
    if statistic.word not in _NEUTRAL:
        return sp.true, term
    if isinstance(term, nodes.Where | nodes.MatrixWhere):
        condition, then, otherwise = term.args
        for when, kept, other in (condition, then, otherwise), (~condition, otherwise, then):
            if _is_neutral(other, statistic.word):
                further, kept = selection(statistic.func(kept))
                return when & further, kept
    if statistic.word == "prod":
        return _raised_to_indicator(term)
    if statistic.word != "sum":
        return sp.true, term
    weight, matrices = arrays.factors(term) if arrays.is_array(term) else (term, [])
    condition, rest = nodes.indicated(weight)
    return condition, term if condition == sp.true else arrays.times(rest, *matrices)


def _is_neutral(term: sp.Basic, word: str) -> bool:
    return isinstance(term, sp.ZeroMatrix) or term == _NEUTRAL[word]


def _raised_to_indicator(term: sp.Expr) -> tuple[sp.Basic, sp.Expr]:
    base, exponent = term.as_base_exp()
    condition, rest = nodes.indicated(exponent)
    return condition, term if condition == sp.true else base**rest


def as_said(condition: sp.Basic, flags: Collection[sp.Basic]) -> sp.Basic:
    """Of a flag, g ≠ 0 is g = 1. Of a count, k ≠ 0 is k > 0, and k ≤ 0 is k = 0."""

    def said(relation: sp.Rel) -> sp.Basic:
        turned = relation.reversed if relation.lhs.is_number else relation
        subject, sign, value = turned.lhs, turned.rel_op, turned.rhs
        if subject in flags and sign == "!=" and value in (0, 1):
            return sp.Eq(subject, 1 - value)
        if value == 0 and subject.is_nonnegative and sign in ("!=", "<="):
            return sp.Rel(subject, 0, ">" if sign == "!=" else "==", evaluate=False)
        return relation

    return condition.xreplace({relation: said(relation) for relation in condition.atoms(sp.Rel)})


def by_group(value: sp.Basic, flags: Collection[sp.Basic]) -> list[tuple[sp.Basic, sp.Basic]]:
    """What turns on one condition, as (value, condition) for each of its two groups; else empty."""
    found = value.atoms(sp.Piecewise, nodes.Where, nodes.MatrixWhere)
    choices = {part: _two_ways(part, flags) for part in found}
    conditions = {choice[0] for choice in choices.values() if choice}
    if len(conditions) != 1 or not all(choices.values()) or value.has(*nodes.OF_ALL_ROWS):
        return []
    (when,) = conditions
    if arrays.INDEX in when.free_symbols:
        return []
    groups = []
    for side, condition in (1, when), (2, as_said(~when, flags)):
        own = value.xreplace({part: choice[side] for part, choice in choices.items()})
        is_settled = isinstance(condition, sp.Eq) and condition.lhs in flags
        if is_settled and not any(part.has(condition.lhs) for part in own.atoms(sp.MatMul)):
            own = own.xreplace({condition.lhs: condition.rhs})
        groups.append((own, condition))
    return groups


def _two_ways(choice: sp.Basic, flags: Collection[sp.Basic]) -> tuple[sp.Basic, ...]:
    """(condition, then, otherwise), or nothing if there is a third way."""
    if not isinstance(choice, sp.Piecewise):
        return choice.args
    then, when = choice.args[0]
    otherwise, second = choice.args[1] if choice.args[1:] else (sp.nan, sp.false)
    is_rest = second == sp.true or second == as_said(~when, flags)
    return (when, then, otherwise) if is_rest else ()


def without_placeholder(value: sp.Basic) -> sp.Basic:
    """A group's mean, without the 0 that stands in for it when the group is empty."""
    choice = nodes.Where.of(value) if isinstance(value, sp.Piecewise) else value
    if isinstance(choice, nodes.Where | nodes.MatrixWhere) and _is_neutral(choice.args[2], "sum"):
        when, mean, _ = choice.args
        if isinstance(when, sp.Gt) and when.rhs == 0 and mean.has(1 / when.lhs):
            return mean
    if isinstance(value, nodes.VectorOf):
        return value.func(without_placeholder(value.args[0]), *value.args[1:])
    return value


def is_by_entry(value: sp.Basic | None) -> bool:
    """Whether a vector, or its distribution, is given by a formula for its entry j."""
    if isinstance(value, Distribution):
        return value.size is not None
    return isinstance(value, nodes.VectorOf) and value.args[1] in value.args[0].free_symbols


def each_entry(value: sp.Basic) -> sp.Basic:
    if isinstance(value, Distribution):
        return value.each
    return arrays.entry(value, arrays.INDEX) if arrays.is_vector(value) else value
