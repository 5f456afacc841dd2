"""L, ℓ, and p(A | B) for any A and B among the data, the unknowns and the latents."""

import sympy as sp

from derivations.errors import InputError
from derivations.formula.arrays import is_array
from derivations.formula.nodes import N, Where, names_in
from derivations.formula.operators import At
from derivations.formula.written.arithmetic import Run
from derivations.formula.written.calls import argument_of, is_list
from derivations.formula.written.grammar import Node
from derivations.formula.written.spelling import in_words
from derivations.formula.written.words import Word, word_of
from derivations.model.model import Model
from derivations.model.ranges import Finite
from derivations.model.written.definitions import Head
from derivations.model.written.estimates import DATA, Argument, Estimates, split_at_bar

LIKELIHOODS = dict.fromkeys(("L", "Lik", "lik"), "likelihood")
LIKELIHOODS |= dict.fromkeys(("ℓ", "ell", "l", "LL", "ll", "loglik", "NLL"), "log_likelihood")
DENSITIES = ("p", "P", "Pr", "Prob", "f", "q", "pi")
LOG_POSTERIORS = ("g", "h", "G")  # we print the first that is free; an author may define it
OF_A_COUNT = "the count"  # p(k | θ) is the likelihood but for a constant factor
MAX_CASES = 20  # beyond which a density is no longer split by its groups
_LATENTS = ("the latents given", "the latents summed out")
_ROWS = ("all the rows", "one row")


class Densities(Estimates):
    def named(self, word: Word, run: Run) -> sp.Basic:
        after = argument_of(run)
        if word.accent or self.is_defined(word, after):
            return super().named(word, run)
        if after and self._is_density(word, after):
            return self.scripted(self.probability(word, after.parts[0]), run.pop(0).scripts)
        free = (letter for letter in LOG_POSTERIORS if letter not in self.table)
        is_objective = word.stem in LIKELIHOODS or (self.has_prior and word.stem == next(free, ""))
        if not is_objective or (self.knows(word) and not (after and is_list(after))):
            return super().named(word, run)
        value = self.applied(self._objective(word, after), word, after and after.parts[0])
        return self.scripted(value, run.pop(0).scripts if after else ())

    def is_particular(self, head: Head) -> bool:
        """Whether `notation` names one call, as p(y | m), and not a function, as g(z) or J(θ)."""
        assert head.bracket is not None
        inside = head.bracket.parts[0]
        if "|" in inside.signs or in_words(head.word.stem) in DENSITIES:
            return True
        is_named = any(self.has(item) or item.is_name(*DATA) for item in inside.items)
        return is_named and not self.are_unknowns(inside)

    def _is_density(self, word: Word, bracket: Node) -> bool:
        """Where p is a number, p(1 − p) is a product; nobody brackets the lone x of p(x)."""
        stem, inside = in_words(word.stem), bracket.parts[0]
        if stem not in DENSITIES or is_list(bracket) or (stem != "pi" and not self.knows(word)):
            return stem in DENSITIES
        if stem == "pi":
            return self.has_prior and word_of(inside) is not None and self.are_unknowns(inside)
        alone = word_of(inside)
        is_alone = alone is not None and word.is_plain and not (word.scripts or alone.scripts)
        return inside.kind == "relation" or (is_alone and bool(self.arguments([inside])[0].name))

    def _objective(self, word: Word, bracket: Node | None) -> sp.Basic:
        if word.stem in LOG_POSTERIORS:
            return self.target("log_posterior")
        kind, marks = LIKELIHOODS[word.stem], [str(mark) for mark in word.marks]
        if kind == "log_likelihood" and marks in (["max"], ["c"]):
            is_complete = marks == ["c"] and self.model.latents
            if is_complete or marks == ["max"]:
                return self.target(
                    "complete_log_likelihood" if is_complete else "max_log_likelihood"
                )
        if set(marks) - {"n", "N", "i", "x", "X", "D"}:
            raise InputError(f"{word} is not declared")
        roles = {a.role for a in self.arguments(bracket.parts[0].items)} if bracket else set()
        if "i" in marks or "row" in roles:
            if "i" in marks:
                self.index_of("i", N)
            value = self.model.likelihood if kind == "likelihood" else sp.log(self.model.likelihood)
        else:
            value = self.target(kind)
        return -value if word.stem == "NLL" else value

    def probability(self, word: Word, inside: Node) -> sp.Basic:
        """p_θ(x) is p(x | θ), and f_X(x) is f(x)."""
        left, right = split_at_bar(inside)
        subject, given = self.arguments(left), self.arguments(right)
        if (of_quantity := self._of_quantity(left, subject, given)) is not None:
            return of_quantity
        if any(argument.role == "statistic" for argument in subject):
            self.choices.assumed.add(OF_A_COUNT)
        subject, given = (
            [a._replace(role="all") if a.role == "statistic" else a for a in part]
            for part in (subject, given)
        )
        below = self.arguments(list(word.marks))
        if any(argument.role not in ("unknown", "either", "row") for argument in below):
            raise InputError(f"{word} is not declared")
        given += [argument for argument in below if argument.role == "unknown"]
        first, *others = self.model.names_of("unknown")
        if not others and [a.role for a in given if a.role != "all"] == ["value"]:  # p(D | 1/2)
            given = [a if a.name else Argument("unknown", first, a.value) for a in given]
        if any(argument.role in ("known", "value") for argument in subject) or word.scripts:
            raise InputError(f"{word}({inside}) is not a density of the data or the unknowns")
        if (value := self._density(subject, given)) is None:
            raise InputError(f"{word}({inside}) is not one of the model's densities")
        return self.at(value, subject + given)

    def _of_quantity(
        self, items: list[Node], subject: list[Argument], given: list[Argument]
    ) -> sp.Basic | None:
        """A function of an unknown has a density of its own, which differs by the Jacobian."""
        is_of_unknowns = all(a.role in ("unknown", "value") for a in subject)
        for value in (self.value(item) for item in items if is_of_unknowns and self.has(item)):
            is_posterior = {a.role for a in given} in ({"all"}, {"either"}) and not items[1:]
            if is_posterior and (name := self.estimand(value)) in self.model.quantities:
                return self.target("posterior", name)
            if value.is_Pow and self.unknown_in(value) is not None:
                raise InputError(f"the model has a density of {value.base}, and none of {value}")
        return None

    def _density(self, subject: list[Argument], given: list[Argument]) -> sp.Basic | None:
        observed, unknowns = {x.name for x in self.model.observed}, {u.name for u in self.unknowns}
        own, held = ({a.name for a in part if a.role == "unknown"} for part in (subject, given))
        columns = [a for a in subject if a.role != "unknown"]
        data = {a.name for a in given if a.role in ("all", "either")}
        has_data = observed <= data
        if not columns:
            if data & observed and not has_data or any(a.role == "row" for a in given):
                return None
            is_complete = {*self.model.names_of("latent")} <= data
            model = (self.model.complete if is_complete else None) or self.model
            return self._posterior(own, held, model) if has_data else self._prior(own, held)
        roles = {argument.role for argument in columns}
        is_averaged = self.has_prior and not (own | held)
        if self.has_prior and (own | held) and own | held != unknowns:
            return None
        is_new = roles == {"new"} or (roles == {"either"} and "all" in {a.role for a in given})
        if is_new and has_data and not (own | held):
            return self.target("predictive")
        is_whole = {argument.name for argument in columns} >= observed
        is_latent = {argument.name for argument in columns} & {z.name for z in self.model.latents}
        may_be_all = roles <= {"all", "either"} and is_whole and not is_latent
        if may_be_all and ("all" in roles or self.choices.prefers("rows of p", *_ROWS)):
            whole = "evidence" if is_averaged else "joint" if own == unknowns else "likelihood"
            return None if data & observed or own not in (set(), unknowns) else self.target(whole)
        if own or (is_averaged and roles == {"new"}) or (is_whole and has_data and not held):
            return None
        row = self._of_one_row(
            columns, [a for a in given if a.role in ("row", "either", "new", "all")]
        )
        return self.call("prod", row) if "all" in roles and row is not None else row

    def _prior(self, own: set[str], held: set[str]) -> sp.Basic | None:
        priors = self.model.priors
        needed = {name for u in own if u in priors for name in names_in(priors[u].formula)}
        if needed & {u.name for u in self.unknowns} - own - held:
            return None
        if any(names_in(priors[name].formula) & own for name in held if name in priors):
            return None
        return sp.Mul(*(self.target("prior", name) for name in own))

    def _posterior(self, own: set[str], held: set[str], model: Model) -> sp.Basic | None:
        is_all = len(own | held) == len(self.unknowns)
        if len(own) > 1:
            return self.target("posterior") if is_all and not held else None
        if held and not is_all:
            is_whole = self._is_free_of_others(min(own), held, model)
            return self.target("conditional", *own) if is_whole else None
        return self.target("conditional" if held else "posterior", *own)

    def _is_free_of_others(self, name: str, held: set[str], model: Model) -> bool:
        """Whether no density has the unknown together with one that is not held."""
        parts = [*model.column_densities.values()] or [model.likelihood]
        for column in model.columns:  # in each group apart
            if isinstance(column.range, Finite) and len(parts) < MAX_CASES:
                cases = [{column.symbol: value} for value in column.range.values]
                parts = [part.xreplace(case) for part in parts for case in cases]
        parts += [prior.formula for prior in self.model.priors.values()]
        beside = {other for part in parts if name in names_in(part) for other in names_in(part)}
        return not beside & {u.name for u in self.unknowns} - held - {name}

    def _of_one_row(self, subject: list[Argument], given: list[Argument]) -> sp.Basic | None:
        model, is_new = self.model.complete or self.model, subject[0].role == "new"
        given = [a for a in given if (a.role == "new") == is_new]
        own, held = ({argument.name for argument in part} for part in (subject, given))
        above, below = self._marginal(own | held), self._marginal(held)
        name, is_alone = subject[0].name, not (is_new or subject[1:])
        is_hidden = is_alone and name in self.model.names_of("latent")
        is_given_row = held >= {x.name for x in self.model.observed}
        is_explicit = above is not None and below is not None and not below.has(sp.Integral, sp.Sum)
        if is_hidden and is_given_row and (self.is_subject or not is_explicit):
            return self.target("conditional", name)
        if self.is_subject and is_alone and not held and name in model.column_densities:
            has_marginal = self.model.latents and not is_hidden and above is not None
            if not has_marginal or self.choices.prefers("latents", *_LATENTS):
                return model.column_densities[name]  # x ∼ F, where F may mention other columns
        if above is None or below is None:
            return None
        changes = {model[a.name].symbol: a.value for a in subject + given if a.value is not None}
        if not is_new:
            return (above / below).xreplace(changes)
        ranges = [x.span.contains(x.symbol) for x in model.observed if not is_array(x.symbol)]
        inside = sp.And(*(part for part in ranges if part.has(*self.unknowns)))
        news = {column.symbol: column.new for column in model.columns}
        return Where(inside, above / below, sp.S.Zero).xreplace(news | changes)

    def _marginal(self, kept: set[str]) -> sp.Basic | None:
        """The density of some columns of a row, if the others drop out or have listed values."""
        model = self.model.complete or self.model
        names = {x.name for x in model.observed}
        if names <= kept or not names & kept:
            return model.likelihood if names & kept else sp.S.One
        if kept & names == {x.name for x in self.model.observed}:
            return self.model.likelihood
        if not model.column_densities:
            return None
        needed = kept & names
        for _ in names:
            needed |= names & {n for name in needed for n in names_in(model.column_densities[name])}
        density = sp.Mul(*(model.column_densities[name] for name in needed))
        for column in (model[name] for name in needed - kept):
            if not isinstance(column.range, Finite):
                return None
            density = sp.Add(*(density.xreplace({column.symbol: v}) for v in column.range.values))
        return density

    def at(self, value: sp.Basic, arguments: list[Argument]) -> sp.Basic:
        for role, name, place in arguments:
            if role == "new" and place is not None and str(value) == "predictive":
                value = At(value, self.model[name].new, place)
        return super().at(value, arguments)
