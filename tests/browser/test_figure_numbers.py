"""What live figures show in cases whose answers are known."""

import json
import math
import re

import numpy as np
import pytest
from live_figure import COIN, opened, pasted, readings, typed
from scipy import special, stats

pytestmark = pytest.mark.usefixtures("without_mathematics")


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ({"n": 10, "k": 6, "a": 3, "b": 3}, ["0.6", "0.5714", "0.5625", "0.3229 to 0.7873"]),
        (
            {"n": 5, "k": 0, "a": 0.5, "b": 0.5},
            ["0", "0 (unbounded)", "0.08333", "9.342 × 10⁻⁵ to 0.3794"],
        ),
        ({"n": 5, "k": 5, "a": 1, "b": 1}, ["1", "1", "0.8571", "0.5407 to 0.9958"]),
        (
            {"n": 10**6, "k": 600000, "a": 1, "b": 1},
            ["0.6", "0.6", "0.600000", "0.599039 to 0.600960"],
        ),
    ],
)
def test_the_coin_gives_textbook_numbers(page, address, numbers, expected):
    assert typed(opened(page, address + COIN), **numbers) == expected


def test_a_likelihood_without_a_maximum_shows_no_peak(page, address):
    """With no events it falls all the way from 0, however far off the prior puts the posterior."""
    figure = pasted(page, address + "course/07-conjugate-priors/", "0 0 0", a=400)
    outline = figure.locator(".drawing .line[data-kind=likelihood]").get_attribute("d")
    x, depth = np.array(re.findall(r"-?\d+", outline), float).reshape(-1, 2).T
    assert figure.locator(".x-ticks text").first.text_content() == "0"
    assert x[0] < 10 and (np.diff(depth) >= 0).all()


def test_large_counts_do_not_overflow(page, address):
    """Truncation at 0 means nothing here, so the posterior is Gamma(2 + 3300, 0.5 + 3)."""
    figure = pasted(page, address + "models/zero-truncated-poisson/", "1000 1100 1200")
    assert readings(figure)[:3] == ["1100", f"{3301 / 3.5:.2f}", f"{3302 / 3.5:.2f}"]


def test_a_long_tail_counts_in_the_mean(page, address):
    figure = pasted(page, address + "models/coin-log-odds/", "H H H", a=0.001, b=0.001)
    mean = figure.locator(".readings dd").nth(2).get_attribute("data-value")
    assert float(mean) == pytest.approx(special.digamma(3.001) - special.digamma(0.001), rel=1e-7)


def test_both_narrow_peaks_of_a_mixture_are_found(page, address):
    """One head weighs the two components by their means, 0.3 and 0.31."""
    prior = {"a": 3e6, "b": 7e6, "c": 31e6, "d": 69e6}
    figure = pasted(page, address + "models/coin-beta-mixture/", "H", **prior)
    _, peak, _, interval = (cell.get_attribute("data-value") for cell in figure.locator("dd").all())
    low = stats.beta.ppf(0.025 * 0.61 / 0.3, 3e6 + 1, 7e6)
    high = stats.beta.isf(0.025 * 0.61 / 0.31, 31e6 + 1, 69e6)
    assert [*map(float, interval.split(","))] == pytest.approx([low, high], abs=1e-8)
    assert float(peak) == pytest.approx(31e6 / (1e8 - 1), abs=1e-8)


def test_an_angle_is_summarised_on_its_circle(page, address):
    """The headings straddle π, and so does the prior: by symmetry the mean direction is ±π."""
    figure = pasted(page, address + "models/von-mises/", "3.1 -3.1 3.0 -3.0", **{"μ₀": math.pi})
    *_, mean, interval = readings(figure)
    reach = stats.vonmises.ppf(0.975, 2 - 6 * (math.cos(3.1) + math.cos(3)))
    assert mean.lstrip("−") == "3.142"
    assert interval == f"{math.pi - reach:.3f} round to −{math.pi - reach:.3f}"


def test_a_number_lost_in_rounding_is_left_to_the_command(page, address, command, tmp_path):
    figure = pasted(page, address + "models/poisson-gamma/", "1e15 × 1000000")
    assert readings(figure)[3] == "not established"
    with page.expect_download() as download:
        figure.get_by_role("link", name="Save the data").click()
    download.value.save_as(file := tmp_path / "data.csv")
    _, *arguments = figure.locator(".referral code").inner_text().split()
    done = command(*(file if word == file.name else word for word in arguments), "--json")
    assert json.loads(done.stdout)["mle"]["values"] == [{"lambda": 1e15}]
