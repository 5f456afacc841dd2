"""The box of a live figure, into which a reader types or pastes data."""

import pytest
from live_figure import COIN, opened, pasted, readings, typed

from derivations import pipeline

pytestmark = pytest.mark.usefixtures("without_mathematics")


@pytest.mark.parametrize(
    "text",
    ["1 1 0 1", "1,1,0,1", "H, h, T, H", "1\n1\n0\n1\n", "H × 3; 0*1", "HHTH"]
    + ["H x 3, T", "3 x H T", "Hx3 T", "[1, 1, 0, 1]", "x = np.array([1,1,0,1])", "c(1, 1, 0, 1)"]
    + ["['H', 'H', 'T', 'H']", "x\n1\n1\n0\n1", "yes yes no yes"]
    + ["3H 1T", "3 heads and 1 tail", "3 yes, 0 tails, 1 no", "[1] 1 1 0\n[4] 1", "1\u200b 1 0 1"],
)
def test_pasted_data_are_fitted(page, address, text):
    figure = opened(page, address + COIN)
    typed(figure, a=1, b=1)
    figure.get_by_label("paste").fill(text)
    assert readings(figure)[:3] == ["0.75", "0.75", "0.6667"]
    assert figure.get_by_label("n, as a number", exact=True).input_value() == "4"


@pytest.mark.parametrize(
    ("control", "text", "message"),
    [
        ("paste", "1 0 <b>x</b>", "Value 3: “<b>x</b>” is not a number"),
        ("paste", "1 0 2", "Value 3: x must lie in {0, 1}"),
        ("paste", "0,5 1,0", "A comma between digits is unclear"),
        ("paste", "0001", "Value 1: “0001” is unclear"),
        ("paste", "1,200", "write 1200 or 1.2"),
        ("paste", "1e-400", "beyond a figure"),
        ("a, as a number", "0,5", "“0,5” is not a number"),
        ("paste", "1,000", "A comma between digits is unclear"),
        ("paste", "0\t1\n1\t1", "looks like two columns"),
        ("paste", "H 5 T 1", "Value 2: x must lie in"),
        ("paste", "1,,0", "missing"),
        ("paste", "T F T", "“F” is not a number"),
        ("paste", "1(0)", "is not a number"),
        ("paste", "0x10", "“0x10” is not a number"),
        ("paste", "1 × 0.5", "whole number"),
        ("a, as a number", "-1", "a must lie in (0, ∞)"),
        ("a, as a number", "", "Type a number for a"),
        ("k, as a number", "11", "k must be a whole number from 0 to 10"),
    ],
)
def test_bad_input_gets_a_message_in_place(page, address, control, text, message):
    figure = opened(page, address + COIN)
    before, box = readings(figure), figure.get_by_label(control)
    good = box.input_value()
    box.fill(text)
    assert message in figure.get_by_role("alert").inner_text()
    assert readings(figure) == before
    box.fill(good)
    assert figure.locator(".message").inner_text() == ""


@pytest.mark.parametrize(
    ("model", "text", "mles"),
    [
        ("coin-flat-prior", "HTHHT", ["0.6"]),
        ("poisson-gamma", "[3, 5, 2]", ["3.333"]),
        ("laplace-both", "1 2 9", ["2", "2.667"]),
        ("simple-regression", "[[0, 1], [1, 2], [2, 6]]", ["0.5", "2.5", "0.5"]),
        ("simple-regression", "–1, 1,\n0, 2,\n1, 6,", ["3", "2.5", "0.5"]),
        ("markov-chain", "0 x 4, 1, 1, 0", ["0.25", "0.5"]),
    ],
)
def test_other_models_take_data_too(page, address, model, text, mles):
    figure = pasted(page, f"{address}models/{model}/", text)
    assert figure.locator("[data-kind=mle] dd").all_inner_texts() == mles


def test_a_decimal_comma_does_not_fill_a_missing_column(page, address):
    figure = pasted(page, address + "models/ab-test/", "0 10,5")
    assert "A comma between digits is unclear" in figure.get_by_role("alert").inner_text()


def test_a_model_page_takes_data_or_gives_the_command(page, address, pages):
    for path in pipeline.catalogue():
        html = pages[f"models/{path.stem}/"]
        assert "data-live" in html or f"<code>derivations fit {path.stem} data.csv" in html, path
    page.goto(address + "models/ridge/")
    said = page.locator("article").inner_text()
    assert "it has vectors or matrices. To fit yours, run derivations fit ridge data.csv" in said
