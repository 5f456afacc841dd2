"""Sums over the rows, with a name for each one through which the data meet the unknowns."""

from dataclasses import replace

import sympy as sp

from derivations.formula.arrays import is_array, scaled, times
from derivations.formula.nodes import (
    MatrixRowMean,
    N,
    RowMean,
    RowSum,
    indicated,
    indicator,
)
from derivations.model.ranges import NATURALS, UNIT, Interval
from derivations.symbolic.algebra.conditions import is_whole_number
from derivations.symbolic.algebra.entries import entry_size
from derivations.symbolic.algebra.factoring import pulled_out
from derivations.symbolic.algebra.rewrite import constant_and_terms, separate, termwise
from derivations.symbolic.algebra.signs import Facts
from derivations.symbolic.board import Board
from derivations.symbolic.collect.row import values_in
from derivations.symbolic.records import Step
from derivations.symbolic.unknowns import span_of, symbols

_LETTERS = ("T", "U", "V", "W", "Z")
_MOST_ENDS = 8  # each unknown doubles them; a range that is too wide is safe


class Statistics:
    """Among its columns and unknowns, a vector stands both whole and by its entry's symbol."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.identities: list[Step] = []  # the working by which sums were rewritten
        self.columns = board.facts.entries.with_entries(symbols(board.model.columns))
        self.unknowns = board.facts.entries.with_entries(symbols(board.model.unknowns))

    def of_row(self, expression: sp.Expr) -> bool:
        return expression.has(*self.columns)

    def over_rows(self, row_log: sp.Expr) -> sp.Expr:
        """Σ over rows of a log-density, as Σ η(θ)·T(x) wherever unknowns and data come apart."""
        constant, parts = constant_and_terms(row_log, self.unknowns, self.of_row)
        terms = []
        for function, row in parts.items():
            outside, mixed = function.as_independent(*self.columns, as_Add=False)
            if mixed == 1:
                terms.append(function * self._signed_total(row))
            else:
                for term, factor in separate(row, self.columns).items():
                    terms.append(sp.Mul(outside, factor, RowSum(mixed * term)))
        return sp.Add(*terms, self.total(constant, named=False))

    def total(self, row: sp.Expr, named: bool = True) -> sp.Expr:
        """Σ of an expression of one row, through the sums of its simplest parts."""
        terms = []
        for term, factor in _with_ratios(separate(row, self.columns)).items():
            if term == 1:
                terms.append(termwise(N, factor))
            elif named:
                terms.append(factor * self.sum(term))
            else:
                total = self.board.known_as(RowSum(term)) or RowSum(term)
                terms.append(termwise(total, factor) if factor.has(sp.log) else factor * total)
        return sp.Add(*terms)

    def _signed_total(self, row: sp.Expr) -> sp.Expr:
        """The same, but as one statistic if its parts would hide that it has a sign."""
        total, whole = self.total(row), pulled_out(row)
        if self.board.facts.direction(total) or not (side := self.row_facts().direction(whole)):
            return total
        factor, term = (side * whole).as_independent(*self.columns, as_Add=False)
        return side * factor * self.sum(term)

    def sum(self, term: sp.Expr, wishes: tuple[str, ...] = ()) -> sp.Expr:
        """The name of Σ term, which may be a number or an array, and confined to one group."""
        if not self.of_row(term):
            return times(N, term)
        total = RowSum(term)
        if known := self.board.known_as(total):
            return known
        condition, core = indicated(scaled(term)[0] if is_array(term) else term)
        if core == 1 and not is_array(term):
            return self.count(condition)
        size = None if condition == sp.true else self.count(condition)
        names = self.labelled(wishes or self.wishes(core, size is not None), condition)
        if is_array(term):
            return self.board.name(names, total, group_size=size)
        one, weight = self.range_of(core, given=condition), indicator(condition)
        low, high = (e if e.is_infinite else self.total(weight * e) for e in (one.low, one.high))
        range_ = replace(one, low=low, high=high, discrete=is_whole_number(core))
        symbol = self.board.name(names, total, range_, size)
        if core in (totals := self.board.facts.entries.totals) and entry_size(weight) is None:
            totals[symbol] = self.total(weight * totals[core])
        return symbol

    def count(self, condition: sp.Basic) -> sp.Symbol:
        """The number of rows on which the condition holds, which may be some of one group's."""
        total, size = RowSum(indicator(condition)), entry_size(condition)
        if size is None:
            counts = self.board.facts.piece_counts
            groups = {count: indicated(self.board.meaning(count).term)[0] for count in counts}
            parts = set(sp.And.make_args(condition))
            size = next(
                (n for n, own in groups.items() if set(sp.And.make_args(own)) < parts), None
            )
            wishes = self.labelled(("r", "m", "n_1"), groups.get(size, sp.true))
            range_ = Interval(sp.S.Zero, size or N, True, True, discrete=True)
            return self.board.name(wishes, total, range_, size)
        symbol, entries = self.board.name(["N", "M"], total, NATURALS), self.board.facts.entries
        entries.totals[symbol] = self.total(entries.summed(total.term, size), named=False)
        return symbol

    def count_pieces(self, conditions: list[sp.Basic]) -> None:
        """Name the number of rows in each piece, and note that these add up to n."""
        counts = []
        for place, condition in enumerate(conditions, 1):
            wishes = [f"{letter}_{self.label(condition) or place}" for letter in "nmc"]
            counts.append(self.board.name(wishes, RowSum(indicator(condition)), NATURALS))
        partitions = dict.fromkeys((*self.board.facts.partitions, tuple(counts)))
        self.board.facts = replace(self.board.facts, partitions=tuple(partitions))

    def label(self, condition: sp.Basic) -> str:
        """The values that a condition gives its columns: 01 for a step from state 0 to state 1."""
        values = values_in(condition)
        if not all(value.is_Integer and value >= 0 for value in values.values()):
            return ""
        return "".join(str(values[c]) for c in symbols(self.board.model.columns) if c in values)

    def labelled(self, wishes: tuple[str, ...], condition: sp.Basic) -> list[str]:
        """With the group's label, or else with its place among the pieces."""
        count = self.board.known_as(RowSum(indicator(condition)))
        partitions = self.board.facts.partitions
        places = (str(counts.index(count) + 1) for counts in partitions if count in counts)
        label = self.label(condition) or next(places, "")
        return [f"{wish}_{label}" if label else wish for wish in wishes]

    def mean(self, term: sp.Expr) -> sp.Symbol:
        wishes = [f"{self.letter(term)}_bar", "z_bar", "u_bar"]
        if is_array(term):
            return self.board.name(wishes, MatrixRowMean(term))
        return self.board.name(wishes, RowMean(term), self.range_of(term, self.columns))

    def letter(self, term: sp.Expr) -> str:
        """What stands for a term in the name of its statistic."""
        if term not in self.columns:
            taken = {column.name for column in self.board.model.columns}
            return next((letter for letter in "yzu" if letter not in taken), "h")
        column = self.board.model[term.name]
        return f"{column.source}_prev" if column.lag else column.name

    def range_of(
        self, term: sp.Expr, also_free_of: set[sp.Symbol] | None = None, given: sp.Basic = sp.true
    ) -> Interval:
        """Ends that one row's value cannot pass, whatever the unknowns are."""
        if indicated(term)[1] == 1 and term != 1:
            return UNIT
        facts = self.row_facts().given(given)
        hidden = self.unknowns | (also_free_of or term.free_symbols & self.columns)
        candidates = [
            end for end in self._ends(term, facts) if not end.has(*hidden) and end.is_finite
        ]
        low = next((end for end in candidates if facts.nonnegative(term - end)), -sp.oo)
        high = next((end for end in candidates if facts.nonnegative(end - term)), sp.oo)
        reached = [end.is_finite and 0 in facts.signs(term - end) for end in (low, high)]
        return Interval(low, high, bool(reached[0]), bool(reached[1]))

    def row_facts(self) -> Facts:
        """The unknowns' own ends count here: data may be drawn at one of them."""
        facts = self.board.facts
        for unknown in self.board.model.unknowns:
            if span := span_of(unknown.range):
                facts = facts.where(facts.entries.number(unknown.symbol), span)
        return facts

    def _ends(self, term: sp.Expr, facts: Facts) -> list[sp.Expr]:
        """The term at the ends of its column's range, and of the ranges that those depend on."""
        found, moving = [], term.free_symbols & self.columns
        if len(moving) == 1 and moving <= set(facts.ranges):
            waiting = [(term, *moving)]
            for value, symbol in waiting:
                for end in (facts.ranges[symbol].low, facts.ranges[symbol].high):
                    at_end = value.xreplace({symbol: end})
                    unknowns = at_end.free_symbols & self.unknowns & set(facts.ranges)
                    if unknowns and len(waiting) < _MOST_ENDS:
                        waiting.append((at_end, min(unknowns, key=str)))
                    found.append(at_end)
        return [*found, sp.S.Zero]

    def wishes(self, term: sp.Expr, in_group: bool = False) -> tuple[str, ...]:
        if not term.is_Symbol:
            return ("S", *_LETTERS) if term.is_Pow and term.exp == 2 else _LETTERS
        facts = self.board.facts
        if term in facts.entries.totals:
            return ("N", "C")
        if not self.is_the_response(term):
            letter = self.letter(term)  # the group's label takes the subscript: T₀ for Σ t
            return (letter.upper(),) * (in_group and len(letter) == 1) + (f"S_{letter}",)
        range_ = facts.ranges[term]
        return ("k", "S", "T") if range_.discrete and range_.high != sp.oo else ("S", "T", "U")

    def is_the_response(self, column: sp.Symbol) -> bool:
        """Whether it is the only observed column, but for those that give the class."""
        classes = sp.Tuple(*map(self.board.meaning, self.board.facts.piece_counts))
        others = [x for x in self.board.model.observed if x.name != column.name]
        observed = len(others) < len(self.board.model.observed)
        return observed and all(classes.has(x.symbol) for x in others)


def _with_ratios(parts: dict[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
    """c·log x - c·log m as c·log(x/m)."""
    logs = [term for term in parts if isinstance(term, sp.log)]
    if len(logs) != 1 or set(parts) != {logs[0], 1}:
        return parts
    start = -parts[sp.S.One] / parts[logs[0]]
    if not isinstance(start, sp.log):
        return parts
    return {sp.log(logs[0].args[0] / start.args[0]): parts[logs[0]]}
