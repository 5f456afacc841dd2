"""Starts for a curve, from least squares by variable projection.

For given nonlinear unknowns the linear ones are solved for, within their ranges. That leaves a
search in few dimensions, by Levenberg and Marquardt's method, whose steps cost little.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from derivations.formula.evaluate import compiled
from derivations.model.sample import Array, Sample
from derivations.numeric import work
from derivations.numeric.density.curves import Curve
from derivations.numeric.density.surface import FIRST, Index, Mask
from derivations.numeric.density.switches import EPSILON
from derivations.numeric.optimise.coordinates import unbounded
from derivations.numeric.optimise.newton import Climbs, Race, diagonal, values_at
from derivations.numeric.optimise.peaks import known_or_lowest
from derivations.numeric.optimise.restarts import Survey, restarted
from derivations.numeric.optimise.starts import Starts
from derivations.numeric.points import sample_of

MAX_ROWS = 600  # that are searched; the best fits are then finished on all of them
NUMBERS_AT_ONCE = 2**15  # rows times points, so that the temporaries stay in the cache
DRAWS, STARTS, REACH = 1_500, 24, 2.5  # at first; a restart has twice as many
FAINT_DRAWS, FAINT_STARTS = 100, 6  # on all the rows, if a subsample has no clear best fit
KEPT, MARGIN = 4, 30.0  # lower minima, and how much lower in log-likelihood, are starts too
ROUNDS = 80
RIDGE = 1e-14  # on unit columns; keeps a basis that is not independent from dividing by zero
SINGULAR = 1e-14  # the least curvature, among unit columns, of a minimum that is no ridge
DAMPINGS = np.array([1e-3, 0.1, 10.0])  # multiples of the last good damping to try
FIRST_DAMPING, AFTER_A_LOSS, STUCK = (
    0.01,
    1e4,
    1e6,
)  # the second multiplies it; the last is its most
SETTLED = 1e-8  # a gain in log-likelihood
DIFFERENCE = 1e-7  # of a coordinate's size: the step for a slope
MAX_LOG_STEP = 3.0
INSIDE = 1e-3  # of its typical size: how far from the end of its range an unknown starts
OUTLIERS = 12  # the rows, farthest from the best curve, at which a narrow feature is tried
NARROWINGS = (-6.0, -4.0, -2.0, 2.0, 4.0, 6.0)  # of one log coordinate, which may be its width


def curve_starts(starts: Starts) -> tuple[Array, Mask, bool]:
    """z at the best minima; the coordinates that the curve sets; and whether restarts ran dry."""
    typical = starts.space.surface.typical
    assert typical and typical.curve
    whole = Projection(starts, typical.curve, typical.sample)
    if not whole.curve.nonlinear:
        return whole.completed(starts.centre), whole.own, True
    seen, dry = whole.searched()
    return whole.completed(_best(seen, KEPT)), whole.own, dry


def _best(seen: Survey, more: int) -> Array:
    """The best fit, whatever it is; the best minima; and some lower ones."""
    minima = seen.peaks(MARGIN)[: len(seen.peaks()) + more]
    return seen.climbs.z[np.union1d(minima, [0]).astype(int)]


@dataclass(frozen=True)
class Projection:
    """The fit of a curve to some rows, as a function of the coordinates that are not linear."""

    starts: Starts
    curve: Curve
    sample: Sample

    def _mask(self, names: tuple[str, ...]) -> Mask:
        return self.starts.space.coordinates_of(names)

    @cached_property
    def own(self) -> Mask:
        return self._mask(self.curve.linear + self.curve.nonlinear)

    @cached_property
    def searching(self) -> Mask:
        return self._mask(self.curve.nonlinear)

    @cached_property
    def _axes(self) -> Array:
        return np.eye(len(self.searching))[self.searching]

    @cached_property
    def _roots(self) -> Array:
        """Of the rows' weights."""
        weight = (
            1.0 if self.curve.weight is None else compiled(self.curve.weight)(self.sample.values)
        )
        return np.sqrt(weight * self.sample.frequencies)

    @cached_property
    def _is_weighted(self) -> bool:
        return bool((self._roots != 1).any())

    @cached_property
    def _response(self) -> Array:
        return np.asarray(compiled(self.curve.response)(self.sample.values), float)

    @cached_property
    def _rounding(self) -> float:
        """The length of the residuals of an exact fit."""
        weighted = self._response * self._roots
        return float(EPSILON * np.sqrt(_dots(weighted, weighted)))

    def _solved(self, z: Array) -> tuple[Array, Array]:
        """The linear unknowns and the residuals, for each z; NaN where there is no curve."""
        space, curve, shape = self.starts.space, self.curve, (len(z), self.sample.rows)
        work.charge(len(z) * self.sample.rows * (1 + len(curve.linear)) / 2)
        point = space.point(FIRST, z[None])
        values = {**self.sample.values, **{name: point[name].T for name in curve.nonlinear}}
        parts = [compiled(member)(values) for member in curve.basis]
        parts.append(self._response - compiled(curve.offset)(values))
        *basis, target = (
            np.broadcast_to(part * self._roots if self._is_weighted else part, shape)
            for part in parts
        )
        low, high = np.empty((2, len(basis), len(z)))
        for j, name in enumerate(curve.linear):
            low[j], high[j] = space.limits(space.block(name), FIRST, point, (1, len(z)))
        solution = _bounded(basis, target, low, high)
        return solution, _less(target, solution, basis)

    def _in_parts(self, z: Array) -> Iterator[Array]:
        flat, step = z.reshape(-1, z.shape[-1]), max(1, NUMBERS_AT_ONCE // self.sample.rows)
        return (self._solved(flat[i : i + step])[1] for i in range(0, len(flat), step))

    def _residuals(self, z: Array) -> Array:
        return np.concatenate([*self._in_parts(z)]).reshape(*z.shape[:-1], -1)

    def _log(self, residuals: Array) -> Array:
        """A Normal log-likelihood with the variance profiled out."""
        squares = _dots(residuals, residuals) + self._rounding**2
        return known_or_lowest(-self.sample.n / 2 * np.log(squares))

    def objective(self, which: Index, z: Array) -> tuple[Array, Array]:
        values = np.concatenate([*map(self._log, self._in_parts(z))]).reshape(z.shape[:-1])
        return values, np.zeros(values.shape)

    def completed(self, z: Array) -> Array:
        """With the linear unknowns set. One at an end of its range goes a little way inside."""
        space, z, solution = self.starts.space, z.copy(), self._solved(z)[0]
        assert (typical := space.surface.typical)
        for j, name in enumerate(self.curve.linear):
            block, shape = space.block(name), (1, len(z))
            low, high = space.limits(block, FIRST, space.point(FIRST, z[None]), shape)
            x, size = solution[None, j], typical.sizes[name][0] if name in typical.sizes else 1.0
            inside = INSIDE * np.minimum(size, high - low)
            x = np.where(x <= low, low + inside, np.where(x >= high, high - inside, x))
            z[:, block.place.start] = unbounded(x, low, high)[0]
        return z[np.isfinite(z).all(axis=1)]

    def searched(self) -> tuple[Survey, bool]:
        """The minima, and whether restarts ran dry."""
        if self.sample.rows > MAX_ROWS:
            return self._from_subsample()
        first = self._descended(np.r_[self.starts.centre, self._scattered(1)])
        reflections = partial(self.starts.reflections, chosen=self.searching)
        scattered = partial(self._scattered, 2)
        return restarted(first, self._descended, self._rivals, reflections, scattered)

    def _from_subsample(self) -> tuple[Survey, bool]:
        """A narrow feature may lie between its rows, and a faint one be lost in its noise."""
        starts = self.starts
        chosen = np.sort(starts.rng.choice(self.sample.rows, MAX_ROWS, replace=False))
        fewer, dry = replace(self, sample=sample_of(self.sample, chosen)).searched()
        seen = self._descended(_best(fewer, 2))
        is_faint = len(fewer.peaks(MARGIN)) > len(fewer.peaks()) or not fewer.is_clear()
        best, value = seen.climbs.z[0], seen.climbs.value[0]
        tried = self._at_outliers(best, value)
        if is_faint:
            drawn = starts.scattered(self.objective, FAINT_STARTS, FAINT_DRAWS, REACH)
            tried = np.r_[tried, starts.rivals(self.objective, best, self.searching), drawn]
        return (seen + self._descended(tried, seen) if len(tried) else seen), dry

    def _scattered(self, multiple: int) -> Array:
        return self.starts.scattered(self.objective, multiple * STARTS, multiple * DRAWS, REACH)

    def _rivals(self, z: Array) -> Array:
        return np.r_[self.starts.rivals(self.objective, z, self.searching), self._at_outliers(z)]

    def _at_outliers(self, z: Array, above: float = -np.inf) -> Array:
        """The best ways to put a location on a row that the curve misses, with any width."""
        space, typical = self.starts.space, self.starts.space.surface.typical
        assert typical
        worst = np.argsort(-np.abs(np.nan_to_num(self._residuals(z))))[:OUTLIERS]
        logs = np.eye(len(z))[self.searching & self.starts.is_log]
        bases = np.concatenate([z[None], *(z + shift * logs for shift in NARROWINGS)])
        found = [bases[:0]]
        for name in self.curve.nonlinear:
            block = space.block(name)
            places = space.of_numbers(
                block, z[None], typical.on_rows(name, sample_of(self.sample, worst))
            )
            for place in places[np.isfinite(places)]:
                found.append(bases.copy())
                found[-1][:, block.place] = place
        if not len(tried := np.concatenate(found)):
            return tried
        values = values_at(self.objective, tried)
        best = np.argsort(-values)[:KEPT]
        return tried[best[values[best] > above]]

    def _descended(self, start: Array, seen: Survey | None = None) -> Survey:
        z, columns = start.copy(), np.flatnonzero(self.searching)
        residuals = self._residuals(z) if len(z) else np.empty((0, self.sample.rows))
        value, damping = self._log(residuals), np.full(len(z), FIRST_DAMPING)
        settled, widths = np.zeros(len(z), bool), np.ones((len(z), len(columns)))
        race = Race(len(z), MARGIN, seen.climbs.value[0] if seen else -np.inf)
        active = np.flatnonzero(np.isfinite(value))
        for _ in range(ROUNDS):
            if not len(active):
                break
            steps, widths[active] = self._steps(z[active], residuals[active], damping[active])
            tried = z[active, None] + steps @ self._axes
            found = self._residuals(tried)
            values = self._log(found)
            best = (np.arange(len(active)), values.argmax(axis=1))
            gain = values[best] - value[active]
            moved, chosen = active[gain > 0], (best[0][gain > 0], best[1][gain > 0])
            z[moved], residuals[moved], value[moved] = tried[chosen], found[chosen], values[chosen]
            damping[active] *= np.where(gain > 0, DAMPINGS[best[1]], AFTER_A_LOSS)
            damping[active] = np.maximum(damping[active], RIDGE**2)
            settled[active] = (np.abs(gain) < SETTLED) | (damping[active] > STUCK)
            active = active[~settled[active] & ~race.is_lost(active, value, settled, gain)]
        frames = self._axes.T @ diagonal(np.minimum(widths, 1e150))
        duals = self._axes.T @ diagonal(1 / widths)
        noise = self._rounding / np.fmax(np.linalg.norm(residuals, axis=1), self._rounding)
        ends = Climbs(z, frames, duals, value, np.nan_to_num(noise * self.sample.n**0.5), settled)
        is_isolated = (widths < np.inf).all(axis=1) & (self.sample.rows > self.own.sum())
        return Survey.of(start, ends, np.isfinite(value) & is_isolated)

    def _steps(self, z: Array, residuals: Array, damping: Array) -> tuple[Array, Array]:
        """A step for each damping; and the standard errors of the coordinates."""
        starts, here = self.starts, z[:, self.searching]
        is_log, sizes = starts.is_log[self.searching], starts.sizes.min(axis=0)[self.searching]
        scale = np.where(is_log | starts.located[self.searching], sizes, abs(here) + 1e-3 * sizes)
        h = (here + np.maximum(DIFFERENCE * scale, 64 * EPSILON * np.abs(here))) - here
        moves = self._residuals(z[:, None] + h[:, :, None] * self._axes) - residuals[:, None]
        moves[~np.isfinite(_dots(moves, moves))] = 0
        products = _dots(moves[:, :, None], moves[:, None])
        norms = np.sqrt(np.einsum("sjj->sj", products)).clip(1e-150)
        bends, axes = np.linalg.eigh(products / norms[:, :, None] / norms[:, None])
        bends, lengths = np.maximum(bends, EPSILON), norms / h
        downhill = -(_dots(moves, residuals[:, None]) / norms)[:, None] @ axes
        steps = downhill / (bends[:, None] + (damping[:, None] * DAMPINGS)[:, :, None])
        steps = steps @ axes.swapaxes(1, 2) / lengths[:, None]
        steps = np.where(is_log, steps.clip(-MAX_LOG_STEP, MAX_LOG_STEP), steps)
        noise = np.sqrt(_dots(residuals, residuals) / self.sample.n)[:, None]
        errors = noise * np.sqrt((axes**2 / bends[:, None]).sum(axis=2)) / lengths
        return steps, np.where(bends[:, :1] > SINGULAR, np.maximum(10 * errors, h), np.inf)


def _bounded(basis: list[Array], target: Array, low: Array, high: Array) -> Array:
    """Least squares for a batch. What leaves its range is held at the end, and the rest refit."""
    solution, held = _unbounded(basis, target), np.zeros(low.shape, bool)
    while (strays := (solution < low) | (solution > high)).any():
        solution, held = solution.clip(low, high), held | strays
        if (again := strays.any(axis=0) & ~held.all(axis=0)).any():
            fixed, members = (held * solution)[:, again], [member[again] for member in basis]
            free = [m * ~own[again, None] for m, own in zip(members, held, strict=True)]
            solution[:, again] = fixed + _unbounded(free, _less(target[again], fixed, members))
    return solution


def _dots(first: Array, second: Array) -> Array:
    """Along the last axis. For long rows `np.vecdot` wakes threads, which then spin idly."""
    return np.einsum("...r,...r->...", first, second)


def _unbounded(basis: list[Array], target: Array) -> Array:
    """By the modified method of Gram and Schmidt, which keeps the digits that QR does."""
    count, columns = len(basis), [*basis, target]
    upper = np.zeros((count, count + 1, len(target)))
    for j, member in enumerate(basis):
        size = _dots(member, member)
        square = _dots(columns[j], columns[j]) + RIDGE**2 * size if j else size
        for k in range(j + 1, count + 1):
            upper[j, k] = _dots(columns[j], columns[k]) / np.where(square == 0, 1, square)
            if j + 1 < count:
                columns[k] = columns[k] - upper[j, k, :, None] * columns[j]
    solution = upper[:, count]
    for j in reversed(range(count - 1)):
        solution[j] -= (upper[j, j + 1 : count] * solution[j + 1 :]).sum(axis=0)
    return solution


def _less(target: Array, coefficients: Array, basis: list[Array]) -> Array:
    for coefficient, member in zip(coefficients, basis, strict=True):
        target = target - coefficient[:, None] * member
    return target
