"""Our heaviest page beside the same page typeset in the browser, and a slider's frame."""

import re
import statistics
from collections.abc import Iterator
from html import escape
from pathlib import Path
from unittest import mock

from playwright.sync_api import Browser

from benchmarks.browser import chromium, served, weight_of
from benchmarks.measure import Row, run, scratch
from derivations import pipeline, publish
from derivations.render import mathml
from derivations.render.model_page import model_page
from derivations.render.numerals import as_latex
from derivations.render.tex import unbroken

ROUNDS = 5
MATH = re.compile(r"<math\b.*?</math>", re.S)

# name -> (npm package, goal, what goes in the page's head, a promise of the typesetting)
PEERS = {
    "KaTeX": (
        "katex@0.16",
        1 / 2,
        '<link rel="stylesheet" href="/node_modules/katex/dist/katex.min.css">'
        '<script defer src="/node_modules/katex/dist/katex.min.js"></script>'
        '<script defer src="/node_modules/katex/dist/contrib/auto-render.min.js"></script>',
        "renderMathInElement(document.body)",
    ),
    "MathJax 3": (
        "mathjax@3",
        1 / 4,
        '<script defer src="/node_modules/mathjax/es5/tex-chtml.js"></script>',
        "MathJax.startup.promise",
    ),
}

# The page is complete once it is typeset, laid out, has its fonts, and has been painted.
TIMER = """<script>window.complete = new Promise((done) => {
  addEventListener("DOMContentLoaded", async () => {
    await %s;
    document.body.offsetHeight;
    await document.fonts.ready;
    requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000)));
  });
})</script>"""

# Script, style and layout of each move of the first two sliders, in milliseconds.
FRAMES = """(figure) => [...figure.querySelectorAll("[type=range]")].slice(0, 2).flatMap((range) =>
  Array.from({ length: 10 }, (_, step) => {
    const start = performance.now();
    range.value = (step * range.max) / 9;
    range.dispatchEvent(new Event("input"));
    figure.offsetHeight;
    return performance.now() - start;
  }))"""


def rows() -> Iterator[Row]:
    with scratch() as (folder, _), chromium() as browser:
        site = publish.build(folder / "site")
        pages = {file.parent.name: file.read_text("utf-8") for file in site.glob("models/*/*.html")}
        models = {path.stem: path for path in pipeline.catalogue()}
        name = max(models, key=lambda name: pages[name].count("<m"))
        html, unset = pages[name], _with_latex(pages[name], models[name])
        run(["npm", "install", "--silent", "--prefix", str(site), *(p[0] for p in PEERS.values())])
        with served(site) as address:

            def seconds(page: str, head: str = "", typeset: str = "0") -> float:
                timed = page.replace("</head>", f"{head}{TIMER % typeset}</head>")
                (site / "models" / name / "timed.html").write_text(timed, "utf-8")
                return min(
                    _load(browser, f"{address}models/{name}/timed.html") for _ in range(ROUNDS)
                )

            ours, work = (
                seconds(html),
                f"Page complete ({name}, {len(MATH.findall(html))} formulas)",
            )
            for peer, (_, goal, head, typeset) in PEERS.items():
                yield Row(
                    work, ours, f"the same page with {peer}", seconds(unset, head, typeset), goal
                )
            live = [f"{address}models/{key}/" for key in models if "data-live" in pages[key]]
            yield Row(
                "Slider frame, slowest model",
                _slowest_frame(browser, live),
                "one frame",
                16,
                1,
                "ms",
            )
            weight = weight_of(browser.new_page(), f"{address}models/{name}/") / 1000
            yield Row("Page and assets, gzipped, fonts aside", weight, "the budget", 400, 1, "kB")


def _with_latex(html: str, model: Path) -> str:
    """The page with each formula's source in place of its MathML."""
    with mock.patch.object(mathml, "mathml", wraps=mathml.mathml) as typeset:
        markdown = model_page(model).markdown
    sources = [(call.args[0], call.kwargs.get("display", False)) for call in typeset.call_args_list]
    sources += [(latex, False) for latex in re.findall(r"\$([^$\n]+)\$", markdown)]
    by_content = {_content(mathml.mathml(*source)): source[0] for source in sources}

    def source(found: re.Match[str]) -> str:
        style = r"\displaystyle " * ("display" in found[0].partition(">")[0])
        return rf"\({style}{escape(as_latex(unbroken(by_content[_content(found[0])])))}\)"

    return MATH.sub(source, html)


def _content(element: str) -> str:
    """Its characters and fractions, which the page's finishing touches leave alone."""
    return re.sub(r"<(?!mfrac|msub)[^>]*>", "", element)


def _load(browser: Browser, url: str) -> float:
    """With nothing cached, as on a first visit."""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(url)
        seconds = page.evaluate("window.complete")
        assert r"\(" not in page.inner_text("article"), "some mathematics was not typeset"
        return seconds


def _slowest_frame(browser: Browser, urls: list[str]) -> float:
    medians = []
    with browser.new_context() as context:
        page = context.new_page()
        for url in urls:
            page.goto(url)
            page.locator(".controls").wait_for()
            medians.append(statistics.median(page.locator("[data-live]").evaluate(FRAMES)))
    return max(medians)
