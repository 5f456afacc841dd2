"""The functions of the formula language, and the limits that keep exact arithmetic quick."""

from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

import sympy as sp
from sympy.logic.boolalg import BooleanAtom, BooleanFunction

from derivations.errors import InputError
from derivations.formula import array_functions, arrays
from derivations.formula.nodes import BetaFunction

MAX_DIGITS = 300
MAX_POWER_BITS = 100_000
MAX_FACTORIAL = 10_000


def is_condition(value: sp.Basic) -> bool:
    return isinstance(value, sp.Rel | BooleanFunction | BooleanAtom)


def one_or_zero(value: sp.Basic) -> sp.Basic:
    """A condition as a number; anything else as it is."""
    return sp.Piecewise((1, value), (0, True)) if is_condition(value) else value


def number(text: str) -> sp.Rational:
    """A decimal, exactly."""
    if len(text) > MAX_DIGITS or len(text.lower().partition("e")[2]) > 4:
        raise InputError(f"{text[:20]} has more than {MAX_DIGITS} digits")
    if abs((value := Decimal(text)).adjusted()) > MAX_DIGITS:
        raise InputError(f"{text} has more than {MAX_DIGITS} digits")
    return sp.Rational(*value.as_integer_ratio())


def _largest(expression: sp.Basic) -> sp.Rational:
    return max((abs(atom) for atom in expression.atoms(sp.Rational)), default=sp.S.One)


def _bits(expression: sp.Basic) -> int:
    atoms = expression.atoms(sp.Rational)
    return max((max(abs(atom.p), atom.q).bit_length() for atom in atoms), default=1)


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if base != sp.E and _bits(base) * _largest(exponent) > MAX_POWER_BITS:
        raise InputError(f"a power is too large: it would take over {MAX_POWER_BITS:,} bits")
    if arrays.is_array(exponent):
        raise InputError("a vector or matrix cannot be an exponent")
    return exp(exponent) if base == sp.E else arrays.power(base, exponent)


def exp(exponent: sp.Expr) -> sp.Expr:
    """SymPy turns exp(c*log(b)) into b^c, so that has the limit of a power."""
    for term in sp.Add.make_args(exponent):
        for log in term.atoms(sp.log):
            power(log.args[0], term.as_coeff_Mul()[0])
    if exponent.is_number and exponent.is_finite and abs(exponent) > MAX_POWER_BITS:
        raise InputError(f"a power is too large: it would take over {MAX_POWER_BITS:,} bits")
    return sp.exp(exponent)


def loggamma(argument: sp.Expr) -> sp.Expr:
    """SymPy would write log Γ(n) for a whole n, and exp of that overflows."""
    return sp.loggamma(argument, evaluate=argument.is_number)


def _factorial_like(function: Callable[..., sp.Expr]) -> Callable[..., sp.Expr]:
    def limited(*arguments: sp.Expr) -> sp.Expr:
        if any(argument.is_Rational and abs(argument) > MAX_FACTORIAL for argument in arguments):
            raise InputError(
                f"factorials are worked out exactly up to {MAX_FACTORIAL:,}; "
                "declare a larger number as a known value"
            )
        return function(*arguments)

    return limited


def _erfc(z: sp.Expr) -> sp.Expr:
    """SymPy would write erfc(-z) as 2 - erfc z, which loses the tail. Sums with erf keep it."""
    return 1 - sp.erf(z) if z.could_extract_minus_sign() else sp.erfc(z)


class Function(NamedTuple):
    """A function of numbers. Its row serves the parser, the evaluator and every printer."""

    node: type
    numpy: str  # its name in NumPy, or in scipy.special
    arguments: int = 1
    build: Callable[..., sp.Basic] | None = None  # if the node's own constructor will not do


_AS_IN_NUMPY = "log sign sin cos tan sinh cosh tanh floor".split()
OF_NUMBERS = {
    **{name: Function(getattr(sp, name), f"np.{name}") for name in _AS_IN_NUMPY},
    "exp": Function(sp.exp, "np.exp", build=exp),
    "abs": Function(sp.Abs, "np.abs"),
    "ceil": Function(sp.ceiling, "np.ceil"),
    "asin": Function(sp.asin, "np.arcsin"),
    "acos": Function(sp.acos, "np.arccos"),
    "atan": Function(sp.atan, "np.arctan"),
    "atanh": Function(sp.atanh, "np.arctanh"),
    "atan2": Function(sp.atan2, "np.arctan2", 2),
    "erf": Function(sp.erf, "special.erf"),
    "erfc": Function(sp.erfc, "special.erfc", build=_erfc),
    "besseli": Function(sp.besseli, "special.iv", 2),
    "beta": Function(BetaFunction, "special.beta", 2),
    "gamma": Function(sp.gamma, "special.gamma", build=_factorial_like(sp.gamma)),
    "loggamma": Function(sp.loggamma, "special.gammaln", build=_factorial_like(loggamma)),
    "factorial": Function(sp.factorial, "special.factorial", build=_factorial_like(sp.factorial)),
    "binomial": Function(sp.binomial, "special.binom", 2, _factorial_like(sp.binomial)),
}

# name -> (function, number of arguments)
FUNCTIONS: dict[str, tuple[Callable[..., sp.Basic], int]] = {
    **{name: (f.build or f.node, f.arguments) for name, f in OF_NUMBERS.items()},
    # These are written as another node, or as one of several forms of a node.
    "sqrt": (sp.sqrt, 1),
    "ln": (sp.log, 1),
    "lambertw": (sp.LambertW, 1),
    "digamma": (_factorial_like(sp.digamma), 1),
    "trigamma": (_factorial_like(sp.trigamma), 1),
    **array_functions.FUNCTIONS,
}

_NAMES = {f.node: name for name, f in OF_NUMBERS.items()}
_NAMES |= {sp.Determinant: "det", sp.Product: "prod"}


def name_of(node: sp.Basic) -> str:
    """The function that a node is written with: its `word`, or else its class in lower case."""
    return getattr(node, "word", None) or _NAMES.get(type(node), type(node).__name__.lower())
