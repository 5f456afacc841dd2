"""The likelihood of all the rows, in terms of its sufficient statistics."""

from dataclasses import dataclass

import sympy as sp

from derivations.formula.arrays import is_array
from derivations.formula.nodes import OF_ALL_ROWS, OverRows, RowProduct, Stacked, indicator
from derivations.model.chains import why_rows_multiply
from derivations.model.model import Model
from derivations.model.targets import Target
from derivations.symbolic.algebra.logs import exp_of, gathered, rising_exponentials
from derivations.symbolic.algebra.region import Bound, Region
from derivations.symbolic.algebra.rewrite import oriented, separate, shortest, size, termwise
from derivations.symbolic.algebra.signs import Facts
from derivations.symbolic.board import Board
from derivations.symbolic.collect.extremes import Extremes
from derivations.symbolic.collect.row import Factor, row_factors, weighted
from derivations.symbolic.collect.statistics import Statistics
from derivations.symbolic.collect.totals import over_all_rows
from derivations.symbolic.integrate.tails import log_tail
from derivations.symbolic.no_rule import NoRule
from derivations.symbolic.records import Case, Prose, say
from derivations.symbolic.unknowns import declared_bounds, moves_with, symbols
from derivations.symbolic.working.integrals import write_working

LIKELIHOOD, LOG_LIKELIHOOD = Target("likelihood"), Target("log_likelihood")
_LONGEST_PRODUCT = 60  # names and numbers; a longer likelihood reads better as its log


@dataclass(frozen=True)
class Likelihood:
    log: sp.Expr  # of all rows, inside `region`
    region: Region
    factors: list[Factor]  # of one row's density
    statistics: Statistics


def derive_likelihood(board: Board) -> Likelihood:
    model, statistics = board.model, Statistics(board)
    factors, extremes = row_factors(model, board.facts), Extremes(statistics)
    for factor in (factor for factor in factors if factor.pieces[1:]):
        statistics.count_pieces([piece.when for piece in factor.pieces])
    pieces = [piece for factor in factors for piece in factor.pieces]
    shared = {
        b for f in factors for b in f.pieces[0].bounds if all(b in p.bounds for p in f.pieces)
    }
    bounds = [(b, sp.true if b in shared else p.when) for p in pieces for b in p.bounds]
    moving = [extremes.for_all_rows(*pair) for pair in dict.fromkeys(bounds)]
    moving = [bound for bound in moving if not _always_holds(bound, statistics.row_facts())]
    region = Region(tuple(declared_bounds(model.unknowns, board.facts))) & moving
    row = sp.Mul(*(_by_group(model, factor) for factor in factors))
    logs = [factor.log for factor in factors]
    if model.right_censored != sp.false:
        place = next(k for k, f in enumerate(factors) if model.censored_column in f.observed)
        row, logs[place] = _with_censoring(board, factors[place])
    log = sp.S.Zero
    for row_log in logs:
        if any(map(is_array, row_log.free_symbols & statistics.unknowns)):
            row_log = shortest(row_log, rising_exponentials(row_log))
        anchored = extremes.anchored(row_log)
        log += over_all_rows(row_log, statistics) if anchored is None else anchored
    support = sp.And(*(bound.readable(statistics.unknowns) for bound in moving))
    _write(board, log, statistics, row, support)
    return Likelihood(log, region, factors, statistics)


def _always_holds(bound: Bound, facts: Facts) -> bool:
    """As when an unknown's own range already keeps every row inside the support."""
    return (facts.nonnegative if bound.closed else facts.positive)(bound.slack)


def _by_group(model: Model, factor: Factor) -> sp.Expr:
    """A density as the model file has it or, if other columns pick its formula, group by group."""
    *first, last = factor.pieces
    if not first or factor.moves or any(p.when.has(*symbols(factor.observed)) for p in first):
        return model.column_densities.get(factor.observed[0].name, model.likelihood)
    return sp.Piecewise(*((piece.density, piece.when) for piece in first), (last.density, True))


def _with_censoring(board: Board, factor: Factor) -> tuple[sp.Expr, sp.Expr]:
    """A censored row gives the survival S, and any other gives S times the hazard f/S."""
    model, column = board.model, board.model.censored_column
    if factor.moves or any(piece.when.has(column.symbol) for piece in factor.pieces):
        raise NoRule("a censored column has a support that moves, or a density in pieces")
    seen, tails, logs = indicator(~model.right_censored), [], []
    for piece in factor.pieces:
        survival = log_tail(board, column, piece)
        hazard = gathered(piece.log - survival, board.facts)
        tails.append((exp_of(survival), piece.when))
        logs.append((survival + termwise(seen, hazard), piece.when))
    tail = sp.Piecewise(*tails[:-1], (tails[-1][0], True))
    density = model.column_densities.get(column.name, model.likelihood)
    row = sp.Piecewise((tail, model.right_censored), (density, True))
    return model.likelihood / density * row, weighted(logs)


def _by_statistic(log: sp.Expr, statistics: Statistics) -> sp.Expr:
    """(θ - 1)·T rather than θT - T."""
    for term in sp.Add.make_args(log):
        symbol = term.as_coeff_Mul()[1]
        if symbol.is_Symbol and isinstance(statistics.board.meaning(symbol), OverRows):
            rest, having = log.as_independent(symbol, as_Add=True)
            if set(parts := separate(having, {symbol})) == {symbol} and size(parts[symbol]) <= 2:
                log = rest + oriented(symbol * parts[symbol], statistics.board.facts)
    return log


def _write(
    board: Board, log: sp.Expr, statistics: Statistics, row: sp.Expr, support: sp.Basic
) -> None:
    log = _by_statistic(gathered(log, board.facts), statistics)
    multiply = why_rows_multiply(board.model)
    if board.model.right_censored != sp.false:
        multiply += " A censored one gives only the probability of lasting so long."
    if support != sp.true:
        board.step(
            say("The likelihood is zero unless every observation lies in the support."),
            Target("support"),
            support,
        )
    board.step(say(multiply), LIKELIHOOD, RowProduct(row), given=support)
    write_working(board, statistics.identities, LIKELIHOOD, sp.true)
    logs = "Take logs. The log is strictly increasing, so the maximum stays where it is."
    reason = say(logs)
    if not any(total.has(*statistics.unknowns) for total in log.atoms(*OF_ALL_ROWS)):
        collect = _how_collected(statistics, log)
        if size(collected := exp_of(log)) <= _LONGEST_PRODUCT:
            board.step(collect, LIKELIHOOD, collected, given=support)
        else:
            reason = Prose(f"{collect.text} {logs}", collect.mathematics)
    board.step(reason, LOG_LIKELIHOOD, log, given=support)
    cases = [Case(support, log)] + [Case(sp.true, -sp.oo)] * (support != sp.true)
    board.conclude(LOG_LIKELIHOOD, *cases)


def _how_collected(statistics: Statistics, log: sp.Expr) -> Prose:
    board = statistics.board
    meanings = [board.meaning(board.facts.entries.number(symbol)) for symbol in log.free_symbols]
    meanings += [board.meaning(symbol) for symbol in log.free_symbols if is_array(symbol)]
    stacks = log.atoms(Stacked) | {s for s in log.free_symbols if board.meaning(s).has(Stacked)}
    if designs := [stack for stack in sp.ordered(stacks) if stack.cols != 1]:
        text = "Collect the factors, and stack the rows: row i of {} holds the covariates of "
        return say(text + "observation i.", designs[0])
    named = {meaning for meaning in meanings if not meaning.is_symbol}
    if not named:
        return say("Collect the factors.")
    subject = "The unknowns meet the data" if board.model.unknowns[1:] else "The data matter"
    which = "these statistics" if len(named) > 1 else "one statistic"
    is_new = log.has(sp.Trace) and not statistics.identities
    scatter = " A number is its own trace, whose factors may be rotated." * is_new
    return say(f"Collect the factors.{scatter} {subject} only through {which}.")


def write_bare_likelihood(board: Board) -> None:
    """The product over rows, when no rule takes it further."""
    model = board.model
    if model.right_censored == sp.false:
        numbers = [x for x in model.observed if not is_array(x.symbol)]
        inside_support = sp.And(*(x.span.contains(x.symbol) for x in numbers))
        moves = inside_support.has(*symbols(model.unknowns))
        row = sp.Piecewise((model.likelihood, inside_support if moves else True), (0, True))
        if not any(moves_with(x.range, model.unknowns) for x in model.observed if x not in numbers):
            board.step(say(why_rows_multiply(model)), LIKELIHOOD, RowProduct(row))
