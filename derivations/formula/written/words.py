"""A letter with its accent and subscripts, and the one key that all its spellings share."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import sympy as sp

from derivations.formula.arrays import is_array
from derivations.formula.written.grammar import Node, run_of
from derivations.formula.written.spelling import in_words
from derivations.formula.written.tokens import STAR

ACCENTS = ("hat", "bar", "tilde")
LABELS = (*"MLE ML mle ml MAP map new old next star".split(), STAR)  # above a letter, no powers
MAX_MARKS = 5


@dataclass(frozen=True)
class Word:
    """`marks` are its subscripts and labels, one by one; `scripts` are its powers and primes."""

    stem: str
    accent: str = ""
    font: str = ""
    marks: tuple[Node, ...] = ()
    scripts: tuple[tuple[str, Node], ...] = ()
    source: str = ""
    subscript: Node | None = field(default=None, compare=False)  # whole, as the 2n of χ²₂ₙ

    @property
    def is_plain(self) -> bool:
        return not (self.accent or self.marks)

    def key(self, marks: Iterable[object] = ()) -> str:
        return "script " * (self.font == "script") + key_of(self.stem, *marks, self.accent)

    def parts(self) -> Iterator[tuple[list[Node], list[Node]]]:
        """Each way to tell the marks that are part of the name from those that are indices."""
        places = range(len(self.marks))
        for count in range(len(places), -1, -1) if len(places) <= MAX_MARKS else [len(places)]:
            for chosen in combinations(places, count):
                named = [self.marks[place] for place in chosen]
                yield named, [self.marks[place] for place in places if place not in chosen]

    def __str__(self) -> str:
        marks = ["".join(map(str, self.marks))] * bool(self.marks)
        return "_".join([self.stem, *filter(None, [self.accent]), *marks])


def key_of(*pieces: object) -> str:
    """`mu0`, `mu_0` and μ₀ have one key, and so have `x_bar_1` and x̄₁."""
    parts = [in_words(part) for piece in pieces for part in str(piece).split("_")]
    accents = [part for part in parts[1:] if part in ACCENTS]
    name = "".join(part for part in parts if part not in accents).replace(STAR, "star")
    return "_".join([name, *accents])


def word_of(factor: Node) -> Word | None:
    factor, accent = factor.unbraced, ""
    while factor.kind == "ACCENT":
        inner = factor.parts[0].inner.unbraced
        if factor.text == "bar" and inner.without("_").scripts:
            return None  # the mean of a power
        font = "bold" if factor.text == "vec" else factor.font or inner.font
        accent = accent if factor.text == "vec" else factor.text
        factor = replace(inner, scripts=inner.scripts + factor.scripts, font=font)
    if factor.kind != "NAME":
        return None
    marks, scripts = [], []
    for sign, node in factor.scripts:
        above = node.pieces if sign == "^" else []
        while above and above[0].is_name(*LABELS):
            marks.append(above.pop(0))
        if sign == "_":
            marks += _marks(node)
        elif sign != "^" or above == node.pieces:
            scripts.append((sign, node))
        elif above:
            scripts.append((sign, run_of(above)))
    accent = next((mark.text for mark in marks if mark.is_name(*ACCENTS)), accent)
    marks = [mark for mark in marks if not mark.is_name(*ACCENTS)]
    parts = tuple(marks), tuple(scripts), factor.source, factor.script("_")
    return Word(factor.text, accent, factor.font, *parts)


def _marks(subscript: Node) -> list[Node]:
    """The brackets of x₍₁₎ and x₍ₙ₎ are kept; any others only group."""
    node = subscript.unbraced
    if node.text == "(" and re.fullmatch("[1A-Znm]", str(node.inner)):
        return [replace(node, parts=(node.inner,))]
    node = node.inner
    if node.kind in ("listing", "run") and set(node.signs) <= {","}:
        return [mark for part in node.parts for mark in _marks(part)]
    return [node]


def table_of(names: Mapping[str, sp.Basic], symbols: Mapping[str, str]) -> dict[str, sp.Basic]:
    """The value of each key. Where a variance is shown as σ², σ is its root."""
    table: dict[str, sp.Basic] = {}
    shown = [(text, names[name]) for name, text in symbols.items() if name in names]
    for text, value in [*names.items(), *shown]:
        is_square = text.endswith("^2") and not is_array(value)
        table[key_of(text.removesuffix("^2"))] = sp.sqrt(value) if is_square else value
    for name, value in names.items():
        if found := re.fullmatch("(sigma|tau)(2|_?sq)", name):
            table.setdefault(found[1], value if is_array(value) else sp.sqrt(value))
    return table | ({"lambda": table["lam"]} if "lam" in table and "lambda" not in table else {})
