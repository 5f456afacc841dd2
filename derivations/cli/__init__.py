"""The `derivations` command. Each subcommand imports what it needs, so that `--help` is quick."""

import atexit
import gc
import os
import sys

from derivations.errors import InputError
from derivations.terminal import warn


def main() -> None:
    """Exit codes: 0 fine; 1 a formula or claim does not hold; 2 bad input; 3 undecided."""
    # SymPy makes many objects and little garbage, so seldom collecting makes the start quicker.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # idle threads sleep, and do not spin
    from derivations.cli.commands import app

    for stream in (sys.stdout, sys.stderr):
        # A file or pipe would get the system's code page, which may have no Greek.
        encoding = stream.encoding if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="derivations")
    except Exception as error:
        if os.environ.get("DERIVATIONS_DEBUG"):
            raise
        code, message = _explained(error)
        warn([message])
        sys.exit(code)


def _explained(error: Exception) -> tuple[int, str]:
    from derivations.pipeline import VerificationError

    match error:
        case InputError():
            return 2, str(error)
        case OSError(filename=str(name)):
            return 2, f"{name}: {error.strerror}"
        case OSError():
            return 2, str(error)
        case VerificationError():
            return 1, str(error)
    return 3, (
        f"internal error, so nothing is decided ({type(error).__name__}: {error}). "
        "Run again with DERIVATIONS_DEBUG=1 for the traceback to report."
    )
