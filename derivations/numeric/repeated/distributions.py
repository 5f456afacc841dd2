"""The distribution of a statistic over all the samples that the model can give."""

from functools import partial

import numpy as np
import sympy as sp

from derivations.formula.evaluate import evaluate
from derivations.formula.nodes import RowMax, RowMin, RowSum, names_in
from derivations.formula.statistics import degree, statistics_in
from derivations.numeric.density.surface import FIRST
from derivations.numeric.outcomes import Inconclusive, quietly
from derivations.numeric.repeated import statistics
from derivations.numeric.repeated.sampling import Samples, shortened

LEAST_CHANCE = 1e-12  # below it, the rare rows that a rule leaves out may matter
_NOT_FOUND = "the statistic's density could not be found"


class Distributions(Samples):
    @quietly
    def share_below(self, extreme: sp.Basic, point: float) -> float:
        """The distribution function of the smallest or the largest row."""
        below = self._only_row(extreme).share_below(point)
        return below**self.n if isinstance(extreme, RowMax) else 1 - (1 - below) ** self.n

    @quietly
    def density(self, statistic: sp.Expr, point: float) -> float:
        """Of an extreme row, a sum of counts, or a statistic that turns out Normal or Gamma."""
        if isinstance(statistic, RowMax | RowMin):
            row = self._only_row(statistic)
            others = abs(isinstance(statistic, RowMin) - row.share_below(point)) ** (self.n - 1)
            return self.n * others * np.exp(row.line.log(FIRST, np.array([[point]]))).item()
        formula = self._in_sums(statistic)
        if all(self.model[x].range.discrete for x in names_in(formula) & self.observed):
            return self._chance(formula, point)
        if self._is_normal(formula):
            mean, variance = self.moments(formula)
            return np.exp(-((point - mean) ** 2) / variance / 2) / np.sqrt(2 * np.pi * variance)
        factors = sp.Mul.make_args(formula)
        fixed, random = sp.sift(factors, lambda f: self.observed.isdisjoint(names_in(f)), True)
        if not (found := self._gamma(sp.Mul(*random))):
            raise Inconclusive(_NOT_FOUND)
        shape, scale = found[0], found[1] * evaluate(sp.Mul(*fixed), self.given).item()
        return float(np.exp(statistics.gamma_log_density(shape, scale, np.array(point))))

    def _chance(self, formula: sp.Expr, point: float) -> float:
        """That a function of one sum of counts has this value."""
        if len(totals := statistics_in(formula, self.observed)) == 1:
            x, weights = self._of_sum(totals[0], 2, partial(shortened, 0))
            chance = weights @ np.isclose(self._of_statistics(formula, x[None]), point, 1e-12)
            if chance > LEAST_CHANCE:
                return float(chance)
        raise Inconclusive(_NOT_FOUND)

    def _is_normal(self, formula: sp.Expr) -> bool:
        """Whether it is linear in sums whose rows' terms are all Normal, and so jointly Normal."""
        found = statistics_in(formula, self.observed)
        if degree(formula, self.observed) == 1:
            found = tuple(RowSum(self.model[x].symbol) for x in names_in(formula) & self.observed)
        elif found[1:] or degree(formula, self.observed, True) != 1:
            return False
        terms = (rule for total in found for rule, _ in self._terms(total, 2).values())
        return all(map(self._is_plain, found)) and all(statistics.is_normal(*r) for r in terms)
