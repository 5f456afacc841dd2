"""The probability that one row lies above a point."""

import sympy as sp

from derivations.model.model import Variable
from derivations.model.ranges import Interval
from derivations.symbolic.algebra.calculus import substitute
from derivations.symbolic.algebra.logs import (
    exp_of,
    gathered,
    log_of,
    split_logs,
    with_gammas_cancelled,
)
from derivations.symbolic.algebra.rewrite import separate
from derivations.symbolic.algebra.signs import inside
from derivations.symbolic.board import Board
from derivations.symbolic.collect.row import Piece, values_in
from derivations.symbolic.integrate.kernels import recognise_number
from derivations.symbolic.no_rule import NoRule


def log_tail(board: Board, column: Variable, piece: Piece) -> sp.Expr:
    """log P(X > x)."""
    named, row_log = board.model.named_likelihoods.get(column.name), piece.log
    if named is not None and named.family.survival:
        survival = named.formula(named.family.survival, column.symbol)
        if not (survival := substitute(survival, values_in(piece.when))).has(sp.Piecewise):
            return log_of(survival, board.facts)
    if column.span.discrete:
        step = separate(row_log, {column.symbol})
        if set(step) - {1} != {column.symbol} or column.span.high != sp.oo:
            raise NoRule("its tail has no formula")
        ratio = exp_of(step[column.symbol])  # the tail is a geometric series
        return gathered(row_log + log_of(ratio / (1 - ratio), board.facts), board.facts)
    other = sp.Dummy(positive=column.symbol.is_nonnegative or None, real=True)
    facts = board.facts.where(column.symbol, inside(column.span))
    span = Interval(column.symbol, column.span.high, False, False)
    law = recognise_number(row_log.xreplace({column.symbol: other}), other, span, facts)
    return gathered(split_logs(with_gammas_cancelled(law.log_integral), facts), facts)
