"""Everything that a derivation displays, as assertions to be tried."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from derivations.errors import InputError
from derivations.formula.integrals import DensityOf
from derivations.formula.nodes import Named
from derivations.formula.unparse import formula_text
from derivations.model.estimators import ERRORS
from derivations.model.families import Distribution
from derivations.model.model import Model
from derivations.model.targets import Target
from derivations.symbolic.records import Derivation, Prose, Result, Section, Step
from derivations.symbolic.working.integrals import over_unknowns
from derivations.verify.assertions import Assertion, density_of, is_relation
from derivations.verify.quoted import evaluable
from derivations.verify.search import Tally
from derivations.verify.verified import MIN_CASES
from derivations.verify.working import Working

RARE_CASES = 4  # sought for a case that holds only on a boundary
LIKELIHOOD = Target("log_likelihood")
INTEGRANDS = {"evidence": "joint", "predictive": "predictive_integrand"}
_RELATION_SIGN = re.compile("[=<>≤≥≠]")


@dataclass(frozen=True)
class CheckedLine:
    """An assertion, what messages call it, and what stands or falls with it; None is the prior.

    It is counted among the lines about `target`.
    """

    name: str
    owner: Step | Result | Prose | None
    target: Target
    tally: Tally


def step_lines(derivation: Derivation) -> Iterator[CheckedLine]:
    for section in derivation.sections:
        for place, step in enumerate(section.steps):
            name, target = f"step {place + 1} of {section.topic}", _nearest_target(section, place)
            if step.target is not None:
                own = (
                    replace(step, value=evaluable(derivation, step.value))
                    if isinstance(step.value, sp.Expr)
                    else step
                )
                yield CheckedLine(name, step, target, Tally(Assertion.of_step(own)))
            for relation, given in _working(step, derivation.model):
                said: Assertion = Working(target, evaluable(derivation, relation), given)
                yield CheckedLine(name, step, target, _tally(said, MIN_CASES))
            relations = [
                *_relations(step.reason, derivation.model),
                *_clauses(None if step.about or step.left is not None else step.value),
                *(
                    sp.Eq(name.symbol, name.value, evaluate=False)
                    for name in step.defines
                    if name not in derivation.definitions
                ),
            ]
            for relation in relations:
                said = Assertion.of_relation(relation, step.target or LIKELIHOOD, step.given)
                yield CheckedLine(name, step, target, _tally(said, MIN_CASES))


def _working(step: Step, model: Model) -> Iterator[tuple[sp.Basic, sp.Basic]]:
    """What a line says beside any target's value: relations, each with its condition."""
    *others, value = step.members or [None]
    if step.target and (integrand := INTEGRANDS.get(step.target.kind)):
        defined = over_unknowns(model, Target(integrand))  # it is what the target is held against
        others = [other for other in others if other != defined]
    if step.left is not None and isinstance(value, Distribution):
        point = (
            sp.Symbol("#t", integer=True) if value.support.discrete else sp.Symbol("#t", real=True)
        )
        density, inside = density_of(value, point)
        yield sp.Eq(DensityOf(step.left, point), density, evaluate=False), step.given & inside
    elif others:
        yield from ((sp.Eq(other, value, evaluate=False), step.given) for other in others)
    elif step.serves and not step.target:
        yield from ((clause, step.given) for clause in _clauses(value))


def _nearest_target(section: Section, place: int) -> Target:
    steps = (*section.steps[place::-1], *section.steps[place:])
    return next((step.about for step in steps if step.about), LIKELIHOOD)


def remark_lines(derivation: Derivation) -> Iterator[CheckedLine]:
    """The relations in the sentences that stand outside the working."""
    remarks = [(derivation.irregular, Assertion(LIKELIHOOD, None))]
    remarks += [(reason, Assertion(LIKELIHOOD, None)) for reason in derivation.missing.values()]
    for result in derivation.results.values():
        remarks += zip(
            (case.note for case in result.cases), Assertion.of_cases(result), strict=True
        )
    for remark, case in remarks:
        for relation in _relations(remark, derivation.model) if remark else ():
            said = Assertion.of_relation(relation, case.target, case.given, case.unless)
            yield CheckedLine("a remark", remark, case.target, _tally(said, RARE_CASES))


def _relations(sentence: Prose, model: Model) -> Iterator[sp.Basic]:
    """A short name that is one of the model's own says that the two are equal."""
    for piece in sentence.mathematics:
        yield from _clauses(piece) if is_relation(piece) else ()
        for short, value in (node.args for node in piece.atoms(Named)):
            for variable in model.variables:
                if variable.name == short.name and variable.symbol.is_Symbol:
                    yield sp.Eq(variable.symbol, value, evaluate=False)
    if _RELATION_SIGN.search(sentence.text):
        yield sp.Symbol(sentence.text)


def _clauses(value: sp.Basic | None) -> tuple[sp.Basic, ...]:
    return () if value is None else value.args if isinstance(value, sp.And) else (value,)


def _tally(assertion: Assertion, wanted: int) -> Tally:
    """What is displayed, but is neither a relation nor about a target, cannot be tried."""
    if assertion.is_relation:
        return Tally(assertion, wanted)
    return Tally(assertion, wanted, untestable="it does not say what it is about")


def case_lines(result: Result) -> Iterator[CheckedLine]:
    for place, case in enumerate(Assertion.of_cases(result), start=1):
        is_formula = case.status == "unique" and not getattr(case.value, "is_number", False)
        wanted = MIN_CASES if place == 1 or is_formula else RARE_CASES
        tally = Tally(case, wanted, in_floats=_is_needed_in_floats(result))
        yield CheckedLine(f"case {place} of the result", result, result.target, tally)


def _is_needed_in_floats(result: Result) -> bool:
    """An estimate must not overflow. A likelihood is tried far in its tails, where it may."""
    return not result.target.kind.endswith("likelihood")


def pasted_lines(derivation: Derivation, result: Result) -> Iterator[CheckedLine]:
    """The result as one formula, read back from the text that a user would copy."""
    if (formula := derivation.formula(result.target)) is not None:
        with suppress(InputError):  # it may be longer than a user is allowed to type
            formula = derivation.model.scope().formula(formula_text(formula))
        # Where the objective is unbounded at more than one point, there is nothing to paste.
        pointless = (c.when for c in result.cases if c.status == "unbounded" and c.value is None)
        is_partial = result.target.kind in (*ERRORS, "crlb", "estimate", "max_log_likelihood")
        given = result.main.when if is_partial else sp.true
        if result.cases[-1].status == "improper":  # that case has its own check
            given = sp.Or(*(case.when for case in result.cases[:-1]))
        tally = Tally(
            Assertion(result.target, formula, given, tuple(pointless), support=sp.true),
            in_floats=_is_needed_in_floats(result),
        )
        yield CheckedLine("the pasted formula", result, result.target, tally)


def prior_lines(model: Model, stand_in: Model) -> Iterator[CheckedLine]:
    """All else trusts the prior that the trials use, so one not the user's has its own check."""
    priors = {
        Target("prior", name): prior.formula
        for name, prior in model.priors.items()
        if prior != stand_in.priors[name]
    }
    if derived := [model.priors[name].formula for name in model.jeffreys if name in model.priors]:
        priors[Target("jeffreys")] = sp.Mul(*derived)
    for target, formula in priors.items():
        tally = Tally(Assertion(target, formula, up_to_constant=True))
        yield CheckedLine("the derived prior", None, target, tally)
