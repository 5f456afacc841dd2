"""Results kept between runs.

An entry is found by a hash of everything that it was made from: the caller's key, this package's
source and the libraries' versions. So an entry is never out of date, only unused. Entries are
pickles, and therefore live in the user's own cache folder, where a cloned site cannot plant one.
"""

import hashlib
import io
import os
import pickle
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, TypeVar

from platformdirs import user_cache_path

T = TypeVar("T")
Key = tuple[str | bytes, ...]

PACKAGE = Path(__file__).parent
LIBRARIES = ("sympy", "mpmath", "numpy", "scipy", "matplotlib", "jinja2", "markdown", "math-core")
KEEP_UNUSED_SECONDS = 7 * 24 * 3600


def remember(key: Key, make: Callable[[], T], use: bool = True) -> T:
    """`make()`, or what it gave before. The key holds every input but this package's code."""
    if not use:
        return make()
    if (found := recall(key)) is None:
        store(key, found := make())
    return found


def recall(key: Key) -> Any:
    """What is stored under the key; None if there is nothing, or only a damaged entry."""
    try:
        checksum, _, content = _path(key).read_bytes().partition(b"\n")
    except OSError:
        return None
    return pickle.loads(content) if checksum.decode("latin-1") == _digest(content) else None


def store(key: Key, value: object) -> None:
    """Readers see the whole entry or none. Without a writable folder, runs are only slower."""
    path, content = _path(key), pickled(value)
    with suppress(OSError):
        if not path.parent.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _drop_unused_engines()
        with NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(_digest(content).encode() + b"\n" + content)
        os.replace(draft.name, path)


class _AsWritten(pickle.Pickler):
    """SymPy would work an expression out again on loading, and 2(a − 1) would become 2a − 2."""

    def reducer_override(self, value: Any) -> Any:
        sp = sys.modules.get("sympy")
        if sp and isinstance(value, sp.Add | sp.Mul | sp.Pow | sp.Function | sp.Rel):
            kind: Any = type(value)
            return partial(kind, evaluate=False), value.args
        return NotImplemented


def pickled(value: object) -> bytes:
    _AsWritten(content := io.BytesIO()).dump(value)
    return content.getvalue()


def folder() -> Path:
    return Path(os.environ.get("DERIVATIONS_CACHE") or user_cache_path("derivations"))


@cache
def engine() -> str:
    """A hash of the code that makes the entries."""
    files = sorted([*PACKAGE.rglob("*.py"), *(PACKAGE / "model").rglob("*.toml")])
    return _digest(sys.version, *map(version, LIBRARIES), *(file.read_bytes() for file in files))


def _path(key: Key) -> Path:
    return folder() / f"engine-{engine()}" / _digest(*key)


def _digest(*parts: str | bytes) -> str:
    encoded = (p if isinstance(p, bytes) else p.encode(errors="surrogatepass") for p in parts)
    return hashlib.sha256(b"".join(hashlib.sha256(p).digest() for p in encoded)).hexdigest()[:32]


def _drop_unused_engines() -> None:
    for other in folder().glob("engine-" + "[0-9a-f]" * 32):
        if other.stat().st_mtime < time.time() - KEEP_UNUSED_SECONDS:
            shutil.rmtree(other, ignore_errors=True)
