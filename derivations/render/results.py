"""Results as cards: the formula, when it holds, and what happens otherwise."""

from collections.abc import Iterable
from dataclasses import dataclass

import sympy as sp

from derivations.derive.records import Case, Definition, Derivation, Result
from derivations.model.arrays import is_array
from derivations.model.targets import KINDS, Target
from derivations.render.code import numpy_code
from derivations.render.latex_logic import brace
from derivations.render.steps import with_names
from derivations.render.tex import BREAK, unbroken
from derivations.render.words import Math, Words, capitalised, cased, listed, words
from derivations.render.writer import Writer
from derivations.verify.verified import Verified

# The kinds that have a card, in the order shown.
TITLES = {
    "mle": "Maximum likelihood estimate",
    "map": "MAP estimate",
    "prior": "Prior",
    "posterior": "Posterior",
    "conditional": "Conditional posterior",
    "posterior_mean": "Posterior mean",
    "posterior_var": "Posterior variance",
    "predictive": "Posterior predictive",
    "log_evidence": "Log-evidence",
    "fisher": "Fisher information of one observation",
    "mle_bias": "Bias of the MLE",
    "mle_var": "Variance of the MLE",
}
_OBJECTIVES = {"mle": "likelihood", "map": "posterior density"}


@dataclass(frozen=True)
class Card:
    """`notes` are the main case's remark and then the other cases."""

    target: Target
    anchor: str
    title: Words
    badge: str
    formulas: tuple[Math, ...]
    notes: tuple[Words, ...]
    latex: str
    code: str


@dataclass(frozen=True)
class Gap:
    """Quantities that have no formula here, for one reason."""

    anchors: tuple[str, ...]
    title: Words
    reason: Words


def anchor(target: Target) -> str:
    return str(target).replace(".", "-")


def in_order(derivation: Derivation, targets: Iterable[Target]) -> list[Target]:
    """Those that have a card, by kind and then as the unknowns are declared."""
    kinds, names = list(TITLES), ["", *(unknown.name for unknown in derivation.model.unknowns)]
    shown = [target for target in targets if target.kind in TITLES]
    return sorted(shown, key=lambda t: (kinds.index(t.kind), names.index(t.unknown)))


def title(writer: Writer, target: Target) -> Words:
    name = TITLES.get(target.kind) or capitalised(KINDS[target.kind].removeprefix("the "))
    if target.kind == "posterior_var" and is_array(writer.notation.model[target.unknown].symbol):
        name = "Posterior covariance"
    if target.unknown and len(writer.notation.unknowns) > 1:
        joint = " for " if target.kind in ("fisher", "mle_bias", "mle_var") else " of "
        return words(name, joint, writer.math(target.unknown))
    return words(name)


def cards(verified: Verified, writer: Writer, targets: Iterable[Target]) -> list[Card]:
    """A name is defined on the first card that uses it."""
    derivation, made = verified.derivation, []
    seen: set[Definition] = set()
    exceptions: dict[tuple[str | Words, ...], Target] = {}
    for target in targets:
        result = derivation.results[target]
        used = definitions_in(derivation, parts_of(result))
        fresh = [definition for definition in used if definition not in seen]
        seen.update(used)
        copied = with_names(writer, equation(writer, result), used)
        main, *others = result.cases
        has_formula = bool(main.ends) or (main.status == "unique" and main.value is not None)
        notes = [_case(writer, result, case, "Otherwise") for case in others]
        earlier = exceptions.setdefault((target.kind, *notes), target)
        if earlier != target and len(notes) > 1:
            notes = [words("Otherwise, as for ", writer.math(earlier), ".")]
        if not has_formula:
            notes.insert(0, _case(writer, result, main, ""))
        elif main.note:
            notes.insert(0, writer.words(main.note))
        made.append(
            Card(
                target,
                anchor(target),
                title(writer, target),
                _badge(verified, result),
                with_names(writer, main_line(writer, result) if has_formula else "", fresh),
                tuple(notes),
                unbroken(r" \quad ".join(line.latex for line in copied)),
                numpy_code(derivation, result, used),
            )
        )
    return made


def gaps(derivation: Derivation, writer: Writer, targets: Iterable[Target]) -> list[Gap]:
    by_reason: dict[Words, list[Target]] = {}
    for target in targets:
        by_reason.setdefault(writer.words(derivation.missing[target]), []).append(target)
    return [
        Gap(
            tuple(map(anchor, group)),
            listed((title(writer, t) for t in group), " · ", " · "),
            reason,
        )
        for reason, group in by_reason.items()
    ]


def parts_of(result: Result) -> list[sp.Basic]:
    parts = [result.support]
    for case in result.cases:
        parts += [case.when, *(case.ends or ()), *[case.value] * (case.value is not None)]
        parts += case.note.mathematics if case.note else ()
    return parts


def definitions_in(derivation: Derivation, formulas: Iterable[sp.Basic]) -> list[Definition]:
    """The definitions that the formulas rest on, each after those that it uses."""
    needed = set().union(*(formula.free_symbols for formula in formulas))
    used = []
    for definition in reversed(derivation.definitions):
        if definition.symbol in needed:
            needed |= definition.value.free_symbols
            used.append(definition)
    return used[::-1]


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
        low, high = (writer.right(result.target, end) for end in case.ends)
        return rf"\text{{any value in }} [{low}, {BREAK}{high}]"
    if case.status == "infinite":
        return r"\infty" if case.value is None else writer.printer(case.value)
    if case.value is None:
        return r"\text{not unique}" if case.status == "interval" else r"\text{undefined}"
    remark = r"\text{ (unbounded there)}" * (case.status == "unbounded")
    return writer.right(result.target, case.value) + remark


def _case(writer: Writer, result: Result, case: Case, opening: str) -> Words:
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
        said = words(verdict(writer, result.target, case), ".", " " * bool(note), note)
    return words(lead, ", " * bool(lead), cased(said, upper=not lead))


def verdict(writer: Writer, target: Target, case: Case) -> Words:
    """What a case says, as a clause."""
    objective = _OBJECTIVES.get(target.kind, "density")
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
        case "none" if target.kind in _OBJECTIVES:
            return words("there is no maximum")
        case "infinite":
            return words("it is infinite")
        case "improper":
            return words("the posterior is improper")
    if case.value is None:
        return words("it does not exist")
    return words(Math(writer.left(target, case.value) + writer.right(target, case.value, True)))


def _badge(verified: Verified, result: Result) -> str:
    check = verified.checks.get(result.target)
    checked = f"checked on {check.cases} cases" if check else "checked"
    if result.target.kind not in _OBJECTIVES:
        return checked
    return f"proved, and {checked}" if result.proved else f"{checked}, not proved"
