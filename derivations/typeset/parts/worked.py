"""A worked example: the data, then each result with the numbers put into its formula."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from derivations.errors import InputError
from derivations.estimates.fit import Fit
from derivations.formula.arrays import INDEX, at_index, entry, is_array, is_vector, shape_of
from derivations.formula.nodes import N
from derivations.model.chains import whole_table
from derivations.model.families import Distribution
from derivations.model.latents import is_of_one_row
from derivations.model.targets import OPTIMA, Target
from derivations.symbolic.records import Case
from derivations.typeset.groups import is_by_entry, without_placeholder
from derivations.typeset.latex.pieces import BREAK
from derivations.typeset.numerals import DIGITS
from derivations.typeset.parts import results
from derivations.typeset.parts.data import cross_products
from derivations.typeset.parts.hypotheses import table_line
from derivations.typeset.parts.iterations import iteration_lines, latent_lines
from derivations.typeset.parts.steps import Line
from derivations.typeset.parts.substitution import LISTED, Substitution, equals, number, some
from derivations.typeset.plain import plain_words
from derivations.typeset.words import Math, Words, words
from derivations.typeset.writer import Writer

_ON_A_CIRCLE = {
    "posterior_mean": " on the circle: the direction of the mean unit vector",
    "posterior_var": " on the circle, from the length of that vector",
}


def _line(reason: str | Words, *formulas: str) -> Line:
    return Line(words(reason), tuple(map(Math, formulas)))


def _between(name: str, low: float, high: float) -> str:
    """An angle's interval may run through the end of its range, and on from the start."""
    first, last = (number(end, DIGITS) for end in (low, high))
    if low > high:
        return rf"{name} \ge {first} {BREAK}\text{{ or }} {name} \le {last}"
    return rf"{first} \le {name} \le {last}"


class WorkedExample:
    """Unless it `shows_rows`, it has only what comes of all the rows together."""

    def __init__(self, fit: Fit, shows_rows: bool = True) -> None:
        self.fit, self.derivation, self.shows_rows = fit, fit.verified.derivation, shows_rows
        self.writer = Writer(self.derivation)
        self.numbers = Substitution(self.writer.notation, fit.values, fit.value, shows_rows)

    def lines(self, targets: Sequence[Target] = ()) -> list[Line]:
        """Those of the targets and of what they rest on; by default the whole example."""
        model, chosen = self.fit.model, targets or self._all_targets()
        of_em = [t for t in targets or model.ask if t.traits.in_m_step or is_of_one_row(t, model)]
        chosen, is_whole = [t for t in chosen if t not in of_em], not (targets or model.ask)
        lines = [self._data(), *self._groundwork(chosen)]
        if model.latents and self.shows_rows and (of_em or is_whole):
            kind = next((t.traits.in_m_step for t in of_em if t.traits.in_m_step), "")
            lines += iteration_lines(self.fit, self.writer, kind)
        table = table_line(self.fit, self.writer)
        for target in chosen:
            if line := table if table and target.kind == "posterior" else self._result(target):
                lines += [line] * (line not in lines)
            elif targets:
                raise InputError(f"there is no {target} for these data. {' '.join(self.fit.notes)}")
        if is_whole:
            lines += self._uncertainties()
            lines += latent_lines(self.fit, self.writer) if self.shows_rows else ()
        return lines

    @cached_property
    def whole(self) -> list[Line]:
        return self.lines()

    @property
    def notes(self) -> list[Words]:
        """Those that the lines do not say already."""
        said = " ".join(plain_words(line.reason) for line in self.whole)
        notes = map(self.writer.mentioning, self.fit.notes)
        return [n for n in notes if plain_words(n).split(": ", 1)[-1] not in said]

    def _all_targets(self) -> list[Target]:
        model, proper = self.fit.model, bool(self.fit.proper)
        if model.ask:
            return [target for target in model.ask if target.traits.function_of != "unknowns"]
        kinds = ["mle"] + ["map"] * self.fit.has_prior
        kinds += ["posterior", "posterior_mean", "posterior_var"] * proper
        each = [self._stand_in(Target(kind, u.name)) for kind in kinds for u in model.unknowns]
        each += [Target("estimate", name) for name in model.estimators]
        kinds = ["mle"] + ["posterior", "posterior_mean", "posterior_var"] * proper
        each += [Target(kind, name) for name in model.quantities for kind in kinds]
        each += [Target("bayes", name) for name in model.losses if proper]
        return each + [Target("predictive"), Target("log_evidence")] * proper

    def _stand_in(self, target: Target) -> Target:
        """A posterior without a formula is shown given the other unknowns, where that has one."""
        conditional = Target("conditional", target.unknown)
        is_lacking = target.kind == "posterior" and not self.fit.case(target)
        is_given = self.fit.case(conditional) and not self.fit.model.latents
        return conditional if is_lacking and is_given else target

    def _data(self) -> Line:
        model, sample = self.fit.model, self.fit.sample
        rows, counts = [f"n = {number(sample.n)}"], sample.counts
        if not self.shows_rows:
            return _line("The data, whose rows are not published", *rows)
        table = whole_table(model, sample.columns)
        for column in model.table_columns:
            values, name = table[column.name], self.writer.latex(column.name)
            if model.order:
                first, last = (
                    self.writer.notation.in_row(column.symbol, str(i))
                    for i in (1 - model.order, "n")
                )
                name = rf"{first.latex()}, \dots, {last.latex()}"
            most = LISTED // 4 if is_array(column.symbol) else LISTED
            if counts is not None and len(model.columns) == 1 and len(counts) <= LISTED // 2:
                times = ("once" if count == 1 else f"{count:.0f} times" for count in counts)
                each = (rf"{number(v)} \text{{ ({t})}}" for v, t in zip(values, times, strict=True))
                return _line("The data", *rows, f"{name} = " + rf",\, {BREAK}".join(each))
            rows.append(f"{name} = {some(values, most=most)}")
        if counts is not None:
            rows.append(rf"\text{{with frequencies }} {some(counts)}")
        return _line("The data", *rows)

    def _groundwork(self, targets: Sequence[Target]) -> Iterator[Line]:
        """The known values and the named quantities that the targets need."""
        model, known, cases = (
            self.fit.model,
            self.fit.sample.known,
            list(map(self.fit.case, targets)),
        )
        parts = [p for c in cases if c for p in (c.when, c.value, *(c.ends or ())) if p is not None]
        definitions = self.derivation.definitions_in(parts)
        parts += [definition.value for definition in definitions]
        needed = [
            f"{self.writer.latex(v.name)} = {number(known[v.name])}"
            for v in model.known
            if v.name in known and (None in cases or any(part.has(v.symbol) for part in parts))
        ]
        if needed:
            yield _line("The known values", rf",\quad {BREAK}".join(needed))
        if products := list(cross_products(self.writer, self.numbers, parts)):
            yield _line("Multiply out the data", *products)
        rows: list[str] = []
        for named in (d for d in definitions if self.shows_rows or not self._is_by_row(d.symbol)):
            left, written = f"{self.writer.latex(named.symbol)} = ", self.writer.meaning(named)
            formula, value = without_placeholder(named.value), self.numbers.value(named.symbol)
            if is_by_entry(named.value):
                rows += self._by_entry(self.writer.definition(named).latex, left, value)
            elif np.isfinite(self.numbers.value(formula)).all():  # an empty group has no mean
                rows += self.numbers.chain(left, written, formula, value)
        if rows:
            yield _line("Work out what the formulas use", *rows)

    def _is_by_row(self, symbol: sp.Basic) -> bool:
        return symbol.name in self.writer.notation.columns or N in shape_of(symbol)

    def _result(self, target: Target) -> Line | None:
        writer, case, value = self.writer, self.fit.case(target), self._value(target)
        title = results.title(writer, target)
        if target.kind in _ON_A_CIRCLE and self.fit.circle(target.unknown):
            title = words(title, _ON_A_CIRCLE[target.kind])
        if case and case.note and case.status == "infinite" and target.kind == "bayes":
            return _line(words(title, ". ", writer.words(case.note)))
        if case and case.status != "unique":
            return self._verdict(target, case, title, value)
        if case and value is not None and self._gives(case.value, value):
            return self._substituted(target, case, title, value)
        if value is not None:
            is_integral = target.traits.needs_prior and target.kind not in OPTIMA
            how = (is_integral and self._approximation) or ", found numerically" * (not case)
            return _line(words(title, how), writer.latex(target) + equals(value))
        if case and case.value is not None:
            return _line(title, *self._with_parameters(target, case.value))
        return self._why_no_estimate(target, title)

    def _substituted(self, target: Target, case: Case, title: Words, value: Any) -> Line:
        writer = self.writer
        since = (", since ", Math(writer.small(case.when))) * (case.when != sp.true)
        left, written = writer.left(target, case.value), writer.right(target, case.value)
        if writer.notation.is_by_entry(target, case.value):
            rows = self._by_entry(left + written, writer.left(target, None), value)
        else:
            rows = self.numbers.chain(left, written, case.value, value)
        return _line(words(title, *since), *rows)

    def _with_parameters(self, target: Target, formula: sp.Basic) -> list[str]:
        """A distribution or a function, which has no one value."""
        if self.writer.notation.is_by_entry(target, formula):
            return list(self._each_member(target, formula))
        support = self.writer.proviso(self.derivation.results[target].support, "for")
        return [self.writer.left(target, formula) + self.numbers.partly(formula) + support]

    def _why_no_estimate(self, target: Target, title: Words) -> Line | None:
        is_estimate = target.kind in OPTIMA and target.unknown not in self.fit.model.quantities
        if not (is_estimate and (estimate := getattr(self.fit, target.kind))):
            return None
        title = words(target.traits.title) if self.fit.model.latents else title  # said once
        return _line(words(title, ". ", self.writer.mentioning(estimate.reason)))

    def _by_entry(self, line: str, left: str, value: Any) -> list[str]:
        return [rf"{line}, \quad {BREAK}\text{{so }} {left.rpartition('=')[0]}{equals(value)}"]

    def _each_member(self, target: Target, member: Distribution) -> Iterator[str]:
        """The distribution of each entry of a vector, or of the first few."""
        size = int(self.numbers.value(sp.S(self.fit.model.subject_of(target).symbol.rows)))
        for place in map(sp.Integer, range(1, min(size, LISTED) + 1)):
            subject = self.writer.notation.subject(target, member, str(place))
            yield rf"{subject} \sim " + self.numbers.partly(at_index(member.each, INDEX, place))
        if size > LISTED:
            yield r"\dots"

    def _gives(self, formula: sp.Basic | None, value: Any) -> bool:
        """On the edge between two cases, rounding may have picked the other one."""
        found = None if self.numbers.value(formula) is None else self.numbers.precise(formula)
        return found is not None and np.allclose(np.ravel(found), np.ravel(value), 1e-6, 1e-12)

    def _verdict(self, target: Target, case: Case, title: Words, settled: Any) -> Line:
        """`settled` has the entries of a vector that the data determine all the same."""
        rows = [] if settled is None else [self.writer.latex(target) + equals(settled)]
        for end in dict.fromkeys(case.ends or ()):
            if not end.is_number and (value := self.numbers.value(end)) is not None:
                rows += self.numbers.chain("", self.writer.printer(end), end, value)
        return _line(words(title, ": ", results.verdict(self.writer, target, case)), *rows)

    def _value(self, target: Target) -> Any:
        """The fit's own number, which is computed with more care than a formula as written."""
        if target.traits.is_matrix and is_array(self.fit.model.subject_of(target).symbol):
            case = self.fit.case(target)  # a whole matrix, of which the fit has only the diagonal
            return self.fit.value(case.value) if case and case.value is not None else None
        return self.fit.of_target(target)

    @property
    def _approximation(self) -> str:
        laplace = self.fit.has_prior and "Laplace" in self.fit.posterior_method
        return ", by the Laplace approximation" if laplace else ""

    def _intervals(self, name: str, low: Any, high: Any) -> list[str]:
        """Of a number, or of each entry of a short vector."""
        symbol, latex = self.fit.model[name].symbol, self.writer.latex
        if not is_array(symbol):
            return [_between(latex(name), low, high)]
        ends = zip(low, high, strict=True) if is_vector(symbol) and len(low) <= LISTED else ()
        return [
            _between(latex(entry(symbol, sp.Integer(place))), *pair)
            for place, pair in enumerate(ends, 1)
            if np.isfinite(pair).all()
        ]

    def _uncertainties(self) -> Iterator[Line]:
        fit, latex = self.fit, self.writer.latex
        errors = [
            rf"\operatorname{{se}}({latex(Target('mle', name))})" + equals(error, DIGITS)
            for name, error in fit.standard_error.items()
            if error is not None
        ]
        if errors:
            yield _line("Standard error, from the observed information", *errors)
        intervals = [
            line
            for name, ends in (fit.credible_interval.items() if fit.proper else ())
            for line in (self._intervals(name, *ends) if ends else ())
        ]
        if intervals:
            yield _line(
                f"Central {100 * fit.level:g}% credible interval{self._approximation}", *intervals
            )
