"""Every live figure at its extremes, against Python's numbers for the same data."""

import math
import re

import numpy as np
import pytest
from live_figure import opened

from derivations import pipeline
from derivations.estimates.fit import fit
from derivations.model.sample import Sample
from derivations.model.targets import Target

pytestmark = pytest.mark.usefixtures("without_mathematics")

SHARES = 6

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
