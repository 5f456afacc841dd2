"""Samples for finding the one place where an otherwise right claim fails."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice
from random import Random

import sympy as sp

from derivations.derive.records import Derivation
from derivations.model.ranges import Interval
from derivations.numeric.switches import names_in
from derivations.verify.assertions import Assertion, holds
from derivations.verify.compare import may_apply
from derivations.verify.draws import HUGE, ORDINARY, TINY, WIDE, Palette
from derivations.verify.edits import is_generic
from derivations.verify.samples import CORNERS, Style, mixed_style
from derivations.verify.search import trials
from derivations.verify.trial import Trial

ACCURACY = 1e-6  # all that the numeric side promises, whatever the sample
SCREENED = 600
MAX_CELLS = 40
_EACH_CELL = 2


def corner_trials(derivation: Derivation, given: sp.Basic) -> list[Trial]:
    """Tiny and huge hyperparameters and data, and large n."""
    return list(trials(derivation, CORNERS, 0, ACCURACY, given))


def cell_trials(claim: Assertion, derivation: Derivation, seen: list[Trial]) -> Iterator[Trial]:
    """Some samples for each combination of branches that the claim and the truth may take.

    Within one such cell both are analytic, so a generic sample speaks for all of it.
    """
    formulas = sp.Tuple(*(v for v in (claim.value, claim.given) if isinstance(v, sp.Basic)))
    forks = list(_forks(claim, formulas, derivation))
    if not forks:
        return

    def cell(trial: Trial) -> tuple[object, ...]:
        values = trial.values()
        taken = [holds(fork, values) for fork in forks if names_in(fork) <= values.keys()]
        return is_generic(trial.sample), *((branch.any(), branch.all()) for branch in taken)

    visits = Counter(map(cell, seen))
    styles = islice(_styles(formulas), SCREENED)
    for trial in trials(derivation, styles, 1, ACCURACY, claim.given):
        if may_apply(claim, trial) and visits[key := cell(trial)] < _EACH_CELL:
            visits[key] += 1
            yield trial
        if len(visits) > MAX_CELLS:
            return


def _forks(claim: Assertion, formulas: sp.Tuple, derivation: Derivation) -> Iterator[sp.Basic]:
    true = derivation.formula(claim.target)
    for node in sp.Tuple(formulas, true or sp.true).atoms(sp.Rel, sp.Min, sp.Max, sp.Abs, sp.sign):
        if isinstance(node, sp.Rel):
            yield from (sp.Rel(*node.args, sign, evaluate=False) for sign in "<>")
        else:
            sides = node.args if len(node.args) > 1 else (*node.args, 0)
            yield from (sp.Lt(*pair, evaluate=False) for pair in combinations(sides, 2))
    if claim.target.kind in ("mle", "map") and isinstance(claim.value, sp.Expr):
        range_ = derivation.model[claim.target.unknown].range
        for end in (range_.low, range_.high) if isinstance(range_, Interval) else ():
            if not end.is_infinite:
                yield sp.Lt(claim.value, end, evaluate=False)


def _styles(formulas: sp.Tuple) -> Iterator[Style]:
    """The usual mixture, with the claim's own numbers among the data, the known values and n."""
    rng = Random(1)
    numbers = sorted(abs(float(number)) for number in formulas.atoms(sp.Rational) if number)
    nearby = tuple(number * factor for number in numbers for factor in (1, 1, 0.5, 2, 1.1))
    palettes = [TINY, HUGE, ORDINARY, *[Palette(choices=nearby)] * (3 if nearby else 0)]
    sizes = [round(number) + step for number in numbers for step in (0, 1) if 1 < number < 1e7]
    while True:
        style = mixed_style(rng)
        match rng.randrange(6):
            case 0:
                style = replace(style, known=rng.choice(palettes))
            case 1:
                style = replace(style, data=rng.choice(palettes))
            case 3:
                style = replace(style, frequencies=WIDE)
            case 2 if sizes and (size := rng.choice(sizes)) <= 60:
                style = replace(style, rows=size, frequencies=None)
            case 2 if sizes:
                rows = rng.choice((1, 4))
                style = replace(style, rows=rows, frequencies=Palette(choices=(size / rows,)))
        yield style
