"""A row of the benchmark table, and the ways to time one."""

import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass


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
