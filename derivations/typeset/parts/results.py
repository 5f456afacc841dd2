"""A result and its cases, as formulas and as sentences."""

from collections.abc import Iterable

import sympy as sp

from derivations.formula.arrays import is_array
from derivations.model.latents import is_of_one_row
from derivations.model.targets import KINDS, OPTIMA, Target
from derivations.symbolic.records import Case, Derivation, Result
from derivations.typeset.groups import each_entry
from derivations.typeset.latex.logic import brace
from derivations.typeset.latex.pieces import BREAK
from derivations.typeset.words import Math, Words, capitalised, cased, listed, words
from derivations.typeset.writer import Writer

# The kinds that have a card, in the order shown.
TITLES = {name: kind.title for name, kind in KINDS.items() if kind.title}


def in_order(derivation: Derivation, targets: Iterable[Target]) -> list[Target]:
    """Those that have a card, by kind and then as the unknowns are declared."""
    model = derivation.model
    kinds, names = list(TITLES), ["", *(v.name for v in model.latents + model.unknowns)]
    names += [*model.quantities, *model.estimators, *model.losses]
    shown = [target for target in targets if target.kind in TITLES]
    shown.sort(key=lambda t: (kinds.index(t.kind), names.index(t.unknown)))
    if model.latents:  # the steps are its results; the estimates themselves seldom have formulas
        shown.sort(
            key=lambda t: (
                not is_of_one_row(t, model),
                not t.traits.in_m_step,
                t.kind not in ("marginal", "conditional"),
            )
        )
    return shown


def title(writer: Writer, target: Target, *alike: Target) -> Words:
    """`alike` are more targets of the same kind."""
    name = TITLES.get(target.kind) or capitalised(target.traits.words.removeprefix("the "))
    if target.kind == "posterior_var" and is_array(writer.notation.model[target.unknown].symbol):
        name = "Posterior covariance"
    if target.kind == "conditional" and writer.notation.model.latents:
        name = "E-step" if is_of_one_row(target, writer.notation.model) else "Gibbs step"
    if "estimator" in target.traits.about:
        estimates = (writer.math(Target("estimate", t.unknown)) for t in (target, *alike))
        return words(name, " of ", listed(estimates))
    if "loss" in target.traits.about:
        return words(name, ": ", listed(t.unknown.replace("_", " ") for t in (target, *alike)))
    if target.kind == "map" and target.unknown in writer.notation.model.quantities:
        name = "Posterior mode"
    model = writer.notation.model
    if target.unknown and len(model.unknowns) + len(model.latents) + len(model.quantities) > 1:
        is_for = target.kind in ("fisher", "crlb", "mle_bias", "mle_var") or "step" in name
        joint = " for " if is_for else " of "
        return words(name, joint, listed(writer.math(t.unknown) for t in (target, *alike)))
    return words(name)


def parts_of(result: Result) -> list[sp.Basic]:
    parts = [result.support]
    for case in result.cases:
        parts += [case.when, *(case.ends or ()), *[case.value] * (case.value is not None)]
        parts += case.note.mathematics if case.note else ()
    return parts


def main_line(writer: Writer, result: Result) -> str:
    """The textbook case, with its condition."""
    line = writer.left(result.target, result.main.value) + outcome(writer, result, result.main)
    return line + writer.proviso(result.support, "for") + writer.proviso(result.main.when)


def equation(writer: Writer, result: Result) -> str:
    return writer.left(result.target, result.main.value) + all_cases(writer, result)


def all_cases(writer: Writer, result: Result) -> str:
    """The right side, with a brace if it has cases."""
    support = writer.proviso(result.support, "for")
    if len(result.cases) == 1:
        return outcome(writer, result, result.main) + support + writer.proviso(result.main.when)
    cases = [(outcome(writer, result, case), case.when) for case in result.cases]
    return brace(writer.printer, cases) + support


def outcome(writer: Writer, result: Result, case: Case) -> str:
    if case.ends and case.ends[0] != case.ends[1]:
        low, high = (writer.right(result.target, end, small=True) for end in case.ends)
        return rf"\text{{any value in }} {BREAK}[{low}, {BREAK}{high}]"
    if case.status == "infinite":
        return r"\infty" if case.value is None else writer.printer(case.value)
    if case.value is None:
        return r"\text{not unique}" if case.status == "interval" else r"\text{undefined}"
    remark = r"\text{ (unbounded there)}" * (case.status == "unbounded")
    by_entry = writer.notation.is_by_entry(result.target, result.main.value)
    return writer.right(result.target, each_entry(case.value) if by_entry else case.value) + remark


def sentence(writer: Writer, target: Target, case: Case, opening: str) -> Words:
    """One case as a sentence."""
    small = writer.small
    condition = (
        () if case.when == sp.true else (", if " if opening else "If ", Math(small(case.when)))
    )
    lead = words(opening, *condition)
    note = writer.words(case.note) if case.note else words()
    if note and case.status in ("unbounded", "infinite", "improper"):
        said = note  # it is the verdict, with its reason
    else:
        said = words(verdict(writer, target, case), ".", " " * bool(note), note)
    return words(lead, ", " * bool(lead), cased(said, upper=not lead))


def verdict(writer: Writer, target: Target, case: Case) -> Words:
    """What a case says, as a clause."""
    objective = OPTIMA.get(target.kind, "density")
    match case.status:
        case "interval" if case.ends and case.ends[0] == case.ends[1]:
            return verdict(writer, target, Case(case.when, case.ends[0]))
        case "interval" if case.ends == (-sp.oo, sp.oo):
            return words("every value is a maximum")
        case "interval" if case.ends:
            low, high = (Math(writer.right(target, end, small=True)) for end in case.ends)
            return words("every value from ", low, " to ", high, " is a maximum")
        case "interval":
            return words("the maximum is not unique")
        case "unbounded" if case.value is not None:
            point = writer.right(target, case.value, small=True)
            place = Math(f"{writer.latex(target.unknown)} = {point}")
            return words(f"the {objective} grows without limit at ", place)
        case "unbounded":
            return words(f"the {objective} grows without limit")
        case "none" if target.kind in OPTIMA:
            return words("there is no maximum")
        case "infinite":
            return words("it is infinite")
        case "improper":
            return words("the posterior is improper")
    if case.value is None:
        return words("it does not exist")
    return words(Math(writer.left(target, case.value) + writer.right(target, case.value, True)))
