"""An optimum with no closed form: the equation that it solves, and how to solve that."""

from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derivations.formula.arrays import is_array
from derivations.formula.nodes import N, OverRows
from derivations.model.model import Variable
from derivations.model.ranges import Vectors
from derivations.symbolic.algebra.factoring import factored
from derivations.symbolic.algebra.rewrite import (
    separate,
    shortest,
    size,
    subtracted,
    termwise,
    tidy,
)
from derivations.symbolic.maximise.predictor import vector_equations
from derivations.symbolic.maximise.problem import MLE, Subproblem
from derivations.symbolic.maximise.profile import Profile
from derivations.symbolic.maximise.score import sign_part
from derivations.symbolic.no_rule import NoRule
from derivations.symbolic.records import Step, say

_LONGEST_EQUATION = 120  # names and numbers; a longer one is no help in solving it
_LONGEST_CURVATURE = 40  # with a longer one, Newton's step would not fit on a line
_DEGREES = {3: "cubic", 4: "quartic"}


def as_far_as_it_goes(profile: Profile) -> list[Step]:
    """If the profile is beyond the rules, an unknown's equation keeps the others in it."""
    alone, steps = len(profile.unknowns) == 1, []
    for unknown in (unknown for unknown in profile.unknowns if not unknown.range.discrete):
        try:
            steps += _equations(profile, unknown, alone)
        except NoRule:
            if profile.before is not None:
                with suppress(NoRule):
                    held = replace(profile, objective=profile.before, before=None)
                    steps += _given_the_others(held, unknown)
    return [step for step in steps if step.value is None or size(step.value) <= _LONGEST_EQUATION]


def _equations(profile: Profile, unknown: Variable, alone: bool) -> list[Step]:
    is_simplex = isinstance(unknown.range, Vectors) and unknown.range.total is not None
    if is_array(unknown.symbol) and (is_simplex or profile.is_whole(unknown)):
        if profile.before is not None:
            raise NoRule
        return vector_equations(profile, unknown, alone)
    return _of_number(profile.subproblems(unknown)[0][0], alone)


def _given_the_others(profile: Profile, unknown: Variable) -> list[Step]:
    try:
        steps = profile.over(unknown).steps
    except NoRule:
        return _equations(profile, unknown, alone=False)
    lines = [step for step in steps if step.target and step.value is not None]
    first = next(s for s in lines if s.target and s.target.kind == profile.goal.score)
    last = [s for s in lines if s.target and s.target.kind == profile.goal.estimate][-1]
    reason = say(
        "Set it to zero. Each estimate depends on the others, so these equations are solved "
        "together, numerically."
    )
    return [first, replace(last, reason=reason)]


def _of_number(problem: Subproblem, alone: bool) -> list[Step]:
    """`alone` says that this is the only unknown left, so that concavity settles the matter."""
    variable, facts = problem.variable, problem.facts
    if problem.objective.has(sp.Abs) or problem.score == 0:
        return []
    steps = problem.first_step()
    core = tidy(sign_part(problem.score, variable, facts)[1], facts, variable)
    start = "Put in what is already found. " if problem.profiled else ""
    if core.is_polynomial(variable) and not core.has(OverRows):
        degree = max(power.as_base_exp()[1] for power in separate(core, {variable}, bool))
        kind = _DEGREES.get(degree, f"polynomial of degree {degree}")
        text = f"Clear the denominators. A peak inside the range is a root of this {kind}."
        equation = sp.Eq(core, 0, evaluate=False)
    else:
        text = "At a peak inside the range the derivative for {} is zero. We find no formula."
        equation = _balanced(problem.score, variable)
    reason = say(start + text, *[variable] * text.count("{}"))
    steps.append(problem.step(problem.goal.estimate, reason, equation))
    if alone and not problem.profiled:
        if problem.concave:
            steps += problem.curvature_steps()
        else:
            reason = say("The second derivative may change sign, so a search compares all peaks.")
            steps.append(problem.step(problem.goal.curvature, reason, problem.curvature))
        short = size(problem.curvature) < _LONGEST_CURVATURE
        if problem.goal is MLE and problem.curvature != 0 and short:
            reason = say("Newton's method repeats this step until it stops moving.")
            step = sp.Add(variable, sp.Mul(-1, problem.score, 1 / problem.curvature))
            steps.append(problem.step("newton", reason, step))
    return steps


def _balanced(total: sp.Expr, variable: sp.Symbol) -> sp.Eq:
    """total = 0, with the data on the right or, failing that, the subtracted terms."""
    rest, fractions = total.as_independent(variable, as_Add=True)
    hard, easy = sp.sift(sp.Add.make_args(fractions), lambda t: t.has(sp.Function, OverRows), True)
    if not (joined := factored(sp.Add(*easy))).has(variable):
        total = rest + sp.Add(*hard) + joined
    data = total.as_independent(variable, as_Add=True)[0]
    if data == 0 and subtracted(total) != -total:
        data = -subtracted(total)
    left, right = total - data, -data
    if all(term.has(N) and not (term / N).has(N) for term in sp.Add.make_args(left)):
        left, right = termwise(1 / N, left), termwise(1 / N, right)
    if subtracted(left) == -left:
        left, right = -left, -right
    return sp.Eq(left, shortest(right, sp.logcombine(right)), evaluate=False)
