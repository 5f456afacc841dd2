"""What a rule for a maximum is given, and what it answers.

To add a rule for a number, write a function from a Subproblem to a Solution that raises NoRule
where it does not apply, and list it in `shapes.maximise`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import sympy as sp

from derivations.formula.nodes import RowSum
from derivations.model.ranges import Interval
from derivations.model.targets import Target
from derivations.symbolic.algebra.calculus import derivative
from derivations.symbolic.algebra.conditions import simplified
from derivations.symbolic.algebra.factoring import factored
from derivations.symbolic.algebra.rewrite import tidy
from derivations.symbolic.algebra.signs import Facts, inside
from derivations.symbolic.records import Case, Prose, Step, say


@dataclass(frozen=True)
class Goal:
    """The words and targets of one kind of estimate."""

    estimate: str
    score: str
    curvature: str
    noun: str


MLE = Goal("mle", "score", "curvature", "likelihood")
MAP = Goal("map", "posterior_score", "posterior_curvature", "posterior")


@dataclass(frozen=True)
class Solution:
    """The steps show the maximum to be the global one: a rule that cannot, does not apply.

    `peak` is the objective at the main case's value, where a rule has a better form for it than
    substitution gives. `restated` has some conditions on it again, without that value. With
    `has_gaps`, there may be a maximum where no case applies.
    """

    steps: tuple[Step, ...]
    cases: tuple[Case, ...]
    peak: sp.Expr | None = None
    restated: Mapping[sp.Basic, sp.Basic] = field(default_factory=dict)
    has_gaps: bool = False


@dataclass(frozen=True)
class Subproblem:
    """One number to maximise over. `profiled` says that others were already put at their best."""

    objective: sp.Expr
    variable: sp.Symbol
    span: Interval
    around: Facts
    goal: Goal
    profiled: bool = False
    before: sp.Expr | None = None  # the objective before they were

    @cached_property
    def facts(self) -> Facts:
        return self.around.where(self.variable, inside(self.span))

    @cached_property
    def score(self) -> sp.Expr:
        return derivative(self.objective, self.variable, self.facts)

    @cached_property
    def curvature(self) -> sp.Expr:
        """As one sum over the rows, if only that shows its sign."""
        plain = derivative(self.score, self.variable, self.facts)
        sums = plain.atoms(RowSum)
        if len(sums) < 2 or self.facts.nonnegative(-plain):
            return plain
        parts = [term.as_independent(*sums, as_Add=False) for term in sp.Add.make_args(plain)]
        row = sp.Add(*(c * total.term for c, total in parts if total in sums))
        rest = sp.Add(*(c * total for c, total in parts if total not in sums))
        if self.facts.nonnegative(-rest) and self.facts.nonnegative(bend := factored(-row)):
            return rest - RowSum(bend)
        return plain

    @cached_property
    def concave(self) -> bool:
        return self.facts.nonnegative(-self.curvature)

    def step(self, kind: str, reason: Prose, value: sp.Basic, **more: Any) -> Step:
        return Step(reason, Target(kind, self.variable.name), value, **more)

    def first_step(self) -> list[Step]:
        """The derivative with the other unknowns held still."""
        if self.profiled and self.before is None:
            return []
        score = derivative(self.before, self.variable, self.facts) if self.profiled else self.score
        return [self.step(self.goal.score, differentiate(self.variable), score)]

    def score_steps(self) -> list[Step]:
        """The score, and the same as one fraction."""
        if self.span.discrete:
            return []
        fraction = tidy(self.score, self.facts, self.variable)
        if self.profiled:
            reason = say("Put in what is already found, and set this derivative to zero.")
            equation = sp.Eq(fraction, 0, evaluate=False)
            return [*self.first_step(), self.step(self.goal.estimate, reason, equation)]
        together = "Use a common denominator." if sp.denom(fraction) != 1 else "Collect the terms."
        lines = self.first_step()
        if self.score.is_Add:
            lines.append(self.step(self.goal.score, say(together), fraction))
        return lines

    def curvature_steps(self) -> list[Step]:
        if self.profiled or self.span.discrete or self.curvature == 0:
            return []
        sign = "<" if self.facts.positive(-self.curvature) else "<=" if self.concave else ""
        reason = {
            "<": "The second derivative is negative everywhere, so there is no other peak.",
            "<=": "The second derivative is never positive, so there is no other peak.",
            "": "The second derivative measures how sharp the peak is.",
        }[sign]
        return [self.step(self.goal.curvature, say(reason), self.curvature, sign=sign)]

    def when(self, *conditions: sp.Basic) -> sp.Basic:
        return simplified(self.around, *conditions)


def differentiate(unknown: sp.Basic) -> Prose:
    return say("Differentiate with respect to {}.", unknown)


def empty_group(size: sp.Symbol, unknown: sp.Basic) -> Case:
    note = say("The group has no row, so the data say nothing about {}.", unknown)
    return Case(sp.Eq(size, 0, evaluate=False), None, "interval", note=note)


def is_empty_group(case: Case, facts: Facts) -> bool:
    is_flat = case.status == "interval" and isinstance(case.when, sp.Eq)
    return is_flat and facts.group_compared_in(case.when) is not None
