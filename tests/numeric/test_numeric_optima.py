import numpy as np
import pytest
from numeric_models import (
    BINARY,
    COIN,
    COUNTS,
    LINE,
    NORMAL,
    POSITIVE,
    REAL,
    SIX,
    SIZE,
    UNIT,
    flat,
    model,
    problem,
)
from pytest import approx
from scipy import optimize, special, stats

from derivations.numeric.outcomes import Inconclusive

T, TS = {"t": REAL}, {"t": REAL, "s": POSITIVE}
RATE, BOTH = {"t": POSITIVE}, {"a": POSITIVE, "b": POSITIVE}
CAUCHY = model("Cauchy(t, 1)", REAL, T)
LAPLACE = model("Laplace(t, scale=s)", REAL, TS)
GAMMA = model("Gamma(shape=a, rate=b)", POSITIVE, BOTH)
TRIALS = model("Binomial(N, p)", "{0, ..., N}", {"N": SIZE, "p": UNIT})
PARETO = model("Pareto(shape=a, scale=b)", POSITIVE, BOTH)
LOGISTIC = model(
    "Bernoulli(1 / (1 + exp(-a - b * t)))", BINARY, {"a": REAL, "b": REAL}, covariates=T
)
INFLATED = model(
    "w * (1 if x == 0 else 0) + (1 - w) * Poisson(r)", COUNTS, {"w": UNIT, "r": POSITIVE}
)
MEDIAN_GAP = np.abs(SIX - 1.5).mean()

MAXIMA = {
    "smooth": (model("t * x^(t - 1)", "(0, 1)", RATE), [0.4, 0.75], "unique", [-2 / np.log(0.3)]),
    "closed end": (COIN, [0, 0], "unique", [0]),
    "restricted range": (
        model("Bernoulli(t)", BINARY, {"t": "[0, 1/4]"}),
        [0, 1],
        "unique",
        [0.25],
    ),
    "inside a moving support": (
        model("2 * (t - x) / t^2", "[0, t]", RATE),
        [1, 3],
        "unique",
        [3 + 3**0.5],
    ),
    "support moving at both ends": (
        model("1 / t", "[t, 2 * t]", RATE),
        [1.1, 1.7],
        "unique",
        [0.85],
    ),
    "support not linear": (model("1 / t^2", "[0, t^2]", RATE), SIX, "unique", [3.4**0.5]),
    "support as a condition": (
        model("1 / t if x <= t else 0", POSITIVE, RATE),
        SIX,
        "unique",
        [3.4],
    ),
    "two ends": (
        model("1 / (b - a)", "[a, b]", {"a": REAL, "b": "(a, inf)"}),
        SIX,
        "unique",
        [0.6, 3.4],
    ),
    "where two edges cross": (model("1 / (2 * s)", "[t - s, t + s]", TS), SIX, "unique", [2, 1.4]),
    "edge beside a smooth unknown": (PARETO, SIX, "unique", [1 / np.log(SIX / 0.6).mean(), 0.6]),
    "kink": (LAPLACE, SIX[:5], "unique", [1.3, 0.82]),
    "flat to fourth order": (CAUCHY, [0.3, 2.3], "unique", [1.3]),
    "whole beside continuous": (TRIALS, [16, 18, 22, 25, 27], "unique", [99, 21.6 / 99]),
    "closed end beside a smooth unknown": (INFLATED, [1, 2, 3], "unique", [0, 2]),
    "two peaks": (CAUCHY, [-2, 2], "several", [-(3**0.5), 3**0.5]),
    "two listed values": (
        model("Bernoulli(t)", BINARY, {"t": "{2/5, 3/5}"}),
        [0, 1],
        "several",
        [0.4, 0.6],
    ),
    "two whole numbers": (
        model("Binomial(N, 1/2)", "{0, ..., N}", {"N": SIZE}),
        [3],
        "several",
        [5, 6],
    ),
    "window": (model("1", "[t, t + 1]", T), [3.57, 4.22], "interval", [3.22, 3.57]),
    "even median": (LAPLACE, SIX, "interval", [1.3, MEDIAN_GAP, 1.7, MEDIAN_GAP]),
    "straight ridge": (
        model("Normal(mean=a + b, sd=1)", REAL, {"a": REAL, "b": REAL}),
        SIX,
        "interval",
        [],
    ),
    "curved ridge": (
        model("Bernoulli(a * b)", BINARY, {"a": UNIT, "b": UNIT}),
        [1, 0, 0],
        "interval",
        [],
    ),
    "open range": (model("Poisson(t)", COUNTS, RATE), [0, 0], "none", []),
    "open support": (model("1 / t", "(0, t)", RATE), SIX, "none", []),
    "open condition": (model("1 / t if x < t else 0", POSITIVE, RATE), SIX, "none", []),
    "impossible data": (model("1 / t", "[t, 2 * t]", RATE), [1.1, 2.7], "none", []),
    "limit where terms cancel": (
        model("StudentT(t, 0, scale=1)", REAL, RATE),
        [0.1, -0.5],
        "none",
        [],
    ),
    "limit along a diagonal": (model("Lomax(shape=a, scale=b)", POSITIVE, BOTH), SIX, "none", []),
    "limit of whole numbers": (TRIALS, [1, 9, 20, 3], "none", []),
    "no spread": (NORMAL, [2, 2, 2], "unbounded", [2, 0]),
    "no spread, by a product": (GAMMA, [1.5], "unbounded", []),
    "no spread, on an edge": (PARETO, [1.139] * 3, "unbounded", []),
    "spike on any row": (
        model("Normal(mean=0, sd=1) / 2 + Normal(mean=t, sd=s) / 2", REAL, TS),
        SIX,
        "unbounded",
        [],
    ),
}


@pytest.mark.parametrize("name", MAXIMA)
def test_the_verdict_and_the_maximisers(name):
    of, x, status, points = MAXIMA[name]
    found = problem(of, x).mle
    assert (found.status, flat(found)) == (status, approx(points, rel=1e-9, abs=1e-11))
    assert found.reason or status == "unique"


def test_a_reason_says_what_the_objective_does_and_where():
    assert "keeps rising as t approaches 0" in problem(*MAXIMA["open range"][:2]).mle.reason
    assert "flat at its top, from t = 3.22 to t = 3.57" in problem(*MAXIMA["window"][:2]).mle.reason
    assert "without limit as v approaches 0 with m = 2" in problem(NORMAL, [2, 2]).mle.reason


@pytest.mark.parametrize(
    ("a", "status", "mode"), [(3, "unique", 2 / 9), (1, "unique", 0), (0.5, "unbounded", 0)]
)
def test_the_mode_follows_the_prior_to_the_edge(a, status, mode):
    found = problem(COIN, [0], [5], {"a": a, "b": 3}).map
    assert (found.status, flat(found)) == (status, approx([mode], rel=1e-11))
    assert found.on_boundary == (mode == 0)


@pytest.mark.parametrize(("weight", "mode"), [(2, 0.2), (3, 0)])
def test_an_l1_prior_gives_the_soft_threshold(weight, mode):
    of = model("Normal(mean=t, sd=1)", REAL, T, {"t": f"Laplace(0, rate={weight})"})
    found = problem(of, [0.9, 1.4, -0.2, 0.7]).map
    assert (flat(found), found.at_kink) == (approx([mode], abs=1e-11), mode == 0)


@pytest.mark.parametrize(
    "x", [SIX, 1e9 + SIX, 1e9 * SIX, 1e-9 * SIX], ids=["1", "shifted", "large", "small"]
)
def test_the_scale_of_the_data_does_not_matter(x):
    found = problem(NORMAL, x)
    assert flat(found.mle) == approx([x.mean(), x.var()], rel=1e-9, abs=0)
    errors = [(x.var() / 6) ** 0.5, x.var() / 3**0.5]
    assert list(found.standard_errors.values()) == approx(errors, rel=1e-7, abs=0)


@pytest.mark.parametrize("t", [[1, 2, 3, 4], [1, 2, 2, 4]], ids=["complete", "quasi"])
def test_separated_classes_have_no_maximum(t):
    assert problem(LOGISTIC, [0, 0, 1, 1], t=t).mle.status == "none"


def test_a_line_through_two_points_is_unbounded_there_and_through_one_anywhere():
    found = problem(LINE, [1.1, 2.7], t=[0.3, 1.9]).mle
    assert (found.status, flat(found)) == ("unbounded", approx([0.8, 1, 0]))
    found = problem(LINE, [1.0], t=[2.0]).mle
    assert (found.status, found.points) == ("unbounded", ())


def test_a_far_covariate_costs_no_digits():
    years = 2000.0 + np.arange(6)
    found, line = problem(LINE, SIX, t=years), stats.linregress(years, SIX)
    assert flat(found.mle)[:2] == approx([line.intercept, line.slope], rel=1e-9)
    assert found.standard_errors["a"] == approx(line.intercept_stderr * (4 / 6) ** 0.5, rel=1e-8)


def test_the_highest_of_many_peaks_is_found():
    x = np.array([-300, -40, -39, 5, 80, 80.5, 81.5, 900])
    grid = np.linspace(-400, 1000, 140_001)
    best = grid[stats.cauchy.logpdf(x[:, None], grid).sum(axis=0).argmax()]
    assert flat(problem(CAUCHY, x).mle) == approx([best], abs=0.01)


def test_a_mixture_has_its_labels_either_way_round():
    of = model("Normal(mean=a, sd=1) / 2 + Normal(mean=b, sd=1) / 2", REAL, {"a": REAL, "b": REAL})
    assert flat(problem(of, [-13, -12, 12, 13, 14]).mle) == approx([-12.5, 13, 13, -12.5])


@pytest.mark.parametrize("density", ["exp(-x / t) / t", "Exponential(mean=t)"])
def test_a_censored_row_counts_as_its_survival(density):
    of = model(density, POSITIVE, RATE, covariates={"d": BINARY}, censored="d == 0")
    found = problem(of, [16, 34, 53, 200], [1, 1, 1, 4], d=[1, 1, 1, 0])
    assert flat(found.mle) == approx([301], rel=1e-10)
    assert found.standard_errors["t"] == approx(301 / 3**0.5, rel=1e-7)


def test_a_censored_count_is_a_sum_beyond_it():
    of = model("Poisson(t)", COUNTS, RATE, covariates={"d": BINARY}, censored="d == 0")
    found = problem(of, [2, 3], d=[1, 0]).log_likelihood({"t": np.array([0.5, 4])})
    assert found == approx(
        stats.poisson.logpmf(2, [0.5, 4]) + stats.poisson.logsf(3, [0.5, 4]), rel=1e-12
    )


@pytest.mark.parametrize("n", [1_000, 300_000])
def test_many_rows_give_the_root_of_the_score(n):
    x = 2 * np.random.default_rng(0).weibull(3, n)
    logs = np.log(x)
    shape = optimize.brentq(lambda k: np.average(logs, weights=x**k) - 1 / k - logs.mean(), 1, 9)
    found = problem(model("Weibull(shape=a, scale=b)", POSITIVE, BOTH), x).mle
    assert flat(found) == approx([shape, (x**shape).mean() ** (1 / shape)], rel=1e-7)


def test_many_rows_far_from_zero_have_one_maximum():
    x = 1e9 + np.random.default_rng(0).normal(size=300_000)
    assert flat(problem(NORMAL, x).mle) == approx([x.mean(), x.var()], rel=1e-7)


def test_a_subsample_does_not_decide_between_close_peaks():
    rng = np.random.default_rng(1)
    for more in (-1, 1):
        x = np.r_[rng.normal(-30, 0.01, 2_000 - 5 * more), rng.normal(30, 0.01, 2_000 + 5 * more)]
        assert flat(problem(CAUCHY, x).mle) == approx([30 * more], abs=0.1)


def test_a_maximum_lost_in_rounding_is_inconclusive():
    x = np.random.default_rng(0).gamma(1e8, 3, 1_000)
    with pytest.raises(Inconclusive, match="rounding"):
        _ = problem(GAMMA, x).mle


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("closed end", "edge"),
        ("kink", "corner"),
        ("two peaks", "single"),
        ("whole beside continuous", "discrete"),
    ],
)
def test_a_standard_error_is_withheld_with_its_reason(name, why):
    with pytest.raises(Inconclusive, match=why):
        _ = problem(*MAXIMA[name][:2]).standard_errors


def test_derivatives_hold_at_any_point():
    a, b = np.array([0.01, 1, 30]), np.array([1e-4, 2, 50])
    first, second = problem(GAMMA, SIX).derivatives("a", {"a": a, "b": b})
    assert first == approx(6 * (np.log(b) - special.digamma(a)) + np.log(SIX).sum(), rel=1e-9)
    assert second == approx(-6 * special.polygamma(1, a), rel=1e-8)


def test_a_bounded_objective_has_its_slope_and_a_kink_has_none():
    mixture = problem(MAXIMA["spike on any row"][0], [1.0])
    near, far = stats.norm.pdf(1, -0.7, 1.3), stats.norm.pdf(1)
    assert mixture.derivatives("t", {"t": -0.7, "s": 1.3})[0] == approx(
        near / (near + far) * 1.7 / 1.69, rel=1e-9
    )
    assert np.isnan(problem(LAPLACE, SIX).derivatives("t", {"t": 1.3, "s": 1.0})[1])
    assert np.isnan(problem(PARETO, SIX).derivatives("b", {"a": 1.0, "b": 0.6})[0])


def test_random_points_have_positive_likelihood():
    points = problem(*MAXIMA["where two edges cross"][:2]).points(np.random.default_rng(0), 20)
    assert len(set(points["t"])) == 20
    assert (np.abs(SIX[:, None] - points["t"]) <= points["s"]).all()


def test_a_truncated_normal_has_a_maximum_only_if_the_rows_vary_less_than_exponential_ones():
    density = "sqrt(2 / pi) / s * exp(-(x - t)^2 / (2 * s^2)) / (1 + erf(t / s / sqrt(2)))"
    for x in np.random.default_rng(0).gamma(0.7, size=(20, 12)):
        found = problem(model(density, POSITIVE, TS), x).mle
        assert found.status == ("unique" if x.std() < x.mean() else "none")
        for t, s in (point.values() for point in found.points):
            law = stats.truncnorm(-t / s, np.inf, t, s)
            assert law.stats() == approx((x.mean(), x.var()), rel=1e-7)


def test_a_small_shape_is_not_rounded_away_beside_a_count():
    of = model("BetaBinomial(8, a, b)", "{0, ..., 8}", BOTH)
    found = problem(of, [8, 2]).log_likelihood({"a": 1.0, "b": 1e-18})
    assert found == approx(np.log(28 * special.beta(3, 6) * 1e-18), rel=1e-12)


def test_a_peak_that_one_small_row_makes_is_found():
    density = "w * Exponential(rate=1) + (1 - w) * Exponential(rate=r)"
    x = np.array([0.0001, 0.15, 0.2, 0.6, 1, 2.5])
    found = problem(model(density, POSITIVE, {"w": UNIT, "r": POSITIVE}), x).mle
    assert flat(found) == approx([5 / 6, 1e4], rel=0.01)


@pytest.mark.parametrize(
    ("density", "support", "range_", "x", "best"),
    [
        ("Binomial(2, t) / (1 - (1 - t)^2)", "{1, 2}", "(0, 1]", [1, 2, 1], 0.5),
        ("t / ((1 + t * x)^2 * (1 - 1 / (1 + t)))", UNIT, POSITIVE, [0.25], 2),
        ("t / (2 * sqrt(1 + t * x) * (sqrt(1 + t) - 1))", UNIT, POSITIVE, [0.1, 0.6], 15),
    ],
)
def test_a_normaliser_that_cancels_near_zero_makes_no_peak_there(density, support, range_, x, best):
    assert flat(problem(model(density, support, {"t": range_}), x).mle) == approx([best], rel=1e-9)


@pytest.mark.parametrize("range_", [REAL, "{..., 0, ...}"])
def test_a_list_of_values_may_move_with_the_unknown(range_):
    of = model("1 / 2", "{t - 1, t + 1}", {"t": range_})
    assert flat(problem(of, [1, 3]).mle) == approx([2])
    found = problem(of, [3]).mle
    assert (found.status, flat(found)) == ("several", approx([2, 4]))


def test_one_less_a_cosine_keeps_its_digits_near_zero():
    of = model("t * sin(t * x) / (1 - cos(t))", UNIT, {"t": "(0, pi)"})
    found = problem(of, [0.5, 0.7, 0.95]).mle
    assert (found.status, found.value) == ("none", approx(np.log(8 * 0.5 * 0.7 * 0.95)))


def test_a_survival_close_to_one_makes_no_ties():
    density = "2 * t * x * exp(-t * x^2)"
    of = model(density, POSITIVE, RATE, covariates={"d": BINARY}, censored="d == 0")
    found = problem(of, [1.54], d=[0])
    assert found.mle.status == "none"
    assert found.log_likelihood({"t": 1e-20}) == approx(-1e-20 * 1.54**2, rel=1e-9, abs=0)
