"""What follows from putting the MLE into a formula: a quantity, its error, the top of ℓ."""

from collections.abc import Sequence
from itertools import chain, product, takewhile

import sympy as sp

from derivations.formula.nodes import Dot, OverRows
from derivations.model.model import Variable
from derivations.model.ranges import Interval
from derivations.model.targets import Target
from derivations.symbolic.algebra.calculus import derivative, partial, pieces, substitute
from derivations.symbolic.algebra.conditions import relation, simplified
from derivations.symbolic.algebra.entries import closed
from derivations.symbolic.algebra.factoring import is_finite
from derivations.symbolic.algebra.logs import gathered, split_logs
from derivations.symbolic.algebra.rewrite import shortest, simplest, size, tidy
from derivations.symbolic.algebra.sign_sets import NONZERO, POSITIVE
from derivations.symbolic.algebra.signs import Facts, inside
from derivations.symbolic.board import Board
from derivations.symbolic.closing import closed_case
from derivations.symbolic.no_rule import NoRule
from derivations.symbolic.recipes.likelihood import Likelihood
from derivations.symbolic.records import Case, say
from derivations.symbolic.unknowns import blocks, symbols

_MOST_CASES = 4
_MOST_COUPLED = 3  # unknowns; the inverse of a larger information matrix is unreadable
_LONGEST = 40  # names and numbers; a longer maximum is no plainer than the log-likelihood itself


def derive_invariance(board: Board, likelihood: Likelihood) -> None:
    model = board.model
    for name, formula in model.quantities.items():
        with board.part():
            _write_mle(board, name, formula)
    asked = [u.name for u in model.unknowns if Target("standard_error", u.name) in model.ask]
    for name in (*asked, *model.quantities) if board.wants("standard_error") else ():
        with board.part():
            _write_standard_error(board, name, likelihood)


def at_the_mle(board: Board, formula: sp.Expr, only_inside: bool = False) -> list[Case]:
    """The formula wherever its unknowns have one MLE, and it has a value there."""
    unknowns = board.model.unknowns_in(closed(formula))
    choices = list(product(*(_unique_cases(board, unknown) for unknown in unknowns)))
    if len(choices) > _MOST_CASES:
        raise NoRule("the MLE has too many cases")
    found = []
    for cases in choices[: 1 if only_inside else None]:
        point = {u.symbol: case.value for u, case in zip(unknowns, cases, strict=True)}
        value = substitute(closed(formula), point)
        value = _with_names(board, value)
        limits = (u.span for u in unknowns if only_inside)
        within = (inside(r).contains(x) for r, x in zip(limits, point.values(), strict=False))
        if is_finite(value):
            when = simplified(board.facts, *(case.when for case in cases), *within, *domain(value))
            found += [Case(when, _tidied(value, board.facts.given(when)))] * (when != sp.false)
    if not found:
        raise NoRule("it has no value at the MLE")
    return found


def _with_names(board: Board, value: sp.Expr) -> sp.Expr:
    """A sum of squares at the MLE is often one that already has a name."""
    if not (found := {*pieces(value), *value.atoms(OverRows)}):
        return value

    def spelled(part: sp.Expr) -> sp.Expr:
        return substitute(part, {name: board.spelled_out(name) for name in part.free_symbols})

    names = {spelled(board.meaning(symbol)): symbol for symbol in value.atoms(sp.Symbol)}
    return value.xreplace({piece: names.get(spelled(piece), piece) for piece in found})


def _unique_cases(board: Board, unknown: Variable) -> list[Case]:
    result = board.results.get(target := Target("mle", unknown.name))
    if result is None or result.main.status != "unique" or not result.proved:
        raise NoRule("the MLE has no closed form")
    return [closed_case(c, target, board.model) for c in result.cases if c.status == "unique"]


def domain(value: sp.Expr) -> list[sp.Basic]:
    """Where no denominator is zero and every log has a value."""
    below = (power.base for power in value.atoms(sp.Pow) if power.exp.is_negative)
    logs = (relation(log.args[0], POSITIVE) for log in value.atoms(sp.log))
    conditions = [*(relation(base, NONZERO) for base in below), *logs]
    return [part for part in conditions if not part.has(sp.Sum, sp.MatrixExpr, sp.Product)]


def _tidied(value: sp.Expr, facts: Facts) -> sp.Expr:
    value = value.replace(sp.log, lambda inner: sp.log(simplest(inner, facts)))
    termwise = sp.Add(*(simplest(term, facts) for term in sp.Add.make_args(value)))
    whole = tidy(value, facts)
    is_buried = whole.has(sp.log) and not sp.denom(whole).is_number  # logs above a fraction bar
    return shortest(value, termwise, *[whole] * (not is_buried))


def _write_mle(board: Board, name: str, formula: sp.Expr) -> None:
    target, cases = Target("mle", name), at_the_mle(board, formula)
    why = "The MLE is invariant: that of a function of the unknowns is the function of their MLE."
    board.step(say(why), target, formula, given=cases[0].when)
    board.step(say("Put the MLE in."), target, cases[0].value, given=cases[0].when)
    board.conclude(target, *cases, proved=True, has_gaps=True)


def _write_standard_error(board: Board, name: str, likelihood: Likelihood) -> None:
    """se² = ∇gᵀ J⁻¹ ∇g, with J the observed information, block by block."""
    formula, facts, target = board.model.estimand(name), board.facts, Target("standard_error", name)
    found = blocks(board.model.unknowns, likelihood.log, likelihood.region)
    terms, said = [], []
    for block in (block for block in found if formula.has(*symbols(block))):
        numbers = symbols(block)
        is_plain = all(isinstance(u.range, Interval) and not u.range.discrete for u in block)
        if board.irregular or not is_plain or len(block) > _MOST_COUPLED:
            raise NoRule("it is worked out numerically")
        slopes = [simplest(partial(formula, u), facts) for u in numbers]
        scores = (derivative(likelihood.log, u, facts) for u in numbers)
        bends = sp.Matrix([[-derivative(s, u, facts) for u in numbers] for s in scores])
        point = {u.symbol: _unique_cases(board, u)[0].value for u in block}
        information = bends.applyfunc(lambda x, point=point: tidy(substitute(x, point), facts))
        for j, u in enumerate(block if information.is_diagonal() else ()):
            if slopes[j] != 0:
                _write_information(board, u, bends[j, j], block)
        inverse = information.adjugate() / information.det()
        covariance = inverse.applyfunc(lambda x: tidy(x, facts))
        terms += [
            (1 + (j < k)) * slopes[j] * slopes[k] * covariance[j, k]
            for k in range(len(block))
            for j in range(k + 1)
        ]
        said += [(slope, u) for slope, u in zip(slopes, numbers, strict=True) if slope != 0]
    (square,) = at_the_mle(board, sp.Add(*terms), only_inside=True)
    mentioned = at_the_mle(board, sp.Add(*(u for _, u in said)), only_inside=True)[0].when
    when = simplified(facts, square.when, mentioned)
    why = "By the delta method, its variance is the inverse of the observed information"
    slopes_in = " and ".join("{} in {}" for _ in said)
    reason = say(f"{why}, weighted by its slopes: {slopes_in}.", *chain(*said))
    if not said[1:]:
        reason = say(why + " times the square of its slope, {}.", said[0][0])
    value = shortest(sp.sqrt(square.value, evaluate=False), _root(square.value, facts.given(when)))
    if sum(formula.has(*symbols(block)) for block in found) > 1:  # a term for each is plainer
        parts = (at_the_mle(board, term, only_inside=True)[0].value for term in terms)
        value = sp.sqrt(sp.Add(*parts), evaluate=False)
    general = sp.sqrt(sp.Add(*terms), evaluate=False)
    if name in board.model.quantities:
        board.step(reason, target, general, given=when)
        board.step(say("Put the MLE in."), target, value, given=when)
    else:
        own = Target("observed_information", name)
        via = [1 / sp.sqrt(own.symbol)] * any(line.target == own for line in board.lines)
        reason = say("Invert the observed information, and take the root.")
        board.step(reason, target, value, given=when, via=tuple(via))
    board.conclude(target, Case(when, value), has_gaps=True)


def _write_information(
    board: Board, unknown: Variable, bend: sp.Expr, block: Sequence[Variable]
) -> None:
    target = Target("observed_information", unknown.name)
    if all(line.target != target for line in board.lines):
        when = at_the_mle(board, sp.Add(*symbols(block)), only_inside=True)[0].when
        (case,) = at_the_mle(board, bend, only_inside=True)
        hats = {u.symbol: Target("mle", u.name).symbol for u in block}
        via = [tidy(bend, board.facts).xreplace(hats)] * (sum(map(bend.has, hats)) == 1)
        why = say("The observed information is minus the log-likelihood's curvature at the MLE.")
        given = simplified(board.facts, when, case.when)
        board.step(why, target, case.value, given=given, via=tuple(via))


def _root(square: sp.Expr, facts: Facts) -> sp.Expr:
    """With the factors that are squares taken out."""
    factors = [factor.as_base_exp() for factor in sp.Mul.make_args(square)]
    even = [
        (b, e) for b, e in factors if facts.positive(b) and (e / 2).as_coeff_Mul()[0].is_Integer
    ]
    outside = sp.Mul(*(base ** (exponent / 2) for base, exponent in even))
    rest = sp.Mul(*(base**exponent for base, exponent in factors if (base, exponent) not in even))
    return outside if rest == 1 else outside * sp.sqrt(rest, evaluate=False)


def derive_max_log_likelihood(board: Board, likelihood: Likelihood) -> None:
    target, cases = Target("max_log_likelihood"), at_the_mle(board, likelihood.log)
    facts = board.facts.given(cases[0].when)
    value = shortest(cases[0].value, gathered(split_logs(cases[0].value, facts), facts))
    if (size(value) > _LONGEST or value.has(sp.Trace, Dot)) and target not in board.model.ask:
        raise NoRule("it is no shorter than the log-likelihood")
    reason = say("The greatest value of the log-likelihood is that at the MLE.")
    board.step(reason, target, value, given=cases[0].when)
    reached = takewhile(lambda case: case.status == "unique", cases[1:])  # the MLE tells the rest
    board.conclude(target, Case(cases[0].when, value), *reached, has_gaps=True)
