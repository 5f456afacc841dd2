"""The charts of a model with latents: the components over the data, or the shrinkage."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np

from derivations.estimates.closed import as_columns
from derivations.estimates.fit import Fit
from derivations.figures import layout
from derivations.figures.chart import Chart, Series, Span, as_stems
from derivations.formula.arrays import is_array
from derivations.formula.evaluate import evaluate
from derivations.formula.logs import log_of
from derivations.model.model import Variable
from derivations.model.sample import Array
from derivations.numeric.density.latents import Component, components
from derivations.numeric.density.surface import Index
from derivations.numeric.hidden.shapes import component_means, own_estimates
from derivations.numeric.outcomes import Point
from derivations.numeric.points import thinned
from derivations.numeric.repeated.rows import log_density
from derivations.typeset.writer import Writer

COLOURS = ("posterior", "likelihood", "prior", "map")  # the roles whose looks components take
MAX_DOTS, MAX_BINS, IN_TABLE_ORDER = 600, 50, 20
STRAYS = 0.002  # the share of the rows that a histogram may leave out on each side, if far off


def latent_charts(fit: Fit) -> list[Chart]:
    """Empty if there is no estimate to draw."""
    model, point = fit.problem.model, best_point(fit)
    parts = components(model, fit.sample.known)
    x, *others = model.observed
    effects = () if parts else model.latents
    if charts := [chart for z in effects if (chart := _shrinkage(fit, z, point or {}))]:
        return charts
    if point is None:
        return []
    if not (others or model.covariates or is_array(x.symbol)):
        return [_densities(fit, x, parts, point)]
    return [_rows(fit, parts, point)] if parts else []


def best_point(fit: Fit) -> Point | None:
    found = [estimate for estimate in (fit.mle, fit.map) if estimate]
    points = [p for e in found if (p := e.point or (e.best_peak and e.best_peak.values))]
    return as_columns(points[0]) if points else None


def named(fit: Fit, parts: tuple[Component, ...]) -> Iterator[tuple[str, str]]:
    """The role and the label of each component."""
    plain = Writer(fit.model).plain
    for role, part in zip(cycle(COLOURS), parts):
        yield role, ", ".join(f"{plain(z.name)} = {k}" for z, k in part.setting.items())


def _log(part: Component, values: Point, rows: int) -> Array:
    return evaluate(log_of(part.density), values) + np.zeros(rows)


def histogram(fit: Fit, x: Variable) -> tuple[Series, Chart]:
    """The bars of a column, and an empty chart that suits them."""
    data, counts = fit.sample.columns[x.name], fit.sample.counts
    ends = np.quantile(data, [STRAYS, 1 - STRAYS], weights=counts, method="inverted_cdf")
    extremes = np.array([data.min(), data.max()])
    ends = np.where(np.abs(extremes - ends) > np.ptp(ends) / 2, ends, extremes)
    width, is_whole = np.ptp(ends) or 1.0, bool((data % 1 == 0).all())
    is_listed = x.range.discrete and width < layout.MAX_STEMS
    bins = int(np.clip(2 * fit.n**0.4, 8, MAX_BINS))
    step = 1 if is_listed else layout.step(width, bins, is_whole)
    edges = np.arange(ends[0] // step, ends[1] // step + 2) * step - 0.5 * is_whole
    heights = np.histogram(data, edges, weights=counts)[0] / fit.n / step
    over = edges[0] - step / 4, edges[-1] + step / 4
    bars = Series("band", "plain", "data", edges.repeat(2), np.r_[0, heights.repeat(2), 0])
    x_name, y_name = Writer(fit.model).plain(x.name), "share" if is_listed else "density"
    return bars, Chart(x_name, over, (), y_name=y_name, whole=x.range.discrete)


def _densities(fit: Fit, x: Variable, parts: tuple[Component, ...], point: Point) -> Chart:
    """Each component times its weight, and their sum, over the histogram."""
    (bars, frame), given = histogram(fit, x), {**fit.sample.known, **point}
    grid = np.linspace(*frame.over, 241)
    grid = np.unique(grid.round()) if x.range.discrete else grid
    whole = np.exp(log_density(fit.problem.model, given, {x.name: grid}))
    grid, whole = grid[whole > 0], whole[whole > 0]
    is_listed = x.range.discrete and len(grid) <= layout.MAX_STEMS
    series = [
        Series("line", *name, grid, np.exp(_log(part, {**given, x.name: grid}, len(grid))))
        for name, part in zip(named(fit, parts), parts, strict=True)
    ]
    series = as_stems(series, frame.over) if is_listed else series
    total = Series("dots" if is_listed else "line", "plain", "fitted model", grid, whole)
    return replace(frame, series=(bars, total, *series))


def _rows(fit: Fit, parts: tuple[Component, ...], point: Point) -> Chart:
    """The rows in the colour of their likeliest component, with its curve or its outline."""
    model, sample, plain = fit.problem.model, fit.sample, Writer(fit.model).plain
    logs = np.array([_log(part, {**sample.values, **point}, sample.rows) for part in parts])
    weights = np.exp(logs - np.logaddexp.reduce(logs)) * sample.frequencies
    numbers = {
        plain(x.name) + f"[{j + 1}]" * is_array(x.symbol): (x, column)
        for x in model.columns
        for j, column in enumerate(sample.columns[x.name].reshape(sample.rows, -1).T)
        if np.ptp(column) or x in model.observed
    }
    seen = {name: column for name, (x, column) in numbers.items() if x in model.observed}
    if len(numbers) == 1 or (len(seen) > 1 and all(x.range.discrete for x in model.observed)):
        means = weights @ np.transpose([*seen.values()]) / weights.sum(axis=1, keepdims=True)
        return _profiles(fit, parts, tuple(seen), means)
    x_name, y_name = list(seen)[:2] if len(seen) > 1 else (next(iter(numbers)), *seen)
    (across, x), (_, y) = numbers[x_name], numbers[y_name]
    shown, series = thinned(np.arange(sample.rows), MAX_DOTS), []
    for k, (role, label) in enumerate(named(fit, parts)):
        own = shown[logs.argmax(axis=0)[shown] == k]
        series.append(Series("dots", role, label, x[own], y[own]))
        if len(seen) > 1:
            series.append(Series("line", role, "", *_outline(np.array([x, y]), weights[k])))
        elif len(numbers) == 2 and not is_array(model.observed[0].symbol):
            rows = thinned(x.argsort(), 60)
            curve = component_means(model, sample, rows, parts[k], point)
            series.append(Series("line", role, "", x[rows], curve))
    return Chart(x_name, around(x), tuple(series), y_name=y_name, whole=across.range.discrete)


def _profiles(
    fit: Fit, parts: tuple[Component, ...], names: tuple[str, ...], means: Array
) -> Chart:
    """Each component's mean of each column, where the rows would fall on a few dots."""
    places, series = np.arange(1.0, len(names) + 1), []
    for (role, label), y in zip(named(fit, parts), means, strict=True):
        series += [Series("line", role, label, places, y), Series("dots", role, "", places, y)]
    return Chart("column", (0.5, len(names) + 0.5), tuple(series), y_name="mean", categories=names)


def _outline(table: Array, weights: Array) -> Array:
    """The ellipse two standard deviations from the weighted mean."""
    variances, axes = np.linalg.eigh(np.cov(table, aweights=weights + 1e-300, ddof=0))
    angles = np.linspace(0, 2 * np.pi, 73)
    circle = 2 * np.sqrt(np.abs(variances))[:, None] * [np.cos(angles), np.sin(angles)]
    return (table @ weights / weights.sum())[:, None] + axes @ circle


def around(x: Array) -> Span:
    return x.min() - np.ptp(x) / 20, x.max() + np.ptp(x) / 20


def own_rows(fit: Fit, latent: Variable, point: Point) -> tuple[Index, Array, Chart] | None:
    """The rows to show, in order; each one's own estimate of its latent; and an empty chart."""
    if (shrunk := _latent_means(fit, latent)) is None:
        return None
    rows = thinned(np.arange(len(shrunk)), MAX_DOTS // 2)
    own = own_estimates(fit.problem.model, fit.sample, rows, latent, point, shrunk[rows])
    if own is None:
        return None
    in_order = len(rows) <= IN_TABLE_ORDER
    order = np.arange(len(rows)) if in_order else np.lexsort((shrunk[rows], own))
    names = "row" if in_order else "rows, in ascending order", Writer(fit.model).plain(latent.name)
    frame = Chart(names[0], (0.5, len(rows) + 0.5), (), y_name=names[1], whole=True)
    return rows[order], own[order], frame


def _latent_means(fit: Fit, latent: Variable) -> Array | None:
    """Of the table's lines that are rows."""
    means = fit.latent_mean[latent.name]
    return None if means is None else np.asarray(means)[~np.isnan(means)]


def _shrinkage(fit: Fit, latent: Variable, point: Point) -> Chart | None:
    """Each row's own estimate of its latent, and the mean that it is shrunk to."""
    found, shrunk = own_rows(fit, latent, point), _latent_means(fit, latent)
    if found is None or shrunk is None:
        return None
    rows, own, frame = found
    x, centre = np.arange(1.0, len(rows) + 1), np.average(shrunk, weights=fit.sample.counts)
    series = (
        Series("line", "dashed", "mean of the shrunken", np.array(frame.over), np.full(2, centre)),
        Series("stems", "guide", "", x, shrunk[rows], own),
        Series("dots", "mle", "from its own row", x, own),
        Series("dots", "posterior", "shrunken", x, shrunk[rows]),
    )
    return replace(frame, series=series)
