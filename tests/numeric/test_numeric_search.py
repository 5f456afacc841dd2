"""The search on hard problems: no starting values, many peaks, odd units, and false appearances."""

import tomllib
from itertools import permutations
from pathlib import Path

import mpmath as mp
import numpy as np
import planted
import pytest
from numeric_models import COUNTS, POSITIVE, REAL, SIX, flat, model, problem
from planted import GEV, MODELS, curve
from pytest import approx
from scipy import optimize, stats

from derivations.numeric import work
from derivations.numeric.optimise import search, witness
from derivations.numeric.outcomes import Inconclusive

NIST = tomllib.loads(Path(__file__).with_name("nist.toml").read_text("utf-8"))
S = {"s": POSITIVE}
LOGISTIC = MODELS["logistic regression"]
FLOODS = [31, 35, 38, 40, 41, 44, 47, 49, 53, 58, 66, 81]
TWO_NORMALS = model(
    "w * Normal(a, sd=s) + (1 - w) * Normal(b, sd=u)",
    REAL,
    {"a": REAL, "b": REAL, "s": POSITIVE, "u": POSITIVE, "w": "(0, 1)"},
)


@pytest.mark.parametrize("seed", range(len(MODELS)))
def test_a_planted_point_is_matched_and_the_answer_moves_with_the_data(seed):
    assert planted.trial(seed) in ("unique", "several")


@pytest.mark.parametrize("name", NIST)
def test_a_certified_regression_needs_no_starting_values(name):
    case = NIST[name]
    signs = {
        f"b{j}": POSITIVE if b > 0 else "(-inf, 0)" for j, b in enumerate(case["certified"], 1)
    }
    found = problem(curve(case["mean"], signs | S), case["y"], t=case["t"]).mle
    assert len(found.points) == case["maxima"]
    assert approx(case["certified"], rel=1e-8) in [[*p.values()][:-1] for p in found.points]


@pytest.mark.parametrize(
    ("family", "unknown", "rows"),
    [
        ("Normal(mean={}, sd=1)", {"A": POSITIVE, "c": REAL}, 200),
        ("Normal(mean={}, sd=1)", {"A": POSITIVE, "c": REAL}, 3_000),
        ("Cauchy({}, scale=1)", {"c": REAL}, 200),
    ],
)
def test_a_line_as_narrow_as_one_row_is_found(family, unknown, rows):
    rng, t = np.random.default_rng(rows), np.arange(float(rows))
    of = curve(f"{'A' if 'A' in unknown else 9} * exp(-2 * (t - c)^2)", unknown, family)
    for centre in rng.integers(rows, size=2):
        y = rng.normal(size=rows) + 9 * np.exp(-2 * (t - centre) ** 2)
        assert problem(of, y, t=t).mle.points[0]["c"] == approx(centre, abs=0.5)


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_doses_may_be_in_any_unit(unit):
    t, y = np.repeat([1.0, 10, 30, 100, 1000], 2), [95, 91, 80, 84, 52, 48, 20, 17, 6, 8]
    (found,) = problem(MODELS["dose and response"].model, y, t=t * unit).mle.points
    assert (found["c"] / unit, found["h"]) == approx((30.17656577422456, 1.62820487167), rel=1e-8)


def test_an_extreme_value_law_has_a_peak_and_is_unbounded_only_if_its_shape_is_free():
    peak = [41.80095306137411, 9.397461149240332, 0.1348326483473501]
    assert flat(problem(MODELS["extreme values"].model, FLOODS).mle) == approx(peak, rel=1e-8)
    density = f"{GEV}^(-1 / xi - 1) * exp(-{GEV}^(-1 / xi)) / s if {GEV} > 0 else 0"
    found = problem(model(density, REAL, {"m": REAL} | S | {"xi": REAL}), FLOODS).mle
    assert found.status == "unbounded"
    assert [*found.best_peak.values.values()] == approx(peak, rel=1e-8)


SHIFTED_LOG_NORMAL = "exp(-(log(x - c) - m)^2 / (2 * s^2)) / ((x - c) * s * sqrt(2 * pi))"
SHIFTED_WEIBULL = "k / s * ((x - c) / s)^(k - 1) * exp(-((x - c) / s)^k)"


@pytest.mark.parametrize("rows", [60, 2_000])
@pytest.mark.parametrize(
    ("density", "support", "unknown", "truth"),
    [
        ("StudentT(k, m, s^2)", REAL, "kms", stats.t(3, 5, 2)),
        (SHIFTED_LOG_NORMAL, "(c, inf)", "cms", stats.lognorm(0.6, 5, 2)),
        (f"{SHIFTED_LOG_NORMAL} if x > c else 0", REAL, "cms", stats.lognorm(0.6, 5, 2)),
        (SHIFTED_WEIBULL, "(c, inf)", "cks", stats.weibull_min(2.5, 5, 2)),
    ],
)
def test_growth_that_needs_an_extreme_shape_is_found_beside_the_usual_peak(
    density, support, unknown, truth, rows
):
    x = truth.rvs(rows, random_state=1)
    ranges = {name: REAL if name in "cm" else POSITIVE for name in unknown}
    found = problem(model(density, support, ranges), x).mle
    assert found.status == "unbounded"
    peer = truth.dist.fit(x, *truth.args[:1], loc=5, scale=2)
    assert found.best_peak.objective == approx(truth.dist.logpdf(x, *peer).sum(), abs=1e-4)


@pytest.mark.parametrize("mean", ["a + b * t", "dot(w, c)", "a * exp(b * t)"])
def test_a_curve_with_t_errors_is_unbounded_unless_their_degrees_of_freedom_are_bounded(mean):
    t = np.arange(40.0)
    y = 1 + t / 3 + np.random.default_rng(0).standard_t(2, 40)
    unknown, covariates, columns = {"a": REAL, "b": REAL}, {"t": REAL}, {"t": t}
    if "w" in mean:
        unknown, covariates, columns = {"c": f"{REAL}^2"}, {"w": f"{REAL}^2"}, {"w": np.c_[t, t**0]}
    for degrees, status in ((POSITIVE, "unbounded"), ("[1, inf)", "unique")):
        ranges = unknown | S | {"k": degrees}
        of = model(f"StudentT(k, {mean}, s^2)", REAL, ranges, covariates=covariates)
        assert problem(of, y, **columns).mle.status == status


def test_a_scale_that_only_catches_up_with_a_huge_curve_is_no_growth():
    t = np.linspace(0.2, 3, 12)
    y = 2 * np.exp(t / 2) + np.random.default_rng(1).standard_t(4, 12) / 3
    ranges = {"a": REAL, "b": REAL} | S
    of = model("StudentT(4, a * exp(b * t), s^2)", REAL, ranges, covariates={"t": REAL})
    peer = optimize.minimize(
        lambda p: -stats.t.logpdf(y, 4, p[0] * np.exp(p[1] * t), p[2]).sum(), [2, 0.5, 0.3]
    )
    found = problem(of, y, t=t).mle
    assert (found.status, flat(found)) == ("unique", approx(peer.x, rel=1e-4))


@pytest.mark.parametrize(("origin", "unit"), [(1e9, 1), (0, 1e9), (0, 1e20)])
def test_a_scale_below_the_rounding_of_an_edge_makes_no_pole(origin, unit):
    found = problem(MODELS["extreme values"].model, origin + unit * np.array(FLOODS)).mle
    assert found.status == "unique"


def test_growth_that_the_data_lack_the_digits_to_show_is_undecided():
    of = model(SHIFTED_LOG_NORMAL, "(c, inf)", {"c": REAL, "m": REAL} | S)
    with pytest.raises(Inconclusive, match="closer to an edge") as doubt:
        _ = problem(of, stats.lognorm(0.6, 1e9, 2).rvs(60, random_state=1)).mle
    assert doubt.value.best_peak


def test_a_mixture_with_separate_variances_is_unbounded_and_has_a_best_peak():
    low, high = np.random.default_rng(0).normal([[0], [30]], [[1], [2]], (2, 20))
    found = problem(TWO_NORMALS, np.r_[low, high]).mle
    apart = [low.mean(), high.mean(), low.std(), high.std(), 0.5]
    logs = [stats.norm.logpdf(x, x.mean(), x.std()) + np.log(0.5) for x in (low, high)]
    assert found.status == "unbounded"
    assert [*found.best_peak.values.values()] == approx(apart, rel=1e-8)
    assert found.best_peak.objective == approx(np.sum(logs), rel=1e-10)


@pytest.mark.parametrize("weights", [("1/3",) * 3, ("w[1]", "w[2]", "w[3]")])
def test_three_components_have_six_isolated_peaks(weights):
    density = " + ".join(f"{w} * Normal(m[{j}], sd=1)" for j, w in enumerate(weights, 1))
    unknown = {"m": f"{REAL}^3"} | ({"w": "simplex(3)"} if "w" in density else {})
    found = problem(model(density, REAL, unknown), [-1, 0, 1, 19, 21, 39, 40, 41, 42, 43]).mle
    assert found.status == "several"
    means = np.array([point["m"].ravel() for point in found.points])
    assert means == approx(np.array([*permutations([0, 20, 41])]), abs=1e-8)


def test_quasi_separation_has_no_maximum():
    design = np.c_[np.ones(7), [0, 0, 0, 0, 1, 1, 1]]
    found = problem(LOGISTIC.model, [0, 1, 1, 1, 1, 1, 1], t=design).mle
    assert found.status == "none"
    assert found.value == approx(np.log(1 / 4) + 3 * np.log(3 / 4))


def test_counts_that_are_all_zero_are_no_ridge_although_floats_go_flat():
    of = model("Poisson(exp(b[1] * t))", COUNTS, {"b": f"{REAL}^1"}, covariates={"t": REAL})
    assert problem(of, [0, 0], t=[2, 1]).mle.status == "none"


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_a_lone_failure_after_all_the_censoring_is_unbounded(unit):
    x = unit * np.array([7000, 9000, 11000, 12000])
    assert problem(MODELS["censored Weibull"].model, x, d=[0, 0, 0, 1]).mle.status == "unbounded"


def test_rows_that_nearly_agree_are_no_exact_fit():
    x = [mp.mpf(value) for value in (1000, 1000.3, 1000.1)]
    with mp.workdps(40):
        gap = mp.log(sum(x) / 3) - sum(map(mp.log, x)) / 3
        shape = mp.findroot(lambda a: (mp.log(a) - mp.digamma(a)) / gap - 1, 1 / (2 * gap))
    of = model("Gamma(shape=a, rate=b)", POSITIVE, {"a": POSITIVE, "b": POSITIVE})
    assert flat(problem(of, x).mle)[0] == approx(float(shape), rel=1e-9)


def test_timestamps_cost_neither_the_slope_nor_its_error_any_digits():
    t = np.arange(6.0)
    found, line = (
        problem(curve("a + b * t", {"a": REAL, "b": REAL} | S), SIX, t=t + 1.7e9),
        stats.linregress(t, SIX),
    )
    assert found.mle.points[0]["b"] == approx(line.slope, rel=1e-9)
    assert found.standard_errors["b"] == approx(line.stderr * (4 / 6) ** 0.5, rel=1e-7)


def test_a_peak_that_is_noisy_in_floats_is_finished_in_mpmath():
    of = model("Poisson(r) / (1 - exp(-r))", "{1, 2, ...}", {"r": POSITIVE})
    found = problem(of, [1, 2], [999_999_999, 1])
    assert (*flat(found.mle), found.standard_errors["r"]) == approx([2e-9] * 2, rel=1e-8, abs=0)


def test_a_peak_far_narrower_than_the_gaps_between_rows_is_no_corner():
    found = problem(model("Cauchy(t, 1)", REAL, {"t": REAL}), 1e9 * SIX)
    assert found.standard_errors["t"] == approx(0.5**0.5, rel=1e-6)


def test_a_density_that_only_overflows_is_not_called_zero():
    of = model("1000 * x^999 * exp(-x^1000 / t) / t", POSITIVE, {"t": POSITIVE})
    with pytest.raises(Inconclusive, match="floating point"):
        _ = problem(of, [1e9]).mle


@pytest.mark.parametrize("frequencies", ["(0, 10)", POSITIVE])
def test_a_wave_is_found_and_is_the_maximum_if_its_frequencies_are_bounded(frequencies):
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 20, 40)
    y = 2 * np.sin(3 * t + 1) + rng.normal(0, 0.5, 40)
    peer, _ = optimize.curve_fit(lambda t, a, w, f: a * np.sin(w * t + f), t, y, [2, 3, 1])
    unknown = {"A": POSITIVE, "w": frequencies, "f": "[0, 2 * pi)"} | S
    found = problem(curve("A * sin(w * t + f)", unknown), y, t=t)
    if frequencies == POSITIVE:
        with pytest.raises(Inconclusive, match="too many peaks") as doubt:
            _ = found.mle
    best = doubt.value.best_peak.values if frequencies == POSITIVE else found.mle.points[0]
    assert [*best.values()][:3] == approx(peer, rel=1e-5)


def test_a_change_point_is_anywhere_between_two_rows():
    unknown = {"a": POSITIVE, "b": POSITIVE, "c": REAL}
    of, t = curve("a if t < c else b", unknown, "Poisson({})", COUNTS), np.arange(120.0)
    found = problem(of, np.where(t < 77, 3, 5), t=t).mle
    assert (found.status, flat(found)) == ("interval", approx([3, 5, 76, 3, 5, 77]))


def test_a_steady_gain_that_comes_to_an_end_is_no_witness():
    of = model("Normal(mean=1 / (1 + c^(-h)), sd=1e-6)", REAL, {"c": POSITIVE, "h": POSITIVE})
    surface = problem(of, [1.0])._likelihood
    path = [{"c": c, "h": 1e-8} for c in (1e30, 1e45, 1e60)]
    assert witness.grows(surface, path) and not witness.overtakes(surface, path, 0.0)


def test_a_search_that_runs_out_of_work_is_undecided_and_names_its_best_peak(monkeypatch):
    columns = planted.simulated(MODELS["three Normals"], np.random.default_rng(3))[2]
    with work.limit(np.inf) as meter:
        best = problem(MODELS["three Normals"].model, **columns).mle
    monkeypatch.setattr(search, "EVALUATIONS", 0.6 * meter.used)
    monkeypatch.setattr(search, "PASSES_FOR_AN_ENTRY", 0)
    with pytest.raises(Inconclusive, match="too many evaluations") as doubt:
        _ = problem(MODELS["three Normals"].model, **columns).mle
    assert doubt.value.best_peak.objective == approx(best.value)


def test_a_maximum_at_a_closed_end_keeps_its_mirror_image():
    of = model("Normal(a, sd=1) / 2 + Normal(b, sd=1) / 2", REAL, dict.fromkeys("ab", "[0, 50]"))
    assert flat(problem(of, [-3, -2, 20, 21]).mle) == approx([0, 20.5, 20.5, 0])


def test_rows_that_leave_a_bound_no_room_are_impossible():
    of = model("Pareto(shape=a, scale=b)", POSITIVE, {"a": POSITIVE, "b": "[5, inf)"})
    assert problem(of, SIX).mle.value == -np.inf


@pytest.mark.parametrize("seed", [179, 1099], ids=["is no tie", "hides no peak beside a kink"])
def test_a_ripple_of_rounding_in_a_broken_stick_far_from_the_origin(seed):
    assert planted.trial(seed) == "unique"


def test_group_means_that_can_meet_anywhere_are_unbounded_at_no_single_point():
    unknown = {"m": REAL, "tau": POSITIVE, "mu": f"{REAL}^3"}
    prior = {"m": "1", "tau": "1", "mu": "Normal(mean=m, sd=tau)"}
    of = model("Normal(mean=mu[g], sd=10)", REAL, unknown, prior, covariates={"g": "{1, ..., 3}"})
    found = problem(of, [28, 8, -3], g=[1, 2, 3]).map
    assert (found.status, found.points) == ("unbounded", ())


def test_a_scale_that_gains_on_its_way_in_from_far_out_is_no_collapse():
    assert planted.trial(2456) in ("unique", "none")


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1.7e9, 1), (0, 1e-15)])
def test_the_ends_of_a_plateau_are_told_apart_in_any_units(origin, unit):
    of = model("Laplace(m, scale=b)", REAL, {"m": REAL, "b": POSITIVE})
    found = problem(of, origin + unit * np.array([0, 1, 6, 9])).mle
    assert np.isnan(found.determined["m"])
    assert found.determined["b"] / unit == approx(3.5)
    assert f"m = {origin + 6 * unit:.12g})" in found.reason


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1.7e9, 1), (0, 1e-15)])
def test_a_density_that_is_infinite_at_every_row_names_a_point_only_for_one_row(origin, unit):
    of = model("exp(-abs(x - m)) / sqrt(4 * pi * abs(x - m))", REAL, {"m": REAL})
    rows = origin + unit * np.array([1.0, 4, 9])
    several, one = problem(of, rows).mle, problem(of, rows[:1]).mle
    assert (several.status, several.points) == ("unbounded", ())
    assert (one.status, one.points) == ("unbounded", ({"m": rows[0]},))


@pytest.mark.parametrize("x", [[2, 2, 3], [2, 3, 4, 3], [4, 6, 3, 4, 2, 5, 7, 4]])
def test_counts_that_vary_less_than_a_poisson_give_a_negative_binomial_no_maximum(x):
    of = model("NegativeBinomial(k, k / (k + m))", COUNTS, dict.fromkeys("km", POSITIVE))
    assert problem(of, x).mle.status == "none"
