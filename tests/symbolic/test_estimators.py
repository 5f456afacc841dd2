"""Textbook errors, bounds and moment estimates, and what `fit` and `check` make of them."""

import numpy as np
import pytest
from pytest import approx

import derivations
from derivations import pipeline
from derivations.estimates.estimators import OUT_OF_RANGE
from derivations.formula.evaluate import evaluate
from derivations.model.questions import asking
from derivations.model.sample import Sample
from derivations.model.targets import Target
from derivations.numeric.outcomes import Inconclusive
from derivations.numeric.repeated.bound import cramer_rao
from derivations.numeric.repeated.moments import method_of_moments
from derivations.numeric.repeated.sampling import Samples
from derivations.symbolic.derive import derive

POSITIVE, REAL = "(0, inf)", "(-inf, inf)"
ROWS = {
    "normal": ("Normal(mean=m, var=t)", REAL, {"m": REAL, "t": POSITIVE}),
    "errors": ("Normal(mean=0, var=t)", REAL, {"t": POSITIVE}),
    "poisson": ("Poisson(t)", "{0, 1, ...}", {"t": POSITIVE}),
    "waits": ("Exponential(rate=t)", POSITIVE, {"t": POSITIVE}),
    "shifted": ("exp(-(x - m) / t) / t", "[m, inf)", {"m": REAL, "t": POSITIVE}),
    "uniform": ("Uniform(0, t)", "[0, t]", {"t": POSITIVE}),
    "window": ("Uniform(t - 1/2, t + 1/2)", "[t - 1/2, t + 1/2]", {"t": REAL}),
    "gamma": ("Gamma(shape=m, rate=t)", POSITIVE, {"m": POSITIVE, "t": POSITIVE}),
    "weibull": ("Weibull(shape=m, scale=t)", POSITIVE, {"m": POSITIVE, "t": POSITIVE}),
    "cauchy": ("Cauchy(t, 1)", REAL, {"t": REAL}),
}
X = np.array([2.1, 0.7, 5.1, 1.6, 3.8, 0.9, 2.4])
AT = {"m": np.float64(0.6), "t": np.float64(1.7), "n": np.float64(len(X)), "x": X}


def question(rows, formula="mean(x)", **more):
    likelihood, support, unknowns = ROWS[rows]
    estimator = {"e": {"of": "t", "formula": formula}}
    return derivations.define(
        likelihood=likelihood,
        observed={"x": support},
        unknown=unknowns,
        estimator=estimator,
        **more,
    )


def assert_derived(model, target, textbook, at=AT):
    found = derive(model.statement).formula(Target.parse(target))
    expected = evaluate(model.statement.scope().formula(textbook), at)
    assert evaluate(found, at) == approx(expected)


@pytest.mark.parametrize(
    ("rows", "formula", "target", "textbook"),
    [
        ("normal", "sum((x - mean(x))^2) / (n + 1)", "mse.e", "2 * t^2 / (n + 1)"),
        ("poisson", "sum((x - mean(x))^2) / (n - 1)", "variance.e", "t / n + 2 * t^2 / (n - 1)"),
        ("errors", "mean(abs(x))", "variance.e", "t * (1 - 2 / pi) / n"),
        ("poisson", "exp(-mean(x))", "bias.e", "exp(n * t * (exp(-1 / n) - 1)) - t"),
        ("poisson", "mean(x == 0)", "variance.e", "exp(-t) * (1 - exp(-t)) / n"),
        ("waits", "(n - 1) / sum(x)", "mse.e", "t^2 / (n - 2)"),
        ("shifted", "mean(x) - min(x)", "variance.e", "(n - 1) * t^2 / n^2"),
        ("uniform", "mle.t", "mse.e", "2 * t^2 / ((n + 1) * (n + 2))"),
        ("window", "(min(x) + max(x)) / 2", "mse.e", "1 / (2 * (n + 1) * (n + 2))"),
        ("gamma", "mean(x)", "crlb.m", "m / (n * (m * trigamma(m) - 1))"),
        ("gamma", "mean(x)", "moments.t", "mean(x) / (mean(x^2) - mean(x)^2)"),
    ],
)
def test_a_textbook_result_is_derived(rows, formula, target, textbook):
    assert_derived(question(rows, formula), target, textbook)


def test_a_slope_has_its_variance_in_the_covariates():
    line = derivations.define(
        likelihood="Normal(mean=a + b * x, var=t)",
        observed={"y": REAL},
        covariates={"x": REAL},
        unknown={"a": REAL, "b": REAL, "t": POSITIVE},
        ask=["mle_var.b"],
    )
    assert_derived(line, "mle_var.b", "t / sum((x - mean(x))^2)")


def test_least_squares_has_its_covariance_matrix():
    regression = derivations.define(
        likelihood="Normal(mean=dot(x, b), var=2)",
        observed={"y": REAL},
        covariates={"x": f"{REAL}^2"},
        unknown={"b": f"{REAL}^2"},
        estimator={"e": {"of": "b", "formula": "mle.b"}},
        ask=["mse.e"],
    )
    design = np.c_[np.ones(len(X)), X]
    fit = derivations.fit(regression, {"x": design, "y": np.sin(X)})
    assert fit.variance["e"] == approx(2 * np.linalg.inv(design.T @ design).diagonal())


def test_there_is_no_bound_where_the_support_moves():
    uniform = question("uniform", ask=["crlb.t"])
    assert "not regular" in derive(uniform.statement).missing[Target("crlb", "t")].text
    assert derivations.check(uniform, "crlb.t = t^2 / n")[0].verdict == "wrong"


def test_the_working_is_verified_and_says_whether_the_bound_is_met():
    derived = derivations.derive(question("waits", "(n - 1) / sum(x)", ask=["crlb.t", "mse.e"]))
    assert "mse.e" in derived and not derived.verified.failures
    assert "does not meet the Cramér-Rao bound" in " ".join(repr(derived).split())


def test_the_sufficient_statistic_is_named():
    derivation = derive(question("uniform", ask=["sufficient"]).statement)
    (line,) = derivation.steps_of(Target("sufficient"))
    named = [derivation.spelled_out(statistic) for statistic in line.reason.mathematics]
    assert named == [derivation.model.scope().formula("max(x)")]


@pytest.mark.parametrize(
    ("name", "statistic"),
    [("hazard-ratio", "r_1"), ("exponential-censored", "r"), ("autoregression", "S_11")],
)
def test_censoring_and_earlier_rows_count_as_data(name, statistic):
    model = asking(pipeline.statement(pipeline.key_of(pipeline.find(name))), ["sufficient"], "ask")
    (line,) = derive(model).steps_of(Target("sufficient"))
    assert statistic in map(str, line.reason.mathematics)


def test_a_variance_claimed_as_the_mse_is_diagnosed():
    (judged,) = derivations.check(
        question("poisson", "sum(x) / (n + 2)"), "mse.e = n * t / (n + 2)^2"
    )
    assert judged.verdict == "wrong" and "without the squared bias" in repr(judged)


def test_an_error_without_a_formula_is_a_number_at_the_mle():
    fit = derivations.fit(question("waits", "max(x)", ask=["mle.t"]), {"x": X})
    ranks = np.arange(1, len(X) + 1)
    assert fit.variance["e"] == approx(X.mean() ** 2 * np.sum(1.0 / ranks**2), rel=1e-7)
    assert fit.crlb["t"] == approx(1 / (X.mean() ** 2 * len(X)))
    assert any("at the MLE" in note for note in fit.notes)


def test_an_error_that_no_rule_reaches_is_simulated():
    fit = derivations.fit(question("waits", "mean(x) + median(x)", ask=["mle.t"]), {"x": X})
    mean = X.mean() * (1 + 1 / 7 + 1 / 6 + 1 / 5 + 1 / 4)
    assert fit.bias["e"] == approx(mean - 1 / X.mean(), rel=0.01)
    assert any("simulated" in note for note in fit.notes)


@pytest.mark.parametrize(
    ("rows", "formula", "data", "words"),
    [
        ("poisson", "1 / mean(x)", [40, 51, 38], "no finite mean"),
        ("cauchy", "mean(x)", X, "infinite"),
    ],
)
def test_an_infinite_mean_gets_words_and_no_number(rows, formula, data, words):
    fit = derivations.fit(question(rows, formula, ask=["sufficient"]), {"x": data})
    assert fit.bias["e"] is fit.mse["e"] is None
    assert any(words in note for note in fit.notes)


def test_moment_equations_without_a_closed_form_are_solved_numerically():
    from scipy import stats

    found = derivations.fit(question("weibull", ask=["moments.t"]), {"x": X}).moments
    assert stats.weibull_min(found["m"], scale=found["t"]).stats() == approx((X.mean(), X.var()))


def test_tails_that_cancel_give_a_cauchy_no_moment_estimate():
    model, target = question("cauchy", ask=["moments.t"]), Target("moments", "t")
    assert "does not exist" in str(derive(model.statement).missing[target])
    assert derivations.fit(model, {"x": X}).moments["t"] is None


def test_an_empty_group_leaves_the_bound_of_the_other():
    model = derivations.define(
        likelihood="Exponential(rate=r1 if g == 1 else r0)",
        observed={"x": POSITIVE},
        covariates={"g": "{0, 1}"},
        unknown={"r0": POSITIVE, "r1": POSITIVE},
    )
    rounded = np.array([[0, 1e-16], [1e-16, 4.0]])
    assert cramer_rao(model.statement, "r1", rounded, {}) == approx(1 / 4)


def test_the_median_of_three_cauchy_rows_has_a_mean_and_no_variance():
    model = question("cauchy", "median(x)", ask=["sufficient"])
    fit = derivations.fit(model, {"x": [1, 2, 4]})
    assert (fit.bias["e"], fit.variance["e"]) == (0, None)


def test_a_heavy_tail_does_not_hide_the_usual_values_of_a_sum():
    model = question("weibull").statement
    rows = Samples(model, {"m": np.float64(0.2), "t": np.float64(1)}, 5)
    with pytest.raises(Inconclusive):  # it is 0.18, and Gauss's rules all agree on 0
        rows.moments(model.scope().formula("exp(-mean(x)^2)"))


def test_a_moment_estimate_keeps_the_bound_at_zero():
    model = derivations.define(
        likelihood="Bernoulli(1/4 + p / 2)", observed={"x": "{0, 1}"}, unknown={"p": "[0, 1]"}
    )
    samples = ([0, 0, 0, 0, 1], [0, 1], [1, 1, 1, 1, 0])
    assert [OUT_OF_RANGE in derivations.fit(model, x).notes for x in samples] == [True, False, True]


def test_a_mean_that_says_nothing_is_no_moment_equation():
    model = question("errors").statement
    sample = Sample({"x": np.array([-3.0, 1, 2])}, {})
    assert method_of_moments(model, sample, {"t": np.float64(1)})["t"] == approx(14 / 3)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_the_mean_of_a_few_cauchy_rows_is_not_integrated(n):
    model = question("cauchy").statement
    with pytest.raises(Inconclusive):
        Samples(model, {"t": np.float64(0.4)}, n).moments(model.scope().formula("mean(x)"), 1)


def test_moments_are_matched_numerically_where_their_formula_has_no_value():
    model = derivations.define(
        likelihood="Normal(mean=t^3, var=1)", observed={"x": REAL}, unknown={"t": REAL}
    )
    assert derivations.fit(model, [-7, -9]).moments["t"] == approx(-2)
