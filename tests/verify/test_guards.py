"""A density that is not one is refused, with what is wrong with it."""

import pytest

from derivations.errors import InputError
from derivations.model.build import parse_model
from derivations.verify.guards import check_density


def guard(likelihood, support, unknown="(0, inf)", more=""):
    text = f'likelihood = "{likelihood}"\nobserved.x = "{support}"\nunknown.t = "{unknown}"\n{more}'
    check_density(parse_model(text))


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("2 * t * exp(-t * x)", "(0, inf)"), "likelihood: the density integrates to 2 over x"),
        (("exp(-(x - t)^2 / 2)", "(-inf, inf)"), "integrates to 2.506628 "),
        (("t / x", "(1, inf)"), "integrates to inf"),
        (("t * (1 - t)^x / 2", "{0, 1, ...}", "(0, 1)"), "sums to 0.5 "),
        (("Poisson(t)", "{1, 2, ...}"), "sums to 0.(864664|950212)"),
        (("t * exp(-t * x) * 1.0001", "(0, inf)"), "integrates to 1.0001 "),
        (("(1 + t * x) / 2", "[-1, 1]", "[-2, 2]"), "likelihood: the density is negative"),
        (("(1 + t * x) / 2", "[-1, 1]", "[0, 1.02]"), "is negative"),
        (("Bernoulli(t)", "{0, 1}"), "is negative"),
        (("Normal(mean=0, var=t)", "(-inf, inf)", "(-inf, inf)"), "not a real number"),
        (("Bernoulli(t)", "{0, 1}", "[0, 1]", 'prior.t = "t - 1/10"'), "prior.t: .* negative"),
        (("Poisson(t)", "{0, 1, ...}", "(0, inf)", 'prior.t = "log(t)"'), "prior.t: .* negative"),
        (
            ("Poisson(t)", "{0, 1, ...}", "(0, inf)", 'prior.t = "1 - t / 500"'),
            "prior.t: .* negative",
        ),
        (
            ("Poisson(t)", "{0, 1, ...}", "(0, inf)", 'prior.t = "sqrt(1 - t)"'),
            "prior.t: .* not a real",
        ),
        (("Bernoulli(t)", "{0, 1}", "[0, 1]", 'prior.t = "0"'), "prior.t: .* zero"),
    ],
)
def test_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        guard(*arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        ("(1 + t * x) / 2", "[-1, 1]", "[-1, 1]"),
        ("t * x^(t - 1)", "(0, 1)"),
        ("t / x^(t + 1)", "[1, inf)"),
        ("1 / t", "{1, ..., t}", "{1, 2, ...}"),
        ("1 if t < x < t + 1 else 0", "(-inf, inf)", "(-inf, inf)"),
        ("Bernoulli(t)", "{0, 1}", "[0, 1]", 'prior.t = "1 / (t * (1 - t))"'),
        (
            "Normal(mean=t, sd=1)",
            "(-inf, inf)",
            "(-inf, inf)",
            'prior.t = "exp(t) / (1 + exp(t))^2"',
        ),
    ],
)
def test_accepted(arguments):
    assert guard(*arguments) is None
