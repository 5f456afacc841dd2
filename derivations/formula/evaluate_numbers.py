"""The values of the nodes that are single numbers, and the table that the others join."""

import operator
from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial, reduce, singledispatch
from importlib import import_module
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import BooleanAtom

from derivations.errors import InputError
from derivations.formula import nodes
from derivations.formula.functions import OF_NUMBERS
from derivations.formula.nodes import Rank, VectorOf
from derivations.formula.values import COUNTS, REPEATED, Array, Values

Compiled = Callable[[Values], Any]

MAX_SQUARE = 500  # rows of an n-by-n matrix, whose inverse takes n³ steps at each point
SHARED_DIGITS = 1e-3  # a mean that is relatively so close to a row has lost digits of the spread


@lru_cache(maxsize=20_000)
def compiled(formula: sp.Basic) -> Compiled:
    value = compile_node(formula)
    if not is_of_n_by_n(formula):
        return value

    def with_every_row(values: Values) -> Any:
        if values["n"] > MAX_SQUARE:
            raise TooManyRows(f"an n-by-n matrix is worked out for at most {MAX_SQUARE} rows")
        return value({**values, REPEATED: 1.0})

    return with_every_row


class TooManyRows(InputError):
    """The formula has a value, but it would take too long to find."""


@lru_cache(maxsize=20_000)
def is_of_n_by_n(node: sp.Basic) -> bool:
    """Whether some part counts the rows of a matrix, so that no weight can stand for a repeat."""
    match node:
        case sp.Identity() | VectorOf():
            counts_rows = node.shape[0] == nodes.N
        case sp.MatAdd() | sp.MatPow():
            counts_rows = node.shape[1] == nodes.N == node.shape[0]
        case sp.Determinant() | sp.Trace() | Rank():
            counts_rows = node.args[0].shape == (nodes.N, nodes.N)
        case _:
            counts_rows = False
    return counts_rows or any(map(is_of_n_by_n, node.args))


def _special(name: str) -> Callable[..., Any]:
    """SciPy takes longer to import than most closed forms to evaluate, so only on first use."""

    function = cache(lambda: getattr(import_module("scipy.special"), name))
    return lambda *arguments: function()(*arguments)


def _named(path: str) -> Callable[..., Any]:
    module, name = path.split(".")
    return getattr(np, name) if module == "np" else _special(name)


def _folded(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *arguments: reduce(function, arguments)


def _log_binomial(top: Any, bottom: Any) -> Any:
    """As a count of choices: there are none from top = bottom - 1 down, even if top is real."""
    inside = -np.log1p(top) - _special("betaln")(top - bottom + 1, bottom + 1)
    return np.where(
        bottom == 0, 0.0, np.where((bottom < 0) | (top - bottom <= -1), -np.inf, inside)
    )


def _lambert(argument: Any, branch: Any = 0) -> Any:
    value = _special("lambertw")(argument, int(branch))
    return np.where(value.imag == 0, value.real, np.nan)


def _polygamma(order: Any, argument: Any) -> Any:
    return _special("digamma")(argument) if order == 0 else _special("polygamma")(order, argument)


ELEMENTWISE: dict[type, Callable[..., Any]] = {
    **{function.node: _named(function.numpy) for function in OF_NUMBERS.values()},
    nodes.Terms: _folded(operator.add),
    sp.Min: _folded(np.minimum),
    sp.Max: _folded(np.maximum),
    sp.polygamma: _polygamma,
    sp.factorial: lambda k: _special("gamma")(k + 1),  # SciPy's is 0 at a pole
    sp.LambertW: _lambert,
    nodes.Where: np.where,
    sp.ITE: np.where,
    sp.And: _folded(np.logical_and),
    sp.Or: _folded(np.logical_or),
    sp.Not: np.logical_not,
    sp.Eq: operator.eq,
    sp.Ne: operator.ne,
    sp.Lt: operator.lt,
    sp.Le: operator.le,
    sp.Gt: operator.gt,
    sp.Ge: operator.ge,
}

# log f(...), for the functions that overflow long before their logs do
LOG_OF: dict[type, Callable[..., Any]] = {
    sp.gamma: _special("gammaln"),
    sp.factorial: lambda k: _special("gammaln")(k + 1),
    sp.binomial: _log_binomial,
    sp.besseli: lambda order, z: np.log(_special("ive")(order, z)) + np.abs(z),
    nodes.BetaFunction: _special("betaln"),
    sp.erfc: lambda z: np.log(2) + _special("log_ndtr")(-np.sqrt(2) * z),
    sp.cosh: lambda z: np.logaddexp(z, -z) - np.log(2),
    sp.sinh: lambda z: z + np.log(-np.expm1(-2 * z) / 2),
}


def applied(function: Callable[..., Any], *arguments: sp.Basic) -> Compiled:
    return _calling(function, *map(compiled, arguments))


def _calling(function: Callable[..., Any], *parts: Compiled) -> Compiled:
    """On a small sample the calls take longer than the arithmetic, so the usual ones are direct."""
    match parts:
        case [only]:
            return lambda values: function(only(values))
        case [first, second]:
            return lambda values: function(first(values), second(values))
    return lambda values: function(*[part(values) for part in parts])


def _chained(function: Callable[[Any, Any], Any], parts: Iterable[Compiled]) -> Compiled:
    return reduce(partial(_calling, function), parts)


@singledispatch
def compile_node(node: sp.Basic) -> Compiled:
    if node.is_Atom:
        constant = np.float64(np.nan if node in (sp.zoo, sp.I) else float(node))
        return lambda values: constant
    if type(node) not in ELEMENTWISE:
        raise NotImplementedError(f"cannot evaluate {type(node).__name__}")
    return applied(ELEMENTWISE[type(node)], *node.args)


@compile_node.register
def _symbol(node: sp.Symbol | sp.MatrixSymbol) -> Compiled:
    return operator.itemgetter(node.name)


@compile_node.register
def _truth(node: BooleanAtom) -> Compiled:
    truth = np.bool_(bool(node))
    return lambda values: truth


@compile_node.register
def _power(node: sp.Pow) -> Compiled:
    quick: dict[Any, Callable[..., Any]] = {
        2: np.square,
        -1: lambda base: np.divide(1.0, base),
        -2: lambda base: np.square(np.divide(1.0, base)),
        sp.S.Half: np.sqrt,
    }
    if node.exp in quick:
        return applied(quick[node.exp], node.base)
    return applied(np.float_power, *node.args)


@compile_node.register
def _product(node: sp.Mul) -> Compiled:
    """0·log 0 is 0, as 0^0 is 1. A quotient is one division, so k/n rounds once."""
    condition, weight = nodes.indicated(node)
    if condition != sp.true:
        return compiled(nodes.Where(condition, weight, sp.S.Zero))
    logs = [factor for factor in node.args if isinstance(factor, sp.log)]
    below = [f for f in node.args if f.is_Pow and f.exp == -1]
    above = [f for f in node.args if f not in logs and f not in below] or [sp.S.One]
    top = _chained(operator.mul, map(compiled, above))
    rest = _chained(np.divide, [top, *(compiled(factor.base) for factor in below)])
    if all(factor.is_Number for factor in above) and not below:
        return _chained(operator.mul, [rest, *map(compiled, logs)])
    return _calling(_times_logs, rest, *map(compiled, logs)) if logs else rest


def _times_logs(weight: Any, *logs: Any) -> Any:
    product = reduce(operator.mul, logs, weight)
    has_zero = np.count_nonzero(weight) < np.size(weight)
    return np.where(weight == 0, 0.0, product) if has_zero else product


@compile_node.register
def _total(node: sp.Add) -> Compiled:
    """c ± c·erf z is c·erfc(∓z), which keeps its digits in the tail."""
    number, rest = node.as_coeff_Add()
    factor, function = rest.as_coeff_Mul()
    if isinstance(function, sp.erf) and abs(factor) == abs(number):
        tail = applied(_special("erfc"), -factor / number * function.args[0])
        return lambda values: float(number) * tail(values)
    roots = [term for term in node.args if _is_root_of_sum(term.as_coeff_Mul()[1])]
    if len(roots) == 1:
        root, others = roots[0], node - roots[0]
        product = sp.expand(root**2 - others**2)
        if sp.count_ops(product) < sp.count_ops(root):
            return applied(_root_plus, root, others, product)
    return _chained(operator.add, map(compiled, node.args))


def _is_root_of_sum(node: sp.Expr) -> bool:
    return node.is_Pow and node.exp is sp.S.Half and node.base.is_Add


def _root_plus(root: Any, others: Any, product: Any) -> Any:
    """√(b² + c) - b is c/(√(b² + c) + b), which does not cancel when c is small."""
    return np.where(root * others < 0, product / (root - others), root + others)


@compile_node.register
def _log(node: sp.log) -> Compiled:
    (inner,) = node.args
    if type(inner) in LOG_OF:
        return applied(LOG_OF[type(inner)], *inner.args)
    if inner.is_Add and 1 in inner.args:
        if isinstance(rest := inner - 1, sp.exp):
            return applied(np.logaddexp, sp.S.Zero, rest.args[0])
        return applied(np.log1p, rest)
    if inner.is_Rational and inner > 0:
        return applied(np.float64, sp.Float(node.evalf(20)))
    return applied(np.log, inner)


@compile_node.register
def _cases(node: sp.Piecewise) -> Compiled:
    return compiled(nodes.Where.of(node))


def _sum(term: Array, values: Values) -> Any:
    if term.shape[-1] == 1:
        return term * values["n"]
    if COUNTS in values:
        return np.einsum("...r,...r->...", term, values[COUNTS])[..., None]
    return term.sum(axis=-1, keepdims=True)


def _mean(term: Array, values: Values) -> Any:
    """Values that share digits are summed without them, so equal ones are exactly their mean."""
    mean, first = _sum(term, values) / values["n"], term[..., :1]
    is_close = abs(mean - first) < SHARED_DIGITS * abs(first)
    if not is_close.any():
        return mean
    return np.where(is_close, first + _sum(term - first, values) / values["n"], mean)


def _row_product(term: Array, values: Values) -> Any:
    if term.shape[-1] == 1:
        return term ** values["n"]
    return (term ** values.get(COUNTS, 1)).prod(axis=-1, keepdims=True)


def _ranked(term: Array, values: Values, rank: float) -> Any:
    """The value with `rank` rows before it in ascending order."""
    if term.shape[-1] == 1:
        return term
    if COUNTS not in values:
        return np.partition(term, int(rank), axis=-1)[..., int(rank), None]
    order = term.argsort(axis=-1)
    before = (np.asarray(values[COUNTS])[order].cumsum(axis=-1) <= rank).sum(axis=-1, keepdims=True)
    return np.take_along_axis(term, np.take_along_axis(order, before, axis=-1), axis=-1)


def _median_low(term: Array, values: Values) -> Any:
    return _ranked(term, values, float(values["n"] - 1) // 2)


def _median_high(term: Array, values: Values) -> Any:
    return _ranked(term, values, float(values["n"]) // 2)


# Each gathers the last axis.
STATISTICS: dict[str, Callable[[Array, Values], Any]] = {
    "sum": _sum,
    "prod": _row_product,
    "mean": _mean,
    "min": lambda term, values: term.min(axis=-1, keepdims=True),
    "max": lambda term, values: term.max(axis=-1, keepdims=True),
    "median": lambda *given: (_median_low(*given) + _median_high(*given)) / 2,
    "median_low": _median_low,
    "median_high": _median_high,
}


@compile_node.register
def _over_rows(node: nodes.OverRows) -> Compiled:
    term, gather = compiled(node.term), STATISTICS[node.word]
    return lambda values: gather(np.atleast_1d(term(values)), values)
