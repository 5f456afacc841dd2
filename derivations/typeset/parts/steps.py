"""A derivation as lines on a blackboard: the model, then each step with its reason."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import sympy as sp

from derivations.formula.arrays import INDEX, entry, is_array
from derivations.formula.nodes import names_in
from derivations.model.families import Distribution
from derivations.model.model import Density, Model, Variable
from derivations.model.ranges import Scalars
from derivations.model.targets import Target
from derivations.symbolic.records import Definition, Step
from derivations.tables.known import mentioned_by_likelihood
from derivations.typeset.groups import by_group
from derivations.typeset.latex.pieces import (
    BREAK,
    LINE,
    continued,
    kept_together,
    unbroken,
    visible,
)
from derivations.typeset.words import LONG, Math, Words, words
from derivations.typeset.writer import Writer

TOPICS = {
    "likelihood": "The likelihood",
    "e_step": "The E-step",
    "mle": "Maximum likelihood",
    "invariance": "Functions of the MLE",
    "m_step": "The M-step",
    "information": "How precise the MLE is",
    "prior": "The prior",
    "map": "Maximum a posteriori",
    "m_step_map": "The M-step for the MAP",
    "gibbs": "Gibbs sampling",
    "posterior": "The posterior",
    "quantities": "The posterior of a function",
    "decisions": "Decisions",
    "predictive": "Prediction",
    "moments": "The method of moments",
    "estimators": "The error of each estimator",
}
_LEAST_REPEATS = 2  # of a condition, for it to be said only once
_DEFINITE = {"": "", "<": r" \prec 0", "<=": r" \preceq 0", ">": r" \succ 0", ">=": r" \succeq 0"}
_SIGNS = {"": "", "<": " < 0", "<=": r" \le 0", ">": " > 0", ">=": r" \ge 0"}


Cells = tuple[Words | Math, ...]


@dataclass(frozen=True)
class Tabular:
    head: Cells
    body: tuple[Cells, ...]
    foot: Cells


@dataclass(frozen=True)
class Line:
    reason: Words
    formulas: tuple[Math, ...] = ()
    table: Tabular | None = None
    folded: bool = False  # on a page; a line that brings in a name never is

    @property
    def has_long_reason(self) -> bool:
        return self.reason.length > 3 * LONG // 2


def lines(writer: Writer, steps: Iterable[Step]) -> list[Line]:
    written, previous = [], None
    for step, is_lasting in _assuming_once(list(steps)):
        if step.value is None:
            formulas = tuple(map(writer.definition, step.defines))
        else:
            line = formula(writer, step, None if step.routine else previous)
            line += rf"\text{{,}} {BREAK}\text{{ here and below}}" * is_lasting
            formulas = with_names(writer, line, step.defines)
        is_folded = step.routine and not step.defines
        written.append(Line(writer.words(step.reason), formulas, folded=is_folded))
        previous = None if step.routine else step
    return written


def _assuming_once(steps: list[Step]) -> Iterator[tuple[Step, bool]]:
    """A condition that several lines in a row have is said with the first, to last from there."""
    conditions = [set(sp.And.make_args(step.given)) - {sp.true} for step in steps]
    assumed: set[sp.Basic] = set()
    for place, (step, own) in enumerate(zip(steps, conditions, strict=True)):
        if assumed and assumed <= own:
            yield replace(step, given=sp.And(*own - assumed)), False
            continue
        coming = [later for later in conditions[place + 1 :] if later][:_LEAST_REPEATS]
        is_lasting = bool(own) and len(coming) == _LEAST_REPEATS and all(own <= c for c in coming)
        assumed = own if is_lasting else set() if own else assumed
        yield step, is_lasting


def formula(writer: Writer, step: Step, previous: Step | None = None) -> str:
    """The step's line, which goes on with a bare "=" where that cannot be misread."""
    target, value = step.target, step.value
    if target is not None:
        left, right = (
            writer.left(target, value, step.up_to_constant),
            right_side(writer, target, step),
        )
    else:
        printer = writer.printer_for(step.about)
        relation = r"\sim" if isinstance(value, Distribution) else "="
        left = "" if step.left is None else f"{printer(step.left)} {BREAK}{relation} "
        right = printer(value)
    if previous and _continues(writer, previous, step):
        left = continued(left)
    via = "".join(f"{writer.printer(member)} {BREAK}= " for member in step.via)
    sign = (_DEFINITE if is_array(value) else _SIGNS)[step.sign]
    return left + via + right + sign + writer.proviso(step.given)


def right_side(writer: Writer, target: Target, step: Step) -> str:
    constant = step.up_to_constant and target.traits.is_log
    return writer.right(target, step.value) + rf" {BREAK}+ \text{{const}}" * constant


def with_names(writer: Writer, line: str, definitions: Iterable[Definition]) -> tuple[Math, ...]:
    """A formula and the names that it brings in; what is short shares a line."""
    rows = [line] * bool(line)
    for place, definition in enumerate(definitions):
        text = r"\text{where } " * (place == 0) + writer.definition(definition).latex
        if rows and visible(rows[-1] + text) < 2 * LINE and r"\quad" not in line * (place == 0):
            rows[-1] += "," * (place > 0) + rf" \quad {BREAK}{unbroken(text)}"
        else:
            rows.append(text if place == 0 else r"\text{and } " + text)
    return tuple(map(Math, rows))


def _is_number(step: Step) -> bool:
    is_support = step.target is not None and step.target.kind == "support"
    return not (is_support or step.value is None or isinstance(step.value, Distribution | sp.Eq))


def _continues(writer: Writer, previous: Step, step: Step) -> bool:
    is_open = previous.given == sp.true and not (previous.sign or previous.defines)
    alike = previous.target == step.target and previous.up_to_constant <= step.up_to_constant
    if not (is_open and alike and _is_number(previous) and _is_number(step)):
        return False
    if step.target is None:
        return step.left is not None and step.left == previous.left
    return len({writer.notation.left(step.target, s.value) for s in (previous, step)}) == 1


def statement(writer: Writer, with_prior: bool = True) -> list[Line]:
    """The question: what is observed, what is unknown, and what is assumed."""
    model = writer.notation.model
    known = model.known if with_prior else known_without_prior(model)
    drawn, ranges = observation(writer), _ranges(writer, model.observed)
    rows = {
        "Each observation": [*drawn, ranges]
        if drawn[1:]
        else [rf"{drawn[0]}, \quad {BREAK}{ranges}"],
        "Hidden in each": [_ranges(writer, model.latents)],
        "Censoring": censoring(writer),
        "Given with each": [_ranges(writer, tuple(t for t in model.covariates if not t.lag))],
        "Unknown": [_ranges(writer, model.unknowns)],
        "Prior": priors(writer) * with_prior,
        "Known": [_ranges(writer, known)],
        "Of interest": [
            rf"{writer.latex(q)} {BREAK}= {writer.latex(f)}" for q, f in model.quantities.items()
        ],
        "Loss": [_loss(writer, name) for name in model.losses if with_prior],
    }
    return [Line(words(label), tuple(map(Math, row))) for label, row in rows.items() if any(row)]


def known_without_prior(model: Model) -> tuple[Variable, ...]:
    formulas = [*model.quantities.values(), *(e.formula for e in model.estimators.values())]
    used = mentioned_by_likelihood(model).union(*map(names_in, formulas))
    return tuple(variable for variable in model.known if variable.name in used)


def estimator(writer: Writer, name: str) -> Math:
    formula = writer.notation.model.estimators[name].formula
    return Math(writer.small(sp.Eq(Target("estimate", name).symbol, formula, evaluate=False)))


def _loss(writer: Writer, name: str) -> str:
    model = writer.notation.model
    loss = model.losses[name]
    formula = loss.formula.xreplace({model.estimand(loss.of): model[loss.of].symbol})
    guess, truth = writer.latex(loss.guess), writer.latex(loss.of)
    left = rf"\operatorname{{loss}}{writer.notation.of_loss(name)}({guess}, {truth})"
    return rf"{left} {BREAK}= {writer.latex(formula)}"


def observation(writer: Writer) -> list[str]:
    model = writer.notation.model.complete or writer.notation.model
    if len(model.named_likelihoods) == len(model.observed):
        return [
            _drawn(writer, x, member) + writer.proviso(when)
            for x in model.observed
            for whole in [model.named_likelihoods[x.name]]
            for member, when in by_group(whole, writer.notation.flags) or [(whole, sp.true)]
        ]
    observed = ", ".join(writer.latex(x.symbol) for x in model.observed)
    given = ", ".join(writer.latex(v.symbol) for v in model.covariates + model.unknowns)
    density = writer.printer(model.likelihood)
    return [rf"{writer.notation.density}({observed} \mid {given}) {BREAK}= {density}"]


def censoring(writer: Writer) -> list[str]:
    model = writer.notation.model
    if model.right_censored == sp.false:
        return []
    condition, x = writer.printer(model.right_censored), writer.latex(model.censored_column.name)
    line = rf"\text{{if }} {condition}\text{{, }}{BREAK}\text{{the true value exceeds }} {x}"
    return [line]


def priors(writer: Writer) -> list[str]:
    model = writer.notation.model
    return [
        _prior(writer, model, unknown, model.priors.get(unknown.name))
        for unknown in model.unknowns
        if model.priors or model.jeffreys
    ]


def _prior(writer: Writer, model: Model, unknown: Variable, prior: Density | None) -> str:
    target = Target("prior", unknown.name)
    left = rf"{writer.notation.left(target)} \propto "
    if prior is None or unknown.name in model.jeffreys:
        information = writer.latex(Target("fisher", unknown.name))
        alone = rf"{left}\sqrt{{{information}}} \quad " * (len(model.unknowns) == 1)
        return alone + r"\text{(Jeffreys)}"
    if prior.named is None:
        return left + writer.printer(prior.formula)
    own, used = prior.named.support, prior.support
    cut = isinstance(own, Scalars) and isinstance(used, Scalars)
    cut = cut and any(
        getattr(own, fact) != getattr(used, fact) for fact in ("low", "high", "discrete")
    )
    restriction = rf" {BREAK}\text{{ restricted to }} {writer.range(used)}" * cut
    return _drawn(writer, unknown, prior.named, writer.notation.subject(target)) + restriction


def _drawn(writer: Writer, variable: Variable, member: Distribution, subject: str = "") -> str:
    if is_array(variable.symbol) and isinstance(member.support, Scalars):
        each = writer.printer(entry(variable.symbol, INDEX))
        return rf"{each} \sim {writer.printer(member.each)} {BREAK}\text{{ independently}}"
    return rf"{subject or writer.printer(variable.symbol)} \sim {writer.printer(member)}"


def _ranges(writer: Writer, variables: tuple[Variable, ...]) -> str:
    each = (kept_together(writer.membership(v.symbol, v.range)) for v in variables)
    return rf",\quad {BREAK}".join(each)
