"""Estimators, and the means of formulas of the data over repeated samples."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from derivations.formula.arrays import is_array
from derivations.formula.evaluate import evaluate
from derivations.formula.integrals import Average
from derivations.formula.nodes import bare_names, row_by_row
from derivations.model.estimators import (
    ERRORS,
    estimate_of,
    formula_of,
    has_moment_estimates,
    quoted_in,
)
from derivations.model.sample import Values
from derivations.model.targets import Target
from derivations.numeric.outcomes import Inconclusive, Point
from derivations.numeric.points import batch, taken
from derivations.numeric.repeated.distributions import Distributions
from derivations.numeric.repeated.moments import has_lowest_moments, method_of_moments
from derivations.numeric.repeated.sampling import Samples
from derivations.symbolic.repeated.formulas import estimator
from derivations.verify.assertions import ROUNDING, holds
from derivations.verify.trial import Trial
from derivations.verify.truths.information import SMALL_MOMENT
from derivations.verify.truths.truth import Truth

# Of the samples that are averaged over. Rows that differ cannot be taken in one order only.
MOST_ROWS, MOST_UNLIKE_ROWS = 12, 6


def is_within_reach(trial: Trial, target: Target) -> bool:
    most = MOST_UNLIKE_ROWS if trial.model.columns[1:] else MOST_ROWS
    return target.kind not in ERRORS or trial.sample.n <= most


def estimate(trial: Trial, name: str, truth: Callable[[Trial, Target], Truth]) -> Truth:
    formula = formula_of(trial.model, Target("estimate", name))
    found = {s.name: truth(trial, target) for s, target in quoted_in(formula).items()}
    if any(true.status != "unique" for true in found.values()):
        return Truth(np.array([np.nan]))
    values = {**trial.sample.values, **{key: true.values[0] for key, true in found.items()}}
    value = evaluate(formula, values)
    return Truth(value[None] if is_array(formula) else value.reshape(1))


def error(trial: Trial, name: str, kind: str) -> Truth:
    """A target in the estimator stands for its formula, which has a check of its own."""
    target, at = Target(kind, name), trial.scattered(1)
    if (formula := estimator(trial.derivation, estimate_of(target))) is None:
        raise Inconclusive("the estimator has no formula to average")
    if np.isnan(evaluate(formula, trial.sample.values)).any():  # as for an empty group
        return Truth(np.array([np.nan]), at)
    samples = _samples(trial)
    true = evaluate(trial.model.estimand(trial.model.subject_of(target).name), samples.given)
    mean, variance = _moments(samples, formula, 1 if kind.endswith("bias") else 2)
    if kind.endswith("bias"):
        bias = np.where(np.abs(mean - true) > ROUNDING * np.abs(true), mean - true, 0.0)
        return Truth.number(bias, at, floor=max(1.0, np.abs(true).max()))
    if kind == "mse":
        variance = np.trace(np.atleast_2d(variance)) + np.sum((mean - true) ** 2)
    return Truth.number(variance, at, floor=SMALL_MOMENT)


def _moments(samples: Samples, formula: sp.Expr, order: int) -> tuple[Any, Any]:
    return samples.of_vector(formula) if is_array(formula) else samples.moments(formula, order)


def over_samples(trial: Trial, node: Average, values: Values) -> Any:
    """If a column stands bare, there is a value for each row."""
    formula, samples = node.formula, _samples(trial)
    if node.word == "density":
        return samples.density(formula, evaluate(node.args[1], values).item())
    if node.word == "probability":
        if not isinstance(formula, sp.Le | sp.Lt | sp.Ge | sp.Gt):
            raise Inconclusive("that probability is not worked out")
        below = samples.share_below(formula.lhs, evaluate(formula.rhs, values).item())
        return below if formula.lhs == formula.lts else 1 - below
    if node.word not in ("expectation", "variance"):
        raise Inconclusive("that average over samples is not worked out")
    order = 1 if node.word == "expectation" else 2
    if bare_names(formula) & {column.name for column in trial.model.columns}:
        counts = trial.sample.counts if trial.model.covariates else None
        first = slice(None) if counts is None else (counts.cumsum() - 1).astype(int)
        return samples.of_each_row(formula, order)[first]
    for mle in (Target("mle", unknown.name) for unknown in trial.model.unknowns):
        whole = trial.derivation.formula(mle)
        if whole is not None and formula == row_by_row(whole):
            formula = estimator(trial.derivation, mle)
    found = _moments(samples, formula, order)[order - 1]
    return found[None] if is_array(formula) else found


def _samples(trial: Trial) -> Distributions:
    like = trial.model, trial.sample
    return trial.once("samples", lambda: Distributions.like(*like, taken(trial.scattered(1), 0)))


def moment_estimate(trial: Trial, name: str) -> Truth:
    """The search starts from our own formula, but takes it only if the moments then match."""
    model = trial.model.apart_from_vectors
    if not has_moment_estimates(model) or is_array(trial.model.estimand(name)):
        raise Inconclusive("the method of moments needs one column of like numbers")

    def find() -> Point:
        start, values = {u.name: trial.anchor[u.name] for u in model.unknowns}, trial.values()
        for unknown in start:
            if result := trial.derivation.results.get(Target("moments", unknown)):
                if not holds(result.main.when, values).all():
                    return {}
                start[unknown] = np.float64(evaluate(result.main.value, values).item())
        is_solved = has_lowest_moments(model, trial.sample, start)
        return start if is_solved else method_of_moments(model, trial.sample, start)

    if not (point := trial.once("moments", find)):
        return Truth(np.array([np.nan]))
    value = evaluate(trial.model.estimand(name), {**trial.sample.known, **point})
    return Truth.number(value, batch([point]))
