"""Jinja for HTML, Markdown, LaTeX and plain text. Whatever a template prints stays text.

The delimiters are << >>, <% %> and <# #>, since Jinja's own would swallow LaTeX's braces.
"""

import re
import textwrap
from collections.abc import Callable
from functools import cache, partial
from pathlib import PurePath
from typing import Any

from jinja2 import FileSystemLoader, StrictUndefined, Undefined
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup, escape

from derivations.errors import InputError
from derivations.typeset import mathml
from derivations.typeset.bundled import TEMPLATES
from derivations.typeset.latex.pieces import BREAK, LINE, visible
from derivations.typeset.numerals import numeral
from derivations.typeset.plain import plain
from derivations.typeset.words import Math, Words, words

_CONTROLS = re.compile(r"[\x00-\x20\x7f-\x9f\u2028\u2029]+")
# Inline markup, what opens a block, and the doubled signs and :names: of common extensions.
_MARKDOWN_SIGNS = re.compile(
    r"""[\\`*_{}\[\]<>#|$&!~^"@]|^ ?[-+=:?/]|(?<=\d)\.(?= )|[=+](?=[=+])|:(?=\S)"""
)
_LONG_WORD = re.compile(r"\S{25,}")
_LATEX_SIGNS = {
    BREAK: r"\allowbreak{}",
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
}


def one_line(text: str) -> str:
    """Also keeps a terminal's control codes out."""
    return _CONTROLS.sub(" ", text)


def markdown_text(text: str) -> str:
    """Character references mean the same to Markdown, to HTML and to Jinja: a character."""
    return _MARKDOWN_SIGNS.sub(lambda sign: f"&#{ord(sign[0])};", text)


def _markdown_math(latex: str) -> str:
    return f"${latex.strip()}$"


def _latex_text(text: str) -> str:
    """A word too long for a line, such as an address, may break."""
    text = _LONG_WORD.sub(lambda word: BREAK.join(textwrap.wrap(word[0], 10)), text)
    return "".join(_LATEX_SIGNS.get(character, character) for character in text)


def _latex_math(latex: str) -> str:
    """The sheet's `\\fit` shrinks a long piece that cannot break, if it has to."""
    style = r"\displaystyle " * latex.startswith(r"\displaystyle")
    parts = (
        rf"\fit{{${style}{{}}{part}{{}}$}}" if visible(part) > LINE else part
        for part in latex.split(BREAK)
    )
    return "$" + style + r"\allowbreak ".join(parts).removeprefix(style) + "$"


def _wrapped(value: object, indent: int = 0) -> Markup:
    margin = " " * indent
    return Markup(
        textwrap.fill(printed(value, ".txt"), 100, initial_indent=margin, subsequent_indent=margin)
    )


Format = tuple[Callable[[str], str], Callable[[str], str]]  # for text, and for mathematics
_FORMATS: dict[str, Format] = {
    ".html": (escape, mathml.inline),
    ".md": (markdown_text, _markdown_math),
    ".tex": (_latex_text, _latex_math),
    ".txt": (str, plain),
}


def printed(value: object, suffix: str) -> str:
    """A value in the format of files with that suffix."""
    if hasattr(value, "__html__") and not isinstance(value, Undefined):
        return value.__html__()
    if value is None:
        raise InputError("this has no value")
    if isinstance(value, float | int) and not isinstance(value, bool):
        return str(value) if isinstance(value, int) else numeral(value)
    if isinstance(value, list | tuple):
        items = [printed(item, suffix) for item in value]
        fits_a_line = len(items) == 2 or len(", ".join(items)) <= LINE
        return "[" + (",\xa0" if fits_a_line else ", ").join(items) + "]"
    text, math = _FORMATS[suffix]
    parts = words(value).parts if isinstance(value, Words | Math) else (str(value),)
    written = "".join(text(one_line(p)) if isinstance(p, str) else math(p.latex) for p in parts)
    return mathml.with_stops(written) if suffix == ".html" else written


def environment(
    suffix: str, kind: type[SandboxedEnvironment] = SandboxedEnvironment
) -> SandboxedEnvironment:
    return kind(
        variable_start_string="<<",
        variable_end_string=">>",
        block_start_string="<%",
        block_end_string="%>",
        comment_start_string="<#",
        comment_end_string="#>",
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=partial(printed, suffix=suffix),
    )


@cache
def _ours(suffix: str) -> SandboxedEnvironment:
    ours = environment(suffix)
    ours.loader = FileSystemLoader(TEMPLATES)
    ours.globals |= {"placed": placed}
    ours.filters |= {
        "block": lambda math: Markup(mathml.block(math.latex)),
        "displayed": lambda math: Math(rf"\displaystyle {math.latex}"),
        "wrapped": _wrapped,
        "attribute": lambda text: Markup(str(escape(text)).replace("\n", "&#10;")),
    }
    return ours


def fill(template: str, /, **context: Any) -> str:
    return _ours(PurePath(template).suffix).get_template(template).render(context)


def placed(template: str, /, **context: Any) -> Markup:
    """An HTML template as one line of Markdown, with no {{ for another plugin's Jinja to run."""
    line = re.sub(r"\s*\n\s*", "", fill(template, **context))
    return raw(re.sub("{(?=[{%#])", "&#123;", line))


def raw(html: str) -> Markup:
    return Markup(mathml.PLACED + html)
