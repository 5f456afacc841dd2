"""Objectives that grow without limit towards an end or an edge, where no search would think to go.

A mixture's likelihood does so only with a component exactly on a row, as its width shrinks. That
of a t does so only if its degrees of freedom are few as well, and that of a log-normal, as its
threshold nears the least row, only if its spread is huge.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np

from derivations.formula.arrays import is_array
from derivations.formula.evaluate import evaluate
from derivations.formula.precise import Precise
from derivations.model.ranges import REALS
from derivations.model.sample import Array
from derivations.numeric.density.precise import DIGITS, MAX_ROWS
from derivations.numeric.density.surface import FIRST, HINTS, Surface
from derivations.numeric.optimise import witness
from derivations.numeric.optimise.coordinates import between
from derivations.numeric.optimise.maximum import Maximum
from derivations.numeric.outcomes import Inconclusive, Point
from derivations.numeric.points import sample_of, taken, thinned

# Distances from an end. Floats screen along either path, and mpmath decides along the far one.
FAR = np.array([1e-30, 1e-45, 1e-60])
WITHIN_ROUNDING = np.array([1e-4, 1e-6, 1e-8])  # for terms that cancel farther out
# Paths to an end that is not zero, in its roundings. Along the first the other rows change least;
# the second is for an end that is itself rounded.
NEAREST, NEAR = 2.0 ** np.array([12, 8, 4]), 2.0 ** np.array([24, 18, 12])
SCREENED_GROWTH = 1e-3  # in one stage of a path, for it to be put to mpmath
ROUNDINGS = 100  # of a value, that a gain may owe to them
ON_A_HINT = 1e-6  # relatively; as close as a search that was stopped by rounding comes
SHAPES = (-2.0, 0.5, 2.0)  # values at which a shape commonly makes a density infinite at an edge
EXTREMES = {1e-12: 0.0, 1e12: np.inf}  # values of a shape, and the limits that they stand for
LARGE = 1e4  # times its best value: a shape that is large, or a rate that the data still resolve
MAX_TRIED = 4  # corners that are put to mpmath
FEW_ROWS, FEW_HINTS = 100, 9
POLE = np.log(FAR[0] / FAR[1]) / 2  # what a row gains in a stage, as the variance about it shrinks
# Where a row's density is this much below its best, it holds a number more extreme than the path,
# such as exp(10000 x). A gain is then only a scale's catching up with that.
DEEPEST = -np.log(FAR[0])
MAY_GROW = "it seems to grow without limit closer to an edge than the data have digits for"


class _Corner(NamedTuple):
    place: Maximum
    move: int
    paths: Sequence[Sequence[Point]]  # two, if rounding cuts them short
    value: float  # at the last point that floats screened, and the gain on the way to it
    gain: float
    fading: float  # how much smaller than the gain before it that is, beyond rounding

    @property
    def is_extreme(self) -> bool:
        """Where rounding cuts a path short, one with an extreme shape is the surest to go on."""
        return bool(self.paths[1:] and self.place.tending[1:])

    def stages(self, best: float) -> float:
        return max(1, (best - self.value) / self.gain)

    def may_last(self, best: float) -> bool:
        """Whether floats leave it open that the growth goes on until it passes the best value."""
        return self.fading / self.gain * self.stages(best) < witness.DRIFT


def endless(surface: Surface, names: Sequence[str], best: Maximum, in_doubt: bool) -> list[Maximum]:
    """Tries each number's ends: from the best point, and from it with other unknowns moved.

    A move is onto a hint or some way off, which shows whether the growth is at one point only.
    If the best value is infinite, that is all that is asked, and it needs no more witnesses.
    """
    found = _corners(surface, names, best, FAR)
    for corner in _corners(surface, names, best, WITHIN_ROUNDING) if in_doubt else ():
        found += [corner] * bool(np.isnan(surface.log(corner.paths[0][-1])))
    if best.value == np.inf:
        return [corner.place for corner in found]
    deepest = min(best.value, 0) - DEEPEST * (surface.rows + 1)
    found = [c for c in found if c.paths[1:] or c.value > deepest]
    likeliest = [c for c in found if c.may_last(best.value) or c.paths[1:]]
    likeliest.sort(
        key=lambda c: (not c.may_last(best.value), not c.is_extreme, c.stages(best.value))
    )
    for corner in likeliest[:MAX_TRIED]:
        if any(witness.overtakes(surface, path, best.value) for path in corner.paths):
            return [corner.place, *(other.place for other in found)]
    for place, path in _with_a_row_on_the_curve(surface, names, best):
        if witness.overtakes(surface, path, best.value):
            return [place]
    cut_short = [c for c in found if c.paths[1:] and c.gain > witness.POLE]
    cut_short.sort(key=lambda corner: (not corner.is_extreme, abs(corner.fading) / corner.gain))
    if cut_short and witness.is_steady(surface, cut_short[0].paths[0]):
        raise Inconclusive(MAY_GROW)
    return []


def _corners(surface: Surface, names: Sequence[str], best: Maximum, small: Array) -> list[_Corner]:
    """Of a large table, only the moves that lead to growth on its subsample are tried."""
    numbers = [u for u in names if surface.is_number(u) and not surface.ranges[u].discrete]
    if not numbers:
        return []
    fewer = surface.coarse() if surface.coarse else surface
    close = ON_A_HINT if small is WITHIN_ROUNDING else ON_A_HINT**2
    near = {u: best.point[u] for u in names}
    near |= {u: _usable(surface, u, names, near[u], close) for u in numbers}
    hints = thinned(fewer.hints, HINTS if fewer.cost < FEW_ROWS else FEW_HINTS)
    moves: list[Point] = [{}]
    for u in numbers:
        others = [*hints, near[u] * 1.01 + 0.01, near[u] / 30, near[u] * LARGE]
        size = surface.typical.spread(u, 1) if surface.typical else 1
        others += SHAPES if 1 / LARGE**2 < size < LARGE**2 else ()  # a shape has no units
        moves += [{u: x} for x in others if x != near[u]]
    if small is FAR and best.value < np.inf:
        shapes = [{u: x} for u in numbers if surface.ranges[u] != REALS for x in EXTREMES]
        moves += [placed | shape for placed in _on_a_row(fewer, near) for shape in shapes]
    if surface.coarse:
        moves = [moves[k] for k in {c.move for c in _screened(fewer, numbers, near, moves, small)}]
    return _screened(surface, numbers, near, moves, small) if moves else []


def _on_a_row(surface: Surface, near: Point) -> list[dict[str, Any]]:
    """No move; and each location or intercept exactly on a row, with the slopes at zero."""
    found: list[dict[str, Any]] = [{}]
    if not (typical := surface.typical):
        return found
    row = sample_of(typical.sample, FIRST)
    real = [u for u in near if getattr(surface.ranges[u], "entries", surface.ranges[u]) == REALS]
    zeros = {u: np.zeros(np.shape(near[u])) for u in real}
    for unknown in (u for u in typical.model.unknowns if u.name in near):
        if not is_array(unknown.symbol):
            found += [zeros | {unknown.name: x} for x in typical.on_rows(unknown.name, row)]
        elif unknown.name in real:
            datum = row.columns[typical.model.observed[0].name].flat[0]
            found += [
                zeros | {unknown.name: datum * e[:, None]} for e in np.eye(len(zeros[unknown.name]))
            ]
    return found


def _with_a_row_on_the_curve(
    surface: Surface, names: Sequence[str], best: Maximum
) -> Iterator[tuple[Maximum, list[Point]]]:
    """Paths on which that row gains more than the others lose. Only mpmath can put it there."""
    if not (typical := surface.typical) or not (curve := typical.curve) or curve.weight is not None:
        return
    own, residual = curve.linear + curve.nonlinear, curve.response - curve.mean
    if typical.model.has_arrays or not {*own} < {*names} or not typical.model.covariates:
        return
    near = {u: _usable(surface, u, names, best.point[u], 0) for u in names}
    scales = [u for u in names if u not in own and not surface.ranges[u].discrete]
    shapes = [{}, *({u: x} for u in scales for x in EXTREMES)]
    misses = np.abs(evaluate(residual, {**typical.sample.values, **near})).ravel()
    for k in sorted(thinned(np.arange(len(misses)), MAX_ROWS), key=misses.item)[:FEW_HINTS]:
        row = {**typical.sample.known, **taken(typical.sample.columns, k), **near}
        if (root := _root(residual, row, own[0])) is not None:
            break
    else:
        return
    beside = near | {own[0]: float(root) * (1 + ON_A_HINT)}
    for name, shape, (way, end) in product(scales, shapes, ((FAR, 0.0), (1 / FAR, np.inf))):
        if name in shape or not np.ptp(surface.log(beside | shape | {name: way})) < POLE:
            continue
        path = [near | shape | {own[0]: root, name: x} for x in way]
        with mp.workdps(DIGITS[2]):
            first, _, last = (Precise(row | at).value(typical.model.likelihood) for at in path)
        if last > first * np.exp(POLE):
            limits = _limits(shape, scales) | {name: end}
            point = near | {own[0]: float(root)} | limits
            yield Maximum(point, np.inf, True, tending=tuple(limits)), path


def _root(formula: Any, values: Point, name: str) -> Any:
    starts = values[name], values[name] * (1 + ON_A_HINT)
    with suppress(ValueError, TypeError, ZeroDivisionError), mp.workdps(DIGITS[-1]):
        return mp.mpf(mp.findroot(lambda x: Precise({**values, name: x}).value(formula), starts))
    return None


def _screened(
    surface: Surface, numbers: Sequence[str], near: Point, moves: Sequence[Point], small: Array
) -> list[_Corner]:
    bases = {name: np.array([move.get(name, x) for move in moves]) for name, x in near.items()}
    found = []
    for name in numbers:
        if not len(kept := np.flatnonzero([name not in move for move in moves])):
            continue
        others = {key: values[kept] for key, values in bases.items() if key != name}
        end, inward = _ends(surface, name, others, len(kept))
        point = {key: values[:, None, None] for key, values in others.items()}
        x = _towards(end, inward, small, NEAREST if small is FAR else NEAR)
        values, noise = np.broadcast_arrays(*surface.log_and_noise(point | {name: x}), x)[:2]
        earlier, later = np.moveaxis(np.diff(values), -1, 0)
        fading = (earlier - later - ROUNDINGS * noise.max(axis=-1)) * (small is FAR)
        growing = (earlier > SCREENED_GROWTH) & (later > earlier / 2 + ROUNDINGS * noise[..., 2])
        # An extreme scale below the rounding of an edge would make any power law seem a pole there.
        is_plain = np.array([[not _limits(moves[k], numbers)] for k in kept.tolist()])
        is_exact = (np.isinf(end) | (end == 0))[..., 0]
        growing &= is_exact | (growing & is_plain).any(axis=0)
        for base, side in zip(*np.nonzero(growing & (earlier < np.inf)), strict=True):
            held, edge, move = taken(others, base), end[base, side], moves[kept[base]]
            limits = _limits(move, numbers)
            place = Maximum(held | limits | {name: edge[0]}, np.inf, True, tending=(name, *limits))
            ways = {tuple(_towards(edge, inward[side], FAR, r)): None for r in (NEAREST, NEAR)}
            paths = [[held | {name: x} for x in way] for way in ways]
            gains = values[base, side, -1], later[base, side], fading[base, side]
            found.append(_Corner(place, kept[base], paths, *gains))
    return found


def _limits(move: Point, numbers: Sequence[str]) -> dict[str, float]:
    """What the extreme shapes of a move stand for."""
    return {u: EXTREMES[float(x)] for u, x in move.items() if u in numbers and float(x) in EXTREMES}


def _ends(surface: Surface, name: str, others: Point, size: int) -> tuple[Array, Array]:
    """The two ends of the range and the outermost edges; and the way in from each."""
    ends = surface.ends(name, (), others, (size,))
    found = [ends.low, ends.high]
    if any(s.is_edge or s.kind != "kink" and s.rows for s in surface.deciding(name, ())):
        edges = surface.breaks(name, (), others, size)
        found += (
            [np.fmax.reduce(edges, axis=1), np.fmin.reduce(edges, axis=1)] if edges.size else []
        )
    return np.stack(found, axis=1)[:, :, None], np.resize([1, -1], len(found))[:, None]


def _towards(end: Array, inward: Array, small: Array, roundings: Array) -> Array:
    close = end + inward * np.maximum(small, np.spacing(np.abs(end)) * roundings)
    return np.where(np.isinf(end), -inward / small, close)


def _usable(surface: Surface, name: str, names: Sequence[str], x: float, close: float) -> float:
    """A number well inside its range if x is not finite, and a hint if x is all but one."""
    if not np.isfinite(x):
        ends = surface.ends(name, [u for u in names if u != name], {}, (1,))
        return float(between(np.zeros(1), ends.low, ends.high)[0])
    gaps = np.abs(surface.hints - x)
    return surface.hints[gaps.argmin()] if (gaps < close * abs(x) + 1e-30).any() else x
