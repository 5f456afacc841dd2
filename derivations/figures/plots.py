"""A lesson's own figures: layers along one axis, with sliders; several such charts together."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from derivations.errors import InputError, located, suggestion
from derivations.estimates.fit import Fit
from derivations.figures import sliders as stops
from derivations.figures.chart import Chart, Mark, Readout, Series, Span, as_stems
from derivations.figures.formulas import Reader
from derivations.figures.layers import Layer, fixed
from derivations.figures.layout import MAX_STEMS
from derivations.figures.svg import figure_html
from derivations.formula.arrays import is_array
from derivations.model.sample import Values
from derivations.typeset.numerals import numeral
from derivations.typeset.templating import raw
from derivations.typeset.writer import Writer

POINTS = 201
WIDE = 50  # the ratio of a slider's ends from which it moves by factors

Sliders = Mapping[str, Sequence[Any]]  # name -> [low, first value, high], and perhaps a label
Controls = list[dict[str, Any]]  # the same, as `controls.js` takes them


@dataclass(frozen=True)
class Panel:
    """A chart, and the program with which `plot.js` redraws it."""

    chart: Chart
    program: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Plot:
    """It prints as its HTML. `script` names a script other than `plot.js`, and what that needs."""

    panels: Sequence[Panel]
    controls: Controls
    caption: str = ""
    script: Mapping[str, Any] = field(default_factory=dict)

    def __html__(self) -> str:
        programs = [panel.program for panel in self.panels]
        live = {"script": "plot", "sliders": self.controls, "panels": programs, **self.script}
        charts = [panel.chart for panel in self.panels]
        return raw(
            figure_html(charts, self.caption, live if self.controls or self.script else None)
        )


def plot(
    *layers: Layer,
    x: str,
    over: Sequence[float],
    sliders: Sliders | None = None,
    heights: Sequence[float] | None = None,
    x_name: str = "",
    y_name: str = "",
    title: str = "",
    caption: str = "",
) -> Plot:
    """The layers as the name `x` runs `over` a span."""
    if not layers or not all(isinstance(layer, Layer) for layer in layers):
        raise InputError("a plot is made of curve, band, dots, mark and reading")
    fit, controls = layers[0].fit, controls_of(layers[0].fit, sliders or {})
    if x in fit.sample.columns:
        raise InputError(f"x: {x} stands for the rows of the data; a new value is {x}_new")
    frame = Chart(x_name, span_of(over, "over"), (), title=title, y_name=y_name)
    frame = replace(frame, fixed_heights=span_of(heights, "heights") if heights else None)
    made = panel(fit, layers, x, frame, first := first_values(controls))
    _refuse_strays(layers, x, [*first])
    return Plot([made], controls, caption)


def _refuse_strays(layers: Sequence[Layer], x: str, sliders: Sequence[str]) -> None:
    """A misspelt name would be taken for one of the author's own, and change nothing."""
    own, known = {*sliders}, set[str]()
    for layer in layers:
        own |= {*layer.given}
        known |= Reader(layer.fit, (x,), {}).names().keys()
        known |= Reader(layer.fit, (x, *sliders), layer.given).mentioned(layer.texts.values())
    for name in sorted(own - known):
        raise InputError(f"no formula of this plot has the name {name}{suggestion(name, known)}")


def panel(fit: Fit, layers: Sequence[Layer | Series], x: str, frame: Chart, first: Values) -> Panel:
    """The layers in an empty chart. `first` has the values that move, as they are at first."""
    axis, span = Reader(fit, (x,), {}).names()[x], frame.over
    if is_array(axis):
        raise InputError(f'x: {x} is a vector; use a name of your own, as in {x}="[1, t]"')
    # The formulas were simplified on the assumption that such a symbol is never negative.
    points = np.linspace(max(span[0], 0) if axis.is_nonnegative else span[0], span[1], POINTS)
    whole = frame.whole or bool(axis.is_integer)
    points = np.unique(np.round(points)) if axis.is_integer or frame.categories else points
    series, marks, readings, programs = [], [], [], []
    for layer in layers:
        if isinstance(layer, Series):
            series.append(layer)
            programs.append(fixed(layer))
            continue
        read = layer.read((x, *first))
        drawn = read.drawn(first, points)
        programs.append(read.program(drawn, first))
        if isinstance(drawn, Series):
            series.append(drawn)
        elif layer.shape == "mark":
            marks.append(drawn)
        if isinstance(drawn, Mark) and read.is_written_out(first):
            readings.append(readout(drawn.role, drawn.label, drawn.x))
    if axis.is_integer and len(points) <= MAX_STEMS and x != "n" or frame.categories:
        span = (points[0] - 0.5, points[-1] + 0.5)
        shifted = as_stems(series, span)
    else:
        shifted = series
    x_name = frame.x_name or Writer(fit.verified.derivation).plain(x)
    chart = replace(frame, x_name=x_name, over=span, whole=whole, series=tuple(shifted))
    chart = replace(chart, marks=tuple(marks), readings=tuple(readings))
    pairs = zip(series, shifted, strict=True)
    program = {
        "axis": x,
        "points": points.round(12).tolist(),
        "shifts": [0 if new is old else float(new.x[0] - old.x[0]) for old, new in pairs],
        "view": {"over": span, "heights": chart.fixed_heights},
        "layers": programs,
    }
    return Panel(chart, program)


def panels(*plots: Plot, caption: str = "") -> Plot:
    """Plots side by side, with one set of sliders."""
    if not plots or not all(isinstance(one, Plot) and not one.script for one in plots):
        raise InputError("panels are made of plot(...)")
    controls: dict[str, dict[str, Any]] = {}
    for control in (control for one in plots for control in one.controls):
        if controls.setdefault(control["name"], control) != control:
            raise InputError(f"the plots share the slider {control['name']}, so give it alike")
    return Plot([panel for one in plots for panel in one.panels], [*controls.values()], caption)


def gallery(*plots: Plot, caption: str = "") -> str:
    """Small plots side by side."""
    if not all(isinstance(one, Plot) and not (one.controls or one.script) for one in plots):
        raise InputError("a gallery is made of plots without sliders")
    charts = [replace(panel.chart, small=True) for one in plots for panel in one.panels]
    return figure_html(charts, caption, style="gallery")


def span_of(ends: Sequence[float], key: str) -> Span:
    numbers = [end for end in ends if isinstance(end, int | float) and math.isfinite(end)]
    if len(ends) != 2 or len(numbers) != 2 or numbers[0] >= numbers[1]:
        raise InputError(f"{key}: give [low, high], two numbers in ascending order")
    return float(numbers[0]), float(numbers[1])


def controls_of(fit: Fit, sliders: Sliders) -> Controls:
    """Positive ends that are far apart are spanned by factors, unless they are those of a share."""
    symbols, writer = Reader(fit, tuple(sliders), {}).names(), Writer(fit.verified.derivation)
    controls = []
    for name, numbers in sliders.items():
        with located(f"sliders.{name}"):
            if is_array(symbols[name]):
                raise InputError(f'it is a vector; use names of your own, as in {name}="[u, v]"')
            three = numbers[:3] if isinstance(numbers, Sequence) and len(numbers) < 5 else ()
            if sorted(x for x in three if isinstance(x, Real)) != [*three] or len(three) < 3:
                raise InputError("give [low, first value, high], and a label if you like")
            low, high = span_of([numbers[0], numbers[2]], "ends")
        is_wide = 0 < WIDE * low <= high and not (high <= 1 and high + low >= 1)
        places = stops.by_factors(low, high) if is_wide else stops.by_steps(low, high)
        places = [*(map(round, places) if symbols[name].is_integer else places), low, high]
        label = str(numbers[3]) if len(numbers) == 4 else writer.plain(name)
        controls.append(
            stops.slider(name, label, numbers[1], places, bool(symbols[name].is_integer))
        )
    return controls


def first_values(controls: Controls) -> dict[str, Any]:
    return {control["name"]: control["value"] for control in controls}


def readout(role: str, label: str, value: float) -> Readout:
    return Readout(role, label, "none" if math.isnan(value) else numeral(value))
