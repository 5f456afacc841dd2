"""Statistics of the rows in LaTeX: sums, counts, extremes and medians, of all rows or a group."""

from dataclasses import replace

import sympy as sp

from derivations.formula import nodes
from derivations.formula.nodes import names_in
from derivations.typeset.groups import by_group, selection
from derivations.typeset.latex.pieces import BREAK, bracketed
from derivations.typeset.latex.printer import Printer


class RowPrinter(Printer):
    def write(self, value: sp.Basic) -> str:
        return self._rows(value) if isinstance(value, nodes.OverRows) else super().write(value)

    def _rows(self, value: nodes.OverRows) -> str:
        inner, term = replace(self.over_rows(), numbers={}), value.term
        if self._is_bar(value):
            return self.notation.glyph(term).suffixed("bar").latex()
        if value.word == "mean":
            return self.mean_of(nodes.RowSum(term))
        if value.word in ("sum", "prod", "min", "max"):
            return self.over_selected(value)
        side = value.word.removeprefix("median").lstrip("_")
        name = rf"\operatorname{{{side}\,median}}" if side else r"\operatorname{median}"
        if term.is_Symbol:
            return name + bracketed(self.notation.glyph(term).latex())
        return f"{name}_{{{inner.row}}}{bracketed(inner(term))}"

    def mean_of(self, total: sp.Basic) -> str:
        """After a slash, a sum would be read as part of the divisor."""
        share = self.over([], [nodes.N])
        return f"{bracketed(share) if self.small else share} {self(total)}"

    def over_selected(self, statistic: sp.Basic) -> str:
        """A sum, product or extreme over the rows; a condition that picks rows stands below it."""
        inner = replace(self.over_rows(), numbers={})
        operator, (when, term) = "\\" + statistic.word, selection(statistic)
        groups = by_group(term, self.notation.flags) if statistic.word == "prod" else []
        if groups and when == sp.true and names_in(groups[0][1]) <= self.notation.columns:
            products = (statistic.func(nodes.Where(rows, each, sp.S.One)) for each, rows in groups)
            texts = (self.over_selected(one) for one in products if selection(one)[1] != 1)
            return f" {BREAK}".join(map(bracketed, texts) if term.has(sp.Product) else texts)
        if when == sp.true and statistic.word in ("sum", "prod"):
            return inner.big(operator, inner.row, "n", term)
        picked = ", ".join(map(inner.script, self.notation.order.sorted(sp.And.make_args(when))))
        if nodes.is_count(statistic):
            return r"\#" + bracketed(f"{inner.row} : {picked}", r"\{", r"\}")
        rows = inner.row if when == sp.true else rf"{inner.row} :\, {picked}"
        return f"{operator}_{{{rows}}} {inner.operand(term)}"
