"""The posterior of one unknown as a `scipy.stats` distribution."""

from typing import Any

import numpy as np
import sympy as sp

from derivations.fit.sources import Sources
from derivations.model.families import Distribution
from derivations.model.model import Variable
from derivations.model.ranges import Scalars
from derivations.model.targets import Target


def named(sources: Sources, unknown: Variable) -> Distribution | None:
    """The closed form, if it is a whole family whose parameters can be trusted."""
    target = Target("posterior", unknown.name)
    case = sources.closed.case(target)
    if case is None or not isinstance(law := case.value, Distribution):
        return None
    if sources.derivation.results[target].support != sp.true:
        return None
    trusted = all(sources.closed.value(value) is not None for value in law.parameters.values())
    return law if trusted else None


def member(sources: Sources, unknown: Variable) -> Any:
    """The frozen distribution of a named posterior, or None."""
    law = named(sources, unknown)
    return law and law.frozen(sources.closed.values_for(law))


def entries(sources: Sources, unknown: Variable) -> Any:
    """The distribution of a number, or those of a vector's entries side by side; or None."""
    if (law := named(sources, unknown)) is None:
        return None
    given = law.scipy_arguments(sources.closed.values_for(law))
    from scipy import stats

    match law.family.scipy:
        case "dirichlet":
            return stats.beta(given["alpha"], given["alpha"].sum() - given["alpha"])
        case "multivariate_normal":
            return stats.norm(given["mean"], _spreads(given["cov"]))
        case "multivariate_t":
            return stats.t(given["df"], given["loc"], _spreads(given["shape"]))
    return member(sources, unknown) if isinstance(law.support, Scalars) else None


def integrated(posterior: Any, unknown: Variable) -> Any:
    """A numeric posterior, with the interface of a frozen distribution."""
    from scipy import stats

    name = unknown.name

    def density(values: Any) -> Any:
        return np.exp(posterior.log_density(name, np.ravel(values))).reshape(np.shape(values))

    class Posterior(stats.rv_continuous):
        _pdf = staticmethod(density)
        _cdf = staticmethod(np.vectorize(lambda x: posterior.probability(name, high=x)))
        _sf = staticmethod(
            np.vectorize(lambda x: posterior.probability(name, low=np.nextafter(x, np.inf)))
        )
        _ppf = staticmethod(np.vectorize(lambda p: posterior.quantile(name, p)))

        def _stats(self) -> tuple[float, float, None, None]:
            return posterior.mean(name), posterior.var(name), None, None

    frozen = Posterior(name=f"posterior of {name}", shapes="")()
    if unknown.range.discrete:
        frozen.pmf = frozen.pdf
    return frozen


def _spreads(matrix: Any) -> Any:
    return np.sqrt(np.diag(np.atleast_2d(matrix)))
