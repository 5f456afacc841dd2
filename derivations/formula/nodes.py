"""The SymPy nodes that formulas of the data need and SymPy lacks: numbers first, then arrays."""

from functools import lru_cache

import sympy as sp
from sympy.matrices.expressions import MatrixExpr

Shape = tuple[sp.Expr, sp.Expr]
N = sp.Symbol("n", integer=True, positive=True)


@lru_cache(maxsize=5_000)
def symbols_in(formula: sp.Basic) -> frozenset[sp.Basic]:
    return frozenset(formula.free_symbols)


@lru_cache(maxsize=5_000)
def names_in(formula: sp.Basic) -> frozenset[str]:
    return frozenset(symbol.name for symbol in formula.free_symbols)


class _Number(sp.Expr):
    is_commutative = True
    is_real = True


class Where(_Number):
    """`then if condition else otherwise` for one row.

    SymPy would lift a Piecewise out of a sum over rows, as if all rows took the same branch.
    """

    def __new__(cls, condition: sp.Basic, then: sp.Expr, otherwise: sp.Expr) -> sp.Expr:
        if condition in (sp.true, sp.false):
            return then if condition else otherwise
        return super().__new__(cls, condition, then, otherwise)

    @classmethod
    def of(cls, cases: sp.Piecewise) -> sp.Expr:
        value = sp.nan
        for then, condition in reversed(cases.args):
            value = cls(condition, then, value)
        return value


def indicator(condition: sp.Basic) -> sp.Expr:
    """1 on the rows where the condition holds, and 0 on the others."""
    return Where(condition, sp.S.One, sp.S.Zero)


def indicated(product: sp.Expr) -> tuple[sp.Basic, sp.Expr]:
    """(c, w) for the product 1[c]·w, which is 0 where c fails even if w has no value there."""
    conditions, others = [], []
    for factor in sp.Mul.make_args(product):
        choice = Where.of(factor) if isinstance(factor, sp.Piecewise) else factor
        if isinstance(choice, Where) and choice.args[1:] == (1, 0):
            conditions.append(choice.args[0])
        else:
            others.append(factor)
    return (sp.And(*conditions), sp.Mul(*others)) if conditions else (sp.true, product)


def is_count(value: sp.Basic) -> bool:
    """Whether it is the number of the rows on which some condition holds."""
    return isinstance(value, RowSum) and value.term != 1 and indicated(value.term)[1] == 1


@lru_cache(maxsize=5_000)
def row_by_row(term: sp.Basic) -> sp.Basic:
    """A term for the inside of a sum over rows: each Piecewise becomes a Where."""
    if not (term := sp.sympify(term, strict=True)).has(sp.Piecewise):
        return term
    return term.replace(sp.Piecewise, lambda *pairs: Where.of(sp.Piecewise(*pairs, evaluate=False)))


class OverRows(_Number):
    """One number from all the rows; the argument is an expression of one row.

    The sum or mean of a vector or matrix is a MatrixOverRows, as SymPy needs a class for each.
    """

    word: str

    def __new__(cls, term: sp.Expr) -> sp.Expr:
        if isinstance(term, MatrixExpr):
            return OF_ARRAYS[cls.word](term)
        return super().__new__(cls, row_by_row(term))

    @property
    def term(self) -> sp.Expr:
        return self.args[0]

    def _eval_is_extended_positive(self) -> bool | None:
        return self.term.is_extended_positive or None


class RowSum(OverRows):
    word = "sum"

    def _eval_derivative(self, variable: sp.Symbol) -> sp.Expr:
        return RowSum(self.term.diff(variable))


class RowProduct(OverRows):
    word = "prod"


class RowMean(OverRows):
    word = "mean"


class RowMin(OverRows):
    word = "min"


class RowMax(OverRows):
    word = "max"


class RowMedian(OverRows):
    word = "median"


class RowMedianLow(OverRows):
    """The lower of the two middle values; the median itself when n is odd."""

    word = "median_low"


class RowMedianHigh(OverRows):
    """The higher of the two middle values; the median itself when n is odd."""

    word = "median_high"


OVER_ROWS: dict[str, type[OverRows]] = {node.word: node for node in OverRows.__subclasses__()}


class NamedDensity(sp.Basic):
    """A density that is written as a call, such as `Gamma(shape=a, rate=b)`."""

    @property
    def spelling(self) -> tuple[str, list[tuple[str, sp.Basic]]]:
        """The name, and each argument with its keyword, which is empty if none is needed."""
        raise NotImplementedError


class BetaFunction(sp.Function):
    """B(a, b) = Γ(a)Γ(b)/Γ(a + b). Unlike SymPy's, it stays as written when a and b are numbers."""

    nargs = 2
    is_positive = True

    def as_gammas(self) -> sp.Expr:
        a, b = self.args
        return sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * (sp.digamma(self.args[argindex - 1]) - sp.digamma(sum(self.args)))

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return sp.beta(*self.args, evaluate=False)._eval_evalf(prec)


class Terms(_Number):
    """A sum that is shown in the order given, as a line of working may need."""


class Entry(_Number):
    """v[j]: entry j of a vector, counted from 1."""


class Dot(_Number):
    """uᵀv."""


class Rank(_Number):
    """The number of independent columns of a matrix."""


class SmallestEntry(_Number):
    """The least of a vector's entries."""

    word = "smallest"


class MultiGamma(_Number):
    """Γ_d(a) = π^(d(d − 1)/4) ∏ⱼ Γ(a + (1 − j)/2); the arguments are (a, d)."""

    is_positive = True


class Named(_Number):
    """A number that is shown by a short name; the arguments are (Str(name), value).

    Unlike a definition it may depend on the unknowns, the row or an index, as a fitted mean does.
    """


class VectorOf(MatrixExpr):
    """The vector whose entry j is an expression of j; the arguments are (entry, j, size)."""

    word = "vector"

    @property
    def shape(self) -> Shape:
        return self.args[2], sp.S.One

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return super().free_symbols - {self.args[1]}


class MatrixWhere(MatrixExpr):
    """`then if condition else otherwise`, between two vectors or matrices of one size."""

    def __new__(cls, condition: sp.Basic, then: MatrixExpr, otherwise: MatrixExpr) -> MatrixExpr:
        if condition in (sp.true, sp.false):
            return then if condition else otherwise
        return super().__new__(cls, condition, then, otherwise)

    @property
    def shape(self) -> Shape:
        return self.args[1].shape


class MatrixOverRows(MatrixExpr):
    """One vector or matrix from all the rows; the argument is an expression of one row."""

    def __new__(cls, term: sp.Expr) -> "MatrixOverRows":
        return super().__new__(cls, row_by_row(term))

    @property
    def shape(self) -> Shape:
        return self.args[0].shape


class MatrixRowSum(MatrixOverRows):
    word = "sum"


class MatrixRowMean(MatrixOverRows):
    word = "mean"


class Stacked(MatrixOverRows):
    """The matrix whose row i is the number or vector of observation i: X from x, y from y."""

    word = "rows"

    @property
    def shape(self) -> Shape:
        (term,) = self.args
        return N, term.shape[0] if isinstance(term, MatrixExpr) else sp.S.One


class Diagonal(MatrixExpr):
    """The square matrix with a vector on its diagonal."""

    word = "diag"

    @property
    def shape(self) -> Shape:
        return self.args[0].shape[0], self.args[0].shape[0]


class Beside(MatrixExpr):
    """[A B]: the columns of A, then those of B."""

    @property
    def shape(self) -> Shape:
        left, right = self.args
        return left.shape[0], left.shape[1] + right.shape[1]


OF_ARRAYS = {node.word: node for node in (MatrixRowSum, MatrixRowMean)}
OF_ALL_ROWS = (OverRows, MatrixOverRows)


def bare_names(value: sp.Basic) -> set[str]:
    """Those outside every sum, mean or stack of the rows."""
    if isinstance(value, sp.Symbol | sp.MatrixSymbol):
        return {value.name}
    parts = () if isinstance(value, OF_ALL_ROWS) else value.args
    return set().union(*map(bare_names, parts))
