"""Quadrature rules for one statistic of many rows, at a cost that hardly grows with n."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from math import lgamma

import numpy as np

from derivations.model.sample import Array
from derivations.numeric import work
from derivations.numeric.integrate.trapezoid import log_odds
from derivations.numeric.repeated.row_rules import STAGES, TOLERANCE, RowRules, Rule, heavier

# The step and the least weight, as in STAGES. A heavy tail needs lighter nodes too, and gets those
# that keep the third number's distance from 0 and 1; any nearer, rounding moves a level's quantile.
RANK_STAGES = ((0.8, 1e-10, 1e-7), (0.6, 1e-12, 1e-9), (0.45, 1e-14, 1e-12))
LOG_ODDS_SD = np.pi / 3**0.5


def of_sum(terms: Sequence[tuple[Rule, int]], shorten: Callable[[Array, Array], Rule]) -> Rule:
    """Of independent terms, each taken so many times, by convolution and doubling."""

    def added(first: Rule, second: Rule) -> Rule:
        work.charge(len(first[0]) * len(second[0]))
        sums, weights = np.add.outer(first[0], second[0]), np.outer(first[1], second[1])
        return shorten(sums.ravel(), weights.ravel())

    def repeated(rule: Rule, times: int) -> Rule:
        if times == 1:
            return rule
        half = repeated(rule, times // 2)
        return added(added(half, half), rule) if times % 2 else added(half, half)

    return reduce(added, (repeated(shorten(*rule), times) for rule, times in terms))


def of_ranks(row: RowRules, n: int, ranks: Sequence[int], stage: int) -> Rule:
    """The rows with these ascending ranks. The level of one is a Beta share of that of the next."""
    step, least, nearest = RANK_STAGES[stage]
    y, widths = log_odds(step)
    levels, weights = np.ones((1, 1)), np.ones(1)
    for rank, above in reversed(list(pairwise([*ranks, n + 1]))):
        rest = above - rank
        scale = _log_spread(rank, rest)
        z = np.log(rank / rest) + scale * y
        log_share, log_rest = -np.logaddexp(0, -z), -np.logaddexp(0, z)
        log_beta = lgamma(rank) + lgamma(rest) - lgamma(above)
        own = np.exp(rank * log_share + rest * log_rest - log_beta) * scale * widths
        shares = np.exp(log_share)
        levels = np.r_[np.outer(levels[0], shares).reshape(1, -1), levels.repeat(len(own), axis=1)]
        weights = np.outer(weights, own).ravel()
        is_inner = (np.minimum(levels, 1 - levels)[:-1] > nearest).all(axis=0)
        kept = (weights > least) | is_inner & (weights > least**3)
        levels, weights = levels[:, kept], weights[kept]
    distinct, place = np.unique(levels[:-1], return_inverse=True)
    return row.quantiles(distinct)[place].reshape(len(ranks), -1), weights


def _log_spread(*shapes: float) -> float:
    """About the spread of a sum of logs of Gammas, against a log-odds'. It only places nodes."""
    return sum(1 / shape**2 + 1 / (shape + 0.5) for shape in shapes) ** 0.5 / LOG_ODDS_SD


def as_gamma(values: Array, weights: Array, moments: int = 4) -> tuple[float, float] | None:
    """The shape and the scale, which has the values' sign, if so many moments are a Gamma's."""
    mean = weights @ values / weights.sum()
    variance, third, fourth = (weights @ (values / mean - 1) ** k for k in (2, 3, 4))
    expected = 2 * variance**2, 3 * variance**2 * (1 + 2 * variance)
    is_gamma = np.allclose((third, fourth)[: moments - 2], expected[: moments - 2], TOLERANCE, 0)
    is_whole = abs(weights.sum() - 1) < TOLERANCE / 10  # a reciprocal magnifies the shape's error
    return (1 / variance, mean * variance) if is_gamma and is_whole else None


def is_normal(values: Array, weights: Array) -> bool:
    """Whether its first six moments are a Normal's."""
    apart = values - weights @ values / weights.sum()
    unit = apart / np.sqrt(weights @ apart**2)
    moments = [weights @ unit**k for k in (3, 4, 5, 6)]
    return np.allclose(moments, (0, 3, 0, 15), TOLERANCE, TOLERANCE)


def gamma_log_density(shape: float, scale: float, value: Array) -> Array:
    unit = value / scale
    power = (shape - 1) * np.log(unit) if shape != 1 else 0.0
    return power - unit - lgamma(shape) - np.log(abs(scale))


def of_gamma(shape: float, scale: float, stage: int) -> Rule:
    step, least = STAGES[stage]
    y, widths = log_odds(step / 2)
    spread = _log_spread(shape)
    x = shape * scale * np.exp(spread * y)
    weights = np.exp(gamma_log_density(shape, scale, x)) * np.abs(x) * spread * widths
    return heavier(x, np.nan_to_num(weights, posinf=0.0), least**3)
