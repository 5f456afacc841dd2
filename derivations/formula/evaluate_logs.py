"""The values of `Log` and `Exp`. A sum inside a log is added through the logs of its terms."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import sympy as sp

from derivations.formula.arrays import is_array
from derivations.formula.evaluate_numbers import (
    ELEMENTWISE,
    LOG_OF,
    Compiled,
    applied,
    compile_node,
    compiled,
)
from derivations.formula.logs import Exp, Log, log_of, may_be_negative
from derivations.formula.nodes import RowProduct
from derivations.formula.values import Values

Signed = tuple[Any, Any]  # log |v| and the sign of v

_ROUNDED = (sp.cos, sp.sin, sp.atan, sp.tanh, sp.cosh)  # their logs keep no more digits than they
# A difference of two terms is taken as lost when their logs are closer than this:
LOST = 1e-10  # relative to the logs, which carry their own rounding
LOST_IF_ROUNDED = 1e-6  # if one of the functions above is in it


ELEMENTWISE[Exp] = np.exp


def _is_steep(value: sp.Basic) -> bool:
    """Whether some part may leave the range of floats."""
    if value.is_Pow and not (value.exp.is_number and abs(value.exp) <= 2):
        return True
    steep = isinstance(value, sp.exp | sp.erf | RowProduct) or type(value) in LOG_OF
    return steep or any(map(_is_steep, value.args))


def _may_cancel(value: sp.Expr) -> bool:
    """Whether a difference has terms that are rounded before they meet, as in 1 - (1 - p)²."""
    rounded = any(term.has(sp.Add, *_ROUNDED) for term in value.args)
    return rounded and any(map(may_be_negative, value.args))


@compile_node.register
def _log(node: Log) -> Compiled:
    (value,) = node.args
    if type(value) in LOG_OF:
        return applied(LOG_OF[type(value)], *map(_whole_terms_first, value.args))
    if not ((value.is_Add or value.is_Mul) and (_is_steep(value) or _may_cancel(value))):
        return compiled(sp.log(value, evaluate=False))
    signed = _signed(value)

    def log(values: Values) -> Any:
        size, sign = signed(values)
        return size if sign is _PLUS else np.where((sign < 0) & (size > -np.inf), np.nan, size)

    return log


def _whole_terms_first(value: sp.Basic) -> sp.Basic:
    """b + (m - x), for (b + m) - x loses a small b."""
    if not value.is_Add or is_array(value):
        return value
    whole, rest = sp.sift(value.args, lambda term: bool(term.is_integer), binary=True)
    return sp.Add(sp.Add(*whole), *rest, evaluate=False) if whole and rest else value


_PLUS = np.float64(1)


def _signed(value: sp.Expr) -> Callable[[Values], Signed]:
    if value.is_Add and any(isinstance(term.as_coeff_Mul()[1], sp.erf) for term in value.args):
        return _with_error_functions(value)
    if value.is_Mul or (value.is_Add and (_is_steep(value) or _may_cancel(value))):
        parts = [_signed(part) for part in value.args]
        blur = LOST_IF_ROUNDED * value.has(*_ROUNDED)
        combine = _times if value.is_Mul else partial(_plus, blur=blur)
        return lambda values: reduce(combine, [part(values) for part in parts])
    if value.is_Pow and value.exp.is_Integer and may_be_negative(value.base):
        base, power, is_odd = _signed(value.base), float(value.exp), bool(value.exp.is_odd)
        base = base if is_odd or power < 0 else partial(_never_lost, base, compiled(value.base))
        return lambda values: (power * (both := base(values))[0], both[1] if is_odd else _PLUS)
    if not may_be_negative(value):
        log = compiled(log_of(value))
        return lambda values: (log(values), _PLUS)
    if value.is_Add and abs(one := value.as_coeff_Add()[0]) == 1:
        rest = compiled(value / one - 1)
        return lambda values: _times(_beside_one(rest(values)), (0.0, np.float64(one)))
    plain = compiled(value)
    return lambda values: _size_and_sign(plain(values))


def _never_lost(signed: Callable[[Values], Signed], plain: Compiled, values: Values) -> Signed:
    """A residual that is squared may be as good as zero, as at the centre of a t density."""
    size, sign = signed(values)
    if (is_lost := np.isnan(size)).any():
        size = np.where(is_lost, np.log(np.abs(plain(values))), size)
    return size, sign


def _beside_one(rest: Any) -> Signed:
    return np.where(rest > -1, np.log1p(rest), np.log(-1 - rest)), np.sign(1 + rest)


def _with_error_functions(value: sp.Add) -> Callable[[Values], Signed]:
    """Where each erf z is close to ±1, it is sign z·(1 - erfc |z|), and the ones cancel exactly."""
    pairs = [term.as_coeff_Mul() for term in value.args]
    found = [(float(c), compiled(f.args[0])) for c, f in pairs if isinstance(f, sp.erf)]
    rest = compiled(sp.Add(*(c * f for c, f in pairs if not isinstance(f, sp.erf))))
    plain = compiled(value)

    def signed(values: Values) -> Signed:
        terms = [(c * np.sign(z), np.abs(z)) for c, argument in found for z in [argument(values)]]
        whole = rest(values) + sum(c for c, _ in terms)
        small = [(np.log(np.abs(c)) + LOG_OF[sp.erfc](z), -np.sign(c)) for c, z in terms]
        far = reduce(_plus, small, _size_and_sign(whole))
        saturated = reduce(np.minimum, [z for _, z in terms]) > 1
        near = _size_and_sign(plain(values))
        return np.where(saturated, far[0], near[0]), np.where(saturated, far[1], near[1])

    return signed


def _size_and_sign(number: Any) -> Signed:
    return np.log(np.abs(number)), np.sign(number)


def _times(first: Signed, second: Signed) -> Signed:
    return first[0] + second[0], second[1] if first[1] is _PLUS else first[1] * second[1]


def _plus(first: Signed, second: Signed, blur: float = 0.0) -> Signed:
    """A difference is NaN once it is lost in the rounding of the logs, or below `blur`."""
    larger = np.maximum(first[0], second[0])
    gap = np.fmin(-np.abs(first[0] - second[0]), 0)  # 0 between equal infinities
    together = larger + np.log1p(np.exp(gap))
    if first[1] is second[1]:
        return together, first[1]
    apart = larger + np.where(gap < -1, np.log1p(-np.exp(gap)), np.log(-np.expm1(gap)))
    apart = np.where(-gap < LOST * np.abs(larger) + blur, np.nan, apart)
    apart = np.where(larger == -np.inf, larger, apart)
    sign = np.where(first[0] > second[0], first[1], second[1])
    return np.where(first[1] * second[1] < 0, apart, together), sign
