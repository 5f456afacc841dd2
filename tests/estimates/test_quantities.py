"""Quantities, events and losses, against SciPy's distributions and textbook answers."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, special, stats

import derivations
from derivations.errors import InputError
from derivations.estimates.fit import fit
from derivations.estimates.report import report
from derivations.formula.evaluate import evaluate
from derivations.model.build import parse_model
from derivations.model.targets import Target
from derivations.symbolic.derive import derive
from derivations.symbolic.records import Derivation
from derivations.tables.reading import read
from derivations.verify.audit import verify

POISSON = """
likelihood = "Poisson(lambda)"
prior.lambda = "Gamma(shape=a, rate=b)"
observed.x = "{0, 1, ...}"
unknown.lambda = "(0, inf)"
known.a = "(1, inf)"
known.b = "(0, inf)"
"""
RATES = """
likelihood = "Poisson(r1 if g == 1 else r0)"
prior.r0 = "Gamma(shape=3, rate=1)"
prior.r1 = "Gamma(shape=3, rate=1)"
observed.x = "{0, 1, ...}"
covariates.g = "{0, 1}"
unknown.r0 = "(0, inf)"
unknown.r1 = "(0, inf)"
"""
ROWS, KNOWN = [1, 0, 3, 2, 0, 1, 4, 0], {"a": 2.5, "b": 1.5}
A, B = 13.5, 9.5
POSTERIOR = stats.gamma(A, scale=1 / B)


def loss(formula):
    return f'loss.own = {{ of = "lambda", formula = "{formula}" }}\n'


def fitted(text, rows=ROWS, known=KNOWN):
    """With no closed form to help."""
    model = parse_model(text)
    return fit(verify(Derivation(model)), read(model, rows, known).sample)


SMOOTH_LOSSES = {
    "(guess - lambda)^2 / lambda": (A - 1) / B,
    "exp(guess - lambda) - (guess - lambda) - 1": A * np.log1p(1 / B),
    "(log(guess) - log(lambda))^2": np.exp(special.digamma(A)) / B,
    "0 if guess == lambda else 1": (A - 1) / B,
}


@pytest.mark.parametrize(
    ("lines", "target", "value"),
    [
        ('quantity.q = "exp(-lambda)"', "posterior_mean.q", (B / (B + 1)) ** A),
        ('quantity.q = "log(lambda)"', "posterior_var.q", special.polygamma(1, A).item()),
        ('quantity.q = "1 / lambda"', "map.q", B / (A + 1)),
        ('quantity.q = "1 / lambda"', "standard_error.q", 8 / 11**1.5),
        ("", "max_log_likelihood", stats.poisson(11 / 8).logpmf(ROWS).sum()),
        *((loss(formula), "bayes.own", value) for formula, value in SMOOTH_LOSSES.items()),
    ],
)
def test_a_closed_form_has_the_textbook_value(lines, target, value):
    model = parse_model(POISSON + lines)
    formula = derive(model).formula(Target.parse(target))
    assert evaluate(formula, read(model, ROWS, KNOWN).sample.values).item() == approx(value)


def test_any_loss_is_minimised_without_a_formula():
    answers = {
        **SMOOTH_LOSSES,
        "max(9 * (lambda - guess), guess - lambda)": POSTERIOR.ppf(0.9),
        "1 if abs(guess - lambda) > 0.2 else 0": 0.2 / np.tanh(0.2 * B / (A - 1)),
        "exp(9.3 * (lambda - guess)) + guess - lambda": np.log(9.3 * (B / 0.2) ** A) / 9.3,
        "exp(10 * (lambda - guess)) + guess - lambda": None,
    }
    lines = (loss(formula).replace("own", f"l{k}") for k, formula in enumerate(answers))
    result = fitted(POISSON + "".join(lines))
    assert [*result.bayes.values()] == [x and approx(x) for x in answers.values()]
    assert "the expected loss is infinite whatever the guess" in " ".join(result.notes)


def test_a_quantity_that_turns_adds_up_both_sides():
    result = fitted(POISSON + 'quantity.q = "lambda * exp(-lambda)"')
    median = result.posterior_median["q"]
    low, high = (-special.lambertw(-median, branch).real for branch in (0, -1))
    assert POSTERIOR.cdf(high) - POSTERIOR.cdf(low) == approx(0.5)
    assert result.probability(f"q > {median}") == approx(0.5)
    assert result.hpd_interval["q"][1] == approx(np.exp(-1))
    ends = result.hpd_interval["lambda"]
    assert np.diff(POSTERIOR.cdf(ends)) == approx(0.95)
    assert POSTERIOR.pdf(ends[0]) == approx(POSTERIOR.pdf(ends[1]))


def two_peaks(
    formula, prior="Normal(-20, var=1) / 2 + Normal(20, var=1) / 2", within="(-inf, inf)"
):
    """The row says nothing of the sign, so the peaks are equally high."""
    text = f'likelihood = "Normal(mean=lambda^2, sd=1e4)"\nprior.lambda = "{prior}"\n'
    model = parse_model(
        f'{text}observed.x = "(-inf, inf)"\nunknown.lambda = "{within}"\n{loss(formula)}'
    )
    reading = read(model, [400])
    result = fit(verify(Derivation(model)), reading.sample)
    return result, " ".join(report(result, reading, {}).split())


def test_between_two_equal_peaks_every_guess_has_the_least_absolute_loss():
    result, text = two_peaks("abs(guess - lambda)")
    ((low, high),) = result.bayes_ties["own"]
    assert 13 < high < 16 and low == approx(-high, abs=0.01)
    assert result.bayes["own"] == approx(0, abs=0.01)
    assert f"own loss {low:.6g} to {high:.6g}" in text and "no single Bayes estimate" in text


@pytest.mark.parametrize(
    ("formula", "ties"),
    [
        ("abs(guess - lambda)", [(-1, 1)]),
        ("0 if guess == lambda else 1", [(-1, -1), (1, 1)]),
        ("1 - exp(-4 * (guess - lambda)^2)", [(-1, -1), (1, 1)]),
        ("(guess - lambda)^2", None),
    ],
)
def test_two_equally_likely_values_tie_under_some_losses(formula, ties):
    found = two_peaks(formula, "exp(-lambda^2)", "{-9, -1, 1, 9}")[0].bayes_ties["own"]
    assert found is None if ties is None else np.array(found) == approx(np.array(ties), abs=1e-5)


def test_the_method_of_the_posterior_is_not_that_of_a_quantity_beside_it():
    model = derivations.define(POISSON + 'quantity.q = "lambda * exp(-lambda)"')
    result = derivations.fit(model, ROWS, KNOWN)
    assert result.as_json()["posterior"]["method"] == "closed form"
    assert "posterior: closed form; that of q: quadrature" in repr(result)


def test_two_groups_are_compared_by_quadrature():
    lines = 'quantity.ratio = "r1 / r0"\nquantity.gap = "r1 - r0"\nquantity.odd = "1 / gap"'
    result = fitted(RATES + lines, {"g": [0, 0, 1], "x": [8, 6, 4]}, {})
    first, second, ratio = (
        stats.gamma(17, 0, 1 / 3),
        stats.gamma(7, 0, 1 / 2),
        stats.betaprime(7, 17, 0, 1.5),
    )

    def below(gap):
        return integrate.quad(lambda x: first.pdf(x) * second.cdf(x + gap), 0, 40)[0]

    assert result.credible_interval["ratio"] == approx(ratio.interval(0.95))
    assert result.probability("r1 < r0") == approx(ratio.cdf(1))
    assert result.posterior_median["gap"] == approx(
        optimize.brentq(lambda x: below(x) - 0.5, -4, 0)
    )
    assert (result.mle["gap"], result.standard_error["gap"]) == approx((-3, (7 / 2 + 4) ** 0.5))
    assert result.posterior_mean["odd"] is None


def normal_mean(x, mean="mu", **quantities):
    """The posterior of the mean is Normal(x, 1)."""
    lines = [f'quantity.{name} = "{formula}"' for name, formula in quantities.items()]
    head = f'likelihood = "Normal(mean={mean}, var=1)"\nprior.mu = "1"\n'
    ranges = 'observed.x = "(-inf, inf)"\nunknown.mu = "(-inf, inf)"\n'
    return fitted(head + ranges + "\n".join(lines), [x], {})


def test_a_quantile_keeps_its_digits_past_a_pole():
    mu = stats.norm(0.5)
    median = normal_mean(0.5, q="1 / mu").posterior_median["q"]
    assert median == approx(1 / mu.isf(0.5 - mu.cdf(0)), rel=1e-7)


def test_a_narrow_event_is_found_far_out_in_a_tail():
    found = normal_mean(0.5).probability("(mu - 8.7)^2 * exp(mu) < 0.001")
    assert found == approx(2 * np.sqrt(0.001 / np.exp(8.7)) * stats.norm.pdf(8.2), 1e-4, 0)


def test_a_pole_far_from_the_bulk_leaves_no_variance():
    result = normal_mean(12.0, q="1 / sqrt(abs(mu))")
    assert result.posterior_mean["q"] == approx(12**-0.5, 0.01)
    assert result.posterior_var["q"] is None


def test_the_delta_method_fails_at_a_corner_but_not_on_a_steep_slope():
    errors = normal_mean(0.5, corner="abs(mu - 0.5)", flat="(mu - 0.5)^2", steep="exp(20 * mu)")
    assert [*errors.standard_error.values()] == [approx(1), None, None, approx(20 * np.exp(10))]


def test_tied_peaks_and_point_masses_have_no_mode():
    assert normal_mean(0.5, q="max(mu, 0)").posterior_mode["q"] is None
    mirrored = normal_mean(40.0, "mu^2", q="2 * mu")
    assert mirrored.posterior_mode["q"] is None
    assert [*mirrored.posterior_median.values()] == approx([0, 0], abs=1e-6)


def test_a_formula_takes_an_angle_within_its_range():
    text = """
    likelihood = "exp(2 * cos(x - mu)) / 14.32305687810051"
    prior.mu = "1"
    observed.x = "[0, 2 * pi)"
    unknown.mu = "[0, 2 * pi)"
    quantity.degrees = "mu * 180 / pi"
    """
    law = stats.vonmises(2, 0.1)
    assert fitted(text, [0.1], {}).probability("degrees > 180") == approx(
        law.cdf(0) - law.cdf(-np.pi)
    )


def test_listed_values_that_differ_by_rounding_are_one():
    text = RATES.replace('"(0, inf)"', '"{0.1, 0.2, 0.3, 0.4}"')
    text = text.replace("Gamma(shape=3, rate=1)", "1/4") + 'quantity.gap = "r1 - r0"'
    result = fitted(text, {"g": [0, 1], "x": [0, 0]}, {})
    shares = special.softmax(-np.arange(4) / 10)
    assert result.probability("gap == 0.1") == approx(shares[1:] @ shares[:-1])
    assert result.probability("gap <= 0.1") + result.probability("gap >= 0.2") == approx(1)
    assert result.posterior_mean["gap"] == approx(0) and result.posterior_mode["gap"] == 0
    assert len(result.posterior("gap").marginal.values) == 7


def test_simulated_numbers_show_few_digits_and_no_mean_that_is_not_there():
    text = RATES + 'known.c = "(0, inf)"\nquantity.q = "r0 + r1 + r2"\nunknown.r2 = "(0, inf)"\n'
    text += 'prior.r2 = "Gamma(shape=3, rate=1)"\nquantity.odd = "r2 / (r0 - r1 + c)"'
    text = text.replace("else r0", "else (r0 if g == 0 else r2)").replace("{0, 1}", "{0, 1, 2}")
    model = parse_model(text)
    reading = read(model, {"g": [0, 1, 2], "x": [8, 6, 4]}, {"c": 50})
    result = fit(verify(Derivation(model)), reading.sample)
    assert "median 13.3\n" in report(result, reading, {})  # of Gamma(27, rate 2): 13.3337
    assert result.posterior_mean["q"] == approx(13.5) and result.posterior_mean["odd"] is None
    with pytest.raises(InputError, match="simulation gives no density"):
        result.posterior_density("q", [13.0])


@pytest.mark.parametrize(
    ("likelihood", "prior", "values", "entries", "ask"),
    [
        ("Normal(mean=r[g], var=1)", "1", "(-inf, inf)", "(-inf, inf)", "posterior"),
        ("Poisson(r[g])", "product(1 / sqrt(r[j]), j=2)", "{0, 1, ...}", "(0, inf)", "map"),
    ],
)
def test_an_empty_group_under_an_improper_prior_verifies(likelihood, prior, values, entries, ask):
    text = f"""
    likelihood = "{likelihood}"
    prior.r = "{prior}"
    observed.x = "{values}"
    covariates.g = "{{1, 2}}"
    unknown.r = "{entries}^2"
    ask = ["{ask}"]
    """
    verified = verify(derive(parse_model(text)))
    assert not verified.failures and Target(ask, "r") in verified.checks


def test_a_plateau_has_a_greatest_log_likelihood():
    text = 'likelihood = "Uniform(t, t + 1)"\nobserved.x = "[t, t + 1]"\nunknown.t = "(-inf, inf)"'
    (judgement,) = derivations.check(derivations.define(text), "max_log_likelihood = 0")
    assert judgement.verdict == "right"


def test_a_solution_shows_the_working_that_it_uses():
    ask = 'ask = ["standard_error.lambda", "bayes.own"]\n'
    steps = derive(parse_model(POISSON + ask + loss("(guess / lambda - 1)^2"))).steps
    kinds = {step.target.kind for step in steps if step.target}
    assert "observed_information" in kinds and "posterior_mean" not in kinds


def test_the_function_at_the_map_is_named_as_such():
    model = derivations.define(POISSON + 'quantity.q = "1 / lambda"')
    (judgement,) = derivations.check(model, "map.q = (b + n) / (a + sum(x) - 1)")
    assert judgement.verdict == "wrong" and "the function at the MAP" in judgement.really


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (loss("lambda^2"), "must mention guess"),
        (loss("guess - lambda").replace('"lambda"', '"lamda"'), "did you mean lambda"),
    ],
)
def test_a_faulty_loss_is_refused_in_plain_words(lines, message):
    with pytest.raises(InputError, match=message):
        derivations.define(POISSON + lines)


def test_a_quantity_has_the_heavy_tails_of_a_marginal_that_is_integrated():
    text = """
        likelihood = "Normal(m, var=v)"
        prior = { m = "1", v = "1 / v" }
        observed.x = "(-inf, inf)"
        unknown = { m = "(-inf, inf)", v = "(0, inf)" }
        quantity.q = "2 * m + 1"
    """
    result = fitted(text, [1, 2, 6], {})  # a t with two degrees of freedom
    assert (result.posterior_mean["q"], result.posterior_var["q"]) == (approx(7), None)


def test_rounding_far_out_does_not_hide_that_every_inner_integral_diverges():
    text = """
        likelihood = "Poisson(l * (1 + r))"
        prior = { l = "1 / l", r = "1 / r" }
        observed.x = "{0, 1, ...}"
        unknown = { l = "(0, inf)", r = "(0, inf)" }
    """
    assert fitted(text, [0, 0], {}).proper is False


def test_a_posterior_does_not_end_where_rounding_loses_it():
    text = """
        likelihood = "Weibull(shape=k, scale=s)"
        prior = { k = "1 / k", s = "1 / s" }
        observed.x = "(0, inf)"
        unknown = { k = "(0, inf)", s = "(0, inf)" }
    """
    assert fitted(text, [2, 2], {}).proper is False  # the marginal of k is flat
