"""The mean and variance of an estimator over all samples of a few rows, by product rules.

Three rules are tried, each at rising fineness until two agree: Gauss's rule for the row's own
distribution, which is exact for an estimator that is a polynomial; a trapezoid rule, for any
smooth one; and that rule on rows in ascending order, for a minimum, maximum or median.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from math import comb, factorial

import numpy as np
import sympy as sp

from derivations.model.model import Model
from derivations.model.sample import Array, Values
from derivations.numeric.coordinates import between, log_stretch, unbounded
from derivations.numeric.densities import row_surface
from derivations.numeric.measures import Measure, measure
from derivations.numeric.outcomes import Inconclusive, quietly
from derivations.numeric.summaries import quantiles, weighed_nodes
from derivations.numeric.surface import FIRST, Index, Line

MAX_SAMPLES = 1_200_000
Rule = tuple[Array, Array]  # nodes and weights; for samples, the nodes have a row for each row
_STEPS = (0.9, 0.7, 0.55, 0.43, 0.33, 0.25)


@quietly
def moments(
    model: Model, given: Values, n: int, estimator: Callable[[dict[str, Array]], Array]
) -> tuple[float, float]:
    """`estimator` takes columns of shape (samples, n). A covariate has one value for each row."""
    if len(model.observed) > 1 or model.has_arrays or model.right_censored != sp.false:
        raise Inconclusive("an estimator's moments are found for one uncensored column only")
    name, covariates = (
        model.observed[0].name,
        {t.name: np.ravel(given[t.name]) for t in model.covariates},
    )
    rows = [{t: values[i % len(values)] for t, values in covariates.items()} for i in range(n)]
    lines = [
        row_surface(model, {**given, **row}).line([name], {}, 1)
        for row in rows[: n if covariates else 1]
    ]
    measures = [measure(line, powers=4) for line in lines]
    if not all(abs(found.log_mass[0]) < 1e-8 for found in measures):
        raise Inconclusive("the density could not be integrated")
    for rules in (_gauss_rules, _fine_rules, _ordered_rules):
        before = None
        for samples, weights in rules(lines, measures, n):
            values = estimator({name: samples.T}) + np.zeros(len(weights))
            mean = weights @ values / weights.sum()
            variance = weights @ (values - mean) ** 2 / weights.sum()
            change = (
                np.inf
                if before is None
                else max(
                    abs(mean - before[0]) / (abs(mean) + variance**0.5 + 1e-300),
                    abs(variance - before[1]) / (variance + 1e-300),
                )
            )
            if (
                change < (1e-11 if rules is _gauss_rules else 5e-8)
                and abs(weights.sum() - 1) < 1e-8
            ):
                return float(mean), float(variance)
            if before and not change < 0.01:
                break
            before = mean, variance
    raise Inconclusive(f"the estimator's moments at n = {n} could not be integrated")


def _products(rules: list[Rule], n: int) -> Iterator[Rule]:
    """Every sample, unless they are too many. Rows that are alike are taken in one order only."""
    if len(rules) == 1 and comb(len(rules[0][0]) + n - 1, n) <= MAX_SAMPLES:
        chosen, orders = _multisets(len(rules[0][0]), n)
        yield rules[0][0][chosen], rules[0][1][chosen].prod(axis=0) * orders
    elif len(rules) > 1 and np.prod([float(len(x)) for x, _ in rules]) <= MAX_SAMPLES:
        x, weights = (np.reshape(np.meshgrid(*part), (n, -1)) for part in zip(*rules, strict=True))
        yield x, weights.prod(axis=0)


@lru_cache(maxsize=16)
def _multisets(count: int, n: int) -> tuple[Index, Array]:
    """The ascending n-tuples below count, as columns, and in how many orders each can come."""
    chosen, repeats = np.arange(count, dtype=np.int16)[None], np.ones(count)
    orders = repeats
    for length in range(2, n + 1):
        earlier, last = np.nonzero(chosen[-1][:, None] <= np.arange(count))
        repeats = np.where(last == chosen[-1, earlier], repeats[earlier] + 1, 1)
        chosen, orders = (
            np.r_[chosen[:, earlier], last[None].astype(np.int16)],
            orders[earlier] * length / repeats,
        )
    return chosen, orders  # type: ignore[return-value]


def _gauss_rules(lines: list[Line], measures: list[Measure], n: int) -> Iterator[Rule]:
    for found in (m.stretches for m in measures if m.stretches):
        if (
            (found.rays.length[:, 0] == np.inf)
            & (found.tails.rate < 12)
            & (found.tails.log_height > -np.inf)
        ).any():
            return  # the moments that the rule rests on may be infinite
    for count in (3, 4):
        yield from _products([_gauss(*weighed_nodes(found), count) for found in measures], n)


def _gauss(x: Array, weights: Array, count: int) -> Rule:
    """The nodes are the eigenvalues of multiplying by x, among polynomials of lower degree."""
    if len(x) <= 4:
        return x, weights
    centred = x - weights @ x
    basis, _ = np.linalg.qr(np.sqrt(weights)[:, None] * np.vander(centred, count, increasing=True))
    nodes, vectors = np.linalg.eigh(basis.T @ (centred[:, None] * basis))
    return nodes + weights @ x, vectors[0] ** 2


def _log_odds(step: float) -> Rule:
    """A trapezoid rule on the whole line, whose spacing grows in the tails."""
    t = np.arange(-60, 61) * step / 4
    kept = np.abs(t) < 3.6
    return 4 * np.sinh(t[kept]), step * np.cosh(t[kept])


def _placed(line: Line, found: Measure) -> Callable[[Array], Rule]:
    """From y to x and the density of y, such that y has the quartiles of a log-odds."""
    ends = line.ends.low, line.ends.high
    first, middle, third = unbounded(
        quantiles(found, FIRST.repeat(3), np.array([0.25, 0.5, 0.75])), *ends
    )
    scale = (third - first) / np.log(9)

    def place(y: Array) -> Rule:
        x = between(z := middle + scale * y, *ends)
        logs = line.log(FIRST, x.reshape(1, -1)).reshape(x.shape) + log_stretch(z, *ends)
        return x, np.where(logs < np.inf, scale * np.exp(logs), 0.0)

    return place


def _fine_rules(lines: list[Line], measures: list[Measure], n: int) -> Iterator[Rule]:
    if lines[0].discrete:
        for least in (1e-13, 1e-15):
            yield from _products([_heavier(*weighed_nodes(found), least) for found in measures], n)
        return
    places = list(map(_placed, lines, measures))
    for y, widths in map(_log_odds, _STEPS):
        yield from _products(
            [_heavier(x, density * widths, 1e-13) for x, density in (place(y) for place in places)],
            n,
        )


def _heavier(x: Array, weights: Array, least: float) -> Rule:
    return x[weights > least], weights[weights > least]


def _ordered_rules(lines: list[Line], measures: list[Measure], n: int) -> Iterator[Rule]:
    """With u = 1/(1 + exp(-y)) for each row, u(k) = u(k + 1)·v^(1/k), and each v is on a grid."""
    if len(lines) > 1 or lines[0].discrete:
        return
    place = _placed(lines[0], measures[0])
    for y, widths in map(_log_odds, (1.2, *_STEPS)):
        y, widths = (part[np.abs(y) < 28] for part in (y, widths))
        if len(y) ** n > MAX_SAMPLES:
            return
        log_v, log_u, weights, rows = (
            -np.logaddexp(0, -y),
            np.zeros(1),
            np.full(1, float(factorial(n))),
            [],
        )
        for k in range(n, 0, -1):
            log_u = (log_u[:, None] + log_v / k).ravel()
            rest = -np.expm1(log_u)
            x, density = place(log_u - np.log(rest))
            weights = np.outer(weights, -np.expm1(log_v) * widths / k).ravel() * density / rest
            kept = np.flatnonzero(weights > 1e-15)
            rows = [*(row[kept // len(y)] for row in rows), x[kept]]
            log_u, weights = log_u[kept], weights[kept]
        yield np.array(rows), weights
