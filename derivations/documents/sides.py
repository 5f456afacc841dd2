"""The members of a document's chains as formulas, with the names that the document defines."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import sympy as sp

from derivations.documents.cutting import Chain, Member
from derivations.documents.quantities import density, is_family, shortened, targets_in
from derivations.documents.relations import is_statistic
from derivations.errors import InputError
from derivations.formula.arrays import is_array
from derivations.formula.nodes import names_in
from derivations.model.model import Model
from derivations.model.reader import Reader
from derivations.model.targets import Target
from derivations.verify.assertions import Meaningless

DUMMIES = "tu"  # letters that stand for any number, unless they are declared
ROUNDS = 4  # in which a definition that cannot be read gives way to the next of the same name
# What SymPy and NumPy raise for a formula whose parts do not fit together.
MISFITS: tuple[type[Exception], ...] = (ArithmeticError, AttributeError, LookupError, Meaningless)
MISFITS += (RuntimeError, TypeError, ValueError)

_WORD = (
    r"(?:\\(?:text|math|operatorname)[a-z]* *\{ *(?:[Cc]onst|cst|terms?\b|a const)[^{}]*\}"
    r"|\{\\rm +const[^{}]*\}|\b[Cc]onst(?:ant)?s?\b|\bcst\b)\.?"
)
_LETTER = r"(?<![\\A-Za-z])(?P<letter>[CcK](?:_\{?\d\}?|'+)?|\\[lc]?dots|\.\.\.)"
_ADDED = rf"(?:^|[-+−])\s*(?:{_WORD}|{_LETTER})\s*(?=$|[-+−]|(?P<inside>\\right|\\?[}})\]]))"
_FACTOR = rf"^(?:{_WORD}|{_LETTER}|\\frac *\{{ *1 *\}} *\{{ *(?P<over>[ZC]) *\}})(?![_^(a-z])"
_NOISE = r"(?:\\(?:bm|boldsymbol|mathbf|vec) *)?\{? *(?:\\(?:var)?epsilon|[εϵ]|eps)[^-+]{0,8}"
_IN_WORDS = {"mle": "mle", "map": "map", "posterior mode": "map"}
_IN_WORDS |= {"posterior mean": "posterior_mean", "posterior variance": "posterior_var"}
_INNER = r"((?:[^{}]|\{[^{}]*\})+)"
_RATIO = re.compile(rf"\\d?frac *\{{{_INNER}\}} *\{{{_INNER}\}}")  # μₙ/σₙ² = ... defines μₙ
_TRUNCATED = r"\\text *\{[ ,]*(?:restricted|truncated) to"
_OF_NUMBERS = r"\\(?:[dt]?frac|top|times|(?:begin|end)\{.?matrix\})"
_WITHIN = "in the definition of"
_TIMES = r"\s*(?:\\cdot|\\times|[*·×])?"


class Side(NamedTuple):
    """One reading of a member. `link` is + or ∝ if it has a constant term or factor left open."""

    value: sp.Basic
    link: str = "="
    given: sp.Basic = sp.true
    uses: frozenset[str] = frozenset()
    convention: str = ""


class Definition(NamedTuple):
    name: Member
    body: Member
    signed: Member  # the later of the two, before which the sign stands


class Sides:
    """A definition counts wherever it stands. Of two, a formula goes before a plain number."""

    def __init__(
        self, model: Model, chains: Sequence[Chain], habits: Mapping[str, str] | None = None
    ) -> None:
        self.model, self.faults = model, dict[int, str]()
        offered = sorted(_offered(chains), key=lambda offer: _is_number(offer.body.text))
        for _ in range(ROUNDS):
            self.reader, self.definitions = Reader(model), dict[str, Definition]()
            for member in (member for chain in chains for member in chain.members):
                with suppress(*MISFITS):
                    self.reader.learn(member.text)
            for name, meaning in (habits or {}).items():
                self.reader.define(name, meaning)
            keys = [self._name(offer.name.text) for offer in offered]
            for offer, key in zip(offered, keys, strict=True):
                if key is not None and self._is_open(key, offer) and self._may_define(offer):
                    with suppress(*MISFITS):
                        self.reader.define(offer.name.text, offer.body.text)
                        self.definitions[key] = offer
            faults = {
                id(o.signed): why for o in self.definitions.values() if (why := self._fault(o))
            }
            if not faults:
                break
            # One that only uses a faulty definition may be sound once that has gone.
            faults = {k: why for k, why in faults.items() if why.count(_WITHIN) < 2} or faults
            twice = {id(o.signed) for k, o in self.definitions.items() if keys.count(k) > 1}
            faults = {key: faults[key] for key in twice & faults.keys()} or faults
            self.faults |= faults
            offered = [offer for offer in offered if id(offer.signed) not in faults]
        self._defining = {id(offer.signed) for offer in self.definitions.values()} - {*self.faults}

    def defines(self, member: Member) -> bool:
        return id(member) in self._defining

    def head(self, text: str, following: Member) -> tuple[list[Side], str]:
        """Before ∼ stands a variable, which means its density, or else the density itself."""
        if following.sign == "∼":
            if (noise := self._noise(text)) is not None:
                whole = Target("likelihood").symbol if is_array(noise) else self.model.likelihood
                return [Side(whole)], ""
            if statistics := self._statistics(text):
                return statistics, ""
            sides, fault = self.tried(text, is_subject=True)
            return (sides, fault) if sides or "(" not in text else self.tried(text)
        sides, fault = self.tried(text)
        return sides, self.faults.get(id(following), fault)

    def _statistics(self, text: str) -> list[Side]:
        """Functions of all the rows, whose distribution over repeated samples may be stated."""
        return [side for side in self.tried(text)[0] if is_statistic(side.value, self.model)]

    def in_noise(self, text: str, families: list[Side]) -> list[Side]:
        """`ε ∼ f` is about the observed column, of which ε is the residual."""
        if (noise := self._noise(text)) is None:
            return families
        return [s._replace(value=density(s.value, noise)) for s in families if is_family(s.value)]

    def _noise(self, text: str) -> sp.Basic | None:
        sides, _ = self.tried(text) if re.fullmatch(_NOISE, text) else ([], "")
        columns = [column.symbol for column in self.model.observed]
        return sides[0].value if sides and sides[0].value.has(*columns) else None

    def tried(
        self, text: str, variable: sp.Basic | None = None, is_subject: bool = False
    ) -> tuple[list[Side], str]:
        """The readings, or else why there is none."""
        try:
            return (
                (self.of(text, is_subject, variable), "") if text else ([], "it has no left side")
            )
        except InputError as error:
            return [], str(error)
        except MISFITS as error:
            return [], f"its parts do not fit together ({error})"

    def _fault(self, definition: Definition) -> str:
        """Why a definition cannot be read, if so."""
        text = definition.name.text
        at_one = re.sub(r"(?<=[(,])[^(),]+(?=[,)])", "1", text)  # for a function of a number
        return self.tried(at_one)[1] and self.tried(text)[1]

    def of(
        self,
        text: str,
        is_subject: bool = False,
        variable: sp.Basic | None = None,
        dummies: str = DUMMIES,
    ) -> list[Side]:
        """Readings that differ by a convention. Raises InputError if they differ otherwise."""
        text, link = self._without_constant(self._in_words(text) or text)
        if is_subject:
            readings = self.reader.subject(text)
        else:
            readings = self.reader.readings(text, variable, dummies)
        if doubt := next((reading.doubt for reading in readings if reading.doubt), ""):
            raise InputError(doubt)
        return [
            Side(shortened(r.value, self.model), link, r.given, r.uses, r.convention)
            for r in readings
        ]

    def unknowns_of(self, text: str) -> frozenset[str]:
        """Those of which the text is written as a function: μ for L(μ) and for p(μ | τ, D)."""
        found = re.search(r"\((.*?)(?:[|;)]|\\mid|\\vert|\\right)", text)
        names: set[str] = set()
        for part in found[1].split(",") if found else ():
            with suppress(*MISFITS):
                names |= names_in(self.reader.read(part))
        return frozenset(names.intersection(self.model.names_of("unknown")))

    def _in_words(self, text: str) -> str:
        """With one unknown, `MLE` or `posterior mean` names a target."""
        words = re.sub(r"\\(?:text|mathrm)|[{}]", "", text).strip().lower()
        kind = _IN_WORDS.get(words) if len(self.model.unknowns) == 1 else None
        return f"{kind}.{self.model.unknowns[0].name}" if kind else ""

    def _name(self, text: str) -> str | None:
        with suppress(*MISFITS):
            return self.reader.name(text) if text and not self._in_words(text) else None
        return None

    def _is_open(self, key: str, offer: Definition) -> bool:
        """Numbers for the vector N are an example's, if Nⱼ has a formula."""
        has_entries = key.removeprefix("bold ") + "#" in self.definitions
        return key not in self.definitions and not (has_entries and _is_number(offer.body.text))

    def _may_define(self, offer: Definition) -> bool:
        """`θ̂ = m` is a claim with a name that is not known, and no definition of m."""
        if offer.signed is not offer.name or offer.signed.sign != "=":
            return True
        with suppress(*MISFITS):
            value = self.reader.read(offer.body.text)
            has_unknown = names_in(value).intersection(self.model.names_of("unknown"))
            return not (value.is_Atom or has_unknown or targets_in(value, self.model))
        return False

    def _without_constant(self, text: str) -> tuple[str, str]:
        if cut := re.search(_TRUNCATED, text):
            return text[: cut.start()], "∝"
        for pattern, link in ((_ADDED, "+"), (_FACTOR + _TIMES, "∝")):
            if not (found := re.search(pattern, text)):
                continue
            marks = found.groupdict()
            letter = marks["letter"] or marks.get("over") or ""
            if letter[:1].isalpha() and self._name(letter) is None:  # it has a meaning of its own
                continue
            rest = (text[: found.start()] + " " + text[found.end() :]).strip()
            if not marks.get("inside"):
                return rest or "0", link
            if re.match(r"\\?exp", text):
                return rest, "∝"
        return text, "="


def _offered(chains: Sequence[Chain]) -> Iterator[Definition]:
    """`k = Σx` first; then `Σx = k`, which defines k only if nothing else does."""
    for first, second, *rest in (chain.members for chain in chains):
        if second.sign == "=" and (noise := re.search(rf"\+ *({_NOISE})$", second.text)):
            residual = f"{first.text} - ({second.text[: noise.start()]})"
            yield Definition(Member(noise[1]), Member(residual), second)
        elif second.sign == "=" and (ratio := _RATIO.fullmatch(first.text)):
            yield Definition(first, second, second)
            yield Definition(Member(ratio[1]), Member(f"({ratio[2]}) ({second.text})"), second)
        elif second.sign in ("=", ":=") and not ("(" in first.text and _is_number(second.text)):
            yield Definition(first, second, second)
            yield from (Definition(first, later, later) for later in rest if later.sign == "=")
    heads = {chain.members[0].text for chain in chains if chain.members[1].sign != "=:"}
    for *_, before, last in (chain.members for chain in chains):
        if last.sign in ("=", "=:", ":=") and last.text not in heads:
            yield Definition(last, before, last)


def _is_number(text: str) -> bool:
    return not re.search(r"[^\W\d]", re.sub(_OF_NUMBERS, "", text))
