"""Whole commands, from the start of Python to their exit."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import (
    QUESTIONS,
    Row,
    best_times,
    children_time,
    command_times,
    derivations,
    python,
    run,
    scratch,
)

PEER = '`python -c "import sympy"`'
SCRIPT = """
import sys, pandas
from scipy import stats
print(stats.{family}.fit(pandas.read_csv(sys.argv[1])["x"]{fixed}))
"""
CLAIM = "posterior_mean.theta = (a + n) / (b + sum(x^3))"
# Ten relations about that model. Each copy has its own multiplier, so no verdict is used twice.
NOTES = r"""
The likelihood, with $T_K = K \sum_i x_i^3$, is
$$L(\theta) = K^{-n} \prod_i 3 \cdot K \theta x_i^2 e^{-\theta x_i^3}
\propto K \theta^n e^{-\theta T_K / K}$$
$$\ell(\theta) = n \log(K \theta) - \theta T_K / K + \text{const}$$
$$\frac{d\ell}{d\theta} = \frac{n}{\theta} - \frac{T_K}{K} = \frac{K n - \theta T_K}{K \theta}$$
$$\hat\theta_{ML} = \frac{K n}{T_K}$$
$$p(\theta \mid D) \propto K \theta^{a + n - 1} e^{-(b + T_K / K) \theta}$$
$$\theta \mid D \sim \mathrm{Gamma}(a + n, (K b + T_K) / K)$$
$$E[\theta \mid D] = \frac{K (a + n)}{K b + T_K}$$
"""


def check_notes(folder: Path, relations: int) -> list[str]:
    (model := folder / "notes.toml").write_text(QUESTIONS["cubic-hazard"])
    copies = (NOTES.replace("K", f"{{{k + 2}}}") for k in range(relations // 10))
    (notes := folder / f"notes-{relations}.md").write_text("".join(copies))
    return derivations("check", model, "--file", notes, "--strict")


def write_table(path: Path, rows: int) -> Path:
    """Waiting times to six decimals."""
    waits = np.random.default_rng(1).exponential(3, rows) + 1e-3
    with path.open("w") as file:
        file.write("x\n")
        for part in np.array_split(waits.round(6), 100):
            file.write("\n".join(map(str, part.tolist())) + "\n")
    return path


def fit_command(table: Path) -> list[str]:
    return derivations("fit", "exponential-gamma", table, "--set", "a=2", "--set", "b=1")


def rows() -> Iterator[Row]:
    with scratch() as (folder, env):
        table = write_table(folder / "waits.csv", 10**6)
        script = python("-c", SCRIPT.format(family="expon", fixed=", floc=0"), table)
        ours, theirs = command_times(fit_command(table), script, env=env)
        yield Row("`fit` of a million-row CSV", ours, "pandas and SciPy", theirs, 1)

        quick = {"`show`, cached": ("show", "bernoulli-beta"), "`list`": ("list",)}
        commands = [derivations(*words) for words in [*quick.values(), ("--help",)]]
        peer, *times = command_times(python("-c", "import sympy"), *commands, env=env)
        for work, ours, goal in zip([*quick, "`--help`"], times, (2, 2, 0.5), strict=True):
            yield Row(work, ours, PEER, peer, goal)

        def check_a_new_model() -> None:
            with scratch() as (empty, cold):
                (model := empty / "new.toml").write_text(QUESTIONS["cubic-hazard"])
                run(derivations("check", model, CLAIM), env=cold)

        (ours,) = best_times(check_a_new_model, rounds=3)
        yield Row("`check` of one claim on a new model", ours, PEER, peer, 6)

        (ours,) = command_times(check_notes(folder, 30), env=env, rounds=3)
        yield Row("`check --file` of 30 relations", ours, PEER, peer, 10)
        yield from new_models(folder, env)


def new_models(folder: Path, env: dict[str, str]) -> Iterator[Row]:
    commands = []
    for name, text in QUESTIONS.items():
        (model := folder / f"{name}.toml").write_text(text)
        commands += [python("-c", "import sympy"), derivations("show", model, "--no-cache")]
    jobs = (partial(run, command, env=env) for command in commands)
    both = best_times(*jobs, rounds=2, clock=children_time)
    peer, times = statistics.median(both[::2]), both[1::2]
    work = f"`show` of a new model, of {len(times)}"
    yield Row(f"{work}: the median", statistics.median(times), PEER, peer, 3)
    yield Row(f"{work}: the slowest", max(times), PEER, peer, 15)
