"""The integrals of a batch of lines, by adaptive Gauss-Legendre panels along rays from peaks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from derivations.model.sample import Array
from derivations.numeric.density.surface import Ends, Index, Slices
from derivations.numeric.density.switches import EPSILON
from derivations.numeric.integrate.rays import Rays, rays_from
from derivations.numeric.integrate.tails import Tails, tails_of
from derivations.numeric.optimise.peaks import known_or_lowest, peaks, scan
from derivations.numeric.optimise.waves import resolved

TOLERANCE = 1e-9  # on an estimate that is the square root of the true error for a smooth integrand

VOUCHED, VOUCHED_IF_HUGE, HUGE_LOG = 3e-7, 3e-6, 1e6  # see `vouched_error`
NEGLIGIBLE = 29.0  # below the top, in logs
LIGHT = 20.0  # below the top, in logs, a kink is left to bisection
SUM_OF_ROUNDINGS = 1e3 * EPSILON  # the error of a log-density, relative to its size
FAR_DOWN = 1e-5  # from that error on, a line is an inner one far from the peak, and may be rough
MOVED_NODE = 1e-11  # of a panel's half-width; a smaller rounding of a node changes nothing
MAX_ROUNDS, MAX_PANELS, MAX_KINKS = 45, 300, 5_000
ORDER = 22
NODES, WEIGHTS = legendre.leggauss(ORDER)
TO_SERIES = np.linalg.inv(legendre.legvander(NODES, ORDER - 1)).T  # values @ this: coefficients
_TO_SLOPES = TO_SERIES @ legendre.legval(NODES, legendre.legder(np.eye(ORDER)))
_TO_MIDDLE_AND_LAST = TO_SERIES[:, [ORDER // 2 - 1, ORDER // 2, -2, -1]]
_EDGES = np.array([0, 1.5, 2.7, 5, 10, 20, 34, 60, 110, 200])
_SEEN_TO_DIVERGE = 15.0  # in z; farther out an inner rate such as 1e-12 cannot be told from 0
_OUTER_REACH = 40.0  # an inner peak may lie at a power of the outer value, so that stops short
_PROBES, _OUTER_PROBES = np.array([1e150, 1e300]), np.array([1e24])


@dataclass(frozen=True)
class Panels:
    """Stretches of rays, with the log of the mass per unit of NODES at each node."""

    ray: Index
    start: Array
    stop: Array
    logs: Array

    def z(self) -> Array:
        return (self.start + self.stop)[:, None] / 2 + (self.stop - self.start)[:, None] / 2 * NODES


@dataclass(frozen=True)
class Integrals:
    rays: Rays
    panels: Panels
    tails: Tails
    log_mass: Array  # of each line: +∞ if it diverges, NaN if it is not known
    errors: Array  # relative, for each power that was asked for and each line


def integrals(line: Slices, powers: int = 0) -> Integrals:
    """Panels fine enough for the moments up to that power."""
    size, never = len(line), np.zeros(len(line), bool)
    line = replace(line, discrete=False, ends=Ends(line.ends.low, line.ends.high, never, never))
    rays, without_rays = _rays(line)
    edges, logs, tails = _edges_and_tails(line, rays)
    shift = np.full(size, -np.inf)
    np.maximum.at(shift, rays.line, np.where(logs < np.inf, logs, -np.inf).max(axis=1))
    panels = _first_panels(line, rays, edges, logs, tails, shift, powers)
    panels, mass, errors = _refined(line, rays, panels, shift, powers)
    beyond, error = tails.mass(shift[rays.line])
    mass[0] += np.bincount(rays.line, beyond, size)
    errors[0] += np.bincount(rays.line, error, size)
    errors = np.where(mass == np.inf, 0.0, errors / mass)
    noise = SUM_OF_ROUNDINGS * np.abs(shift)
    is_known = errors[0] <= vouched_error(shift) + noise * (noise > FAR_DOWN)
    log_mass = np.where(is_known, shift + np.log(mass[0]), np.nan)
    # Inner integrals may diverge wherever rounding does not hide it.
    far_down = np.where((without_rays == np.inf) & line.outer & (size == 1), np.inf, shift)
    log_mass = np.where((noise > 1) & (shift < 0), far_down, log_mass)
    return Integrals(rays, panels, tails, np.where(shift > -np.inf, log_mass, without_rays), errors)


def _rays(line: Slices) -> tuple[Rays, Array]:
    """The rays, and the log of the mass of a line that has none: -∞, +∞ or NaN.

    Peaks are sought in the mass per unit of log-distance, which has none at a singular end.
    """
    by_distance = replace(
        line, log=lambda which, x: line.log(which, x) + _log_distance(line, which, x)
    )
    nodes = scan(line, on_breaks=False)  # a value at one point has no mass
    nodes, values = resolved(by_distance, nodes, by_distance.log(np.arange(len(line)), nodes))
    found = peaks(by_distance, nodes, values, coarse_depth)
    top = np.where(np.isnan(nodes[:, 0]), -np.inf, np.fmax.reduce(values, axis=1))
    return rays_from(line, found, nodes, values), np.where(np.isfinite(top), np.nan, top)


def coarse_depth(top: Array) -> Array:
    """An integral needs only the rough place and width of a peak."""
    return 0.25 + 1e-13 * np.abs(top)


def vouched_error(log: Array) -> Array:
    """The largest estimate of an error that passes; with a larger one an integral is NaN.

    In a huge log the estimate is mostly rounding, which the sum over the nodes averages out.
    """
    return np.where(np.abs(log) < HUGE_LOG, VOUCHED, VOUCHED_IF_HUGE)


def _log_distance(line: Slices, which: Index, x: Array) -> Array:
    """The log of the distance to the nearer end, smoothly; 0 if there is no end."""
    nearness = 1 / (x - line.ends.low[which, None]) + 1 / (line.ends.high[which, None] - x)
    return -np.log(np.where(nearness > 0, nearness, 1.0))


def _edges_and_tails(line: Slices, rays: Rays) -> tuple[Array, Array, Tails]:
    """The edges of the first panels, the log of the mass per unit of z there, and the tails."""
    reach = rays.reach(_OUTER_REACH if line.outer else _EDGES[-1])
    edges = np.minimum(_EDGES, reach * (1 - 0.04 * np.arange(len(_EDGES))[::-1]))
    anchor, offset, slope = rays.at(edges)
    x = anchor + offset
    values = line.log(rays.line, x) if len(x) else x
    # Far out, an inner integral may only seem to diverge; where it does so beside mass, it counts.
    if (values == np.inf).any():
        has_mass = (values > values[:, :1] - NEGLIGIBLE) & (edges < _SEEN_TO_DIVERGE)
        after_mass = np.c_[np.ones(len(x), bool), has_mass[:, :-1]]
        values = np.where((values == np.inf) & ~after_mass, np.nan, values)
    return edges, values + np.log(slope), _unless_cut_off(line, rays, tails_of(rays, edges, values))


def _unless_cut_off(line: Slices, rays: Rays, tails: Tails) -> Tails:
    """A tail that seems to diverge is not known if it has fallen by the end of floating point."""
    is_far = np.isinf(rays.end[:, 0]) | (rays.end[:, 0] == 0)
    endless = np.flatnonzero(tails.diverges() & is_far)
    if not len(endless):
        return tails
    own, far = rays[endless], _OUTER_PROBES if line.outer else _PROBES
    x = own.direction * np.where(own.end == 0, -1 / far, far)
    heights = line.log(own.line, x) + np.log(np.abs(x))
    has_fallen = (heights < tails.log_height[endless, None] - NEGLIGIBLE) & (heights > -np.inf)
    bend = tails.bend.copy()
    bend[endless[has_fallen.any(axis=1)]] = np.nan
    return replace(tails, bend=bend, rise=np.where(np.isnan(bend), np.inf, tails.rise))


def _first_panels(
    line: Slices, rays: Rays, edges: Array, logs: Array, tails: Tails, shift: Array, powers: int
) -> Panels:
    """The stretches between edges that may matter, cut at the breaks."""
    growth = powers * np.log1p(np.minimum(np.sinh(edges), rays.length / rays.scale))
    matters = known_or_lowest(logs) + growth > shift[rays.line, None] - NEGLIGIBLE
    endless = np.bincount(rays.line, tails.diverges(), len(line)) > 0
    matters &= (~endless & (SUM_OF_ROUNDINGS * np.abs(shift) < 1))[rays.line, None]
    wanted = (matters[:, 1:] | matters[:, :-1]) & (edges[:, 1:] <= tails.z[:, None])
    if line.breaks.size:
        cuts = rays.z_of(line.breaks[rays.line])
        last = np.where(wanted, edges[:, 1:], 0).max(axis=1, keepdims=True)
        heavy = known_or_lowest(logs) > shift[rays.line, None] - LIGHT
        within = np.where(heavy[:, :-1] | heavy[:, 1:], edges[:, 1:], 0).max(axis=1, keepdims=True)
        cuts = np.sort(np.where((cuts > 0) & (cuts < np.minimum(within, last)), cuts, np.nan))
        count = (~np.isnan(cuts)).any(axis=0).sum()
        if count <= MAX_KINKS:
            edges = np.sort(np.concatenate([edges, cuts[:, :count]], axis=1))
            wanted = (edges[:, 1:] <= last) & (edges[:, 1:] > edges[:, :-1])
    ray, place = np.nonzero(wanted)
    return _panels(line, rays, ray, edges[ray, place], edges[ray, place + 1])


def _panels(line: Slices, rays: Rays, ray: Index, start: Array, stop: Array) -> Panels:
    panels, half = Panels(ray, start, stop, np.empty((0, ORDER))), (stop - start)[:, None] / 2
    if not len(ray):
        return panels
    own = rays[ray]
    anchor, offset, slope = own.at(panels.z())
    x = anchor + offset
    values, actual = line.log(own.line, x), x - anchor
    # +∞ is believed only of an inner integral, and not among others that could not be found.
    if (values == np.inf).any():
        doubted = np.isnan(values).any(axis=1, keepdims=True) | (not line.outer)
        values = np.where(doubted & (values == np.inf), np.nan, values)
    # Rounding moves a node, by enough to matter beside an end or under a peak far from 0. The
    # power law that the panel follows is put back exactly, and the rest of the change by its slope.
    moved = (actual - offset) * own.direction / (slope * half)
    if np.abs(moved).max() > MOVED_NODE:
        distances = np.log(np.abs(actual))
        power = (values[:, -1:] - values[:, :1]) / (distances[:, -1:] - distances[:, :1])
        power = np.where((anchor[:, :1] == own.end) & np.isfinite(power), power, 0.0)
        rest = values - np.where(power != 0, power * distances, 0.0)
        change = (rest - rest[:, :1]) @ _TO_SLOPES * np.clip(moved, -0.01, 0.01)
        change += np.where(power != 0, power * np.log(actual / offset), 0.0)
        values = values - np.where(np.abs(change) < 1, change, 0.0)
    return replace(panels, logs=values + np.log(slope * half))


def _refined(
    line: Slices, rays: Rays, fresh: Panels, shift: Array, powers: int
) -> tuple[Panels, Array, Array]:
    """Halve panels until each is resolved. The masses and errors have a row for each power."""
    size = len(line)
    done: list[list[Any]] = []
    mass, errors = np.zeros((2, powers + 1, size))
    noise = 16 * EPSILON * np.abs(shift)
    np.maximum.at(noise, rays.line, (100 * EPSILON * rays.centre / rays.scale)[:, 0] ** 2)
    allowed = MAX_PANELS + 20 * np.bincount(rays.line, minlength=size)
    for rounds_left in reversed(range(MAX_ROUNDS)):
        which = rays.line[fresh.ray]
        part, error = _measured(rays, fresh, shift[which], powers)
        total = mass + [np.bincount(which, row, size) for row in part]
        split = (error > TOLERANCE * total[:, which] + noise[which] * part).any(axis=0)
        unknown = _unknown_mass(fresh, shift[which], is_first=not done)
        error = error + np.fmax(unknown / part[0], 0) * np.maximum(part, 1e-300)
        allowed -= np.bincount(which[split], minlength=size)
        split &= (unknown <= TOLERANCE * total[0, which]) & (allowed[which] > 0) & (rounds_left > 0)
        mass += [np.bincount(which[~split], row[~split], size) for row in part]
        errors += [np.bincount(which[~split], row[~split], size) for row in error]
        done.append([field[~split] for field in vars(fresh).values()])
        if not split.any():
            break
        start, stop = fresh.start[split], fresh.stop[split]
        middle = (start + stop) / 2
        halves = np.concatenate([start, middle]), np.concatenate([middle, stop])
        fresh = _panels(line, rays, np.tile(fresh.ray[split], 2), *halves)
    return Panels(*map(np.concatenate, zip(*done, strict=True))), mass, errors


def _unknown_mass(panels: Panels, shift: Array, is_first: bool) -> Array:
    """What the NaN values may hide, to judge by their neighbours."""
    lost = np.isnan(panels.logs)
    if not lost.any():
        return np.zeros(len(lost))
    beside = np.pad(lost, ((0, 0), (1, 1)))
    beside = (beside[:, :-2] | beside[:, 2:]) & ~lost
    unknown = np.exp(np.where(beside, panels.logs, -np.inf).max(axis=1) - shift)
    return np.where(lost.all(axis=1) & is_first, np.inf, unknown)


def _measured(rays: Rays, panels: Panels, shift: Array, powers: int) -> tuple[Array, Array]:
    """Each panel's mass, and its error as the last coefficients of its Legendre series show it."""
    values = np.exp(known_or_lowest(panels.logs) - shift[:, None])[None]
    if powers:
        own = rays[panels.ray]
        anchor, offset, _ = own.at(panels.z())
        distance = own.scale + np.abs(anchor - own.centre + offset)
        values = values * distance ** np.arange(powers + 1)[:, None, None]
    sizes = np.abs(values @ _TO_MIDDLE_AND_LAST)
    middle, last = sizes[..., 0] + sizes[..., 1], sizes[..., 2] + sizes[..., 3]
    # A series that falls fast goes on falling; quantiles need the series itself to be good.
    return values @ WEIGHTS, last if powers else last * np.fmin(np.fmax(last / middle, 0.01), 1)
