"""The posterior of Normal rows: complete the square, then recognise what is left of the spread."""

from contextlib import suppress
from dataclasses import dataclass

import sympy as sp

from derivations.derive.algebra import NoRule
from derivations.derive.arrays.calculus import zero_like
from derivations.derive.arrays.conditions import all_of
from derivations.derive.arrays.densities import involving, neat, symbols
from derivations.derive.arrays.elimination import (
    Eliminated,
    eliminate,
    normal_law,
    t_law,
)
from derivations.derive.arrays.lines import (
    Prior,
    Recognised,
    at_new_row,
    conclude,
    explain_no_posterior,
    write_average,
    write_evidence,
    write_posterior,
)
from derivations.derive.arrays.normal import NormalRows
from derivations.derive.arrays.spread import Spread, mixture, recognise, spread_of
from derivations.derive.arrays.squares import Quadratic, Square, is_free, moments, squares_of, total
from derivations.derive.records import say
from derivations.model.arrays import inverse, is_array, times
from derivations.model.families import Distribution
from derivations.model.targets import Target

SEMI_CONJUGATE = say(
    "The joint posterior is no known family's density, so it is worked out numerically. The "
    "steps give each unknown's posterior with the others held fixed, where that is known."
)


@dataclass(frozen=True)
class _Mixing:
    """The marginal posterior of the spread, and its kernel in the updated parameters."""

    found: Recognised
    spread: Spread


class NormalModel(NormalRows):
    def write_posterior(self, prior: Prior) -> None:
        _write_posterior(self, prior)


def _write_posterior(rows: NormalRows, prior: Prior) -> None:
    board, unknowns = rows.board, symbols(rows.board.model.unknowns)
    joint = rows.summed + squares_of(board, prior.log, rows.locations)
    if not joint.is_quadratic_in(*rows.locations):
        raise NoRule
    found = eliminate(board, joint, rows.locations, rows.scale)
    mixing = _mixing(rows, found, prior)
    with board.section("map"):
        kernel = neat(board, involving(joint.value, *unknowns))
        reason = say("Add the log of the prior.")
        board.step(reason, Target("log_posterior"), kernel, up_to_constant=True)
        rows.write_centres("map", joint, found)
        if rows.spreads:
            completed = _write_completed(rows, found, mixing)
            with suppress(NoRule):
                profile = completed.rest if mixing else found.remainder.value
                rows.write_peak("map", completed if mixing else joint, found, profile)
        else:
            rows.write_peak("map", joint, found, sp.S.Zero)
    with board.section("posterior"):
        if not rows.spreads:
            completed = _write_completed(rows, found, mixing)
        proper = all_of(board, found.unique, mixing.found.proper if mixing else sp.true)
        _write_conditionals(rows, joint, completed if mixing else None, proper)
        if rows.spreads and not mixing:
            explain_no_posterior(board, SEMI_CONJUGATE)
            return
        _write_marginals(rows, found, mixing, proper)
        constant = found.remainder.value + found.log_volume(board)
        write_evidence(board, mixing.found.log_mass if mixing else constant, prior, proper)
    with board.section("predictive"), suppress(NoRule):
        _write_predictive(rows, found, mixing, proper)


def _mixing(rows: NormalRows, found: Eliminated, prior: Prior) -> _Mixing | None:
    """Integrate the locations out, which leaves a function of the spread alone."""
    board = rows.board
    if len(rows.spreads) != 1:
        return None
    (unknown,) = rows.spreads
    if any(normal.centre.has(unknown.symbol) for normal in found.normals):
        return None
    rss = {board.meaning(name): name for name in rows.residual_sums}
    left = found.remainder.value.xreplace(rss) + found.log_volume(board)
    try:
        spread = spread_of(left, unknown)
        own = squares_of(board, prior.log).rest
        return _Mixing(*recognise(board, spread, spread_of(own, unknown, spread)))
    except NoRule:
        return None


def _write_completed(rows: NormalRows, found: Eliminated, mixing: _Mixing | None) -> Quadratic:
    board, spreads = rows.board, symbols(rows.spreads)
    squares = tuple(normal.square for normal in found.normals)
    rest = sp.S.Zero
    if mixing:
        rest = neat(board, mixing.found.kernel - involving(found.log_volume(board), *spreads))
    completed = Quadratic(squares, rest)
    if mixing or not spreads:
        reason = say("Complete the square." if squares else "Collect the terms.")
        target = Target("log_posterior")
        board.step(reason, target, completed.value, up_to_constant=True, given=found.unique)
    return completed


def _write_conditionals(
    rows: NormalRows, joint: Quadratic, completed: Quadratic | None, proper: sp.Basic
) -> None:
    """Each unknown given all the others, which is what a Gibbs sampler draws from."""
    board = rows.board
    if len(board.model.unknowns) == 1:
        return
    for location in rows.locations:
        alone = eliminate(board, joint, [location], rows.scale)
        (normal,) = alone.normals
        member = normal_law(normal.centre, inverse(normal.precision))
        reason = say("With the rest held fixed, a square in {} is a Normal kernel.", location)
        board.step(
            reason, target := Target("conditional", str(location)), member, given=alone.unique
        )
        conclude(board, target, member, alone.unique)
    for unknown in rows.spreads:
        with suppress(NoRule):
            given, _ = recognise(board, spread_of((completed or joint).value, unknown), None)
            title = given.density.family.title
            reason = say(
                f"As a function of {{}} alone, it is a kernel of the {title} family.",
                unknown.symbol,
            )
            given_proper = proper if completed else given.proper
            board.step(
                reason, Target("conditional", unknown.name), given.density, given=given_proper
            )


def _write_marginals(
    rows: NormalRows, found: Eliminated, mixing: _Mixing | None, proper: sp.Basic
) -> None:
    board = rows.board
    if mixing:
        title, reason = mixing.found.density.family.title, None
        if rows.locations:
            reason = say(
                "Integrate the mean out. Its Normal kernel leaves only its normalising constant, "
                f"and what remains is a kernel of the {title} family."
            )
        marginal = Recognised(mixing.found.density, sp.S.Zero, sp.S.Zero, proper)
        write_posterior(board, rows.spreads[0].name, marginal, reason=reason)
    for location in rows.locations:
        mean, terms = moments(location, found.normals)
        reason = say("A square in {} is the kernel of a Normal.", location)
        if mixing:
            reason = say(
                "Integrate {} out instead. Averaging a Normal over it leaves a power of 1 plus "
                "the square, which is a Student t kernel.",
                mixing.spread.unknown,
            )
        with suppress(NoRule):
            member = _law(mean, total(terms, rows.scale), mixing)
            marginal = Recognised(member, sp.S.Zero, sp.S.Zero, proper)
            write_posterior(board, str(location), marginal, reason=reason)
    if len(found.normals) == 1 and not is_array(core := found.normals[0].core):
        write_average(board, str(rows.locations[0]), found.plain[0].pull, core)


def _law(mean: sp.Expr, covariance: sp.Expr, mixing: _Mixing | None) -> Distribution:
    if mixing is None:
        return normal_law(mean, covariance)
    df, scale = mixture(mixing.spread, mixing.found.density, covariance)
    return t_law(df, mean, scale)


def _write_predictive(
    rows: NormalRows, found: Eliminated, mixing: _Mixing | None, proper: sp.Basic
) -> None:
    """A new row is its mean plus independent noise, so the two covariances add."""
    board, target = rows.board, Target("predictive")
    observed, *others = board.model.observed
    (square,) = rows.row.squares
    square = Square(
        *(at_new_row(board, p) for p in (square.weight, square.residual, square.metric))
    )
    square = square.facing(observed.new)
    if others or square.design(observed.new) != 1 or not is_free(observed):
        raise NoRule
    mean, terms = moments(square.at(observed.new, zero_like(observed.new)).residual, found.normals)
    identity = sp.Identity(mean.shape[0]) if is_array(mean) else 1
    noise = inverse(times(square.weight, square.metric, identity))
    covariance = total([noise, *terms], rows.scale)
    member = _law(mean, covariance, mixing)
    reason = say(
        "A new row is its mean plus independent noise, so it is Normal and the variances add."
    )
    if mixing:
        reason = say(
            "Given {}, a new row is Normal around {}, with variance {}. Averaging over the "
            "posterior of {} turns that Normal into a Student t.",
            mixing.spread.unknown,
            mean,
            covariance,
            mixing.spread.unknown,
        )
    board.step(reason, target, member, given=proper)
    conclude(board, target, member, proper)
