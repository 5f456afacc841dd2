"""What a climb means that ends on no clear peak: a ridge, or a limit that is never reached.

Far out, rounding decides where a climb stops. So z is tethered to its start and the tether is
slackened by stages: on a ridge z comes to rest, and otherwise it keeps running.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from derivations.model.sample import Array
from derivations.numeric.density.surface import FIRST, Index, Mask
from derivations.numeric.optimise.maximum import BLUR
from derivations.numeric.optimise.newton import (
    RESOLVED,
    Climbs,
    Objective,
    climb,
    diagonal,
    is_peak,
    values_at,
)

UNSETTLED = "the search for the maximum did not settle"

# A tethered path: each stage slackens the tether a hundredfold.
TETHERS = 0.01 ** np.arange(0.5, 19)  # the last are for a covariate whose origin is far away
NEAR_TOP = 0.01  # the path is read from where it comes this close to the best value
RUNNING = 0.4  # the least ratio of two stages' moves; at a peak or a ridge it is 0.01
LIMIT_GAINS = (1e-3, 0.7)  # the ratio of two stages' gains; at a peak or a ridge it is 1e-4
MINOR = 0.02  # of the largest move: a coordinate that moves less is only making way

LEVEL = 1e-9  # the most by which values on a ridge differ, beyond their rounding
RIDGE_REACH = 1e3  # widths along a straight ridge
MOVES = 1e-4  # of the largest move along a ridge: a coordinate that moves less is not on it
FIRST_PULL = 1e-3  # the tether that draws z aside, before the weakest one lets it settle
SIDESTEP = 0.3  # widths by which a tether is moved, to see whether z follows
FOLLOWS = 0.1  # of that step; at a weak peak, z stays aside by a few times MINOR


@dataclass(frozen=True)
class Asymptote:
    """In a limit or unbounded growth, the coordinates of z that run off are infinite."""

    kind: Literal["ridge", "limit", "unbounded"]
    z: Array
    running: Mask  # the coordinates that run off
    ridge: Mask  # those that can change without loss
    path: Array  # the witness: finite values of z that are level, rise or grow


def _tethered(objective: Objective, origins: Array, tethers: Array) -> Objective:
    """Climb k is tethered to origin k."""
    held = tethers > 0

    def tethered(which: Index, z: Array) -> tuple[Array, Array]:
        values, noise = objective(which, z)
        return values - (z[..., held] - origins[which, None][..., held]) ** 2 @ tethers[held], noise

    return tethered


def straight_ridge(
    objective: Objective, end: Climbs, flat: Mask, centre: Array, scales: Array
) -> Asymptote | None:
    """If the flat axes stay level past the centre and far both ways, as with collinear columns."""
    axes = end.frame[0].T[flat.reshape(2, -1).any(axis=0)] / scales
    if not len(axes):
        return None
    axes /= np.abs(axes).max(axis=1, keepdims=True)
    offset = np.nan_to_num((centre - end.z[0]) / scales, posinf=0, neginf=0)
    nearest = end.z[0] + np.linalg.lstsq(axes.T, offset)[0] @ axes * scales
    ways = np.r_[_irregular(len(axes))[None] @ axes, axes] * scales
    moves = np.r_[ways, -ways] * np.array([1, RIDGE_REACH])[:, None, None]
    values, noise = objective(FIRST, (nearest + moves.reshape(-1, len(scales)))[None])
    if not (np.abs(values - end.value) < RIDGE_REACH * LEVEL + BLUR * end.noise).all():
        return None
    ridge = np.abs(axes).max(axis=0) > MOVES
    return Asymptote(
        "ridge", nearest, ridge & False, ridge, nearest + np.outer([-1, 0, 1], ways[0])
    )


def _irregular(count: int) -> Array:
    """Numbers near ±1 in no simple ratio, so that no ridge is at right angles to them."""
    return np.cos(np.arange(1, count + 1) ** 2) / 2 + np.resize([1.0, -1.0, -1.0], count)


def slackened(
    objective: Objective, origin: Array, scales: Array, free: Mask, end: Climbs
) -> Asymptote | Climbs | None:
    """What the tethered path does; `end` is that of a free climb. A peak is returned as a climb."""
    at = climb(objective, origin[None], diagonal(scales)[None][:, :, free], rounds=0)
    path, near_top = list[Array](), 0
    for tether in TETHERS:
        tethers = free * tether / scales**2
        at = climb(_tethered(objective, origin[None], tethers), at.z, at.frame)
        if at.is_narrow(RESOLVED)[0]:
            break
        path.append(at.z[0])
        if near_top or (tether < 0.01 and values_at(objective, at.z)[0] > end.value[0] - NEAR_TOP):
            near_top += 1
        if near_top < 3:
            continue
        # Rounding may be what stopped the last stage, and then the three before it tell more.
        is_lost = (
            at.noise[0] > LEVEL and np.ptp(values_at(objective, np.array(path[-3:]))) < NEAR_TOP
        )
        for last in map(np.array, [path[-4:-1]] * int(is_lost) + [path[-3:]]):
            moves = np.nan_to_num(np.diff(last, axis=0) / scales)
            earlier, later = np.abs(moves).max(axis=1)
            gains = np.diff(values_at(objective, last))
            if (
                later > RUNNING * earlier
                and LIMIT_GAINS[0] * gains[0] < gains[1] < LIMIT_GAINS[1] * gains[0]
            ):
                return _limit(objective, last, moves[1], at)
        if later < MINOR * max(earlier, NEAR_TOP):
            return _curved_ridge(objective, at, scales, tethers) or climb(objective, at.z, at.frame)
    return None


def _limit(objective: Objective, path: Array, move: Array, at: Climbs) -> Asymptote | Climbs:
    """A free climb goes on from the path, in case a low peak lies beyond."""
    beyond = climb(objective, at.z, at.frame, rounds=20)
    if is_peak(objective, beyond)[0]:
        return beyond
    running = np.abs(move) > MINOR * np.abs(move).max()
    return Asymptote(
        "limit", np.where(running, move * np.inf, path[-1]), running, running & False, path
    )


def _curved_ridge(
    objective: Objective, at: Climbs, scales: Array, tethers: Array
) -> Asymptote | None:
    """z follows a weak tether that is moved to either side, along a ridge; at a peak it stays."""
    origins = at.z + SIDESTEP * np.outer([-1, 1], _irregular(len(scales)) * scales * (tethers > 0))
    z, frames = at.z.repeat(2, axis=0), at.frame.repeat(2, axis=0)
    for tether in (FIRST_PULL / scales**2 * (tethers > 0), tethers):
        moved = climb(_tethered(objective, origins, tether), z, frames)
        origins = z = moved.z
        frames = moved.frame
    apart = np.abs(np.nan_to_num((z[1] - z[0]) / scales))
    ridge = apart > max(SIDESTEP / 100, apart.max() * 10 * MOVES)
    path, follows = np.array([z[0], at.z[0], z[1]]), apart.max() > FOLLOWS * SIDESTEP
    return Asymptote("ridge", at.z[0], ridge & False, ridge, path) if follows else None
