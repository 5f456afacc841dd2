"""Formulas in LaTeX, as a lecturer would write them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import singledispatchmethod
from itertools import accumulate

import sympy as sp
from sympy.logic.boolalg import BooleanFunction

from derivations.formula import nodes
from derivations.formula.arrays import is_array
from derivations.formula.integrals import Integral
from derivations.formula.nodes import Dot, MatrixRowSum, MatrixWhere
from derivations.formula.ordering import Quotient, Role, common_factor
from derivations.model.families import Distribution
from derivations.typeset.groups import as_said, by_group
from derivations.typeset.latex.glyphs import Glyph
from derivations.typeset.latex.logic import brace, condition, distribution, last_case
from derivations.typeset.latex.notation import Notation
from derivations.typeset.latex.pieces import (
    BREAK,
    SHORT,
    bracketed,
    fraction,
    kept_together,
    tall,
    unbroken,
    visible,
)

_CONSTANTS = {
    sp.pi: r"\pi",
    sp.oo: r"\infty",
    sp.E: "e",
    sp.EulerGamma: r"\gamma_{\mathrm{E}}",
    sp.true: r"\text{always}",
    sp.false: r"\text{never}",
}
_FENCES = {sp.Abs: (r"\lvert", r"\rvert"), sp.floor: (r"\lfloor", r"\rfloor")}
_FENCES[sp.ceiling] = r"\lceil", r"\rceil"
_OPERATORS = {
    **{getattr(sp, name): "\\" + name for name in "log sin cos tan sinh cosh tanh".split()},
    **{getattr(sp, f"a{name}"): rf"\arc{name}" for name in ("sin", "cos", "tan")},
}
_FUNCTIONS = {
    sp.gamma: r"\Gamma",
    sp.loggamma: r"\log \Gamma",
    nodes.BetaFunction: r"\mathrm{B}",
    sp.Min: r"\min",
    sp.Max: r"\max",
}
_BIG_OPERATORS = (nodes.RowSum, nodes.RowProduct, MatrixRowSum, sp.Sum, sp.Product)
_ENCLOSED = (sp.factorial, *_BIG_OPERATORS)  # as the argument of log
_APART = (
    *_OPERATORS,
    sp.loggamma,
    sp.polygamma,
    sp.binomial,
    nodes.Where,
    Dot,
    sp.Trace,
    Integral,
    *_BIG_OPERATORS,
)


@dataclass(frozen=True)
class Printer:
    """The text has a BREAK wherever a long line may be broken.

    `row` is the index that columns carry inside a sum. `estimates` puts hats on the unknowns, with
    that subscript. `numbers` stand in place of names, for a worked example.
    """

    notation: Notation
    row: str = ""
    small: bool = False
    estimates: str | None = None
    numbers: Mapping[sp.Basic, str] = field(default_factory=dict)
    # A layout is chosen by writing its parts, so without this the work would double with depth.
    _written: dict[tuple, str] = field(default_factory=dict)

    def __call__(self, value: sp.Basic) -> str:
        key = value, self.row, self.small, self.estimates, bool(self.numbers)
        if key not in self._written:
            self._written[key] = self.numbers.get(value) or self.write(value)
        return self._written[key]

    def write(self, value: sp.Basic) -> str:
        return _CONSTANTS[value] if value in _CONSTANTS else self.node(value)

    def script(self, value: sp.Basic) -> str:
        """For an exponent: n/2 with a slash, and -(a + 1) with its sign in front."""
        printer = replace(self, small=True)
        is_sum = value.is_Add and value not in self.numbers
        if is_sum and all(term.negative for term in self.notation.order.terms(value)):
            return "-" + unbroken(printer.operand(-value))
        return unbroken(printer(value))

    def listed(self, values: Iterable[sp.Basic]) -> str:
        return f", {BREAK}".join(map(self, values))

    def operand(self, value: sp.Basic) -> str:
        """As one factor among others."""
        text = self(value)
        if value in self.numbers:
            return bracketed(text) if text.startswith("-") else text
        is_sum = value.is_Add and (is_array(value) or common_factor(value) == 1)
        return (
            bracketed(text)
            if is_sum
            or (self.small and "/" in text and (value.is_Add or value.is_Mul))
            or text.startswith("-")
            else text
        )

    def base(self, value: sp.Basic) -> str:
        """As the base of a power."""
        text = self(value)
        if value in self.numbers:
            plain = re.fullmatch(r"[\d.]+", text) or text.startswith(r"\begin")
        else:
            closed = value.is_Function and not text.startswith((r"\log", "e^", r"\exp"))
            closed &= type(value) not in (*_OPERATORS, sp.factorial)
            closed |= isinstance(value, sp.Determinant)
            plain = closed or (self.is_named(value) and not re.search(r"\^|^-|frac|/", text))
        return text if plain else bracketed(text)

    def glyph(self, symbol: sp.Basic) -> Glyph:
        if self.estimates is not None and symbol.name in self.notation.unknowns:
            return self.notation.estimate(symbol.name, self.estimates)
        return self.notation.in_row(symbol, self.row)

    def over_rows(self) -> "Printer":
        """The printer for the inside of a sum over rows."""
        letters = [letter for letter in "irlms" if letter != self.row]
        return replace(self, row=self.notation.free(*letters))

    def big(self, operator: str, index: str, size: str, term: sp.Basic) -> str:
        limits = f"_{{{index}}}" if self.small else f"_{{{index}=1}}^{{{size}}}"
        return f"{operator}{limits} {self.operand(term)}"

    def is_named(self, value: sp.Basic) -> bool:
        """Whether it is written as one symbol."""
        return value.is_Atom or self._is_bar(value)

    @singledispatchmethod
    def node(self, value: sp.Basic) -> str:
        return self.call(value)

    def call(self, value: sp.Basic) -> str:
        """A function that needs no notation of its own."""
        name = _FUNCTIONS.get(type(value), rf"\operatorname{{{type(value).__name__.lower()}}}")
        unordered = isinstance(value, sp.Min | sp.Max)
        arguments = self.notation.order.sorted(value.args) if unordered else value.args
        return name + bracketed(self.listed(arguments))

    @node.register(sp.Symbol)
    def _symbol(self, symbol: sp.Basic) -> str:
        return self.glyph(symbol).latex()

    @node.register
    def _number(self, number: sp.Number) -> str:
        if number.is_Integer or number.is_Float:
            return str(number)
        if number.is_Rational and number.q >= 10 and 10**4 % number.q == 0:
            return f"{float(number):.10g}"
        return self.signed(self.notation.order.quotient(number))

    @node.register
    def _sum(self, total: sp.Add) -> str:
        if common_factor(total) != 1:
            return self.signed(self.notation.order.quotient(total))
        first, *others = self.notation.order.terms(total)
        is_number = not (first.negative or first.below) and all(
            f in self.numbers for f in first.above
        )
        return self.joined(
            [self.signed(first, not is_number), *(self.signed(t, True) for t in others)]
        )

    def joined(self, terms: list[str]) -> str:
        rest = (f"{BREAK}- {t[1:]}" if t[0] == "-" else f"{BREAK}+ {t}" for t in terms[1:])
        return " ".join([terms[0], *rest])

    @node.register(sp.Mul)
    @node.register(sp.Pow)
    def _product(self, product: sp.Expr) -> str:
        if product.is_Pow and product.exp.as_coeff_Mul()[0] < 0 and not product.exp.is_number:
            return self.power(*product.args)
        return self.signed(self.notation.order.quotient(product))

    def signed(self, quotient: Quotient, among_terms: bool = False) -> str:
        negative, above, below = quotient
        if not below:
            alone = len(above) == 1 and not (negative or among_terms)
            text = self.factors(above, alone) or "1"
        else:
            apart = [factor for factor in above if self._stands_apart(factor, quotient)]
            before = [factor for factor in apart if isinstance(factor, sp.binomial)]
            after = [factor for factor in apart if factor not in before]
            bar = self.over([factor for factor in above if factor not in apart], below)
            parts = self.factors(before), bracketed(bar) if self.small and apart else bar
            text = f" {BREAK}".join(filter(None, (*parts, self.factors(after))))
        return "-" * negative + kept_together(text)

    def _stands_apart(self, factor: sp.Expr, quotient: Quotient) -> bool:
        """Whether a factor is written beside the fraction rather than on it: (n/2) log σ²."""
        role, (_, above, below) = self.notation.order.role, quotient
        base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
        if base in self.numbers or exponent == sp.S.Half or nodes.indicated(base)[1] == 1:
            return False
        if isinstance(base, _APART):
            return not any(part.has(type(base)) for part in below)
        is_exp = isinstance(base, sp.exp)
        constant = min(map(role, above)) < Role.UNKNOWN and max(map(role, below)) < Role.UNKNOWN
        if constant and (is_exp or not exponent.is_number) and role(factor) >= Role.UNKNOWN:
            return True
        beside = not exponent.is_number or all(part.is_number for part in below)
        return (is_exp or (base.is_Add and beside)) and tall(self(factor))

    def over(self, above: list[sp.Expr], below: list[sp.Expr]) -> str:
        if not self.small:
            inner = replace(self, small=True)  # no fraction stands on another
            return fraction(inner.factors(above, True) or "1", inner.factors(below, True))
        top, bottom = self.factors(above) or "1", self.factors(below)
        top = bracketed(top) if above and self.runs_on(above[-1]) else top
        return f"{top}/{bracketed(bottom) if below[1:] else bottom}"

    def factors(self, factors: list[sp.Expr], alone: bool = False) -> str:
        """Side by side; a lone factor needs no brackets."""
        if alone and len(factors) == 1:
            return self.power(*factors[0].args) if factors[0].is_Pow else self(factors[0])
        text = ""
        for place, factor in enumerate(factors, 1):
            piece = self.power(*factor.args) if factor.is_Pow else self.operand(factor)
            if place < len(factors) and self.runs_on(factor):
                piece = bracketed(piece)
            text += (self._times(text, piece) if text else "") + piece
        return text

    def runs_on(self, factor: sp.Expr) -> bool:
        """Whether a factor after this one would be read as part of it."""
        if factor in self.numbers or self._is_bar(factor) or nodes.is_count(factor):
            return False
        if type(factor) in _OPERATORS:
            return not re.match(r"\\[a-z]+(\\left|\\bigg?l)?\(", self(factor))
        return isinstance(factor, (nodes.OverRows, *_BIG_OPERATORS))

    def _times(self, before: str, after: str) -> str:
        numeric = self.numbers and (after[:2] == "(-" or (before[-1].isdigit() and after[0] == "("))
        if numeric or after[0].isdigit() or after.startswith(r"\frac"):
            return rf" {BREAK}\cdot "
        wordy = r"\mathrm" in after[:8] or re.search(r"(\\mathrm\{\w+\}|!|\\right\))$", before)
        function = after.startswith((r"\Gamma", r"\psi", "e^", r"\mathbf{1}"))
        return rf"\, {BREAK}" if wordy or function else f" {BREAK}"

    def power(self, base: sp.Expr, exponent: sp.Expr) -> str:
        squared = base.is_Symbol and base not in self.numbers and self.glyph(base).squared
        if squared and (doubled := 2 * exponent).is_Integer:
            return self.glyph(base).latex("" if doubled == 1 else str(doubled))
        if exponent == sp.S.Half:
            return rf"\sqrt{{{unbroken(self(base))}}}"
        return self.raised(base, self.script(exponent))

    def raised(self, base: sp.Basic, script: str) -> str:
        body = self.base(base)
        if body.endswith(r"\bigr)"):  # Chromium lowers such a bracket if it alone has the exponent
            body = f"{{{unbroken(body)}}}"
        return f"{body}^{{{script}}}"

    @node.register
    def _exp(self, value: sp.exp) -> str:
        small = self.script(value.exp)
        brief = visible(small) <= SHORT and small.count("/") + small.count("^") <= 1
        if brief and r"\sum" not in small and self.notation.free("e", "") == "e":
            return f"e^{{{small}}}"
        return r"\exp" + bracketed(self(value.exp))

    @node.register
    def _function(self, value: sp.Function) -> str:
        first, last, kind = value.args[0], value.args[-1], type(value)
        if kind in (sp.Abs, sp.cos) and self.notation.order.is_backwards(first, squared=True):
            first = -first
        if kind in _OPERATORS:
            text = self(first)
            bare = not (first.is_Add or first.is_Mul or isinstance(first, _ENCLOSED))
            bare = bare and not text.startswith(("-", "(", r"\left", r"\big", r"{\big"))
            bare = bare and not re.match(r"\d+/", text)
            quotient = text.startswith(r"\frac") and not first.is_Add and kind == sp.log
            if bare or (quotient and _is_one_fraction(text)):
                return f"{_OPERATORS[kind]} {text}"
            return _OPERATORS[kind] + bracketed(text)
        if kind in _FENCES:
            return bracketed(self(first), *_FENCES[kind])
        if kind is sp.factorial:
            return self.base(first) + "!"
        if kind is sp.binomial:
            return rf"\binom{{{unbroken(self(first))}}}{{{unbroken(self(last))}}}"
        if kind is sp.polygamma:
            return r"\psi" + "'" * int(first) + bracketed(self(last))
        if kind is sp.besseli:
            return f"I_{{{self.script(first)}}}" + bracketed(self(last))
        if kind is sp.LambertW:
            return f"W_{{{last if value.args[1:] else 0}}}" + bracketed(self(first))
        return self.call(value)

    def _is_bar(self, value: sp.Basic) -> bool:
        lagged = self.notation.is_lagged(value)
        return isinstance(value, nodes.RowMean) and value.term.is_Symbol and not lagged

    @node.register(nodes.Where)
    @node.register(sp.Piecewise)
    def _cases(self, value: sp.Expr) -> str:
        value = nodes.Where.of(value) if isinstance(value, sp.Piecewise) else value
        if not isinstance(value, nodes.Where):
            return self(value)
        if value.args[2] == 0 and (self.row or value.args[1] == 1):
            mark = r"\mathbf{1}" + bracketed(self(value.args[0]), "[", "]")
            return mark if value.args[1] == 1 else rf"{self.operand(value.args[1])}\, {mark}"
        return self.choices(value)

    def choices(self, value: sp.Expr) -> str:
        cases = []
        while isinstance(value, nodes.Where | MatrixWhere):
            when, then, value = value.args
            cases.append((self(then), when))
        rest = last_case([when for _, when in cases], self.notation.flags)
        return brace(self, cases if value is sp.nan else [*cases, (self(value), rest)])

    @node.register(sp.Rel)
    @node.register(BooleanFunction)
    def _condition(self, value: sp.Basic) -> str:
        return condition(self, self.notation.order, as_said(value, self.notation.flags))

    @node.register
    def _distribution(self, member: Distribution) -> str:
        groups = [(self(one), when) for one, when in by_group(member, self.notation.flags)]
        return brace(self, groups) if groups else distribution(self, member)


def _is_one_fraction(text: str) -> bool:
    """With no factor after it, which a reader could not tell to be within a log."""
    depths = accumulate((sign == "{") - (sign == "}") for sign in text)
    outside = [sign for sign, depth in zip(text, depths, strict=True) if not depth]
    return text.count(r"\frac") == 1 and "".join(outside) == r"\frac}}"
