"""Sums of squares split about their centre: Σ(x - μ)² = Σ(x - x̄)² + n(x̄ - μ)².

With several unknowns in the square the split is repeated, one column at a time, and a vector of
covariates is stacked into a matrix. This is the textbook form, and it keeps its digits on data
far from zero, where Σx² - n·x̄² loses them all.
"""

from dataclasses import dataclass, field, replace

import sympy as sp

from derivations.formula.arrays import (
    dot,
    is_array,
    is_zero,
    minus,
    over,
    plus,
    scaled,
    summands,
    times,
    trace,
    transpose,
)
from derivations.formula.nodes import (
    Diagonal,
    MatrixWhere,
    N,
    RowSum,
    Stacked,
    Terms,
    indicated,
    indicator,
)
from derivations.model.ranges import REALS
from derivations.symbolic.algebra.calculus import gradient, substitute, zero_like
from derivations.symbolic.algebra.entries import entry_size
from derivations.symbolic.algebra.rewrite import constant_and_terms, separate
from derivations.symbolic.algebra.squares import Square, as_square, inner
from derivations.symbolic.collect.statistics import Statistics
from derivations.symbolic.no_rule import NoRule
from derivations.symbolic.records import Step, say
from derivations.symbolic.unknowns import symbols

Regressor = tuple[sp.Expr, sp.Expr]  # a function of the unknowns, and the column that it multiplies


def summed_square(term: sp.Expr, statistics: Statistics) -> sp.Expr | None:
    """Σ over rows of c(θ)·w(row)·rᵀMr with r = a(row) + Σ g(θ)·b(row); None for any other term."""
    unknowns, of_row = statistics.unknowns, statistics.of_row
    found = [
        (factor, square)
        for factor in sp.Mul.make_args(term)
        if of_row(factor) and factor.has(*unknowns) and (square := as_square(factor))
        if square.residual.is_Add or is_array(square.residual)
    ]
    if len(found) != 1:
        return None
    ((factor, square),) = found
    scale, weight = (term / factor * square.weight).as_independent(
        *statistics.columns, as_Add=False
    )
    base, several = square.residual, len(scale.free_symbols & unknowns) > 1
    for unknown in sorted(base.free_symbols & scale.free_symbols & unknowns, key=str):
        if several and not is_array(base) and not (scale * unknown**2).has(unknown):
            base, scale = base / unknown, scale * unknown**2  # (x - μ)²/μ² is (x/μ - 1)²
    try:
        response, regressors = _linear_parts(base, statistics)
    except NoRule:
        return None
    functions = sp.Tuple(*(function for function, _ in regressors))
    if weight.has(*unknowns) or of_row(sp.Tuple(functions, square.metric)):
        return None
    if scale.has(*functions.free_symbols & unknowns):
        return None
    vectors = any(is_array(column) for _, column in regressors)
    if vectors and entry_size(term) is not None:
        raise NoRule("a regression has a coefficient for each group")
    rows = _Rows(statistics, weight, square.metric)
    terms = rows.split(response, regressors)
    lines = rows.working(Square(weight, base, square.metric), terms)
    if lines and any(old.reason == lines[0].reason for old in statistics.identities):
        lines = [replace(lines[0], reason=say("Likewise."))]
    statistics.identities += lines
    return sp.Add(*(scale * term for term in terms))


def _linear_parts(residual: sp.Expr, statistics: Statistics) -> tuple[sp.Expr, list[Regressor]]:
    unknowns = statistics.unknowns
    if is_array(residual):
        moving, fixed = sp.sift(summands(residual), lambda term: term.has(*unknowns), binary=True)
        pairs = []
        for number, core in map(scaled, moving):
            column, factor = number.as_independent(*unknowns, as_Add=False)
            pairs.append((times(factor, core), column))
        return plus(zero_like(residual), *fixed), pairs
    vectors = sorted(filter(is_array, residual.free_symbols & unknowns), key=str)
    pairs = [(vector, gradient(residual, vector)) for vector in vectors]
    if any(column.has(*unknowns) for _, column in pairs):
        raise NoRule
    at_zero = substitute(residual, {u: zero_like(u) for u in vectors})
    response, parts = constant_and_terms(at_zero, unknowns)
    return response, [*parts.items(), *pairs]


def _applied(function: sp.Expr, column: sp.Expr) -> sp.Expr:
    return dot(column, function) if is_array(column) else times(column, function)


@dataclass(frozen=True)
class _Rows:
    """The rows of one sum Σ weight·rᵀ·metric·r."""

    statistics: Statistics
    weight: sp.Expr
    metric: sp.Expr
    cross_terms: list[sp.Expr] = field(default_factory=list)  # of each split; all are zero

    def working(self, square: Square, terms: list[sp.Expr]) -> list[Step]:
        total, value = RowSum(square.value), sp.Add(*terms)
        if not self.cross_terms:
            return []
        centre, vanish = "mean", "The deviations add up to zero, so the last term vanishes."
        if square.residual.has(*symbols(self.statistics.board.model.covariates)):
            centre, vanish = "least-squares fit", "The fit is what makes each cross term zero."
        why = say(f"To see why, add and subtract the {centre}, and multiply out. {vanish}")
        rotate = " A number is its own trace, whose factors may be rotated." * value.has(sp.Trace)
        return [
            Step(
                say(f"Split the sum of squares about the {centre}.{rotate}"),
                None,
                value,
                left=total,
            ),
            Step(why, None, Terms(value, *self.cross_terms), left=total, routine=True),
        ]

    def split(self, response: sp.Expr, rest: list[Regressor], first: bool = True) -> list[sp.Expr]:
        """The terms of the sum for r = response + Σ g·b, with the pairs (g, b) in `rest`."""
        statistics = self.statistics
        rest = sorted(rest, key=lambda pair: (is_array(pair[1]), statistics.of_row(pair[1])))
        if not rest:
            return [self._scatter(response)]
        if is_array(rest[0][1]):
            return [self._stacked(response, rest, "" if first else "_c")]
        (function, column), *others = rest
        factor, column = self._row_part(column)
        label = self._label(column)
        plain = label and indicated(self.weight)[1] == 1
        wishes = (f"S_{label}{label}", "U") if plain else ("W", "U")
        norm = statistics.sum(self.weight * column**2, wishes)

        # A lone slope is named as the estimate that it is, unless a posterior needs that name.
        unknown, is_alone = -factor * function, first and not others and self.weight == 1
        is_estimate = is_alone and unknown.is_Symbol and response.is_Symbol
        estimate = [f"{unknown}_hat"] if is_estimate and not statistics.board.model.priors else []

        def along(row: sp.Expr) -> sp.Expr:
            return self._projection(row, column, norm, *estimate)

        def across(row: sp.Expr) -> sp.Expr:
            return minus(row, times(column, along(row)))

        fitted = (_applied(g, along(b)) for g, b in others)
        centre = plus(along(response), times(factor, function), *fitted)
        left = [(g, b) for g, row in others if not is_zero(b := across(row))]
        residual = plus(across(response), *(_applied(g, b) for g, b in left))
        if not is_zero(residual):
            deviations = RowSum(times(self.weight, column, residual))
            self.cross_terms.append(2 * inner(deviations, times(self.metric, centre)))
        return [Square(norm, centre, self.metric).value, *self.split(across(response), left, False)]

    def _scatter(self, residual: sp.Expr) -> sp.Expr:
        """A number is its own trace, and the factors of a trace may be rotated."""
        factor, row = self._row_part(residual)
        if is_zero(residual):
            return sp.S.Zero
        if not is_array(self.metric):
            return factor**2 * self.statistics.sum(Square(self.weight, row).value, ("S", "R", "Q"))
        scatter = self.statistics.sum(times(self.weight, row, transpose(row)), ("S", "C"))
        return factor**2 * trace(times(self.metric, scatter))

    def _stacked(self, response: sp.Expr, regressors: list[Regressor], mark: str) -> sp.Expr:
        """A row outside the group is stacked as zeros."""
        condition, weight = indicated(self.weight)

        def stacked(term: sp.Expr, letters: str) -> sp.Expr:
            factor, row = self._row_part(term)
            rows = Stacked(times(indicator(condition), row))
            if rows.args[0] in self.statistics.columns:
                return times(factor, rows)
            wishes = self.statistics.labelled(tuple(x + mark for x in letters), condition)
            return times(factor, self.statistics.board.name(wishes, rows))

        fitted = (times(stacked(column, "XZ"), vector) for vector, column in regressors)
        weights = sp.S.One if weight == 1 else Diagonal(Stacked(weight))
        return Square(sp.S.One, plus(stacked(response, "yz"), *fitted), weights).value

    def _projection(self, row: sp.Expr, column: sp.Expr, norm: sp.Expr, *estimate: str) -> sp.Expr:
        """Σ w·row·column / Σ w·column², by name."""
        statistics, weight = self.statistics, self.weight
        if not statistics.of_row(ratio := over(row, column)):
            return ratio
        if column == 1 and len(parts := self._parts(row)) > 1 and (norm == N or is_array(row)):
            return plus(*(self._projection(part, column, norm) for part in parts))
        factor, core = self._row_part(row)
        if norm == N:
            return times(factor, statistics.mean(times(weight, column, core)))
        if not statistics.of_row(product := times(weight, column, row)):
            return over(product, statistics.mean(weight * column**2))
        condition, own = indicated(weight)
        labels = self._label(column) + self._label(core)
        total, board = times(weight, column, core), statistics.board
        if own == 1 and column == 1:
            cross = RowSum(total)
        else:
            cross = statistics.sum(total, (f"S_{labels}" if own == 1 else "T", "V"))
        ratio = over(cross, norm)
        if not board.facts.positive(norm) and is_array(ratio):
            ratio = MatrixWhere(norm > 0, ratio, zero_like(ratio))
        elif not board.facts.positive(norm):
            ratio = sp.Piecewise((ratio, norm > 0), (0, True))
        wishes = (
            (*estimate, "b", "c", "h")
            if column != 1
            else (f"{statistics.letter(core)}_{'bar' if own == 1 else 'w'}",)
        )
        slope = board.name(statistics.labelled(wishes, condition), ratio, REALS)
        if column != 1 and not is_array(slope):
            # slope·norm = cross even at norm = 0
            board.facts = replace(board.facts, ranges={**board.facts.ranges, slope: cross / norm})
        return times(factor, slope)

    def _parts(self, row: sp.Expr) -> list[sp.Expr]:
        if is_array(row):
            return list(summands(row))
        return [c * term for term, c in separate(row, self.statistics.columns).items()]

    def _row_part(self, value: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """A factor that is the same on all rows, and the rest, with its column counted positive."""
        columns = self.statistics.columns
        if is_array(value):
            number, core = scaled(value)
            factor, own = number.as_independent(*columns, as_Add=False)
            moving = [scaled(term)[0] for term in summands(core) if term.has(*columns)]
            side = -1 if moving and all(c.could_extract_minus_sign() for c in moving) else 1
            return side * factor, times(own, times(side, core))
        factor, row = value.as_independent(*columns, as_Add=False)
        leading = constant_and_terms(row, columns)[1].values()
        if leading and all(c.could_extract_minus_sign() for c in leading):
            return -factor, -row
        return factor, row

    def _label(self, row: sp.Expr) -> str:
        """The column's letter, as in S_xy. In a chain it is the lag, as in S_10."""
        model = self.statistics.board.model
        columns = (model[symbol.name] for symbol in row.free_symbols & self.statistics.columns)
        labels = (str(c.lag) if c.lag or c.name in self._chained else c.name[0] for c in columns)
        return max(labels, default="")

    @property
    def _chained(self) -> set[str]:
        return {column.source for column in self.statistics.board.model.covariates}
