"""From a model's name or file to its verified derivation, through the cache.

SymPy is imported only when there is work to do, so that cached commands start quickly.
"""

from __future__ import annotations

import gc
import pickle
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from derivations import cache as store
from derivations.errors import InputError, located, suggestion
from derivations.model.schema import read_keys, read_text

if TYPE_CHECKING:
    from derivations.model.model import Model
    from derivations.verify.verified import Verified

T = TypeVar("T")
U = TypeVar("U")

CATALOGUE = Path(__file__).with_name("catalog")


class VerificationError(Exception):
    """A formula of a catalogue model does not hold, or was not derived in time."""


def catalogue() -> list[Path]:
    return model_files(CATALOGUE)


def model_files(folder: Path) -> list[Path]:
    """Without the hidden files that macOS and editors leave beside them."""
    return sorted(folder.glob("[!.]*.toml"))


def find(model: str | Path) -> Path:
    """The file of a model that is given by its path or by its name in the catalogue."""
    if (path := Path(model)).is_file():
        return path
    names = {file.stem: file for file in catalogue()}
    if str(model) in names:
        return names[str(model)]
    hint = suggestion(str(model), [*names, *map(str, model_files(path.parent))])
    raise InputError(
        f"{model}: no such model file or catalogue name{hint or '; see `derivations list`'}"
    )


def key_of(path: Path) -> tuple[str, str]:
    """What a model's verified derivation depends on, beside the engine."""
    return str(path), read_text(path)


def statement(key: tuple[str, str]) -> Model:
    """The model is read from its key, so that an edit in between cannot part the two."""
    from derivations.model.build import parse_model

    path, text = Path(key[0]), key[1]
    return parse_model(text, path.stem, str(path), path.parent)


def verified(model: str | Path, cache: bool = True, ask: Sequence[str] | None = ()) -> Verified:
    """The whole derivation, or what the targets in `ask` need. None is the file's own `ask`."""
    key = key_of(find(model))
    with located(key[0]):
        texts = read_keys(key[1]).ask if ask is None else ask
    return answering(key, partial(statement, key), texts, cache)


def answering(
    key: store.Key, read: Callable[[], Model], ask: Sequence[str], cache: bool = True
) -> Verified:
    def work() -> Verified:
        from derivations.model.questions import asking

        model = read()
        return derive_and_verify(asking(model, list(ask), f"{model.source}: ask"))

    return store.remember((*key, *ask), work, cache)


def verified_all(models: Iterable[str | Path], cache: bool = True) -> list[Verified]:
    """In the order given. Those that are not in the cache are spread over all cores."""
    paths = [find(model) for model in models]
    found = {path: store.recall(key_of(path)) for path in paths if cache}
    missing = [path for path in paths if found.get(path) is None]
    made = in_parallel(partial(verified, cache=cache), missing, "Deriving and verifying")
    found.update(zip(missing, made, strict=True))
    return [found[path] for path in paths]


def derive_and_verify(model: Model) -> Verified:
    """A user's model keeps whatever passed; a catalogue model must pass in full."""
    from derivations.symbolic.derive import derive
    from derivations.verify.audit import verify
    from derivations.verify.guards import check_density

    with located(model.source):
        check_density(model)
        result = verify(derive(model))
    in_catalogue = Path(model.source).resolve().parent == CATALOGUE.resolve()
    if in_catalogue and (faults := shortfalls(result)):
        raise VerificationError("\n".join(faults))
    return result


def shortfalls(result: Verified) -> list[str]:
    """A sentence for each formula that was withheld, and for a derivation that stopped early."""
    faults, derivation = [str(failure) for failure in result.failures], result.derivation
    if derivation.timed_out or derivation.crashed:
        cause = "ran out of time" if derivation.timed_out else f"failed ({derivation.crashed})"
        faults.append(f"{result.model.source}: the algebra {cause}; the rest is found numerically")
    return faults


def in_parallel(job: Callable[[T], U], items: Sequence[T], label: str) -> list[U]:
    """`map` on all cores, with a progress bar on standard error if that is a terminal."""
    if len(items) < 2:
        return [job(item) for item in items]
    from joblib import Parallel, delayed
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    calls = (delayed(_pickled_result)(job, item, gc.get_threshold()) for item in items)
    results = map(pickle.loads, Parallel(n_jobs=-1, batch_size=1, return_as="generator")(calls))
    quiet = not console.is_terminal
    return list(track(results, label, len(items), console=console, transient=True, disable=quiet))


def end_workers() -> None:
    """They are kept warm for the next `in_parallel`, and hold some 250 MB each."""
    if loky := sys.modules.get("joblib.externals.loky"):
        loky.get_reusable_executor(reuse=True).shutdown()


def _pickled_result(job: Callable[[T], object], item: T, thresholds: tuple[int, ...]) -> bytes:
    """In a worker, which collects garbage as seldom as its parent does, and after each job."""
    gc.set_threshold(*thresholds)
    result = store.pickled(job(item))
    gc.collect(1)
    return result
