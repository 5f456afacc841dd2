"""What a climb means that ends on no clear peak: a ridge, a limit, or growth without one.

Far out, rounding decides where a climb stops. So z is tethered to its start and the tether is
slackened by stages: on a ridge or a weak peak z comes to rest, and otherwise it keeps running.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from derivations.model.sample import Array
from derivations.numeric.newton import Climbs, Objective, climb, diagonal
from derivations.numeric.outcomes import Inconclusive
from derivations.numeric.surface import FIRST, Index
from derivations.numeric.switches import EPSILON


@dataclass(frozen=True)
class Ending:
    """In a limit or unbounded growth, the coordinates that run off are infinite."""

    kind: Literal["peak", "ridge", "limit", "unbounded"]
    z: Array
    moving: Array  # the coordinates that run off, or that change along the ridge


def has_collapsed(objective: Objective, start: Array, is_log: Array, end: Climbs) -> bool:
    """Whether the climb went up without limit as some scale shrank, as at an exact fit.

    The sign is a steady gain with the log of that scale, well before rounding stops it.
    """
    z, free = end.z[0], np.abs(end.frame[0]).max(axis=1) > 0
    far = is_log & free & (np.abs(z - start) > 14)
    if not far.any():
        return bool(end.value[0] == np.inf)
    run = np.where(far, z - start, 0.0)
    lead = np.abs(run) == np.abs(run).max()
    # Scales that follow the lead are let go, or else, if they shrink on their own, held with it.
    for held in (lead, far):
        stages = z - run / np.abs(run).max() * np.array([[14], [10], [6]])
        scales = np.where(is_log, 0.01, 1e-4 * (np.abs(z) + np.abs(z - start)) + 1e-12)
        frame = diagonal(scales)[None][:, :, free & ~held].repeat(3, axis=0)
        gains = np.diff(np.r_[climb(objective, stages, frame).value, end.value]) / [4, 4, 6]
        if gains[1] > 0.1 and 0.7 < gains[1] / gains[0] < 1.4 and gains[2] > gains[1] / 4:
            return True
    return False


def is_needle(end: Climbs) -> bool:
    """Whether the peak is hardly wider than the rounding of its own place."""
    widths = np.abs(end.frame[0]).max(axis=1)
    return bool(((widths > 0) & (widths < 30 * EPSILON * np.abs(end.z[0]) + 1e-14)).any())


def ending(objective: Objective, origin: Array, scales: Array, free: Array, top: float) -> Ending:
    """`top` is the highest value that an untethered climb reached."""
    path = _slackened(objective, origin, scales, free, top)
    earlier, later = np.nan_to_num(np.diff(path, axis=0) / scales)
    ratio = np.abs(later).max() / max(np.abs(earlier).max(), 0.01)
    gains = np.diff(objective(FIRST, path[None])[0][0])
    # What is left to gain shrinks as the tether does on the way to a limit, and as its square else.
    if gains[1] > 1e-3 * gains[0] > 0 and ratio > 0.1:
        if ratio < 0.4:
            raise Inconclusive("the objective is too flat at its top to place the maximum")
        running = np.abs(later) > 0.02 * np.abs(later).max()
        limit = np.where(running, later * np.inf, path[-1])
        return Ending("unbounded" if gains[1] > max(gains[0] / 2, 0.1) else "limit", limit, running)
    elsewhere = origin + scales * free * np.cos(np.arange(1, len(origin) + 1) ** 2)
    other = _slackened(objective, elsewhere, scales, free, top)[-1]
    apart = np.abs(np.nan_to_num((other - path[-1]) / scales))
    return Ending("ridge" if apart.max() > 1e-3 else "peak", path[-1], apart > apart.max() / 100)


def _slackened(
    objective: Objective, origin: Array, scales: Array, free: Array, top: float
) -> Array:
    """The places of rest under three tethers, the first of which lets z come close to the top."""
    z, frame, path = origin[None], diagonal(scales)[None][:, :, free], []
    for tether in 0.01 ** np.arange(0.5, 12):

        def tethered(which: Index, points: Array, tether: float = tether) -> tuple[Array, Array]:
            values, noise = objective(which, points)
            return values - tether * (((points - origin) / scales)[..., free] ** 2).sum(-1), noise

        found = climb(tethered, z, frame)
        z, frame = found.z, found.frame
        if path or (tether < 0.01 and objective(FIRST, z[None])[0][0, 0] > top - 0.01):
            path.append(z[0])
        if path and not found.settled[0]:
            break
        if len(path) == 3:
            return np.array(path)
    raise Inconclusive("the search for the maximum did not settle")
