"""The whole derivation of a model, section by section."""

import sympy as sp

from derivations.model.model import Model
from derivations.model.targets import KINDS, NOT_FOR_CHAINS, Target
from derivations.symbolic.board import Board
from derivations.symbolic.hidden.boards import HiddenBoard
from derivations.symbolic.limit import LAST_STOP_SECONDS, OutOfTime, time_limit
from derivations.symbolic.maximise.problem import MLE
from derivations.symbolic.no_rule import NoRule
from derivations.symbolic.recipes.bayes import derive_bayes
from derivations.symbolic.recipes.bound import derive_bounds
from derivations.symbolic.recipes.estimate import derive_estimate
from derivations.symbolic.recipes.hidden import derive_hidden
from derivations.symbolic.recipes.information import derive_information, irregularity, with_jeffreys
from derivations.symbolic.recipes.invariance import derive_invariance, derive_max_log_likelihood
from derivations.symbolic.recipes.likelihood import (
    Likelihood,
    derive_likelihood,
    write_bare_likelihood,
)
from derivations.symbolic.recipes.moments import derive_moments
from derivations.symbolic.recipes.sampling import derive_errors_of_mle, derive_estimators
from derivations.symbolic.recipes.sufficiency import derive_sufficiency
from derivations.symbolic.records import Derivation, no_closed_form, say
from derivations.symbolic.repeated.row import Rows
from derivations.symbolic.selection import selected

_OF_THE_POSTERIOR = ("posterior", "posterior_mean", "posterior_var", "log_evidence", "predictive")


def derive(model: Model, seconds: float = LAST_STOP_SECONDS) -> Derivation:
    """What is finished when time runs out is kept."""
    board, timed_out, obstacle = HiddenBoard(model) if model.latents else Board(model), False, ""
    try:
        with time_limit(seconds), board.attempt("likelihood"):
            try:
                if isinstance(board, HiddenBoard):
                    derive_hidden(board)
                else:
                    _derive_from(board, derive_likelihood(board))
            except NoRule as error:
                obstacle = error.reason
                write_bare_likelihood(board)
    except OutOfTime:
        timed_out = True
    _explain_gaps(board, timed_out, obstacle)
    return selected(board.derivation(timed_out))


def _derive_from(board: Board, likelihood: Likelihood) -> None:
    board.irregular = irregularity(board, likelihood)
    if board.wants("sufficient"):
        with board.part():
            derive_sufficiency(board)
    with board.attempt("mle"):
        if board.wants("mle", "score", "curvature"):
            derive_estimate(board, likelihood.log, likelihood.region, MLE)
        if board.wants("max_log_likelihood"):
            derive_max_log_likelihood(board, likelihood)
    with board.attempt("invariance"):
        derive_invariance(board, likelihood)
    is_repeatable = board.model.right_censored == sp.false and not board.model.order
    is_wanted = board.wants("fisher", "mle_bias", "moments", "estimate")
    rows = Rows(board, likelihood.factors) if is_repeatable and is_wanted else None
    with board.attempt("information"):
        if rows and board.irregular is None and board.wants("fisher"):
            derive_information(board, rows)
            derive_bounds(board, rows)
            if board.model.jeffreys:
                with_jeffreys(board, rows.law)
        if rows and board.wants("mle_bias"):
            derive_errors_of_mle(board, rows)
    if len(board.model.priors) == len(board.model.unknowns) and board.wants("prior"):
        derive_bayes(board, likelihood)
    with board.attempt("moments"):
        if rows and board.wants("moments"):
            derive_moments(board, rows, likelihood.statistics)
    with board.attempt("estimators"):
        if rows and board.wants("estimate"):
            derive_estimators(board, rows)


def _explain_gaps(board: Board, timed_out: bool, obstacle: str) -> None:
    model = board.model
    solving = integrating = no_closed_form(obstacle)
    if timed_out:
        solving = integrating = say("The algebra ran out of time, so it is worked out numerically.")
    elif not obstacle:
        integrating = say("Its integral matches no known density, so it is worked out numerically.")
    reasons = {"mle": solving}
    if model.priors or model.jeffreys:
        reasons |= {"map": solving} | dict.fromkeys(_OF_THE_POSTERIOR, integrating)
    if model.order:
        reasons["fisher"] = say(f"It {NOT_FOR_CHAINS}.")
    for kind, reason in reasons.items():
        for name in [u.name for u in model.unknowns] if KINDS[kind].about else [""]:
            is_named = reason is integrating and Target("posterior", name) in board.results
            board.missing.setdefault(Target(kind, name), solving if is_named else reason)
    of_quantities = (kind for kind in reasons if "quantity" in KINDS[kind].about)
    asked = [Target(kind, name) for kind in of_quantities for name in model.quantities]
    for target in (*asked, *(Target("bayes", name) for name in model.losses)):
        board.missing.setdefault(target, solving)
