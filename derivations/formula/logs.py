"""Logs that neither overflow nor underflow, because they are taken factor by factor.

`log_of` is for evaluating: it takes a whole formula apart. `without_overflow` is for text that
others will evaluate: it stays in the formula language, and rewrites only the factors that grow.
"""

from collections.abc import Callable
from functools import lru_cache

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from derivations.formula.arrays import is_array
from derivations.formula.integrals import Integral, LogIntegral
from derivations.formula.nodes import BetaFunction, MultiGamma, RowProduct, RowSum, Where

MAX_PLAIN_POWER = 6  # of numbers from 1e-50 to 1e50, such a power is still a float

# f(...) -> the arguments of the Gamma functions above the bar, and of those below it
_GAMMAS: dict[type, Callable[..., tuple[list[sp.Expr], list[sp.Expr]]]] = {
    sp.gamma: lambda a: ([a], []),
    sp.factorial: lambda k: ([k + 1], []),
    sp.binomial: lambda m, k: ([m + 1], [k + 1, m - k + 1]),
    BetaFunction: lambda a, b: ([a, b], [a + b]),
}
_POSITIVE = (sp.exp, sp.erfc, sp.besseli, sp.Determinant, MultiGamma, *_GAMMAS)  # in a density


class Log(sp.log):
    """A log that SymPy leaves as written. It is NaN where its argument is negative."""

    @classmethod
    def eval(cls, argument: sp.Expr, base: sp.Expr | None = None) -> None:
        return None


class Exp(sp.Function):
    """An exp that SymPy does not turn back into a product of powers."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self


@lru_cache(maxsize=5_000)
def log_of(value: sp.Expr) -> sp.Expr:
    """log(value) as a sum of terms, in which 0·log 0 evaluates to 0."""
    if value.has(sp.cos):  # 1 - cos z keeps its digits as 2 sin²(z/2)
        value = value.replace(
            lambda node: node.is_Add and not is_array(node) and isinstance(1 - node, sp.cos),
            lambda node: 2 * sp.sin((1 - node).args[0] / 2) ** 2,
        )
    if value.is_Rational and value >= 0:
        return sp.log(value) if value else -sp.oo
    if isinstance(value, sp.exp):
        return sp.Add(*map(_tamed, sp.Add.make_args(value.exp)))
    if isinstance(value, sp.Piecewise):
        return log_of(Where.of(value))
    if isinstance(value, Where):
        return Where(value.args[0], *map(log_of, value.args[1:]))
    if isinstance(value, sp.Product):
        return sp.Sum(log_of(value.function), *value.limits)
    if isinstance(value, Integral):
        return LogIntegral(value)
    if isinstance(value, RowProduct):
        return RowSum(log_of(value.term))
    if value.is_Mul:
        doubtful, sure = sp.sift(value.args, may_be_negative, binary=True)
        if len(doubtful) > 1:
            return Log(sp.Mul(*doubtful)) + sp.Add(*map(log_of, sure))
        return sp.Add(*map(log_of, value.args))
    if value.is_Pow and not value.base.is_negative:
        even = value.exp.is_even and may_be_negative(value.base)
        terms = sp.Add.make_args(Log(value.base**2) / 2 if even else log_of(value.base))
        return sp.Add(*(value.exp * term for term in terms))
    if value.is_Add and any(map(may_be_negative, value.args)) and _has_share(value):
        # 1 - exp(t)/(1 + exp(t)) cancels to nothing in floats, and to 1/(1 + exp(t)) on paper.
        above, below = value.replace(
            sp.tanh, lambda z: 1 - 2 / (1 + sp.exp(2 * z))
        ).as_numer_denom()
        if below.has(sp.Add) and not may_be_negative(above := sp.expand_mul(above, deep=False)):
            return log_of(above) + log_of(1 / below)
    return Log(value)


def _has_share(total: sp.Expr) -> bool:
    """Whether a term may come within rounding of 1, as t/(1 + t) does."""
    over_sums = (power.base.is_Add and power.exp == -1 for power in total.atoms(sp.Pow))
    return total.has(sp.tanh, sp.exp) or any(over_sums)


def _tamed(term: sp.Expr) -> sp.Expr:
    """x^k / s^k as exp(k (log x - log s)): either power alone may overflow."""
    powers, rest = sp.sift(sp.Mul.make_args(term), _is_high_power, binary=True)
    if not powers:
        return term
    exponent = sp.factor_terms(sp.Add(*map(log_of, powers)))
    return sp.Mul(*rest) * Exp(exponent)


def _is_high_power(factor: sp.Expr) -> bool:
    """Or one such as (1 + ξz)^(−1/ξ), whose base has its digits in what it differs from 1."""
    if factor.is_Pow and 1 in sp.Add.make_args(factor.base) and factor.exp.is_integer is None:
        return True
    if not (factor.is_Pow and factor.base.is_nonnegative):
        return False
    return not (factor.exp.is_number and abs(factor.exp) <= MAX_PLAIN_POWER)


def may_be_negative(value: sp.Expr) -> bool:
    """A power that is not whole has a base that is not negative, or no value at all."""
    if value.is_Pow and not value.base.is_negative:
        return value.exp.is_Integer and value.exp.is_odd and may_be_negative(value.base)
    if value.is_Mul:
        return any(map(may_be_negative, value.args))
    if isinstance(value, sp.Piecewise):
        return any(may_be_negative(then) for then, _ in value.args)
    if isinstance(value, Integral):
        return may_be_negative(value.integrand)
    if isinstance(value, Where):
        return any(map(may_be_negative, value.args[1:]))
    sure = isinstance(value, (*_POSITIVE, sp.Product, RowProduct))
    return not (sure or value.is_nonnegative)


def without_overflow(value: sp.Basic) -> sp.Basic:
    """The same value with Gamma functions and large powers worked out through their logs."""
    if isinstance(value, sp.log):
        return _log(without_overflow(value.args[0]))
    if isinstance(value, ExprCondPair):
        parts = [_where(value.cond, value.expr), without_overflow(value.cond)]
    elif isinstance(value, Where):
        when, then, otherwise = value.args
        parts = [without_overflow(when), _where(when, then), without_overflow(otherwise)]
    else:
        parts = [*map(without_overflow, value.args)]
    if tuple(parts) != value.args:
        value = value.func(*parts)
    return _large_quotient(value) if value.is_Mul and not is_array(value) else value


def _where(condition: sp.Basic, value: sp.Basic) -> sp.Basic:
    """A name that the condition keeps above zero has a log."""
    bounds = (part for part in sp.And.make_args(condition) if isinstance(part, sp.Lt | sp.Gt))
    names = [part.gts for part in bounds if part.lts == 0 and part.gts in _bases(value)]
    positive = {name: sp.Dummy(name.name, positive=True) for name in names}
    back = {stand_in: name for name, stand_in in positive.items()}
    return without_overflow(value.xreplace(positive)).xreplace(back)


def _bases(value: sp.Basic) -> set[sp.Basic]:
    return {p.base for p in value.atoms(sp.Pow) if p.base.is_Symbol and _of_data(p.exp)}


def _log(inner: sp.Expr) -> sp.Expr:
    if isinstance(inner, sp.exp):
        return inner.exp
    if type(inner) in _GAMMAS:
        above, below = _GAMMAS[type(inner)](*inner.args)
        signs = [(1, a) for a in above] + [(-1, b) for b in below]
        return sp.Add(*(sign * sp.loggamma(a, evaluate=False) for sign, a in signs))
    if isinstance(inner, RowProduct):
        return RowSum(_log(inner.term))
    if inner.is_Pow and _grows(inner):
        return inner.exp * _log(inner.base)
    large, small = sp.sift(
        sp.Mul.make_args(inner), lambda f: _grows(f) or isinstance(f, sp.exp), binary=True
    )
    return sp.log(sp.Mul(*small)) + sp.Add(*map(_log, large)) if inner.is_Mul else sp.log(inner)


def _of_data(value: sp.Basic) -> bool:
    """Any name may stand for a statistic, or a prior count, as large as n."""
    return bool(value.free_symbols)


def _grows(factor: sp.Expr) -> bool:
    """Whether a factor is a Gamma function, or a power of a positive base that grows with n."""
    base, exponent = factor.as_base_exp()
    is_compound = len(base.free_symbols) > 1 or base.has(sp.log)
    # A base with a real exponent is not negative, and only a lone name or 1 - θ is ever zero.
    positive = base.is_positive or (is_compound and not exponent.is_integer)
    is_power = bool(factor.is_Pow and positive and _of_data(exponent))
    return is_power or type(base) in _GAMMAS


def _large_quotient(product: sp.Expr) -> sp.Expr:
    large, small = sp.sift(product.args, lambda f: _grows(f) and _of_data(f), binary=True)
    exponentials, small = sp.sift(small, lambda f: isinstance(f, sp.exp), binary=True)
    if not large or len(large + exponentials) < 2:
        return product
    return sp.Mul(*small) * sp.exp(sp.Add(*map(_log, large + exponentials)), evaluate=False)
