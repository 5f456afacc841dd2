"""What a document has said so far, on which a line that fails by itself may rest."""

import re
from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from derivations.claims.verdicts import Judgement
from derivations.documents import excuses, qualified, worked
from derivations.documents.cutting import Chain, Member
from derivations.documents.ordinary import ordinary_data
from derivations.documents.relations import LOG, Relation
from derivations.documents.sides import Sides
from derivations.documents.verdicts import Found, Judges
from derivations.formula.nodes import names_in
from derivations.formula.unparse import formula_text

LINES_BEFORE, LINES_AFTER = 8, 2  # within which "if a = 1" is taken to speak of a relation


class Context:
    """Conditions, letters that were given a new meaning, and the numbers of an example."""

    def __init__(self, judges: Judges, sides: Sides, chains: Sequence[Chain]) -> None:
        self.judges, self.sides = judges, sides
        self.settings = list(excuses.settings(chains, sides))
        self._ordinary = ordinary_data(judges.under(sp.true).tester.derivation)
        self._provisos: dict[sp.Basic, sp.Basic] = {}  # by left side: the last "if" that it had
        self._values: dict[sp.Basic, sp.Basic] = {}  # the latest that were given for an example
        self._example_line = 0  # the latest that held for an example's numbers
        self._log = ""  # what ℓ has last been shown to stand for, if not the log-likelihood

    def note_setting(self, relation: Relation) -> None:
        if not relation.left.is_number and relation.right.is_number:
            self._values[relation.left] = relation.right

    def note_right(self, relation: Relation) -> None:
        if relation.left == LOG.symbol:
            self._log = ""
        if relation.given != sp.true:
            self._provisos[relation.left] = relation.given

    def example(self, options: tuple[Relation, ...], member: Member) -> str:
        """The numbers for which a reading holds, in words, if there are such."""
        quantities = self.judges.under(sp.true)
        for relation in options:
            if numbers := worked.holds_for(relation, member.text, self._values, quantities):
                self._example_line = member.line
                return numbers
        return ""

    def is_in_example(self, member: Member) -> bool:
        """Whether it goes on with worked numbers, though some of its names are still letters."""
        is_near = self._example_line > 0 and member.line - self._example_line <= LINES_BEFORE
        return is_near and bool(re.search(r"[3-9]|\d\.?\d", member.text))

    def holding(self, options: tuple[Relation, ...], chain: Chain) -> Found | None:
        """Under a condition that was given before or goes unsaid, or as the prose explains it."""
        premise, _ = excuses.condition(chain.premise, self.sides, None)
        conditions = (premise, self._provisos.get(options[0].left, sp.true))
        meant = {
            f"It is taken to keep the condition {formula_text(given)}, given before.": [
                replace(relation, given=relation.given & given) for relation in options
            ]
            for given in conditions
            if given != sp.true
        }
        if self._ordinary != sp.true:
            given = sp.And(*conditions, self._ordinary)
            said = f"It is taken to be about ordinary data: {formula_text(self._ordinary)}."
            meant[said] = [replace(each, given=each.given & given) for each in options]
        if chain.posterior:
            quantities = self.judges.under(sp.true)
            given_anew = (excuses.as_posterior(x, chain.posterior, quantities) for x in options)
            said = f"The text has given {chain.posterior} to the posterior."
            meant[said] = [*filter(None, given_anew)]
        meant |= qualified.readings(options, chain, self.sides.model)
        log = chain.qualifiers.log or self._log
        renaming, renamed = qualified.with_letter_as(log, options, chain, self.sides.model)
        for said, readings in (*meant.items(), (renaming, renamed)):
            if readings and (found := self.judges.holding(tuple(readings), sp.true)):
                self._log = log if said == renaming else self._log
                return found._replace(note=f"{said} {found.note}".strip())
        return None

    def special_case(self, options: tuple[Relation, ...], line: int) -> Found | None:
        """A line that fails in general may be about values that were given to the known names."""
        before = [(at, setting) for at, setting in self.settings if at <= line + LINES_AFTER]
        before.sort(key=lambda pair: -abs(pair[0] - line))
        settings = [setting for at, setting in before if at >= before[-1][0] - LINES_AFTER]
        if not (settings and self.judges.is_refuted(options)):
            return None
        supposed = sp.And(*{setting.lhs: setting for setting in settings}.values())
        if names_in(supposed) <= names_in(options[0].right):
            return None  # it keeps every one of those letters, and so speaks in general
        is_near = line - before[-1][0] <= LINES_BEFORE
        special = self.judges.holding(options, supposed)
        case = f"the case {formula_text(supposed)}, of line {before[-1][0]}"
        if special and (is_near or line - self._example_line <= LINES_BEFORE):
            return special._replace(note=f"It is taken to be about {case}. {special.note}".strip())
        if special or (is_near and not self.judges.is_refuted(options, supposed)):
            reason = f"It does not hold in general, but may be meant for {case}."
            return Found(Judgement("", "unread", (reason,)), options[0], "")
        return None
