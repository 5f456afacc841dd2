"""Goes through a document as a marker would: each relation in the light of those before."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from string import ascii_lowercase

import sympy as sp

from derivations.claims.verdicts import Verdict
from derivations.documents import excuses, qualified, worked
from derivations.documents.context import Context
from derivations.documents.cutting import Chain, Member
from derivations.documents.equations import is_equation
from derivations.documents.follows import follows
from derivations.documents.habits import meaning_of_l
from derivations.documents.quantities import HAT, is_family, target_of, targets_in
from derivations.documents.relations import Relation
from derivations.documents.sides import MISFITS, Side, Sides
from derivations.documents.verdicts import Found, Judges, Line
from derivations.errors import InputError
from derivations.formula.arrays import is_zero
from derivations.formula.unparse import FormulaWriter
from derivations.model.written.densities import OF_A_COUNT
from derivations.verify.assertions import subject

MAX_READINGS = 8  # of one relation
SLIPS_RECALLED = 6  # the latest wrong lines, from which another may follow
_ZERO = [Side(sp.S.Zero)]


@dataclass
class _Walk:
    """How far a chain has come. Each member is held against `head`, the first that could be read.

    `link` is ∝ or + once a constant has been left open, and the chain then goes on from `base`.
    """

    head: list[Side]
    shape: Relation
    link: str = "="
    last: list[Side] = field(default_factory=list)
    base: list[Side] = field(default_factory=list)
    at_estimate: bool = False  # the equation for the estimate has just been substituted


class Marker:
    def __init__(self, judges: Judges, chains: Sequence[Chain]) -> None:
        self.judges, self.model, self.sides = judges, judges.model, Sides(judges.model, chains)
        if habits := meaning_of_l(chains, self.sides, judges.under(sp.true)):
            self.sides = Sides(self.model, chains, habits)
        self._other_priors: list[tuple[int, Relation]] = []
        self._slips: list[tuple[int, Relation, str]] = []
        self._estimates = ("mle", "map") if self.model.priors or self.model.jeffreys else ("mle",)
        self._is_solving = self._is_solved = False
        texts = " ".join(member.text for chain in chains for member in chain.members)
        self._moments = ("moments",) * bool(re.search(r"_\W*[a-z]*\W*(MM|M[oO]M)", texts))
        self.context = Context(judges, self.sides, chains)
        lines = [line for chain in chains for line in self._chain(chain)]
        self.lines = sorted(lines, key=lambda line: line.line)

    def _chain(self, chain: Chain) -> Iterator[Line]:
        first, second, *_ = chain.members
        head, fault = self.sides.head(first.text, second)
        shape = Relation(sp.S.Zero, sp.S.Zero, along=self.sides.unknowns_of(first.text))
        walk = _Walk(head, shape, head[0].link if head else "=")
        walk.at_estimate = self._is_solved and bool(chain.place)
        for before, member in pairwise(chain.members):
            text = f"{first.text if before is first else '...'} {member.sign} {member.text}".strip()
            sides, reason = self.sides.tried(member.text, self._variable(walk.head))
            link = sides[0].link if sides and member.sign != "∝" else "∝"
            if member.sign == "∼" and sides:
                link = link if is_family(sides[0].value) or link == "+" else "∝"
                sides = self.sides.in_noise(first.text, sides)
            is_nought = bool(sides) and is_zero(sides[0].value) and link == "="
            if self.sides.defines(member):
                line = _said(text, member, "definition")
                walk.shape = replace(walk.shape, is_identity=True)
            elif (is_same := worked.arithmetic(before.text, member.text, self.sides)) is not None:
                reason = f"it is {'' if is_same else 'not '}the number before, to the digits shown"
                line = _said(text, member, "right" if is_same else "wrong", reason)
            elif sides and walk.head:
                readings = self._readings(walk, sides, link, is_nought)
                line = self._line(text, member, readings, chain, self._variable(walk.head))
            else:
                rule = self._in_any_letters(text, before, member)
                line = rule or _said(text, member, "unread", reason or fault)
            if line.fails and is_nought and not (walk.last or before is first):
                line = _said(text, member, "unread", "what is set to zero could not be read")
            yield line
            if is_nought or walk.head[:1] == _ZERO:
                walk.shape = replace(walk.shape, solved=True)
            if not is_nought and walk.head[:1] in ([], _ZERO):
                walk.head, link = sides, "="
            walk.base = sides if line and link != "=" else walk.base if line else []
            walk.link = walk.link if link == "=" or not (sides or member.sign == "∝") else link
            walk.last = walk.last if is_nought else sides

    def _variable(self, head: list[Side]) -> sp.Basic | None:
        """That of which the chain's first member is the density, or the slope of its log."""
        target = target_of(head[0].value, self.model) if head else None
        if target and target.kind == "quantity_score":
            return subject(target, self.model)
        if target and target.kind != HAT and target.traits.is_density:
            return (
                subject(target, self.model) if target.unknown or not target.traits.about else None
            )
        return None

    def _readings(
        self, walk: _Walk, sides: list[Side], link: str, is_nought: bool
    ) -> list[Relation]:
        """What is set to zero is the member before, unless the head may be 0 everywhere."""
        pairs = [(walk.head, sides, walk.link if link == "=" else link)]
        if walk.head[:1] == _ZERO:
            pairs = [(sides, _ZERO, "=")]
        elif is_nought and walk.last:
            target = target_of(walk.head[0].value, self.model)
            is_level = target is not None and (target.kind == HAT or target.traits.derivative != 1)
            pairs = [*pairs * is_level, (walk.last, sides, "=")]
        elif link == "=" and walk.base:
            pairs = [(walk.base, sides, "="), (walk.head, sides, "=")]
        readings = [
            replace(
                walk.shape,
                left=left.value,
                right=right.value,
                link="∝" if left.convention == OF_A_COUNT and how == "=" else how,
                given=left.given & right.given,
                estimates=self._estimates[: 1 if self._is_solving else 2] + self._moments,
                is_identity=walk.shape.is_identity or lefts is walk.base,
                uses=left.uses | right.uses,
                convention=" and ".join(filter(None, (left.convention, right.convention))),
            )
            for lefts, rights, how in pairs
            for left, right in product(lefts, rights)
        ][:MAX_READINGS]
        head = target_of(readings[0].left, self.model)
        if walk.at_estimate and head and head.kind.endswith("curvature"):
            readings.append(replace(readings[0], solved=True))
        return readings

    def _in_any_letters(self, text: str, before: Member, member: Member) -> Line | None:
        """A rule such as log aᵏ = k log a is right if it holds whatever its letters stand for."""
        called = re.findall(r"(?<![A-Za-z])([a-z]) *(?:\\left)?\(", f"{before.text}, {member.text}")
        letters = "".join(letter for letter in ascii_lowercase if letter not in called)
        with suppress(*MISFITS):
            (left,), (right,) = (self.sides.of(m.text, dummies=letters) for m in (before, member))
            relation = Relation(left.value, right.value, is_identity=True)
            is_exact = member.sign == left.link == right.link == "="
            if is_exact and (found := self.judges.holding((relation,), sp.true)):
                return _judged(text, member, found)
        return None

    def _line(
        self,
        text: str,
        member: Member,
        readings: list[Relation],
        chain: Chain,
        variable: sp.Basic | None,
    ) -> Line:
        sets_prior = is_family(readings[0].right) and not readings[0].right.free_symbols
        if excuses.is_setting(readings[0], self.model) or (
            sets_prior and member.line in dict(self.context.settings)
        ):
            self.context.note_setting(readings[0])
            return _said(text, member, "definition", "it gives a value for an example")
        given, doubt = excuses.condition(chain.condition, self.sides, variable)
        options = tuple(replace(relation, given=relation.given & given) for relation in readings)
        try:
            excuse = doubt or excuses.excuse(options[0], self.model, chain.is_supposed)
            if excuse and (numbers := self.context.example(options, member)):
                return _said(text, member, "right", f"it holds for {numbers}")
            held = self.judges.holding(options, sp.true) or self.context.holding(options, chain)
            is_worked = not (held or excuse) and self.context.is_in_example(member)
            if is_worked and (numbers := self.context.example(options, member)):
                return _said(text, member, "right", f"it holds for {numbers}")
            if excuse and not held:
                raise InputError(excuse)
            found = held or self.context.special_case(options, member.line)
            if not found and (excuse := qualified.doubt(options[0], chain, self.model)):
                raise InputError(excuse)
            found = found or self.judges.verdict(options, sp.true)
        except InputError as error:
            heads = targets_in(options[0].left, self.model).values()
            if any(target.kind == "prior" for target in heads):
                self._other_priors.append((member.line, options[0]))
            return _said(text, member, "unread", str(error))
        except MISFITS as error:
            return _said(text, member, "unread", f"it could not be evaluated ({error})")
        line, relation = _judged(text, member, found), found.relation
        if line.fails and (number := self._source(relation, self._other_priors)):
            return _said(
                text, member, "unread", f"it follows from the other prior of line {number}"
            )
        line = self._blamed(line, relation) if line.fails else line
        self._note_context(relation)
        self._is_solved = bool(line) and is_equation(relation, self.model)
        if line:
            self.context.note_right(relation)
        return line

    def _blamed(self, line: Line, relation: Relation) -> Line:
        """With how it was read and on what it rests: an earlier slip, or the definitions used."""
        sentences = list(line.sentences)
        # A line that holds on a region would follow from any other, so it needs the same region.
        alike = [s for s in self._slips if line.verdict == "wrong" or s[2] == line.condition]
        if number := self._source(relation, [slip[:2] for slip in alike]):
            line = replace(line, follows=True)
            sentences.insert(0, f"It follows correctly from line {number}.")
        self._slips.append((line.line, relation, line.condition or line.verdict))
        sentences += [f"It was read as {line.read_as}"] * bool(line.read_as)
        for key, (name, body, signed) in self.sides.definitions.items():
            if key in relation.uses:
                sentences.append(f"It uses {name.text} = {body.text}, from line {signed.line}.")
        return replace(line, sentences=tuple(sentences))

    def _source(self, relation: Relation, earlier: list[tuple[int, Relation]]) -> int | None:
        """The line of the latest from which the relation follows."""
        for number, other in reversed(earlier[-SLIPS_RECALLED:]):
            with suppress(*MISFITS):
                if follows(relation, other, self.judges.under(sp.true)):
                    return number
        return None

    def _note_context(self, relation: Relation) -> None:
        """A plain hat is the maximum of what was last spoken of, and only that while solving."""
        targets = [t for t in targets_in(relation.left, self.model).values() if t.kind != HAT]
        if len(self._estimates) > 1 and targets:
            is_bayesian = any(target.traits.needs_prior for target in targets)
            self._estimates = ("map", "mle") if is_bayesian else ("mle", "map")
        is_score = any(target.traits.derivative == 1 for target in targets)
        is_open = is_equation(relation, self.model) and not relation.left.is_Atom
        self._is_solving = is_score or (self._is_solving and is_open)


def _judged(text: str, member: Member, found: Found) -> Line:
    judgement, relation, note = found
    notes = note, relation.convention and f"It is read with {relation.convention}."
    line = replace(Line(**vars(judgement)), claim=text, line=member.line, read_as=_text(relation))
    return replace(line, sentences=(*line.sentences, *filter(None, notes)))


def _said(text: str, member: Member, verdict: Verdict, reason: str = "") -> Line:
    sentence = re.sub(r"^i(?=ts?\b)", "I", reason.rstrip(".")) + "."
    return Line(text, verdict, (sentence,) * bool(reason), line=member.line)


def _text(relation: Relation) -> str | None:
    with suppress(*MISFITS):
        left, right = map(FormulaWriter().text, relation.sides)
        sign = "∝" if relation.link == "∝" else "="
        return f"{left} {sign} {right}{' + const' * (relation.link == '+')}"
    return None
