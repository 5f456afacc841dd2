"""The sliders and buttons of live figures, and what follows them on the page."""

import pytest
from live_figure import COIN, box_of, drag, opened, readings, typed

pytestmark = pytest.mark.usefixtures("without_mathematics")


@pytest.mark.parametrize(("k", "n"), [(2, 2), (20, 30), (2, 100)])
def test_a_typed_total_outlasts_a_typed_size(page, address, k, n):
    figure = opened(page, address + COIN)
    for name, number in ("k", k), ("n", n):
        box_of(figure, name).clear()
        box_of(figure, name).press_sequentially(str(number))
    assert float(readings(figure)[0]) == pytest.approx(k / n, abs=1e-4)
    drag(figure, "n", "End")
    assert float(readings(figure)[0]) == pytest.approx(k / n, abs=1e-4)


@pytest.mark.parametrize(
    ("control", "text", "dragged", "left"),
    [
        ("paste", "H H T", "n", ""),
        ("paste", "H H T", "a", "H H T"),
        ("paste", "oops", "n", ""),
        ("paste", "oops", "a", ""),
        ("b, as a number", "oops", "a", "3"),
        ("k, as a number", "11", "a", "6"),
    ],
)
def test_after_a_drag_the_boxes_say_what_is_drawn(page, address, control, text, dragged, left):
    figure = opened(page, address + COIN)
    figure.get_by_label(control).fill(text)
    drag(figure, dragged)
    assert figure.get_by_label(control).input_value() == left
    assert figure.locator(".message").inner_text() == ""


def test_the_credit_goes_with_the_examples_data(page, address):
    figure, credit = opened(page, address + "models/poisson-gamma/"), page.locator(".credit")
    before = readings(figure)
    drag(figure, "a")
    assert credit.is_visible()
    figure.get_by_label("paste").fill("3 5 2")
    assert not credit.is_visible()
    figure.get_by_role("button", name="Back to the example").click()
    assert credit.is_visible() and readings(figure) == before


def test_the_home_pages_answers_follow_its_figure(page, address):
    typed(opened(page, address), n=4, k=1, a=2, b=2)
    assert page.locator(".answer .number").all_inner_texts() == ["0.25", "0.3333", "0.375"]
    assert "Beta(3, 5)" in page.locator(".answers").inner_text()


def test_the_axis_narrows_only_when_asked_and_says_so(page, address):
    page.goto(address + "course/06-the-whole-posterior/")
    figure = page.locator("figure", has_text="watch the credible interval shrink")
    figure.locator(".controls").wait_for()
    ticks, status = figure.locator(".x-ticks"), figure.locator(".status")
    whole = ticks.text_content()
    drag(figure, "n", "End")
    assert ticks.text_content() == whole and status.inner_text() == ""
    figure.get_by_role("button", name="Zoom in").click()
    assert (
        ticks.text_content() != whole and "The axis of θ now runs from 0.59" in status.inner_text()
    )
    figure.get_by_role("button", name="Zoom out").click()
    assert ticks.text_content() == whole and status.inner_text() == ""


def test_the_gibbs_sampler_shows_as_many_draws_as_sweeps(page, address):
    page.goto(address + "course/16-learning-the-prior/")
    figure = page.locator("figure", has_text="Take more sweeps")
    for sweeps in 0, 7, 80:
        typed(figure, sweeps=sweeps)
        outline = figure.locator(".drawing .dots[data-kind=posterior]").get_attribute("d")
        assert outline.count("M") == sweeps


def test_a_flipped_coin_updates_its_estimates(page, address, pages):
    path = next(path for path, html in pages.items() if "flips so far" in html)
    page.goto(address + path)
    figure = page.locator("figure", has_text="flips so far").first
    figure.get_by_role("button", name="Start again").click()
    figure.get_by_role("button", name="Flip 100").click()
    count, mle, *_ = readings(figure)
    assert count.endswith(" of 101")
    assert float(mle) == pytest.approx(int(count.split()[0]) / 101, abs=1e-4)
