"""The families, each with its exact parameters and its equivalent in SciPy."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import sympy as sp

from derivations.formula.parse import Scope
from derivations.model.families import Distribution, Family, families
from derivations.model.model import Model, Variable
from derivations.model.ranges import PositiveDefinite, parse_range
from derivations.typeset.code import NumpyWriter
from derivations.typeset.latex.pieces import BREAK
from derivations.typeset.parts.steps import Line
from derivations.typeset.words import Math, Words, capitalised, words
from derivations.typeset.writer import Writer

# The letter that a parameter has in its family's formulas.
_SYMBOLS = dict(
    pair.split(":")
    for pair in (
        "mean:mu location:mu direction:mu var:sigma^2 cov:Sigma scale:s scale2:s^2 df:nu "
        "shape:alpha rate:lambda power:c concentration:kappa trials:m draws:m successes:r "
        "low:a high:b population:N marked:K"
    ).split()
)
_OF_MATRICES = {"x": "A", "scale": "Psi"}  # X is the matrix of covariates


@dataclass(frozen=True)
class FamilyEntry:
    """`spellings` and `scipy` are code."""

    name: str
    title: str
    lines: list[Line]
    spellings: list[str]
    scipy: str


def entries() -> list[FamilyEntry]:
    return [_entry(family) for _, family in sorted(families().items())]


@cache
def explained(name: str) -> tuple[Math, Words]:
    """A family's symbol, and its density in a sentence."""
    member = families()[name].generic()
    writer = Writer(model := _as_model(member))
    (x,), symbol = model.observed, writer.latex(member)
    has = " gives the probability " if x.range.discrete else " has the density "
    return Math(re.split(r"(?<=\})(?=\\\w+\(|\()", symbol)[0]), words(
        f"The {member.family.title} distribution. For ",
        Math(writer.membership(x.symbol, x.range)),
        ", ",
        Math(symbol),
        has,
        writer.math(model.likelihood),
        ".",
        *_reciprocals(writer, member),
    )


def _reciprocals(writer: Writer, member: Distribution) -> Iterator[Words]:
    """A formula may give a scale where the family has a rate."""
    for other, (name, formula) in member.family.alternatives.items():
        if formula == f"1 / {other}":
            yield words(f" Its {other} is ", Math(writer.small(1 / member.parameters[name])), ".")


def _entry(family: Family) -> FamilyEntry:
    member = family.generic()
    model = _as_model(member)
    writer, (x,) = Writer(model), model.observed
    parameters = (
        rf"\text{{{v.name}: }} " * (v.name in _SYMBOLS) + writer.membership(v.symbol, v.range)
        for v in model.known
    )
    moments = {"Mean": family.mean, "Variance": family.variance}
    rows = {
        "Parameters": rf",\quad {BREAK}".join(parameters),
        "Support": writer.membership(x.symbol, x.range),
        "Probability" if x.range.discrete else "Density": writer.printer(model.likelihood),
        **{label: _moment(writer, member.formula(text)) for label, text in moments.items() if text},
    }
    lines = [Line(words(label), (Math(latex),)) for label, latex in rows.items()]
    scipy = NumpyWriter(model).text(member)
    return FamilyEntry(family.name, capitalised(family.title), lines, _spellings(family), scipy)


def _as_model(member: Distribution) -> Model:
    """The family as a model without unknowns, which gives it a notation."""
    x = Variable.over("x", member.support)
    scope = Scope({symbol.name: symbol for symbol in member.atoms(sp.Symbol)} | member.parameters)
    known = tuple(
        Variable(name, parse_range(text, scope), member.parameters[name])
        for name, text in member.family.parameters.items()
    )
    matrices = {v.name for v in (x, *known) if isinstance(v.range, PositiveDefinite)}
    symbols = _SYMBOLS | {name: _OF_MATRICES[name] for name in matrices & set(_OF_MATRICES)}
    return Model("", "", member.density(x.symbol), (x,), (), known=known, symbols=symbols)


def _moment(writer: Writer, formula: sp.Basic) -> str:
    """Where it is finite, and with the Gamma functions that the table keeps inside logs."""
    finite = {cases: cases.args[0] for cases in formula.atoms(sp.Piecewise)}
    formula = formula.xreplace({cases: value for cases, (value, _) in finite.items()})
    formula = formula.replace(sp.loggamma, lambda argument: sp.log(sp.gamma(argument)))
    return writer.printer(formula) + writer.proviso(sp.And(*(w for _, w in finite.values())))


def _spellings(family: Family) -> list[str]:
    """How a model file may write it."""
    unnamed = len(family.parameters) if family.positional is None else family.positional
    swaps = [{}, *({old: new} for new, (old, _) in family.alternatives.items())]
    calls = (
        [
            swap.get(name, name) + "=…" * (place >= unnamed)
            for place, name in enumerate(family.parameters)
        ]
        for swap in swaps
    )
    return [f"{family.name}({', '.join(call)})" for call in calls]
