"""A change of variable that runs from a peak to an end of its range.

With w = scale·sinh z and D the distance to the end, the distance from the peak is w/(1 + w/D).
So z is linear near the peak, and the log of the distance far out or close to a finite end, where
power laws become exponentials.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from derivations.model.sample import Array
from derivations.numeric.peaks import Peaks
from derivations.numeric.surface import Index, Line


@dataclass(frozen=True)
class Rays:
    """The fields but `line` are columns, to meet a row of z for each ray."""

    line: Index
    centre: Array
    end: Array
    scale: Array

    def __getitem__(self, which: Any) -> "Rays":
        return Rays(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def direction(self) -> Array:
        return np.sign(self.end - self.centre)

    @property
    def length(self) -> Array:
        return np.abs(self.end - self.centre)

    def at(self, z: Array) -> tuple[Array, Array, Array]:
        """x as the nearer of centre and end plus an offset, which keeps its digits; and |dx/dz|."""
        grown = np.exp(z) / 2  # one exp is several times quicker than a sinh and a cosh
        length, w = self.length, self.scale * (grown - 0.25 / grown)
        shrink = 1 / (1 + w / length)
        early = w < length
        offset = self.direction * shrink * np.where(early, w, -length)
        return (
            np.where(early, self.centre, self.end),
            offset,
            (2 * self.scale * grown - w) * shrink**2,
        )

    def z_of(self, x: Array) -> Array:
        """NaN or negative off the ray."""
        left = np.where(self.length < np.inf, (self.end - x) / (self.end - self.centre), 1.0)
        w = np.where(left > 0, self.direction * (x - self.centre) / left, np.nan)
        return np.arcsinh(w / self.scale)

    def reach(self, limit: float) -> Array:
        """The last z: the limit, or where x comes within rounding of the end."""
        length, closest = self.length, np.abs(self.end) * 2.0**-50
        w = np.where(length < np.inf, length * (length / closest - 1), np.inf)
        return np.clip(np.arcsinh(w / self.scale), 1e-3, limit)


def rays_from(line: Line, found: Peaks, nodes: Array, values: Array) -> Rays:
    """Two rays from each peak, which between them cover the lines that have any finite value.

    A line without a peak has its rays start from its middle node.
    """
    which, x, heights = found.line[found.inner], found.x[found.inner], found.values[found.inner]
    centre, fall = x[:, 1], np.clip(heights[:, 1:2] - heights[:, ::2], 0.25, 4)
    scale = np.fmax.reduce(np.abs(x[:, ::2] - x[:, 1:2]) / np.sqrt(2 * fall), axis=1)
    finite = np.isfinite(values)
    bare: Any = finite.any(axis=1)
    bare[which] = False
    if bare.any():
        count = finite[bare].cumsum(axis=1)
        middle = nodes[bare, (2 * count >= count[:, -1:]).argmax(axis=1)]
        which, centre = np.r_[which, np.flatnonzero(bare)], np.r_[centre, middle]
        scale = np.r_[scale, np.maximum(np.abs(middle), 1)]
    if len(which) > 1:
        order = np.lexsort((centre, which))
        which, centre, scale = which[order], centre[order], scale[order]
    low, high = line.ends.low[which], line.ends.high[which]
    scale = np.minimum(scale, 2 * np.minimum(centre - low, high - centre))
    shared = np.flatnonzero(which[1:] == which[:-1])
    high[shared] = low[shared + 1] = (centre[shared] + centre[shared + 1]) / 2
    end, centre = np.stack([low, high], axis=1).reshape(-1, 1), centre.repeat(2)[:, None]
    rays = Rays(
        which.repeat(2), centre, end, np.minimum(scale.repeat(2)[:, None], abs(end - centre))
    )
    return rays[rays.scale[:, 0] > 0]
