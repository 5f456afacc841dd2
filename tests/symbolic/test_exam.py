"""Unseen exam questions get the textbook's answer as a formula, and every line verifies."""

import tomllib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from derivations.formula.evaluate import evaluate
from derivations.model.build import parse_model
from derivations.model.sample import Sample
from derivations.model.targets import Target
from derivations.symbolic.derive import derive
from derivations.verify.audit import verify

QUESTIONS = tomllib.loads(Path(__file__).with_name("exam.toml").read_text())


@cache
def derived(name):
    return derive(parse_model(QUESTIONS[name]["model"], name))


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_formula_gives_the_answer(name):
    question, derivation = QUESTIONS[name], derived(name)
    model = derivation.model
    assert not derivation.crashed and not derivation.timed_out

    columns = {key: np.array(column, float) for key, column in question["data"].items()}
    values = Sample(columns, question.get("known", {})).values
    values |= {unknown.name: 0.37 for unknown in model.unknowns}
    for target, answer in question["answers"].items():
        formula = derivation.formula(Target.parse(target))
        assert formula is not None, target
        expected = evaluate(model.scope().formula(answer), values).item()
        assert evaluate(formula, values).item() == pytest.approx(expected, rel=1e-10), target


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize("name", QUESTIONS)
def test_every_line_verifies(name):
    assert [str(failure) for failure in verify(derived(name)).failures] == []


def test_a_truncated_conjugate_posterior_is_named():
    text = """
        likelihood = "Poisson(r)"
        prior.r = "Gamma(shape=3, rate=2)"
        observed.x = "{0, 1, ...}"
        unknown.r = "[1, inf)"
        ask = ["posterior"]
    """
    verified, target = verify(derive(parse_model(text))), Target("posterior", "r")
    derivation, values = verified.derivation, Sample({"x": np.array([0.0, 4])}, {}).values
    (line,) = (s for part in derivation.sections for s in part.steps if s.target == target)
    found = evaluate(derivation.spelled_out(line.value), {**values, "r": 1.5}).item()
    assert found == pytest.approx(stats.gamma.pdf(1.5, 7, scale=1 / 4))
    assert "Gamma density, truncated" in derivation.missing[target].text and not verified.failures


@pytest.mark.parametrize(("low", "is_monotone"), [(0, True), (-1, False)])
def test_a_function_is_not_monotone_across_a_pole(low, is_monotone):
    text = f"""
        likelihood = "Exponential(rate=r - ({low}))"
        prior.r = "1"
        observed.x = "(0, inf)"
        unknown.r = "({low}, inf)"
        quantity.q = "1 / r"
        ask = ["posterior.q"]
    """
    assert (Target("posterior", "q") in derive(parse_model(text)).results) == is_monotone


def test_two_sums_that_hide_a_concave_log_likelihood_are_joined():
    text = """
    likelihood = "Logistic(m, 2)"
    observed.x = "(-inf, inf)"
    unknown.m = "(-inf, inf)"
    """
    derivation = derive(parse_model(text, "logistic"))
    assert [step.sign for step in derivation.steps_of(Target("curvature", "m"))] == ["<"]


def test_a_moment_that_is_not_linear_in_a_whole_unknown_is_confirmed():
    assert not verify(derived("counts-on-both-sides-of-zero")).failures


def test_a_support_that_the_unknowns_range_guarantees_is_no_condition():
    text = """
        likelihood = "Hypergeometric(population=N, marked=K, draws=m)"
        observed.x = "{0, ..., m}"
        unknown.N = "{K + m, K + m + 1, ...}"
        known = { K = "{1, 2, ...}", m = "{1, ..., K}" }
    """
    derivation = derive(parse_model(text, "recapture"))
    assert len(derivation.results[Target("log_likelihood")].cases) == 1


def test_the_mean_of_a_function_does_not_take_a_columns_letter():
    assert "y_bar" not in {d.symbol.name for d in derived("line-whose-spread-grows").definitions}
