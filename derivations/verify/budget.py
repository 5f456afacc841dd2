"""A limit on numeric work, so that one slow quantity cannot hold up a command."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import TypeVar

from derivations.numeric.outcomes import Inconclusive

T = TypeVar("T")

HEAD_START_SECONDS = 2.0
SECONDS_EACH = 0.25  # about five times what the slowest quantity in the catalogue takes
TOTAL_SECONDS = 30.0


class Budget:
    """Processor time, by kind of target, over a run of samples."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._calls: Counter[str] = Counter()

    def spend(self, kind: str, find: Callable[[], T]) -> T:
        allowed = HEAD_START_SECONDS + SECONDS_EACH * self._calls[kind]
        if self._seconds[kind] > allowed or sum(self._seconds.values()) > TOTAL_SECONDS:
            raise Inconclusive("the numeric work takes too long")
        start = time.process_time()
        try:
            return find()
        finally:
            self._seconds[kind] += time.process_time() - start
            self._calls[kind] += 1
