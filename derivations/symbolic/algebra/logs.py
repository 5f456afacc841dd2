"""Between a product and its logarithm."""

import sympy as sp

from derivations.formula.arrays import is_array
from derivations.formula.nodes import BetaFunction, RowProduct, RowSum
from derivations.symbolic.algebra.factoring import expanded, factored, pulled_out, together
from derivations.symbolic.algebra.rewrite import (
    grouped,
    oriented,
    separate,
    shortest,
    termwise,
    with_identities,
)
from derivations.symbolic.algebra.signs import Facts

_FEW_STEPS = (1, 2, 3, 4)


@sp.cacheit
def log_of(value: sp.Expr, facts: Facts, factor_sums: bool = True) -> sp.Expr:
    """The log of a positive product as a sum. Only factors of known sign are split off."""
    terms, unsure = [], sp.S.One
    for factor in sp.Mul.make_args(value):
        base, exponent = (factor, sp.S.One) if factor.is_Rational else factor.as_base_exp()
        if base is sp.E:
            terms.append(_flat(facts.entries.resummed(exponent)))
        elif factor_sums and base.is_Add and (product := _with_power_in_front(base, facts)):
            terms.append(termwise(exponent, log_of(product, facts)))
        elif (sign := facts.direction(base)) or not exponent.is_Integer:
            unsure *= sign**exponent if sign < 0 and exponent.is_Integer else 1
            log = _log_of_base(-base if sign < 0 else base, facts, factor_sums)
            terms.append(termwise(exponent, log))
        else:
            unsure *= factor
    base, exponent = unsure.as_base_exp()
    return sp.Add(*terms, exponent * _log(base) if exponent % 2 else sp.log(unsure))


def _flat(exponent: sp.Expr) -> sp.Expr:
    """c(uᵀu + vᵀv) as two terms, so that each can be read as a square."""
    terms = []
    for term in sp.Add.make_args(exponent):
        sums = [
            f for f in sp.Mul.make_args(term) if f.is_Add and any(map(is_array, f.free_symbols))
        ]
        parts = sums[0].args if len(sums) == 1 else ()
        terms += [_flat(term / sums[0] * part) for part in parts] or [term]
    return sp.Add(*terms)


def _log_of_base(base: sp.Expr, facts: Facts, factor_sums: bool) -> sp.Expr:
    if base.is_Rational:
        return sp.log(base.p) - sp.log(base.q)
    if isinstance(base, sp.Product):
        factor, size = facts.entries.inside(base)
        return facts.entries.summed(log_of(factor, facts), size)
    # One denominator would turn a mixture of densities inside out.
    if factor_sums and base.is_Add and sum(map(_is_transcendental, base.args)) < 2:
        masks = {wave: sp.Dummy() for wave in base.atoms(sp.exp)}  # 1 - e^-x is no fraction
        masked = base.xreplace(masks if len(masks) == 1 else {})
        product = pulled_out(shortest(pulled_out(together(masked)), factored(masked)))
        return log_of(product.xreplace({v: k for k, v in masks.items()}), facts, factor_sums=False)
    if (base.is_Mul and (-base).is_Mul) or base.as_base_exp()[1] != 1:
        return log_of(base, facts, factor_sums)
    return _log(base)


def _log(value: sp.Expr) -> sp.Expr:
    """SymPy can do nothing with the log of a sum of names, but is slow to find that out."""
    return sp.log(value, evaluate=not value.is_Add or value.is_number)


def _with_power_in_front(total: sp.Add, facts: Facts) -> sp.Expr | None:
    """e^(-λx) - e^(-λ(x + 1)) as e^(-λx)(1 - e^(-λ)): in a difference, or if a name drops out."""
    first = min(total.args, key=lambda term: term.could_extract_minus_sign())
    if not all(map(_is_transcendental, total.args)) or not facts.positive(first):
        return None
    ratios = (sp.powsimp(term / first, combine="exp") for term in total.args)
    powers = ([f.as_base_exp() for f in sp.Mul.make_args(ratio)] for ratio in ratios)
    rest = sp.Add(*(sp.Mul(*(b ** factored(expanded(e)) for b, e in each)) for each in powers))
    is_difference = any(term.could_extract_minus_sign() for term in total.args)
    gains = is_difference or total.free_symbols - rest.free_symbols
    return first * rest if gains and rest.is_Add else None


def _is_transcendental(term: sp.Expr) -> bool:
    return any(not factor.as_base_exp()[1].is_number for factor in sp.Mul.make_args(term))


@sp.cacheit
def split_logs(expression: sp.Expr, facts: Facts) -> sp.Expr:
    """After a substitution: open the logs of products and powers again, and flatten the sum."""
    terms = []
    for term in sp.Add.make_args(expression):
        coefficient, log = _log_term(term)
        terms.append(termwise(coefficient, log_of(log.args[0], facts)) if log else term)
    return sp.Add(*terms)


def _log_term(term: sp.Expr) -> tuple[sp.Expr, sp.Expr | None]:
    """(c, log b) for a term c·log b; a sum of logs over rows counts as a log."""
    logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
    if len(logs) != 1:
        return term, None
    return sp.Mul(*(factor for factor in sp.Mul.make_args(term) if factor != logs[0])), logs[0]


def _by_base(expression: sp.Expr) -> tuple[dict[sp.Expr, sp.Expr], list[sp.Expr]]:
    """The sum as {b: c} for its terms c·log b, and its other terms."""
    exponents: dict[sp.Expr, sp.Expr] = {}
    others = []
    for term in sp.Add.make_args(expression):
        coefficient, log = _log_term(term)
        if log is None:
            others.append(term)
        else:
            exponents[log.args[0]] = exponents.get(log.args[0], 0) + coefficient
    return exponents, others


@sp.cacheit
def exp_of(expression: sp.Expr) -> sp.Expr:
    """The product whose log this is."""
    factors, rest = [], []
    of_entry: dict[sp.Tuple, sp.Expr] = {}
    exponents, others = _by_base(gathered(expression, Facts()))
    for term in others:
        coefficient, total = term.as_independent(RowSum, sp.Sum, as_Add=False)
        if isinstance(total, RowSum) and isinstance(total.term, sp.log):
            factors.append(RowProduct(total.term.args[0]) ** coefficient)
        elif isinstance(total, sp.Sum) and _log_term(total.function)[1] is not None:
            of_entry[total.limits] = of_entry.get(total.limits, 0) + coefficient * total.function
        else:
            rest.append(term)
    factors += [sp.Product(exp_of(log), *limits) for limits, log in of_entry.items()]
    exponent = grouped(sp.Add(*rest), Facts())
    powers = (_power(*pair) for pair in exponents.items())
    product = sp.Mul(*factors, *powers, sp.exp(shortest(pulled_out(exponent), exponent)))
    is_nested = product.is_Mul and any(factor.is_Mul for factor in product.args)
    return sp.Mul(*product.args) if is_nested else product  # as SymPy leaves (2πv)^(-1/2)


def _power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    return sp.Pow(base, exponent, evaluate=not base.is_Mul or exponent.is_Integer)


def gathered(expression: sp.Expr, facts: Facts) -> sp.Expr:
    """One term for each log, and log(2πσ²) for the logs that share their coefficient with π."""
    exponents, others = _by_base(expression)
    exponents = {base: with_identities(c, facts) for base, c in exponents.items()}
    if sp.pi in exponents:
        shared, product = exponents.pop(sp.pi), sp.pi
        if 2 in exponents and (extra := exponents[2] - shared).is_number and extra != 0:
            others.append(extra * sp.log(2))
            exponents[sp.S(2)] = shared
        for base, exponent in list(exponents.items()):
            if (base.is_Atom and exponent == shared) or (base.is_number and exponent == -shared):
                product *= base ** (exponents.pop(base) / shared)
        exponents[product] = shared
    logs = (c * _log(base) for base, c in exponents.items())
    total = sp.Add(*others, *(oriented(log, facts) for log in logs))
    numbers, rest = sp.sift(
        sp.Add.make_args(total), lambda term: not term.free_symbols, binary=True
    )
    number = sp.Add(*numbers)
    return sp.Add(*rest, shortest(number, sp.logcombine(number)) if number.has(sp.log) else number)


def rising_exponentials(expression: sp.Expr) -> sp.Expr:
    """With log(1 + e⁻ᵗ) written as log(1 + eᵗ) - t, and like terms collected."""
    changes = {}
    for log in expression.atoms(sp.log):
        if isinstance(power := log.args[0] - 1, sp.exp) and power.exp.could_extract_minus_sign():
            changes[log] = sp.log(1 + 1 / power) + power.exp
    if not changes and not expression.has(sp.exp):
        return expression
    parts = separate(expression.xreplace(changes), list(expression.atoms(sp.MatrixSymbol)))
    return sp.Add(*(function * weight for function, weight in parts.items()))


def joined_exponentials(value: sp.Expr) -> sp.Expr:
    """e^a e^b as e^(a + b), so that a linear predictor stays in one piece."""

    def join(product: sp.Mul) -> sp.Expr:
        powers, others = sp.sift(product.args, lambda f: isinstance(f, sp.exp), binary=True)
        return sp.Mul(*others, sp.exp(sp.Add(*(power.exp for power in powers))))

    return value.replace(lambda node: node.is_Mul and not is_array(node), join)


def with_gammas_cancelled(value: sp.Expr) -> sp.Expr:
    """By Γ(a + 1) = aΓ(a), if that leaves fewer such functions: B(a, 1) is 1/a."""
    plain = value.xreplace({beta: beta.as_gammas() for beta in value.atoms(BetaFunction)})
    for low in sorted(plain.atoms(sp.gamma), key=lambda g: g.args[0].as_coeff_Add()[0]):
        for high in plain.atoms(sp.gamma):
            if (steps := high.args[0] - low.args[0]) in _FEW_STEPS:
                plain = plain.xreplace({high: low * sp.rf(low.args[0], steps)})
    return min(value, plain, key=lambda form: len(form.atoms(sp.gamma, BetaFunction)))
