"""The value of a formula at one point, in mpmath's arithmetic at its working precision.

A formula that is right can lose every digit in floating point, as log B(a + 2, b + 1) − log B(a, b)
does for a = b = 1e12. Here a number is an mpf, and a vector or matrix is a NumPy array of them.
A node that is not in the tables below is taken from `evaluate`, with the digits that it has there.
"""

import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np
import sympy as sp

from derivations.formula import arrays, linear_algebra, nodes
from derivations.formula.arrays import is_array, shape_of
from derivations.formula.evaluate import ELEMENTWISE, evaluate
from derivations.formula.evaluate_numbers import is_of_n_by_n
from derivations.formula.functions import OF_NUMBERS
from derivations.formula.logs import Exp, Log
from derivations.formula.nodes import OF_ALL_ROWS, N, names_in
from derivations.formula.values import COUNTS, Array, Values

FLOAT_BITS = 53
LARGEST_EXPONENT = 1e300  # beyond it, exp would take mpmath as many bits as the exponent is large
# Factors within a few rounding errors of 1, in no simple ratio to each other
NUDGES = 1 + np.finfo(float).eps * np.array([2, -3, 5, -2, 3, -5, 7, -4, 4, -7, 6.0])

_as_mpf = np.frompyfunc(mp.mpf, 1, 1)


def _rounded(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that jumps: the datum 0.1 equals the formula's 1/10, as it does in floats."""
    return lambda *numbers: function(*(mp.mpf(x, prec=FLOAT_BITS) for x in numbers))


def _exp(x: Any) -> Any:
    return mp.exp(x * mp.inf if abs(x) > LARGEST_EXPONENT else x)


def _multigamma(shape: Any, size: Any) -> Any:
    factors = (mp.gamma(shape - mp.mpf(j) / 2) for j in range(int(size)))
    return mp.pi ** (size * (size - 1) / 4) * mp.fprod(factors)


def _eliminated(matrix: Any) -> tuple[Any, Any]:
    """The inverse and the determinant, by Gauss and Jordan. mpmath's own fail on a zero column."""
    size, determinant = len(matrix), mp.mpf(1)
    rows = np.hstack([matrix, _as_mpf(np.eye(size))])
    for j in range(size):
        best = j + np.abs(rows[j:, j]).argmax()
        if rows[best, j] == 0:
            return matrix * mp.nan, mp.mpf(0)
        determinant *= rows[best, j] * (1 if best == j else -1)
        pivot_row, rows[best] = rows[best] / rows[best, j], rows[j]
        rows -= np.outer(rows[:, j], pivot_row)
        rows[j] = pivot_row
    return rows[:, size:], determinant


def _inverse(matrix: Any) -> Any:
    if matrix.dtype == object:
        return _eliminated(matrix)[0]
    return linear_algebra.solve(matrix, np.eye(len(matrix)))


def _determinant(matrix: Any) -> Any:
    if matrix.dtype == object:
        return _eliminated(matrix)[1]
    return mp.exp(float(linear_algebra.log_determinant(matrix)))


def _entry(vector: Any, index: Any) -> Any:
    exists = mp.isint(index) and 1 <= index <= len(vector)
    return mp.mpf(vector[int(index) - 1, 0]) if exists else mp.nan


def _total(*terms: Any) -> Any:
    return reduce(operator.add, terms)


_RELATIONS = (sp.Eq, sp.Ne, sp.Lt, sp.Le, sp.Gt, sp.Ge)
_FUNCTIONS: dict[type, Callable[..., Any]] = {
    **{f.node: getattr(mp, name) for name, f in OF_NUMBERS.items() if hasattr(mp, name)},
    **{kind: _rounded(ELEMENTWISE[kind]) for kind in _RELATIONS},
    **{kind: ELEMENTWISE[kind] for kind in (sp.And, sp.Or, sp.Not, sp.Transpose)},
    sp.Add: _total,
    nodes.Terms: _total,
    sp.Pow: lambda base, power: mp.inf if base == 0 and power < 0 else base**power,
    sp.exp: _exp,
    Exp: _exp,
    sp.Abs: abs,
    sp.Min: min,
    sp.Max: max,
    sp.floor: _rounded(mp.floor),
    sp.ceiling: _rounded(mp.ceil),
    sp.polygamma: lambda order, x: mp.psi(int(order), x),
    sp.LambertW: lambda x, branch=0: mp.lambertw(x, int(branch)),
    nodes.MultiGamma: _multigamma,
    sp.MatAdd: _total,
    sp.Inverse: lambda matrix, power=-1: _inverse(matrix),
    sp.Determinant: _determinant,
    sp.Trace: lambda matrix: mp.mpf(np.trace(matrix)),
    nodes.Dot: lambda left, right: mp.mpf((left * right).sum()),
    nodes.Entry: _entry,
}


class Place(NamedTuple):
    """Where in the sums around it a node is: the row, and the values of the indices."""

    row: int | None = None
    indices: tuple[tuple[str, int], ...] = ()


@dataclass
class Precise:
    """`values` are as `evaluate` takes them, but a number or an array may be of mpf.

    A name in `definitions` is worked out afresh. To save time, the rows or the arrays may be left
    to floating point. `nudge` then moves whatever was so computed in its last bits, and the change
    in a result shows how many of its digits are left. `floats` keeps what `evaluate` gave.
    """

    values: Values
    columns: Collection[str] = ()
    definitions: Mapping[str, sp.Basic] = field(default_factory=dict)
    float_rows: bool = False
    float_arrays: bool = False
    nudge: bool = False
    floats: dict[sp.Basic, Array] = field(default_factory=dict)
    _found: dict[Any, Any] = field(default_factory=dict, init=False)

    def value(self, formula: sp.Basic) -> Any:
        """NaN outside the formula's domain."""
        with np.errstate(all="ignore"):
            return self._at(formula, Place())

    def _at(self, node: sp.Basic, place: Place) -> Any:
        names = names_in(node)
        by_row = not (isinstance(node, OF_ALL_ROWS) or names.isdisjoint(self.columns))
        own = tuple(index for index in place.indices if index[0] in names)
        key = node, Place(place.row if by_row else None, own)
        if key not in self._found:
            try:
                value = self._worked_out(*key)
            except (ArithmeticError, ValueError, mp.libmp.NoConvergence):
                value = self._from_floats(*key) * mp.nan
            self._found[key] = mp.nan if isinstance(value, mp.mpc) else value
        return self._found[key]

    def _worked_out(self, node: sp.Basic, place: Place) -> Any:
        def at(part: sp.Basic) -> Any:
            return self._at(part, place)

        repeats_rows = COUNTS in self.values and is_of_n_by_n(node)
        if repeats_rows or (self.float_rows and _reads_rows(node)):
            return self._from_floats(node, place)
        match node:
            case sp.Symbol() | sp.MatrixSymbol() if place.indices:
                return mp.mpf(dict(place.indices)[node.name])
            case sp.Symbol() | sp.MatrixSymbol() if node.name in self.definitions:
                return at(self.definitions[node.name])
            case sp.Symbol() | sp.MatrixSymbol() if _is_precise(self.values[node.name]):
                return self.values[node.name]
            case sp.Number() | sp.NumberSymbol():
                return node._to_mpmath(mp.mp.prec, allow_ints=False)
            case sp.MatMul():
                return self._product(node, place)
            case sp.Add() if node.has(sp.erf) and not is_array(node):
                large, small = zip(*(_split_erf(term, at) for term in node.args), strict=True)
                return mp.fsum(large) + mp.fsum(small)
            case sp.Mul():
                factors = {factor: at(factor) for factor in node.args}
                rest = mp.fprod(x for f, x in factors.items() if not isinstance(f, sp.log))
                if rest == 0 or any(x == 0 and f.has(nodes.Where) for f, x in factors.items()):
                    return mp.mpf(0)  # as in floats: 0·log 0, and a row outside its group
                return mp.fprod(map(at, node.args))
            case Log() if at(node.args[0]) > 0:  # floats keep the log of what cancels to 0 here
                return mp.log(at(node.args[0]))
            case sp.Piecewise():
                return at(nodes.Where.of(node))
            case nodes.Where() | nodes.MatrixWhere():
                return at(node.args[1 if at(node.args[0]) else 2])
            case nodes.Named():
                return at(node.args[1])
            case sp.ImmutableMatrix():
                return self._array(np.reshape([*map(at, node)], node.shape))
            case nodes.VectorOf():
                return self._array(np.array(self._entries(node, place))[:, None])
            case sp.Sum() | sp.Product():
                gather = mp.fsum if isinstance(node, sp.Sum) else mp.fprod
                return gather(self._entries(node, place))
            case nodes.Stacked():
                roots = np.array([[mp.sqrt(count)] for count in self._counts])
                return self._stack(node.args[0], place) * roots
            case nodes.RowProduct():
                return mp.fprod(map(mp.power, self._rows(node.term, place), self._counts))
            case nodes.RowSum() | nodes.RowMean() | nodes.MatrixOverRows():
                rows = zip(self._rows(node.args[0], place), self._counts, strict=True)
                total = _total(*(term * count for term, count in rows))
                return total / at(N) if node.word == "mean" else total
        if type(node) in _FUNCTIONS:
            return _FUNCTIONS[type(node)](*map(at, node.args))
        return self._from_floats(node, place)

    def _product(self, node: sp.MatMul, place: Place) -> Any:
        """From the right. Weights between two stacks carry no frequencies, for those do."""
        number, matrices = arrays.factors(node)
        if not self._at(nodes.indicated(number)[0], place):
            return self._from_floats(sp.ZeroMatrix(*node.shape), place)
        value = self._at(matrices.pop(), place)
        for left in reversed(matrices):
            if isinstance(left, nodes.Diagonal) and isinstance(left.args[0], nodes.Stacked):
                value = self._stack(left.args[0].args[0], place) * value
            else:
                value = self._at(left, place) @ value
        return value * self._array(np.array([[self._at(number, place)]]))

    def _entries(self, node: sp.Basic, place: Place) -> list[Any]:
        term, index, size = arrays.over_entries(node)
        others = tuple(pair for pair in place.indices if pair[0] != index.name)
        each = range(1, int(self._at(size, place)) + 1)
        return [self._at(term, Place(place.row, (*others, (index.name, j)))) for j in each]

    @property
    def _counts(self) -> list[float]:
        rows = np.size(self.values[COUNTS]) if COUNTS in self.values else int(self.values["n"])
        return np.broadcast_to(self.values.get(COUNTS, 1.0), rows).tolist()

    def _rows(self, term: sp.Basic, place: Place) -> list[Any]:
        return [self._at(term, Place(row, place.indices)) for row in range(len(self._counts))]

    def _stack(self, term: sp.Basic, place: Place) -> Any:
        return np.array([np.ravel(row) for row in self._rows(term, place)])

    def _array(self, entries: Any) -> Any:
        return entries.astype(float) if self.float_arrays else _as_mpf(entries)

    def _from_floats(self, node: sp.Basic, place: Place) -> Any:
        if place.indices:
            indices = {name: np.float64(j) for name, j in place.indices}
            found: Any = evaluate(node, {**self.values, **indices})
        elif (found := self.floats.get(node)) is None:
            found = self.floats[node] = evaluate(node, self.values)
        rows = found.reshape(-1, *(found.shape[-2:] if is_array(node) else ()))
        value = np.asarray(rows[(place.row or 0) % len(rows)], float)
        if self.nudge and (not _is_datum(node) or (is_array(node) and self.float_arrays)):
            value = _nudged(value, len(self._found))
        return self._array(value) if is_array(node) else mp.mpf(float(value))


def _split_erf(term: sp.Expr, at: Callable[[sp.Basic], Any]) -> tuple[Any, Any]:
    """Far out, erf z is sign z − sign z·erfc |z|. The ones cancel, at any number of digits."""
    number, function = term.as_coeff_Mul()
    if not (isinstance(function, sp.erf) and abs(z := at(function.args[0])) > 1):
        return at(term), 0
    return (whole := at(number) * mp.sign(z)), -whole * mp.erfc(abs(z))


def _is_precise(value: Any) -> bool:
    return isinstance(value, mp.mpf) or getattr(value, "dtype", None) == np.dtype(object)


def _reads_rows(node: sp.Basic) -> bool:
    if isinstance(node, nodes.VectorOf) and isinstance(node.args[0], OF_ALL_ROWS):
        return True  # the sums of all the groups take one pass
    return isinstance(node, OF_ALL_ROWS) or any(N in shape_of(part) for part in node.args)


def _is_datum(node: sp.Basic) -> bool:
    """Whether it is one of the given numbers, and so has no rounding error."""
    picks = nodes.RowMin | nodes.RowMax | nodes.RowMedianLow | nodes.RowMedianHigh
    return isinstance(node.term if isinstance(node, picks) else node, sp.Symbol | sp.MatrixSymbol)


def _nudged(values: Any, turn: int) -> Any:
    """Whole numbers are counts, and exact. A symmetric matrix stays symmetric."""
    rows, columns = np.indices(values.shape or (1, 1))
    factors = NUDGES[(turn + rows + columns + rows * columns) % len(NUDGES)]
    is_count = (values == values.round()) & (np.abs(values) < 2.0 ** (FLOAT_BITS - 10))
    return np.where(is_count, values, values * factors.reshape(values.shape))
