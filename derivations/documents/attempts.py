"""What a relation between two formulas may assert. The line is right if one of these holds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from derivations.claims.identities import Identity
from derivations.claims.reading import asserted
from derivations.documents.equations import by_closed_form, equations, is_equation
from derivations.documents.quantities import (
    HAT,
    Quantities,
    density,
    is_family,
    is_whole_posterior,
    named,
    target_of,
    targets_in,
)
from derivations.documents.relations import (
    LOG,
    ONE_ROW,
    PRODUCT,
    Attempt,
    Relation,
    at_estimate,
    has_bare_column,
    is_statistic,
)
from derivations.errors import InputError
from derivations.formula.arrays import INDEX, is_array, is_zero
from derivations.formula.integrals import SAMPLES, Average, DensityOf
from derivations.formula.logs import log_of
from derivations.formula.nodes import (
    OF_ALL_ROWS,
    Entry,
    N,
    RowSum,
    Stacked,
    VectorOf,
    names_in,
)
from derivations.formula.operators import ArgMax, At, Derivative
from derivations.model.densities import density_of
from derivations.model.latents import is_of_one_row
from derivations.model.model import Model
from derivations.model.ranges import is_binary
from derivations.model.targets import KINDS, OPTIMA, Target
from derivations.symbolic.algebra.calculus import substitute, zero_like
from derivations.verify.assertions import subject
from derivations.verify.working import Working

_OF_THE_DATA = ("likelihood", "log_likelihood", "joint", "log_posterior")


def attempts(relation: Relation, quantities: Quantities) -> Iterator[Attempt]:
    """The plainest first. Raises InputError if the relation cannot be tied to the model."""
    model = quantities.model
    relation = _of_all_entries(relation, model)
    if is_family(relation.right) and is_statistic(relation.left, model):
        yield _over_samples(relation, quantities)
        return
    is_named = relation.left.is_symbol or isinstance(relation.left, ArgMax)
    if isinstance(relation.right, ArgMax) and is_named:
        yield from _maximisers(relation, quantities)
        return
    has_hats = any(t.kind == HAT for t in targets_in(relation.sides, model).values())
    for kind in relation.estimates if has_hats else relation.estimates[:1]:
        left, right = (_settled(side, kind, quantities) for side in relation.sides)
        settled = replace(relation, left=left, right=right)
        note = f"The hat is taken for {KINDS[kind].words}." * (has_hats and bool(model.priors))
        if has_hats:
            settled = replace(settled, estimates=(kind,))
        for attempt in _of_settled(settled, quantities):
            yield attempt._replace(note=f"{note} {attempt.note}".strip())


def identities_of(relation: Relation, quantities: Quantities) -> Iterator[Identity]:
    """With each quantity written out, for trying on numbers of one's own."""
    relation = _of_all_entries(relation, quantities.model)
    for kind in relation.estimates:
        left, right = (_settled(side, kind, quantities) for side in relation.sides)
        found = _identities(replace(relation, left=left, right=right), quantities)
        yield from (claim for claim, *_ in found if isinstance(claim, Identity))


def _over_samples(relation: Relation, quantities: Quantities) -> Attempt:
    """The distribution of a statistic, as in x̄ ∼ N(μ, σ²/n) or μ̂ ∼ N(μ, σ²/n)."""
    model, left = quantities.model, _settled(relation.left, relation.estimates[0], quantities)
    (statistic,), _, found = quantities.written_out(sp.Tuple(left))
    if found:
        raise InputError(f"it needs a formula for {found[0]}, and none was derived")
    member, name = relation.right, "t'" if "t" in model.scope().names else "t"
    point = sp.Symbol(name, integer=member.support.discrete or None, real=True)
    formula, inside = density_of(member, point)
    equation = sp.Eq(DensityOf(statistic, point), formula, evaluate=False)
    return Attempt(Working(LOG, equation, relation.given & inside))


def _of_settled(relation: Relation, quantities: Quantities) -> Iterator[Attempt]:
    model = quantities.model
    if target_of(relation.right, model) and not targets_in(relation.left, model):
        relation = replace(relation, left=relation.right, right=relation.left)
    if isinstance(relation.left, sp.log) and relation.link != "=":
        inner = target_of(relation.left.args[0], model)
        log = Target("log_posterior").symbol if is_whole_posterior(inner, model) else relation.left
        relation = replace(relation, left=log)
    head = target_of(relation.left, model)
    if head and head.kind == "predictive":  # the x of p(x | D) is the new one
        news = {node: node for node in relation.right.atoms(*OF_ALL_ROWS)}
        news |= {column.symbol: column.new for column in model.columns if not column.lag}
        relation = replace(relation, right=relation.right.xreplace(news))
    if model.latents and _is_of_step(relation, model):
        yield from _identities(relation, quantities)
        for kind in ("em", "em_map")[: 1 + bool(model.priors)]:
            steps = {u.new: quantities.tester.derived(Target(kind, u.name)) for u in model.unknowns}
            if None not in steps.values():
                left, right = (substitute(side, steps) for side in relation.sides)
                for claim, *_ in _identities(replace(relation, left=left, right=right), quantities):
                    yield Attempt(claim, f"It is an equation for {KINDS[kind].words}.")
    elif is_equation(relation, model) and not (head and head.kind in OPTIMA):
        is_stated = is_zero(relation.right) or relation.left in [u.symbol for u in model.unknowns]
        if is_stated and not relation.solved:
            yield from equations(relation, quantities)
        with suppress(InputError):
            yield from _identities(relation, quantities)
        if not is_stated or relation.solved:
            yield from equations(relation, quantities)
    elif head and (plain := _about_target(head, relation, quantities)):
        yield from by_closed_form(plain, quantities)
        yield plain
        if relation.link != "=" and (head.traits.is_log or len(model.unknowns) > 1):
            with suppress(InputError):
                yield from _identities(relation, quantities)
    elif head and head.kind in OPTIMA and relation.right.has(relation.left):
        yield from equations(relation, quantities)
    else:
        yield from _identities(relation, quantities)
    column = model.observed[0]
    if head and head.kind in _OF_THE_DATA and is_binary(column.range) and _counts(relation.right):
        of_count = sp.binomial(N, RowSum(column.symbol)) * quantities.formula(PRODUCT)
        for claim, *_ in _identities(relation, quantities.believing(PRODUCT, of_count)):
            yield Attempt(claim, "The data are taken to be the count of ones, in any order.")
    if head and head.traits.derivative == 1 and relation.link == "∝":
        zero = zero_like(relation.right)
        yield from equations(replace(relation, left=relation.right, right=zero), quantities)


def _is_of_step(relation: Relation, model: Model) -> bool:
    """Whether it is between formulas in the new values of an M-step."""
    has_new = relation.sides.has(*(unknown.new for unknown in model.unknowns))
    return has_new and not targets_in(relation.sides, model)


def _counts(value: sp.Basic) -> bool:
    return value.has(sp.binomial, sp.factorial) and not is_family(value)


def _about_target(head: Target, relation: Relation, quantities: Quantities) -> Attempt | None:
    """The same claim as one on the command line, where the right side is a plain formula."""
    model, value, is_loose = quantities.model, relation.right, relation.link != "="
    if head.kind in OPTIMA:
        if value.has(relation.left):
            return None
        value = at_estimate(value, head.kind, model)
    if is_loose and is_whole_posterior(head, model):
        head = Target("joint")
    elif head.kind == "posterior" and names_in(value) & {*model.names_of("unknown")} - {head[1]}:
        head = head._replace(kind="conditional")
    if (head.traits.about and not head.unknown) or (is_loose and not head.traits.function_of):
        return None
    if head.kind in ("likelihood", "joint") or not head.traits.is_density:
        value = _as_density(value, relation, model)
    try:
        (value,), given, found = quantities.written_out(sp.Tuple(value), is_loose)
    except InputError:
        return None
    is_explicit = head.traits.derivative or head.kind.endswith(("likelihood", "joint"))
    if found or value.has(Derivative, At, Average) or (is_loose and head.traits.derivative):
        return None
    given, note = given & relation.given, ""
    if has_bare_column(value, model) and head.kind != "fisher" and not is_of_one_row(head, model):
        if is_explicit:
            return None
        given, note = given & sp.Eq(N, 1), ONE_ROW
    new = model.observed[0].new
    is_of_flag = head.kind == "predictive" and is_binary(model.observed[0].range)
    if is_of_flag and not (is_family(value) or value.has(new) or given.has(new)):
        given, note = given & sp.Eq(new, 1), "It is taken for the probability of a 1."
    claim = asserted(head, value, given)
    if is_loose or not (is_family(value) or isinstance(value, sp.Piecewise)):
        claim = replace(claim, support=None, up_to_constant=is_loose)  # a support may go unsaid
    return Attempt(claim, note)


def _identities(relation: Relation, quantities: Quantities) -> Iterator[Attempt]:
    model, is_loose, note = quantities.model, relation.link != "=", ""
    if targets_in(relation.left, model) and has_bare_column(relation.right, model):
        if relation.right.has(N, *OF_ALL_ROWS) or relation.convention == "all the rows":
            raise InputError("a row's value stands outside every sum and product")
        quantities, note = replace(quantities, of_one_row=True), ONE_ROW
    is_of_family = is_family(relation.right)
    sides = sp.Tuple(relation.left, _as_density(relation.right, relation, model))
    (left, right), given, found = quantities.written_out(sides, is_loose)
    if is_zero(right):
        right = zero_like(left)
    latents = (z for z in model.latents if relation.left.has(z.symbol))
    given &= sp.And(relation.given, *(z.span.contains(z.symbol) for z in latents if is_of_family))
    if not is_loose and any(node.over == SAMPLES for node in sides.atoms(Average)):
        yield Attempt(Working(LOG, sp.Eq(left, right, evaluate=False), given))
        return
    head = target_of(relation.left, model)
    is_log = head.traits.is_log if head else _is_log(relation.left, model)
    claim = Identity(LOG, right, given, up_to_constant=is_loose, against=left, found=found)
    if not is_loose:
        yield Attempt(claim, note)
        return
    own = {target.unknown for target in targets_in(relation.left, model).values()} - {""}
    for along in dict.fromkeys([frozenset(), relation.along or frozenset(own)]):
        claim = replace(claim, along=along)
        if relation.link == "+" or is_log:
            yield Attempt(replace(claim, scaled=relation.link == "∝"), note)
        elif not is_array(left):
            yield Attempt(replace(claim, target=PRODUCT), note)
            if left.is_Add:
                yield Attempt(replace(claim, scaled=True), note)


def _is_log(value: sp.Basic, model: Model) -> bool:
    factors = sp.Mul.make_args(value)
    kinds = [target.traits for factor in factors if (target := target_of(factor, model))]
    return any(isinstance(f, sp.log) for f in factors) or any(kind.is_log for kind in kinds)


def _as_density(value: sp.Basic, relation: Relation, model: Model) -> sp.Basic:
    """A family after p(θ | D) or p(x | θ) is a density in that variable."""
    if not is_family(value):
        return value
    head = target_of(relation.left, model)
    if head and head.traits.is_density and (head.unknown or not head.traits.about):
        return density(value, subject(head, model))
    column = model.observed[0].symbol
    if head == PRODUCT and value.family.size and not is_array(column):
        return density(value, Stacked(column))
    columns = [x for x in model.latents + model.observed if relation.left.has(x.symbol)]
    if not head and columns:
        counts_trials = value.family.name == "Geometric" and columns[-1].span.low == 1
        return density(value, columns[-1].symbol - 1 if counts_trials else columns[-1].symbol)
    raise InputError("it is not clear which variable has that distribution")


def _settled(side: sp.Basic, kind: str, quantities: Quantities) -> sp.Basic:
    """With each plain hat, and each arg max, as the MLE or the MAP."""

    def estimate(node: ArgMax) -> sp.Basic:
        for option in OPTIMA if quantities.model.priors else ["mle"]:
            symbol = named(Target(option, node.args[1].name), node)
            for claim, *_ in _maximisers(Relation(symbol, node), quantities):
                if quantities.tester.glance(claim).is_unopposed:
                    return symbol
        raise InputError("its arg max is neither the MLE nor the MAP")

    hats = targets_in(side, quantities.model).items()
    side = side.xreplace({s: named(Target(kind, t.unknown), s) for s, t in hats if t.kind == HAT})
    return side.replace(lambda node: isinstance(node, ArgMax), estimate)


def _maximisers(relation: Relation, quantities: Quantities) -> Iterator[Attempt]:
    """f has the objective's maximum if f, log f or −f² is a positive multiple of it, plus const."""
    model, (function, unknown) = quantities.model, relation.right.args
    head = target_of(relation.left, model)
    if isinstance(relation.left, ArgMax):
        head = target_of(_settled(relation.left, "mle", quantities), model)
    elif relation.left == unknown:
        head = Target(HAT, unknown.name)
    if head is None or head.kind not in (HAT, *OPTIMA) or head.unknown != unknown.name:
        raise InputError("an arg max is read only as the MLE or the MAP of its own variable")
    for kind in (k for k in relation.estimates if k in OPTIMA) if head.kind == HAT else head[:1]:
        objective = Target("log_likelihood" if kind == "mle" else "log_posterior").symbol
        inner = _settled(function, kind, quantities)
        (left, right), given, found = quantities.written_out(sp.Tuple(objective, inner), True)
        along, note = frozenset([unknown.name]), f"It maximises the {OPTIMA[kind]}."
        claim = Identity(LOG, right, given, against=left, along=along, found=found)
        forms = [right, log_of(right), *[-(right**2)] * right.could_extract_minus_sign()]
        for form in forms if right.is_Add or right.could_extract_minus_sign() else forms[::-1]:
            yield Attempt(replace(claim, value=form, up_to_constant=True, scaled=True), note)


def _of_all_entries(relation: Relation, model: Model) -> Relation:
    """A relation about entry j is one about the whole vectors."""
    entries = [node for node in sp.ordered(relation.sides.atoms(Entry)) if node.args[1] == INDEX]
    classes = (x.span.high for x in model.columns + model.latents if x.symbol.is_integer)
    sizes = [*(node.args[0].shape[0] for node in entries), *(k for k in classes if k.is_Symbol)]
    if INDEX not in relation.sides.free_symbols or not sizes or any(map(is_array, relation.sides)):
        return relation

    def whole(side: sp.Basic) -> sp.Basic:
        if side in entries:
            return side.args[0]
        return side if side == 0 else VectorOf(side, INDEX, sizes[0])

    return replace(relation, left=whole(relation.left), right=whole(relation.right))
