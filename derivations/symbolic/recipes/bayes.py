"""From the priors to the MAP estimate, the posterior, the evidence and the predictive."""

from contextlib import suppress

import sympy as sp

from derivations.model.families import Distribution
from derivations.model.model import Variable
from derivations.model.targets import Target
from derivations.symbolic.algebra.conditions import simplified
from derivations.symbolic.algebra.logs import exp_of, gathered, split_logs
from derivations.symbolic.algebra.region import Region
from derivations.symbolic.board import Board
from derivations.symbolic.integrate.averages import Averager
from derivations.symbolic.integrate.posterior import Block, Posterior
from derivations.symbolic.maximise.problem import MAP
from derivations.symbolic.no_rule import Diverges, NoRule
from derivations.symbolic.recipes.decisions import derive_decision, derive_median
from derivations.symbolic.recipes.estimate import derive_estimate
from derivations.symbolic.recipes.likelihood import Likelihood
from derivations.symbolic.recipes.mixture import derive_mixture
from derivations.symbolic.recipes.posterior import (
    always_improper,
    derive_posterior,
    write_conditionals,
    write_evidence,
    write_truncated,
)
from derivations.symbolic.recipes.predictive import derive_predictive
from derivations.symbolic.recipes.prior import Prior, beyond_ranges, derive_prior, log_posterior
from derivations.symbolic.recipes.quantities import derive_quantity
from derivations.symbolic.records import say, slots
from derivations.symbolic.unknowns import blocks, involving, own_bounds, symbols

_BY_BAYES = (
    "By Bayes' rule the log-posterior is the log-likelihood plus the log-prior. The evidence and "
    "other constants do not move the peak, so leave them out."
)
_FROM_POSTERIOR = "Take the log of the joint posterior just found, and leave out its constants."


def derive_bayes(board: Board, likelihood: Likelihood) -> None:
    priors: dict[Variable, Prior] = {}
    with board.attempt("prior"):
        for unknown in board.model.unknowns:
            with board.block([unknown.symbol]):
                priors[unknown] = derive_prior(board, unknown)
    if len(priors) < len(board.model.unknowns):
        return
    region = likelihood.region & [bound for prior in priors.values() for bound in prior.bounds]
    log_joint = likelihood.log + sp.Add(*(prior.log for prior in priors.values()))
    found = blocks(board.model.unknowns, log_joint, region)
    # Where unknowns are coupled the mode is shortest in the posterior's parameters, so it waits.
    mode_first = not any(block[1:] for block in found)
    if mode_first:
        _derive_map(board, log_joint, region, _BY_BAYES)
        if not board.wants("posterior", "conditional"):
            return
    posteriors: list[Posterior] = []
    whole = False
    with board.attempt("posterior"):
        _write_joint(board, log_joint, region, apart=len(found) > 1)
        for block in found:
            with board.block(symbols(block)):
                posteriors.append(_of_block(board, block, likelihood, priors, region))
        if found[1:]:
            _conclude_independent(board, found)
        whole = len(posteriors) == len(found) and all(p.components for p in posteriors)
        if (
            whole
            and board.wants("log_evidence")
            and all(prior.normalised for prior in priors.values())
        ):
            _derive_evidence(board, likelihood, posteriors, region)
    if not mode_first:
        objective = log_joint
        for p in (p for p in posteriors if p.squared is not None and p.proper == sp.true):
            objective += p.squared - involving(log_joint, symbols(p.block))
        _derive_map(
            board, objective, region, _BY_BAYES if objective == log_joint else _FROM_POSTERIOR
        )
    _derive_asked(board, posteriors)
    if whole and board.wants("predictive"):
        with board.attempt("predictive"):
            derive_predictive(board, likelihood, posteriors)


def _derive_asked(board: Board, posteriors: list[Posterior]) -> None:
    model = board.model
    with board.attempt("quantities"):
        for name in model.quantities:
            with board.part():
                derive_quantity(board, name, Averager(model, board.facts, posteriors))
    with board.attempt("decisions"):
        for name in (*model.names_of("unknown"), *model.quantities):
            with board.part():
                if board.wants("posterior_median"):
                    derive_median(board, name)
        for name in model.losses if board.wants("bayes", "expected_loss") else ():
            with board.part():
                derive_decision(board, name, Averager(model, board.facts, posteriors))


def _derive_map(board: Board, log_joint: sp.Expr, region: Region, reason: str) -> None:
    if board.wants("map", "bayes"):
        with board.attempt("map"):
            derive_estimate(board, log_posterior(board, log_joint, region, reason), region, MAP)


def _write_joint(board: Board, log_joint: sp.Expr, region: Region, apart: bool) -> None:
    text = "The posterior is proportional to the prior times the likelihood."
    text += " It is a product of factors that share no unknown, so those are independent." * apart
    kernel = exp_of(involving(log_joint, symbols(board.model.unknowns)))
    given = beyond_ranges(region, board)
    board.step(say(text), Target("joint"), kernel, given=given, up_to_constant=True)


def _of_block(
    board: Board,
    block: Block,
    likelihood: Likelihood,
    priors: dict[Variable, Prior],
    region: Region,
) -> Posterior:
    own, region = involving(likelihood.log, symbols(block)), own_bounds(block, region)
    if not block[1:]:
        with suppress(NoRule):
            return derive_mixture(board, block[0], own, priors[block[0]], region)
    log_joint = own + sp.Add(*(priors[unknown].log for unknown in block))
    try:
        return derive_posterior(board, block, log_joint, region)
    except Diverges:
        return always_improper(board, block)
    except NoRule:
        if not block[1:] and write_truncated(board, block[0], log_joint, region):
            raise
        names = slots(block, ", ")
        text = f"In {names} it matches no family that we know, so it is normalised numerically."
        board.step(say(text, *symbols(block)))
        if block[1:]:
            write_conditionals(board, block, dict.fromkeys(block, log_joint), region, board.facts)
        raise


def _conclude_independent(board: Board, found: list[Block]) -> None:
    """An unknown that is a block by itself has the same posterior whatever the others are."""
    for (unknown,) in (block for block in found if not block[1:]):
        result = board.results.get(Target("posterior", unknown.name))
        if result is not None and isinstance(result.main.value, Distribution):
            board.conclude(Target("conditional", unknown.name), result.main)


def _derive_evidence(
    board: Board, likelihood: Likelihood, posteriors: list[Posterior], region: Region
) -> None:
    proper = simplified(board.facts, *(posterior.proper for posterior in posteriors))
    constant = likelihood.log - involving(likelihood.log, symbols(board.model.unknowns))
    facts = board.facts.given(proper)
    total = split_logs(constant + sp.Add(*(p.log_integral for p in posteriors)), facts)
    why = "The evidence adds up the parts."
    if not any(posterior.components[1:] for posterior in posteriors):
        why = "Integrate. The constants stay in front, and each kernel's integral was found above."
        parts = [posterior.components[0] for posterior in posteriors]
        log = split_logs(total + sp.Add(*(part.log_density for part in parts)), facts)
        board.line(
            say("For the evidence, write prior times likelihood with all its constants."),
            Target("joint").symbol,
            exp_of(gathered(log, facts)),
            given=proper & beyond_ranges(region, board),
            serves=Target("log_evidence"),
        )
    write_evidence(board, gathered(total, facts), proper, why)
