"""The MLE and the MAP estimate: the maximum over each block of unknowns, apart from the others."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import sympy as sp

from derivations.formula.arrays import is_array
from derivations.formula.nodes import N, OverRows, RowMean, RowSum, SmallestEntry
from derivations.model.model import Variable
from derivations.model.targets import Target
from derivations.symbolic.algebra.calculus import gradient
from derivations.symbolic.algebra.conditions import denied, implies, relation, simplified
from derivations.symbolic.algebra.entries import entry_size, for_every_entry, lifted
from derivations.symbolic.algebra.region import Region
from derivations.symbolic.algebra.rewrite import ratios, size, tidy
from derivations.symbolic.algebra.sign_sets import POSITIVE
from derivations.symbolic.algebra.signs import Facts
from derivations.symbolic.board import Board
from derivations.symbolic.maximise.joint import optimum
from derivations.symbolic.maximise.problem import MLE, Goal, is_empty_group
from derivations.symbolic.maximise.profile import Profile
from derivations.symbolic.records import Case, Step, no_closed_form, say
from derivations.symbolic.unknowns import blocks, involving, own_bounds, symbols
from derivations.symbolic.working.edges import other_cases


def derive_estimate(board: Board, objective: sp.Expr, region: Region, goal: Goal) -> None:
    found = blocks(board.model.unknowns, objective, region)
    if found[1:]:
        board.step(say("The terms fall into parts that share no unknown. Maximise each apart."))
    for block in found:
        with board.block(symbols(block)):
            own = involving(objective, symbols(block))
            _derive_block(
                board, Profile(board, own, block, own_bounds(block, region), sp.true, goal)
            )
    for target in (t for t in board.model.ask if t.kind in (goal.score, goal.curvature)):
        if all(line.target != target for line in board.lines):  # the maximum did not need it
            value, symbol = objective, board.model[target.unknown].symbol
            for _ in range(target.traits.derivative):
                value = gradient(value, symbol)
            how = "Differentiate twice" if target.kind == goal.curvature else "Differentiate"
            board.step(say(how + " with respect to {}.", symbol), target, value)


def _derive_block(board: Board, profile: Profile) -> None:
    found, kind = optimum(profile), profile.goal.estimate
    cases = {u: found.cases(u, board.facts) for u in profile.unknowns if found.joints}
    steps = found.steps
    for unknown in (unknown for unknown in cases if is_array(unknown.symbol)):
        steps, cases[unknown] = _for_whole_vector(profile, unknown, steps, cases[unknown])
    names = _name_totals(board, [case for each in cases.values() for case in each])

    def named(value: Any) -> Any:
        return None if value is None else value.xreplace(names)

    board.write(replace(step, value=named(step.value), given=named(step.given)) for step in steps)
    for unknown in profile.unknowns:
        target = Target(kind, unknown.name)
        if not cases.get(unknown):
            board.missing[target] = no_closed_form(found.reason)
            continue
        board.conclude(
            target,
            *(case.mapped(named) for case in cases[unknown]),
            proved=True,
            has_gaps=found.has_gaps,
        )
        main = board.results[target].main
        if main.status == "unique" and main.value is not None and not is_array(main.value):
            if profile.goal is MLE:
                _as_mean(board, target, main.value, main.when)
            _as_ratio(board, target)
    numbers = (unknown for unknown in cases if cases[unknown] and not is_array(unknown.symbol))
    for unknown in numbers:
        result, slope = board.results[Target(kind, unknown.name)], None
        scores = [step for step in steps if step.target == (profile.goal.score, unknown.name)]
        if scores and not profile.unknowns[1:]:
            slope = scores[-1], profile.subproblems(unknown)[0][0].span
        board.write(list(other_cases(result, board.lines, slope, board.facts)))


def _for_whole_vector(
    profile: Profile, unknown: Variable, steps: list[Step], cases: list[Case]
) -> tuple[list[Step], list[Case]]:
    """Entries may fall under different cases: those become one formula, or else are left open."""
    main, *edges = cases
    varying = [case for case in edges if entry_size(case.when) is not None]
    if not varying:
        return steps, cases
    if len(profile.unknowns) == 1 and _are_all(cases, profile.facts):
        value = sp.Piecewise(*((c.value, c.when) for c in cases[:-1]), (cases[-1].value, True))
        target = Target(profile.goal.estimate, unknown.name)
        shared = [step for step in steps if step.target != target and step.given == sp.true]
        reason = say("Each entry is maximised by itself, under the case that applies to it.")
        return [*shared, Step(reason, target, value)], [Case(sp.true, value)]
    kept = [case for case in edges if _by_entry(case.when) <= _by_entry(main.when)]
    if len(cases) == 2 and is_empty_group(edges[0], profile.facts):
        fewest = SmallestEntry(lifted(edges[0].when.lhs, unknown.symbol.rows))
        note = say("A group has no row, so the data say nothing about its entry.")
        kept = [Case(sp.Eq(fewest, 0, evaluate=False), None, "interval", note=note)]
    for edge in (e for e in varying if e.status == "unbounded" and len(profile.unknowns) == 1):
        # One such entry is enough, whatever the others are, so there is no single point.
        parts = sp.And.make_args(edge.when)
        for part in () if any(map(profile.facts.group_compared_in, parts)) else parts:
            if simplified(profile.facts, main.when, part) == sp.false:
                kept.append(replace(edge, when=~for_every_entry(~part), value=None))
    return steps, [main, *kept]


def _by_entry(condition: sp.Basic) -> set[sp.Basic]:
    return {part for part in sp.And.make_args(condition) if entry_size(part) is not None}


def _are_all(cases: Sequence[Case], facts: Facts) -> bool:
    """Whether one of the cases always applies, and each has one maximum."""
    escapes = product(*(map(denied, sp.And.make_args(case.when)) for case in cases))
    return all(case.status == "unique" for case in cases) and all(
        simplified(facts, *escape) == sp.false for escape in escapes
    )


def _name_totals(board: Board, cases: list[Case]) -> dict[sp.Basic, sp.Basic]:
    """Names for the statistics that only the solution brings in, such as a median."""
    values = (case.value for case in cases if case.value is not None and not is_array(case.value))
    parts = sp.Tuple(*(case.when for case in cases), *values)
    names: dict[sp.Basic, sp.Basic] = {}
    for total in sorted(parts.atoms(OverRows), key=lambda total: (size(total), total.word)):
        letter = total.term.name if total.term.is_Symbol else "y"
        label = total.word.removeprefix("median").strip("_") or "med"
        wishes = ["A"] if isinstance(total, RowSum) else [f"{letter}_{label}"]
        names[total] = board.name(wishes, total.xreplace(names))
    return names


def _as_ratio(board: Board, target: Target) -> None:
    """A slope or mean that was named while completing the square, in terms of its sums."""
    main, *others = (result := board.results[target]).cases
    ratio = ratios(main.value, board.facts).get(main.value)
    if ratio is not None and implies(board.facts, main.when, relation(sp.denom(ratio), POSITIVE)):
        place = max(place for place, step in enumerate(board.lines) if step.target == target)
        if (last := board.lines[place]).value == main.value and last.given == main.when:
            board.lines[place] = replace(last, value=ratio, via=(main.value,))
        else:
            board.restate(say("Written out:"), target, ratio, main.when)
        board.results[target] = replace(result, cases=(replace(main, value=ratio), *others))


def _as_mean(board: Board, target: Target, value: sp.Expr, when: sp.Basic) -> None:
    """S/n is better known as the sample mean."""
    for symbol in value.free_symbols:
        total = board.meaning(symbol)
        if isinstance(total, RowSum) and total.term.is_Symbol and _is_unbounded(board, symbol):
            mean = board.name([f"{total.term}_bar"], RowMean(total.term))
            short = tidy(value.xreplace({symbol: N * mean}), board.facts)
            if not short.has(N):
                board.restate(say("In terms of the sample mean:"), target, short, when)


def _is_unbounded(board: Board, total: sp.Symbol) -> bool:
    """A bounded count, such as the number of heads, is better known as it is."""
    column, range_ = board.meaning(total).term, board.facts.ranges[total]
    alone = [x.name for x in board.model.observed] == [column.name]
    is_count = range_.discrete and range_.high != sp.oo or total in board.facts.entries.totals
    return alone and not is_count
