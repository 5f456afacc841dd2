"""Expectations, variances and probabilities: a target if there is one, else the average."""

import sympy as sp

from derivations.errors import InputError
from derivations.formula import integrals
from derivations.formula.arrays import entry, is_array, plus, times
from derivations.formula.integrals import HIDDEN, POSTERIOR, SAMPLES
from derivations.formula.nodes import Entry, N, names_in
from derivations.formula.written.arithmetic import Run
from derivations.formula.written.calls import argument_of, is_list
from derivations.formula.written.grammar import Node
from derivations.formula.written.spelling import in_words
from derivations.formula.written.words import Word, key_of
from derivations.model.questions import GUESS
from derivations.model.targets import Target
from derivations.model.written.densities import Densities
from derivations.model.written.estimates import split_at_bar

AVERAGES = {"E": "mean", "Var": "var", "var": "var", "V": "var", "Cov": "var", "cov": "var"}
AVERAGES |= {"Bias": "bias", "bias": "bias", "MSE": "mse", "mse": "mse"}
PRECISIONS = {"CRLB": "crlb", "se": "standard_error", "SE": "standard_error"}
_INFORMATION = ("the information of one row", "the information of all the rows")


class Averages(Densities):
    def named(self, word: Word, run: Run) -> sp.Basic:
        after = argument_of(run)
        is_free = not (word.accent or word.scripts or self.knows(word))
        if is_free and word.stem in AVERAGES and run and not run[0].joint:
            inside = run.pop(0)
            value = self._average(word, inside.parts[0] if after else inside)
            return self.scripted(value, inside.scripts if after else ())
        if after and is_free and word.stem in PRECISIONS:
            inside = self.value(run.pop(0).core)
            estimate = self.estimate_in(inside)
            if not (name := estimate.unknown if estimate else self.estimand(inside)):
                raise InputError(f"{word}({inside}) is not that of an unknown or a quantity")
            return self.scripted(self.target(PRECISIONS[word.stem], name), after.scripts)
        if after and is_free and word.stem == "J" and (name := self._maximised(after)):
            return self.scripted(self.target("observed_information", name), run.pop(0).scripts)
        if after and in_words(word.stem) == "rho" and (loss := self._loss(word, after)):
            run.pop(0)
            return self.target("loss_slope" if word.scripts else "expected_loss", loss)
        is_fisher = word.stem == "I" and str(word) != "I_0" and not self.knows(word)
        if after and is_fisher and self.are_unknowns(after.parts[0]):
            value = self.applied(self._information(word), word, after.parts[0])
            return self.scripted(value, run.pop(0).scripts)
        return super().named(word, run)

    def _maximised(self, bracket: Node) -> str:
        estimate = None if is_list(bracket) else self.estimate_in(self.value(bracket.core))
        return estimate.unknown if estimate else ""

    def _loss(self, word: Word, bracket: Node) -> str:
        """That of ρ(d) or ρ′(d), which is named below the ρ if there are several."""
        losses, label = self.model.losses, key_of(*word.marks)
        names = [name for name in losses if key_of(name) == label or not word.marks]
        is_plain = [sign for sign, _ in word.scripts] in ([], ["'"]) and not self.knows(word)
        is_risk = is_plain and len(names) == 1
        return names[0] if is_risk and self.value(bracket) == losses[names[0]].guess else ""

    def usual(self, word: Word) -> sp.Basic | None:
        """A decision is d, as we print it, or `guess`, as in a model file."""
        if self.model.losses and str(word) in ("d", GUESS):
            return next(iter(self.model.losses.values())).guess
        return super().usual(word)

    def over(self, name: str, sign: Node, run: Run) -> sp.Basic:
        after = argument_of(run)
        if name == "median" and after and "|" in after.parts[0].signs:
            return self.scripted(self._average(Word(name), after.parts[0]), run.pop(0).scripts)
        return super().over(name, sign, run)

    def _information(self, word: Word) -> sp.Basic:
        counts = [str(mark) for mark in word.marks if str(mark) in ("1", "n", "N")]
        marks = [mark for mark in word.marks if str(mark) not in counts]
        names = [self.estimand(self.value(mark)) for mark in marks] or self.model.names_of(
            "unknown"
        )
        if len(set(names)) != 1 or not names[0]:
            raise InputError(f"say below {word.stem} which unknown the information is about")
        one = self.target("fisher", names[0])
        if counts == ["1"] or (not counts and self.choices.prefers("information", *_INFORMATION)):
            return one
        return self.call("sum", one) if self.model.covariates else times(N, one)

    def _average(self, word: Word, inside: Node) -> sp.Basic:
        kind, (items, given) = AVERAGES.get(word.stem, word.stem), split_at_bar(inside)
        formulas = [self.value(item) for item in items]
        over = self._randomness(sp.Tuple(*formulas), given)
        if len(formulas) == 2 and word.stem.lower() == "cov":
            return integrals.Covariance(*formulas, over)
        (formula,) = formulas
        is_entry = isinstance(formula, Entry) and kind != "var"
        if is_entry and (whole := self._moment(kind, formula.args[0], over)) is not None:
            return entry(whole, formula.args[1])
        if (moment := self._moment(kind, formula, over)) is not None:
            return moment
        estimate = self.estimate_in(formula)
        if kind in ("bias", "mse") and estimate and over == SAMPLES and not is_array(formula):
            true, mean = self.model.estimand(estimate.unknown), integrals.Expectation(formula, over)
            bias = mean - true
            return bias if kind == "bias" else integrals.Variance(formula, over) + bias**2
        if kind not in ("mean", "var"):
            raise InputError(f"{word}[{inside}] is not that of one of the model's estimators")
        return (integrals.Expectation if kind == "mean" else integrals.Variance)(formula, over)

    def _moment(self, kind: str, formula: sp.Basic, over: sp.Basic) -> sp.Basic | None:
        name, target = self.estimand(formula), Target.parse(getattr(formula, "name", ""))
        if over == POSTERIOR and name and kind in ("mean", "var", "median"):
            return self.target(f"posterior_{kind}", name)
        if over == SAMPLES and target.kind == "estimate" and kind != "median":
            bias = self.target("bias", target.unknown)
            mean = plus(self.model.estimand(self.model.estimators[target.unknown].of), bias)
            return (
                mean
                if kind == "mean"
                else self.target(kind.replace("var", "variance"), target.unknown)
            )
        estimate = self.estimate_in(formula)
        if over != SAMPLES or not estimate or estimate.kind != "mle" or kind == "median":
            return None
        if estimate.unknown in self.model.quantities:
            return None
        bias, variance = (
            self.target(f"mle_{moment}", estimate.unknown) for moment in ("bias", "var")
        )
        if kind == "mse":
            return None if is_array(bias) else variance + bias**2
        mean = plus(self.model.estimand(estimate.unknown), bias)
        return {"mean": mean, "bias": bias, "var": variance}[kind]

    def _randomness(self, formula: sp.Basic, given: list[Node]) -> sp.Basic:
        """What an average is over, from what it is given."""
        arguments = self.arguments(given)
        observed, names = {x.name for x in self.model.observed}, names_in(formula)
        held = {argument.name for argument in arguments}
        is_plain = all(a.value is None or a.role == "known" for a in arguments)
        if is_plain and names & {*self.model.names_of("latent")} and observed <= held:
            return HIDDEN
        is_open = self.has_prior and not held & {*self.model.names_of("unknown")}
        if is_plain and is_open and observed <= held and not any("_new" in n for n in names):
            return POSTERIOR
        is_random = names & self.scope.columns or any("." in n or "likel" in n for n in names)
        is_random = is_random or not self.has_prior  # a constant is its own mean
        if is_plain and is_random and not held & {*observed, *self.model.names_of("latent")}:
            return SAMPLES
        raise InputError("it is not clear over what the average is taken")

    def probability(self, word: Word, inside: Node) -> sp.Basic:
        events, given = split_at_bar(inside)
        below = self.arguments(list(word.marks))
        if below and below[0].role == "statistic" and not given:  # f_T(t)
            return integrals.DensityOf(self.value(word.marks[0]), self.value(inside))
        if not any(self._is_event(event) for event in events):
            return super().probability(word, inside)
        condition = sp.And(*map(self.condition, events))
        return integrals.Probability(condition, self._randomness(condition, given))

    def _is_event(self, item: Node) -> bool:
        """Anything but a variable, or a variable with its value."""
        if item.signs == ("==",):
            if str(item.parts[0]).lower() == str(item.parts[1]).lower():
                return False
            return self.arguments([item.parts[0]])[0].role == "value"
        return item.kind in ("relation", "logic")
