"""LaTeX to MathML at build time, and the Markdown extension that does it for `$` and `$$`."""

import re
from functools import lru_cache
from xml.etree.ElementTree import Element

from markdown import Extension, Markdown
from markdown.inlinepatterns import InlineProcessor
from markdown.preprocessors import Preprocessor
from math_core import LatexError, LatexToMathML

from derivations.errors import InputError
from derivations.render.numerals import as_latex
from derivations.render.tex import pieces, unbroken

PLACED = "<!--placed-->"  # starts a line of finished HTML

_CONVERTER = LatexToMathML(fancy_error=False)
# A price is not mathematics: the closing $ follows no space and comes before no digit.
_DOLLARS = (
    r"(?<!\\)\$(?:\$(?P<display>.+?)\$\$|(?P<inline>[^\s$](?:\\.|[^$\\])*?)(?<!\s)\$(?!\d)|\$)"
)


@lru_cache(maxsize=4096)
def mathml(latex: str, display: bool = False) -> str:
    try:
        source = as_latex(unbroken(latex))
        return _CONVERTER.convert_with_local_state(source, displaystyle=display)
    except LatexError as error:
        raise InputError(f"bad LaTeX in ${latex.strip()}$: {error}") from None


def inline(latex: str) -> str:
    """Mathematics within a sentence; a long formula breaks with the text."""
    return "".join(_unindexed(mathml(part)) for part in pieces(latex))


def block(latex: str) -> str:
    """A displayed formula, in parts that the browser sets on as many lines as it needs."""
    parts = (_unindexed(mathml(part)) for part in pieces(latex))
    content = "".join(part.replace("<math", '<math displaystyle="true"', 1) for part in parts)
    return f'<div class="formula wraps">{content}</div>'


def _unindexed(element: str) -> str:
    return element.replace("<math", "<math data-search-exclude", 1)


class MathExtension(Extension):
    """Typesets `$...$` and `$$...$$`. Bad LaTeX, or a `$$` that is never closed, is an error."""

    def extendMarkdown(self, md: Markdown) -> None:
        md.ESCAPED_CHARS.append("$")
        # After code spans, before backslash escapes.
        md.inlinePatterns.register(_Dollars(_DOLLARS, md), "dollars", 185)
        # After fenced code and MkDocs's search for anchors, before the slow parser of raw HTML.
        md.preprocessors.register(_Placed(md), "placed", 20.5)


class _Dollars(InlineProcessor):
    def handleMatch(  # type: ignore[override]
        self, found: re.Match[str], data: str
    ) -> tuple[Element | str, int, int]:
        if found["inline"]:
            html = inline(found["inline"])
        elif found["display"]:
            tag = "div" if data.strip() == found[0] else "span"
            content = _unindexed(mathml(found["display"], display=True))
            html = f'<{tag} class="formula">{content}</{tag}>'
        else:
            start = data[found.start() :][:60]
            raise InputError(f"a $$ is not closed before the paragraph ends: {start}")
        return self.md.htmlStash.store(html), found.start(), found.end()


class _Placed(Preprocessor):
    """Keeps generated HTML from Markdown, also where it is indented in a list or a solution."""

    def run(self, lines: list[str]) -> list[str]:
        kept = []
        for line in lines:
            indent, mark, html = line.partition(PLACED)
            if mark and not indent.strip():
                kept += ["", indent + self.md.htmlStash.store(html), ""]
            else:
                kept.append(line)
        return kept


def makeExtension(**options: object) -> MathExtension:
    return MathExtension(**options)
