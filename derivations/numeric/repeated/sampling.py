"""The mean and variance of a formula of the data, over all the samples that the model can give.

Rules are tried at rising fineness until two agree. A formula of sums, or of ranked rows, needs
only their own distributions. Gauss's rule for each row is exact for a polynomial. Any other
formula takes a product of trapezoid rules, and so at most a few rows.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import cache, lru_cache, partial
from itertools import combinations, pairwise, permutations, tee
from typing import Self

import numpy as np
import sympy as sp

from derivations.formula.evaluate import evaluate
from derivations.formula.nodes import (
    Entry,
    N,
    RowMax,
    RowMean,
    RowMedian,
    RowMedianHigh,
    RowMedianLow,
    RowMin,
    RowProduct,
    RowSum,
    Where,
    bare_names,
    names_in,
    row_by_row,
)
from derivations.formula.statistics import degree, is_smooth, of_one_row, statistics_in
from derivations.model.model import Model
from derivations.model.sample import Array, Sample, Values
from derivations.numeric import work
from derivations.numeric.density.densities import formula_surface
from derivations.numeric.density.totals import BLOCK
from derivations.numeric.outcomes import Inconclusive, quietly
from derivations.numeric.repeated import statistics
from derivations.numeric.repeated.design import Design, every_row
from derivations.numeric.repeated.products import ascending, is_kinked, products
from derivations.numeric.repeated.row_rules import (
    STAGES,
    TOLERANCE,
    RowRules,
    Rule,
    gauss,
    heavier,
    merged,
)

FEW_ROWS = 3  # the most for a product of trapezoid rules
MOST_ROWS = 30  # for a product of Gauss's rules
MOST_VALUES = 600  # that a sum of counts keeps one by one
SMOOTH_NODES = (10, 16, 24)  # for a smooth function of a sum, at each stage
LUMPED = 0.75  # of the mass, that one node of a rule for a smooth function must not gather
RARE = 1e-25  # a sample's weight; if such samples matter, the moment may be infinite
TINY = 1e-300
GROWTH = 0.1  # of the mean size from one rule to the next, beyond which it may be infinite
Stages = Iterator[Rule]  # the formula's values, with their weights


class Samples(Design):
    """All samples of n rows.

    Only columns that are numbers, and are given no other observed column, can be averaged over.
    """

    def __init__(
        self, model: Model, given: Values, n: int, rules: dict[Hashable, RowRules] | None = None
    ) -> None:
        super().__init__(model, given, n, rules)
        self.observed = frozenset(x.name for x in model.observed)
        self._found: dict[tuple[sp.Basic, int], Iterator[Array]] = {}
        self._of_ranks = cache(statistics.of_ranks)
        self._gammas: dict[sp.Basic, tuple[float, float] | None] = {}

    @classmethod
    def like(cls, model: Model, sample: Sample, point: Values) -> Self:
        """With the sample's size, covariates and known values."""
        return cls(model, {**sample.known, **point, **every_row(model, sample)}, int(sample.n))

    @quietly
    def moments(self, formula: sp.Expr, order: int = 2) -> tuple[float, float]:
        """With order 1 only the mean is vouched for, as where the variance is infinite."""
        if self.model.right_censored != sp.false:
            raise Inconclusive("censored rows are not averaged over")
        formula = self._in_sums(formula)
        if self.observed.isdisjoint(names_in(formula)):
            return evaluate(formula, self.given).item(), 0.0
        for place, way in enumerate((self._by_gauss, self._by_ranks, self._by_sums, self._by_rows)):
            if (formula, place) not in self._found:
                self._found[formula, place] = tee(_summary(*rule) for rule in way(formula))[0]
            with suppress(Inconclusive):
                if agreed := _agreed(copy(self._found[formula, place]), order):
                    return agreed
        raise Inconclusive(f"the estimator's moments at n = {self.n} could not be integrated")

    def of_vector(self, formula: sp.Expr) -> tuple[Array, Array]:
        """The mean as a column, and the covariance: half the excess in the variance of a sum."""
        size = int(evaluate(sp.S(formula.rows), self.given))
        entries = [Entry(formula, sp.Integer(j + 1)) for j in range(size)]
        means, own = np.transpose([self.moments(entry) for entry in entries])
        sums = np.array([[self.moments(a + b)[1] for b in entries] for a in entries])
        return means[:, None], (sums - own - own[:, None]) / 2

    def of_each_row(self, function: sp.Expr, order: int) -> Array:
        """The mean or variance of a function of one row, for each kind of row in its place."""
        term, constants = of_one_row(function)
        known = {name: evaluate(value, self.given).item() for name, value in constants.items()}
        for column in names_in(function) & self.observed:
            self.row(column)
        places, kinds = self._kinds
        covariates = ({t: x[[place]] for t, x in self._covariates.items()} for place in places)
        rows = (
            Samples(self.model, {**self.given, **known, **row}, 1, self._rules)
            for row in covariates
        )
        return np.array([row.moments(RowMean(term), order)[order - 1] for row in rows])[kinds]

    def _in_sums(self, formula: sp.Expr) -> sp.Expr:
        """With the cases settled that the covariates decide, and with sums for means."""
        formula = _plainly(formula)
        for choice in (node for node in sp.preorder_traversal(formula) if isinstance(node, Where)):
            condition = choice.args[0]
            is_of_row = any(t.name in bare_names(condition) for t in self.model.covariates)
            if self.observed.isdisjoint(names_in(condition)) and not is_of_row:
                holds = evaluate(condition, self.given).all()
                formula = formula.xreplace({choice: choice.args[1 if holds else 2]})
        return formula

    def _only_row(self, ranked: sp.Basic) -> RowRules:
        if not self._is_ranked(ranked):
            raise Inconclusive("only the ranks of like, continuous rows have a rule")
        return self.row(ranked.args[0].name)

    def _is_ranked(self, statistic: sp.Basic) -> bool:
        is_alike = type(statistic) in _RANKS and not self.model.covariates
        column = statistic.args[0]
        return is_alike and column.is_Symbol and not self.model[column.name].range.discrete

    def _by_ranks(self, formula: sp.Expr) -> Stages:
        found = statistics_in(formula, self.observed)
        if all(map(self._is_ranked, found)) and len({s.args for s in found}) == 1:
            own = [_RANKS[type(statistic)](self.n) for statistic in found]
            row, ranks = self._only_row(found[0]), sorted(set(own))
            for stage in range(len(statistics.RANK_STAGES) if len(ranks) < FEW_ROWS else 0):
                x, weights = self._of_ranks(row, self.n, tuple(ranks), stage)
                yield self._of_statistics(formula, x[[*map(ranks.index, own)]]), weights

    def _by_sums(self, formula: sp.Expr) -> Stages:
        formula = self._from_extreme(formula)
        found, power = statistics_in(formula, self.observed), degree(formula, self.observed, True)
        if not all(map(self._is_plain, found)):
            if degree(formula, self.observed) < np.inf or not self._are_apart(found):
                return
        elif found[1:] and not self._share_no_row(found):
            return
        smooth = is_smooth(formula, self.observed)

        def rule(total: sp.Expr, stage: int) -> Rule:
            if type(total) in _RANKS:
                rank = _RANKS[type(total)](self.n)
                x, weights = self._of_ranks(self._only_row(total), self.n, (rank,), stage)
                return x[0], weights
            if power < np.inf and self._is_plain(total):
                return self._of_sum(total, stage, partial(gauss, count=int(power) + 1))
            if smooth and (gamma := self._gamma(total)):
                return statistics.of_gamma(*gamma, stage)
            return self._of_sum(total, stage, partial(shortened, SMOOTH_NODES[stage] * smooth))

        for stage in range(len(SMOOTH_NODES)):
            for x, weights in products([rule(total, stage) for total in found], len(found)):
                yield self._of_statistics(formula, x), weights

    def _from_extreme(self, formula: sp.Expr) -> sp.Expr:
        """Σu as Σ(u - u at the extreme row) + n·u there, in case those two are independent."""
        for extreme, total in permutations(statistics_in(formula, self.observed), 2):
            if isinstance(extreme, RowMin | RowMax) and self._is_plain(total):
                there = total.term.xreplace({extreme.term: extreme})
                formula = formula.xreplace({total: RowSum(total.term - there) + N * there})
        return formula

    def _share_no_row(self, totals: Sequence[RowSum]) -> bool:
        terms = (item for total in totals for item in self._terms(total, 0).items())
        varying = [key for key, ((values, _), _) in terms if len(values) > 1]
        return len(varying) == len(set(varying))

    def _are_apart(self, found: Sequence[sp.Expr]) -> bool:
        """Whether each has a rule. A Gamma quadratic form is independent of another polynomial
        of Normal rows if it is uncorrelated with it, or with the square of a linear one.
        """
        for extreme, total in permutations(found, 2) if len(found) == 2 else ():
            if (
                statistics_in(total.args[0], self.observed) == (extreme,)
                and type(extreme) in _RANKS
            ):
                return bool(self._gamma(total))
        for pair in combinations(found, 2):
            if max(powers := [degree(total, self.observed) for total in pair]) > 2:
                return False
            first, second = (total ** int(2 / k) for total, k in zip(pair, powers, strict=True))
            own = self.moments(first)[1], self.moments(second)[1]
            if abs(self.moments(first + second)[1] - sum(own)) > TOLERANCE * np.prod(own) ** 0.5:
                return False
        return all(self._is_plain(total) or self._gamma(total) for total in found)

    def _is_plain(self, total: sp.Basic) -> bool:
        if not isinstance(total, RowSum) or statistics_in(total.term, self.observed):
            return False
        return len(names_in(total) & self.observed) == 1

    def _terms(self, total: RowSum, stage: int) -> dict[tuple[str, int], tuple[Rule, int]]:
        """The rule of the term in each kind of row, and how many such rows there are."""
        if not self._is_plain(total):
            raise Inconclusive("a statistic has no rule of its own")
        (column,), terms = names_in(total) & self.observed, {}
        term, constants = of_one_row(total.term)
        known = {name: evaluate(value, self.given).item() for name, value in constants.items()}
        places, kinds = self._kinds
        counts = np.bincount(kinds) if self._covariates else [self.n]
        for place, times in zip(places, counts, strict=True):
            given, cuts = {**self._in_row(place), **known}, np.empty(0)
            if not is_smooth(term, self.observed):
                cuts = formula_surface(self.model, term, (), given).breaks(column, (), {}, 1)[0]
            x, weights = self.row(column, place).finest(stage, cuts)
            found = evaluate(term, {**given, column: x}) + np.zeros(len(x))
            terms[column, place] = merged(found, weights), times
        return terms

    def _of_sum(self, total: RowSum, stage: int, shorten: Callable[[Array, Array], Rule]) -> Rule:
        return statistics.of_sum(list(self._terms(total, stage).values()), shorten)

    def _gamma(self, total: sp.Expr) -> tuple[float, float] | None:
        """Its shape and scale, if it is Gamma. For a sum of Normal squares three moments tell."""
        if total not in self._gammas:
            found: Iterator[tuple[float, float] | None]
            if self._is_plain(total):
                rules = (self._of_sum(total, stage, partial(gauss, count=3)) for stage in (0, 2))
                found = (statistics.as_gamma(*rule) for rule in rules)
            elif degree(total, self.observed) == 2:
                found = (statistics.as_gamma(*rule, 3) for rule in self._by_gauss(total, 3))
            else:
                found = iter([self._gamma_beside_extreme(total)])
            self._gammas[total] = next(filter(None, found), None)
        return self._gammas[total]

    def _gamma_beside_extreme(self, total: sp.Expr) -> tuple[float, float] | None:
        """Given the extreme row the others lie beyond it, and its own place must not matter."""
        extreme, *others = statistics_in(total.args[0], self.observed) or [total]
        if (
            others
            or self.n < 2
            or not (isinstance(total, RowSum) and type(extreme) in (RowMin, RowMax))
        ):
            return None
        row, column, found = self._only_row(extreme), extreme.term.name, []
        term = total.term.xreplace({extreme: sp.Symbol("#end")})
        for end in row.quantiles(np.array([0.1, 0.6])):
            x, weights = row.beyond(end, isinstance(extreme, RowMin))
            values = evaluate(term, {**self.given, "#end": end, column: np.r_[end, x]})
            terms = [((values[:1], np.ones(1)), 1), ((values[1:], weights), self.n - 1)]
            found.append(statistics.as_gamma(*statistics.of_sum(terms, partial(gauss, count=3))))
        near, far = found
        return near if near and far and np.allclose(near, far, TOLERANCE, 0) else None

    def _by_gauss(self, formula: sp.Expr, moments: int = 2) -> Stages:
        """The rule is exact, so it stands for two stages."""
        if (power := degree(formula, self.observed)) < np.inf and self.n <= MOST_ROWS:
            columns, rows = self._rows(formula)
            if all(row.has_light_tails for row in rows):
                rules = [row.gauss(int(moments * power) // 2 + 1) for row in rows]
                for x, weights in products(rules, self.n):
                    yield from [(self._of_rows(formula, columns, x), weights)] * 2

    def _by_rows(self, formula: sp.Expr) -> Stages:
        """Where a minimum, maximum or median makes kinks, the rows are taken in ascending order."""
        if self.n > FEW_ROWS:
            return
        columns, rows = self._rows(formula)
        values = partial(self._of_rows, formula, columns)
        is_alike = len(rows) == 1 < self.n and not rows[0].line.discrete
        if is_alike and is_kinked(lambda samples: values(samples.T), rows[0], self.n):
            rules = ascending(rows[0], self.n)
        else:
            each = ([row.fine(stage, row.centre) for row in rows] for stage in range(len(STAGES)))
            rules = (rule for own in each for rule in products(own, self.n))
        yield from ((values(x), weights) for x, weights in rules)

    def _rows(self, formula: sp.Expr) -> tuple[list[str], list[RowRules]]:
        """The formula's columns and the rules of their rows; just one if all are alike."""
        columns = sorted(names_in(formula) & self.observed)
        places = range(self.n if columns[1:] or self.model.covariates else 1)
        return columns, [self.row(column, place) for column in columns for place in places]

    def _of_rows(self, formula: sp.Expr, columns: Sequence[str], x: Array) -> Array:
        def block(samples: Array) -> Array:
            work.charge(samples.size)
            table = dict(zip(columns, np.split(samples.T, len(columns), axis=1), strict=True))
            return evaluate(formula, {**self.given, **table})[..., 0] + np.zeros(samples.shape[1])

        return np.concatenate([block(x[:, k : k + BLOCK]) for k in range(0, x.shape[1], BLOCK)])

    def _of_statistics(self, formula: sp.Expr, x: Array) -> Array:
        found = statistics_in(formula, self.observed)
        marks = {statistic: sp.Symbol(f"#{k}") for k, statistic in enumerate(found)}
        values = {mark.name: own[:, None] for mark, own in zip(marks.values(), x, strict=True)}
        return evaluate(formula.xreplace(marks), {**self.given, **values})[..., 0]


_RANKS: dict[type, Callable[[int], int]] = {
    RowMin: lambda n: 1,
    RowMedianLow: lambda n: (n + 1) // 2,
    RowMedianHigh: lambda n: n // 2 + 1,
    RowMax: lambda n: n,
}


def _is_positive_product(node: sp.Basic) -> bool:
    return isinstance(node, RowProduct) and bool(node.term.is_positive)


@lru_cache(maxsize=1_000)
def _plainly(formula: sp.Expr) -> sp.Expr:
    halves = row_by_row(formula).replace(
        RowMedian, lambda x: (RowMedianLow(x) + RowMedianHigh(x)) / 2
    )
    halves = halves.replace(_is_positive_product, lambda node: sp.exp(RowSum(sp.log(node.term))))
    return halves.replace(RowMean, lambda term: RowSum(term) / N)


def shortened(count: int, x: Array, weights: Array) -> Rule:
    """A count's values one by one, or else Gauss's rule, if the function is smooth enough."""
    x, weights = heavier(*merged(x, weights), RARE**2)
    if len(x) <= MOST_VALUES and (x == x.round()).all():
        return x, weights
    if not count:
        raise Inconclusive("a function of a sum has corners or jumps")
    nodes, shares = gauss(x, weights, count)
    if shares.max() > weights.max() + LUMPED:
        raise Inconclusive("a heavy tail draws the nodes away from the usual values of a sum")
    return nodes, shares


def _summary(values: Array, weights: Array) -> Array:
    """Of the mean and the variance: their values, their sizes, and the error that the rule shows.

    That is its error in the total weight, and some of the share that the rarest samples have.
    """
    mean = weights @ values / (total := weights.sum())
    terms = np.stack([np.abs(values), (values - mean) ** 2]) * weights
    sizes = terms.sum(axis=1) / total
    error = 5 * abs(total - 1) + terms @ (weights < RARE) / (sizes + TINY) / 100
    return np.array([[mean, sizes[1]], sizes, error])


def _agreed(stages: Iterator[Array], order: int) -> tuple[float, float] | None:
    """The last of ever finer results, once its error, to judge by how they close in, is tiny."""
    last = 0.0
    for stage, (before, (found, sizes, error)) in enumerate(pairwise(stages)):
        change = (np.abs(found - before[0]) / (sizes + TINY))[:order].max()
        close = change < max(TOLERANCE / 2, min(5 * TOLERANCE, (TOLERANCE / 5 * last) ** 0.5))
        is_absolute = sizes[0] <= (1 + GROWTH) * before[1, 0]  # two endless tails may cancel
        if close and is_absolute and error[:order].max() < TOLERANCE:
            return float(found[0]), float(found[1]) if order == 2 else np.nan
        if not change < 0.05 / 10**stage:
            break  # the estimator is too rough for this rule, or has no such moment
        last = change
    return None
