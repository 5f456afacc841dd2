"""What lies beyond the last node of a ray, by the law that its last values follow.

With u the log of the distance, the mass per unit of u falls as exp(−rate·u) for a power law, and
as (u + c)^−p for a slow tail such as 1/(x log²x). A law counts only as far as the values before
confirm it. It gives the mass of a heavy tail or an end singularity, or shows that it diverges.
"""

from dataclasses import dataclass

import numpy as np

from derivations.model.sample import Array
from derivations.numeric.density.surface import Index, Mask
from derivations.numeric.density.switches import EPSILON
from derivations.numeric.integrate.rays import Rays

FLAT = 1e-10  # a smaller rate cannot be told from 0
SAFETY = 50  # the error of an extrapolation, in units of its change from the one before
BLUR, BLUR_NEAR_LOSS = 1e-7, 1e-4  # of a rate, by rounding; and just before the values are lost
DEAD = 1e9  # so far below the centre, in logs, rounding hides the slope of a tail that has no mass
SLOW = 0.5  # a tail that falls faster has too little mass for its law to matter


@dataclass(frozen=True)
class Tails:
    """Beyond each ray's last z."""

    z: Array
    log_height: Array  # of the mass per unit of u
    rate: Array
    bend: Array  # the rate less the rate before it; 0 for an exact power law
    blur: Array  # a bend that rounding may explain
    rise: Array  # how much a rate that is settling may yet grow; ∞ if it is not settling
    span: Array  # u + c, for a slow tail; ∞ for a power law

    def diverges(self, power: Array | float = 0.0) -> Mask:
        """A tail that does not fall diverges, unless it is bending down and may yet fall."""
        rate, bend = self.rate - power, np.abs(self.bend)
        least = FLAT + 4 * EPSILON * np.abs(self.log_height) + np.minimum(bend, self.blur)
        is_steady = (self.bend < self.blur * (1 + np.abs(rate))) | (rate + self.rise < 0)
        return (rate <= least) & is_steady & (self.log_height != -np.inf)

    def mass(self, shift: Array | float, power: Array | float = 0.0) -> tuple[Array, Array]:
        """∫ (distance / last distance)^power over each tail, over exp(shift); and its error."""
        rate, bend, endless = self.rate - power, np.abs(self.bend), self.diverges(power)
        mass = np.where(rate > 0, np.exp(self.log_height - shift) / rate, 0.0)
        error = np.where(rate > 0, SAFETY * mass * np.fmin(bend / rate, 1), np.inf)
        none = self.log_height == -np.inf
        mass = np.where(endless, np.inf, mass)
        return np.where(none, 0, mass), np.where(none | endless, 0, error)

    def beyond(self, ray: Index, share: Array) -> Array:
        """How much farther in u that share of a tail's mass still lies ahead."""
        steps, span = -np.log(share) / self.rate[ray], self.span[ray]
        return np.where(span < np.inf, span * np.expm1(steps / span), steps)


def tails_of(rays: Rays, z: Array, values: Array) -> Tails:
    """From the last four values of each ray before any that is not known."""
    count = np.logical_and.accumulate(~np.isnan(values), axis=1).sum(axis=1)
    four = np.arange(len(z))[:, None], np.maximum(count[:, None] + np.arange(-4, 0), 0)
    anchor, offset, _ = rays.at(z := z[four])
    rounded = np.where(rays.length < np.inf, rays.end - (anchor + offset), offset)
    distances = np.log(np.abs(rounded))
    heights, gaps = values[four] + distances, np.abs(distances[:, 1:] - distances[:, :-1])
    rates = (heights[:, :-1] - heights[:, 1:]) / gaps
    rate, bends, span = rates[:, 2].copy(), rates[:, 1:] - rates[:, :-1], np.full(len(z), np.inf)
    rounding = np.where(anchor == rays.end, np.log(np.abs(offset)) - distances, 0.0)[:, 3]
    height = heights[:, 3] + np.where(np.isfinite(rate), rate * rounding, 0.0)
    height = np.where(heights[:, 3] < values[:, 0] - DEAD, -np.inf, height)
    height = np.where(count == 1, values[:, 0], height)  # nothing is known beyond the peak
    blur = np.where(count < values.shape[1], BLUR_NEAR_LOSS, BLUR)
    # A factor such as log x makes the rate settle as 1/u; exp(−u²) makes it grow for ever.
    before, last = (bends / (gaps[:, 1:] + gaps[:, :-1]) * 2 * z[:, 1:3]).T
    rise, bend = np.where((last > 0) & (last < before), SAFETY * last, np.inf), bends[:, 1]
    if (slow := (np.abs(rate) < SLOW) & (bend * np.sign(rate) < -blur)).any():
        fitted, change, reach = _slow(heights[slow], gaps[slow])
        better = change < np.abs(bend[slow] * fitted / rate[slow]) + BLUR / SAFETY
        slow[slow] = better
        rate[slow], bend[slow], span[slow] = fitted[better], change[better], reach[better]
    return Tails(z[:, 3], height, rate, bend, blur, rise, span)


def _slow(heights: Array, gaps: Array) -> tuple[Array, Array, Array]:
    """Fit (u + c)^−p to the last three heights, and to the first three.

    The mass beyond is the height over (p − 1)/(u + c), so that is the rate. With it come its change
    between the two fits, and u + c.
    """
    first, second = gaps[:, :2], gaps[:, 1:]
    falls = -np.diff(heights)
    low, high = np.full((2, len(gaps), 2), [[[-40.0]], [[40.0]]])  # the log of u + c at the first
    for _ in range(60):
        start = np.exp((low + high) / 2)
        early, late = np.log1p(first / start), np.log1p(second / (start + first))
        is_short = late / early < falls[:, 1:] / falls[:, :2]
        low, high = np.where(is_short, np.log(start), low), np.where(is_short, high, np.log(start))
    spans = start + first + second + np.c_[gaps[:, 2], np.zeros(len(gaps))]
    before, rate = ((falls[:, 1:] / late - 1) / spans).T
    # With p ≤ 1 it diverges, but only if the fits agree: a factor of log u would part them.
    change = np.abs(rate - before)
    return rate, np.where((rate > FLAT) | (change < FLAT), change, np.inf), spans[:, 1]
