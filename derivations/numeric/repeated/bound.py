"""The Cramér-Rao bound of one row, from the information matrix of all the unknowns."""

from functools import lru_cache

import numpy as np
import sympy as sp

from derivations.formula.evaluate import evaluate
from derivations.model.model import Model
from derivations.model.sample import Array, Sample, Values
from derivations.numeric.density.densities import row_surface
from derivations.numeric.outcomes import Inconclusive, quietly
from derivations.numeric.repeated.design import kinds_of_row
from derivations.numeric.repeated.information import information

MOST_KINDS_OF_ROW = 200  # each takes an integral for every entry of the matrix
WORST_CONDITION = 1e4  # beyond it, an inverse has too few digits
_slope = lru_cache(maxsize=1_000)(sp.diff)


def is_regular(model: Model, known: Values) -> bool:
    """Not if an unknown takes separate values, or moves an end of the support."""
    observed, unknowns = {x.name for x in model.observed}, {*model.names_of("unknown")}
    edges = (s.names for s in row_surface(model, known).switches if s.kind != "kink" or s.is_edge)
    moves = any(names & observed and names & unknowns for names in edges)
    return not (moves or any(unknown.range.discrete for unknown in model.unknowns))


@quietly
def mean_information(model: Model, sample: Sample, point: Values) -> Array:
    """Of the average row."""
    if model.has_arrays or model.right_censored != sp.false:
        raise Inconclusive("the bound is found for uncensored numbers only")
    covariates = {t.name: sample.columns[t.name] for t in model.covariates}
    places, kinds = kinds_of_row(covariates, sample.rows)
    if len(places) > MOST_KINDS_OF_ROW:
        raise Inconclusive("too many rows differ in their covariates")
    given = {name: np.full(len(places), x) for name, x in point.items()}
    given |= {name: column[places] for name, column in covariates.items()}
    each = information(model, sample.known, model.names_of("unknown"), given, len(places))
    return np.average(each, axis=0, weights=np.bincount(kinds, sample.counts))


def cramer_rao(
    model: Model, name: str, information: Array, given: Values, worst: float = WORST_CONDITION
) -> float:
    """For an unknown or a quantity; infinite if the rows say nothing of an unknown in it."""
    estimand = model.estimand(name)
    slopes = np.array([evaluate(_slope(estimand, u.symbol), given) for u in model.unknowns])
    used = (information.diagonal() != 0) | (slopes != 0)  # a group may have no rows
    matrix, slopes = information[np.ix_(used, used)], slopes[used]
    if not np.isfinite(matrix).all():
        raise Inconclusive("the Fisher information could not be found")
    if not (scales := np.sqrt(matrix.diagonal())).all():
        return np.inf
    if np.linalg.cond(matrix / np.outer(scales, scales)) > worst:
        raise Inconclusive("the information matrix is nearly singular")
    return float(slopes @ np.linalg.solve(matrix, slopes))
