"""The program with which `fitted.js` redraws a fit's charts for other data and other priors."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import sympy as sp

from derivations import pipeline
from derivations.estimates.fit import Fit
from derivations.figures.chart import Chart
from derivations.figures.controls import data_sliders, described, known_slider
from derivations.figures.fitted import is_profiled, widest
from derivations.figures.following import key_of
from derivations.figures.javascript import Code, Unprintable, code, is_steep
from derivations.figures.programs import rows_of
from derivations.figures.quantities import is_whole_family
from derivations.formula.logs import log_of
from derivations.formula.nodes import OverRows, bare_names
from derivations.model.chains import whole_table
from derivations.model.families import Distribution
from derivations.model.model import Density, Model, Variable
from derivations.model.ranges import Finite, Interval, Scalars
from derivations.model.targets import KINDS, Target
from derivations.symbolic.records import Case, Derivation
from derivations.typeset.writer import Writer

_WAVES = (sp.sin, sp.cos, sp.tan, sp.floor, sp.ceiling)  # they make more peaks than are searched


@dataclass
class _Compiler:
    """Names each sum over rows and each costly constant, so that a frame works it out once."""

    derivation: Derivation
    may_sum: bool  # over the rows, for each value of the unknowns
    has_summed: bool = False
    constants: dict[sp.Basic, sp.Symbol] = field(default_factory=dict)
    assignments: list[tuple[str, Code]] = field(default_factory=list)

    def __call__(self, value: sp.Basic) -> Code:
        return code(value, [c.name for c in self.derivation.model.columns], self._named)

    def define(self, name: str, value: sp.Basic) -> None:
        self.assignments.append((name, self(value)))

    def _named(self, part: sp.Basic) -> sp.Symbol | None:
        model = self.derivation.model
        if not isinstance(part, OverRows | sp.loggamma):
            return None
        if bare_names(part) & {column.name for column in model.columns}:
            return None
        if part.has(*(unknown.symbol for unknown in model.unknowns)):
            self.has_summed |= isinstance(part, OverRows)
            if self.has_summed and not self.may_sum:
                raise Unprintable("its data do not reduce to a few statistics")
            return None
        if part not in self.constants:
            symbol = self.constants[part] = sp.Symbol(f"#{len(self.constants)}", real=True)
            self.assignments.append((symbol.name, code(part, [c.name for c in model.columns])))
        return self.constants[part]


def program_of(fit: Fit, charts: list[Chart]) -> dict[str, Any]:
    """Raises Unprintable if the browser could not give every number that the charts show."""
    derivation, model = fit.verified.derivation, fit.model
    if model.latents:
        raise Unprintable("with hidden variables its estimates come from a search")
    if model.has_arrays:
        raise Unprintable("it has vectors or matrices")
    if derivation.model.priors and not fit.has_prior:
        raise Unprintable("the values of its prior are not set")
    is_solved = all(Target("mle", name) in derivation.results for name in model.names_of("unknown"))
    compile_, writer = _Compiler(derivation, is_solved and not fit.has_prior), Writer(derivation)
    likelihood = derivation.results.get(Target("log_likelihood"))
    if likelihood is None or likelihood.main.value is None:
        raise Unprintable("the log-likelihood has no formula")
    for definition in derivation.definitions:
        compile_.define(definition.symbol.name, definition.value)
    unknowns = [unknown.symbol for unknown in model.unknowns]
    varying = likelihood.main.value.as_independent(*unknowns, as_Add=True)[1]
    log_likelihood = sp.Piecewise((varying, likelihood.main.when), (-sp.oo, True))
    table = whole_table(model, fit.sample.columns)
    scale = charts[0].over[1] - charts[0].over[0]
    return {
        "script": "fitted",
        "level": fit.level,
        "key": key_of(fit),
        "rows": rows_of(table, fit.sample.counts, joined=not model.order),
        "columns": [described(fit, column, writer) for column in model.table_columns],
        "lags": [
            (column.name, column.source, column.lag) for column in model.columns if column.lag
        ],
        "known": [
            described(fit, k, writer) | known_slider(fit, k, scale, writer) for k in model.known
        ],
        "data": data_sliders(fit, writer),
        "logLikelihood": compile_(log_likelihood),
        "properPrior": fit.has_prior and bool(fit.problem.prior_is_proper),
        "unknowns": [
            _unknown(fit, unknown, compile_, log_likelihood) | _view(chart)
            for unknown, chart in zip(model.unknowns, charts, strict=True)
        ],
        "assignments": compile_.assignments,
        "isByRow": compile_.has_summed,
        "shown": {s.name: writer.plain(s).partition("_")[::2] for s in _telling(derivation)},
        "command": command_of(model),
        "countName": "frequency" if "count" in model.scope().names else "count",
    }


def command_of(model: Model) -> str:
    """The words with which the command line fits this model."""
    path = Path(model.source)
    return shlex.join(
        ["derivations", "fit", model.name if path in pipeline.catalogue() else path.name]
    )


def _telling(derivation: Derivation) -> list[sp.Symbol]:
    """The names in which the likelihood and the posterior are written."""
    results = [
        r for t, r in derivation.results.items() if t.kind in ("log_likelihood", "posterior")
    ]
    formulas = sp.Tuple(*(result.main.value for result in results), *(r.main.when for r in results))
    return [d.symbol for d in derivation.definitions if formulas.has(d.symbol)]


def _view(chart: Chart) -> dict[str, Any]:
    return {"over": chart.over, "whole": chart.whole, "stems": chart.series[0].shape == "stems"}


def _unknown(
    fit: Fit, unknown: Variable, compile_: _Compiler, log_likelihood: sp.Expr
) -> dict[str, Any]:
    """What has no formula is left out; with one continuous unknown the script can find it."""
    model, results = fit.model, fit.verified.derivation.results
    name, alone = unknown.name, len(model.unknowns) == 1
    prior = model.priors.get(name) or Density(sp.S.One, unknown.range)
    assert isinstance(prior.support, Scalars)
    is_angle = fit.circle(name) is not None
    waves = [w for w in (prior.formula * log_likelihood).atoms(*_WAVES) if w.has(unknown.symbol)]
    terms = [*sp.Add.make_args(log_likelihood), *(p.formula for p in model.priors.values())]
    others = [other.symbol for other in model.unknowns if other is not unknown]
    is_apart = not any(term.has(unknown.symbol) and term.has(*others) for term in terms)
    is_easy = alone and not unknown.range.discrete and (is_angle or not waves)
    prior_span = widest(Variable(name, prior.support, unknown.symbol), model)
    log_prior = _log_density(prior.formula, unknown)
    is_normalised = is_whole_family(prior) and _is_printable(log_of(prior.formula))
    drawn_prior = log_of(prior.formula) if is_normalised else log_prior
    span = widest(unknown, model)
    listed = unknown.range.values if isinstance(unknown.range, Finite) else ()
    parts: dict[str, Any] = {
        "name": name,
        "low": code(span.low),
        "high": code(span.high),
        "closed": [span.low_closed, span.high_closed],
        "discrete": unknown.range.discrete,
        "values": code(sp.Tuple(*listed)) if listed else None,
        "isAngle": is_angle,
        # Whether the MAP can be searched for as the mode of the unknown's own posterior
        "isOwnMode": is_apart and (is_angle or not waves),
        "isNormalised": is_normalised,
        "isProfiled": is_profiled(fit, unknown),
        "prior": fit.has_prior and _curve(drawn_prior, prior_span, unknown, compile_),
    }
    if is_easy or (alone and listed):
        parts["likelihood"] = _curve(log_likelihood, span, unknown, compile_)
    if not fit.has_prior:
        parts["posterior"] = []
    elif posterior := results.get(Target("posterior", name)):
        parts["posterior"] = [
            {"when": compile_(case.when)}
            | _posterior(case, posterior.support, unknown, prior_span, compile_)
            for case in posterior.cases
        ]
    elif is_easy and not log_likelihood.has(sp.Piecewise):
        joint = _curve(log_prior + log_likelihood, prior_span, unknown, compile_)
        joint["landmarks"] += [parts[factor]["log"] for factor in ("prior", "likelihood")]
        parts["posterior"] = [{"when": code(sp.true)} | joint]
    else:
        raise Unprintable("its posterior has no formula")
    for kind in ("mle", *["map", "posterior_mean"] * fit.has_prior):
        try:
            parts[kind] = [_case(case, compile_) for case in results[Target(kind, name)].cases]
        except (KeyError, Unprintable):
            if not (is_easy if kind == "posterior_mean" else "likelihood" in parts):
                raise Unprintable(f"{KINDS[kind].words} has no formula") from None
    return parts


def _is_printable(formula: sp.Expr) -> bool:
    try:
        return bool(code(formula))
    except Unprintable:
        return False


def _case(case: Case, compile_: _Compiler) -> dict[str, Any]:
    values = case.ends or ([] if case.value is None else [case.value])
    return {"when": compile_(case.when), "status": case.status, "values": [*map(compile_, values)]}


def _posterior(
    case: Case, support: sp.Basic, unknown: Variable, span: Interval, compile_: _Compiler
) -> dict[str, Any]:
    density = case.value
    if density is None:
        return {}
    if isinstance(density, Distribution):
        density, span = density.density(unknown.symbol), span.within(density.support)
    return _curve(_log_density(density, unknown), span, unknown, compile_, support)


def _log_density(density: sp.Expr, unknown: Variable) -> sp.Expr:
    """The script finds a continuous density's area itself, so a constant factor can go."""
    if not unknown.range.discrete:
        density = density.as_independent(unknown.symbol, as_Add=False)[1]
    return log_of(density)


def _curve(
    log: sp.Expr,
    span: Interval,
    unknown: Variable,
    compile_: _Compiler,
    support: sp.Basic = sp.true,
) -> dict[str, Any]:
    """A log-density with the ends of its support: the quadrature must not straddle a jump."""
    lows, highs = [span.low], [span.high]
    for bound in sp.And.make_args(support) if support != sp.true else ():
        sides = (bound.lts, bound.gts) if hasattr(bound, "gts") else ()
        if unknown.symbol not in sides:
            raise Unprintable("its posterior does not lie on an interval")
        below = bound.gts == unknown.symbol
        (lows if below else highs).append(bound.lts if below else bound.gts)
    return {
        "log": compile_(log),
        "landmarks": [*map(compile_, _landmarks(log, unknown.symbol))]
        * (not unknown.range.discrete),
        "low": compile_(sp.Max(*lows)),
        "high": compile_(sp.Min(*highs)),
    }


def _landmarks(log: sp.Expr, x: sp.Symbol) -> Iterator[sp.Expr]:
    """Functions that peak where a log-density may have a peak or a jump too narrow for any scan:
    the density with one component of a mixture alone, and the nearness to a threshold."""
    for mixture in sorted(log.atoms(sp.log), key=str):
        components = [term for term in sp.Add.make_args(mixture.args[0]) if term.has(x)]
        if components[1:] and any(map(is_steep, components)):
            yield from (log.xreplace({mixture: log_of(term)}) for term in components)
    gaps = {relation.lhs - relation.rhs for relation in log.atoms(sp.Rel)}
    gaps |= {kink.args[0] for kink in log.atoms(sp.Abs, sp.sign)}
    yield from (-abs(gap) for gap in sorted(gaps, key=str) if gap.has(x))
