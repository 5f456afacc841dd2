"""What the numeric side answers with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from derivations.model.sample import Array

# Values of the unknowns. A number is a float, a vector has shape (size, 1), a matrix is square.
# A batch of points puts its own axes in front of those.
Point = Mapping[str, Any]
Function = Callable[[Point], Array]  # one value for each point of a batch
Status = Literal["unique", "several", "interval", "unbounded", "none"]


class Inconclusive(Exception):
    """No number can be vouched for. The message says why."""


@dataclass(frozen=True)
class Optimum:
    """Where an objective is largest.

    `points` are the maximisers (unique, several), the two ends of a plateau (interval), the one
    point at which the objective grows without limit if there is just one (unbounded), or nothing.
    """

    status: Status
    points: tuple[Point, ...]
    value: float  # the supremum of the objective, a log
    reason: str = ""  # a sentence for a student; empty for a unique, smooth, inner maximum
    on_boundary: bool = False  # of an unknown's range, or of where the likelihood is positive
    at_kink: bool = False
    limit: Point | None = None  # where the supremum is approached; entries may be infinite
