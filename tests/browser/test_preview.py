"""An author edits, and the open page follows. Nothing here reloads it."""

import socket
from contextlib import suppress
from threading import Event, Thread

import pytest
from mkdocs.livereload import LiveReloadServer
from openpyxl import Workbook
from playwright.sync_api import Error, expect

from derivations import pipeline
from derivations.site import publish

START = '<% set m = model("waiting") %>\n'
RATE = f"{START}Rate << m.example().mle.lambda >>."
MISTAKES = {
    "figure(m)": "figure: fit must be a fit, such as m.example(), not a model",
    "m.fit(file='a.csv', columns='hours')": "fit: columns must be a mapping",
    "m.steps(['mle'])": "steps: each of the parts must be text in quotes, not a list",
    "m.statement": "statement is not called; write statement(...)",
}
PATIENCE = 120_000  # milliseconds


def edit(path, old, new):
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def save(path, waits):
    book = Workbook()
    for cell in ("x", *waits):
        book.active.append([cell])
    path.parent.mkdir(exist_ok=True)
    book.save(path)


@pytest.fixture
def preview(tmp_path, monkeypatch):
    """The starter, whose example is in a file that does not exist yet."""
    publish.new(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pipeline, "in_parallel", lambda job, items, label: list(map(job, items)))
    typed = "data = { x = [4, 11, 2, 7, 16] }"
    edit(tmp_path / "models/waiting.toml", typed, 'file = "../data/lab.xlsx"')
    (tmp_path / "docs/index.md").write_text(RATE, "utf-8")
    servers, listening, activate = [], Event(), LiveReloadServer.server_activate

    def announced(server):
        activate(server)
        servers.append(server)
        listening.set()

    monkeypatch.setattr(LiveReloadServer, "server_activate", announced)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    (thread := Thread(target=publish.serve, args=[address], daemon=True)).start()
    assert listening.wait(PATIENCE / 1000)
    yield f"http://{address}/", servers[0]
    servers[0].shutdown()
    thread.join(PATIENCE / 1000)


def test_the_open_page_shows_each_fault_and_recovers(preview, page, tmp_path):
    def shows(text):
        expect(page.locator("body")).to_contain_text(text, timeout=PATIENCE)

    def visit(address):
        """One edit may cause two builds, and the second one's reload cuts a visit short."""
        with suppress(Error):
            page.goto(address)
        if page.url != address:
            page.goto(address)

    preview, server = preview
    model, home = tmp_path / "models/waiting.toml", tmp_path / "docs/index.md"
    page.goto(preview)
    shows("index.md, line 2")
    shows("lab.xlsx")
    for waits, rate in ([1, 3], "Rate 0.5."), ([4, 4], "Rate 0.25."):
        save(tmp_path / "data/lab.xlsx", waits)
        shows(rate)
    for call, message in MISTAKES.items():
        home.write_text(f"{START}\n<< {call} >>", "utf-8")
        shows(f"index.md, line 3: {message}")
        assert "Rate" not in page.inner_text("article")
    home.write_text("Café", "latin-1")
    shows("index.md, line 1: a page must be saved as UTF-8")
    home.write_text(f"{START}Own << m.fit(file='own.csv', a=1, b=1).mle.lambda >>.", "utf-8")
    shows("own.csv")
    (tmp_path / "own.csv").write_text("x\n5\n-1\n")
    shows("row 3, column x: -1 is outside")
    edit(tmp_path / "own.csv", "-1", "15")
    shows("Own 0.1.")

    home.parent.rename(tmp_path / "away")  # as on a change of branch
    for watcher in server.observer.emitters:
        if watcher.watch.path == str(home.parent):
            watcher.join(PATIENCE / 1000)  # until MkDocs has lost it
    (tmp_path / "away/index.md").write_text("Back", "utf-8")
    (tmp_path / "away").rename(home.parent)
    shows("Back")

    visit(preview + "models/waiting/")
    edit(model, "-lambda * x", "-lamda * x")
    shows("did you mean lambda")
    visit(preview + "models/conjugate-priors/")  # which has no other model to list
    shows("did you mean lambda")
    edit(tmp_path / "mkdocs.yml", "- search", "- serch")
    shows('"serch" plugin is not installed')
    edit(model, "-lamda * x", "-lambda * x")
    edit(tmp_path / "mkdocs.yml", "- serch", "- search")
    shows("Waiting times")
    visit("about:blank")
