"""The method of moments, from the lowest raw moments that determine the unknowns."""

import numpy as np
import sympy as sp

from derivations.formula.evaluate import evaluate
from derivations.formula.nodes import RowMean
from derivations.model.estimators import HIGHEST_MOMENT, has_moment_estimates
from derivations.model.model import Model
from derivations.model.questions import targets_of
from derivations.model.ranges import NONNEGATIVE_REALS
from derivations.model.targets import Target
from derivations.symbolic.algebra.conditions import simplified
from derivations.symbolic.algebra.factoring import factored
from derivations.symbolic.algebra.rewrite import simplest
from derivations.symbolic.algebra.roots import roots
from derivations.symbolic.board import Board
from derivations.symbolic.collect.statistics import Statistics
from derivations.symbolic.no_rule import Diverges, NoRule
from derivations.symbolic.recipes.invariance import domain
from derivations.symbolic.records import Case, say
from derivations.symbolic.repeated.row import Rows
from derivations.symbolic.unknowns import symbols

Solution = dict[sp.Symbol, sp.Expr]


def derive_moments(board: Board, rows: Rows, statistics: Statistics) -> None:
    try:
        if has_moment_estimates(board.model):
            _match_moments(board, rows, statistics)
    except Diverges:
        reason = "A moment that it needs does not exist, so the method of moments fails."
        board.missing |= dict.fromkeys(targets_of(board.model, "moments"), say(reason))


def _match_moments(board: Board, rows: Rows, statistics: Statistics) -> None:
    model = board.model.apart_from_vectors
    x, unknowns = model.observed[0].symbol, symbols(model.unknowns)
    solution: Solution = {}
    equations: Solution = {}  # each moment of the sample, and that of the model
    with rows.drafting(Target("moments", model.unknowns[0].name)):
        for order in range(1, HIGHEST_MOMENT + 1):
            if len(solution) == len(unknowns):
                break
            if not factored(rows.quiet_mean(x**order)[0].xreplace(solution)).has(*unknowns):
                continue
            if order == 2 and equations:  # the same equation, but it keeps its digits
                spread = RowMean((x - statistics.mean(x)) ** 2)
                sample = board.name(("M2", "C2"), spread, NONNEGATIVE_REALS)
                equations[sample] = rows.variance(x)
            else:
                raw = RowMean(x**order), statistics.range_of(x**order, statistics.columns)
                sample = statistics.mean(x) if order == 1 else board.name((f"M{order}",), *raw)
                equations[sample] = rows.mean(x**order)
            solution = _solved(board, equations, solution)
        if len(solution) < len(unknowns):
            raise NoRule("the moments do not determine the unknowns")
        _write(board, equations, solution, rows.given)


def _solved(board: Board, equations: Solution, earlier: Solution) -> Solution:
    """The last equation gives one more unknown. The right root gives back a value that is tried."""
    model, (sample, moment) = board.model.apart_from_vectors, list(equations.items())[-1]
    moment, point = moment.xreplace(earlier), _somewhere(model)
    for unknown in (u for u in symbols(model.unknowns) if moment.has(u)):
        for root in roots(moment, unknown, sample):
            if np.isclose(evaluate(root.xreplace(equations), point), point[unknown.name]):
                solution = {u: value.xreplace({unknown: root}) for u, value in earlier.items()}
                return {
                    u: simplest(v, board.facts) for u, v in (solution | {unknown: root}).items()
                }
    raise NoRule("the equations for the moments cannot be solved in closed form")


def _somewhere(model: Model) -> dict[str, np.float64]:
    """Unrelated values within the ranges, and large enough for a heavy tail to have moments."""
    point: dict[str, np.float64] = {}
    for place, variable in enumerate(model.known + model.unknowns):
        low, high = (evaluate(end, point) for end in (variable.span.low, variable.span.high))
        step = HIGHEST_MOMENT + np.sqrt(place + 2)
        start = low if low > -np.inf else min(0, high - 2 * step)
        point[variable.name] = start + step if high == np.inf else start + (high - start) / step
    return point


def _write(board: Board, equations: Solution, solution: Solution, finite: sp.Basic) -> None:
    unknowns = board.model.apart_from_vectors.unknowns
    ranges = [  # of the values, since SymPy takes a symbol's own sign for granted
        u.span.low <= solution[u.symbol]
        if u.range.discrete
        else u.span.contains(solution[u.symbol])
        for u in unknowns
    ]
    exists = [sp.Ne(sp.denom(value), 0) for value in solution.values()]
    roots_of = (p.base for p in sp.Tuple(*solution.values()).atoms(sp.Pow) if not p.exp.is_integer)
    exists += [base >= 0 for base in roots_of]
    solvable = (part.xreplace(solution) for part in (*ranges, finite))
    when, first = simplified(board.facts, *exists, *solvable), Target("moments", unknowns[0].name)
    reason = "Set the model's moment equal to the sample's."
    for sample, moment in equations.items():
        board.step(say(reason), first, sp.Eq(moment, sample, evaluate=False), given=when)
        reason = "Likewise for the next one."
    for unknown in unknowns:
        target, value = Target("moments", unknown.name), solution[unknown.symbol]
        board.step(say("Solve for {}.", unknown.symbol), target, value, given=when)
        board.conclude(target, Case(when, value), has_gaps=when != sp.true)
    for name, quantity in board.model.quantities.items():
        target, value = Target("moments", name), simplest(quantity.xreplace(solution), board.facts)
        own = simplified(board.facts, when, *domain(value))
        board.step(say("Put the estimates into the function."), target, value, given=own)
        board.conclude(target, Case(own, value), has_gaps=own != sp.true)
