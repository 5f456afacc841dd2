"""Many rows: search a subsample, and climb on all the rows only from the peaks found there."""

from collections.abc import Sequence

import numpy as np

from derivations.numeric.coordinates import Coordinates
from derivations.numeric.limits import is_needle
from derivations.numeric.newton import FEW_LENGTHS, climb, is_peak
from derivations.numeric.smooth import Survey, survey
from derivations.numeric.starts import swept
from derivations.numeric.surface import Surface


def clear_peaks(
    surface: Surface, names: Sequence[str], margin: float, volume: bool = False
) -> tuple[Coordinates, Survey] | None:
    """The peaks within a margin of the highest, unless some climb that high found no clear one.

    With `volume`, they are those of the density of the coordinates.
    """
    ranges = [surface.ranges[name] for name in names]
    if any(map(surface.has_kinks, names)) or any(
        r.discrete or getattr(r, "total", None) for r in ranges
    ):
        return None
    space = Coordinates(surface, names, {}, 1, volume)
    if coarse := surface.coarse and surface.coarse():
        # Peaks may change places by chance: a few standard errors of a difference between sums.
        found = clear_peaks(
            coarse, names, margin + 4 * surface.rows / np.sqrt(coarse.cost + 1), volume
        )
        if not found:
            return None
        start = found[1].climbs
        ends = climb(
            space.first_log,
            start.z,
            start.frame,
            FEW_LENGTHS,
            tolerance=3e-5 * surface.rows**0.5,
            rounds=20,
        )
        order = np.argsort(-np.fmax(ends.value, -np.inf))
        seen = Survey(
            start.z[order],
            ends[order],
            is_peak(space.first_log, order, ends[order]),
        )
    else:
        (z,), (scales,) = swept(space)
        seen = survey(space, z, scales)
    kept = seen.within(margin)
    if not (len(kept) and seen.peaked[kept].all()) or is_needle(seen.climbs, 30):
        return None
    return space, Survey(seen.starts[kept], seen.climbs[kept], seen.peaked[kept])
