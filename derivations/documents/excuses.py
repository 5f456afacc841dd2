"""Relations that are not asserted in general: settings, worked numbers and special cases."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derivations.documents.cutting import Chain
from derivations.documents.quantities import Quantities, is_family, target_of, targets_in
from derivations.documents.relations import Relation, is_statistic
from derivations.documents.sides import MISFITS, Sides
from derivations.formula.arrays import INDEX, is_zero
from derivations.formula.integrals import Average, Integral
from derivations.formula.nodes import OF_ALL_ROWS, N, RowMin, bare_names, indicator, names_in
from derivations.formula.operators import Derivative
from derivations.formula.statistics import degree
from derivations.formula.written.spelling import in_words
from derivations.model.model import Model
from derivations.model.questions import GUESS
from derivations.model.targets import Target

_FREE_OF_DATA = ("prior", "fisher", "mle_bias", "mle_var", "bias", "variance", "mse", "crlb")
_RANGE = r"dots|\.\.\.|…|\\in\b|∈|\ball\b|^\W*[ijk]\b|[ijk] *(?:\\le|<|≤)"
_MEASURED = 1_001  # a number with so many digits was worked out from some data
_USUAL_NUMBER = 2  # a larger one in a formula without data is likely a count from an example


def is_setting(relation: Relation, model: Model) -> bool:
    """`n = 10`, `θ = 0.5` or `a = b`."""
    left, right = relation.sides
    is_letter = isinstance(left, sp.Symbol | sp.MatrixSymbol) and not targets_in(left, model)
    is_name = is_letter or (left.is_number and relation.uses)
    is_count = isinstance(left, OF_ALL_ROWS) and left.args[0].is_Symbol
    is_value = isinstance(right, sp.Expr) and not right.free_symbols
    known = {variable.symbol for variable in model.known}
    is_given = {left, right} <= known or (is_value and bool(is_name or is_count))
    return relation.link == "=" and is_given


def settings(chains: Sequence[Chain], sides: Sides) -> Iterator[tuple[int, sp.Eq]]:
    """Each `a = b = 1` or `a = b` about the known values, with its line."""
    known = {variable.symbol for variable in sides.model.known if variable.symbol.is_Symbol}
    for chain in chains:
        with suppress(*MISFITS):
            *names, value = (sides.of(member.text)[0].value for member in chain.members)
            if names[0] in [unknown.symbol for unknown in sides.model.unknowns]:
                yield from ((chain.members[1].line, eq) for eq in _of_prior(value, sides.model))
            if set(names) <= known and (value in known or value.is_Rational):
                equations = (sp.Eq(name, value) for name in names)
                yield from ((chain.members[1].line, eq) for eq in equations if eq.is_Relational)


def as_posterior(relation: Relation, text: str, quantities: Quantities) -> Relation | None:
    """With the prior's letters as the posterior's parameters, if `text` is a list of just those."""
    for name, prior in quantities.model.priors.items():
        posterior = quantities.tester.derived(Target("posterior", name))
        if prior.named and is_family(posterior) and posterior.family == prior.named.family:
            letters = prior.named.args[1:]
            if in_words(re.sub(r"[\s\\]", "", text)).endswith(f"({','.join(map(str, letters))})"):
                changes = dict(zip(letters, posterior.args[1:], strict=True))
                return replace(relation, right=relation.right.xreplace(changes))
    return None


def _of_prior(member: sp.Basic, model: Model) -> list[sp.Eq]:
    """Beta(2, 2) sets a and b, if the model's prior is Beta(a, b)."""
    for prior in model.priors.values():
        if prior.named and is_family(member) and member.family == prior.named.family:
            pairs = list(zip(prior.named.args[1:], member.args[1:], strict=True))
            if all(name.is_Symbol and value.is_Rational for name, value in pairs):
                return [eq for pair in pairs if (eq := sp.Eq(*pair)).is_Relational]
    return []


def condition(text: str, sides: Sides, variable: sp.Basic | None) -> tuple[sp.Basic, str]:
    """A trailing "if ...", and any reason for not accusing the line. A column means every row."""
    if not text:
        return sp.true, ""
    with suppress(*MISFITS):
        given = sides.of(f"1 \\text{{ if }} {text}", variable=variable)[0].given
        if not targets_in(given, sides.model):
            is_of_rows = bare_names(given) & {column.name for column in sides.model.columns}
            return sp.Eq(RowMin(indicator(given)), 1) if is_of_rows else given, ""
    return sp.true, "" if re.search(_RANGE, text) else f"its condition {text} could not be read"


def _may_be_rough(relation: Relation, model: Model) -> bool:
    """A linear statistic of Normal rows needs no approximation, unless estimates are put in."""
    families = {member.family.name for member in model.named_likelihoods.values()}
    degrees = [degree(side, frozenset(x.name for x in model.observed)) for side in relation.sides]
    return families != {"Normal"} or degrees != [1, 0] or bool(targets_in(relation.sides, model))


def excuse(relation: Relation, model: Model, is_supposed: bool) -> str:
    """Why a relation that does not hold in general may yet be no slip."""
    left, right = relation.sides
    data = {column.name for column in model.columns} | {N.name}
    known = {variable.name for variable in model.known if variable not in model.sizes}
    declared = {*model.scope().names, *model.names_of("latent"), INDEX.name, GUESS}
    declared |= {*model.quantities, *(u.new.name for u in model.unknowns if model.latents)}
    stated = {symbol.name for symbol in targets_in(relation.sides, model)}
    if dummies := names_in(relation.sides) - declared - stated:
        return f"{min(dummies)} is not declared, and the line does not hold for all its values"
    if is_supposed and not target_of(left, model):
        return _SUPPOSED
    is_normal = is_family(right) and right.family.name == "Normal"
    if is_normal and is_statistic(left, model) and _may_be_rough(relation, model):
        return "it may be meant for large samples"
    if any(number.p >= _MEASURED for number in right.atoms(sp.Rational)):
        return _WORKED
    if not (heads := targets_in(left, model).values()):
        if left.has(Average, Integral, Derivative):
            return _WORKED * (right.is_number and not is_zero(right))
        names = names_in(relation.sides)
        is_solved = names & {*model.names_of("unknown")} and relation.sides.has(N, *OF_ALL_ROWS)
        is_bare = any(side.is_Atom or side.is_number or is_zero(side) for side in (left, right))
        if is_bare and not is_solved and not targets_in(right, model):
            return _SUPPOSED
        if right.has(left) and not is_solved:
            return "it gives a name a new value in terms of the old"
        is_worked = left.has(*OF_ALL_ROWS) and not names_in(right) & data
        is_general = is_family(right) and not right.atoms(sp.Rational)
        return _WORKED * (is_worked and not (is_zero(right) or is_general))
    if names_in(right) & data or targets_in(right, model) or is_zero(right):
        return ""
    if all(head.kind in _FREE_OF_DATA for head in heads):
        priors = [prior.formula for prior in model.priors.values()]
        is_of_prior = any(head.kind == "prior" for head in heads)
        needed = known & names_in(sp.Tuple(*priors) if is_of_prior else model.likelihood)
        return _WORKED * (bool(needed) and not names_in(right) & needed)
    has_counts = any(abs(number) > _USUAL_NUMBER for number in right.atoms(sp.Rational))
    return _WORKED * (has_counts or not names_in(right) & known)


_SUPPOSED = "it does not hold in general, and is taken for a supposition"
_WORKED = "it has numbers in place of the data or the known values, so it is about one example"
