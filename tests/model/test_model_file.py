"""A malformed model file is refused with its name, the key and the cause."""

import pytest
import sympy as sp

from derivations.errors import InputError
from derivations.model.build import load_model, parse_model

COIN = {
    "likelihood": '"Bernoulli(theta)"',
    "observed.x": '"{0, 1}"',
    "unknown.theta": '"[0, 1]"',
}


def text_of(**changes):
    keys = COIN | {key.replace("__", "."): value for key, value in changes.items()}
    return "".join(f"{key} = {value}\n" for key, value in keys.items() if value is not None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"likelihood": None}, "missing: likelihood"),
        ({"likelyhood": '"1"'}, "likelyhood: no such key; did you mean likelihood"),
        ({"likelihood": '"Bernouli(theta)"'}, "likelihood: .*did you mean Bernoulli"),
        ({"likelihood": '"theta^sum(x)"'}, "likelihood: .*of one row"),
        ({"likelihood": '"unclosed'}, "not valid TOML.*line 1"),
        ({"unknown__theta": "[0, 1]"}, "unknown.theta: expected text in quotes"),
        ({"unknown__theta": '"0 to 1"'}, "unknown.theta: .*not a range"),
        ({"unknown__theta": '"[1, 0]"'}, "unknown.theta: .*empty"),
        ({"observed__x": '"{0, 2, ...}"'}, "observed.x: .*steps of 1"),
        ({"known__n": '"{1, 2, ...}"'}, "known.n: n is reserved for the number of rows"),
        ({"known__x": '"(0, 1)"'}, "observed.x: x is declared twice"),
        ({"prior__theta": '"Normal(0.5, 0.1)"'}, "prior.theta: .*say sd= or var="),
        ({"prior__theta": '"Gamma(2, 3)"'}, "prior.theta: .*scale= or rate="),
        ({"prior__theta": '"Beta(0, 1)"'}, r"prior.theta: Beta needs a in \(0, inf\)"),
        ({"prior__theta": '"Normal(0, sd=-1)"'}, "sd of Normal must be positive"),
        ({"prior__theta": '"Poisson(3)"'}, "prior.theta: Poisson is for whole numbers"),
        ({"prior__theta": '"x"'}, "prior.theta: x is not declared"),
        ({"prior__thet": '"1"'}, "prior.thet: .*did you mean theta"),
        ({"symbols__theta": "'\\input{x}'"}, "symbols.theta: write a symbol like"),
        ({"format": "2"}, "reads format 1"),
    ],
)
def test_the_message_names_file_key_and_cause(tmp_path, changes, message):
    path = tmp_path / "coin.toml"
    path.write_text(text_of(**changes))
    with pytest.raises(InputError, match=f"coin.toml: .*{message}"):
        load_model(path)


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(tmp_path):
    path = tmp_path / "coin.toml"
    path.write_bytes(text_of().replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_model(path).likelihood == parse_model(text_of()).likelihood


def test_a_family_narrows_the_range_of_what_it_describes():
    model = parse_model(
        text_of(
            likelihood='"Uniform(0, theta)"',
            observed__x='"(-inf, inf)"',
            unknown__theta='"(0, inf)"',
        )
    )
    assert (model["x"].range.low, model["x"].range.high) == (0, model["theta"].symbol)


@pytest.mark.parametrize("keyword", ["sd=2", "var=4", "precision=1/4"])
def test_each_spelling_of_a_parameter_gives_the_same_member(keyword):
    prior = parse_model(text_of(prior__theta=f'"Normal(mean=0, {keyword})"')).priors["theta"]
    assert prior.named.parameters["var"] == sp.Integer(4)
