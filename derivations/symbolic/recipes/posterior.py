"""The posterior of a block of unknowns: each in turn is recognised and integrated out."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derivations.formula.arrays import is_array
from derivations.model.families import Distribution
from derivations.model.model import Variable
from derivations.model.ranges import NONNEGATIVE_REALS, REALS, UNIT, Interval
from derivations.model.targets import Target
from derivations.symbolic.algebra.conditions import simplified
from derivations.symbolic.algebra.entries import closed
from derivations.symbolic.algebra.logs import exp_of
from derivations.symbolic.algebra.region import Region, bounds_of
from derivations.symbolic.algebra.signs import Facts, inside
from derivations.symbolic.board import Board
from derivations.symbolic.integrate.integral import integrate_out, recognise
from derivations.symbolic.integrate.law import Law
from derivations.symbolic.integrate.posterior import Block, Component, Posterior, integration_order
from derivations.symbolic.naming import with_names, written_out
from derivations.symbolic.no_rule import NoRule
from derivations.symbolic.recipes.summaries import IMPROPER, or_improper, write_moments
from derivations.symbolic.records import Case, Step, say
from derivations.symbolic.unknowns import (
    declared_bounds,
    involving,
    is_free,
    span_of,
    symbols,
)
from derivations.symbolic.working.integrals import (
    integral_line,
    integrated_out,
    kernels_of,
    over_unknowns,
    whole_variable,
    with_article,
    write_working,
)
from derivations.symbolic.working.squares import completed_square


def derive_posterior(board: Board, block: Block, log_joint: sp.Expr, region: Region) -> Posterior:
    order = integration_order(board.model, block)
    laws, log_integral = integrate_out(
        log_joint, order, region, board.facts, lambda law: with_names(board, law)
    )
    proper = simplified(board.facts, *(written_out(board, law.requires) for law in laws))
    if closed(proper).has(*symbols(block)):
        raise NoRule("whether it can be normalised depends on an unknown")
    if proper == sp.false:
        return always_improper(board, block)
    log_density = sp.Add(*(law.over_entries(law.log_density) for law in laws))
    squared = log_density if any(map(_is_normal, laws)) else None
    numbers = (law for law in laws if not is_array(law.variable))
    arrays = (u for u, law in zip(order, laws, strict=True) if is_array(law.variable))
    bounds = [b for law in numbers for b in bounds_of(law.variable, law.span)]
    region = Region(tuple(bounds + declared_bounds(arrays, board.facts)))
    precisions = tuple(law.square.precision for law in laws if law.square)
    component = Component(sp.S.One, log_density, region)
    posterior = Posterior(block, (component,), proper, log_integral, squared, precisions)
    joint, facts = log_joint if squared is None else squared, posterior.assumed(board.facts)
    kernels, last = kernels_of(log_joint, laws), Target("posterior", order[-1].name)
    for law, kernel in zip(laws[:-1], kernels, strict=False):
        start = "Hold the other unknowns still. "
        _write_law(board, "conditional", block, law, kernel, proper, start, law is laws[0])
        reason = say("Integrate {} out. Only these factors have it.", whole_variable(law))
        write_working(board, integral_line(law, reason), last, proper)
    for unknown, law in reversed(list(zip(order, laws, strict=True))):
        with suppress(NoRule):
            if law is laws[-1]:
                _write_marginal(board, block, law, kernels[-1], proper)
                reason = say(
                    "A density integrates to 1, so that constant is one over this integral."
                )
                write_working(board, integral_line(law, reason), last, proper)
            else:
                others = [other for other in order if other != unknown]
                again = integrate_out(joint, [*others, unknown], region, facts)[0]
                _write_others_out(board, unknown, joint, again[:-1], proper)
                _write_marginal(
                    board, block, law := again[-1], kernels_of(joint, again)[-1], proper
                )
            if board.wants("posterior_mean", "posterior_var"):
                write_moments(board, replace(law, facts=facts), proper, unknown == order[0])
    # A scale's conditional is shortest in the posterior's parameters, a location's in the data.
    given_all = {unknown: log_joint if is_free(unknown) else joint for unknown in order[1:]}
    write_conditionals(board, block, given_all, region, facts, proper, laws)
    return posterior


def _write_others_out(
    board: Board, unknown: Variable, log_joint: sp.Expr, laws: list[Law], proper: sp.Basic
) -> None:
    """Only the integrals that are not on the board yet."""
    target, done = Target("posterior", unknown.name), {step.left for step in board.lines}
    reason = say("For {} alone, integrate the others out of the joint posterior.", unknown.symbol)
    new = [step for step in integrated_out(log_joint, laws) if step.left not in done]
    write_working(board, [Step(reason), *new], target, proper)


def _write_marginal(
    board: Board, block: Block, law: Law, log_kernel: sp.Expr, proper: sp.Basic
) -> None:
    if block[1:]:
        unknown = whole_variable(law)
        reason = say("That leaves a function of {} alone.", unknown)
        left, given = exp_of(involving(log_kernel, [unknown])), proper & _support(board, law)
        board.step(
            reason, Target("posterior", unknown.name), left, given=given, up_to_constant=True
        )
    _write_law(board, "posterior", block, law, log_kernel, proper, "")


def write_conditionals(
    board: Board,
    block: Block,
    kernels: Mapping[Variable, sp.Expr],
    region: Region,
    facts: Facts,
    proper: sp.Basic = sp.true,
    above: Sequence[Law] = (),
) -> None:
    """Each unknown given all the others, which is what a Gibbs sampler draws from."""
    start = "Hold all the other unknowns still, as a Gibbs sampler does. "
    for unknown, log_joint in kernels.items():
        with suppress(NoRule):
            (law,), _ = integrate_out(log_joint, [unknown], region, facts)
            if (when := simplified(board.facts, proper, law.requires)) == sp.false:
                continue
            target = Target("conditional", unknown.name)
            named = [old.density for old in above[:-1] if old.variable == unknown.symbol]
            if (
                named
                and isinstance(law.density, Distribution)
                and written_out(board, named[0]) == law.density
            ):
                board.conclude(target, Case(when, named[0]))  # it was found on the way, above
                continue
            own = exp_of(involving(log_joint, [unknown.symbol]))
            keep = say(start + "Keep the factors that have {}.", unknown.symbol)
            board.step(keep, target, own, given=when & _support(board, law), up_to_constant=True)
            _write_law(board, "conditional", block, law, log_joint, when, "")
            start = "Likewise. "


def write_truncated(board: Board, unknown: Variable, log_joint: sp.Expr, region: Region) -> bool:
    """Whether the posterior is a family's density on a part of that family's support."""
    if is_array(x := unknown.symbol) or unknown.range.discrete:
        return False
    for whole in (UNIT, NONNEGATIVE_REALS, REALS):
        with suppress(NoRule):
            kept = inside(region.interval(x, board.facts))
            if simplified(board.facts.where(x, kept), whole.contains(x)) != sp.true:
                continue
            law = recognise(log_joint, x, whole, board.facts)
            if law.requires == sp.true and isinstance(member := law.density, Distribution):
                target, given = Target("posterior", unknown.name), kept.contains(x)
                reason = say("This is {}, truncated to the possible values of {}.", member, x)
                board.step(reason, target, member.density(x), given=given, up_to_constant=True)
                board.missing[target] = say(
                    f"It is {with_article(law, member)} density, truncated. Its constant is "
                    "worked out numerically."
                )
                return True
    return False


def always_improper(board: Board, block: Block) -> Posterior:
    board.step(IMPROPER)
    for unknown in block:
        board.conclude(Target("posterior", unknown.name), *or_improper(sp.false))
    return Posterior(block, (), sp.false, sp.oo)


def _is_normal(law: Law) -> bool:
    return law.square is not None or law.member.family.name == "Normal"


def _write_law(
    board: Board,
    kind: str,
    block: Block,
    law: Law,
    log_kernel: sp.Expr,
    proper: sp.Basic,
    start: str,
    conclude: bool = True,
) -> None:
    # Beside a vector, `fit` and the check need a family for every link of the joint posterior.
    density = law.named_density if any(map(is_array, symbols(block))) else law.density
    target = Target(kind, law.variable.name)
    write_working(board, completed_square(log_kernel, law), target, proper)
    family = with_article(law, density)
    reason = say(
        f"{start}As a function of {{}} this is {family} density but for a constant.", law.variable
    )
    support = sp.true
    if not isinstance(density, Distribution):
        text = f"In terms of {{}} this is {family} density. Change the variable back."
        reason, support = say(start + text, law.inner), support_of(board, law.variable, law.span)
    board.step(reason, target, density, given=sp.And(proper, support))
    if conclude:
        cases = or_improper(proper, density)
        board.conclude(target, *cases[: None if kind == "posterior" else 1], support=support)


def _support(board: Board, law: Law) -> sp.Basic:
    return sp.true if is_array(whole_variable(law)) else support_of(board, law.variable, law.span)


def support_of(board: Board, unknown: sp.Symbol, span: Interval) -> sp.Basic:
    """The span as a condition, unless it is the unknown's whole range."""
    declared = span_of(board.model[unknown.name].range)
    return sp.true if declared and span == inside(declared) else span.contains(unknown)


def write_evidence(board: Board, log_evidence: sp.Expr, proper: sp.Basic, why: str) -> None:
    reason, defined = say(why), over_unknowns(board.model, Target("joint"))
    evidence = exp_of(log_evidence)
    if any(factor.is_Add and factor.has(sp.exp) for factor in sp.Mul.make_args(evidence)):
        evidence = sp.powsimp(sp.expand_mul(evidence, deep=False), combine="exp").replace(
            sp.exp, lambda z: sp.exp(sp.expand_mul(z))
        )
    board.step(reason, Target("evidence"), evidence, given=proper, via=(defined,))
    reason = say("Its log does not underflow on large samples.")
    board.step(reason, Target("log_evidence"), log_evidence, given=proper)
    board.conclude(Target("log_evidence"), *or_improper(proper, log_evidence))
