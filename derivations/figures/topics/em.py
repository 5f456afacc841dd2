"""EM, one step at a time, from a start that the reader chooses."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from derivations.errors import InputError, located
from derivations.estimates.fit import Fit
from derivations.estimates.iterations import Iterations, point_of
from derivations.figures import sliders as stops
from derivations.figures.chart import Chart, Readout, Series
from derivations.figures.fitted import limits
from derivations.figures.formulas import Reader
from derivations.figures.hidden import named
from derivations.figures.layers import reading
from derivations.figures.plots import (
    Controls,
    Panel,
    Plot,
    Sliders,
    controls_of,
    first_values,
    panel,
)
from derivations.figures.programs import compiled
from derivations.figures.quantities import closed_form
from derivations.figures.topics.classes import Class, along_one_feature
from derivations.formula.arrays import entry, is_array, is_vector
from derivations.formula.logs import log_of
from derivations.formula.nodes import bare_names
from derivations.model.model import Variable
from derivations.model.targets import IN_M_STEP, Target
from derivations.numeric.density.latents import components
from derivations.numeric.outcomes import Point
from derivations.typeset.numerals import numeral
from derivations.typeset.writer import Writer

MAX_STEPS = 500
FEWEST_SHOWN = 10  # steps along the axis
DIGITS = 6  # of the objective, which the late steps raise only a little
OBJECTIVES = {"mle": "log-likelihood", "map": "log-posterior"}


def em(
    fit: Fit,
    /,
    start: Mapping[str, Any] | None = None,
    towards: str = "",
    steps: int = 0,
    sliders: Sliders | None = None,
    caption: str = "",
) -> Plot:
    """A slider of an unknown moves its start. `steps` are taken already."""
    if towards not in ("", "mle", *["map"] * fit.has_prior):
        raise InputError('towards: use "mle" or, with a prior, "map"')
    if not 0 <= steps <= MAX_STEPS:
        raise InputError(f"steps: give a number from 0 to {MAX_STEPS}")
    if not fit.model.latents:
        raise InputError("em needs a model with a latent")
    climb, names = Iterations(fit, towards), fit.model.names_of("unknown")
    targets = {name: Target(IN_M_STEP[climb.kind], name) for name in names}
    if lacking := [t for t in targets.values() if t not in fit.verified.derivation.results]:
        raise InputError(f"{lacking[0]} has no formula, so the browser cannot take the step")
    controls = controls_of(fit, sliders or {})
    chosen = {name: value for name, value in first_values(controls).items() if name in names}
    if any(
        fit.sample.known.get(c["name"]) != c["value"] for c in controls if c["name"] not in names
    ):
        raise InputError("a slider is of an unknown, or starts at one of the fit's known values")
    with located("start"):
        usual = {name: np.squeeze(x).tolist() for p in climb.points(0) for name, x in p.items()}
        origin = point_of(fit, {**usual, **(start or {}), **chosen})
    controls += [] if chosen else _start_sliders(fit, origin)
    points = climb.points(steps, origin)
    first = {**first_values(controls), **points[-1]}
    objective = Reader(fit, tuple(first), {}).formula(_objective(climb))
    for control in (c for c in controls if c["name"] in names):
        control["label"] = f"first {control['label']}"
    script = {
        "script": "em",
        "start": {name: np.asarray(value).tolist() for name, value in origin.items()},
        "steps": steps,
        "fewest": FEWEST_SHOWN,
        "most": MAX_STEPS,
        "digits": DIGITS,
        "update": _step(fit, targets, first),
        "objective": compiled({"x": objective}, first, "the objective"),
    }
    return Plot([*_components(fit, first), _trace(climb, points, first)], controls, caption, script)


def _step(fit: Fit, targets: Mapping[str, Target], first: Point) -> dict[str, Any]:
    """The sums of the E-step in their order, so that each is worked out once; then the updates."""
    derivation = fit.verified.derivation
    updates = {name: closed_form(fit.verified, target) for name, target in targets.items()}
    sums = {
        d.symbol.name: d.value
        for d in derivation.definitions_in(updates.values())
        if bare_names(derivation.spelled_out(d.symbol)).isdisjoint(fit.sample.columns)
    }
    reader = Reader(fit, (*first, *sums), {})
    formulas = {name: reader.formula(value) for name, value in (sums | updates).items()}
    return compiled(formulas, reader.moving, "the step")


def _start_sliders(fit: Fit, origin: Point) -> Controls:
    """An unknown without limits moves about as far as the data spread."""
    reach = float(np.ptp(fit.sample.columns[fit.model.observed[0].name])) / 3 or 1.0
    return [
        stops.slider(
            u.name,
            Writer(fit.model).plain(u.name),
            value := float(origin[u.name]),
            stops.around(value, *limits(fit, u), reach, u.range.discrete),
        )
        for u in fit.model.unknowns
        if not is_array(u.symbol)
    ]


def _objective(climb: Iterations) -> sp.Expr:
    priors = climb.fit.model.priors.values() if climb.kind == "map" else ()
    if (log := closed_form(climb.fit.verified, Target("log_likelihood"))) is None:
        raise InputError("the log-likelihood has no formula, so the browser cannot follow it")
    return sp.Add(log, *(log_of(prior.formula) for prior in priors))


def _components(fit: Fit, first: Point) -> list[Panel]:
    """None unless a row is one number."""
    model, (x, *others) = fit.model, fit.model.columns
    parts = components(model, fit.sample.known)
    if others or is_array(x.symbol) or not parts:
        return []
    among = [
        Class(label, role, log_of(part.density.xreplace({x.symbol: x.new})))
        for (role, label), part in zip(named(fit, parts), parts, strict=True)
    ]
    return along_one_feature(fit, x, among, first, {}, "responsibility")


def _trace(climb: Iterations, points: list[Point], first: Point) -> Panel:
    """The objective after each step, under the height of the best peak; and the current values."""
    fit, name = climb.fit, OBJECTIVES[climb.kind]
    x, y = np.arange(len(points), dtype=float), np.array([*map(climb.objective, points)])
    top = climb.objective(climb.limit) if climb.limit else np.nan
    ends = np.array([0.0, 1, FEWEST_SHOWN, MAX_STEPS])
    layers = [
        Series("line", "dashed", "best peak", ends, np.full_like(ends, top)),
        *(Series(shape, "plain", "", x, y) for shape in ("line", "dots")),
    ]
    values = [reading(fit, *n) for u in fit.model.unknowns for n in _numbers(fit, u, first[u.name])]
    frame = Chart("step", (0, max(x[-1], FEWEST_SHOWN)), (), y_name=name, whole=True)
    made = panel(fit, [*layers, *values], "#step", frame, first)
    own = Readout("plain", "steps", f"{x[-1]:g}"), Readout("plain", name, numeral(y[-1], DIGITS))
    return replace(made, chart=replace(made.chart, readings=(*own, *made.chart.readings)))


def _numbers(fit: Fit, unknown: Variable, value: Any) -> list[tuple[sp.Expr, str]]:
    """The unknown, or each entry of a vector, with its label. A matrix is not written out."""
    label = Writer(fit.model).plain(unknown.name)
    if is_vector(unknown.symbol):
        places = range(1, len(value) + 1)
        return [(entry(unknown.symbol, sp.Integer(j)), f"{label}[{j}]") for j in places]
    return [] if is_array(unknown.symbol) else [(unknown.symbol, label)]
