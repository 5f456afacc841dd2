"""Figures as they leave the build: their numbers, their text and their refusals."""

import re
from pathlib import Path
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
from scipy import stats

from derivations import pipeline
from derivations.errors import InputError
from derivations.estimates.fit import fit
from derivations.figures.calls import (
    band,
    curve,
    dots,
    figure,
    flips,
    gallery,
    mark,
    panels,
    plot,
    reading,
)
from derivations.figures.files import plot_image
from derivations.figures.fitted import charts_of
from derivations.tables.reading import read

X = [4.1, 5.3, 3.2, 6.8, 5.0]


def fitted(name, data, **known):
    verified = pipeline.verified(name)
    return fit(verified, read(verified.model, data, known=known).sample)


@pytest.fixture(scope="module")
def six():
    return fitted("bernoulli-beta", [1] * 6 + [0] * 4, a=3, b=3)


def drawn(*layers, **options):
    return plot(*layers, **{"x": "theta", "over": [0, 1]} | options).panels[0].chart.series[0]


def test_the_coin_shows_its_three_curves_and_estimates(six):
    (chart,) = charts_of(six)
    interval, prior, likelihood, posterior = chart.series
    assert prior.y == pytest.approx(stats.beta.pdf(prior.x, 3, 3))
    assert likelihood.y == pytest.approx(stats.beta.pdf(prior.x, 7, 5), rel=1e-3)
    assert posterior.y == pytest.approx(stats.beta.pdf(prior.x, 9, 7))
    assert interval.x[interval.y > 0][[0, -1]] == pytest.approx(stats.beta.interval(0.95, 9, 7))
    assert [mark.x for mark in chart.marks] == pytest.approx([0.6, 8 / 14, 9 / 16])


def test_the_peak_is_drawn_where_the_map_is_marked(six):
    picture = fromstring(figure(six, live=False))
    outline = picture.findall(".//path[@class='line'][@data-kind='posterior']")[-1].get("d")
    x, y = np.array(re.findall(r"\d+", outline), float).reshape(-1, 2).T
    assert x[y == y.min()].mean() / 2000 == pytest.approx(8 / 14, abs=0.005)
    assert picture.find(".//svg[@data-kind='map']").get("x") == "57.14%"
    assert "MAP at 0.5714" in picture.find(".//svg[@role='img']").get("aria-label")


def test_two_unknowns_have_the_profile_likelihood():
    profile = charts_of(fitted("normal-reference", X))[0].series[2]
    expected = (np.var(X) + (profile.x - np.mean(X)) ** 2) ** (-len(X) / 2)
    assert profile.y / profile.y.max() == pytest.approx(expected / expected.max(), abs=0.02)


def test_a_pole_does_not_flatten_the_chart():
    (chart,) = charts_of(fitted("bernoulli-beta", [0] * 5, a=0.5, b=0.5))
    assert chart.readings[1].text == "0 (unbounded)"
    assert 5 < chart.heights[1] < 20


def test_without_the_priors_values_there_is_only_the_likelihood(tmp_path):
    result = fitted("exponential-gamma", X)
    assert {series.role for series in charts_of(result)[0].series} == {"likelihood"}
    assert "data-live" not in figure(result)
    assert b"likelihood (scaled)" in plot_image(result, tmp_path / "plot.svg")


def test_a_curve_follows_given_statistics_to_large_n(six):
    series = drawn(curve(six, "posterior.theta", n=10**6, k="0.6*n"), over=[0.598, 0.602])
    assert series.y == pytest.approx(stats.beta.pdf(series.x, 600003, 400003), rel=1e-6)


def test_a_curve_keeps_the_cases_of_its_formula(six):
    series = drawn(curve(six, "map.theta", n=5, k=0, b=0.5), x="a", over=[0.2, 3])
    assert series.y == pytest.approx(np.maximum(series.x - 1, 0) / (series.x + 3.5))


def test_an_expectation_gives_the_risk(six):
    series = drawn(curve(six, "E((mle.theta - theta)^2)"))
    assert series.y == pytest.approx(series.x * (1 - series.x) / 10)


def test_estimates_can_be_plugged_into_a_density():
    ends = fitted("uniform-ends", X)
    at_mle = {unknown.name: f"mle.{unknown.name}" for unknown in ends.model.unknowns}
    series = drawn(curve(ends, "density", **at_mle), x="x_new", over=[0.01, 10])
    assert series.y == pytest.approx(stats.uniform.pdf(series.x, 3.2, 3.6))


def test_the_flips_end_at_the_estimates_for_their_heads(six):
    heads, *estimates = (reading.text for reading in flips(six, count=50).panels[0].chart.readings)
    k = int(heads.removesuffix(" of 50"))
    assert [*map(float, estimates)] == pytest.approx([k / 50, (k + 2) / 54, (k + 3) / 56], abs=1e-4)


def test_a_likelihood_that_rises_to_an_end_is_shown_up_to_it():
    (chart,) = charts_of(fitted("poisson-gamma", [0, 0, 0], a=400, b=3))
    assert chart.over[0] == 0 and (np.diff(chart.series[2].y) <= 0).all()


def test_panels_share_a_slider_only_if_they_agree_on_it(six):
    def prior(first):
        layers = curve(six, "prior.theta"), reading(six, "map.theta", "MAP")
        return plot(*layers, x="theta", over=[0, 1], sliders={"a": [1, first, 9]})

    both = panels(prior(5), prior(5))
    assert len(both.controls) == 1 and both.panels[1].chart.readings[0].text == "0.625"
    with pytest.raises(InputError, match="share the slider a"):
        panels(prior(5), prior(6))


def test_the_marginal_is_that_of_a_new_row():
    pumps = fitted("pumps", {"x": [1, 5], "t": [2, 3]})
    series = drawn(curve(pumps, "marginal", a=2, b=3, t_new=1), x="x_new", over=[0, 5])
    assert series.y == pytest.approx(stats.nbinom.pmf(range(6), 2, 3 / 4))


def test_an_authors_text_stays_text(six):
    text = '<script>"&'
    made = plot(
        curve(six, "likelihood", text),
        band(six, 0, "likelihood", text),
        mark(six, 0.5, text),
        dots(six, "x", 0, text),
        x="theta", over=[0, 1], title=text, x_name=text, y_name=text,
    )  # fmt: skip
    picture = fromstring(gallery(made, caption=text))
    assert picture.find(".//script") is None
    assert "".join(picture.itertext()).count(text) == 6


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("mle.thta", {}, "did you mean theta"),
        ("likelihood", {"x": "n"}, "give theta a value"),
        ("x * theta", {}, "only dots"),
        ("lower.theta", {"sliders": {"a": [1, 3, 9]}}, "cannot follow a"),
        ("erf(a * theta)", {"sliders": {"a": [1, 3, 9]}}, "no slider can move"),
        ("likelihood", {"over": [1, 0]}, "ascending"),
        ("likelihood", {"sliders": {"a": [1, 30, 9]}}, "sliders.a"),
        ("likelihood", {"sliders": {"a": 3}}, "sliders.a: give"),
        ("likelihood", {"sliders": {"a": ["1", 3, 9]}}, "sliders.a: give"),
        ("prior.theta", {"sliders": {"A": [1, 3, 9]}}, "has the name A; did you mean a"),
    ],
)
def test_a_plot_that_would_mislead_is_refused(six, formula, options, message):
    with pytest.raises(InputError, match=message):
        drawn(curve(six, formula), **options)


def test_a_value_for_a_misspelt_name_is_refused(six):
    with pytest.raises(InputError, match="has the name alpha"):
        drawn(curve(six, "prior.theta", alpha=5))


def test_a_prior_follows_its_values_whether_or_not_its_range_has_its_ends():
    counts = fitted("poisson-gamma", [3, 5], a=2, b=1)
    prior = drawn(curve(counts, "prior.lambda", a=4), x="lambda", over=[1, 9])
    assert prior.y == pytest.approx(stats.gamma.pdf(prior.x, 4))


def test_a_list_is_a_dot_for_each_number_or_a_vectors_entries(six):
    squares = drawn(dots(six, "u", "v * u^2", u=[0.2, 0.4], v=range(1, 3)))
    assert [*squares.x, *squares.y] == pytest.approx([0.2, 0.4, 0.04, 0.32])
    with pytest.raises(InputError, match="u and v must be equally long"):
        drawn(dots(six, "u", "v", u=[1, 2], v=[1, 2, 3]))
    line = fitted("ridge", {"x": [[1, 0], [1, 1], [1, 2]], "y": [0, 1, 3]}, v=1, t=1)
    assert drawn(curve(line, "u * dot(beta, beta)", beta=[3, 4]), x="u").y[-1] == 25


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]
)
def test_a_plot_is_written_in_the_format_of_its_name(six, tmp_path, suffix, start):
    assert plot_image(six, tmp_path / f"coin.{suffix}").startswith(start)


def test_the_manuals_figures_build(tmp_path, monkeypatch):
    from derivations.site.publish import build

    manual = (Path(__file__).parents[2] / "docs" / "figures.md").read_text("utf-8")
    page = "\n".join(re.findall(r"```markdown\n(.*?)```", manual, re.S))
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "index.md").write_text(page, "utf-8")
    (tmp_path / "mkdocs.yml").write_text("site_name: Figures\nplugins: [derivations]\n")
    monkeypatch.chdir(tmp_path)
    assert (build() / "index.html").read_text("utf-8").count("<figure") == page.count("\n<< ")


def test_an_empty_group_costs_only_its_own_chart(tmp_path):
    (path := tmp_path / "rates.toml").write_text(
        'likelihood = "Poisson(r0 if g == 0 else r1)"\nobserved.y = "{0, 1, ...}"\n'
        'covariates.g = "{0, 1}"\nunknown.r0 = "(0, inf)"\nunknown.r1 = "(0, inf)"'
    )
    seen, empty = charts_of(fitted(path, {"g": [0, 0, 0], "y": [3, 4, 8]}))
    assert (seen.readings[0].text, empty.readings[0].text) == ("5", "not unique")
    likelihood = seen.series[-1]
    expected = stats.gamma.pdf(likelihood.x, 16, scale=1 / 3)
    assert likelihood.y / likelihood.y.max() == pytest.approx(expected / expected.max(), abs=1e-6)


def test_an_angles_interval_is_shaded_through_the_end_of_its_range():
    (chart,) = charts_of(fitted("von-mises", [3.1, -3.1, 3.0, -3.0], kappa=3, m=3.1, c=2))
    resultant = 3 * np.exp(1j * np.array([3.1, -3.1, 3.0, -3.0])).sum() + 2 * np.exp(3.1j)
    shading, reach = chart.series[0], stats.vonmises.ppf(0.975, abs(resultant))
    distance = abs(np.angle(np.exp(1j * shading.x) / resultant))
    assert (shading.y[distance < reach - 1e-6] > 0).all() and "round to" in chart.readings[-1].text
    assert not shading.y[distance > reach + 1e-6].any()


@pytest.mark.parametrize("a", [2, 0.5])
def test_a_vector_is_plotted_only_where_its_formula_holds(a):
    """With a below 1 and a face never seen, the posterior has a pole and no mode."""
    die = fitted("categorical-dirichlet", [1, 1, 2], K=3, alpha=[a] * 3)
    (y,) = drawn(dots(die, 0.5, "map.theta[1]"), x="u").y
    assert y == pytest.approx((a + 1) / (3 * a) if a > 1 else np.nan, nan_ok=True)
