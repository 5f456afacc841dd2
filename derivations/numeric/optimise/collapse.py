"""Growth without limit as some scale shrinks, as at an exact fit.

A climb follows it until rounding takes over. From there a straight ray in the logs of the scales
shows the same gain for each step, all the way down to the rounding of the data.
"""

from itertools import combinations

import numpy as np

from derivations.model.sample import Array
from derivations.numeric.density.precise import in_mpmath
from derivations.numeric.density.surface import FIRST, HINTS, Index, Mask
from derivations.numeric.density.switches import EPSILON
from derivations.numeric.optimise.asymptotes import Asymptote
from derivations.numeric.optimise.coordinates import Coordinates
from derivations.numeric.optimise.newton import CAREFUL, RESOLVED, climb, diagonal, is_peak
from derivations.numeric.optimise.peaks import known_or_lowest
from derivations.numeric.optimise.starts import Starts

STEP = 3.0  # of the logs
RAY = STEP * np.arange(-12, 25)  # it ends where a variance is far below the rounding of any datum
SHORT_RAY = 2 * STEP * np.arange(-2, 7)  # for mpmath
LEAST_RATE = 0.02  # of gain for each unit of the logs; one row of a Normal gives 0.5
STEADY = 0.8  # the least ratio of two gains, either way round
MOVED = 0.4  # of the longest move of a log: those that moved less are not running with it
MAX_PAIRED = 4  # logs, of which every pair is tried as a direction
MAX_NOISE = 1e-4  # rounding error of a value, beyond which floats do not show a gain
SMALL = 3 * STEP  # past its typical size; a scale also gains steadily on its way in from far out
SHRUNK = 0.5  # of its width at the start; an unknown that stays wider may have any value
MAX_CORRECTIONS = 3


def collapse(starts: Starts, start: Array, z: Array, free: Mask) -> Asymptote | None:
    """From the end z of a climb; None if the gains die out."""
    space, ray, endless = starts.space, RAY, list[Array]()
    ways = _directions(free & starts.is_log, np.nan_to_num(z - start))
    has_matrix = any(block.kind == "matrix" for block in space.blocks)
    for _ in range(MAX_CORRECTIONS + 1 if len(ways) else 0):
        travelled = ways @ np.nan_to_num(z - starts.swept[0][0]) / np.abs(ways).sum(axis=1)
        overshoot = np.maximum(travelled + RAY[0], 0)[:, None] * (ray is RAY)
        rays = z + (ray - overshoot)[:, :, None] * ways[:, None]
        values, noise = space.first_log(FIRST.repeat(len(ways)), rays)
        lasts = _last_steady(np.where(noise < MAX_NOISE, values, np.nan), ray[1] - ray[0])
        if not lasts.any():
            break
        endless = endless or [*rays[lasts + 1 == len(ray), -3:]]
        best = np.where(lasts, values[np.arange(len(ways)), lasts], -np.inf).argmax()
        ways, path, last = ways[[best]], rays[best], lasts[best]
        values, noise = values[best], noise[best]
        if last + 1 == len(ray):  # mpmath may see a residual where floats see none
            nudged = path * np.where(ways[0] == 0, 1 + RESOLVED * EPSILON, 1)
            last = _last_steady(space.first_log(FIRST, nudged[None])[0], ray[1] - ray[0])[0] or last
            return _asymptote(starts, path[last - 2 : last + 1], free)
        beyond = min(last + 2, len(ray) - 1)
        is_noisy = not (noise[last + 1] < MAX_NOISE and values[last + 1] == values[last + 1])
        expected = values[last] + (beyond - last) * (values[last] - values[last - 1])
        is_rounded = (is_noisy and has_matrix) or _is_rounding(space, path[beyond], expected)
        if is_rounded and (found := _asymptote(starts, path[last - 2 : last + 1], free)):
            return found
        if is_rounded or has_matrix and ways[0][starts.is_log].all():  # a matrix of any shape
            # Drifting far along a ridge brings on rounding early, so the rest start afresh.
            path[last] = np.where(free & (ways[0] == 0), start, path[last])
        if is_noisy and len(space.surface.hints) >= HINTS:  # too many distinct rows for mpmath
            return None
        if is_noisy and ray is RAY:  # terms cancel, so mpmath goes on
            space, ray = (
                Coordinates(in_mpmath(space.surface), space.names, space.given, 1),
                SHORT_RAY,
            )
        held = starts.is_log if has_matrix else np.arange(len(z)) == np.abs(ways[0]).argmax()
        z = _corrected(space, starts, path[last], free & ~held)
    # The highest ray may only have led back to another unknown's peak.
    return next(filter(None, (_asymptote(starts, path, free) for path in endless)), None)


def _directions(logs: Mask, moves: Array) -> Array:
    """The logs that moved most, together; each alone; and each two, if they are few."""
    axes = np.eye(len(logs))[logs]
    far = logs & (np.abs(moves) > MOVED * np.abs(moves[logs]).max(initial=0))
    pairs = combinations(axes, 2) if len(axes) <= MAX_PAIRED else ()
    ways = [*axes, *(first + sign * second for first, second in pairs for sign in (1, -1))]
    return np.array([np.sign(moves) * far] * bool(far.any()) + ways + [-way for way in ways])


def _last_steady(values: Array, step: float) -> Index:
    """For each ray, the last point that ends two equal gains; 0 if none does."""
    gains = np.diff(values)
    ratios = gains[:, 1:] / gains[:, :-1]
    steady = (gains[:, 1:] > LEAST_RATE * step) & (ratios > STEADY) & (ratios < 1 / STEADY)
    return np.where(steady, np.arange(2, values.shape[1]), 0).max(axis=1)


def _is_rounding(space: Coordinates, z: Array, expected: float) -> bool:
    """Whether a few roundings of an unknown change the value about as much as it falls short."""
    point = {name: np.asarray(x) for name, x in (space.whole(z) | space.single(z)).items()}
    nudged: list[dict[str, Array]] = [{}]
    nudged += [
        {name: point[name] * (1 + sign * RESOLVED * EPSILON * unit.reshape(point[name].shape))}
        for name in space.names
        for unit in np.eye(point[name].size)
        for sign in (1, -1)
    ]
    batch = {name: np.array([moved.get(name, x) for moved in nudged]) for name, x in point.items()}
    here, *others = known_or_lowest(space.surface.log(batch) + np.zeros(len(nudged)))
    if here == -np.inf:
        return bool(max(others) > here)
    changes = np.abs(np.array(others) - here)
    return bool(changes[np.isfinite(changes)].max(initial=0) > (expected - here) / 2)


def _corrected(space: Coordinates, starts: Starts, z: Array, others: Mask) -> Array:
    """The best z with the scale held, or with all the pivots of a matrix."""
    frame = diagonal(starts.widths(FIRST, z[None]))[:, :, others]
    lengths = CAREFUL if space is starts.space else CAREFUL[:1]
    return climb(space.first_log, z[None], frame, lengths, rounds=12).z[0]


def _asymptote(starts: Starts, path: Array, free: Mask) -> Asymptote | None:
    move = np.nan_to_num(path[-1] - path[-2])
    running = move != 0
    beyond = np.sign(move) * (path[-1] - np.r_[starts.centre, starts.swept[0]])
    if not beyond[:, running].min(axis=1).max() > SMALL:
        return None
    rest = free & ~running
    ridge = rest & (not _is_pinned_down(starts, path[-1], np.sign(move), rest))
    return Asymptote("unbounded", np.where(running, move * np.inf, path[-1]), running, ridge, path)


def _is_pinned_down(starts: Starts, z: Array, way: Array, free: Mask) -> bool:
    """Whether the free coordinates have a peak that narrows with the scale, short of rounding."""
    if not free.any():
        return True
    travelled = np.abs(z - starts.centre[0])[way != 0].max()
    z, objective = z - max(7 * STEP, travelled - 5 * STEP) * way, starts.space.first_log
    frame = diagonal(starts.widths(FIRST, z[None]))[:, :, free]
    found = climb(objective, z[None], frame, tolerance=0.01, rounds=5)
    stayed = np.abs(found.z[0] - z)[free] < 0.01 * found.widths[0][free]
    shrunk = found.widths[0][free] < SHRUNK * starts.swept[1][0][free]
    return bool((stayed & shrunk).all() and is_peak(objective, found)[0])
