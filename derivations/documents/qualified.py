"""What a relation asserts once the words that lead up to it are taken into account."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from derivations.documents.cutting import Chain
from derivations.documents.quantities import HAT, named, target_of, targets_in
from derivations.documents.relations import ONE_ROW, Relation, is_estimate
from derivations.formula.arrays import is_array
from derivations.formula.integrals import SAMPLES, Expectation, Variance
from derivations.formula.nodes import N, names_in
from derivations.model.model import Model
from derivations.model.targets import KINDS, Target

_OF_THE_POSTERIOR = {
    "log_likelihood": "log_posterior",
    "score": "posterior_score",
    "curvature": "posterior_curvature",
}


def readings(
    options: Sequence[Relation], chain: Chain, model: Model
) -> Iterator[tuple[str, list[Relation]]]:
    """More ways to read a relation that fails as it stands, each with the sentence that says so."""
    phrases, hat, _ = chain.qualifiers
    if "loose" in phrases and options[0].link == "=":
        options = [replace(each, link=_open_link(each, model)) for each in options]
        yield "The text says that constants are left out.", options
    if "one row" in phrases:
        yield ONE_ROW, [replace(each, given=each.given & sp.Eq(N, 1)) for each in options]
    if hat and _has_plain_hats(chain) and (_has_prior(model) or not KINDS[hat].needs_prior):
        said = f"The text has named {KINDS[hat].words}, and the hat is taken for it."
        yield said, [_as_estimate(each, hat, model) for each in options]


def with_letter_as(
    log: str, options: Sequence[Relation], chain: Chain, model: Model
) -> tuple[str, list[Relation]]:
    """With ℓ and its derivatives as those of the log-posterior, or of a multiple of itself."""
    name = "log-posterior" if log == "posterior" else f"{log} log-likelihood"
    said = f"The text has named the {name}, and the letter is taken for it."
    if not log or re.search("log|ln", chain.members[0].text):
        return said, []
    if log == "posterior":
        return said, [_of_posterior(each, model) for each in options if _has_prior(model)]
    factor = (-1 if "negative" in log else 1) / (N if "average" in log else sp.S.One)
    return said, [_scaled(each, factor, model) for each in options]


def doubt(relation: Relation, chain: Chain, model: Model) -> str:
    """Why the words make it no slip if the relation fails."""
    head = target_of(relation.left, model)
    settings = names_in(sp.Tuple(*(prior.formula for prior in model.priors.values())))
    settings -= {*model.names_of("unknown"), *names_in(model.likelihood)}
    reasons = {
        "rough": "it is not exact, and the text calls it an approximation",
        "special case": "it does not hold in general, and its condition is in words"
        * (relation.given == sp.true),
        "other estimator": "it is not the model's own estimate, and the text speaks of another"
        * (is_estimate(relation.left, model) and _has_plain_hats(chain)),
        "other prior": "it does not hold for the model's prior, and the text speaks of another"
        * bool(_is_bayesian(head) and settings and settings.isdisjoint(names_in(relation.right))),
        "profile": "it is said to be a profile likelihood, which is not read"
        * bool(head and head.kind in ("likelihood", *_OF_THE_POSTERIOR)),
    }
    return next(filter(None, map(reasons.get, sorted(chain.qualifiers.phrases))), "")


def _has_prior(model: Model) -> bool:
    return bool(model.priors or model.jeffreys)


def _is_bayesian(head: Target | None) -> bool:
    return head is not None and (head.kind == HAT or head.traits.needs_prior)


def _has_plain_hats(chain: Chain) -> bool:
    return not any(re.search("(?i)ML|MAP", member.text) for member in chain.members)


def _open_link(relation: Relation, model: Model) -> str:
    """Only a density or its log has a constant to leave out."""
    head = target_of(relation.left, model)
    if head is None or head.kind == HAT:
        return "+" if isinstance(relation.left, sp.log) else "="
    is_product = head.traits.is_density or head.kind in ("likelihood", "joint")
    return "+" if head.traits.is_log else "∝" if is_product else "="


def _with(relation: Relation, changes: dict[sp.Basic, sp.Basic]) -> Relation:
    left, right = relation.sides.xreplace(changes)
    return replace(relation, left=left, right=right)


def _as_estimate(relation: Relation, kind: str, model: Model) -> Relation:
    """Without a prior, a plain hat has been read as the MLE."""
    changes = {}
    for symbol, target in targets_in(relation.sides, model).items():
        if target.kind in ("mle", "mle_var", "mle_bias") and not is_array(symbol):
            hat = Target(HAT, target.unknown).symbol
            bias = Expectation(hat, SAMPLES) - model.estimand(target.unknown)
            forms = {"mle": hat, "mle_var": Variance(hat, SAMPLES), "mle_bias": bias}
            changes[symbol] = forms[target.kind]
    return replace(_with(relation, changes), estimates=(kind,))


def _of_posterior(relation: Relation, model: Model) -> Relation:
    changes = {
        symbol: named(Target(_OF_THE_POSTERIOR[target.kind], target.unknown), symbol)
        for symbol, target in targets_in(relation.sides, model).items()
        if target.kind in _OF_THE_POSTERIOR
    }
    is_log = target_of(relation.left, model) == Target("log_likelihood")
    link = "+" if is_log and relation.link == "=" else relation.link
    return replace(_with(relation, changes), link=link, estimates=("map",))


def _scaled(relation: Relation, factor: sp.Expr, model: Model) -> Relation:
    targets = targets_in(relation.sides, model).items()
    return _with(relation, {s: factor * s for s, t in targets if t.kind in _OF_THE_POSTERIOR})
