"""The maximum over several continuous unknowns in which the objective is smooth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from derivations.model.sample import Array
from derivations.numeric.coordinates import Coordinates
from derivations.numeric.newton import Climbs, Objective, climb, is_peak, polished
from derivations.numeric.outcomes import Point, Summit
from derivations.numeric.peaks import known_or_lowest
from derivations.numeric.starts import scattered, swept
from derivations.numeric.surface import Index, Surface
from derivations.numeric.switches import EPSILON

STARTS = 9


def on_first_line(space: Coordinates) -> Objective:
    return lambda which, z: space.log(0 * which, z)


def diagonal(scales: Array) -> Array:
    return scales[..., None] * np.eye(scales.shape[-1])


def highest_points(
    surface: Surface, names: Sequence[str], given: Point, size: int
) -> tuple[Array, Point]:
    """For each given point, the value and the point that one climb reaches."""
    space = Coordinates(surface, names, given, size)
    z, scales = swept(space)
    found = climb(space.log, z, diagonal(scales), rounds=50)
    point = space.point(np.arange(size), found.z[:, None])
    return found.value, {name: point[name][:, 0] for name in names}


@dataclass(frozen=True)
class Survey:
    """Where climbs from several starts ended, highest first, and which ended on a true peak."""

    space: Coordinates
    start: Array
    scales: Array
    climbs: Climbs
    peaked: Array

    def within(self, margin: float) -> Index:
        """The distinct ends that are no more than a margin, and rounding, below the highest."""
        found, kept = self.climbs, []
        slack = margin + 64 * (found.noise[0] + EPSILON) + 1e-11
        for k in np.flatnonzero(found.value >= found.value[0] - slack):
            apart = (np.linalg.lstsq(found.frame[j], found.z[k] - found.z[j])[0] for j in kept)
            if all(np.abs(steps).max() > 0.01 for steps in apart):
                kept.append(k)
        return np.array(kept, np.intp)

    def summits(self) -> list[Summit] | None:
        """The tied peaks, unless the highest climb, or one as high, found none."""
        tied = self.within(0.0)
        if not (len(tied) and self.peaked[tied].all()):
            return None
        places = polished(on_first_line(self.space), tied, self.climbs[tied])
        return [Summit(self.space.single(z), float(self.climbs.value[0])) for z in places]


def survey(surface: Surface, names: Sequence[str], given: Point) -> Survey:
    space = Coordinates(surface, names, given, 1)
    z, scales = swept(space)
    starts = scattered(space, z, scales, STARTS)
    objective = on_first_line(space)
    found = climb(objective, starts, diagonal(scales).repeat(len(starts), axis=0))
    found = found[np.argsort(-known_or_lowest(found.value))]
    return Survey(space, z[0], scales[0], found, is_peak(objective, np.arange(len(starts)), found))


def has_collapsed(space: Coordinates, start: Array, end: Climbs, peaked: bool) -> bool:
    """Whether the climb went up without limit as some scale shrank, as at an exact fit.

    Rounding stops such a climb, so the sign is a steady gain with the log of that scale.
    """
    z, free = end.z[0], np.abs(end.frame[0]).max(axis=1) > 0
    widths = np.abs(end.frame[0]).max(axis=1)
    if (
        peaked
        and (widths > 1e4 * EPSILON * np.abs(z))[free].all()
        and widths[free].min(initial=1) > 1e-14
    ):
        return False
    is_log = space.is_log(start[None])
    far = is_log & free & (np.abs(z - start) > 14)
    if not far.any():
        return bool(end.value[0] == np.inf)
    stages = np.where(far, start + np.sign(z - start) * np.array([[6], [10], [14]]), z)
    scales = np.where(is_log, 0.1, 1e-3 * np.abs(z) + 1e-3 * np.abs(z - start) + 1e-12)
    frame = diagonal(scales)[None][:, :, free & ~far].repeat(3, axis=0)
    earlier, later = np.diff(climb(on_first_line(space), stages, frame).value)
    return bool(later > max(0.5, earlier / 2))
