"""One build of the site, served on localhost to the Chromium on PATH."""

import os
import shutil
from pathlib import Path

import pytest

from benchmarks.browser import chromium, served

# Setting the mathematics is most of the cost of opening a page, and test_every_page.py does that.
NO_MATHEMATICS = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("math { display: none !important }");
  document.adoptedStyleSheets = [sheet];
}"""


@pytest.fixture(scope="session")
def lacking():
    """Called with the name of a browser that is not installed."""
    stop = pytest.fail if os.environ.get("DERIVATIONS_REQUIRE_BROWSER") else pytest.skip
    return lambda name: stop(f"the browser tests need {name}")


@pytest.fixture(scope="module")
def browser(lacking):
    if not shutil.which("chromium"):
        lacking("chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    if built := os.environ.get("DERIVATIONS_SITE"):
        return Path(built)
    from derivations.site.publish import build

    return build(tmp_path_factory.mktemp("browser") / "site")


@pytest.fixture(scope="session")
def address(site):
    with served(site) as address:
        yield address


@pytest.fixture(scope="session")
def pages(site):
    """Each page's path below the address, with its HTML."""
    files = sorted(site.rglob("index.html"))
    paths = (file.relative_to(site).as_posix().removesuffix("index.html") for file in files)
    return {path: file.read_text("utf-8") for path, file in zip(paths, files, strict=True)}


@pytest.fixture(scope="module")
def tab(browser):
    """A new tab costs more than most tests, so a module's tests share one."""
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(reduced_motion="reduce", permissions=permissions) as context:
        yield context.new_page()


@pytest.fixture
def page(tab):
    """Any script error fails the test."""
    errors = []

    def note(error):
        errors.append(f"{tab.url}: {error}")

    tab.on("pageerror", note)
    yield tab
    tab.remove_listener("pageerror", note)
    tab.unroute_all()
    tab.emulate_media(color_scheme="light")
    assert not errors, "\n".join(errors)


@pytest.fixture(scope="module")
def without_mathematics(tab):
    tab.add_init_script(NO_MATHEMATICS)
