"""Normal rows whose mean is linear in some unknowns, the locations; any other sets the spread."""

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derivations.derive.algebra import NoRule
from derivations.derive.arrays.calculus import gradient, substitute
from derivations.derive.arrays.conditions import all_of, denied
from derivations.derive.arrays.densities import symbols
from derivations.derive.arrays.elimination import Eliminated, back_substituted, eliminate
from derivations.derive.arrays.lines import write_information, write_likelihood
from derivations.derive.arrays.spread import Spread, peak, spread_of
from derivations.derive.arrays.squares import Quadratic, is_free, squares_of
from derivations.derive.arrays.summaries import NOT_NEGATIVE, summarised
from derivations.derive.board import Board
from derivations.derive.records import Case, say
from derivations.model.arrays import Beside, Rank, is_array, times
from derivations.model.targets import Target

NOT_UNIQUE = say(
    "The covariates are linearly dependent, as they always are with fewer rows than "
    "coefficients, so many coefficient vectors fit equally well."
)


class NormalRows:
    """The likelihood as squares, and its maximum; `row` is the log-density of a row."""

    def __init__(self, board: Board, row: sp.Expr) -> None:
        model, self.board, self.row_log = board.model, board, row
        free = [unknown.symbol for unknown in model.unknowns if is_free(unknown)]
        self.row = squares_of(board, row, free)
        inside = [u for u in model.unknowns if self.row.holding(u.symbol)]
        # A lone intercept goes first, which is the textbook's centring.
        self.locations = sorted(symbols(inside), key=is_array)
        self.spreads = [unknown for unknown in model.unknowns if unknown not in inside]
        if not (all(map(is_free, inside)) and self.row.is_quadratic_in(*self.locations)):
            raise NoRule
        self.summed, self._reason = summarised(board, self.row, self.locations)
        self.log = self.summed.value
        self.residual_sums: list[sp.Symbol] = []
        self.scale = self.row.squares[0].weight.as_independent(
            *symbols(model.columns), as_Add=False
        )[0]

    def write_likelihood(self) -> None:
        board = self.board
        write_likelihood(board, self.row_log, self.summed.value, self._reason)
        found = eliminate(board, self.summed, self.locations, self.scale)
        with board.section("mle"):
            self.write_centres("mle", self.summed, found)
            profile = self._with_residual_sum(found.remainder)
            with suppress(NoRule):
                self.write_peak("mle", self.summed, found, profile.value)
        with board.section("information"), suppress(NoRule):
            self._write_information()

    def _with_residual_sum(self, remainder: Quadratic) -> Quadratic:
        if not (remainder.squares and self.spreads):
            return remainder
        total = sp.Add(*(square.value / self.scale for square in remainder.squares))
        if total.has(*symbols(self.spreads)):
            return remainder
        name = self.board.name(["RSS"], total, NOT_NEGATIVE)
        self.residual_sums.append(name)
        return Quadratic(rest=remainder.rest - self.scale * name / 2)

    def write_centres(self, kind: str, objective: Quadratic, found: Eliminated) -> None:
        """The locations' estimates, from the equations that are linear in them."""
        board, prefix = self.board, "posterior_" * (kind == "map")
        for normal in found.plain:
            name, unknown = str(normal.unknown), normal.unknown
            score = gradient(objective.value, unknown)
            reason = say("Differentiate by {}.", unknown)
            board.step(reason, Target(f"{prefix}score", name), score)
            reason = say("Differentiate again: the objective is concave in {}.", unknown)
            bend = gradient(score, unknown)
            board.step(reason, Target(f"{prefix}curvature", name), bend, sign="<=")
            earlier = found.plain[: found.plain.index(normal)]
            zero = "Set the derivative to zero" + ", with {} at its best value" * bool(earlier)
            reason = say(f"{zero}.", *[other.unknown for other in earlier[-1:]])
            if is_array(normal.core):
                equation = sp.Eq(times(normal.core, unknown), normal.pull, evaluate=False)
                board.step(reason, Target(kind, name), equation, given=found.unique)
                reason = say("Solve these linear equations.")
            board.step(reason, Target(kind, name), normal.centre, given=found.unique)

    def write_peak(
        self, kind: str, objective: Quadratic, found: Eliminated, profile: sp.Expr
    ) -> None:
        """The spread's estimate, with the locations at theirs, and the verdict on all of them."""
        board, centres = self.board, back_substituted(found.normals)
        if self.spreads[1:] or any(
            centre.has(*symbols(self.spreads)) for centre in centres.values()
        ):
            raise NoRule
        values = {plain.unknown: substitute(plain.centre, centres) for plain in found.plain}
        cases = [Case(sp.true, None)]
        if self.spreads:
            (unknown,) = self.spreads
            spread = spread_of(profile, unknown)
            cases = peak(board, spread)
            values[unknown.symbol] = spread.at(spread.count)
            given = all_of(board, found.unique, cases[0].when)
            self._write_spread(kind, spread_of(objective.value, unknown), values, given)
        for symbol, value in values.items():
            known = [
                replace(
                    case,
                    when=all_of(board, found.unique, case.when),
                    value=value if case.status == "unique" else None,
                )
                for case in cases
            ]
            singular = self._singular(found, cases)
            board.conclude(Target(kind, str(symbol)), *known, *singular)

    def _write_spread(
        self, kind: str, full: Spread, values: dict[sp.Expr, sp.Expr], given: sp.Basic
    ) -> None:
        unknown, prefix = full.unknown, "posterior_" * (kind == "map")
        reason = say("Differentiate by {}.", unknown)
        self.board.step(reason, Target(f"{prefix}score", str(unknown)), full.score)
        where = ", with the mean at its best value" * bool(self.locations)
        reason = say(
            f"Set this to zero{where}. It is the global maximum, because the objective is concave "
            "in the precision."
        )
        self.board.step(reason, Target(kind, str(unknown)), values[unknown], given=given)

    def _singular(self, found: Eliminated, cases: list[Case]) -> list[Case]:
        """A singular design leaves a plateau, unless a perfect fit makes the density unbounded."""
        if not (isinstance(found.unique, sp.Eq) and isinstance(found.unique.lhs, Rank)):
            return []
        design, singular = found.unique.lhs.args[0], denied(found.unique)
        if cases[0].when == sp.true:
            return [Case(singular, None, "interval", note=NOT_UNIQUE)]
        fitted = [s for s in self.summed.squares if s.residual.has(design)]
        if len(cases) != 2 or len(fitted) != 1 or len(found.remainder.squares) > 1:
            return []
        target = substitute(fitted[0].residual, {design: sp.ZeroMatrix(*design.shape)})
        perfect = sp.Eq(Rank(Beside(design, target)), Rank(design), evaluate=False)
        return [
            Case(perfect, None, "unbounded", note=cases[1].note),
            Case(singular, None, "interval", note=NOT_UNIQUE),
        ]

    def _write_information(self) -> None:
        for location in self.locations:
            bend = gradient(gradient(self.row.value, location), location)
            reason = say(
                "The Fisher information is minus the expected second derivative for one "
                "observation, and here that is not random."
            )
            write_information(self.board, location, times(-1, bend), reason)
        for unknown in self.spreads:
            if not is_array(unknown.symbol):
                spread = spread_of(self.row.value, unknown)
                reason = say("For {}, a square is expected to equal its variance.", unknown.symbol)
                value = spread.count / 2 * (spread.power / unknown.symbol) ** 2
                write_information(self.board, unknown.symbol, value, reason)
