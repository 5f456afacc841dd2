"""The formulas of a plot, which may mention a fit's verified results by their targets."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from derivations.errors import InputError, suggestion
from derivations.estimates.closed import as_columns
from derivations.estimates.fit import Fit
from derivations.figures.fitted import limits
from derivations.figures.quantities import (
    EXTRA_KINDS,
    NO_VALUE,
    Numeric,
    closed_form,
    density_at,
    numeric,
)
from derivations.formula import arrays, nodes
from derivations.formula.evaluate import evaluate
from derivations.formula.logs import without_overflow
from derivations.formula.nodes import OF_ALL_ROWS, N, OverRows, RowMean, RowSum
from derivations.model.families import distribution
from derivations.model.sample import Array, Values
from derivations.model.targets import KINDS, Target

Text: TypeAlias = str | float | sp.Basic  # a formula, or a number
Given = Mapping[str, Any]  # a formula, or numbers, in place of each name

MAX_OUTCOMES = 100
_OF_A_MATRIX = nodes.Rank, sp.Determinant
ONES = sp.Symbol("#ones", real=True)  # how many rows of a column of 0s and 1s are 1


@dataclass(frozen=True)
class Formula:
    """An expression of the plot's moving names, of `constants`, and of `numeric` stand-ins."""

    expression: sp.Basic
    constants: Mapping[str, Any]
    numeric: Mapping[str, Numeric]

    @property
    def needs(self) -> set[str]:
        """The names that its value depends on."""
        own = {symbol.name for symbol in self.expression.free_symbols}
        return own.union(*(stand_in.needs for stand_in in self.numeric.values()))

    def __call__(self, moving: Values) -> Array:
        """A moving value is a number, or a column with one for each point of the plot."""
        values = {**self.constants, **moving}
        values |= {name: stand_in.find(values) for name, stand_in in self.numeric.items()}
        return evaluate(without_overflow(self.expression), values).astype(float)


@dataclass
class Reader:
    """Reads formulas about one fit. `moving` names the axis, and then the sliders.

    `given` puts a number or a formula in place of a name, which may be a statistic's.
    """

    fit: Fit
    moving: tuple[str, ...]
    given: Given
    stand_ins: dict[str, Numeric] = field(default_factory=dict)
    statistics: dict[sp.Basic, str] = field(default_factory=dict)

    def formula(self, text: Text, counted: bool = False) -> Formula:
        """If `counted`, the data are n and ONES, and not the fit's rows."""
        expression = self._expanded(self._read(text))
        values = {**self.fit.values, **self._numbers(), NO_VALUE.name: math.nan}
        expression = self._counted(expression) if counted else self._worked_out(expression, values)
        names = {symbol.name for symbol in expression.free_symbols}
        if loose := names - {*values, *self.moving, *self.stand_ins}:
            raise InputError(f"{text}: give {min(loose)} a value, or a slider")
        stand_ins = {name: find for name, find in self.stand_ins.items() if name in names}
        if not (stand_ins or expression.has(*OF_ALL_ROWS)):
            values = {name: values[name] for name in sorted(names & set(values))}
        return Formula(expression, values, stand_ins)

    def names(self) -> dict[str, sp.Basic]:
        definitions = self.fit.verified.derivation.definitions
        own = {**self.fit.model.scope().names, **{d.symbol.name: d.symbol for d in definitions}}
        return {name: sp.Symbol(name, real=True) for name in (*self.moving, *self.given)} | own

    def mentioned(self, texts: Iterable[Text]) -> set[str]:
        """The names in the texts, in their targets, and in the formulas that are given."""
        written = [*texts, *filter(_is_formula, self.given.values())]
        return {symbol.name for text in written for symbol in self._read(text).free_symbols}

    def _numbers(self) -> dict[str, Any]:
        """Those that are given. A list is a vector's entries, or else one number for each dot."""
        numbers, names = {k: v for k, v in self.given.items() if not _is_formula(v)}, self.names()
        lists = {k: np.array(v, float) for k, v in numbers.items() if isinstance(v, Sequence)}
        vectors = {k: v for k, v in lists.items() if arrays.is_array(names[k])}
        if len({len(v) for k, v in lists.items() if k not in vectors}) > 1:
            raise InputError(f"the lists {' and '.join(lists)} must be equally long")
        return {**numbers, **lists, **as_columns(vectors)}

    def _read(self, text: Text) -> sp.Basic:
        if isinstance(text, sp.Basic):
            return text
        scope = replace(self.fit.model.scope(), names=self.names())
        return replace(scope, family=self._call, targets=self._target).formula(str(text))

    def _target(self, word: str) -> sp.Basic | None:
        target, kinds = Target.parse(word), [*KINDS, *EXTRA_KINDS]
        if target.unknown and target.kind not in kinds:
            raise InputError(f"{word} is not a target{suggestion(target.kind, kinds)}")
        return self._meaning(target) if target.kind in kinds else None

    def _meaning(self, target: Target) -> sp.Basic:
        model = self.fit.model
        unknowns = {unknown.name: unknown.symbol for unknown in model.unknowns}
        roles = target.traits.about if target.kind in KINDS else ("unknown", "quantity")
        subjects = [name for role in roles for name in model.names_of(role)]
        if target.unknown and target.unknown not in subjects:
            what = (roles or ["target"])[0]
            raise InputError(f"{target}: no such {what}{suggestion(target.unknown, subjects)}")
        if target.kind == "likelihood":
            return sp.exp(self._meaning(Target("log_likelihood")))
        if target.kind in ("joint", "log_posterior"):
            priors = (sp.log(self._meaning(Target("prior", name))) for name in unknowns)
            log = sp.Add(self._meaning(Target("log_likelihood")), *priors)
            return sp.exp(log) if target.kind == "joint" else log
        if (formula := closed_form(self.fit.verified, target)) is not None:
            return formula
        if stale := {*self.moving, *self.given} & set(self.fit.values):
            raise InputError(f"{target} has no formula, so it cannot follow {min(stale)}")
        self.stand_ins[str(target)] = stand_in = numeric(self.fit, target)
        if spelled := [name for name in stand_in.needs if _is_formula(self.given.get(name))]:
            raise InputError(f"{target} has no formula, so {spelled[0]} must be a plain number")
        return _symbol_like(unknowns.get(target.unknown), str(target))

    def _call(self, name: str, given: list[sp.Basic], keywords: dict[str, sp.Basic]) -> sp.Basic:
        """E(...) is an expectation, and a family stands for its density along the axis."""
        if name == "E" and len(given) == 1:
            return self._expectation(given[0])
        return density_at(self.names()[self.moving[0]], distribution(name, given, keywords))

    def _expanded(self, expression: sp.Basic) -> sp.Basic:
        """With definitions and given formulas in place of their names, all the way down."""
        names, taken = self.names(), {*self.moving, *self.given}
        definitions = self.fit.verified.derivation.definitions
        table = {d.symbol: d.value for d in definitions if d.symbol.name not in taken}
        table |= {names[k]: self._read(v) for k, v in self.given.items() if _is_formula(v)}
        for _ in range(len(table) + 1):
            if not expression.has(*table):
                return expression
            expression = expression.xreplace(table)
        raise InputError("the values are given in terms of each other, in a circle")

    def _worked_out(self, part: sp.Basic, values: dict[str, Any]) -> sp.Basic:
        """Each statistic that nothing moves becomes a constant, and joins the values."""
        if not part.has(*OF_ALL_ROWS):
            return part
        is_fixed = {s.name for s in part.free_symbols} <= set(values) - set(self.moving)
        if is_fixed and isinstance(part, (*OF_ALL_ROWS, sp.MatrixExpr, *_OF_A_MATRIX)):
            name = self.statistics.setdefault(part, f"#{len(self.statistics)}")
            values[name] = evaluate(part, {**values, "n": self.fit.n})
            return _symbol_like(part, name)
        return part.func(*(self._worked_out(argument, values) for argument in part.args))

    def _expectation(self, value: sp.Basic) -> sp.Expr:
        """The average over all the samples of n rows that the unknowns' values could give."""
        n = self.given.get("n", self.fit.n)
        if "n" in self.moving or isinstance(n, str) or not 1 <= n <= MAX_OUTCOMES:
            raise InputError(f"E(...) needs a fixed n from 1 to {MAX_OUTCOMES}")
        value, size = self._counted(self._expanded(value)), int(n)
        chance = self.fit.model.likelihood.xreplace({self.fit.model.observed[0].symbol: sp.S.One})
        return sp.Add(
            *(
                sp.binomial(size, k)
                * chance**k
                * (1 - chance) ** (size - k)
                * value.xreplace({ONES: sp.Integer(k)})
                for k in range(size + 1)
            )
        )

    def _counted(self, value: sp.Basic) -> sp.Basic:
        """Σ T(xᵢ) is (n − ones)·T(0) + ones·T(1)."""
        model, x = self.fit.model, self.fit.model.observed[0]
        if len(model.columns) > 1 or not x.symbol.is_integer or limits(self.fit, x) != (0, 1):
            raise InputError("this needs a model whose one column is 0 or 1")
        if lacking := [name for name in self.stand_ins if value.has(sp.Symbol(name, real=True))]:
            raise InputError(f"{lacking[0]} has no formula, so it cannot follow other data")

        def counted(statistic: OverRows) -> sp.Expr:
            if not isinstance(statistic, RowSum | RowMean):
                raise InputError(f"this cannot follow a {statistic.word} of the data")
            at_0, at_1 = (statistic.term.xreplace({x.symbol: sp.Integer(side)}) for side in (0, 1))
            total = (N - ONES) * at_0 + ONES * at_1
            return total if isinstance(statistic, RowSum) else total / N

        return value.replace(lambda node: isinstance(node, OverRows), counted)


def estimated(fit: Fit, but: Collection[str]) -> dict[str, Any]:
    """To be given for the unknowns: each one's MLE or, failing that, its MAP or posterior mean."""
    given = {}
    for name in fit.model.names_of("unknown"):
        numbers = (fit.of_target(Target(kind, name)) for kind in ("mle", "map", "posterior_mean"))
        if (
            name not in but
            and (value := next((x for x in numbers if x is not None), None)) is not None
        ):
            given[name] = value
    return dict(as_columns(given))


def _is_formula(value: object) -> bool:
    return isinstance(value, str | sp.Basic)


def _symbol_like(value: sp.Basic | None, name: str) -> sp.Basic:
    if value is not None and arrays.is_array(value):
        return sp.MatrixSymbol(name, *value.shape)
    return sp.Symbol(name, real=True)
