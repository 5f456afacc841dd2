"""What a page can ask of a model with data. Every answer is a plain number or a list."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp
from markupsafe import Markup

from derivations.errors import InputError, suggestion
from derivations.estimates.closed import as_columns
from derivations.estimates.fit import Fit, fit
from derivations.estimates.gibbs import gibbs_states
from derivations.estimates.iterations import Iterations, point_of
from derivations.estimates.marginals import scipy_formulas
from derivations.estimates.simulation import Population
from derivations.figures.formulas import Reader
from derivations.formula.arrays import is_array, shape_of
from derivations.model.chains import last_rows, whole_table
from derivations.model.families import Distribution
from derivations.model.questions import targets_of
from derivations.model.ranges import Scalars
from derivations.model.sample import Sample
from derivations.model.targets import OPTIMA
from derivations.numeric.integrate.univariate import Member
from derivations.numeric.points import repeated
from derivations.site.blocks import Blocks
from derivations.tables.reading import read
from derivations.typeset.document import Document
from derivations.typeset.latex.pieces import unbroken
from derivations.typeset.numerals import MAX_LOG
from derivations.typeset.parts.worked import WorkedExample

_BY_UNKNOWN = (
    "standard_error fisher mle_bias mle_var wald_interval credible_interval "
    "posterior_mean posterior_var posterior_median posterior_mode hpd_interval bayes "
    "estimate bias variance mse crlb moments latent_mean"
).split()
MAX_REPEATS = 5_000  # of a step or a sample, which keeps a page to seconds


def _plain(value: Any) -> Any:
    return np.squeeze(np.asarray(value, float)).tolist()


def _plain_point(point: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _plain(value) for name, value in point.items()}


class ByUnknown:
    """`f.mle.theta`. It is no dict, where an unknown called `values` would be a method."""

    def __init__(self, what: str, values: Mapping[str, Any], why_not: Callable[[], str]) -> None:
        self._what, self._values, self._why_not = what, values, why_not

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            what = "a loss" if self._what == "bayes" else "an unknown"
            raise InputError(f"{name} is not {what}{suggestion(name, self._values)}")
        if self._values[name] is None or np.isnan(self._values[name]).any():
            raise InputError(f"there is no {self._what}.{name} for these data. {self._why_not()}")
        return _plain(self._values[name])

    def __html__(self) -> str:
        raise InputError(f"name the unknown, as in {self._what}.{next(iter(self._values))}")


@dataclass(frozen=True)
class Maximum:
    status: str
    reason: str
    points: list[dict[str, Any]]
    best_peak: dict[str, Any] | None


class FitCalls:
    def __init__(self, fitted: Fit, dropped: Sequence[int] = ()) -> None:
        self._fit, self._document = fitted, Document(fitted.verified)
        self.n, self.dropped = int(fitted.n), list(dropped)

    def __html__(self) -> str:
        raise InputError("a fit is not printed itself; ask it for a number, or for worked()")

    def __getitem__(self, name: str) -> ByUnknown:
        """Jinja looks here for what is not an attribute."""
        fitted = self._fit
        if name in _BY_UNKNOWN:
            values = getattr(fitted, name)
        elif name == "posterior_sd":
            values = {k: v if v is None else np.sqrt(v) for k, v in fitted.posterior_var.items()}
        elif name in OPTIMA:
            reason = self.maximum(name).reason
            values = {t.unknown: fitted.of_target(t) for t in targets_of(fitted.model, name)}
            return ByUnknown(name, values, lambda: reason)
        else:
            calls = [*_BY_UNKNOWN, "posterior_sd", *OPTIMA, *dir(self)]
            raise InputError(f"a fit has no {name}{suggestion(name, calls)}")
        return ByUnknown(name, values, lambda: " ".join(fitted.notes))

    def maximum(self, method: str) -> Maximum:
        if method == "map":
            self._need_prior()
        if (estimate := getattr(self._fit, method) if method in OPTIMA else None) is None:
            raise InputError('the maximum is "mle" or, with a prior, "map"')
        points, peak = list(map(_plain_point, estimate.values)), estimate.best_peak
        return Maximum(estimate.status, estimate.reason, points, peak and _plain_point(peak.values))

    def em(
        self, steps: int, start: Mapping[str, Any] | None = None, towards: str = ""
    ) -> list[dict[str, Any]]:
        """The start and the point after each step; fewer if a step has no single answer."""
        if not self._fit.model.latents:
            raise InputError(f"EM is for a model with a latent, unlike {self._fit.model.name}")
        if towards not in ("", *OPTIMA):
            raise InputError('towards is "mle" or, with a prior, "map"')
        if towards == "map":
            self._need_prior()
        first = None if start is None else point_of(self._fit, start)
        return list(map(_plain_point, Iterations(self._fit, towards).points(_few(steps), first)))

    def gibbs(self, steps: int, start: Mapping[str, Any], seed: int = 0) -> list[dict[str, Any]]:
        """The latents and the unknowns after each sweep."""
        self._need_prior()
        states = gibbs_states(self._fit, point_of(self._fit, start), np.random.default_rng(seed))
        return list(map(_plain_point, islice(states, _few(steps))))

    def samples(self, count: int, truth: Mapping[str, Any], seed: int = 0) -> list["FitCalls"]:
        """Fits to simulated tables that have this one's size, covariates and known values."""
        own, rng = self._fit, np.random.default_rng(seed)
        point_of(own, truth)
        population = Population.of(own.model, own, truth, own.n)
        return [FitCalls(fit(own.verified, population.sample(rng))) for _ in range(_few(count))]

    @property
    def log_evidence(self) -> float:
        if self._fit.log_evidence is None:
            raise InputError(f"there is no evidence. {' '.join(self._fit.notes)}")
        return float(self._fit.log_evidence)

    @property
    def max_log_likelihood(self) -> float:
        if self._fit.max_log_likelihood is None:
            raise InputError(f"the likelihood has no maximum. {self._fit.mle.reason}")
        return self._fit.max_log_likelihood

    @property
    def evidence(self) -> float:
        return _exp(self.log_evidence, "log_evidence")

    def log_likelihood(self, /, **point: Any) -> float:
        batch = self._batch(point)
        if not self._fit.problem.is_in_range(batch):
            raise InputError(f"the likelihood has no value outside the range of {', '.join(point)}")
        return float(self._fit.problem.log_likelihood(batch)[0])

    def likelihood(self, /, **point: Any) -> float:
        return _exp(self.log_likelihood(**point), "log_likelihood")

    def prior(self, /, **point: Any) -> float:
        self._need_prior()
        return math.exp(self._fit.problem.log_prior(self._batch(point))[0])

    def posterior(self, /, **point: Any) -> float:
        """The marginal density of one unknown, or the joint one of all."""
        self._need_prior()
        if len(point) == 1:
            ((name, value),) = point.items()
            if not is_array(
                self._fit.model[self._document.target(f"posterior.{name}").unknown].symbol
            ):
                _need_number(name, value)
                return float(self._fit.posterior_density(name, value))
        log = self._fit.problem.log_posterior(self._batch(point))[0]
        return math.exp(log - self._fit.log_normaliser)

    def probability(self, condition: str) -> float:
        return float(self._fit.probability(condition))

    def quantile(self, name: str, probability: float) -> float:
        self._need_prior()
        _need_number("a quantile's probability", probability)
        if not 0 < probability < 1:
            hint = f"; for {probability:g}% write {probability / 100:g}" * (1 < probability < 100)
            raise InputError(f"a quantile's probability lies between 0 and 1{hint}")
        if not hasattr(law := self._fit.posterior(name), "ppf") or np.ndim(law.median()):
            raise InputError(f"{name} is not one number; ask for an entry, such as {name}[1]")
        circle = self._fit.circle(name.partition("[")[0])
        return float(circle.wrapped(law.ppf(probability)) if circle else law.ppf(probability))

    def predictive(self, /, **rows: Any) -> float:
        """p(new | old) = p(old, new)/p(old), in which a prior's missing constant cancels."""
        self._need_prior()
        old = self._fit.sample
        columns = {name: value if np.ndim(value) else [value] for name, value in rows.items()}
        if order := self._fit.model.order:  # the new rows follow the last ones
            last = whole_table(self._fit.model, old.columns)
            columns = {k: [*map(_plain, last.get(k, [])[-order:]), *v] for k, v in columns.items()}
        new = read(self._fit.model, columns, {k: _plain(v) for k, v in old.known.items()}).sample
        both = fit(self._fit.verified, _joined(old, new))
        return math.exp(both.log_normaliser - self._fit.log_normaliser)

    def predictive_between(self, low: float, high: float, /, **covariates: float) -> float:
        _need_number("an end of the interval", low, high)
        if low > high:
            raise InputError(f"the lower end comes first, unlike in {low:g} to {high:g}")
        law = self._member("predictive")
        names = [t.name for t in self._fit.model.covariates if not t.lag]
        if law.family.size or not isinstance(law.support, Scalars) or law.size is not None:
            raise InputError("predictive_between is for a new row that is one number")
        if set(covariates) - set(names):
            raise InputError(f"the covariates are {', '.join(names) or 'none'}")
        new = as_columns(
            {self._fit.model[k].new.name: _numbers(k, x) for k, x in covariates.items()}
        )
        new = {**new, **last_rows(self._fit.model, self._fit.sample.columns)}
        given = {key: self._fit.value(f, new) for key, f in scipy_formulas(law).items()}
        if any(value is None for value in given.values()):
            raise InputError(f"the predictive has no value here; give {', '.join(names)}")
        return float(Member(law.family.scipy, given).probability(low, high))

    def value(self, formula: str, /, **point: Any) -> Any:
        names = Reader(self._fit, (), point).names()
        arrays = {k: x for k, x in point.items() if is_array(names[k]) and not isinstance(x, str)}
        given = point | dict(as_columns({k: _numbers(k, x) for k, x in arrays.items()}))
        return _plain(Reader(self._fit, (), given).formula(formula)({}))

    def distribution(self, target: str) -> Markup:
        return Markup(unbroken(WorkedExample(self._fit).numbers.partly(self._member(target))))

    def worked(self, *targets: str) -> Markup:
        chosen = [*map(self._document.target, targets)]
        return Blocks(self._document).lines(WorkedExample(self._fit).lines(chosen), chosen)

    def _member(self, target: str) -> Distribution:
        case = self._fit.case(self._document.target(target))
        if case is None or not isinstance(case.value, Distribution):
            raise InputError(f"{target} is not a named family here")
        return case.value

    def _need_prior(self) -> None:
        if not self._fit.has_prior:
            raise InputError(f"{self._fit.model.name} has no prior, or its values are not given")

    def _batch(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """A point as the numeric side takes it: a batch of one, with vectors as columns."""
        names = [unknown.name for unknown in self._fit.model.unknowns]
        if set(point) != set(names):
            raise InputError(f"give a value for each unknown: {', '.join(names)}")
        arrays = {name: _numbers(name, value) for name, value in point.items()}
        for name, value in arrays.items():
            sizes = (self._fit.value(sp.S(size)) for size in shape_of(self._fit.model[name].symbol))
            shape = tuple(int(size.item()) for size in sizes if size is not None)
            if value.shape not in (shape, shape[:1] if shape[1:] == (1,) else shape):
                wanted = " by ".join(map(str, shape)) or "one number"
                raise InputError(f"{name} must be {wanted}")
        return repeated(as_columns(arrays), 1)


def _numbers(what: str, value: Any) -> Any:
    with suppress(TypeError, ValueError):
        if np.asarray(value).dtype.kind in "iuf" and not np.isnan(value).any():
            return np.asarray(value, float)
    raise InputError(f"{what} is {str(value)[:40]!r}, which is not a number")


def _need_number(what: str, *values: Any) -> None:
    if any(_numbers(what, value).ndim for value in values):
        raise InputError(f"{what} is one number, not a list")


def _few(count: int) -> int:
    if not (isinstance(count, int) and 0 <= count <= MAX_REPEATS):
        raise InputError(f"ask for a whole number of steps or samples, at most {MAX_REPEATS:,}")
    return count


def _exp(log: float, instead: str) -> float:
    if math.isfinite(log) and abs(log) > MAX_LOG:
        raise InputError(f"exp({log:.6g}) is beyond floating point; use {instead}")
    return math.exp(log)


def _joined(*samples: Sample) -> Sample:
    first = samples[0]
    columns = {name: np.concatenate([s.columns[name] for s in samples]) for name in first.columns}
    counts = [np.ones(int(s.n)) if s.counts is None else s.counts for s in samples]
    return replace(first, columns=columns, counts=np.concatenate(counts))
