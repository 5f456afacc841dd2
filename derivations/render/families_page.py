"""The families, each with its exact parameters and its equivalent in SciPy."""

from dataclasses import dataclass

import sympy as sp

from derivations.model.families import Family, families
from derivations.model.formula import Scope
from derivations.model.model import Model, Variable
from derivations.model.ranges import PositiveDefinite, parse_range
from derivations.render.steps import Line
from derivations.render.tex import BREAK
from derivations.render.words import Math, capitalised, words
from derivations.render.writer import Writer

# The letter that a parameter has in its family's formulas.
_SYMBOLS = {
    **dict.fromkeys(("mean", "location", "direction"), "mu"),
    **dict.fromkeys(("trials", "draws"), "m"),
    "var": "sigma^2",
    "cov": "Sigma",
    "scale": "s",
    "scale2": "s^2",
    "df": "nu",
    "shape": "alpha",
    "rate": "lambda",
    "concentration": "kappa",
    "successes": "r",
    "low": "a",
    "high": "b",
    "population": "N",
    "marked": "K",
}


@dataclass(frozen=True)
class Entry:
    """`spellings` and `scipy` are code."""

    name: str
    title: str
    lines: list[Line]
    spellings: list[str]
    scipy: str


def entries() -> list[Entry]:
    return [_entry(family) for _, family in sorted(families().items())]


def _entry(family: Family) -> Entry:
    member = family.generic()
    x = Variable.over("x", member.support)
    sizes = {symbol.name: symbol for symbol in member.atoms(sp.Symbol)}
    scope = Scope(sizes | member.parameters)
    known = tuple(
        Variable(name, parse_range(text, scope), member.parameters[name])
        for name, text in family.parameters.items()
    )
    matrices = {"x": "X", "scale": "Psi"}
    symbols = _SYMBOLS | {
        v.name: matrices[v.name]
        for v in (x, *known)
        if v.name in matrices and isinstance(v.range, PositiveDefinite)
    }
    writer = Writer(
        Model(family.name, "", member.density(x.symbol), (x,), (), known=known, symbols=symbols)
    )
    parameters = [
        rf"\text{{{v.name}: }} " * (v.name in _SYMBOLS) + writer.membership(v.symbol, v.range)
        for v in known
    ]
    moments = {"Mean": family.mean, "Variance": family.variance}
    rows = {
        "Parameters": rf",\quad {BREAK}".join(parameters),
        "Support": writer.membership(x.symbol, x.range),
        "Probability" if x.range.discrete else "Density": writer.printer(member.density(x.symbol)),
        **{label: writer.printer(member.formula(text)) for label, text in moments.items() if text},
    }
    arguments = ", ".join(
        f"{key}={text.replace('^', '**')}" for key, text in family.scipy_arguments.items()
    )
    return Entry(
        family.name,
        capitalised(family.title),
        [Line(words(label), (Math(latex),)) for label, latex in rows.items()],
        _spellings(family),
        f"scipy.stats.{family.scipy}({arguments})",
    )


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
