"""The maximum when some unknown is a vector or a matrix.

Newton's method runs on the free coordinates. One is held while the objective is highest with it
at an end of its range or at the kink of an L1 prior, and let go as soon as it is not.
"""

from collections.abc import Sequence

import numpy as np

from derivations.model.sample import Array
from derivations.numeric.coordinates import Coordinates
from derivations.numeric.newton import Climbs, Objective, climb, is_peak, polished
from derivations.numeric.outcomes import Inconclusive, Point, Summit
from derivations.numeric.peaks import known_or_lowest
from derivations.numeric.smooth import diagonal, has_collapsed, on_first_line
from derivations.numeric.starts import swept
from derivations.numeric.surface import Index, Surface

FIRST = np.zeros(1, np.intp)
_RELEASES = np.outer([1, -1], 10.0 ** np.arange(-8, 2)).ravel()
_FROM_AN_END = np.arange(-24.0, 25, 2)


def summits(surface: Surface, names: Sequence[str], given: Point) -> list[Summit]:
    search = _Search(Coordinates(surface, names, given, 1))
    z, found = search.start, None
    for _ in range(20 + 4 * len(z)):
        held = search.with_holds(z)
        if search.value(held) == np.inf:
            return [search.summit(held, np.inf)]
        if (
            found
            and np.array_equal(search.free(held), search.free(z))
            and np.array_equal(z, found.z[0])
        ):
            return search.judged(found)
        found = search.climbed(held)
        z = search.uncrossed(held, found.z[0])
    raise Inconclusive("the search for the maximum did not settle")


class _Search:
    def __init__(self, space: Coordinates) -> None:
        self.space, self.objective = space, on_first_line(space)
        (self.start,), (self.scales,) = swept(space)
        self.is_log = space.is_log(self.start[None])
        self.kinked, self.closed = np.zeros(space.count, bool), np.zeros((2, space.count), bool)
        for block in space.blocks:
            kinks = [
                s for s in space.surface.switches if s.kind == "kink" and block.name in s.names
            ]
            if any(switch.has_rows for switch in kinks):
                raise Inconclusive(
                    f"the data put kinks in the objective as a function of {block.name}"
                )
            self.kinked[block.place] = bool(kinks) & ~self.is_log[block.place]
            if block.ends:
                self.closed[0, block.place] = block.ends.low_closed[0]
                self.closed[1, block.place] = block.ends.high_closed[0] and block.kind != "simplex"

    def values(self, z: Array) -> Array:
        return self.objective(FIRST, z[None])[0][0]

    def value(self, z: Array) -> float:
        return float(self.values(z[None])[0])

    def free(self, z: Array) -> Array:
        """A simplex has one coordinate too many, so its largest is held."""
        free = np.isfinite(z) & ~(self.kinked & (z == 0))
        for block in self.space.blocks:
            if block.kind == "simplex":
                free[block.place.start + z[block.place].argmax()] = False
        return free

    def with_holds(self, z: Array) -> Array:
        """z with each coordinate in turn put at an end or kink, or taken off it, if that gains."""
        z = z.copy()
        for j in np.flatnonzero(self.kinked | self.closed.any(axis=0)):
            holds = (
                np.zeros(1) if self.kinked[j] else np.array([-np.inf, np.inf])[self.closed[:, j]]
            )
            releases = self.scales[j] * _RELEASES if self.kinked[j] else _FROM_AN_END
            options = np.r_[holds, z[j], releases]
            tried = z[None].repeat(len(options), axis=0)
            tried[:, j] = options
            values, noise = (a[0] for a in self.objective(FIRST, tried[None]))
            values = known_or_lowest(values)
            z[j] = options[(values >= values.max() - 8 * noise[len(holds)]).argmax()]
        return z

    def smoothed(self, z: Array) -> Objective:
        """The objective carried on past the kinks, as it is on z's side of each."""
        sided = np.flatnonzero(self.kinked & (z != 0))
        if not len(sided):
            return self.objective
        steps = 1e-3 * self.scales[sided, None] * np.array([-2, -1, 0, 1, 2])
        tried = np.tile(z, (len(sided), 5, 1))
        tried[np.arange(len(sided)), :, sided] = steps
        jumps = self.objective(0 * sided, tried)[0] @ [1, -4, 6, -4, 1] / steps[:, 4]

        def objective(which: Index, points: Array) -> tuple[Array, Array]:
            values, noise = self.objective(which, points)
            return values + np.maximum(-np.sign(z[sided]) * points[..., sided], 0) @ jumps, noise

        return objective

    def frame(self, z: Array) -> Array:
        return diagonal(self.scales)[None][:, :, self.free(z)]

    def climbed(self, z: Array) -> Climbs:
        return climb(self.smoothed(z), z[None], self.frame(z), rounds=60)

    def uncrossed(self, z: Array, target: Array) -> Array:
        """The best of the target and the places on the way to it where a coordinate meets its kink."""
        crossing = np.flatnonzero(self.kinked & (z * target < 0))
        if not len(crossing):
            return target
        stops = z + (z / (z - target))[crossing, None] * np.nan_to_num(target - z)
        stops[np.arange(len(crossing)), crossing] = 0
        options = np.r_[stops, target[None]]
        best = options[known_or_lowest(self.values(options)).argmax()]
        return np.nextafter(best, 2 * best)  # not the target itself, so that the search goes on

    def summit(self, z: Array, value: float, **more: object) -> Summit:
        boundary, kink = bool(np.isinf(z).any()), bool((self.kinked & (z == 0)).any())
        many = value == np.inf and self.free(z).any()
        return Summit(self.space.single(z), value, boundary, kink, **{"ridge": many, **more})  # type: ignore[arg-type]

    def judged(self, found: Climbs) -> list[Summit]:
        z, value = found.z[0], float(found.value[0])
        if not value > -np.inf:
            raise Inconclusive("no point was found at which the density is positive")
        if not self.free(z).any():
            return [self.summit(z, value)]
        objective = self.smoothed(z)
        peaked = bool(is_peak(objective, FIRST, found)[0])
        if has_collapsed(self.space, self.start, found, peaked):
            return [Summit({}, np.inf)]
        if peaked:
            return [self.summit(polished(objective, FIRST, found)[0], value)]
        return [self._ridge_or_limit(z, value)]

    def _ridge_or_limit(self, z: Array, value: float) -> Summit:
        """Tether z to its start ever more loosely. On a ridge it comes to rest; else it runs off."""
        free, objective = self.free(z), self.smoothed(z)
        origin = np.where(free & np.isfinite(self.start), self.start, z)
        path, frame = [origin], self.frame(z)
        for tether in (1e-4, 1e-7, 1e-10):

            def tethered(
                which: Index, points: Array, tether: float = tether
            ) -> tuple[Array, Array]:
                values, noise = objective(which, points)
                strain = ((points - origin) / self.scales)[..., free]
                return values - tether * (strain**2).sum(axis=-1), noise

            found = climb(tethered, path[-1][None], frame, tolerance=0)
            path, frame = [*path, found.z[0]], found.frame
        earlier, later = np.nan_to_num(np.diff(path[1:], axis=0) / self.scales)
        if np.abs(later).max() < 0.1 * max(1, np.abs(earlier).max()):
            if not abs(self.value(path[-1]) - value) < 1e-7 * (1 + abs(value)):
                raise Inconclusive("the search for the maximum did not settle")
            return self.summit(path[-1], value, ridge=True)
        running = np.abs(later) > 0.02 * np.abs(later).max()
        tending = tuple(block.name for block in self.space.blocks if running[block.place].any())
        gains = np.diff(self.values(np.array(path[1:])))
        limit = np.where(running, np.copysign(np.inf, later), path[-1])
        return Summit(
            self.space.single(limit), np.inf if gains[1] > 0.1 else value, True, tending=tending
        )
