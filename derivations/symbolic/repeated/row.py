"""Means over one row, each written on the board once, with its reason."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import sympy as sp

from derivations.formula.integrals import Expectation, Variance
from derivations.formula.nodes import Where, bare_names, indicated, indicator
from derivations.model.targets import Target
from derivations.symbolic.algebra.calculus import diff, substitute
from derivations.symbolic.algebra.conditions import simplified
from derivations.symbolic.algebra.rewrite import constant_and_terms, separate, tidy
from derivations.symbolic.algebra.signs import inside
from derivations.symbolic.board import Board
from derivations.symbolic.collect.row import Factor, members, weighted
from derivations.symbolic.integrate.expectation import RowLaw
from derivations.symbolic.integrate.moments import Moment
from derivations.symbolic.naming import free_letter
from derivations.symbolic.no_rule import NoRule
from derivations.symbolic.records import Prose, say
from derivations.symbolic.repeated.density import NumberDensity
from derivations.symbolic.repeated.sums import Group, Sums, condition_of
from derivations.symbolic.unknowns import symbols


class Rows:
    """Its lines serve `target`, and `given` gathers the conditions of those that it uses."""

    def __init__(self, board: Board, factors: Sequence[Factor]) -> None:
        self.board, self.factors, self.sums = board, factors, Sums(board)
        self.law, self.observed = RowLaw(board, factors), symbols(board.model.observed)
        self.target, self.given = Target("fisher"), sp.true
        self._written: dict[sp.Basic, tuple[Target, sp.Basic, sp.Basic]] = {}

    @contextmanager
    def drafting(self, target: Target, given: sp.Basic = sp.true) -> Iterator[None]:
        """The working of one result, which is wiped out if it comes to nothing.

        Where parts are asked, an earlier line is written again unless it is sure to come first.
        """
        if self.board.model.ask:
            place = min(self._first_part(target), len(self.board.model.ask) - 1)
            kept = (item for item in self._written.items() if self._first_part(item[1][0]) <= place)
            self._written = dict(kept)
        earlier, self.target, self.given = self._written.copy(), target, given
        try:
            with self.board.draft():
                yield
        except NoRule:
            self._written = earlier
            raise

    def _first_part(self, target: Target) -> int:
        """The place of the first part that rests on the target; the last place if none does."""
        parts = self.board.model.ask
        for place, part in enumerate(parts):
            kinds = (part.kind, *(part.traits.rests_on or ()))
            if target.kind in kinds and target.unknown == part.unknown:
                return place
        return len(parts)

    def require(self, *conditions: sp.Basic) -> None:
        if sp.And(self.given, *conditions) != self.given:
            self.given = simplified(self.board.facts, self.given, *conditions)

    def recall(self, left: sp.Basic) -> sp.Expr | None:
        _, value, given = self._written.get(left, (None, None, sp.true))
        self.require(given)
        return value

    def write(
        self,
        reason: str | Prose,
        left: sp.Basic,
        *members: sp.Basic,
        given: sp.Basic = sp.true,
        where: sp.Basic = sp.true,
    ) -> None:
        """The last member is what `recall` gives. `where` is the range of a dummy."""
        given = simplified(self.board.facts, given)
        if left not in self._written:
            self._written[left] = self.target, members[-1], given
            *via, value = members
            shown = dict.fromkeys(part for part in (*via, self._shown(value)) if part != left)
            prose = say(reason) if isinstance(reason, str) else reason
            self.board.line(prose, left, *shown, serves=self.target, given=given & where)
        self.require(given)

    def mean(self, function: sp.Expr) -> sp.Expr:
        """Given the row's covariates. A power of one bracket, such as (x - μ)², stays whole."""
        is_whole = function.is_Pow and not function.has(*self.sums.nodes)
        constant, parts = constant_and_terms(function, self.observed, lambda inside: not is_whole)
        lefts = {f: Expectation(plain_indicators(f)) for f in parts}
        return sp.Add(constant, *(c * self.stated(lefts[f]) for f, c in parts.items()))

    def variance(self, function: sp.Expr) -> sp.Expr:
        return self.stated(Variance(function))

    def quiet_mean(self, function: sp.Expr) -> Moment:
        function = plain_indicators(function)
        with suppress(NoRule):
            return self.law.mean(function), sp.true
        found = [(d.mean(substitute(function, g)), g) for g, d in self.densities(function)]
        value = weighted([(value, condition_of(group)) for (value, _), group in found])
        return value, sp.And(*(finite for (_, finite), _ in found))

    def can_average(self, function: sp.Expr) -> bool:
        """Whether the numeric side can follow: its columns are numbers, given no other column."""
        own = [factor for factor in self.factors if function.has(*symbols(factor.observed))]
        columns = [{x for x in self.observed if f.log.has(x)} | {*symbols(f.observed)} for f in own]
        return all(len(each) == 1 and each.pop().is_Symbol for each in columns)

    def densities(self, function: sp.Expr) -> Iterator[tuple[Group, NumberDensity]]:
        """In each group, that of the one column which the function has."""
        factor, *others = [f for f in self.factors if function.has(*symbols(f.observed))]
        x, unknowns = factor.observed[0], tuple(symbols(self.board.model.unknowns))
        if others or not self.can_average(function):
            raise NoRule("its columns depend on one another")
        for group in self.sums.groups:
            log = substitute(factor.log, group)
            if log.has(Where) or members(x.range):
                raise NoRule("its density has cases")
            low, high = (substitute(end, group) for end in (x.span.low, x.span.high))
            span = replace(x.span if x.span.discrete else inside(x.span), low=low, high=high)
            yield group, NumberDensity(log, x.symbol, span, self.board.facts, unknowns)

    def stated(self, left: Expectation | Variance) -> sp.Expr:
        if (value := self.recall(left)) is not None:
            return value
        function, via = left.formula, list[sp.Expr]()
        reason = self._by_family(left)
        if isinstance(left, Expectation):
            value, finite = self.quiet_mean(function)
            if not reason:
                reason, via = self._source(function)
        else:
            mean = self.quiet_mean(function)[0]
            square, finite = self.quiet_mean(function**2)
            value = square - mean**2
            if not reason:
                reason = "The variance of one row's term is its mean square less its squared mean."
                via = [Expectation(function**2) - Expectation(function) ** 2]
                self.mean(function**2)
        each = [(substitute(value, group), condition_of(group)) for group in self.sums.groups]
        value = weighted([(tidy(own, self.board.facts), when) for own, when in each])
        self.write(reason, left, *via, value, given=finite)
        return value

    def _by_family(self, left: Expectation | Variance) -> str:
        named = self.board.model.named_likelihoods.get(str(left.formula))
        word = "mean" if isinstance(left, Expectation) else "variance"
        if named is None or getattr(named.family, word) is None:
            return ""
        return (
            f"One row has the {word} of the {named.family.title.partition(' (')[0]} distribution."
        )

    def _source(self, function: sp.Expr) -> tuple[str, list[sp.Expr]]:
        columns = [x for x in self.board.model.observed if function.has(x.symbol)]
        if all(members(x.range) for x in columns):
            return "For one row, weigh each value by its probability.", []
        x, (group, square) = columns[0].symbol, indicated(function)
        base, power = square.as_base_exp()
        if power == 2 and abs(diff(base, x)) == 1 and self._by_family(Variance(x)):
            if self.quiet_mean(indicator(group) * base)[0] == 0:
                return "This is the variance of one row.", []
            if group == sp.true:
                mean, variance = Expectation(base), Variance(x)
                for node in (mean, variance):
                    self.stated(node)
                return "A mean square is the variance plus the squared mean.", [variance + mean**2]
        log = sp.Add(*(factor.log for factor in self.factors if not factor.moves))
        natural = separate(log, self.observed) | separate(log, self.observed, lambda inside: True)
        if sp.S(natural.get(function, 0)).has(*symbols(self.board.model.unknowns)):
            return "The score has mean zero, and that fixes the mean of this term in it.", []
        with suppress(NoRule, ValueError):
            ((_, density),) = self.densities(function)
            t = dummy(self.board, density.within.positive(density.variable), density.span.discrete)
            verb = "Sum" if density.span.discrete else "Integrate"
            whole = density.integral(function).xreplace({density.variable: t})
            return f"{verb} against the density of one row.", [whole]
        return "Average over one row.", []

    def _shown(self, value: sp.Basic) -> sp.Basic:
        """With a case for each group, if they differ. A sum over the rows is the same for all."""
        is_of_row = bare_names(value) & {column.name for column in self.sums.groups[0]}
        if value.is_Matrix or not (isinstance(value, sp.Expr) and value.has(Where) and is_of_row):
            return self.sums.closed(value) if value.has(*self.sums.nodes) else value
        cases = [
            (self.sums.closed(substitute(value, g)), condition_of(g)) for g in self.sums.groups
        ]
        return sp.Piecewise(*cases[:-1], (cases[-1][0], True))


def plain_indicators(function: sp.Expr) -> sp.Expr:
    """A power of an indicator is the indicator."""
    powers = (p for p in function.atoms(sp.Pow) if p.exp.is_positive and indicated(p.base)[1] == 1)
    return function.xreplace({power: power.base for power in powers})


def dummy(board: Board, is_positive: bool, is_whole: bool = False) -> sp.Symbol:
    """A variable of integration, whose name is free."""
    named = {symbol.name for symbol in board.names()}
    name = free_letter(board, (t for t in ("t", "u", "w", "z", "t_1") if t not in named), "t_star")
    return sp.Symbol(name, real=True, positive=is_positive or None, integer=is_whole or None)
