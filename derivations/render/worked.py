"""A worked example: the numbers put into each formula, line by line."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import sympy as sp

from derivations.derive.records import Case, Definition, Result
from derivations.errors import InputError
from derivations.fit.estimates import Fit
from derivations.model import nodes
from derivations.model.arrays import is_array
from derivations.model.evaluate import evaluate
from derivations.model.families import Distribution
from derivations.model.targets import Target
from derivations.render import results
from derivations.render.latex_arrays import ArrayPrinter, matrix
from derivations.render.numerals import as_latex, is_rounded, numeral
from derivations.render.steps import Line
from derivations.render.tex import BREAK, fraction, unbroken
from derivations.render.words import Math, Words, words
from derivations.render.writer import Writer

DIGITS = 6  # enough to follow each line with a calculator
LISTED = 12  # rows or entries that are written out
_WITH_PRIOR = ("map", "posterior", "posterior_mean", "posterior_var")


def number(value: Any, digits: int = DIGITS) -> str:
    """A number, a vector or a matrix in LaTeX."""
    array = np.squeeze(np.asarray(value, float))
    if array.ndim == 0:
        return as_latex(numeral(float(array), digits))
    if array.ndim == 1:
        return f"({_some(array, digits)})" + r"^{\top}"
    if len(array) > LISTED // 2:
        return rf"\text{{a }} {len(array)} \times {array.shape[1]} \text{{ matrix}}"
    return matrix([[number(entry, min(digits, 4)) for entry in row] for row in array])


def _some(values: Any, digits: int = DIGITS, most: int = LISTED) -> str:
    shown = [number(value, digits) for value in values[:most]]
    return rf",\, {BREAK}".join(shown + [r"\dots"] * (len(values) > most))


def _equals(value: Any, digits: int = DIGITS) -> str:
    shown = min(digits, 4) if np.squeeze(value).ndim > 1 else digits
    rounded = any(is_rounded(entry, shown) for entry in np.ravel(value))
    return f" {BREAK}" + (r"\approx " if rounded else "= ") + number(value, digits)


class Example:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.derivation = fit, fit.verified.derivation
        self.writer = Writer(self.derivation)

    def lines(self, targets: Iterable[Target] = ()) -> list[Line]:
        """Those of the targets and of what they rest on; by default the whole example."""
        chosen = list(targets) or self._all_targets()
        cases = [case for target in chosen if (case := self.case(target))]
        values = [case.value for case in cases if case.value is not None]
        values += [part for case in cases for part in (case.when, *(case.ends or ()))]
        definitions = results.definitions_in(self.derivation, values)
        named = [Math(self._definition(definition)) for definition in definitions]
        lines = [
            *self._given(),
            *[Line(words("Work out what the formulas use"), (*named,))] * bool(named),
        ]
        for target in chosen:
            line = self._result(target)
            if line is None and targets:
                raise InputError(
                    f"{target} has no value for these data. {' '.join(self.fit.notes)}"
                )
            lines += [line] if line else []
        return lines if targets else lines + list(self._intervals())

    def case(self, target: Target) -> Case | None:
        """The case of a closed form that applies to these numbers."""
        result = self.derivation.results.get(target)
        for case in result.cases if result else ():
            if self._is_known(case.when) and np.all(evaluate(case.when, self.fit.values)):
                return case
        return None

    def with_numbers(self, member: Distribution) -> str:
        """Beta(9, 7)."""
        return self._substituted(member, member.args[1:])

    def _all_targets(self) -> list[Target]:
        model = self.fit.model
        if not self.fit.proper:
            kinds = ("mle", "map") if model.priors else ("mle",)
            return [Target(kind, unknown.name) for kind in kinds for unknown in model.unknowns]
        kinds = ("mle", *_WITH_PRIOR)
        each = [Target(kind, unknown.name) for kind in kinds for unknown in model.unknowns]
        return each + [Target("predictive"), Target("log_evidence")]

    def _given(self) -> Iterator[Line]:
        sample, latex = self.fit.sample, self.writer.latex
        data = [f"n = {number(sample.n)}"]
        for column in self.fit.model.columns:
            rows = sample.columns[column.name]
            shown = _some(rows, most=LISTED // 4 if is_array(column.symbol) else LISTED)
            data.append(f"{latex(column.name)} = {shown}")
        if sample.counts is not None:
            data.append(rf"\text{{with frequencies }} {_some(sample.counts)}")
        yield Line(words("The data"), tuple(map(Math, data)))
        known = [
            f"{latex(v.name)} = {number(sample.known[v.name])}"
            for v in self.fit.model.known
            if v.name in sample.known
        ]
        if known:
            yield Line(words("The known values"), (Math(rf",\quad {BREAK}".join(known)),))

    def _definition(self, definition: Definition) -> str:
        value = self.fit.values[definition.symbol.name]
        left = f"{self.writer.latex(definition.symbol)} = "
        return self._chain(left, definition.value, value, self.writer.meaning(definition))

    def _result(self, target: Target) -> Line | None:
        title, case = results.title(self.writer, target), self.case(target)
        value = self._value(target)
        if case and case.status != "unique":
            return self._verdict(target, case, title)
        if case and value is not None and self._is_known(case.value):
            left = self.writer.left(target, case.value)
            return Line(
                self._with_condition(title, case), (Math(self._chain(left, case.value, value)),)
            )
        if value is not None:
            note = "" if case else ", found numerically"
            if target.kind not in ("mle", "map") and "Laplace" in self.fit.posterior_method:
                note = ", by the Laplace approximation"
            return Line(words(title, note), (Math(self.writer.latex(target) + _equals(value)),))
        if case and case.value is not None:
            return Line(title, (Math(self._function(self.derivation.results[target], case)),))
        if target.kind in ("mle", "map") and (estimate := getattr(self.fit, target.kind)):
            points = [point[target.unknown] for point in estimate.values]
            found = rf"{self.writer.latex(target.unknown)} = {_some(points)}"
            return Line(words(title, ". ", estimate.reason), (Math(found),) * bool(points))
        return None

    def _function(self, result: Result, case: Case) -> str:
        """A distribution, or a formula of the unknowns or a new row, with the rest put in."""
        value = case.value
        parts = value.args[1:] if isinstance(value, Distribution) else (value,)
        numbers = self._constants(parts).union(
            filter(self._is_known, parts), *map(self._leaves, parts)
        )
        left = self.writer.left(result.target, value)
        support = self.writer.proviso(result.support, "for")
        return left + self._substituted(value, numbers) + support

    def _verdict(self, target: Target, case: Case, title: Words) -> Line:
        said = results.verdict(self.writer, target, case)
        ends = [
            self._chain("", end, evaluate(end, self.fit.values))
            for end in case.ends or ()
            if self._is_known(end)
        ]
        return Line(words(title, ": ", said), tuple(map(Math, ends)))

    def _with_condition(self, title: Words, case: Case) -> Words:
        if case.when == sp.true:
            return title
        return words(title, ", since ", Math(self.writer.small(case.when)))

    def _value(self, target: Target) -> Any:
        """The fit's own number, which is computed with more care than a formula as written."""
        if target.kind in ("mle", "map"):
            estimate = getattr(self.fit, target.kind)
            return estimate.point[target.unknown] if estimate and estimate.point else None
        unknown = self.fit.model[target.unknown].symbol if target.unknown else None
        if is_array(unknown) and target.kind in ("posterior_var", "fisher", "mle_var"):
            case = self.case(target)  # a whole matrix, of which the fit has only the diagonal
            return (
                evaluate(case.value, self.fit.values)
                if case and self._is_known(case.value)
                else None
            )
        if target.kind in ("posterior_mean", "posterior_var", "fisher", "mle_bias", "mle_var"):
            return getattr(self.fit, target.kind).get(target.unknown)
        return self.fit.log_evidence if target.kind == "log_evidence" else None

    def _intervals(self) -> Iterator[Line]:
        for unknown in self.fit.model.unknowns:
            name, symbol = unknown.name, self.writer.latex(unknown.name)
            if (error := self.fit.standard_error.get(name)) is not None:
                left = rf"\operatorname{{se}}({self.writer.latex(Target('mle', name))})"
                reason = words("Standard error, from the observed information")
                yield Line(reason, (Math(left + _equals(error, 4)),))
            ends = self.fit.credible_interval.get(name) if self.fit.model.priors else None
            if ends and not is_array(unknown.symbol):
                low, high = (number(end, 4) for end in ends)
                line = rf"{low} \le {symbol} \le {high}"
                yield Line(words("Central 95% credible interval"), (Math(line),))

    def _chain(self, left: str, formula: sp.Basic, value: Any, written: str = "") -> str:
        """formula = the formula with numbers = its value; a link that says nothing is left out."""
        links = [written or self.writer.printer(formula)]
        if not is_array(formula):
            links.append(
                self._added_up(formula) or self._substituted(formula, self._leaves(formula))
            )
        shown = list(dict.fromkeys(link for link in links if unbroken(link) != number(value)))
        if not shown:
            return left + number(value)
        return left + f" {BREAK}= ".join(shown) + _equals(value)

    def _added_up(self, formula: sp.Basic) -> str:
        """The terms of a short sum over rows, each with its frequency."""
        if isinstance(formula, nodes.RowMean):
            total = evaluate(nodes.RowSum(formula.term), self.fit.values)
            return fraction(number(total), number(self.fit.n))
        if not isinstance(formula, nodes.RowSum) or isinstance(formula.term, nodes.Where):
            return ""
        terms, counts = np.ravel(evaluate(formula.term, self.fit.values)), self.fit.sample.counts
        if not 1 < len(terms) <= LISTED:
            return ""
        texts = [f"({number(term)})" if term < 0 else number(term) for term in terms]
        if counts is not None:
            texts = [
                rf"{number(count)} \cdot {text}" for count, text in zip(counts, texts, strict=True)
            ]
        return f" {BREAK}+ ".join(texts)

    def _substituted(self, formula: sp.Basic, parts: Iterable[sp.Basic]) -> str:
        numbers = {part: number(evaluate(part, self.fit.values)) for part in parts}
        return ArrayPrinter(self.writer.notation, numbers=numbers)(formula)

    def _is_known(self, formula: sp.Basic | None) -> bool:
        if formula is None or isinstance(formula, Distribution):
            return False
        return all(symbol.name in self.fit.values for symbol in formula.free_symbols)

    def _leaves(self, formula: sp.Basic) -> set[sp.Basic]:
        """The names of numbers, and the numbers that come of all rows or of whole vectors."""
        whole = isinstance(formula, nodes.OverRows | sp.Sum | sp.Product)
        if is_array(formula):
            return set()
        if formula.is_Symbol or whole or any(map(is_array, formula.args)):
            return {formula} if self._is_known(formula) else set()
        return set().union(*map(self._leaves, formula.args))

    def _constants(self, formulas: Iterable[sp.Basic]) -> set[sp.Basic]:
        """The largest parts that are numbers with a value."""
        found = set()
        for formula in formulas:
            if is_array(formula):
                continue
            if formula.free_symbols and self._is_known(formula) and isinstance(formula, sp.Expr):
                found.add(formula)
            else:
                found |= self._constants(formula.args)
        return found
