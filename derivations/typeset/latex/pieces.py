"""Pieces of LaTeX: brackets of the right size, fractions, and where a long line may break."""

import re

BREAK = "\N{ZERO WIDTH SPACE}"
SHORT = 12  # visible characters
LINE = 30  # about what fits a telephone's width
_PIECE = LINE * 2 // 3  # a formula is cut no finer, since each piece costs the browser time

_OPENS = re.compile(r"[([]|\\\{|\\l(?:[vV]ert|floor|ceil)")
_CLOSES = re.compile(r"[)\]]|\\\}|\\r(?:[vV]ert|floor|ceil)")
_SIGN = re.compile(r"\s*([-+=<>]|\\(cdot|times|sim|propto|approx|iff|[lgn]e|text)\b)")
_ENDS_CLAUSE = re.compile(r"(,|\\quad|\\text\{[^{}]*\})$")
_RELATION = re.compile(r"\s*(=|\\(sim|propto|approx|iff)\b)")
_SCRIPTS = re.compile(r"_\{[^{}]*(\{[^{}]*\}[^{}]*)*\}")
_BARE = re.compile(r"\s*(d[a-z\\]|\\mathbf\{[A-Za-z]|\\boldsymbol)")


def visible(latex: str) -> int:
    """Roughly how many characters a reader sees."""
    latex = re.sub(
        r"\\(left|right|[Bb]igg?[lr]|math\w\w+|text|frac|operatorname|hat|bar)", "", latex
    )
    latex = latex.replace(r"\quad", "xx")
    return len(re.sub(rf"\\,|[{{}}_^ {BREAK}]", "", re.sub(r"\\[A-Za-z]+", "x", latex)))


def tall(latex: str) -> bool:
    return bool(re.search(r"\\(frac|sum|prod|binom|begin)", latex))


def unbroken(latex: str) -> str:
    return latex.replace(BREAK, "")


def kept_together(latex: str) -> str:
    """A term breaks only if it would not fit a line."""
    return latex if visible(latex) > LINE else unbroken(latex)


def fraction(top: str, bottom: str) -> str:
    return unbroken(rf"\frac{{{top}}}{{{bottom}}}")


def bracketed(latex: str, left: str = "(", right: str = ")") -> str:
    """Brackets grow only around what is tall. Those around a long formula let it break."""
    long = BREAK in latex and visible(latex) > (LINE // 2 if "," in latex else LINE)
    if long and tall(latex):
        sizes = (r"\Biggl", r"\Biggr") if r"\begin" in latex else (r"\biggl", r"\biggr")
    elif tall(latex):
        sizes = r"\left", r"\right"
    else:
        sizes = (r"\bigl", r"\bigr") if "(" in latex and left == "(" else ("", "")
    space = " " * left[-1].isalpha()
    return f"{sizes[0]}{left}{space}{latex if long else unbroken(latex)}{sizes[1]}{right}"


def continued(left: str) -> str:
    """The start of a line that goes on from one that began with `left`, such as `L(θ) = `."""
    name, _, sign = unbroken(left).rstrip().rpartition(" ")
    return (rf"\phantom{{{name}}}" if visible(name) < SHORT else "{}") + f" {sign or '='} "


def members(latex: str) -> list[str]:
    """A chain a = b ≈ c cut before each later relation, and before a clause such as "if".

    Short ones stay together, as do a and b.
    """
    runs, depth = [""], 0
    for part in latex.split(BREAK):
        is_next = _RELATION.match(part) and _RELATION.search(_SCRIPTS.sub("", runs[-1]))
        if not depth and (is_next or runs[-1].rstrip().endswith(r"\quad")):
            runs.append("")
        runs[-1] += BREAK * bool(runs[-1]) + part
        depth += _opened(part)
    joined = runs[:1]
    for run in runs[1:]:
        if visible(joined[-1] + run) > _PIECE:
            joined[-1:] = joined[-1] + "{}", "{}" + run
        else:
            joined[-1] += BREAK + run
    return joined


def _opened(latex: str) -> int:
    return len(_OPENS.findall(latex)) - len(_CLOSES.findall(latex))


def pieces(latex: str, in_brackets: bool = False) -> list[str]:
    """A formula in parts that may stand on separate lines. A `{}` keeps the spacing at each cut.

    A cut between factors gets a times sign, which would be misread before a vector or a dt.
    """
    parts, depth = [""], 0
    for part in latex.split(BREAK):
        before = parts[-1].rstrip().removesuffix(r"\,").rstrip()
        is_product = not (_ENDS_CLAUSE.search(before) or _SIGN.match(part))
        is_tied = is_product and (_BARE.match(part) or (depth and visible(before) <= SHORT))
        may_cut = before and (in_brackets or not depth) and not is_tied
        if may_cut and visible(parts[-1] + part) > _PIECE:
            start = "" if before.endswith(",") else "{}"  # in a list, a minus is a sign
            parts[-1:] = parts[-1] + "{}", start + r"\times " * is_product
        parts[-1] += BREAK * bool(depth) + part
        depth += _opened(part)
    return parts
