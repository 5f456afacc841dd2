"""The numbers that live figures show, against Python's for the same data."""

import json
import math
import re

import numpy as np
import pytest
from scipy import special, stats

from derivations import pipeline
from derivations.estimates.fit import fit
from derivations.model.sample import Sample
from derivations.model.targets import Target

SHARES = 6
COIN = "models/bernoulli-beta/"

EXTREME_DATA = [
    "1000 1100 1200",
    "1 1 1",
    "1000000001 1000000002 1000000004",
    "1e-9 2e-9 5e-9",
    "3.1 -3.1 3.0 -3.0",
    "1×999999999 2",
    "1×999999999 0",
    "0 0",
    "1e-12 3 1e12",
    "0.999999999 0.99999999999",
]
EXTREME_KNOWN = [None, 0.001, 1000]  # None leaves the example's values

NOTE = """const note = (step) => ({
    step,
    message: figure.querySelector(".message").textContent,
    refers: Boolean(figure.querySelector(".referral a")),
    broken: [...figure.querySelectorAll(".drawing")].some((svg) => /NaN|Inf/.test(svg.outerHTML)),
    outline: [...figure.querySelectorAll("path")].map((path) => path.getAttribute("d")).join(),
    values: { ...figure.shown },
    charts: [...figure.querySelectorAll(".chart")].map((chart) =>
      [...chart.querySelectorAll("dd")].map((cell) => cell.dataset.value)),
    digits: [...figure.querySelectorAll(".chart")].map((chart) =>
      [...chart.querySelectorAll("dd")].map((cell) => Number(cell.dataset.digits))),
  });"""

# Pastes each list as the last column, beside the example's other columns. Each time that the data
# are accepted, the known values are set to the next extreme wherever their ranges allow.
EXTREMES = """(figure, [lists, extremes]) => {
  NOTE
  const { rows, known } = JSON.parse(figure.dataset.live);
  const accepts = (box, text) => {
    box.value = text;
    box.dispatchEvent(new Event("input"));
    return !figure.querySelector(".message").textContent;
  };
  const boxOf = ({ name }) => figure.querySelector(`[data-name="${name}"] [type=text]`);
  const notes = [];
  for (const list of lists) {
    const others = (i) => Object.values(rows.at((i % 2 ? -i : i) % rows.length).cells).slice(0, -1);
    const text = list.split(" ").map((last, i) => [...others(i), last].join(" ")).join("\\n");
    for (const one of known) accepts(boxOf(one), one.value);
    if (!accepts(figure.querySelector("textarea"), text)) continue;
    const extreme = extremes[notes.length % extremes.length];
    for (const one of known)
      if (!accepts(boxOf(one), extreme ?? one.value)) accepts(boxOf(one), one.value);
    notes.push(note(`${list} with the known values at ${extreme}`));
  }
  return notes;
}""".replace("NOTE", NOTE)

# Moves each slider to both ends, then all of them at once, and notes what the figure shows.
TOUR = """(figure) => {
  NOTE
  const ranges = [...figure.querySelectorAll("input[type=range]")];
  const move = (range, place) => {
    range.value = place;
    range.dispatchEvent(new Event("input"));
  };
  const notes = [];
  for (const range of ranges) {
    const first = range.value;
    for (const end of ["min", "max"]) {
      move(range, range[end]);
      notes.push(note(`${range.ariaLabel} at its ${end}`));
    }
    move(range, first);
  }
  const size = ranges.find((range) => range.ariaLabel === "n");
  for (const end of ["max", "min"]) {
    for (const range of ranges) move(range, range[end]);
    notes.push(note(`all at their ${end}`));
  }
  if (size) move(size, size.max);
  for (const range of ranges) if (range !== size) move(range, range.min);
  return [...notes, note("n at its max, and the others at their min")];
}""".replace("NOTE", NOTE)


# The size and length of each path, and the readings: as Python drew them, and as the script does.
BOTH_PICTURES = """(figure) => {
  const all = (selector) => [...figure.querySelectorAll(selector)];
  const picture = () => [
    all(".drawing path").flatMap((path) => {
      const { x, y, width, height } = path.getBBox();
      return [x, y, width, height, path.getTotalLength()];
    }),
    all("dd").map((cell) => cell.textContent),
  ];
  const before = picture();
  figure.querySelector("[type=range], textarea").dispatchEvent(new Event("input"));
  return [before, picture()];
}"""


# Setting the mathematics is most of the cost of opening a page, and test_every_page.py does that.
NO_MATHEMATICS = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("math { display: none !important }");
  document.adoptedStyleSheets = [sheet];
}"""


@pytest.fixture(scope="module", autouse=True)
def without_mathematics(tab):
    tab.add_init_script(NO_MATHEMATICS)


def jumps(figure):
    """How the picture changes when it is redrawn with nothing changed; 2000 is its whole width."""
    (static, words), (live, live_words) = figure.evaluate(BOTH_PICTURES)
    if live != pytest.approx(static, rel=0.01, abs=10):
        yield f"the paths jump from {np.round(static)} to {np.round(live)}"
    # A number midway between two roundings may fall either way in its fourth digit.
    before, after = (
        [*map(float, re.findall(r"\d[\d.]*", " ".join(w)))] for w in (words, live_words)
    )
    if after != pytest.approx(before, rel=1e-3):
        yield f"the readings jump from {words} to {live_words}"


def opened(page, url):
    page.goto(url)
    page.locator(".controls").first.wait_for()
    return page.locator("figure[data-live]").first


def live_models(pages):
    return [
        path for path, html in pages.items() if path.startswith("models/") and "data-live" in html
    ]


def python_fit(verified, values):
    rows, model = values["#rows"], verified.model
    columns = {
        c.name: np.array([row["cells"][c.name] for row in rows], float) for c in model.columns
    }
    counts = np.array([row["count"] for row in rows], float)
    assert (counts == counts.round()).all() and counts.min() >= 1
    return fit(
        verified, Sample(columns, {k.name: float(values[k.name]) for k in model.known}, counts)
    )


def closely(number, width, digits):
    """An end of an interval near 0 is held to its own size, not to the interval's."""
    return pytest.approx(number, rel=1e-9, abs=1e-5 * min(width, abs(number) or width))


def in_every_digit(number, width, digits):
    """Half a unit in the last digit shown, but for what is nothing beside the interval."""
    if abs(number) <= 1e-12 * width:
        return pytest.approx(0, abs=2e-12 * width)
    return pytest.approx(
        number, abs=10 ** (math.floor(math.log10(abs(number) or 1)) + 1 - digits) / 2
    )


def maximisers(result, kind, name):
    """One group's estimate stands even when another group has none."""
    settled = result.of_target(Target(kind, name))
    return [at[name] for at in getattr(result, kind).values] if settled is None else [settled]


def disagreements(result, note, near=closely):
    for unknown, *chart in zip(result.model.unknowns, note["charts"], note["digits"], strict=True):
        name, interval = unknown.name, result.credible_interval[unknown.name]
        mean = result.posterior_mean[name]
        expected = {
            "MLE": maximisers(result, "mle", name),
            "MAP": result.has_prior and maximisers(result, "map", name),
            "mean": [] if mean is None else [mean],
            "interval": interval or [],
        }
        expected = expected if result.has_prior else {"MLE": expected["MLE"]}
        has_no_formula = Target("posterior_mean", name) not in result.verified.derivation.results
        width = abs(interval[1] - interval[0]) if interval else 0
        for (what, numbers), cell, digits in zip(expected.items(), *chart, strict=True):
            # Python has limits of its own, and then there is nothing to compare with.
            by_quadrature = what == "interval" or (what == "mean" and has_no_formula)
            is_open = what in ("MLE", "MAP") and getattr(result, what.lower()).status == "undecided"
            # It may have no point for all the unknowns, where a formula still gives this one.
            is_open |= what in ("MLE", "MAP") and not numbers and len(result.model.unknowns) > 1
            if cell == "undecided" or is_open or (by_quadrature and result.proper and not numbers):
                continue
            shown = [float(part) for part in cell.split(",") if part and math.isfinite(float(part))]
            numbers = [number for number in numbers if math.isfinite(number)]
            if shown != [near(number, width, digits) for number in numbers]:
                yield f"{what} of {name} is {shown}, and in Python {numbers}"


def test_at_least_thirty_models_are_live(pages):
    assert len(live_models(pages)) >= 30


def faults_at_the_ends_of_the_sliders(verified, notes):
    drawn = [note for note in notes if not note["message"]]
    assert len(drawn) > len(notes) / 2, (verified.model.name, [note["message"] for note in notes])
    model = verified.model
    assert model.order or max(note["values"]["n"] for note in drawn) >= 1e6, model.name
    for note in drawn:
        found = [*disagreements(python_fit(verified, note["values"]), note)]
        has_enough_rows = bool(model.priors) or note["values"]["n"] >= len(model.unknowns)
        found += ["a number is not established"] * (
            has_enough_rows and "undecided" in cells_of(note)
        )
        found += ["the drawing has a place that is no number"] * note["broken"]
        yield from (f"{note['step']}: {fault}" for fault in found)


def faults_on_extreme_data(verified, notes):
    assert notes, verified.model.name
    for note in notes:
        if set(cells_of(note)) != {"undecided"}:
            found = [*disagreements(python_fit(verified, note["values"]), note, in_every_digit)]
            is_lacking = "undecided" in cells_of(note)
            found += ["the command is not offered"] * (is_lacking != note["refers"])
            found += ["the drawing has a place that is no number"] * note["broken"]
            yield from (f"{note['step']}: {fault}" for fault in found)


def cells_of(*notes):
    return [cell for note in notes for chart in note["charts"] for cell in chart]


@pytest.mark.sweep(every=6)
@pytest.mark.parametrize("share", range(SHARES))
def test_model_figures_agree_with_python_at_the_extremes(page, address, pages, share):
    """The sliders go to their ends; then the data are replaced, and every known value is set."""
    faults, cells = [], []
    for path in live_models(pages)[share::SHARES]:
        verified = pipeline.verified(path.split("/")[1])
        figure = opened(page, address + path)
        found = [*jumps(figure)]
        found += faults_at_the_ends_of_the_sliders(verified, figure.evaluate(TOUR))
        notes = figure.evaluate(EXTREMES, [EXTREME_DATA, EXTREME_KNOWN])
        found += faults_on_extreme_data(verified, notes)
        faults += [f"{path}, {fault}" for fault in found]
        # Fewer rows than unknowns fit perfectly, which rounding cannot tell from nearly so.
        needed = 0 if verified.model.priors else len(verified.model.unknowns)
        cells += cells_of(*(note for note in notes if len(note["values"]["#rows"]) >= needed))
    assert not faults, "\n".join(faults)
    assert cells.count("undecided") < len(cells) / 20


def test_lesson_figures_redraw_at_the_ends_of_their_sliders(page, address, pages):
    lessons = [
        path
        for path, html in pages.items()
        if "data-live" in html and path not in live_models(pages)
    ]
    written = [path for path in pages if re.match(r"course/1[2-6]", path)]
    assert len(written) == 5 and set(written) < set(lessons)
    for path in lessons:
        opened(page, address + path)
        for figure in page.locator("figure[data-live]").all():
            figure.locator(".controls").wait_for()
            assert not [*jumps(figure)], path
            notes = figure.evaluate(TOUR)
            assert not any(note["broken"] for note in notes), path
            assert len({(note["outline"], str(note["charts"])) for note in notes}) > 1, path


def readings(figure):
    return figure.locator(".readings dd").all_inner_texts()


def typed(figure, **numbers):
    for name, number in numbers.items():
        figure.get_by_label(f"{name}, as a number", exact=True).fill(str(number))
    return readings(figure)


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


@pytest.mark.parametrize(
    "text",
    ["1 1 0 1", "1,1,0,1", "H, h, T, H", "1\n1\n0\n1\n", "H × 3; 0*1", "HHTH"]
    + ["H x 3, T", "3 x H T", "Hx3 T", "[1, 1, 0, 1]", "x = np.array([1,1,0,1])", "c(1, 1, 0, 1)"]
    + ["['H', 'H', 'T', 'H']", "x\n1\n1\n0\n1", "yes yes no yes"],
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


def pasted(page, url, text, **numbers):
    figure = opened(page, url)
    typed(figure, **numbers)
    figure.get_by_label("paste").fill(text)
    return figure


@pytest.mark.parametrize(
    ("model", "text", "mles"),
    [
        ("coin-flat-prior", "HTHHT", ["0.6"]),
        ("poisson-gamma", "[3, 5, 2]", ["3.333"]),
        ("laplace-both", "1 2 9", ["2", "2.667"]),
        ("simple-regression", "[[0, 1], [1, 2], [2, 6]]", ["0.5", "2.5", "0.5"]),
        ("markov-chain", "0 x 4, 1, 1, 0", ["0.25", "0.5"]),
    ],
)
def test_other_models_take_data_too(page, address, model, text, mles):
    figure = pasted(page, f"{address}models/{model}/", text)
    assert figure.locator("[data-kind=mle] dd").all_inner_texts() == mles


def test_a_model_page_takes_data_or_gives_the_command(page, address, pages):
    for path in pipeline.catalogue():
        html = pages[f"models/{path.stem}/"]
        assert "data-live" in html or f"<code>derivations fit {path.stem} data.csv" in html, path
    page.goto(address + "models/ridge/")
    said = page.locator("article").inner_text()
    assert "it has vectors or matrices. To fit yours, run derivations fit ridge data.csv" in said


def box_of(figure, name):
    return figure.get_by_label(f"{name}, as a number", exact=True)


def drag(figure, name, key="ArrowRight"):
    figure.get_by_role("slider", name=name, exact=True).press(key)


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


def test_a_likelihood_without_a_maximum_shows_no_peak(page, address):
    """With no events it falls all the way from 0, however far off the prior puts the posterior."""
    figure = pasted(page, address + "course/07-conjugate-priors/", "0 0 0", a=400)
    outline = figure.locator(".drawing .line[data-kind=likelihood]").get_attribute("d")
    x, depth = np.array(re.findall(r"-?\d+", outline), float).reshape(-1, 2).T
    assert figure.locator(".x-ticks text").first.text_content() == "0"
    assert x[0] < 10 and (np.diff(depth) >= 0).all()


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


def test_a_flipped_coin_updates_its_estimates(page, address, pages):
    path = next(path for path, html in pages.items() if "flips so far" in html)
    page.goto(address + path)
    figure = page.locator("figure", has_text="flips so far").first
    figure.get_by_role("button", name="Start again").click()
    figure.get_by_role("button", name="Flip 100").click()
    count, mle, *_ = readings(figure)
    assert count.endswith(" of 101")
    assert float(mle) == pytest.approx(int(count.split()[0]) / 101, abs=1e-4)
