"""Checks every line of a derivation, and takes out what fails with what rests on it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import sympy as sp

from derivations.derive.records import Derivation, Result, Section, Step, say
from derivations.errors import InputError
from derivations.model.model import Model
from derivations.model.targets import Target
from derivations.model.unparse import formula_text
from derivations.verify.assertions import Assertion
from derivations.verify.counterexamples import counterexample
from derivations.verify.identity import with_named_priors
from derivations.verify.search import Tally, aimed_trials, ordinary_trials, search, top_up
from derivations.verify.verified import MIN_CASES, Check, Failure

BEFORE_AIMING = 150
RARE_CASES = 4  # sought for a case that holds only on a boundary
_WITHHELD = "A line that did not pass the numeric check is withheld here."
_WITHOUT_PRIOR = ("likelihood", "mle", "information")


@dataclass(frozen=True)
class Line:
    """An assertion, what messages call it, and the step or result that stands or falls with it."""

    name: str
    owner: Step | Result | None
    tally: Tally

    @property
    def target(self) -> Target:
        return self.tally.assertion.target


def audit(derivation: Derivation) -> tuple[Derivation, Mapping[Target, Check], tuple[Failure, ...]]:
    tried = with_named_priors(derivation)
    lines = [*_steps(derivation), *_results(derivation), *_priors(derivation.model, tried.model)]
    _try([line.tally for line in lines], tried)
    failed = [(line, f) for line in lines if (f := _failure(line, derivation.model.source))]
    passed = _withhold(derivation, failed)
    shown = {id(step) for section in passed.sections for step in section.steps}
    kept = [
        line
        for line in lines
        if id(line.owner) in shown
        or (isinstance(line.owner, Result) and line.target in passed.results)
    ]
    return passed, _checks(kept), tuple(failure for _, failure in failed)


def _try(tallies: list[Tally], derivation: Derivation) -> None:
    ordinary = ordinary_trials(derivation)
    search(tallies, islice(ordinary, BEFORE_AIMING))
    for tally in tallies:
        if tally.is_open and not tally.assertion.is_unconditional:
            top_up([tally], tallies, aimed_trials(derivation, tally.assertion))
    top_up(tallies, tallies, ordinary)


def _steps(derivation: Derivation) -> Iterator[Line]:
    for section in derivation.sections:
        for place, step in enumerate(section.steps, start=1):
            if step.target is not None:
                yield Line(f"step {place} of {section.topic}", step, Tally(Assertion.of_step(step)))


def _results(derivation: Derivation) -> Iterator[Line]:
    for target, result in derivation.results.items():
        for place, case in enumerate(Assertion.of_cases(result), start=1):
            is_formula = case.status == "unique" and not getattr(case.value, "is_number", False)
            wanted = MIN_CASES if place == 1 or is_formula else RARE_CASES
            yield Line(f"case {place} of the result", result, Tally(case, wanted, in_floats=True))
        if (formula := derivation.formula(target)) is not None:
            with suppress(InputError):  # it may be longer than a user is allowed to type
                formula = derivation.model.scope().formula(formula_text(formula))
            pasted = Assertion(target, formula, support=sp.true)
            yield Line("the pasted formula", result, Tally(pasted, in_floats=True))


def _priors(model: Model, stand_in: Model) -> Iterator[Line]:
    """All else trusts the prior that the trials use, so one not the user's has its own check."""
    for name, prior in model.priors.items():
        if name in model.jeffreys or prior != stand_in.priors[name]:
            target = Target("jeffreys" if name in model.jeffreys else "prior", name)
            assertion = Assertion(target, prior.formula, up_to_constant=True)
            yield Line("the derived prior", None, Tally(assertion))


def _failure(line: Line, model: str) -> Failure | None:
    """A line for a boundary may have few cases, if the search found no more that it applies to."""
    tally, assertion = line.tally, line.tally.assertion
    cases = len(tally.agreed)
    is_restricted = not assertion.is_unconditional
    if not tally.differed and (
        cases >= tally.wanted or (is_restricted and cases > len(tally.doubts))
    ):
        return None
    step = f"{line.name} ({_statement(assertion)})"
    if tally.differed:
        trial, finding = tally.differed[0]
        found = counterexample(trial.sample, finding)
        text = f"for {found.place} it gives {found.claimed}, but numerically it is {found.true}"
        if isinstance(assertion.value, sp.Eq):
            text = f"for {found.place} its sides are {found.claimed} and {found.true}"
        return Failure(model, line.target, step, text)
    reason = tally.doubts[0] if tally.doubts else "no more samples were found to which it applies"
    return Failure(model, line.target, step, f"{cases} cases of {tally.wanted}; {reason}", True)


def _statement(assertion: Assertion) -> str:
    value = assertion.value
    said = f"= {formula_text(value)}" if isinstance(value, sp.Basic) else f"is {assertion.status}"
    given = "" if assertion.given == sp.true else f" where {formula_text(assertion.given)}"
    return f"{assertion.target} {said}{given}"


def _withhold(derivation: Derivation, failed: list[tuple[Line, Failure]]) -> Derivation:
    if not failed:
        return derivation
    steps = {id(line.owner): failure for line, failure in failed if isinstance(line.owner, Step)}
    lost = {line.target for line, _ in failed if isinstance(line.owner, Result)}
    lost |= {Target(k, t.unknown) for t in lost if t.kind == "mle" for k in ("mle_bias", "mle_var")}
    if any(line.owner is None for line, _ in failed):
        derivation, more = _without_priors(derivation)
        lost |= more
    broken = {s.topic for s in derivation.sections if any(id(step) in steps for step in s.steps)}
    unproved = {"likelihood": ("mle", "map"), "mle": ("mle",), "prior": ("map",), "map": ("map",)}
    kinds = {kind for topic in broken for kind in unproved.get(topic, ())}
    results = derivation.results
    reason = say("A formula was found, but it did not pass the numeric check, so it is withheld.")
    return replace(
        derivation,
        sections=tuple(_readable(section, steps) for section in derivation.sections),
        results={
            target: replace(result, proved=False) if target.kind in kinds else result
            for target, result in results.items()
            if target not in lost
        },
        missing={**derivation.missing, **{target: reason for target in results if target in lost}},
    )


def _without_priors(derivation: Derivation) -> tuple[Derivation, set[Target]]:
    """Jeffreys's prior goes back to being a rule, which the numeric side can apply by itself."""
    model = derivation.model
    priors = {name: prior for name, prior in model.priors.items() if name not in model.jeffreys}
    sections = tuple(s for s in derivation.sections if s.topic in _WITHOUT_PRIOR)
    free = (
        "support",
        "likelihood",
        "log_likelihood",
        "score",
        "curvature",
        "newton",
        "mle",
        "fisher",
    )
    lost = {target for target in derivation.results if not target.kind.startswith(free)}
    return replace(derivation, model=replace(model, priors=priors), sections=sections), lost


def _readable(section: Section, failures: Mapping[int, Failure]) -> Section:
    """A wrong step takes the rest of its section with it. The names that they bring in stay."""
    kept = []
    for place, step in enumerate(section.steps):
        if (failure := failures.get(id(step))) is None:
            kept.append(step)
        elif failure.inconclusive:
            kept.append(Step(say(_WITHHELD), defines=step.defines))
        else:
            names = tuple(name for later in section.steps[place:] for name in later.defines)
            kept.append(Step(say(f"{_WITHHELD} So is what follows from it."), defines=names))
            break
    return replace(section, steps=tuple(kept))


def _checks(lines: list[Line]) -> dict[Target, Check]:
    checks = {}
    for target in dict.fromkeys(line.target for line in lines):
        tallies = [line.tally for line in lines if line.target == target]
        samples = {trial.key for tally in tallies for trial, _ in tally.agreed}
        checks[target] = Check(len(tallies), len(samples), max(t.worst_error for t in tallies))
    return checks
