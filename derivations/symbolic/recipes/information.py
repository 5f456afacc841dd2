"""Fisher information, and the prior that Jeffreys built from it."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import sympy as sp

from derivations.formula.arrays import is_array, is_vector, plus, scaled, summands, times
from derivations.formula.integrals import Expectation
from derivations.formula.nodes import Where, indicated, indicator
from derivations.model.model import Density, Variable
from derivations.model.targets import Target
from derivations.symbolic.algebra.calculus import derivative, gradient
from derivations.symbolic.algebra.entries import entry_size
from derivations.symbolic.algebra.factoring import factored
from derivations.symbolic.algebra.logs import exp_of, joined_exponentials, log_of
from derivations.symbolic.algebra.rewrite import constant_and_terms, simplest
from derivations.symbolic.algebra.signs import Facts
from derivations.symbolic.board import Board
from derivations.symbolic.integrate.expectation import RowLaw
from derivations.symbolic.no_rule import NoRule
from derivations.symbolic.recipes.likelihood import Likelihood
from derivations.symbolic.records import Case, Prose, say
from derivations.symbolic.repeated.row import Rows
from derivations.symbolic.unknowns import involving, symbols


def irregularity(board: Board, likelihood: Likelihood) -> Prose | None:
    """Why the curvature at the peak says nothing about the estimate's error, if it does not."""
    unknowns = symbols(board.model.unknowns)
    if any(factor.moves for factor in likelihood.factors):
        return say("The support moves with the unknowns, so the model is not regular.")
    if any(unknown.range.discrete for unknown in board.model.unknowns):
        return say("An unknown takes only separate values, so there is no derivative.")
    if any(kink.has(*unknowns) for kink in likelihood.log.atoms(sp.Abs, sp.Max, sp.Min)):
        return say("The log-likelihood has corners, so it has no curvature at its peak.")
    return None


def derive_information(board: Board, rows: Rows) -> None:
    for unknown in board.model.unknowns:
        with suppress(NoRule), rows.drafting(target := Target("fisher", unknown.name)):
            value = _information(board, rows.law, unknown)
            reason, via = _working(board, rows, unknown.symbol)
            board.step(say(reason), target, value, via=via)
            board.conclude(target, Case(sp.true, value))


def _working(board: Board, rows: Rows, unknown: sp.Expr) -> tuple[str, tuple[sp.Expr, ...]]:
    """The two derivatives of one row's log-density, and the means that the second needs."""
    log = sp.Add(*(involving(factor.log, [unknown]) for factor in rows.factors))
    slope = partial(_tidy_gradient if is_array(unknown) else derivative, facts=board.facts)
    try:
        second = slope(first := slope(log, unknown), unknown)
    except NoRule:
        return "The Fisher information is minus the mean curvature of one row's log-density.", ()
    name = rows.target.unknown
    board.step(say("Differentiate the log-density of one row."), Target("row_score", name), first)
    board.step(say("Differentiate again."), Target("row_curvature", name), second)
    reason = "The Fisher information is minus the mean of that"
    if not second.has(*rows.observed):
        return f"{reason}, which is not random.", ()
    if is_array(second) or not rows.can_average(second):
        return f"{reason}. The score has mean zero, which gives the means in it.", ()
    total, parts = constant_and_terms(-second, rows.observed)
    for function, coefficient in parts.items():
        group, factor = indicated(coefficient)
        rows.stated(mean := Expectation(indicator(group) * function))
        total += factor * mean
    return f"{reason}.", (total,)


def _tidy_gradient(value: sp.Expr, unknown: sp.Expr, facts: Facts) -> sp.Expr:
    """With the number before each array at its simplest."""
    if not is_array(slope := gradient(value, unknown)):
        return slope
    terms = map(scaled, summands(slope))
    return plus(*(times(simplest(number.together(), facts), array) for number, array in terms))


def _information(board: Board, row: RowLaw, unknown: Variable) -> sp.Expr:
    symbol, number = unknown.symbol, board.facts.entries.number(unknown.symbol)
    if is_array(number) or number in board.facts.entries.totals:
        raise NoRule("its entries are not free of one another")
    try:
        value = row.information(symbol, symbol)
    except NoRule:
        if not is_vector(symbol):
            raise
        return _of_whole_vector(board, row, symbol)
    if value.has(sp.Piecewise) or (entry_size(value) is not None and not is_array(symbol)):
        raise NoRule("it has cases")
    return sp.Add(*(simplest(term, board.facts) for term in _by_group(value)))


def _by_group(value: sp.Expr) -> tuple[sp.Expr, ...]:
    return sp.Add.make_args(value) if value.has(Where) else (value,)


def _of_whole_vector(board: Board, row: RowLaw, vector: sp.Expr) -> sp.Expr:
    """Each term of the Hessian is a number, which may be random, times a matrix that is not."""
    log = sp.Add(*(involving(factor.log, [vector]) for factor in row.factors))
    terms = []
    for number, matrix in map(scaled, summands(gradient(gradient(log, vector), vector))):
        if matrix.has(*symbols(board.model.observed)):
            raise NoRule("its Hessian is a random matrix")
        weight = row.mean(simplest(-number, board.facts))
        terms.append(times(joined_exponentials(simplest(weight, board.facts)), matrix))
    return plus(*terms)


def with_jeffreys(board: Board, row: RowLaw) -> None:
    """Fill in the model's Jeffreys priors: the root of the information's determinant."""
    model = board.model
    chosen = [model[name] for name in model.jeffreys]
    matrix = sp.Matrix([[row.information(u.symbol, v.symbol) for v in chosen] for u in chosen])
    log = log_of(factored(matrix.det(method="berkowitz")), board.facts) / 2
    terms, priors = list(sp.Add.make_args(log)), dict(model.priors)
    for unknown in reversed(chosen):
        own = sp.Add(*(term for term in terms if term.has(unknown.symbol)))
        terms = [term for term in terms if not term.has(unknown.symbol)]
        if own.has(*(v.symbol for v in model.columns + model.unknowns if v != unknown)):
            raise NoRule("Jeffreys' prior is not a product of one factor for each unknown")
        priors[unknown.name] = Density(exp_of(own), unknown.range)
    board.model = replace(model, priors=priors)
