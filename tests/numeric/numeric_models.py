"""Short ways to write a model and a problem."""

from functools import cache

import numpy as np

from derivations.model.build import parse_model
from derivations.model.sample import Sample
from derivations.numeric.problem import Problem

REAL, POSITIVE, UNIT = "(-inf, inf)", "(0, inf)", "[0, 1]"
BINARY, COUNTS, SIZE, VECTOR = "{0, 1}", "{0, 1, ...}", "{1, 2, ...}", "(-inf, inf)^d"
SIX = np.array([0.8, 1.3, 2.1, 0.6, 3.4, 1.7])

_parsed = cache(parse_model)


def model(likelihood, observed, unknown, prior=None, known=None, covariates=None, censored=None):
    """`observed` is the range of x, or a table like the others."""
    tables = {
        "observed": {"x": observed} if isinstance(observed, str) else observed,
        "unknown": unknown,
        "prior": prior,
        "known": known,
        "covariates": covariates,
        "likelihood": None if isinstance(likelihood, str) else likelihood,
    }
    texts = {
        f"{key}.{u}": text for key, table in tables.items() for u, text in (table or {}).items()
    }
    texts |= {"likelihood": likelihood} if isinstance(likelihood, str) else {}
    texts |= {"right_censored": censored} if censored else {}
    return _parsed("".join(f'{key} = "{text}"\n' for key, text in texts.items()))


def problem(of, x, counts=None, known=None, **columns):
    """A list of lists is a column of vectors, and a known list is a vector."""
    columns = {name: np.array(column, float) for name, column in {"x": x, **columns}.items()}
    columns = {name: c[..., None] if c.ndim == 2 else c for name, c in columns.items()}
    values = {name: np.array(value, float) for name, value in (known or {}).items()}
    values = {name: v[:, None] if v.ndim == 1 else v[()] for name, v in values.items()}
    return Problem(of, Sample(columns, values, None if counts is None else np.array(counts, float)))


def flat(optimum):
    return [x for point in optimum.points for value in point.values() for x in np.ravel(value)]


NORMAL = model("Normal(mean=m, var=v)", REAL, {"m": REAL, "v": POSITIVE}, {"m": "1", "v": "1 / v"})
COIN = model(
    "Bernoulli(p)", BINARY, {"p": UNIT}, {"p": "Beta(a, b)"}, dict.fromkeys("ab", POSITIVE)
)
LINE = model(
    "Normal(mean=a + b * t, var=v)",
    REAL,
    {"a": REAL, "b": REAL, "v": POSITIVE},
    {"a": "1", "b": "1", "v": "1 / v"},
    covariates={"t": REAL},
)
