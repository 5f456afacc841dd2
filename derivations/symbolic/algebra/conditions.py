"""Conditions on the data, cut down to what is not already known."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import sympy as sp

from derivations.formula.arrays import is_array, is_zero, scaled
from derivations.formula.nodes import Rank
from derivations.model.ranges import Interval
from derivations.symbolic.algebra.factoring import expanded, factored
from derivations.symbolic.algebra.rewrite import separate, shortest, size, subtracted
from derivations.symbolic.algebra.sign_sets import (
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    POSITIVE,
    RELATIONS,
    ZERO,
    Signs,
    times,
)
from derivations.symbolic.algebra.signs import Facts, upright
from derivations.symbolic.no_rule import NoRule

Clauses = dict[sp.Expr, Signs]  # each expression has one of these signs
_MOST_COUNTS = 4  # each doubles the work; past this a clause is kept, which is safe
_MOST_GROWTH = 6  # names and numbers that factoring may add before a condition reads worse


def relation(expression: sp.Expr, signs: Signs) -> sp.Basic:
    """The statement that the expression has one of the signs."""
    if signs in (ANY, Signs()):
        return sp.true if signs else sp.false
    operator = next(name for name, allowed in RELATIONS.items() if allowed == signs)
    return sp.Rel(expression, 0, operator, evaluate=False)


@sp.cacheit
def simplified(facts: Facts, *conditions: sp.Basic) -> sp.Basic:
    """All the conditions together, with no clause that is implied; false if they cannot hold."""
    if all(condition is sp.true for condition in conditions):
        return sp.true
    clauses: Clauses = {}
    others = []
    for part in (part for whole in conditions for part in sp.And.make_args(whole)):
        if not part.is_Relational or part.has(Rank):
            others.append(part)
            continue
        for key, allowed in _clauses(part, facts):
            clauses[key] = clauses.get(key, ANY) & allowed
    clauses = _in_whole_numbers(clauses)
    for full in (part for part in others if isinstance(part, sp.Eq)):
        if (rows := facts.group_size.get(full.lhs.args[0])) is not None:
            facts = facts.assuming(rows, POSITIVE)  # a scatter of full rank has rows
    if any(denied(part) in (sp.true, *others) for part in others) or _impossible(clauses, facts):
        return sp.false
    # Of two clauses that say the same, "the group has a row" is the one to keep.
    sizes = set(facts.group_size.values())
    keys = (
        sorted(clauses, key=sp.default_sort_key, reverse=True) if len(clauses) > 1 else [*clauses]
    )
    for key in sorted(keys, key=sizes.__contains__):
        if _impossible(clauses | {key: ANY - clauses[key]}, facts):
            del clauses[key]
    return sp.And(*others, *(_written(key, signs, facts) for key, signs in clauses.items()))


def implies(facts: Facts, premise: sp.Basic, conclusion: sp.Basic) -> bool:
    parts = sp.And.make_args(conclusion)
    return all(simplified(facts, premise, denied(part)) == sp.false for part in parts)


def denied(part: sp.Basic) -> sp.Basic:
    """A rank that is not full is less."""
    if not part.is_Relational:
        return ~part
    if part.has(Rank):
        return (sp.Lt if isinstance(part, sp.Eq) else sp.Eq)(*part.args, evaluate=False)
    return relation(part.lhs - part.rhs, ANY - RELATIONS[part.rel_op])


def definite(matrix: sp.Expr, facts: Facts) -> sp.Basic:
    """When a number is positive, or a matrix that is at least semi-definite has full rank."""
    if not is_array(matrix):
        return simplified(facts, relation(matrix, POSITIVE))
    if (signs := facts.definiteness(matrix)) == POSITIVE:
        return sp.true
    if -1 in signs:
        raise NoRule("a matrix in it is not known to be positive definite")
    number, core = scaled(matrix)
    while isinstance(meaning := facts.matrices.get(core, core), sp.Inverse):
        core = scaled(meaning.arg)[1]
    if is_zero(core) or not core.free_symbols:
        return sp.false
    full = sp.Eq(Rank(core), core.rows, evaluate=False)
    return simplified(facts, relation(number, POSITIVE), full)


def _clauses(part: sp.Rel, facts: Facts) -> Iterator[tuple[sp.Expr, Signs]]:
    """The relation without its factors of known sign."""
    allowed, difference = RELATIONS[part.rel_op], part.lhs - part.rhs
    if isinstance(difference, sp.log):
        difference = difference.args[0] - 1
    if difference.is_number or len(facts.signs(difference)) == 1:
        yield difference, allowed
        return
    unsure = sp.S.One
    product = factored(difference)
    readable = size(product) < size(difference) + _MOST_GROWTH
    for factor in sp.Mul.make_args(product if readable else difference):
        base, exponent = factor.as_base_exp() if factor.is_Pow else (factor, sp.S.One)
        if exponent.is_negative and 0 in facts.signs(base):
            yield upright(base)[0], ANY - ZERO
        if len(known := facts.signs(factor)) == 1 and known != ZERO:
            allowed = times(allowed, known)
        elif 0 not in allowed and (side := sum(known)):
            allowed = times(allowed, Signs({side}))
            yield upright(base)[0], ANY - ZERO
        else:
            unsure *= base if facts.nonnegative(base) and exponent.is_positive else factor
    key, multiple = upright(unsure.base if unsure.is_Pow and unsure.exp == -1 else unsure)
    yield key, times(allowed, multiple)


def _in_whole_numbers(clauses: Clauses) -> Clauses:
    """For a count, 2k > 1 says k > 0, k < 1 says k ≤ 0, and 2k = 1 cannot be."""
    result: Clauses = {}
    for key, signs in clauses.items():
        number, rest = key.as_coeff_Add()
        content, count = rest.as_content_primitive()
        limit, is_whole = -number / content, count != 0 and is_whole_number(count)
        if is_whole and sum(signs):
            below = sp.floor(limit) if signs in (POSITIVE, NONPOSITIVE) else sp.ceiling(limit) - 1
            if limit != 0:
                edge, above = (0, NONNEGATIVE) if below == -1 else (below, POSITIVE)
                key, multiple = upright(count - edge)
                signs = times(above if sum(signs) > 0 else ANY - above, multiple)
        elif is_whole and not limit.is_integer:
            signs = ANY if signs - ZERO else Signs()
        result[key] = result.get(key, ANY) & signs
    return result


def is_whole_number(value: sp.Expr) -> bool:
    """SymPy is slow to say that it cannot tell."""
    may_be = value.has(sp.floor, sp.ceiling) or all(s.is_integer for s in value.free_symbols)
    return may_be and bool(value.is_integer)


def _impossible(clauses: Clauses, facts: Facts) -> bool:
    def refuted(facts: Facts) -> bool:
        return any(not facts.signs(key) & allowed for key, allowed in clauses.items())

    if refuted(facts):
        return True
    for key, allowed in clauses.items():
        if (
            key.as_coeff_Add()[1].is_Symbol
            and len(clauses) > 1
            and refuted(facts.assuming(key, allowed))
        ):
            return True
        if allowed & facts.signs(key) == ZERO and refuted(_pinned(key, facts)):
            return True
    one_sided = [(sum(signs) * key, 0 in signs) for key, signs in clauses.items() if sum(signs)]
    for (first, weak), (second, also_weak) in combinations(one_sided, 2):
        if not facts.signs(first + second) & (NONNEGATIVE if weak and also_weak else POSITIVE):
            return True
    symbols = set().union(*(_symbols(key, facts) for key in clauses))
    counts = [symbol for symbol in symbols if _is_count(facts.ranges.get(symbol))]
    splits = _splits(sorted(counts, key=lambda count: count.name), facts)
    return len(counts) <= _MOST_COUNTS and all(map(refuted, splits))


def _symbols(expression: sp.Expr, facts: Facts) -> set[sp.Symbol]:
    """The symbols that it rests on, looking through those that stand for expressions."""
    meanings = {symbol: facts.ranges.get(symbol) for symbol in expression.free_symbols}
    found = (_symbols(m, facts) if isinstance(m, sp.Expr) else {s} for s, m in meanings.items())
    sizes = (facts.group_size[symbol] for symbol in meanings if symbol in facts.group_size)
    return set(sizes).union(*found)


def pin(zero: sp.Expr, facts: Facts) -> dict[sp.Symbol, sp.Expr]:
    """The latest symbol of an equation, solved for if the equation is linear in it."""
    latest = next((s for s in reversed(list(facts.ranges)) if s in zero.free_symbols), None)
    parts = separate(expanded(zero), {latest}) if latest is not None else {}
    if set(parts) - {1} != {latest} or not parts[latest].is_Rational:
        return {}
    return {latest: expanded(latest - zero / parts[latest])}


@sp.cacheit
def _pinned(zero: sp.Expr, facts: Facts) -> Facts:
    return replace(facts, ranges={**facts.ranges, **pin(zero, facts)})


def _is_count(range_: object) -> bool:
    return isinstance(range_, Interval) and range_.discrete and range_.low == 0


def _splits(counts: list[sp.Symbol], facts: Facts) -> Iterator[Facts]:
    """A count is either zero or at least one."""
    if not counts:
        yield facts
        return
    first, *rest = counts
    for range_ in (sp.S.Zero, replace(facts.ranges[first], low=sp.S.One)):
        yield from _splits(rest, facts.where(first, range_))


def _written(key: sp.Expr, signs: Signs, facts: Facts) -> sp.Basic:
    """a + k > 1 rather than a + k - 1 > 0, and k = 0 rather than k ≤ 0."""
    signs &= facts.signs(key)
    number, rest = shortest(key, expanded(key)).as_coeff_Add()
    if number > 0 and subtracted(rest) != 0:
        number, rest, signs = -number, -rest, times(signs, NEGATIVE)
    left, right = (rest, -number) if number else (rest + subtracted(rest), subtracted(rest))
    return relation(left, signs).func(left, right, evaluate=False)
