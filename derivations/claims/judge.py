"""Judges a user's formulas against the numeric side, so a closed form of our own is not needed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import sympy as sp

from derivations.claims.conditions import condition_for
from derivations.claims.diagnosis import diagnose
from derivations.claims.identities import Identity
from derivations.claims.nearby import is_generic
from derivations.claims.proof import is_proved
from derivations.claims.reading import Claim, claim_text, in_notation, read_claim
from derivations.claims.regions import centre_of_region
from derivations.claims.shrinking import smallest
from derivations.claims.tally import ClaimTally
from derivations.claims.testing import Tester
from derivations.claims.thresholds import unjudged_side
from derivations.claims.verdicts import Judgement, Quoted, Sentence
from derivations.errors import InputError, located
from derivations.formula.functions import is_condition
from derivations.formula.integrals import Average, Integral
from derivations.formula.parse import Unfamiliar
from derivations.formula.unparse import formula_text
from derivations.model.model import Model
from derivations.symbolic.limit import OutOfTime
from derivations.verify.assertions import Assertion
from derivations.verify.counterexamples import Counterexample, counterexample
from derivations.verify.findings import Finding
from derivations.verify.guards import check_density
from derivations.verify.trial import Trial
from derivations.verify.verified import MIN_CASES
from derivations.verify.working import Working

MAX_TOLERANCE = 0.05  # a slip such as n - 1 for n would pass a larger one on many samples


def check(
    model: Model, claims: Iterable[Claim], given: str | None = None, tolerance: float = 0.0
) -> list[Judgement]:
    """A claim is `TARGET = FORMULA`, or a target and a function of the data and known values."""
    if not 0 <= tolerance <= MAX_TOLERANCE:
        raise InputError(f"a tolerance is between 0 and {MAX_TOLERANCE}, such as 1e-4")
    condition = read_given(model, given)
    with located(model.source):
        read = [(claim_text(claim), read_claim(claim, model, condition)) for claim in claims]
        check_density(model)
    tester = Tester(model, condition)
    return [judge(tester, text, replace(claim, tolerance=tolerance)) for text, claim in read]


def read_given(model: Model, given: str | None) -> sp.Basic:
    with located(model.source), located("given"):
        try:
            return sp.true if given is None else model.scope().condition(given)
        except Unfamiliar as error:
            if not is_condition(condition := in_notation(str(given), model, error)[0]):
                raise
            return condition


def judge(tester: Tester, text: str, claim: Assertion) -> Judgement:
    found = examine(tester, text, claim)
    return found if isinstance(found, Judgement) else against(tester, text, found)


def examine(tester: Tester, text: str, claim: Assertion) -> Judgement | ClaimTally:
    """The tally of a claim that fails, since it is slow to say how; else the verdict."""
    tally, unproved = tester.first_test(claim), "not proved"
    proved = isinstance(claim, Identity) and claim.is_trivial
    if tally.derived is not None and not tally.differed:
        try:
            proved = is_proved(claim, tally.derived, tester.derivation)
        except OutOfTime:
            unproved = "the clock stopped the search for a proof"
    if not proved:
        tester.test_further(tally)
    elif tally.derived is not None and claim.formulas.has(sp.Piecewise, sp.Min, sp.Max):
        tester.test_branches(tally)  # the first test may have missed a case
    if len(tally.near) > len(tally.agreed):  # too often to be the numeric side's doing
        tally.differed += tally.near
    if tally.differed:
        return tally
    if (cases := len(tally.agreed)) < MIN_CASES:
        return Judgement.saying(text, "undecided", [(_why_undecided(tally),)], cases=cases)
    is_formula = not (proved or claim.is_relation or claim.formulas.has(Integral, Average))
    if is_formula and (side := unjudged_side(claim, tally.judged, tally.unjudged)) is not None:
        where = Quoted("condition", formula_text(side))
        sentence = (f"It agreed on {cases} samples, but none could be judged where ", where, ".")
        return Judgement.saying(text, "undecided", [sentence], cases=cases)
    checked = f"on {cases} samples (largest relative error {tally.worst_error:.0e})"
    checked = f"on {cases} samples, to {claim.tolerance:g}" if claim.tolerance else checked
    how = f"Proved: it is the derived formula. Also checked numerically {checked}."
    how = how if proved else f"Checked numerically {checked}; {unproved}."
    sentences = [(sentence,) for sentence in (how, *_remarks(tally))]
    return Judgement.saying(text, "right", sentences, cases=cases, proved=proved)


def against(tester: Tester, text: str, tally: ClaimTally) -> Judgement:
    claim, model = tally.assertion, tester.derivation.model
    sample, finding = smallest(tally)
    found = counterexample(model, sample, finding)
    gives = _gives(claim, found)
    example, ending = ("For ", *_place(found), gives), []
    true = None if tally.derived is None else formula_text(tally.derived)
    if true:
        ending = [("The true formula is ", Quoted("truth", true, str(claim.target)))]
    cases = len(tally.agreed) + len(tally.differed)
    facts = {"cases": cases, "counterexample": found, "true_formula": true}
    if (centre := centre_of_region(tally)) is None:
        generic = [trial for trial, _ in tally.differed if is_generic(trial.sample)]
        really = diagnose(claim, generic) if generic else None
        sentences = [example, *([(really,)] if really else []), *ending]
        return Judgement.saying(text, "wrong", sentences, really=really, **facts)
    tally.differed.append((Trial(tester.derivation, sample), finding))
    where, near = None, _place(counterexample(model, centre.sample, Finding(0.0, "", "")))
    opening = ("It held for samples near ", *near, ", but no simple condition was found.")
    if fitted := condition_for(tally, tester.derivation, tester.full_test):
        where, tried = (
            formula_text(fitted[0]),
            f", on all {fitted[1]} such samples that were tried.",
        )
        opening = ("It holds when ", Quoted("condition", where), tried)
    return Judgement.saying(
        text, "conditional", [opening, example, *ending], condition=where, **facts
    )


def _gives(claim: Assertion, found: Counterexample) -> str:
    if claim.is_relation:
        return f" the left side is {found.claimed}, but the right side is {found.true}."
    true = "the left side" if isinstance(claim, Working) else "the true value"
    matched = ", with the constant that fits at another point," * claim.up_to_constant
    return f"{matched} it gives {found.claimed}, but {true} is {found.true}."


def _place(found: Counterexample) -> Sentence:
    pieces: list[str | Quoted] = []
    for joint, part in ((", ", {**found.data, **found.known}), (" at ", found.at)):
        for place, (name, value) in enumerate(part.items()):
            pieces += [", " if place else joint, Quoted("value", str(value), name)]
    return tuple(pieces[1:])


def _why_undecided(tally: ClaimTally) -> str:
    cases = len(tally.agreed)
    found = f"It agreed on {cases} samples, but {MIN_CASES} are needed"
    found = found if cases else "It was not tested"
    if reason := tally.untestable or next(iter(tally.doubts), ""):
        return f"{found}: {reason.rstrip('.')}."
    if tally.silent:
        where = "the other samples" if cases else "every sample tried"
        return f"{found}: on {where} {_subject(tally.assertion)} does not exist."
    return f"{found}: too few samples were found that meet the condition."


def _subject(claim: Assertion) -> str:
    if isinstance(claim, Working):
        return "a side"
    return "a smooth peak" if claim.is_relation else str(claim.target)


def _remarks(tally: ClaimTally) -> Iterator[str]:
    if tally.silent:
        yield f"On {tally.silent} more, {_subject(tally.assertion)} does not exist."
    if unsure := len(tally.doubts) + len(tally.near):
        yield f"On {unsure} more the numeric side was inconclusive."
