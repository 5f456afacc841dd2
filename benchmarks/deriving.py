"""Deriving, beside plain SymPy on the same tasks: the MLE, the MAP and the evidence.

SymPy is helped as a capable user would help it: the log is expanded, each sum over the data
becomes a symbol, and every symbol has its assumptions. Times are processor seconds, and
SymPy's cache is emptied before each model on both sides.
"""

import statistics
import time
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import sympy as sp
from sympy.core.cache import clear_cache

from benchmarks.measure import Row
from derivations import pipeline
from derivations.derive.derive import derive
from derivations.derive.limit import OutOfTime, time_limit
from derivations.model.build import load_model, parse_model
from derivations.model.model import Model
from derivations.model.nodes import BetaFunction, N
from derivations.model.targets import Target

CAP_SECONDS = 10
EXAM = Path(__file__).parents[1] / "tests" / "derive" / "exam.toml"


@dataclass(frozen=True)
class Outcome:
    solved: frozenset[str]
    seconds: float  # spent on the tasks that were solved, for SymPy; on everything, for us


def ours(model: Model) -> Outcome:
    """The whole derivation: every step, case, moment and the predictive too."""
    clear_cache()
    start = time.process_time()
    derivation = derive(model)
    seconds = time.process_time() - start
    targets = {kind: Target(kind, model.unknowns[0].name) for kind in ("mle", "map")}
    targets["evidence"] = Target("log_evidence")
    return Outcome(frozenset(t for t in targets if targets[t] in derivation.results), seconds)


def summed_log(model: Model) -> sp.Expr:
    """The log-likelihood, with a symbol for each sum over the data."""
    columns = [column.symbol for column in model.columns]
    unknowns = [unknown.symbol for unknown in model.unknowns]
    sums: dict[sp.Expr, sp.Expr] = {sp.S.One: N}
    total = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(sp.expand_log(sp.log(model.likelihood), force=True))):
        constant, row = term.as_independent(*columns, as_Add=False)
        if row.has(*unknowns):
            raise NotImplementedError("the data do not come apart from the unknowns")
        total += constant * sums.setdefault(row, sp.Dummy(positive=row.is_nonnegative, real=True))
    return total


def prior_of(model: Model) -> sp.Expr:
    if len(model.priors) < len(model.unknowns):
        raise NotImplementedError("no prior")
    product = sp.Mul(*(prior.formula for prior in model.priors.values()))
    return product.replace(BetaFunction, sp.beta)


def peak(objective: sp.Expr, model: Model) -> bool:
    unknowns = [unknown.symbol for unknown in model.unknowns]
    found = sp.solve([objective.diff(unknown) for unknown in unknowns], unknowns, dict=True)
    return any(len(solution) == len(unknowns) for solution in found)


def evidence(model: Model) -> bool:
    limits = [(u.symbol, u.range.low, u.range.high) for u in model.unknowns]
    joint = sp.powsimp(prior_of(model) * sp.exp(summed_log(model)))
    operation = sp.summation if model.unknowns[0].range.discrete else sp.integrate
    options = {} if operation is sp.summation else {"conds": "none"}
    return not operation(joint, *limits, **options).has(sp.Integral, sp.Sum, sp.oo, sp.nan)


TASKS: dict[str, Callable[[Model], bool]] = {
    "mle": lambda model: peak(summed_log(model), model),
    "map": lambda model: peak(
        summed_log(model) + sp.expand_log(sp.log(prior_of(model)), force=True), model
    ),
    "evidence": evidence,
}


def plain_sympy(model: Model) -> Outcome:
    """An answer counts as a solution unchecked, unless it ignores censoring or a moving support."""
    unknowns = [unknown.symbol for unknown in model.unknowns]
    ends = sp.Tuple(*(end for x in model.observed for end in (x.range.low, x.range.high)))
    if ends.has(*unknowns) or model.right_censored != sp.false:
        return Outcome(frozenset(), 0.0)
    clear_cache()
    times = {}
    for name, task in TASKS.items():
        start = time.process_time()
        try:
            with time_limit(CAP_SECONDS):
                if task(model):
                    times[name] = time.process_time() - start
        except (OutOfTime, Exception):
            continue
    return Outcome(frozenset(times), sum(times.values()))


def both(model: Model) -> tuple[Outcome, Outcome]:
    ours(model)  # the first run in a process also imports modules
    return ours(model), plain_sympy(model)


def rows() -> Iterator[Row]:
    models = [load_model(path) for path in pipeline.catalogue()]
    scalars = [model for model in models if not model.has_arrays]
    pairs = pipeline.in_parallel(both, scalars, "Deriving beside SymPy")
    shared = [(us, them) for us, them in pairs if them.solved]
    peer = "plain SymPy"
    solved = [sum(len(pair[side].solved) for pair in pairs) for side in (0, 1)]
    yield Row("Tasks solved in closed form", solved[0], peer, solved[1], 2, "", True)
    common = sum(len(us.solved & them.solved) for us, them in shared)
    yield Row("Of SymPy's tasks, those that we solve", common, peer, solved[1], 1, "", True)
    seconds = [sum(pair[side].seconds for pair in shared) for side in (0, 1)]
    yield Row("Whole derivations of the models with such a task", seconds[0], peer, seconds[1], 0.5)
    faster = sum(2 * us.seconds <= them.seconds for us, them in shared)
    yield Row("Of those models, the ones 2x faster", faster, "all", len(shared), 1, "", True)

    questions = tomllib.loads(EXAM.read_text(encoding="utf-8")).values()
    exam = [ours(parse_model(question["model"])).seconds for question in questions]
    yield Row("Derive an exam question, median", statistics.median(exam), "goal", 0.5, 1)
    slowest = max(us.seconds for us, _ in pairs)
    yield Row("Derive a scalar catalogue model, slowest", slowest, "goal", 0.5, 1)
    matrices = max(ours(model).seconds for model in models if model.has_arrays)
    yield Row("Derive a vector or matrix model, slowest", matrices, "goal", 2, 1)
