"""Functions, indicators and families, with brackets or without."""

from dataclasses import replace

import sympy as sp

from derivations.errors import InputError
from derivations.formula import functions
from derivations.formula.arrays import is_array
from derivations.formula.functions import one_or_zero
from derivations.formula.written import families
from derivations.formula.written.arithmetic import Run, multiplied
from derivations.formula.written.choices import Open
from derivations.formula.written.grammar import Node
from derivations.formula.written.names import Names
from derivations.formula.written.spelling import in_words
from derivations.formula.written.tokens import AT
from derivations.formula.written.words import Word, word_of

_SYNONYMS = {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tanh")}
_SYNONYMS |= {"ln": "log", "tr": "trace", "Tr": "trace", "sgn": "sign", "lgamma": "loggamma"}
_SYNONYMS |= {"Gamma": "gamma", "Γ": "gamma", "B": "beta", "C": "binomial", "choose": "binomial"}
_SYNONYMS |= {"ψ": "digamma", "psi": "digamma", "Ψ": "digamma", "ceiling": "ceil", "inv": "inverse"}
_OF_ONE_NUMBER = {
    **dict.fromkeys(("σ", "sigma", "sigmoid", "expit", "logistic"), lambda z: 1 / (1 + sp.exp(-z))),
    **dict.fromkeys(("Φ", "Phi"), lambda z: (1 + sp.erf(z / sp.sqrt(2))) / 2),
    "logit": lambda p: sp.log(p / (1 - p)),
}
_SUBSCRIPTED = {"I": "besseli", "W": "lambertw", "Γ": "multigamma", "Gamma": "multigamma"}
_INDICATORS = ("1", "I", "χ", "ind", "Ind")
BARE = frozenset("log ln exp sqrt sin cos tan sinh cosh tanh det tr Tr sign sgn logit".split())
FIXED = frozenset({*functions.FUNCTIONS, *_SYNONYMS} - {"C", "ψ", "psi", "Ψ", "B", "beta", "gamma"})
FUNCTIONS = frozenset({*functions.FUNCTIONS, *_SYNONYMS, *_OF_ONE_NUMBER, "previous", "ind"})


def argument_of(run: Run) -> Node | None:
    """The bracket that stands directly after a name."""
    return run[0] if run and run[0].is_bracket and not run[0].joint else None


def is_list(bracket: Node) -> bool:
    return bracket.parts[0].kind == "listing"


def _is_kernel(factor: Node) -> bool:
    """Whether it is a root, an exponential, a product over rows or a bracket to a varying power."""
    power = factor.script("^")
    is_power = power is not None and not str(power).lstrip("-").isdigit() and str(power) not in "T⊤"
    return factor.is_name("exp", "sqrt", "∏") or (
        is_power and (factor.is_bracket or factor.is_name("e"))
    )


class Calls(Names):
    expects_family = False  # as after ∼, where beta(a, b) is no function

    def starts_afresh(self, run: Run) -> bool:
        word = word_of(run[0])
        return (
            word is not None
            and word.stem != "sqrt"
            and (word.stem == AT or self._is_bare_function(word))
        )

    def _is_bare_function(self, word: Word) -> bool:
        return word.stem in BARE and not self.knows(word)

    def factor(self, factor: Node, run: Run) -> sp.Basic:
        if factor.text in _INDICATORS and (value := self._indicator(factor, run)) is not None:
            return value
        return super().factor(factor, run)

    def _indicator(self, factor: Node, run: Run) -> sp.Basic | None:
        """1[c], I(c), 1_{c} and 1_{[a, b]}(x)."""
        below, after = factor.script("_"), argument_of(run)
        if below and below.inner.kind in ("relation", "logic"):
            return one_or_zero(self.condition(below))
        if below and after and below.unbraced.is_bracket and is_list(below.unbraced):
            return one_or_zero(self.member_of(self.value(run.pop(0).parts[0]), below))
        if after and not factor.scripts and after.core.inner.items[0].kind in ("relation", "logic"):
            return self.scripted(one_or_zero(self.condition(run.pop(0).core)), after.scripts)
        return None

    def named(self, word: Word, run: Run) -> sp.Basic:
        if self._is_bare_function(word):
            return self._bare_function(word, run)
        after = argument_of(run)
        if word.stem in ("χ", "chi") and not self.knows(word) and (word.subscript or after):
            half = self.value(word.subscript or run.pop(0)) / 2
            return self._call_family("Gamma", [half], {"rate": sp.S.Half})
        is_free = after and not word.accent and (is_list(after) or not self.knows(word))
        if after and is_free and (value := self._called(word, after.parts[0])) is not None:
            return self.scripted(value, run.pop(0).scripts)
        is_gamma = after and str(word) == "gamma" and not after.spaced
        if after and is_gamma and self.choices.doubt(f"gamma{after.core} may be Γ or a product"):
            return self.scripted(self.call("gamma", self.value(after.core)), run.pop(0).scripts)
        return super().named(word, run)

    def _called(self, word: Word, inside: Node) -> sp.Basic | None:
        name, count = _SYNONYMS.get(word.stem, word.stem), len(inside.items)
        is_prior = word.stem == "Gamma" and self.scope.subject is not None  # that lacks its rate
        is_gamma_function = name == "gamma" and count == 1 and not is_prior
        spelled = in_words(word.stem)
        if self.expects_family or word.stem not in FUNCTIONS or name == "gamma":
            spelled = spelled.title() if spelled[2:] and spelled.islower() else spelled
        if (family := families.NAMES.get(spelled)) and not is_gamma_function:
            return self._family(family, word, inside)
        if word.stem not in (*FUNCTIONS, *_SUBSCRIPTED):
            return None
        if word.stem in _SUBSCRIPTED and len(word.marks) == 1:
            name, pair = _SUBSCRIPTED[word.stem], [self.value(inside), self.value(word.marks[0])]
            return self.scripted(
                self.call(name, *pair[:: -1 if name == "besseli" else 1]), word.scripts
            )
        if word.marks or word.stem not in FUNCTIONS:
            return None
        if name == "digamma" and [sign for sign, _ in word.scripts] == ["'"]:
            name, word = "trigamma", replace(word, scripts=())
        return self._applied(name, word, [self.value(item) for item in inside.items])

    def _applied(self, name: str, word: Word, arguments: list[sp.Basic]) -> sp.Basic:
        """log²x is (log x)², and Γ′ is a derivative."""
        if name in _OF_ONE_NUMBER and len(arguments) == 1 and not is_array(arguments[0]):
            value = _OF_ONE_NUMBER[name](*arguments)
        else:
            value = self.call(name, *arguments)
        if name == "gamma" and [sign for sign, _ in word.scripts] == ["'"]:
            return value * self.call("digamma", *arguments)
        if any(sign != "^" or not str(node).isdigit() for sign, node in word.scripts):
            raise InputError(f"write the inverse or derivative of {word} by its own name")
        if word.marks and (name != "log" or word.marks[1:]):
            raise InputError(f"{word} is not a function")
        base = self.call("log", self.value(word.marks[0])) if word.marks else sp.S.One
        return self.scripted(value / base, word.scripts)

    def _bare_function(self, word: Word, run: Run) -> sp.Basic:
        name, after = _SYNONYMS.get(word.stem, word.stem), argument_of(run)
        if not run or run[0].joint:
            raise InputError(f"{word} has no argument")
        if name == "sqrt" and after and after.text == "[" and run[1:] and run[1].text == "{":
            degree, radicand = self.value(run.pop(0)), run.pop(0)
            root = functions.power(self.value(radicand.core), 1 / degree)
            return self.scripted(root, radicand.scripts)
        if after and not (after.scripts and self._takes_scripts(name, word, after)):
            value = self._applied(name, word, [self.value(run.pop(0).core)])
            return self.scripted(value, after.scripts)
        first, values = run[0], [self.unit(run)]
        while run and self._takes_in(name, first, run):
            values.append(self.next_factor(run))
        return self._applied(name, word, [multiplied(values)])

    def _takes_in(self, name: str, first: Node, run: Run) -> bool:
        """Whether an argument without brackets goes on. Nobody multiplies a log by a density."""
        factor, word = run[0], word_of(run[0])
        if name == "log" and not factor.joint and _is_kernel(factor):
            return True
        if factor.joint == "*" or self.starts_afresh(run) or (factor.joint and factor.spaced):
            return False
        if name == "sqrt" and (factor.joint or factor.spaced):
            return False
        if first.kind == "NUMBER" and name != "sqrt" and word and not factor.joint:
            return True  # log 2πσ²
        return self.choices.doubt(f"{name} {first} may or may not take in {factor.joint}{factor}")

    def _takes_scripts(self, name: str, word: Word, bracket: Node) -> bool:
        """log(1 − θ)ᵏ is the log of a power, but log(x)² may be either."""
        if name in ("sqrt", "exp"):  # √(a − b)² is |a − b|
            return name == "sqrt" and bracket.text == "(" and bracket.script("^") is not None
        if name == "log" and not str(bracket.script("^")).isdigit():
            return True
        return self.choices.doubt(f"in {word}{bracket} the power may be inside or outside")

    def _family(self, name: str, word: Word, inside: Node) -> sp.Basic:
        """N(μ, σ²), or its density N(x | μ, σ²). The degrees of freedom of t may be a subscript."""
        items, at = inside.items, None
        if inside.kind == "listing" and inside.signs[0] in "|;":
            at, items = self.value(items[0]), items[1:]
        if name == "StudentT" and word.subscript:
            items = [word.subscript, *items]
        named = [item for item in items if item.kind == "relation" and item.signs == ("==",)]
        keywords = {
            str(item.parts[0]).replace("^", ""): self.value(item.parts[1]) for item in named
        }
        plain = [item for item in items if item not in named]
        is_square = bool(plain) and str(plain[-1].unbraced.script("^")) == "2"
        name, options = families.conventions(
            name, list(map(self.value, plain)), keywords, is_square
        )
        chosen = self.choices.choose(Open.CONVENTION, name, options)
        member = self._call_family(name, [], chosen.parameters) if chosen.parameters else None
        member = member or self._call_family(name, list(map(self.value, plain)), keywords)
        return member if at is None else self.density(member, at)

    def _call_family(
        self, name: str, plain: list[sp.Basic], named: dict[str, sp.Basic]
    ) -> sp.Basic:
        if self.scope.family is None:
            raise InputError(f"{name} is a family, which is not allowed here")
        return self.scope.family(name, plain, named)

    def density(self, member: sp.Basic, at: sp.Basic) -> sp.Basic:
        """In a model file a family already stands for its density."""
        if at != self.scope.subject:
            raise InputError(f"this is no density of {at}")
        return member
