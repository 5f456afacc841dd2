"""The order in which a person would write a formula's terms, factors and conditions.

SymPy stores `n - k` as `-k + n`, and `1/sqrt(2πv)` as `sqrt(2)/(2 sqrt(π) sqrt(v))`. Every printer
takes its layout from here, so text, code and typeset mathematics say the same thing.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import sympy as sp

from derivations.formula.arrays import factors
from derivations.formula.integrals import Integral
from derivations.formula.nodes import (
    OVER_ROWS,
    BetaFunction,
    Dot,
    MultiGamma,
    N,
    OverRows,
    Rank,
    RowSum,
    is_count,
)


class Role(IntEnum):
    """What a name stands for, in the order in which the terms of a sum are written."""

    KNOWN = 0
    UPDATED = 1
    SIZE = 2
    STATISTIC = 3
    UNKNOWN = 4
    COVARIATE = 5
    OBSERVED = 6


# In a square the later role comes first: (x - μ)², (x̄ - μ)², (μ - μ₀)².
_MINUENDS = [Role.SIZE, Role.KNOWN, Role.UPDATED, Role.UNKNOWN]
_MINUENDS += [Role.STATISTIC, Role.COVARIATE, Role.OBSERVED]
_FACTOR_KINDS = {
    sp.binomial: 1,
    **dict.fromkeys((sp.gamma, sp.factorial, BetaFunction, MultiGamma), 3),
    **dict.fromkeys((Dot, sp.Trace), 4),
    sp.exp: 5,
    sp.log: 7,
    **dict.fromkeys((sp.Sum, sp.Product), 8),
    Integral: 9,
}

Power = tuple[sp.Expr, sp.Expr]  # base and exponent
Place = tuple[Role, int, str]


class Quotient(NamedTuple):
    """±(product of `above`)/(product of `below`); a factor may be an unevaluated power."""

    negative: bool
    above: list[sp.Expr]
    below: list[sp.Expr]


@dataclass(frozen=True)
class Order:
    """`roles` lists the names as declared. `gaps` are differences known not to be negative.

    `means` are the names that stand for a mean over the rows.
    """

    roles: Mapping[str, Role] = field(default_factory=dict)
    gaps: frozenset[sp.Expr] = frozenset()
    means: frozenset[sp.Basic] = frozenset()
    _found: dict[sp.Basic, list[Place]] = field(default_factory=dict)

    def terms(self, total: sp.Expr) -> list[Quotient]:
        """Positive terms first, the prior before the data, numbers last: a + k - 1."""
        quotients = {term: self.quotient(term, in_sum=True) for term in total.args}
        varying = self._has_unknowns(total)
        degrees = self._degrees(total)
        leaders = [term for term in total.args if not (term.is_Number or quotients[term].negative)]
        is_bulky = total.has(RowSum) or not _is_linear(total)  # 1 + e^θ, and 1 + Σx
        has_number = any(term.is_Number for term in total.args)
        constant_leads = not all(map(self._has_unknowns, leaders))

        def key(term: sp.Expr) -> tuple:
            leading_one = term == 1 and len(total.args) == 2 and is_bulky
            aside = varying and term.has(sp.log, sp.loggamma) and not self._has_unknowns(term)
            moves = self._has_unknowns(term)
            after_constants = constant_leads and moves and (has_number or quotients[term].negative)
            return (
                -degrees.get(term, 0),  # θ³ - aθ² + kθ
                len(total.args) > 2 and (aside or _is_root(term)),  # ... - log x!
                after_constants,  # a + k - 1 - nθ
                not leading_one,
                bool(leaders) and term.is_Number,  # n - k + 1, but 1 - θ
                quotients[term].negative,
                term.is_Number,
                not (moves and (term.is_Symbol or term.has(sp.log))),  # -n log v - S/v
                self._places(term)[:1],  # b + S
                _size(term),
                self._places(term),
                sp.default_sort_key(term),
            )

        return [quotients[term] for term in sorted(total.args, key=key)]

    def matrix_terms(self, total: sp.MatAdd) -> list[sp.Basic]:
        """Positive terms first and the prior before the data, but XᵀX + λI."""
        parts = {term: factors(term) for term in total.args}
        return sorted(
            self.sorted(total.args),
            key=lambda t: (
                self.quotient(parts[t][0]).negative,
                isinstance(parts[t][1][0], sp.Identity),
            ),
        )

    def quotient(self, product: sp.Expr, in_sum: bool = False) -> Quotient:
        """A product as one fraction, with its sign in front and like powers gathered.

        A product within it, left by `evaluate=False`, stays one factor: w · a/(a + b).
        """
        number, powers, turned = sp.S.One, [], False
        for factor in _flattened(product):
            if factor.is_Rational or factor in (sp.oo, -sp.oo):
                number *= factor
                continue
            base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
            if base.is_Add and exponent in (1, -1) and (common := common_factor(base)) != 1:
                base, number = base / common, number * common**exponent
            if exponent.is_Integer and self.is_backwards(base, squared=exponent.is_even):
                base, number, turned = -base, number * (-1) ** exponent, True
            elif exponent == 1 and self._takes_sign(base, number, in_sum):
                base, number = -base, -number
            powers.append((base, exponent))
        if turned and number.is_extended_negative and not (in_sum or _is_minus(product)):
            number, powers = self._absorbed(number, powers)
        negative = bool(number.is_extended_negative)
        size, powers = _gathered(abs(number), powers)
        top, bottom = size.as_numer_denom()
        above, below = [top] * (top != 1), [bottom] * (bottom != 1)
        for base, exponent in powers:
            downstairs = _is_minus(exponent) or _is_divisor(base, exponent, powers)
            (below if downstairs else above).append(
                _power(base, -exponent if downstairs else exponent)
            )
        return Quotient(negative, self._by_factor(above), self._by_factor(below))

    def _by_factor(self, parts: list[sp.Expr]) -> list[sp.Expr]:
        """The key asks SymPy for a sign, which is slow."""
        return sorted(parts, key=self._factor) if parts[1:] else parts

    def _takes_sign(self, base: sp.Expr, number: sp.Expr, in_sum: bool) -> bool:
        """-n(μ - x̄) reads better as n(x̄ - μ)."""
        if in_sum:
            return self._starts_negative(base)
        return bool(number.is_extended_negative) and self.is_backwards(base, squared=True)

    def _starts_negative(self, total: sp.Expr) -> bool:
        """Whether a coefficient takes away its first count: the k - b - n + 1 of a derivative."""
        if not total.is_Add or total in self.gaps or self.role(total) > Role.STATISTIC:
            return False
        first, *others = self.sorted([term for term in total.args if not term.is_number] or [total])
        counts = self.role(first) <= Role.SIZE and (-first).is_positive
        return bool(self.roles and counts and (others or first == -N) and N not in others)

    def _absorbed(self, number: sp.Expr, powers: list[Power]) -> tuple[sp.Expr, list[Power]]:
        """A minus sign that came of turning θ - 1 round goes into another difference."""
        for place, (base, exponent) in enumerate(powers):
            if base.is_Add and exponent == 1 and not self.is_backwards(-base):
                return -number, [*powers[:place], (-base, exponent), *powers[place + 1 :]]
        return number, powers

    def is_backwards(self, total: sp.Expr, squared: bool = False) -> bool:
        """Whether a bracket reads better negated: θ - 1, -a - b, and the μ - x of (μ - x)²."""
        if not total.is_Add or total in self.gaps:
            return False
        minus = [term for term in total.args if _is_minus(term)]
        if len(minus) == len(total.args) or -total in self.gaps:
            return True
        if not squared or any(term.is_Number for term in total.args):
            return False
        return bool(self.roles) and max(total.args, key=self._precedence) in minus

    def chains(self, condition: sp.Basic) -> list[list[sp.Basic | str]]:
        """The parts of a conjunction, with comparisons joined: [0, "<", k, "<", n]."""
        parts = sorted(sp.And.make_args(condition), key=lambda p: (self._places(p), str(p)))
        chains = [self._comparison(part) if isinstance(part, sp.Rel) else [part] for part in parts]
        for first in list(chains):
            for second in list(chains):
                if first is second or first not in chains or second not in chains:
                    continue
                left, right = _ascending(first), _ascending(second)
                if left and right and left[-1] == right[0] and not left[-1].is_number:
                    chains[chains.index(first)] = left + right[1:]
                    chains.remove(second)
        return chains

    def sorted(self, values: Iterable[sp.Basic]) -> list[sp.Basic]:
        return sorted(values, key=lambda value: (self._places(value), sp.default_sort_key(value)))

    def role(self, value: sp.Basic) -> Role:
        """The latest role among the names in a formula."""
        return max((role for role, *_ in self._places(value)), default=Role.KNOWN)

    def _comparison(self, relation: sp.Rel) -> list[sp.Basic | str]:
        """Its subject on the left: k < n, x > θ, a > 1."""
        left, right = relation.args
        later = self.role(right) > self.role(left) and (right.is_Symbol or right.func is Rank)
        simpler = right.is_Symbol and left.is_Add and self.role(right) != Role.SIZE
        if left.is_number or later or simpler:
            relation = relation.reversed
        return [relation.lhs, relation.rel_op, relation.rhs]

    def _places(self, value: sp.Basic) -> list[Place]:
        """Where each name in a formula stands among all names, the latest first."""
        if isinstance(value, OverRows):
            return [(Role.STATISTIC, len(self.roles) + list(OVER_ROWS).index(value.word), "")]
        if value.is_Symbol or isinstance(value, sp.MatrixSymbol):
            if value.name in self.roles:
                return [(self.roles[value.name], list(self.roles).index(value.name), "")]
            return [(Role.SIZE if value == N else Role.KNOWN, -1, value.name)]
        if value not in self._found:
            places = {place for part in value.args for place in self._places(part)}
            self._found[value] = sorted(places, reverse=True)
        return self._found[value]

    def _precedence(self, term: sp.Basic) -> int:
        return max((_MINUENDS.index(role) for role, *_ in self._places(term)), default=-1)

    def _has_unknowns(self, value: sp.Basic) -> bool:
        return any(self.roles.get(symbol.name) == Role.UNKNOWN for symbol in value.free_symbols)

    def _degrees(self, total: sp.Expr) -> dict[sp.Expr, sp.Expr]:
        """Each term's degree, if the sum is a polynomial in one unknown with three or more."""
        unknowns = [s for s in total.free_symbols if s.is_Symbol and self._has_unknowns(s)]
        if len(unknowns) != 1:
            return {}
        parts = {term: term.as_coeff_exponent(unknowns[0]) for term in total.args}
        if any(rest.has(*unknowns) or not power.is_Integer for rest, power in parts.values()):
            return {}
        degrees = {term: power for term, (_, power) in parts.items()}
        return degrees if len(set(degrees.values())) > 2 and min(degrees.values()) >= 0 else {}

    def _factor(self, factor: sp.Expr) -> tuple:
        """Numbers, then weights before what they weigh, then functions, then sums."""
        base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
        if isinstance(base, OverRows):
            kind = 2 if is_count(base) or (base.word == "mean" and base.term.is_Symbol) else 8
        elif factor.is_Mul:
            kind = 6
        elif exponent == sp.S.Half:
            kind = 4
        elif base.is_Atom and factor.is_number:
            kind = 0
        else:
            kind = _FACTOR_KINDS.get(type(base), 6 if base.is_Function else 2)
        is_mean = base in self.means  # βx̄, like βx
        stage = Role.COVARIATE if is_mean else max(self.role(base), Role.STATISTIC)
        is_weight = base.is_Add and (1 - base).is_Symbol and self.role(base) == Role.STATISTIC
        return (
            kind,
            not factor.is_Rational,
            stage,
            not exponent.is_number,
            not is_weight,  # (1 - w) θ̂
            _size(base),
            base != N,
            not base.is_positive,
            self._places(base),
            sp.default_sort_key(factor),
        )


def common_factor(total: sp.Expr) -> sp.Rational:
    """What SymPy has multiplied out: the 1/2 of (ν + 1)/2, or the 2 of 2(θ - x). Otherwise 1."""
    sizes = [abs(term.as_coeff_Mul(rational=True)[0]) for term in total.args]
    symbolic = [size.q for size, term in zip(sizes, total.args, strict=True) if not term.is_Integer]
    is_quadratic_root = any(_is_root(term.as_coeff_Mul()[1]) for term in total.args)
    if len(set(symbolic)) != 1 or not (_is_linear(total) or is_quadratic_root):
        return sp.S.One
    if len(set(sizes)) == 1:
        return sizes[0]
    return sp.Rational(1, symbolic[0] if symbolic[1:] else 1)


def _is_divisor(base: sp.Expr, exponent: sp.Expr, powers: list[Power]) -> bool:
    """Whether b^(-a - 1) goes under the bar: not if b has a fraction, or is a name beside exp."""
    if len(powers) == 1 or not all(map(_is_minus, sp.Add.make_args(exponent))):
        return False
    if base.is_Atom:
        return not any(isinstance(other, sp.exp) for other, _ in powers)
    return all(sp.denom(term) == 1 for term in sp.Add.make_args(base))


def _flattened(product: sp.Expr) -> list[sp.Expr]:
    """SymPy itself sometimes leaves a constant such as sqrt(2)/2 nested."""
    nested = (sp.Mul.make_args(f) if f.is_number else (f,) for f in sp.Mul.make_args(product))
    return [factor for factors in nested for factor in factors]


def _is_root(term: sp.Expr) -> bool:
    return bool(term.is_Pow and term.exp == sp.S.Half and term.base.is_Add)


def _is_minus(term: sp.Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_negative)


def _gathered(number: sp.Expr, powers: list[Power]) -> tuple[sp.Expr, list[Power]]:
    """Put back together what SymPy splits: λ^(k + 1), sqrt(2πv) and (2πv)^(n/2)."""
    exponents: dict[sp.Expr, sp.Expr] = defaultdict(int)
    for base, exponent in powers:
        exponents[base] += exponent
    powers = [(base, exponent) for base, exponent in exponents.items() if exponent != 0]
    bases = defaultdict(list)
    lower_roots = any(exponent == -sp.S.Half for _, exponent in powers)
    for base, exponent in powers:
        if lower_roots and base.is_Integer and exponent == sp.S.Half and number.q % base == 0:
            number, exponent = number * base, -exponent
        bases[exponent].append(base)
    upper, lower = bases.get(sp.S.Half, []), bases.get(-sp.S.Half, [])
    if upper and lower:
        upper += [sp.Pow(base, -1, evaluate=False) for base in bases.pop(-sp.S.Half)]
    gathered = []
    for exponent, group in bases.items():
        constant = any(base.is_number for base in group) and not exponent.is_integer
        if len(group) > 1 and (constant or abs(exponent) == sp.S.Half):
            group = [sp.Mul(*group, evaluate=False)]
        gathered += [(base, exponent) for base in group]
    return number, gathered


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    return base if exponent == 1 else sp.Pow(base, exponent, evaluate=False)


def _ascending(chain: list) -> list:
    """An inequality from its smaller side to its larger; empty for anything else."""
    signs = set(chain[1::2])
    if len(chain) == 3 and signs <= {">", ">="}:
        return [chain[2], chain[1].replace(">", "<"), chain[0]]
    return chain if signs and signs <= {"<", "<="} else []


def _is_linear(total: sp.Expr) -> bool:
    parts = [term.as_coeff_Mul()[1] for term in sp.Add.make_args(total)]
    return all(part.is_Atom or isinstance(part, OverRows) for part in parts)


def _size(value: sp.Basic) -> int:
    return sum(1 for _ in sp.preorder_traversal(value))
