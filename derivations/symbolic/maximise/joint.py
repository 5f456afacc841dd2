"""The cases of a joint maximum, put together from those of one unknown after another."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import sympy as sp

from derivations.formula.arrays import is_array
from derivations.model.model import Variable
from derivations.model.targets import Target
from derivations.symbolic.algebra.calculus import substitute
from derivations.symbolic.algebra.conditions import simplified
from derivations.symbolic.algebra.entries import entry_size, lifted
from derivations.symbolic.algebra.rewrite import identities, oriented, shortest, size, tidy
from derivations.symbolic.algebra.signs import Facts
from derivations.symbolic.maximise.problem import Solution, is_empty_group
from derivations.symbolic.maximise.profile import Profile
from derivations.symbolic.maximise.unsolved import as_far_as_it_goes
from derivations.symbolic.no_rule import NoRule
from derivations.symbolic.records import Case, Step, say

_LONGEST_LINE = 60  # names and numbers; a longer line that leads to no formula helps nobody

Joint = dict[Variable, Case]  # one case of the joint optimum: all share its condition and verdict


@dataclass(frozen=True)
class Optimum:
    """With no closed form, the steps that got furthest, no cases, and the reason.

    An empty group costs only its own estimate. So `needs` has the condition that an unknown has
    for itself alone, and `empty` its case when its group has no row.
    """

    steps: list[Step]
    joints: list[Joint] = field(default_factory=list)
    needs: Mapping[Variable, sp.Basic] = field(default_factory=dict)
    empty: Mapping[Variable, Case] = field(default_factory=dict)
    reason: str = ""
    has_gaps: bool = False

    def cases(self, unknown: Variable, facts: Facts) -> list[Case]:
        cases = [joint[unknown] for joint in self.joints]
        if unknown in self.needs:
            cases = [replace(c, when=simplified(facts, c.when, self.needs[unknown])) for c in cases]
        last = [self.empty[unknown]] if unknown in self.empty else []
        return [case for case in cases if case.when != sp.false] + last


def optimum(profile: Profile) -> Optimum:
    attempts, reason = [], ""
    for unknown in profile.order():
        try:
            found = _starting_with(profile, unknown)
        except NoRule as error:
            reason = reason or error.reason
            continue
        if found.joints:
            return found
        attempts.append(found)
    return attempts[0] if attempts else Optimum(as_far_as_it_goes(profile), reason=reason)


def _starting_with(profile: Profile, unknown: Variable) -> Optimum:
    solution = profile.over(unknown)
    others = tuple(other for other in profile.unknowns if other != unknown)
    if not others:
        joints = [{unknown: case} for case in solution.cases]
        return Optimum(list(solution.steps), joints, has_gaps=solution.has_gaps)
    main, *edges = solution.cases
    if main.value is None or main.status not in ("unique", "interval"):
        raise NoRule("one unknown has no best value")
    if profile.mentions(main.when, others):
        raise NoRule("whether one unknown has a best value depends on the others")
    flat = next((case for case in edges if is_empty_group(case, profile.facts)), None)
    needs, empty = {}, {} if flat is None else {unknown: flat}
    if edges == [flat] and _is_always_defined(main.value, profile.facts):
        needs, main = {unknown: main.when}, replace(main, when=sp.true)
    later = optimum(profile.after(unknown, main, solution.peak))
    joints = [joint for rest in later.joints if (joint := _joined(unknown, main, rest, profile))]
    if not joints:
        if any(size(s.value) > _LONGEST_LINE for s in solution.steps if s.value is not None):
            raise NoRule(later.reason)
        steps = [_where_defined(step, others, profile) for step in solution.steps]
        return Optimum([*steps, *later.steps], reason=later.reason)
    for case in edges if entry_size(sp.S(main.value)) is None else ():
        if case.value is None or profile.mentions(case.when, others):
            continue
        if case.status == "unique" or case.value == main.value:
            found = optimum(profile.after(unknown, case, None))
            if not found.joints or found.needs != later.needs:
                break
            joints += [j for rest in found.joints if (j := _joined(unknown, case, rest, profile))]
    joints = _with_singular_design(joints, solution, later)
    used = (when for u, when in later.needs.items() if profile.mentions(main.value, (u,)))
    if (own := sp.And(needs.get(unknown, sp.true), *used)) != sp.true:
        needs = {unknown: own}
    found = Optimum([], joints, {**needs, **later.needs}, {**empty, **later.empty})
    open_ended = any(case.status == "interval" and case.value is None for case in edges)
    gaps = solution.has_gaps or later.has_gaps or (open_ended and main.when != sp.true)
    return replace(
        found, steps=_told(solution, later.steps, unknown, found, profile), has_gaps=gaps
    )


def _where_defined(step: Step, others: tuple[Variable, ...], profile: Profile) -> Step:
    """An estimate that divides by another unknown, whose own best value may be 0."""
    if not (step.target and step.target.kind == profile.goal.estimate):
        return step
    below = sp.Mul.make_args(sp.denom(step.value)) if isinstance(step.value, sp.Expr) else ()
    nonzero = (sp.Ne(u.symbol, 0) for u in others if u.symbol in below)
    return replace(step, given=sp.And(step.given, *nonzero))


def _is_always_defined(value: sp.Expr, facts: Facts) -> bool:
    """Then it is as good as any other value where the objective is flat."""
    powers = (power for power in value.atoms(sp.Pow) if not power.exp.is_positive)
    return not value.atoms(sp.Function, sp.Inverse) and all(
        0 not in facts.signs(power.base) for power in powers
    )


def _with_singular_design(joints: list[Joint], solution: Solution, later: Optimum) -> list[Joint]:
    """A singular design leaves a plateau, unless a perfect fit makes the density unbounded."""
    verdicts = [next(iter(joint.values())) for joint in later.joints]
    restated = [solution.restated.get(case.when) for case in verdicts[1:]]
    if not solution.restated or None in restated or len(solution.cases) != 2:
        return joints
    if [case.status for case in verdicts] != ["unique", "unbounded"]:
        return joints
    edges = replace(verdicts[1], when=restated[0], value=None), solution.cases[1]
    return [joints[0], *(dict.fromkeys(joints[0], edge) for edge in edges)]


def _joined(unknown: Variable, first: Case, rest: Joint, profile: Profile) -> Joint | None:
    """Put the later unknowns' values back into the first."""
    other, facts = next(iter(rest.values())), profile.facts
    values = {}
    for later, case in rest.items():
        if case.value is not None and is_array(later.symbol) and not is_array(case.value):
            values[later.symbol] = lifted(case.value, later.symbol.rows)
            values[profile.number(later)] = case.value
        elif case.value is not None:
            values[later.symbol] = case.value
    when = simplified(facts, first.when, other.when)
    if when == sp.false:
        return None

    def put(value: sp.Expr) -> sp.Expr | None:
        result = substitute(value, values)
        if profile.mentions(result, tuple(rest)) or result.has(sp.zoo, sp.nan):
            return None
        if result == value or is_array(result):
            return result
        result = result.replace(sp.log, lambda inner: sp.log(shortest(inner, tidy(inner, facts))))
        forms = result, result.xreplace(identities(result, facts))
        return shortest(oriented(result, facts), *(tidy(form, facts) for form in forms))

    ends = (put(first.ends[0]), put(first.ends[1])) if first.ends else None
    if ends and ends[0] == ends[1]:
        first, ends = replace(first, status="unique", note=None), None
    verdict = first if other.status == "unique" else other
    cases = {unknown: replace(first, value=put(first.value), ends=ends), **rest}
    if first.status == "interval" and other.status != "unique":
        return None
    if other.status == "interval" and profile.mentions(sp.S(first.value), tuple(rest)):
        cases[unknown] = replace(first, value=None)  # it moves along the plateau too
    points = verdict.status != "none" and all(case.value is not None for case in cases.values())
    has_ends = verdict.status == "interval" and points
    return {
        u: Case(
            when,
            case.value if points else None,
            verdict.status,
            (case.ends or (case.value, case.value)) if has_ends else None,
            case.note if verdict.status == "unique" else verdict.note,
        )
        for u, case in cases.items()
    }


def _told(
    first: Solution, later: list[Step], unknown: Variable, found: Optimum, profile: Profile
) -> list[Step]:
    """The steps in order, each estimate under the condition for the whole optimum."""
    main, final, facts = first.cases[0], found.joints[0][unknown], profile.facts
    held = sp.true if unknown in found.needs else main.when
    steps = [*first.steps, *(replace(s, given=s.given & held) if s.sign else s for s in later)]
    if final.value != main.value and final.status == "unique":
        target = Target(profile.goal.estimate, unknown.name)
        steps.append(Step(say("Put that back in."), target, final.value))
    told = []
    for step in steps:
        if step.target and step.target.kind == profile.goal.estimate:
            own = found.needs.get(profile.board.model[step.target.unknown], sp.true)
            step = replace(step, given=simplified(facts, step.given, final.when, own))
        told += [step] * (step.given != sp.false)
    return told
