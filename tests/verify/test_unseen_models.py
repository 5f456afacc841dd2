"""Ordinary models on which a right line was once withheld, or a wrong one derived."""

import numpy as np
import pytest

import derivations
from derivations.model.sample import Sample
from derivations.model.targets import Target
from derivations.numeric.problem import Problem
from derivations.symbolic.derive import derive
from derivations.verify.audit import verify

POSITIVE, REAL = "(0, inf)", "(-inf, inf)"
MODELS = {
    "groups coded as -1 and 1": {
        "likelihood": "Normal(mean=m + s * d, var=1)",
        "observed": {"y": REAL},
        "covariates": {"s": "{-1, 1}"},
        "unknown": {"m": REAL, "d": REAL},
        "ask": ["mle_var.d"],
    },
    "odds whose share rounds to 1": {
        "likelihood": "Bernoulli(t / (1 + t))",
        "observed": {"y": "{0, 1}"},
        "unknown": {"t": POSITIVE},
        "known": {"a": POSITIVE, "b": POSITIVE},
        "prior": {"t": "BetaPrime(a, b, 1)"},
        "ask": ["posterior_mean.t"],
    },
    "an end that may be infinite": {
        "likelihood": "Uniform(0, 1 / t)",
        "observed": {"y": "[0, 1 / t]"},
        "unknown": {"t": POSITIVE},
        "ask": ["mle.t"],
    },
    "a mean over power-law tails": {
        "likelihood": "StudentT(3, 0, scale=s)",
        "observed": {"y": REAL},
        "unknown": {"s": POSITIVE},
        "ask": ["fisher.s"],
    },
    "a singular end that floats cannot come near": {
        "likelihood": "t * (1 - x)^(t - 1)",
        "observed": {"x": "(0, 1)"},
        "unknown": {"t": POSITIVE},
        "quantity": {"m": "1 / (1 + t)"},
        "ask": ["fisher.t"],
    },
    "a variance for each of some groups that may be empty": {
        "likelihood": "Normal(mean=0, var=v[g])",
        "observed": {"y": REAL},
        "known": {"K": "{2, 3, ...}"},
        "covariates": {"g": "{1, ..., K}"},
        "unknown": {"v": "(0, inf)^K"},
        "ask": ["mle.v"],
    },
    "a Beta function in a censored row": {
        "likelihood": "Beta(1, b)",
        "observed": {"x": "(0, 1)"},
        "covariates": {"d": "{0, 1}"},
        "right_censored": "d == 0",
        "unknown": {"b": POSITIVE},
        "ask": ["mle.b"],
    },
    "the reciprocal of a Gamma sum": {
        "likelihood": "Beta(a * t, 1)",
        "observed": {"y": "(0, 1)"},
        "covariates": {"t": POSITIVE},
        "unknown": {"a": POSITIVE},
        "ask": ["mle_var.a"],
    },
}


@pytest.mark.parametrize("name", MODELS)
def test_the_part_has_a_formula_and_every_line_verifies(name):
    derivation = derive(derivations.define(**MODELS[name]).statement)
    assert Target.parse(MODELS[name]["ask"][0]) in derivation.results
    assert [str(failure) for failure in verify(derivation).failures] == []


def test_an_estimate_that_divides_by_another_unknown_says_so():
    model = derivations.define(
        likelihood="Bernoulli(p * q if g == 1 else p)",
        observed={"y": "{0, 1}"},
        covariates={"g": "{0, 1}"},
        unknown={"p": "[0, 1]", "q": "[0, 1]"},
        ask=["mle"],
    )
    assert not verify(derive(model.statement)).failures


def test_an_inner_rate_too_small_to_see_makes_no_posterior_improper():
    model = derivations.define(
        likelihood="Pareto(shape=a, scale=b)",
        observed={"x": "[b, inf)"},
        unknown={"a": POSITIVE, "b": POSITIVE},
        prior={"a": "1 / a", "b": "1 / b"},
    )
    x = np.array([2.75, 3.33, 3.026])
    found = Problem(model.statement, Sample({"x": x}, {})).posterior.log_normaliser
    assert np.exp(found) == pytest.approx(1 / (3 * x.prod() * np.log(x / x.min()).sum() ** 2))
