"""What authors assume without saying so: each group has a row, and each statistic exists."""

from collections.abc import Iterator

import sympy as sp

from derivations.formula.arrays import is_array
from derivations.formula.nodes import (
    MatrixWhere,
    RowMax,
    RowMin,
    SmallestEntry,
    VectorOf,
    Where,
    bare_names,
    indicated,
    is_count,
    names_in,
)
from derivations.model.model import Model
from derivations.symbolic.records import Derivation


def ordinary_data(derivation: Derivation) -> sp.Basic:
    """A condition on the table. It says nothing of the observed values themselves."""
    values = [derivation.spelled_out(name.value) for name in derivation.definitions]
    model = derivation.model
    return sp.And(*(clause for value in values for clause in _clauses(value, model)))


def _clauses(value: sp.Basic, model: Model) -> Iterator[sp.Basic]:
    design = {x.name for x in model.columns if x in model.covariates or _is_label(x.name, model)}
    design -= names_in(model.right_censored) | {x.name for x in model.covariates if x.lag}
    count = value.args[0] if isinstance(value, VectorOf) else value
    label = indicated(count.term)[0] if is_count(count) else sp.true
    if isinstance(label, sp.Eq) and names_in(label) & design:
        yield (SmallestEntry(value) if is_array(value) else value) > 0
    if isinstance(value, sp.Piecewise | Where | MatrixWhere):  # a slope, if x varies
        guard = value.args[0].cond if isinstance(value, sp.Piecewise) else value.args[0]
        own = [x for x in model.covariates if x.name in names_in(guard) & design]
        if own and names_in(guard) <= design | {"n"} and not bare_names(guard) & design:
            yield guard
        elif model.latents:  # the rows are weighted, and no weight is quite zero
            numbers = (x.symbol for x in own if x.symbol.is_Symbol and not x.range.discrete)
            yield from (RowMax(x) > RowMin(x) for x in numbers)


def _is_label(name: str, model: Model) -> bool:
    """An observed class, given which something else is observed."""
    return any(name in names_in(f) for x, f in model.column_densities.items() if x != name)
