import numpy as np
import pytest
from numeric_models import BINARY, COUNTS, POSITIVE, REAL, UNIT, model
from pytest import approx
from scipy import special, stats

from derivations.numeric.outcomes import Inconclusive
from derivations.numeric.repeated import rows, sampling
from derivations.numeric.repeated.distributions import Distributions

T, RATE = {"t": REAL}, {"t": POSITIVE}
EXPONENTIAL = model("t * exp(-t * x)", POSITIVE, RATE)
THINNED = model(
    {"x": "Poisson(t)", "y": "Binomial(x, 1/4)"}, {"x": COUNTS, "y": "{0, ..., x}"}, RATE
)


@pytest.mark.parametrize(
    ("density", "support", "t", "x", "log"),
    [
        ("t^x * exp(-t) / factorial(x)", COUNTS, 3.0, 5_000, stats.poisson.logpmf(5_000, 3)),
        ("t^x * (1 - t)^(1 - x)", BINARY, 0.0, 0, 0.0),
        ("t^x / (factorial(x) * (exp(t) - 1))", "{1, 2, ...}", 1e-20, 2, np.log(5e-21)),
        (
            "Normal(mean=0, sd=1) / 2 + Normal(mean=t, sd=1) / 2",
            REAL,
            1.0,
            90,
            stats.norm.logpdf(89) - np.log(2),
        ),
        ("Bernoulli(exp(t) / (1 + exp(t)))", BINARY, 800.0, 0, -800.0),
        ("Bernoulli((1 + tanh(t)) / 2)", BINARY, -400.0, 1, -800.0),
        ("Bernoulli((1 + erf(t / sqrt(2))) / 2)", BINARY, -40.0, 1, stats.norm.logcdf(-40)),
        ("VonMises(0, t)", "[-pi, pi]", 5e3, 0.01, stats.vonmises.logpdf(0.01, 5e3)),
        (
            "Weibull(shape=50, scale=t)",
            POSITIVE,
            1e9,
            1.01e9,
            stats.weibull_min.logpdf(1.01e9, 50, scale=1e9),
        ),
        ("6 * (x - 1) * (-x)", "(0, 1)", 1.0, 0.5, np.log(1.5)),
        ("1 / t", "[0, t]", 2.0, 3, -np.inf),
        ("Poisson(t)", COUNTS, 2.0, 1.5, -np.inf),
    ],
)
def test_the_log_density_neither_overflows_nor_cancels(density, support, t, x, log):
    of = model(
        density, support, T if "Bern" in density or "Normal" in density else {"t": "[0, inf)"}
    )
    assert rows.log_density(of, {"t": t}, {"x": np.array([x], float)}) == approx([log], rel=1e-12)


@pytest.mark.parametrize(
    ("density", "support", "mass"),
    [
        ("exp(-x / t)", POSITIVE, 3),
        ("x^(-9/10) * (1 - x)^(-4/5)", "(0, 1)", special.beta(0.1, 0.2)),
        ("x^(-101/100)", "[1, inf)", 100),
        ("1 / x", "[1, inf)", np.inf),
        ("1 / x^2", "{1, 2, ...}", np.pi**2 / 6),
        ("x if x < 1 else t - x", "[0, t]", 2.5),
        ("exp(-(x - 10^9)^2)", REAL, np.pi**0.5),
    ],
)
def test_the_total_mass_is_whatever_it_is(density, support, mass):
    assert rows.total_mass(model(density, support, RATE), {"t": 3.0}) == approx(mass, rel=1e-9)


def test_a_mass_that_cannot_be_told_is_inconclusive():
    with pytest.raises(Inconclusive):
        rows.total_mass(model("1 / (x * log(x) * log(log(x + 9))^2)", "[2, inf)", RATE), {"t": 1.0})


def test_the_lowest_density_shows_a_negative_one():
    assert rows.lowest_density(model("(1 + t * x) / 2", "[-1, 1]", T), {"t": 3.0}) == (
        -1,
        {"x": -1},
    )


@pytest.mark.parametrize(
    ("density", "support", "information"),
    [
        ("Cauchy(t, 1)", REAL, 0.5),
        ("Laplace(t, scale=2)", REAL, 0.25),
        ("Gamma(shape=t, rate=3)", POSITIVE, special.polygamma(1, 0.4)),
        ("t^2 if x == 2 else 2 * t * (1 - t) if x == 1 else (1 - t)^2", "{0, 1, 2}", 2 / 0.24),
    ],
)
def test_the_fisher_information(density, support, information):
    assert rows.fisher(model(density, support, {"t": UNIT}), {"t": 0.4}, "t") == approx(
        information, rel=1e-9
    )


@pytest.mark.parametrize(
    ("density", "support", "law"),
    [
        ("Cauchy(t, 1)", REAL, stats.cauchy(2)),
        ("Beta(1/10, t)", "(0, 1)", stats.beta(0.1, 2)),
        ("t / x^(t + 1)", "[1, inf)", stats.pareto(2)),
    ],
)
def test_draws_are_the_quantiles_of_uniform_numbers(density, support, law):
    drawn = rows.draw(model(density, support, RATE), {"t": 2.0}, np.random.default_rng(0), 500)
    assert law.cdf(drawn["x"]) == approx(np.random.default_rng(0).random(500), abs=1e-6)


def test_draws_follow_each_row_s_covariate_and_earlier_column():
    of, exposure = (
        model("Poisson(t * e)", COUNTS, RATE, covariates={"e": POSITIVE}),
        np.array([0.1, 5, 4e3]),
    )
    drawn = rows.draw(of, {"t": 2.0, "e": exposure}, np.random.default_rng(0), 3)
    assert drawn["x"] == approx(stats.poisson.ppf(np.random.default_rng(0).random(3), 2 * exposure))
    drawn = rows.draw(THINNED, {"t": 8.0}, np.random.default_rng(0), 400)
    assert (drawn["y"] <= drawn["x"]).all()
    assert drawn["y"].mean() == approx(2, abs=0.25)


@pytest.mark.parametrize(
    ("of", "n", "estimator", "mean", "variance"),
    [
        (model("Normal(mean=1, var=t)", REAL, RATE), 7, "mean((x - mean(x))^2)", 12 / 7, 48 / 49),
        (model("Poisson(t)", COUNTS, RATE), 5, "mean(x)", 2, 0.4),
        (EXPONENTIAL, 3, "1 / mean(x)", 3, 9),
        (model("Laplace(1, scale=t)", REAL, RATE), 2, "mean(abs(x - 1))", 2, 2),
        (model("1 / t", "[0, t]", RATE), 3, "max(x)", 1.5, 0.15),
        (model("exp(t - x)", "[t, inf)", T), 2, "min(x)", 2.5, 0.25),
    ],
    ids=["polynomial", "discrete", "singular", "kinked", "maximum", "minimum"],
)
def test_the_moments_of_an_estimator(of, n, estimator, mean, variance):
    assert sampling.Samples(of, {"t": 2.0}, n).moments(of.scope().formula(estimator)) == approx(
        (mean, variance), rel=1e-9
    )


def test_an_estimator_may_have_a_mean_but_no_variance():
    samples, rate = (
        sampling.Samples(EXPONENTIAL, {"t": 2.0}, 2),
        EXPONENTIAL.scope().formula("1 / mean(x)"),
    )
    assert samples.moments(rate, order=1)[0] == approx(4, rel=1e-9)
    with pytest.raises(Inconclusive):
        samples.moments(rate)


def test_an_information_with_two_humps_has_both():
    of = model("InverseGaussian(t, 0.1102148)", POSITIVE, RATE)
    assert rows.fisher(of, {"t": 4.580779}, "t") == approx(0.1102148 / 4.580779**3, rel=1e-9)


@pytest.mark.parametrize(("n", "tail"), [(2, 1.75), (3, 3.13), (4, 2.63), (6, 2.41)])
def test_the_smallest_of_heavy_tailed_rows_has_its_mean_to_nine_digits(n, tail):
    pareto = model("t / x^(t + 1)", "[1, inf)", RATE)
    samples = sampling.Samples(pareto, {"t": tail / n}, n)
    mean, _ = samples.moments(pareto.scope().formula("min(x)"), order=1)
    assert mean == approx(tail / (tail - 1), rel=1e-9)


def test_the_mean_of_exponential_rows_has_a_gamma_density():
    samples, mean = (
        Distributions(EXPONENTIAL, {"t": 2.0}, 3),
        EXPONENTIAL.scope().formula("mean(x)"),
    )
    assert samples.density(mean, 0.7) == approx(stats.gamma.pdf(0.7, 3, scale=1 / 6), rel=1e-9)
