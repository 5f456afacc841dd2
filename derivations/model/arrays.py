"""Vectors and matrices in formulas: their SymPy nodes and their functions.

A vector is a MatrixSymbol with one column. Sums and products over its entries are SymPy's
Sum and Product, with an index that runs from 1.
"""

from collections.abc import Callable

import sympy as sp
from sympy.matrices.expressions import MatrixExpr

from derivations.errors import InputError


class Entry(sp.Expr):
    """v[j]: entry j of a vector, counted from 1."""

    is_commutative = True
    is_real = True


class Dot(sp.Expr):
    """uᵀv, a number."""

    is_commutative = True
    is_real = True


class VectorOf(MatrixExpr):
    """The vector whose entry j is an expression of j; the arguments are (entry, j, size)."""

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[2], sp.S.One

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return super().free_symbols - {self.args[1]}


class MatrixRowSum(MatrixExpr):
    """The sum over rows of a vector or matrix."""

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0].shape


def is_array(value: sp.Basic) -> bool:
    return isinstance(value, MatrixExpr)


def entry(vector: sp.Basic, index: sp.Expr) -> sp.Expr:
    if not is_array(vector) or vector.shape[1] != 1:
        raise InputError("only a vector has entries")
    return Entry(vector, index)


def dot(left: sp.Basic, right: sp.Basic) -> sp.Expr:
    if not (is_array(left) and is_array(right) and left.shape == right.shape):
        raise InputError("dot takes two vectors of one size")
    return Dot(left, right)


def over_rows(word: str, term: MatrixExpr) -> sp.Basic:
    """`sum` or `mean` of a vector or matrix of one row."""
    from derivations.model.nodes import N

    if word not in ("sum", "mean"):
        raise InputError(f"{word} takes numbers, not vectors or matrices")
    return MatrixRowSum(term) if word == "sum" else MatrixRowSum(term) / N


# name -> (function, number of arguments)
FUNCTIONS: dict[str, tuple[Callable[..., sp.Basic], int]] = {
    "dot": (dot, 2),
    "transpose": (sp.Transpose, 1),
    "inverse": (sp.Inverse, 1),
    "det": (sp.Determinant, 1),
    "trace": (sp.Trace, 1),
    "identity": (sp.Identity, 1),
    "zeros": (lambda size: sp.ZeroMatrix(size, 1), 1),
}

# `sum(a[j], j=K)`: name -> function of (term, index, size)
OVER_ENTRIES: dict[str, Callable[[sp.Expr, sp.Symbol, sp.Expr], sp.Basic]] = {
    "sum": lambda term, index, size: sp.Sum(term, (index, 1, size)),
    "prod": lambda term, index, size: sp.Product(term, (index, 1, size)),
    "vector": VectorOf,
}
