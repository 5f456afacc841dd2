"""A row of the benchmark table, and the ways to time one."""

import os
import resource
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit
from typing import Any

import psutil

from derivations.pipeline import end_workers

QUESTIONS: dict[str, str] = tomllib.loads(
    Path(__file__).with_name("questions.toml").read_text(encoding="utf-8")
)


@dataclass(frozen=True)
class Row:
    """`goal` is the largest allowed ratio of ours to theirs, or the smallest if more is better."""

    work: str
    ours: float
    peer: str
    theirs: float
    goal: float
    unit: str = "s"
    more_is_better: bool = False

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def holds(self) -> bool:
        return self.ratio >= self.goal if self.more_is_better else self.ratio <= self.goal


def measured(part: str) -> list[Row]:
    rows = list(import_module(f"benchmarks.{part}").rows())
    end_workers()  # or this process would wait minutes for idle workers
    return rows


def python(*arguments: object) -> list[str]:
    return [sys.executable, *map(str, arguments)]


def derivations(*arguments: object) -> list[str]:
    return python("-m", "derivations", *arguments)


def run(command: list[str], **options: Any) -> None:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr or done.stdout}")


def best_times(
    *jobs: Callable[[], object], rounds: int = 5, number: int = 1, clock: Any = time.perf_counter
) -> list[float]:
    """The least time of each job. They take turns, so a busy spell slows them alike."""
    # BLAS threads spin for a while after one job, and would be charged to the next.
    rest = partial(time.sleep, 0.25 * (clock is time.process_time))
    times = [[timeit(job, rest, clock, number) / number for job in jobs] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def children_time() -> float:
    """A clock of the processor time of the commands that have ended."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def command_times(*commands: list[str], rounds: int = 5, **options: Any) -> list[float]:
    return best_times(*(partial(run, command, **options) for command in commands), rounds=rounds)


def time_and_memory(command: list[str], **options: Any) -> tuple[float, float]:
    """Seconds, and the most megabytes that the command and its children held at once."""
    peak, start = 0, time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, command, **options)
        while not wait([running], timeout=0.05).done:
            with suppress(psutil.NoSuchProcess):
                family = psutil.Process().children(recursive=True)
                peak = max(peak, sum(process.memory_info().rss for process in family))
    running.result()
    return time.perf_counter() - start, peak / 1e6


@contextmanager
def scratch() -> Iterator[tuple[Path, dict[str, str]]]:
    """An empty folder, and an environment with an empty cache that keeps bytecode, as pip does."""
    usual = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    with TemporaryDirectory() as folder:
        yield Path(folder), usual | {"DERIVATIONS_CACHE": str(Path(folder, "cache"))}
