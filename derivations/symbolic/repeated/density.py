"""The mean of a function of one number, from that number's density.

The function times the density is recognised again. In an exponential family, a factor exp(su)
only moves the natural parameter.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from derivations.formula.integrals import Integral
from derivations.formula.nodes import indicated
from derivations.model.families import Distribution, families
from derivations.model.ranges import Interval, Scalars, scalar
from derivations.symbolic.algebra.calculus import diff
from derivations.symbolic.algebra.conditions import simplified
from derivations.symbolic.algebra.factoring import factored
from derivations.symbolic.algebra.logs import exp_of, log_of, split_logs
from derivations.symbolic.algebra.rewrite import constant_and_terms, simplest, solved, termwise
from derivations.symbolic.algebra.roots import roots
from derivations.symbolic.algebra.signs import Facts, inside
from derivations.symbolic.collect.row import MOST_PIECES
from derivations.symbolic.integrate.kernels import recognise_number
from derivations.symbolic.integrate.law import Kernel
from derivations.symbolic.integrate.moments import Moment, by_tilting, integral_value
from derivations.symbolic.no_rule import Diverges, NoRule

_TILT = -sp.Dummy(positive=True)  # a negative one keeps the integral of a positive term finite
_NO_RULE = "the mean of a function of the data matches no known integral"


@dataclass(frozen=True)
class NumberDensity:
    """exp(`log`) on `span`, as a function of `variable`."""

    log: sp.Expr
    variable: sp.Symbol
    span: Scalars
    facts: Facts
    unknowns: tuple[sp.Symbol, ...] = ()

    @classmethod
    def of(cls, member: Distribution, variable: sp.Symbol, facts: Facts) -> "NumberDensity":
        span = inside(scalar(member.support))
        return cls(
            log_of(member.density(variable), facts.where(variable, span)), variable, span, facts
        )

    @property
    def within(self) -> Facts:
        return self.facts.where(self.variable, self.span)

    def mean(self, function: sp.Expr) -> Moment:
        constant, parts = constant_and_terms(function, {self.variable}, lambda inside: True)
        values, conditions = zip((0, sp.true), *map(self._integral, parts), strict=True)
        if (finite := simplified(self.facts, *conditions)) == sp.false:
            raise Diverges("its integral diverges")
        terms = (c * value for c, value in zip(parts.values(), values[1:], strict=True))
        return simplest(sp.Add(constant, *terms), self.facts), finite

    def integral(self, function: sp.Expr) -> Integral:
        """The mean as it is written down. A family that its integrand is like speeds the check."""
        x, like = self.variable, []
        condition, rest = indicated(function)
        if condition != sp.true:
            if self.span.discrete:
                raise NoRule
            return self._part(condition)[0].integral(rest)
        if self.within.nonnegative(function) and not self.span.discrete:
            with suppress(NoRule):
                law = recognise_number(
                    self.log + log_of(function, self.within), x, self.span, self.facts
                )
                like = [law.member] * (law.inner == x)
        return Integral(function * exp_of(self.log), x, self.span.low, self.span.high, *like)

    def as_gamma(self, term: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """Its shape and rate, if log E[exp(s·term)] has the slope shape/(rate - s)."""
        tilt = -_TILT
        mean = diff(self._log_tilted(termwise(_TILT, term))[0], tilt)
        reciprocal = factored(-1 / sp.expand_func(mean))  # ψ(a + 1) - ψ(a) is 1/a
        slope = factored(diff(reciprocal, tilt))
        if slope == 0 or slope.has(tilt):
            raise NoRule("a sum over the rows has no known distribution")
        return 1 / slope, factored(reciprocal.xreplace({tilt: sp.S.Zero}) / slope)

    def normal_part(self) -> sp.Expr:
        """The function of the variable that is Normal."""
        law = recognise_number(self.log, self.variable, self.span, self.facts)
        if self.span.discrete or law.member.family is not families()["Normal"]:
            raise NoRule("the rows are not Normal")
        return law.inner

    def _integral(self, term: sp.Expr) -> Moment:
        condition, rest = indicated(term)
        if condition != sp.true:
            return self._where(condition, rest)
        rules = self._of_polynomial, self._by_tilting, self._by_substitution, self._by_sides
        for rule in (*rules, self._by_tail):
            try:
                return rule(term)
            except Diverges:
                return sp.S.Zero, sp.false
            except NoRule:
                continue
        raise NoRule(_NO_RULE)

    def _where(self, condition: sp.Basic, term: sp.Expr) -> Moment:
        """On one side of a point. For a count, the few values below it are taken one by one."""
        x, span, (part, cut, is_above) = self.variable, self.span, self._part(condition)
        if not span.discrete and not isinstance(condition, sp.Eq | sp.Ne):
            value, finite = part._integral(term)
            return value, finite & inside(span).contains(cut)
        if not (span.discrete and (cut - span.low).is_number and cut - span.low < MOST_PIECES):
            raise NoRule(_NO_RULE)
        value, finite = self.mean(term) if is_above else (sp.S.Zero, sp.true)
        for point in (span.low + k for k in range(int(cut - span.low) + 1)):
            change = bool(condition.xreplace({x: point})) - is_above
            value += change * (term * exp_of(self.log)).xreplace({x: point})
        return value, finite

    def _part(self, condition: sp.Basic) -> tuple["NumberDensity", sp.Expr, bool]:
        """The side of a point on which the condition holds, that point, and whether it is above."""
        x = self.variable
        if condition.is_Relational and condition.rhs == x:
            condition = condition.reversed
        if not (condition.is_Relational and condition.lhs == x and not condition.rhs.has(x)):
            raise NoRule(_NO_RULE)
        cut, is_above = condition.rhs, condition.rel_op in (">", ">=", "!=")
        span = replace(self.span, **{"low" if is_above else "high": cut})
        return replace(self, span=span), cut, is_above

    def _of_polynomial(self, term: sp.Expr) -> Moment:
        x, low, high = self.variable, self.span.low, self.span.high
        polynomial = None if (high - low).is_infinite else (term * exp_of(self.log)).as_poly(x)
        if polynomial is None:
            raise NoRule
        if self.span.discrete:
            return sp.summation(polynomial.as_expr(), (x, low, high)), sp.true
        antiderivative = polynomial.integrate().as_expr()
        return antiderivative.xreplace({x: high}) - antiderivative.xreplace({x: low}), sp.true

    def _by_tilting(self, term: sp.Expr) -> Moment:
        return by_tilting(term, self.facts, self.within, self._log_tilted)

    def _by_substitution(self, term: sp.Expr) -> Moment:
        law = recognise_number(self.log, self.variable, self.span, self.facts)
        if law.inner == self.variable or self.span.discrete:
            raise NoRule
        new = sp.Dummy(positive=self.within.positive(law.inner) or None, real=True)
        changed = term.xreplace({self.variable: solved(law.inner, self.variable, new)})
        value, finite = NumberDensity.of(law.member, new, self.facts).mean(changed)
        return integral_value(law.log_integral, self.facts) * value, finite

    def _by_sides(self, term: sp.Expr) -> Moment:
        """On each side of the corner of |x - c|, the distance from it is the variable."""
        x, distance = self.variable, sp.Dummy(positive=True)
        gaps = (size.args[0] for size in term.atoms(sp.Abs) if size.has(x))
        corners = {corner for gap in gaps for corner in roots(gap, x, sp.S.Zero)}
        if len(corners) != 1 or self.span.discrete:
            raise NoRule
        corner, value, finite = corners.pop(), sp.S.Zero, sp.true
        if simplified(self.facts, inside(self.span).contains(corner)) != sp.true:
            raise NoRule
        for side, end in ((1, self.span.high), (-1, self.span.low)):
            moved = {x: corner + side * distance}
            reach = Interval(sp.S.Zero, side * (end - corner), False, False)
            half = NumberDensity(self.log.xreplace(moved), distance, reach, self.facts)
            part, condition = half.mean(term.xreplace(moved))
            value, finite = value + part, finite & condition
        return value, finite

    def _by_tail(self, term: sp.Expr) -> Moment:
        """A power of x has no mean if, times the density, it falls no faster than 1/|x|."""
        x, kernel = self.variable, Kernel.of(self.log, self.variable, self.within)
        base, power = term.as_base_exp()
        if base == x and not kernel.terms and sp.oo in (self.span.high, -self.span.low):
            power += sum(sp.degree(b, x) * exponent for b, exponent in kernel.powers.items())
            if not power.has(x) and self.facts.nonnegative(power + 1):
                raise Diverges
        raise NoRule

    def _log_tilted(self, exponent: sp.Expr) -> Moment:
        """The log of the integral of exp(exponent) times the density."""
        x = self.variable
        if not self.span.discrete:
            with suppress(NoRule):
                law = recognise_number(self.log + exponent, x, self.span, self.facts)
                if law.requires == sp.false:
                    return sp.S.Zero, sp.false
                return split_logs(law.log_integral, self.facts), law.requires
        normaliser, natural = constant_and_terms(self.log, {x})
        offset, moves = constant_and_terms(exponent, {x})
        if len(moves) == 1 and moves.keys() <= natural.keys():
            ((statistic, move),) = moves.items()
            parameter = natural.pop(statistic)
            fixed = sp.Tuple(*natural, *natural.values(), statistic, self.span.low, self.span.high)
            for u in (u for u in self.unknowns if parameter.has(u) and not fixed.has(u)):
                change = exp_of if parameter.has(sp.log) else sp.S
                for moved in map(factored, roots(change(parameter), u, change(parameter + move))):
                    log = normaliser - normaliser.xreplace({u: moved}) + offset
                    finite = scalar(self.facts.ranges[u]).contains(moved)
                    return log, finite
        raise NoRule(_NO_RULE)
