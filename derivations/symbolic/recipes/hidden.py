"""The derivation of a model with latents: the marginal, the E-step, the M-steps and Gibbs steps."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import sympy as sp

from derivations.formula.arrays import is_array, is_vector
from derivations.formula.integrals import HIDDEN, Expectation, Integral
from derivations.formula.nodes import OF_ALL_ROWS, RowSum
from derivations.model.families import Distribution
from derivations.model.model import Variable
from derivations.model.targets import Target
from derivations.symbolic.algebra.calculus import derivative
from derivations.symbolic.algebra.entries import closed
from derivations.symbolic.algebra.logs import exp_of, gathered, log_of
from derivations.symbolic.algebra.rewrite import size, solved, tidy
from derivations.symbolic.board import Board
from derivations.symbolic.collect.row import members
from derivations.symbolic.collect.terms import representative
from derivations.symbolic.hidden.boards import Copier, HiddenBoard
from derivations.symbolic.hidden.conditionals import Conditional, conditional
from derivations.symbolic.hidden.m_step import MStep, by_weight
from derivations.symbolic.integrate.counting import name_counts
from derivations.symbolic.integrate.integral import integrate_out, recognise
from derivations.symbolic.integrate.law import Law
from derivations.symbolic.maximise.problem import MLE
from derivations.symbolic.no_rule import NoRule
from derivations.symbolic.recipes.estimate import derive_estimate
from derivations.symbolic.recipes.likelihood import LOG_LIKELIHOOD, derive_likelihood
from derivations.symbolic.recipes.prior import Prior, derive_prior
from derivations.symbolic.records import Case, Topic, no_closed_form, say, slots
from derivations.symbolic.unknowns import involving, symbols

MARGINAL = Target("marginal")
_BY_SHARES = (
    "By Bayes' rule, each value's chance is its share of the marginal density, in which any shared "
    "factor cancels. That chance is called its responsibility for the row."
)
_BY_KERNEL = "This is a known density but for a constant, which is then settled too."
_LONGEST_CONDITION = 6  # names and numbers
_MOST_SOLVED_DIRECTLY = 2  # unknowns; with more, a marginal's score equations are coupled


def derive_hidden(board: HiddenBoard) -> None:
    model, priors = board.model, []
    hidden = m_step = None
    with _section(board, "likelihood", "marginal", "conditional", "em", "em_map"):
        joint = sp.Piecewise((board.complete.likelihood, _inside(board)), (0, True))
        try:
            hidden = conditional(board, joint, model.latents)
        except NoRule:
            _write_unsolved(board, joint)
            raise
        _write_marginal(board, hidden)
    if hidden is not None:
        with _section(board, "e_step", "em", "em_map"):
            _write_e_step(board, hidden)
            m_step = MStep(board, hidden)
            _write_other_means(board, hidden, m_step.row)
        with _section(board, "mle"):
            if not _write_direct_mle(board, hidden) and m_step:
                _write_score(board, hidden, m_step.row)
    if m_step is not None and board.wants("em", "em_map"):
        with _section(board, "m_step", "em"):
            m_step.write_q()
            m_step.towards_mle()
    with _section(board, "prior"):
        for unknown in model.unknowns if model.priors else ():
            with board.block([unknown.symbol]):
                priors.append(derive_prior(board, unknown))
    if len(priors) == len(model.unknowns):
        if m_step is not None and board.wants("em_map"):
            with _section(board, "m_step_map", "em_map"):
                m_step.towards_map(priors)
        with _section(board, "gibbs"):
            _write_gibbs(board, priors)


@contextmanager
def _section(board: HiddenBoard, topic: Topic, *kinds: str) -> Iterator[None]:
    """If no rule fits, that is why the results of these kinds are missing."""
    with board.attempt(topic):
        try:
            yield
        except NoRule as error:
            roles = {"marginal": [""], "conditional": board.model.names_of("latent")}
            for kind in (kind for kind in kinds if kind != "em_map" or board.model.priors):
                for name in roles.get(kind, board.model.names_of("unknown")):
                    board.missing.setdefault(Target(kind, name), no_closed_form(error.reason))


def _inside(board: HiddenBoard) -> sp.Basic:
    """The condition that the latents do not rule the row out."""
    moving = (x for x in board.complete.observed if x != board.model[x.name])
    return sp.And(*(x.span.contains(x.symbol) for x in moving))


def _write_marginal(board: HiddenBoard, hidden: Conditional) -> None:
    latents, marginal = board.model.latents, hidden.marginal
    via: tuple[sp.Basic, ...] = ()
    names = slots(latents)
    text = f"We do not see {names}, so add up the joint density over every value."
    if not all(z.range.discrete for z in latents):
        text = f"We do not see {names}, so integrate the joint density. The integrand is a known "
        text += "density but for a constant, which leaves that constant."
        if not latents[1:]:
            (z,) = latents
            via = (Integral(board.complete.likelihood, z.symbol, z.span.low, z.span.high),)
    board.step(say(text, *board.latents), MARGINAL, marginal, via=via)
    member = None if marginal.is_Add else _family_of(board, marginal)
    if member is not None:
        board.step(say("That is the density of a known family."), MARGINAL, member)
    board.conclude(MARGINAL, Case(sp.true, marginal if member is None else member))
    log = RowSum(
        gathered(log_of(marginal, board.facts), board.facts) if via or member else sp.log(marginal)
    )
    board.step(say("The rows are independent, so their logs add."), LOG_LIKELIHOOD, log)
    board.conclude(LOG_LIKELIHOOD, Case(sp.true, log))


def _write_unsolved(board: HiddenBoard, joint: sp.Expr) -> None:
    z, *others = board.model.latents
    if not others and not joint.has(sp.Piecewise):
        reason = say("We do not see {}, so it is integrated out. We find no formula.", z.symbol)
        board.step(reason, MARGINAL, Integral(joint, z.symbol, z.span.low, z.span.high))
        _write_kernel(board, z)


def _write_kernel(board: HiddenBoard, latent: Variable) -> None:
    z, target = latent.symbol, Target("conditional", latent.name)
    text = "By Bayes' rule, {} given its row has a density in proportion to the joint one."
    kernel = exp_of(involving(log_of(board.complete.likelihood, board.facts), [z]))
    board.step(say(text, z), target, kernel, given=_inside(board), up_to_constant=True)


def _family_of(board: HiddenBoard, marginal: sp.Expr) -> Distribution | None:
    x, *others = board.model.observed
    with suppress(NoRule):
        if not others and not is_array(x.symbol):
            log = log_of(marginal, board.facts)
            if x.range.discrete:
                return name_counts(log, x.symbol, x.range, board.facts)
            found = recognise(log, x.symbol, x.range, board.facts).density
            return found if isinstance(found, Distribution) else None
    return None


def _write_e_step(board: HiddenBoard, hidden: Conditional) -> None:
    for latent, density in hidden.densities.items():
        z, target = latent.symbol, Target("conditional", latent.name)
        is_class = members(latent.range) or (
            isinstance(density, Distribution) and density.family.size
        )
        reason = _BY_SHARES if is_class else _BY_KERNEL
        if not is_class and len(hidden.densities) == 1:
            _write_kernel(board, latent)
        board.step(say(reason), target, density)
        board.conclude(target, Case(sp.true, density))
        if not is_class:
            with suppress(NoRule):
                _write_mean(board, latent, hidden.mean(z))


def _write_mean(board: HiddenBoard, latent: Variable, mean: sp.Expr) -> None:
    """A row's own estimate of its latent is shrunk towards the mean of all the latents."""
    target, z, facts = Target("latent_mean", latent.name), latent.symbol, board.facts
    board.conclude(target, Case(sp.true, mean))
    board.step(say("Its mean is the estimate of {} for this row.", z), target, mean)
    x, *others = board.model.observed
    drawn = [board.complete.named_likelihoods.get(v.name) for v in (latent, x)]
    means = [m.formula(m.family.mean) for m in drawn if m and m.family.mean]
    is_plain = len(means) == 2 and not sp.Tuple(*means).has(sp.Piecewise)
    if others or is_array(x.symbol) or not (is_plain and means[1].has(z)):
        return
    shared, own = means[0], solved(means[1], z, x.symbol)
    weight = tidy((board.meaning(mean) - own) / (shared - own), facts)
    if not weight.has(x.symbol) and facts.nonnegative(weight * (1 - weight)):
        name = board.name(["B", "kappa", "omega"], weight)
        text = "It lies between the row's own estimate and the population's mean: it is shrunk."
        average = name * shared + (1 - name) * own
        board.step(say(text), target, average)


def _write_other_means(board: HiddenBoard, hidden: Conditional, row: sp.Expr) -> None:
    """Those that Q needs, beside the latent's own."""
    hidden.mean(row)
    for latent in (z for z in board.model.latents if not z.range.discrete):
        reason, serves = say("The M-step needs this mean too."), Target("latent_mean", latent.name)
        for name, of in board.expectations.items():
            if of.has(latent.symbol) and of != latent.symbol:
                board.line(reason, Expectation(of, HIDDEN), name, serves=serves)


def _write_direct_mle(board: HiddenBoard, hidden: Conditional) -> bool:
    """Where the marginal has sufficient statistics, the ordinary rules may need no EM."""
    model = board.model
    if len(model.unknowns) > _MOST_SOLVED_DIRECTLY or model.has_arrays:
        return False
    aside = Board(replace(model, likelihood=hidden.marginal, latents=(), complete=None, ask=()))
    with aside.attempt("likelihood"):
        likelihood = derive_likelihood(aside)
        if not any(t.has(*symbols(model.unknowns)) for t in likelihood.log.atoms(*OF_ALL_ROWS)):
            with aside.attempt("mle"):
                derive_estimate(aside, likelihood.log, likelihood.region, MLE)
    targets = [Target("mle", unknown.name) for unknown in model.unknowns]
    if not all(target in aside.results for target in targets):
        return False
    copier = Copier(board, aside)
    reason = say("This marginal is simple enough to need no EM. Collect the terms.")
    board.step(reason, LOG_LIKELIHOOD, copier.formula(likelihood.log))
    board.write(map(copier.step, copier.source.sections[-1].steps))
    board.results |= {target: copier.result(copier.source.results[target]) for target in targets}
    return True


def _write_score(board: HiddenBoard, hidden: Conditional, row: sp.Expr) -> None:
    """Fisher's identity, for one unknown: if possible, one that the observed columns depend on."""
    model, facts = board.model, board.facts
    seen = sp.Tuple(*(board.complete.column_densities.get(x.name, 0) for x in model.observed))
    for unknown in sorted(model.unknowns, key=lambda u: not seen.has(u.symbol)):
        symbol = unknown.symbol
        if unknown.range.discrete or (is_array(symbol) and not is_vector(symbol)):
            continue
        with suppress(NoRule):
            own = representative(row, symbol, facts)[0] if is_array(symbol) else row
            slope = closed(derivative(own, facts.entries.number(symbol), facts))
            reason = say(
                "The score is that of the complete data, averaged under the E-step. But the E-step "
                "depends on the unknowns too, so setting the score to zero gives no formula for "
                "{}. EM holds the E-step still, solves, and repeats.",
                symbol,
            )
            score = hidden.mean(by_weight(slope, board.latents))
            board.step(reason, Target("score", unknown.name), RowSum(score))
            break
    for unknown in model.unknowns:
        board.missing[Target("mle", unknown.name)] = say(
            "No closed form was found. It is worked out numerically, by repeating the EM step."
        )


def _when_proper(law: Law) -> sp.Basic:
    """A long condition has had its squares multiplied out, so it is taken from the family."""
    parts = sp.And.make_args(law.requires)
    long, short = sp.sift(parts, lambda part: size(part) > _LONGEST_CONDITION, binary=True)
    own = sp.And.make_args(law.member.conditions()) if long else ()
    return sp.And(*short, *(part for part in own if size(part) > _LONGEST_CONDITION))


def _write_gibbs(board: HiddenBoard, priors: list[Prior]) -> None:
    aside = Board(board.complete)
    with aside.attempt("likelihood"):
        likelihood = derive_likelihood(aside)
        region = likelihood.region & [bound for prior in priors for bound in prior.bounds]
        log = likelihood.log + sp.Add(*(prior.log for prior in priors))
        with aside.attempt("gibbs"):
            start = "A Gibbs sampler draws each row's latent as in the E-step, and then each "
            start += "unknown given the latents and the other unknowns. "
            for unknown in board.model.unknowns:
                symbol, target = unknown.symbol, Target("conditional", unknown.name)
                text = "Keep the factors of prior times likelihood that have {}."
                kernel = exp_of(involving(log, [symbol]))
                aside.step(say(start + text, symbol), target, kernel, up_to_constant=True)
                start = ""
                try:
                    (law,), _ = integrate_out(log, [unknown], region, aside.facts)
                except NoRule:
                    law = None
                if law and isinstance(law.named_density, Distribution) and law.requires != sp.false:
                    reason = say("This is a known density but for a constant.")
                    when = _when_proper(law)
                    aside.step(reason, target, law.named_density, given=when)
                    aside.conclude(target, Case(when, law.named_density))
                else:
                    aside.step(say("This matches no family that we know."))
                    board.missing[target] = say("It matches no family that we know.")
    copier = Copier(board, aside)
    board.write(
        copier.step(s) for p in copier.source.sections if p.topic == "gibbs" for s in p.steps
    )
    found = copier.source.results.items()
    board.results |= {t: copier.result(result) for t, result in found if t.kind == "conditional"}
