"""Formulas with numbers in place of their names."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from derivations.formula import nodes
from derivations.formula.arrays import is_array
from derivations.formula.evaluate import evaluate
from derivations.model.families import Distribution
from derivations.model.sample import COUNTS, Values
from derivations.typeset.groups import selection
from derivations.typeset.latex.arrays import ArrayPrinter, matrix
from derivations.typeset.latex.notation import Notation
from derivations.typeset.latex.pieces import BREAK, LINE, continued, fraction, unbroken, visible
from derivations.typeset.numerals import DIGITS, as_latex, is_rounded, numeral

WORKING_DIGITS = 6  # enough to follow each line with a calculator
LISTED = 12  # rows or entries that are written out
_GAMMAS = (sp.gamma, sp.loggamma, sp.factorial, sp.binomial, nodes.BetaFunction)


def number(value: Any, digits: int = WORKING_DIGITS) -> str:
    """A number, a vector or a matrix in LaTeX."""
    array = np.squeeze(np.asarray(value, float))
    if array.ndim == 0:
        return r"\text{none}" if np.isnan(array) else as_latex(numeral(float(array), digits))
    if array.ndim == 1:
        return f"({some(array, digits)})" + r"^{\top}"
    if len(array) > LISTED // 2:
        return rf"\text{{a }} {len(array)} \times {array.shape[1]} \text{{ matrix}}"
    return matrix([[number(entry, _in_matrix(entry)) for entry in row] for row in array])


def _in_matrix(entry: float) -> int:
    """Fewer digits, for the width; but 21.025 is not cut, since an inverse would feel it."""
    return DIGITS if np.isnan(entry) or is_rounded(entry, WORKING_DIGITS) else WORKING_DIGITS


def some(values: Any, digits: int = WORKING_DIGITS, most: int = LISTED) -> str:
    shown = [number(value, digits) for value in values[:most]]
    return rf",\, {BREAK}".join(shown + [r"\dots"] * (len(values) > most))


def equals(value: Any, digits: int = WORKING_DIGITS) -> str:
    """`= 0.6`, or `≈ 0.571429`."""
    shown = WORKING_DIGITS if np.squeeze(value).ndim > 1 else digits
    rounded = any(is_rounded(entry, shown) for entry in np.ravel(value) if not np.isnan(entry))
    return f" {BREAK}" + (r"\approx " if rounded else "= ") + number(value, digits)


@dataclass(frozen=True)
class Substitution:
    notation: Notation
    values: Values
    careful: Callable[[sp.Basic], Any] = lambda _: None  # None where it has no better value
    shows_rows: bool = True

    def value(self, formula: sp.Basic | None) -> Any:
        """None for a distribution, or a formula of something that has no value."""
        return evaluate(formula, self.values) if self._is_known(formula) else None

    def precise(self, formula: sp.Basic) -> Any:
        return self.value(formula) if (value := self.careful(formula)) is None else value

    def chain(self, left: str, written: str, formula: sp.Basic, value: Any) -> list[str]:
        """left = formula = the formula with numbers = its value, on two lines if it is long."""
        links = [written]
        if not is_array(formula):
            links.append(self._added_up(formula) or self._with(formula, self._leaves(formula)))
        links = list(dict.fromkeys(link for link in links if unbroken(link) != number(value)))
        if not links:
            return [left + number(value)]
        if links[1:] and visible("".join(links)) > 2 * LINE:
            return [left + links[0], continued(left) + links[1] + equals(value)]
        return [left + f" {BREAK}= ".join(links) + equals(value)]

    def partly(self, formula: sp.Basic) -> str:
        """A distribution, or a function of the unknowns or a new row, with the rest worked out."""
        parts = formula.args[1:] if isinstance(formula, Distribution) else (formula,)
        known = {*filter(self._is_known, filter(is_array, parts)), *self._constants(parts)}
        return self._with(formula, known.union(*map(self._leaves, parts)))

    def _with(self, formula: sp.Basic, parts: Iterable[sp.Basic]) -> str:
        numbers = {part: number(self.precise(part)) for part in parts}
        return ArrayPrinter(self.notation, numbers=numbers)(formula)

    def _added_up(self, formula: sp.Basic) -> str:
        """A mean as a total over n, and a short sum term by term, with the frequencies."""
        if isinstance(formula, nodes.RowMean):
            total = self.value(nodes.RowSum(formula.term))
            return fraction(number(total), number(self.values["n"]))
        if not (isinstance(formula, nodes.RowSum) and self.shows_rows):
            return ""
        when, term = selection(formula)
        columns = (self.value(when), self.value(term), self.values.get(COUNTS, 1))
        picked, terms, counts = np.broadcast_arrays(*map(np.ravel, columns))
        if term == 1 or not 1 < picked.sum() <= LISTED:
            return ""
        texts = [f"({number(term)})" if term < 0 else number(term) for term in terms[picked]]
        if COUNTS in self.values:
            pairs = zip(counts[picked], texts, strict=True)
            texts = [rf"{number(count)} \cdot {text}" for count, text in pairs]
        return f" {BREAK}+ ".join(texts)

    def _is_known(self, formula: sp.Basic | None) -> bool:
        if formula is None or isinstance(formula, Distribution):
            return False
        return all(symbol.name in self.values for symbol in formula.free_symbols)

    def _leaves(self, formula: sp.Basic) -> set[sp.Basic]:
        """The names of numbers, and the numbers that come of all rows or of whole vectors."""
        if is_array(formula):
            return set()
        whole = isinstance(formula, nodes.OverRows | sp.Sum | sp.Product)
        if formula.is_Symbol or whole or any(map(is_array, formula.args)):
            return {formula} if self._is_known(formula) else set()
        return set().union(*map(self._leaves, formula.args))

    def _is_constant(self, part: sp.Basic) -> bool:
        if not (isinstance(part, sp.Expr) and part.free_symbols and self._is_known(part)):
            return False
        powers = [power for power in part.atoms(sp.Pow) if power.exp.free_symbols]
        return not (part.has(*_GAMMAS) or powers) or part in self._leaves(part)

    def _constants(self, formulas: Iterable[sp.Basic]) -> set[sp.Basic]:
        """The largest parts that are numbers with a value. Γ(120) and 7¹²⁰ say more as they are."""
        found = set()
        for formula in (formula for formula in formulas if not is_array(formula)):
            if self._is_constant(formula):
                found.add(formula)
            else:
                found |= self._constants(formula.args)
        return found
