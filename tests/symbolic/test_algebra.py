"""Our own factoring and differentiation, beside SymPy's, on random expressions."""

from random import Random

import pytest
import sympy as sp

from derivations.symbolic.algebra.calculus import diff
from derivations.symbolic.algebra.conditions import simplified
from derivations.symbolic.algebra.factoring import expanded, factored, pulled_out
from derivations.symbolic.algebra.signs import Facts

NAMES = sp.symbols("a n theta x", positive=True)
POINT = dict(zip(NAMES, (1.3, 2.9, 0.7, 1.9), strict=True))


def polynomial(rng, parts):
    terms = (rng.choice((-2, -1, 1, 3)) * sp.Mul(*rng.choices(parts, k=k)) for k in (0, 1, 2))
    return sp.Add(*terms) / rng.choice((1, 1, 2))


def fraction(seed, parts=NAMES):
    """Two terms whose factors have been multiplied out, so that much should cancel."""
    p, q, r, s = (polynomial(Random(f"{seed} {k}"), parts) for k in range(4))
    return sp.expand(p * q) / sp.expand(r * q) + sp.expand(p * s) / r**2


@pytest.mark.parametrize("seed", range(12))
def test_factors_are_those_that_sympy_finds(seed):
    assert factored(fraction(seed)) == sp.factor(fraction(seed))


@pytest.mark.parametrize("seed", range(12))
def test_rewriting_keeps_the_value_and_a_derivative_is_the_slope(seed):
    a, n, theta, x = NAMES
    parts = (theta, sp.log(1 + x), theta ** (n + 1), sp.exp(-theta / 2), sp.gamma(a * theta), x**-2)
    for value in (fraction(seed, parts), polynomial(Random(seed), parts) * theta):
        for rewrite in (factored, expanded, pulled_out):
            assert float(rewrite(value).xreplace(POINT)) == pytest.approx(value.xreplace(POINT))
        up, down = (value.xreplace(POINT | {theta: POINT[theta] + h}) for h in (1e-7, -1e-7))
        slope = float(diff(value, theta).xreplace(POINT))
        assert slope == pytest.approx((up - down) / 2e-7, rel=1e-4)


def test_a_false_inequality_between_fractions_is_false():
    assert simplified(Facts(), sp.Gt(-sp.S.Half, 0, evaluate=False)) == sp.false


def test_zero_to_a_count_may_be_one():
    share, count = sp.Symbol("p", nonnegative=True), sp.Symbol("k", integer=True, nonnegative=True)
    assert Facts({share: sp.S.Zero}).signs(share**count) == {0, 1}


def test_a_reciprocal_has_the_sign_of_its_base():
    gap = NAMES[0] - NAMES[1]
    assert simplified(Facts(), 1 / gap > 0, gap > 0) == simplified(Facts(), gap > 0)
