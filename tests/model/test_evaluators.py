"""Floats, mpmath and the printed text give a formula one value."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from scipy import special

from derivations.formula.evaluate import evaluate
from derivations.formula.logs import log_of
from derivations.formula.precise import Precise
from derivations.formula.unparse import formula_text
from derivations.model.build import parse_model
from derivations.model.sample import Sample

SCOPE = parse_model("""
likelihood = "Normal(mean=dot(x, b), var=1)"
observed.y = "(-inf, inf)"
covariates.x = "(-inf, inf)^d"
unknown.b = "(-inf, inf)^d"
known = { d = "{1, 2, ...}", k = "{0, 1, ...}" }
""").scope()


@pytest.mark.parametrize("k", [0.0, 3.0])
def test_an_entry_that_does_not_exist_has_no_value(k):
    formula, values = SCOPE.formula("b[k]"), {"b": np.array([[5.0], [7.0]]), "k": k}
    assert np.isnan(evaluate(formula, values))
    assert mp.isnan(Precise(values).value(formula))


def test_a_product_over_rows_does_not_underflow_in_mpmath():
    sample = Sample({"y": np.array([1e-200, 1e-100])}, {}, np.array([2.0, 3.0]))
    found = Precise(sample.values, sample.columns).value(SCOPE.formula("prod(y)"))
    assert float(mp.log10(found)) == pytest.approx(-700, rel=1e-14)


def test_a_zero_matrix_is_written_with_its_shape():
    text = formula_text(SCOPE.formula("0 * identity(d)"))
    assert evaluate(SCOPE.formula(text), {"d": 3.0}).tolist() == [[0, 0, 0]] * 3


def test_residuals_keep_their_digits_when_the_terms_cancel():
    design = np.array([[1.0, 1e9 + step] for step in range(4)])
    b, y = np.array([[-3e8], [0.3]]), np.array([0.1, 0.2, 0.7, 0.8])
    values = {**Sample({"x": design[..., None], "y": y}, {}).values, "b": b}
    fitted = [Fraction(b[0, 0]) + Fraction(b[1, 0]) * Fraction(t) for t in design[:, 1]]
    found = evaluate(SCOPE.formula("rows(y) - rows(x) * b"), values).ravel()
    np.testing.assert_allclose(found, y - np.array(fitted, float), rtol=1e-12)


@pytest.mark.parametrize("text", ["mean(y)", "mean(x)[1]"])
def test_many_equal_rows_are_exactly_their_mean(text):
    rows = 1_000_003
    sample = Sample({"x": np.full((rows, 2, 1), 0.1), "y": np.full(rows, 0.1)}, {})
    assert evaluate(SCOPE.formula(text), sample.values) == 0.1


@pytest.mark.parametrize(
    "text", ["Φ(-k)", "1 - Φ(k)", "Φ(k - 24)", "erfc(-(k - 24) / sqrt(2)) / 2"]
)
def test_the_far_tail_of_the_normal_keeps_its_digits(text):
    found = evaluate(SCOPE.formula(text), {"k": np.float64(12)})
    assert found == pytest.approx(special.ndtr(-12), rel=1e-12, abs=0)


def test_a_t_density_has_a_log_at_its_centre():
    log = log_of(SCOPE.formula("(1 + (y - 2 * exp(k))^2 / 3)^-2"))
    found = evaluate(log, {"k": np.float64(1), "y": np.float64(2 * np.e)})
    assert found == pytest.approx(0)
