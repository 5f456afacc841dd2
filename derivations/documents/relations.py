"""One reading of a relation in a document, and one claim that it may make."""

from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from derivations.documents.quantities import HAT, named, targets_in
from derivations.formula.arrays import is_array
from derivations.formula.integrals import Average
from derivations.formula.nodes import OF_ALL_ROWS, bare_names
from derivations.model.model import Model
from derivations.model.targets import OPTIMA, Target
from derivations.verify.assertions import Assertion

ONE_ROW = "It is taken to be about a single observation."
LOG, PRODUCT = Target("log_likelihood"), Target("likelihood")  # how an Identity takes a constant


@dataclass(frozen=True)
class Relation:
    """`link` is =, ∝ or + for "= ... + const". The unknowns `along` are those on the left.

    `estimates` are what a plain hat may mean, the likelier first. A relation is `solved` if it
    comes after "= 0" in its chain.
    """

    left: sp.Basic
    right: sp.Basic
    link: str = "="
    given: sp.Basic = sp.true
    along: frozenset[str] = frozenset()
    estimates: tuple[str, ...] = ("mle",)
    solved: bool = False
    is_identity: bool = False  # and so no equation for an estimate
    uses: frozenset[str] = frozenset()  # the keys of the definitions in it
    convention: str = ""

    @property
    def sides(self) -> sp.Tuple:
        return sp.Tuple(self.left, self.right)


class Attempt(NamedTuple):
    """`note` says how the line was understood, where it might have been otherwise.

    A `shortcut` spares a search for the maximum. If it fails, the next attempt decides.
    """

    claim: Assertion
    note: str = ""
    shortcut: bool = False


def has_bare_column(value: sp.Basic, model: Model) -> bool:
    value = value.xreplace({node: named(LOG, node) for node in value.atoms(Average)})
    return bool(bare_names(value) & {column.name for column in model.columns})


def is_estimate(value: sp.Basic, model: Model) -> bool:
    """Whether it is an MLE or MAP, or a plain function of such."""
    kinds = {target.kind for target in targets_in(value, model).values()}
    return bool(kinds) and kinds <= {HAT, *OPTIMA} and not value.has(Average)


def is_statistic(value: sp.Basic, model: Model) -> bool:
    """Whether it is one number, worked out from all the rows or from the estimates."""
    if not isinstance(value, sp.Expr) or is_array(value) or has_bare_column(value, model):
        return False
    return is_estimate(value, model) if targets_in(value, model) else value.has(*OF_ALL_ROWS)


def at_estimate(value: sp.Basic, kind: str, model: Model) -> sp.Basic:
    """With each such estimate as its unknown, for a claim in which the unknowns stand there."""
    hats = {
        symbol: model.estimand(target.unknown)
        for symbol, target in targets_in(value, model).items()
        if target.kind in (kind, HAT)
    }
    return value.xreplace(hats)
