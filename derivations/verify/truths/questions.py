"""Quantities and losses: functions of the unknowns, at the MLE and under the posterior."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import sympy as sp

from derivations.formula.evaluate import evaluate
from derivations.formula.integrals import Average
from derivations.formula.nodes import names_in
from derivations.model.families import Distribution
from derivations.model.questions import GUESS
from derivations.model.sample import Array, Values
from derivations.model.targets import Target
from derivations.numeric.integrate.univariate import Member
from derivations.numeric.outcomes import Inconclusive, Point
from derivations.numeric.points import batch, repeated
from derivations.numeric.quantities.decisions import InfiniteLoss
from derivations.numeric.quantities.formulas import Formulas
from derivations.numeric.quantities.joint import Joint, TooMany
from derivations.numeric.quantities.numbers import NoSuchEntry, Number, in_numbers
from derivations.verify.trial import Trial
from derivations.verify.truths import optima, posterior
from derivations.verify.truths.posterior import QUANTILE_FLOOR
from derivations.verify.truths.truth import Truth
from derivations.verify.verified import TOLERANCE

Finder = Callable[..., Truth]
NUDGE = 1e-8  # relative: a move of the MLE, whose effect shows how closely a quantity is known
STEP = 0.02  # of the distance between two deciles


def formulas(trial: Trial) -> Formulas:
    def joint_of(numbers: tuple[Number, ...]) -> Joint:
        parts = []
        for block in trial.blocks(True):
            if own := [number for number in numbers if number.unknown.name in block.names]:
                parts.append(trial.once(tuple(own), partial(posterior.joint, trial, block, own)))
        return Joint.product(parts)

    model, known = trial.model, trial.sample.known
    return trial.once("formulas", lambda: Formulas(model, known, cache(joint_of)))


def _unknowns_in(trial: Trial, formula: sp.Basic) -> list[str] | None:
    """None if the sample's vectors are too short for it."""
    try:
        in_numbers(formula, trial.model, trial.sample.known)
    except NoSuchEntry:
        return None
    return [name for name in trial.anchor if name in names_in(formula)]


def _at_the_mle(trial: Trial, names: list[str]) -> Point | None:
    """A point with those unknowns and their blocks, if each has one MLE."""
    point: dict[str, object] = {}
    for name in names:
        found = optima.optimum(trial, name, frozenset(), "mle")
        if found.status != "unique" and not (found.at and np.ptp(found.values, axis=0).max() == 0):
            return None
        point |= {key: values[0] for key, values in found.at.items()}
    return point


def _value(trial: Trial, formula: sp.Expr, point: Point) -> float:
    return evaluate(formula, {**trial.sample.known, **point}).item()


def _mle(trial: Trial, name: str, _: frozenset[str]) -> Truth:
    formula = trial.model.quantities[name]
    if not (point := _at_the_mle(trial, _unknowns_in(trial, formula) or [])):
        return Truth.absent("none" if point is None else "unique")
    value, floor = _value_and_floor(trial, formula, point)
    return Truth.number(value, batch([{**trial.anchor, **point}]), floor)


def _value_and_floor(trial: Trial, formula: sp.Expr, point: Point) -> tuple[float, float]:
    rng = np.random.default_rng(0)  # equal moves would cancel in a contrast
    sizes = {u: np.abs(x) + optima.size_of_unknown(trial, u) for u, x in point.items()}
    nudged = {u: point[u] + NUDGE * x * rng.random(np.shape(x)) for u, x in sizes.items()}
    value, beside = (_value(trial, formula, at) for at in (point, nudged))
    if np.inf > abs(value) > 2 * abs(beside) + 1:
        raise Inconclusive("rounding decides whether the quantity has a pole at the MLE")
    return value, np.nan_to_num(abs(beside - value) / NUDGE, posinf=0.0)


def standard_error(trial: Trial, name: str) -> Truth:
    formula = trial.model.estimand(name)
    if not (point := _at_the_mle(trial, names := _unknowns_in(trial, formula) or [])):
        return Truth.absent("none" if point is None else "unique")
    blocks = dict.fromkeys(trial.block(unknown, False) for unknown in names)
    if any(block.problem.mle.on_boundary or block.problem.mle.at_kink for block in blocks):
        return Truth.absent("none")
    error = np.sqrt(sum(block.problem.delta_variance(formula, point) for block in blocks))
    floor = QUANTILE_FLOOR * error + abs(_value_and_floor(trial, formula, point)[0])
    return Truth.number(error, batch([{**trial.anchor, **point}]), floor)


def observed_information(trial: Trial, name: str) -> Truth:
    """Of a number that shares none with the others."""
    values = (error := standard_error(trial, name)).values ** -2
    return replace(error, values=values, floor=QUANTILE_FLOOR * values)


def max_log_likelihood(trial: Trial, _: str) -> Truth:
    """ℓ is a sum over blocks, and each block holds the others at the anchor."""
    blocks, anchor = trial.blocks(False), batch([trial.anchor])
    if (status := optima.status_of_all(trial, "mle")) in ("unbounded", "none"):
        return Truth.absent(status)
    heights = [optima.of_block(trial, block, "mle").value for block in blocks]
    if np.isnan(heights).any():
        raise Inconclusive("the height of a plateau was not found")
    if len(blocks) == 1:
        return Truth.number(heights[0])
    held = sum(block.problem.log_likelihood(block.own(anchor)).item() for block in blocks)
    floor = max(1.0, posterior.ROUNDING_OF_A_SUM * abs(held) / trial.tolerance)
    rest = trial.problem.log_likelihood(anchor).item() - held
    return Truth.number(sum(heights) + rest, floor=floor)


def _under_posterior(find: Callable[[Formulas, str], Truth], of_loss: bool = False) -> Finder:
    def guarded(trial: Trial, name: str, *_: object) -> Truth:
        formula = trial.model.losses[name].formula if of_loss else trial.model.estimand(name)
        if (names := _unknowns_in(trial, formula)) is None:
            return Truth.absent("unique")
        if not all(posterior.is_proper(trial, trial.block(u, True)) for u in names):
            return Truth.absent("improper")
        if len(names) > 1 and find is not _density:
            subject = trial.model.losses[name].of if of_loss else name
            trial.once(("family", subject), partial(_adopt_family, trial, subject))
        found = find(formulas(trial), name)
        if GUESS not in found.at:
            return found
        # A line about a guess may have an average, in which the unknowns need a value too.
        return replace(found, at={**repeated(trial.anchor, len(found.values)), **found.at})

    return guarded


def _adopt_family(trial: Trial, name: str) -> None:
    """A derived family whose density is confirmed gives its summaries with no double integral."""
    result, over = trial.derivation.results.get(Target("posterior", name)), formulas(trial)
    if name not in trial.model.quantities or not result:
        return
    stated, values = result.main.value, trial.values()
    if isinstance(stated, Distribution) and np.all(evaluate(result.main.when, values)):
        frozen, true = stated.frozen(values), _density(over, name)
        agrees = np.allclose(frozen.logpdf(true.at[name]), true.values, 0, TOLERANCE)
        if agrees and len(true.values) > len(stated.parameters):
            arguments = {key: np.ravel(x)[0] for key, x in frozen.kwds.items()}
            over.laws[trial.model.quantities[name]] = Member(frozen.dist.name, arguments)


def _spread(over: Formulas, name: str) -> float:
    try:
        usual = over.usual(over.model.estimand(name))
    except TooMany:
        return float(np.nan_to_num(np.sqrt(over.var(over.model.estimand(name))), posinf=0.0))
    return float(np.ptp(usual) or np.abs(usual).max())


def _density(over: Formulas, name: str) -> Truth:
    """Always by change of variable, whatever family was adopted."""
    formula, own = over.model.quantities[name], replace(over, laws={})
    values = np.unique(own.usual(formula)[::2])
    if len(values) == 1 and not own.atoms(formula):  # a constant, as zᵀβ is where z = 0
        return Truth.absent("unique")
    return Truth.density(own.law(formula).log_density(values), {name: values})


def _mean(over: Formulas, name: str) -> Truth:
    formula = over.model.quantities[name]
    floor = 0.0 if formula.is_nonnegative else _spread(over, name)
    return Truth.number(over.mean(formula), floor=floor)


def _variance(over: Formulas, name: str) -> Truth:
    return Truth.number(over.var(over.model.quantities[name]), floor=0.0)


def _median(over: Formulas, name: str) -> Truth:
    value = over.median(over.model.quantities[name])
    return Truth.number(value, floor=QUANTILE_FLOOR * _spread(over, name))


def _mode(over: Formulas, name: str) -> Truth:
    value = over.mode(over.model.estimand(name))
    return Truth.number(value, floor=QUANTILE_FLOOR * _spread(over, name))


def _bayes(over: Formulas, name: str) -> Truth:
    loss = over.model.losses[name]
    try:
        value = over.bayes(loss)
    except InfiniteLoss:
        return Truth.absent("infinite")
    spread = np.abs(value).max() if np.ndim(value) else _spread(over, loss.of)
    return Truth.number(value, floor=QUANTILE_FLOOR * spread)


def _expected_loss(over: Formulas, name: str) -> Truth:
    loss = over.model.losses[name]
    if loss.guess.is_Matrix:
        raise Inconclusive("the expected loss of a vector is not worked out")
    guesses = {GUESS: np.unique(over.usual(over.model.estimand(loss.of))[1::3])}
    return Truth(over.expectations(loss.formula, guesses), guesses, floor=0.0)


def _slope(over: Formulas, of: str, name: str, function: Callable[[Array], Array]) -> Truth:
    """In the quantity or the guess, at two of the usual values of `of`, by differences."""
    usual = over.usual(over.model.estimand(of))
    x, reach = usual[[3, 5]], np.minimum(np.diff(usual)[[2, 4]], np.diff(usual)[[3, 5]])
    values = function((x + STEP * reach * np.arange(-2, 3)[:, None]).ravel()).reshape(5, -1)
    slopes = np.array([1, -8, 0, 8, -1]) @ values / (12 * STEP * reach)
    return Truth(slopes, {name: x}, floor=QUANTILE_FLOOR * np.abs(values).max() / reach)


def _score(over: Formulas, name: str) -> Truth:
    return _slope(over, name, name, over.law(over.model.quantities[name]).log_density)


def _loss_slope(over: Formulas, name: str) -> Truth:
    loss = over.model.losses[name]
    return _slope(over, loss.of, GUESS, lambda x: over.expectations(loss.formula, {GUESS: x}))


def _at_map(trial: Trial, name: str) -> Truth:
    return _plugged_in(trial, name, lambda u: optima.optimum(trial, u, frozenset(), "map"))


def _at_mean(trial: Trial, name: str) -> Truth:
    return _plugged_in(trial, name, partial(posterior.mean, trial))


def _plugged_in(trial: Trial, name: str, estimate: Callable[[str], Truth]) -> Truth:
    formula = trial.model.quantities[name]
    found = {unknown: estimate(unknown) for unknown in _unknowns_in(trial, formula) or []}
    if {truth.status for truth in found.values()} != {"unique"}:
        return Truth.absent("none")
    point = {unknown: truth.values[0] for unknown, truth in found.items()}
    return Truth.number(_value(trial, formula, point))


def _unstretched(over: Formulas, name: str) -> Truth:
    """The density of a lone number, read at the value of the quantity."""
    plain, numbers = in_numbers(over.model.quantities[name], over.model, over.known)
    if len(numbers) != 1:
        return Truth.absent("unique")
    joint = over.joint_of(tuple(numbers))
    return Truth.density(joint.surface.log(joint.usual), {name: joint.values(plain, joint.usual)})


def average(trial: Trial, node: Average, values: Values) -> float:
    """An expectation, variance or probability over the posterior, as a line of working has it."""
    others = names_in(node.formula) - trial.anchor.keys() - trial.sample.known.keys()
    over, formula = formulas(trial), node.formula
    if others:
        over = replace(over, known={**over.known, **{name: values[name] for name in others}})
    unknowns = names_in(formula) & trial.anchor.keys()
    if not all(posterior.is_proper(trial, trial.block(u, True)) for u in unknowns):
        raise Inconclusive("the posterior is improper")
    ways = {"expectation": over.mean, "variance": over.var, "probability": over.probability}
    return ways[node.word](formula)


OF_QUANTITIES: dict[str, Finder] = {
    "mle": _mle,
    "map": _under_posterior(_mode),
    "posterior": _under_posterior(_density),
    "posterior_mean": _under_posterior(_mean),
    "posterior_var": _under_posterior(_variance),
    "posterior_median": _under_posterior(_median),
    "quantity_score": _under_posterior(_score),
    "at_map": _at_map,
    "at_mean": _at_mean,
    "unstretched": _under_posterior(_unstretched),
}
marginal_mode = _under_posterior(_mode)
bayes = _under_posterior(_bayes, of_loss=True)
loss_slope = _under_posterior(_loss_slope, of_loss=True)
expected_loss = _under_posterior(_expected_loss, of_loss=True)
