"""The mathematics in a Markdown, LaTeX or plain file, with the line on which each piece begins."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from derivations.documents.macros import (
    blank,
    blanked,
    expanded,
    without_definitions,
    without_environments,
)
from derivations.documents.qualifiers import Narration, Qualifiers
from derivations.errors import InputError, located

MAX_BYTES = 500_000
WORD_REACH = 20  # characters from a formula, within which the next word of prose is sought
MARKDOWN = (".md", ".markdown", ".qmd", ".rmd")
SUFFIXES = (*MARKDOWN, ".tex", ".txt")

DISPLAYS = "(?:equation|align|alignat|flalign|eqnarray|gather|multline|displaymath|IEEEeqnarray)"
_IN_MARKDOWN = re.compile(
    r"\\\$|\$\d[\d,.]*[kM]?[;)]?\s+(?!log|ln|exp)[A-Za-z]{2}"  # prices
    r"|\$\$(?P<dollars>(?:(?!\$\$).)+)\$\$"
    r"|\\?\\\[(?P<square>(?:(?!\\\[\D).)+?)\\?\\\]|\\?\\\((?P<round>(?:(?!\\\().)+?)\\?\\\)"
    rf"|(?P<whole>\\begin\{{(?P<name>{DISPLAYS}\*?|aligned)\}}"
    r"(?:(?!\\begin\{(?P=name)\}).)+?\\end\{(?P=name)\})"
    r"|\$(?P<inline>(?:\\.|[^$\\\n]|\n(?![ \t]*(?:\n|\$\$)))+)\$(?!\d)",
    re.DOTALL,
)
_NOT_TYPESET = (
    r"(?s)\\begin\{(verbatim|lstlisting|minted|comment|tikzpicture)\*?\}.*?(?:\\end\{\1\*?\}|\Z)"
    r"|\\iffalse\b.*?(?:\\fi\b|\\else\b|\Z)|\\end\{document\}.*"
)
_LAYOUT = rf"\\(?:begin|end)\s*\{{(?!{DISPLAYS})[^{{}}]*\}}"  # lists and frames span paragraphs
_UNSEEN = r"(?sm)<!--.*?(?:-->|\Z)|<(script|pre|code)\b.*?(?:</\1>|\Z)|^ *(?:> ?)+|^:label:[^\n]*"
_SPAN = r"\$`([^`\n]+)`\$|(?<!`)(`++)(?:[^`\n]|\n(?!\n))+\2"  # GitHub's mathematics, or code
_CODE_DIRECTIVE = re.compile(r"\{\.?(?:code|r\b|python|julia|stan|bash|raw|ojs)|[^{]|$")
_STEP_LABEL = (
    r"(?m)^[ \t]*(?:\(?[a-z]\)|\(?\d+[.)]|\([ivx]+\)|[*•]|[A-Za-z][\w .'-]*:"
    r"|[A-Za-z]{2,}(?: [a-z]+)* [a-z]{4,},)(?=\s)"
)
_REMARK = r"(?m)(?:#|//|<-+ |←|(?<= )[(\[](?:[a-z]+ )+[a-z']+[)\]]\s*$(?<=[a-z]{3}[)\]])).*"


class Passage(NamedTuple):
    """A `plain` passage is not LaTeX, and may hold words. Prose stands `before` and `after`."""

    text: str
    line: int = 1
    display: bool = True
    plain: bool = False
    before: str = ""
    after: str = ""
    qualifiers: Qualifiers = Qualifiers()


def read_file(path: Path) -> list[Passage]:
    with located(path):
        if path.suffix.lower() not in SUFFIXES:
            raise InputError("a document is a .md, .tex or .txt file")
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(str(error.strerror)) from None
        if len(content) > MAX_BYTES:
            raise InputError(f"a document has at most {MAX_BYTES:,} bytes; split it")
        return passages(_decoded(content, path.suffix.lower()), path.suffix.lower())


def _decoded(content: bytes, suffix: str) -> str:
    """LaTeX spells its mathematics in ASCII, so an old encoding of its prose does no harm."""
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    try:
        return content.decode(encoding, "replace" if suffix == ".tex" else "strict")
    except UnicodeDecodeError:
        raise InputError("save the file as UTF-8") from None


def passages(text: str, suffix: str) -> list[Passage]:
    text = re.sub(r"\r\n?", "\n", text)
    if suffix == ".txt":
        return list(_in_plain(text))
    is_tex = suffix == ".tex"
    text = blanked(_NOT_TYPESET, _uncommented(text)) if is_tex else _without_code(text)
    text, macros = without_definitions(without_environments(text))
    for name, macro in macros.items():  # such as \beq, which must be seen to open a formula
        if not macro.arguments and re.fullmatch(r"\s*\\(?:(?:begin|end)\{.*|[][])\s*", macro.body):
            text = re.sub(re.escape(name) + "(?![A-Za-z])", macro.body.replace("\\", r"\\"), text)
    breaks = [found.start() for found in re.finditer("\n", text)]
    spans, narration = list(_in_latex(text) if is_tex else _in_markdown(text)), Narration()
    edges = [0, *(edge for span in spans for edge in span[:2]), len(text)]
    prose = pairwise(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    found = []
    for (start, end, display), around in zip(spans, prose, strict=True):
        line, formula = bisect(breaks, start - 1) + 1, text[start:end]
        with located(f"line {line}"):
            formula = expanded(formula if is_tex else _unescaped(formula), macros)
        display = display or formula.startswith(r"\displaystyle")
        beside, said = _words_beside(text, start, end), narration.leading_to(formula, *around)
        found.append(Passage(formula, line, display, False, *beside, said))
        for words in re.finditer(r"intertext *\{.*", formula):
            at = line + formula.count("\n", 0, words.start())
            found += [Passage(inner, at, False) for inner in words[0].split("$")[1::2]]
    return found


def _in_plain(text: str) -> Iterator[Passage]:
    """A line's own words qualify it, its label and remark included."""
    narration, steps = Narration(), blanked(_REMARK, blanked(_STEP_LABEL, text)).split("\n")
    for number, (step, whole) in enumerate(zip(steps, text.split("\n"), strict=True), 1):
        said = narration.leading_to("." * ("=" in step), whole, "")
        if step.strip():
            yield Passage(step, number, plain=True, qualifiers=said)


def _words_beside(text: str, start: int, end: int) -> tuple[str, str]:
    before = re.search(r"([A-Za-z]+):?\s+(?:\$|\\\()$", text[max(0, start - WORD_REACH) : start])
    after = re.match(r"(?:\$|\\\)),?\s*([A-Za-z]+)", text[end : end + WORD_REACH])
    return before[1].lower() if before else "", after[1].lower() if after else ""


def _uncommented(text: str) -> str:
    return re.sub(r"(\\.)|%.*", lambda found: found[1] or blank(found[0]), text)


def _in_latex(text: str) -> list[tuple[int, int, bool]]:
    from pylatexenc import latexwalker

    def spans(nodes: Iterable[Any]) -> Iterator[tuple[int, int, bool]]:
        for node in filter(None, nodes):
            if isinstance(node, latexwalker.LatexMathNode):
                edge = len(node.delimiters[0])
                yield node.pos + edge, node.pos + node.len - edge, node.displaytype == "display"
            elif re.fullmatch(rf"{DISPLAYS}\*?", getattr(node, "environmentname", "")):
                yield node.pos, node.pos + node.len, True
            else:
                yield from spans(getattr(getattr(node, "nodeargd", None), "argnlist", None) or ())
                yield from spans(getattr(node, "nodelist", None) or ())

    # No formula runs over an empty line, so a stray $ or brace costs only its own paragraph.
    flat, found = blanked(_LAYOUT, text), []
    try:
        for paragraph in re.finditer(r"(?:.+\n?)+", flat):
            if re.search(r"\$|\\[([]|\\begin", paragraph[0]):
                nodes, at = (
                    latexwalker.LatexWalker(paragraph[0]).get_latex_nodes()[0],
                    paragraph.start(),
                )
                found += [(at + start, at + end, display) for start, end, display in spans(nodes)]
        return found
    except (RecursionError, latexwalker.LatexWalkerError):
        raise InputError("its braces or environments are nested too deeply, or left open") from None


def _in_markdown(text: str) -> Iterator[tuple[int, int, bool]]:
    for found in _IN_MARKDOWN.finditer(text):
        if kind := found.lastgroup:
            before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
            is_display = kind not in ("inline", "round") and not before.strip()
            yield *found.span(kind), is_display or "\n" in found[kind].strip(" ")[:1]


def _without_code(text: str) -> str:
    """Code, comments and front matter are blanked, and a fence of mathematics becomes `$$`."""
    from markdown_it import MarkdownIt

    text = blanked(r"(?s)\A---\n.*?\n---\n", text)
    lines, dollars, is_admonition, place = text.split("\n"), 0, False, 0
    for block in MarkdownIt("commonmark").disable("inline").parse(text):
        if block.type not in ("fence", "code_block") or not block.map:
            continue
        start, end = block.map
        for line in lines[place:start]:
            dollars += line.count("$$")
            if line[:1].strip():
                is_admonition = line.startswith(("!!!", "???", "==="))
        place, info = start, block.info.strip()
        if info in ("math", "{math}"):
            lines[start] = lines[end - 1] = "$$"
        elif block.type == "fence" and not _CODE_DIRECTIVE.match(info):
            lines[start] = lines[end - 1] = ""
        elif block.type == "fence" or not (dollars % 2 or is_admonition or "$$" in block.content):
            lines[start:end] = [""] * (end - start)
    text = blanked(_UNSEEN, "\n".join(lines))
    prose = re.sub(_SPAN, lambda span: f"${span[1]}$" if span[1] else blank(span[0]), text)
    # A site that cannot typeset has all its formulas in code spans, for a script to find.
    return prose if "$" in prose else re.sub(r"`(\$[^`]+\$)`|`[^`]*`", _uncoded, text)


def _uncoded(span: re.Match[str]) -> str:
    return span[1] or blank(span[0])


def _unescaped(formula: str) -> str:
    """Some site generators need Markdown's own signs escaped within mathematics."""
    formula = re.sub(r"\\{3,4}(?=\s)", r"\\\\", re.sub(r"(?<!\\)\\([_*])", r"\1", formula))
    formula = formula.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return _uncommented(formula)
