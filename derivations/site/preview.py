"""What keeps MkDocs's server from going stale, hanging or stranding the browser."""

import logging
import sys
from collections.abc import Mapping
from logging.handlers import BufferingHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

from mkdocs.livereload import LiveReloadServer

from derivations import pipeline
from derivations.site.records import fingerprint
from derivations.typeset.templating import fill

POLL_SECONDS = 0.3
RETRY = b'<meta http-equiv="refresh" content="2"></head>'  # MkDocs never reloads a missing page

log = logging.getLogger("mkdocs")


class Preview:
    """`sources` has the fingerprint that each file had when a page read it, or tried to."""

    def __init__(self) -> None:
        self.models = Path()
        self.sources: Mapping[Path, str] = {}
        self.stopped = Event()

    def attach(self, server: LiveReloadServer) -> None:
        build, missing = server.builder, server.error_handler

        def rebuild() -> None:
            pages, errors = list(Path(server.root).rglob("*.html")), BufferingHandler(sys.maxsize)
            errors.setLevel(logging.ERROR)
            log.addHandler(errors)
            try:
                build()
            except Exception as error:
                log.error(error)
                lines = "\n".join(record.getMessage() for record in errors.buffer).splitlines()
                for page in pages:
                    page.parent.mkdir(parents=True, exist_ok=True)
                    page.write_text(fill("stopped.html", lines=lines), "utf-8")
            finally:
                log.removeHandler(errors)

        server.builder = rebuild
        server.error_handler = lambda code: (missing(code) or b"</head>").replace(b"</head>", RETRY)
        self.signal = TemporaryDirectory()
        server.watch(self.signal.name)
        self.thread = Thread(target=self._follow, args=[server], daemon=True)
        self.thread.start()

    def close(self) -> None:
        self.stopped.set()
        if hasattr(self, "thread"):
            self.thread.join()
            self.signal.cleanup()

    def _follow(self, server: LiveReloadServer) -> None:
        """MkDocs cannot watch a missing file, and loses one that is deleted in being saved."""
        seen: dict[Path, object] = {}
        while not self.stopped.wait(POLL_SECONDS):
            sources = dict.fromkeys(pipeline.model_files(self.models), "") | dict(self.sources)
            now = {path: _stamp(path) for path in sources}
            is_stale = any(now[p] != seen.get(p) and fingerprint(p) != sources[p] for p in sources)
            if _watch_again(server) or is_stale:
                Path(self.signal.name, "changed").touch()
            seen = now


def _watch_again(server: LiveReloadServer) -> bool:
    """Whether a lost path is back, as docs/ or mkdocs.yml is after a change of branch."""
    watchers = list(server.observer.emitters) if server.observer.is_alive() else []
    back = [
        w.watch.path for w in watchers if w.stopped_event.is_set() and Path(w.watch.path).exists()
    ]
    for path in back:
        server.unwatch(path)
        server.watch(path)
    return bool(back)


def _stamp(path: Path) -> object:
    try:
        return (status := path.stat()).st_mtime_ns, status.st_size
    except OSError as error:
        return error.errno
