"""Writing to the terminal."""

import json
import sys
from collections.abc import Iterable, Sequence


def json_text(value: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        print(f"derivations: {message}", file=sys.stderr)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Rows of equal length, set in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
