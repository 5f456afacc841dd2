"""The posterior density of a function of the unknowns, and its mode."""

from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from derivations.formula.integrals import Integral
from derivations.formula.nodes import Dot, Entry
from derivations.model.families import Distribution
from derivations.model.model import Variable
from derivations.model.ranges import Interval
from derivations.model.targets import Target
from derivations.symbolic.algebra.calculus import diff, partial
from derivations.symbolic.algebra.conditions import simplified
from derivations.symbolic.algebra.logs import (
    exp_of,
    gathered,
    log_of,
    split_logs,
)
from derivations.symbolic.algebra.region import Region, bounds_of
from derivations.symbolic.algebra.rewrite import image, separate, simplest, solved, tidy
from derivations.symbolic.algebra.signs import Facts, inside, with_ends
from derivations.symbolic.board import Board
from derivations.symbolic.integrate.averages import Averager
from derivations.symbolic.integrate.integral import integrate_out
from derivations.symbolic.integrate.kernels import recognise_number
from derivations.symbolic.integrate.law import Law
from derivations.symbolic.integrate.posterior import integration_order
from derivations.symbolic.maximise.problem import MAP, Subproblem
from derivations.symbolic.maximise.smooth import smooth
from derivations.symbolic.naming import written_out
from derivations.symbolic.no_rule import NoRule
from derivations.symbolic.recipes.summaries import or_improper
from derivations.symbolic.records import say
from derivations.symbolic.unknowns import symbols


@dataclass(frozen=True)
class _Change:
    """The quantity in the place of one unknown, which is `old` in terms of it."""

    unknown: sp.Symbol
    old: sp.Expr
    stretch: sp.Expr  # |d old / d quantity|
    span: Interval


def caution(board: Board, formula: sp.Expr, estimate: str) -> str:
    unknowns = symbols(board.model.unknowns)
    terms = separate(formula, unknowns)
    is_linear = all(
        term == 1 or term in unknowns or isinstance(term, Entry | Dot) for term in terms
    )
    return "" if is_linear else f" It is not the function at {estimate}: only an MLE is invariant."


def direction_of(formula: sp.Expr, unknown: sp.Symbol, facts: Facts) -> int:
    """0 across a pole: 1/x falls on each side of 0, and yet is not monotone."""
    below = (p.base for p in formula.atoms(sp.Pow) if p.exp.is_negative and p.base.has(unknown))
    if not all(map(facts.direction, below)):
        return 0
    slope = partial(formula, unknown)
    return facts.direction(slope) or facts.direction(tidy(slope, facts))


def _change(
    formula: sp.Expr, unknown: sp.Symbol, span: Interval, new: sp.Symbol, facts: Facts
) -> _Change:
    if not (side := direction_of(formula, unknown, facts.where(unknown, span))):
        raise NoRule("it is not monotone")

    def limit(end: sp.Expr, outward: int) -> sp.Expr:
        try:
            return image(formula, unknown, end, outward * side)
        except NoRule:
            return sp.limit(formula, unknown, end, "-" if outward > 0 else "+")

    low, high = [limit(span.low, -1), limit(span.high, 1)][::side]
    if sp.Tuple(low, high).has(sp.Limit, sp.nan, sp.AccumBounds, sp.sign):
        raise NoRule("its limit at an end of the range is not clear")
    there = facts.where(new, reach := Interval(low, high, False, False))
    old = simplest(_inverse(sp.logcombine(formula, force=True), unknown, new), there)
    return _Change(unknown, old, simplest(side * diff(old, new), there), reach)


def _inverse(formula: sp.Expr, unknown: sp.Symbol, value: sp.Expr) -> sp.Expr:
    """As `solved`, but the unknown may stand above and below one fraction bar."""
    with suppress(NoRule):
        return solved(formula, unknown, value)
    nodes = sp.preorder_traversal(formula)
    fractions = (x for x in nodes if x.has(unknown) and x.is_rational_function(unknown))
    fraction, inner = next(fractions, unknown), sp.Dummy(real=True)
    outer = formula.xreplace({fraction: inner})
    if outer.has(unknown):
        raise NoRule("it cannot be solved for the unknown")
    above, below = fraction.as_numer_denom()
    parts = separate(sp.expand(above - inner * below), {unknown})
    if set(parts) != {1, unknown}:
        raise NoRule("it cannot be solved for the unknown")
    return (-parts[sp.S.One] / parts[unknown]).xreplace({inner: solved(outer, inner, value)})


def write_density(board: Board, name: str, averager: Averager, proper: sp.Basic) -> Law | None:
    """It takes the place of one unknown, and any others are integrated out."""
    formula, new = board.model.quantities[name], board.model[name].symbol
    posteriors, facts = averager.touched(formula), board.facts.given(proper)
    if any(p.components[1:] or p.components[0].region is None for p in posteriors):
        raise NoRule("the posterior is a mixture")
    order = integration_order(board.model, [u for p in posteriors for u in p.block])
    own = [unknown for unknown in order if formula.has(unknown.symbol)]
    if not all(isinstance(unknown.range, Interval) for unknown in own):
        raise NoRule("it is not a formula of numbers")
    log_density = sp.Add(*(p.components[0].log_density for p in posteriors))
    region = Region(tuple(b for p in posteriors for b in p.components[0].region.bounds))  # type: ignore[union-attr]
    if not own[1:]:
        marginal = averager.laws(posteriors[0], posteriors[0].components[0], formula)[-1]
        log_density, order = marginal.log_density, own
        region = Region(tuple(bounds_of(marginal.variable, marginal.span)))
    for unknown in reversed(own):
        with suppress(NoRule):
            others = [other for other in order if other != unknown]
            numbers = symbols(other for other in others if isinstance(other.range, Interval))
            around = region.around(unknown.symbol, numbers, facts)
            span = inside(region.interval(unknown.symbol, around))
            change = _change(formula, unknown.symbol, span, new, around)
            ends = sp.Tuple(change.span.low, change.span.high, span.low, span.high)
            if not ends.has(*symbols(order)):
                rest = region.without(unknown.symbol)
                return _write_changed(
                    board, name, change, log_density, others, rest, around, proper
                )
    raise NoRule("no change of variable gives it")


def _write_changed(
    board: Board,
    name: str,
    change: _Change,
    log_density: sp.Expr,
    others: list[Variable],
    region: Region,
    facts: Facts,
    proper: sp.Basic,
) -> Law | None:
    target, new, span = Target("posterior", name), board.model[name].symbol, change.span
    facts, law = facts.where(new, span), None
    moved = log_density.xreplace({change.unknown: change.old})
    whole = gathered(split_logs(moved, facts) + log_of(change.stretch, facts), facts)
    laws, log = integrate_out(whole, others, region, facts)
    with suppress(NoRule):
        law = recognise_number(log, new, span, facts)
    if others and law is None:
        raise NoRule("the integral over the other unknowns has no formula")
    support = span.contains(new)
    given, density = sp.And(proper, support), exp_of(law.log_density if law and others else log)
    why = "Change the variable: put {} for {}, and multiply by the size of its slope, {}."
    via = [exp_of(whole)] * (len(others) == 1)
    via = [Integral(f, laws[0].variable, laws[0].span.low, laws[0].span.high) for f in via]
    why += " Then integrate the other unknowns out." * bool(others)
    reason = say(why, change.old, change.unknown, change.stretch)
    board.step(reason, target, density, given=given, via=tuple(via))
    if law and isinstance(law.density, Distribution):
        density, support = law.density, sp.true
        reason = say(f"This is the {density.family.title} density.")
        board.step(reason, target, density, given=proper)
    board.conclude(target, *or_improper(proper, density), support=support)
    if board.wants("map", "bayes"):
        with suppress(NoRule):
            problem = Subproblem(law.log_density if law else log, new, span, facts, MAP)
            _write_mode(board, name, problem, proper)
    return law


def _write_mode(board: Board, name: str, problem: Subproblem, proper: sp.Basic) -> None:
    target, span = Target("map", name), problem.span
    problem = replace(problem, span=with_ends(span))
    cases = [
        replace(case, when=simplified(board.facts, proper, written_out(board, case.when)))
        for case in smooth(problem).cases
        if case.status == "unique"
    ]
    if not cases:
        raise NoRule("its density has no peak")
    why = say("For its mode, differentiate the log of the density.")
    given, best = proper & span.contains(problem.variable), cases[0]
    board.step(why, Target("quantity_score", name), problem.score, given=given)
    is_at_end = best.value in (span.low, span.high)
    text = "It keeps one sign, so the mode is at an end." if is_at_end else "Set it to zero."
    text += caution(board, board.model.quantities[name], "the MAP")
    board.step(say(text), target, best.value, given=best.when)
    board.conclude(target, *cases, proved=True, has_gaps=cases[0].when != sp.true)
