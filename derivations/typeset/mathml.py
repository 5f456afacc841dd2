"""LaTeX to MathML at build time."""

import re
from functools import lru_cache

from math_core import LatexError, LatexToMathML

from derivations.errors import InputError
from derivations.typeset.latex.pieces import LINE, members, pieces, unbroken, visible
from derivations.typeset.numerals import as_latex

PLACED = "<!--placed-->"  # starts a line of finished HTML

_CONVERTER = LatexToMathML(fancy_error=False)
_MAY_BREAK = "<wbr>"  # to Firefox, formulas side by side are one word
STOPS = "[.,;:?](?![^ \\n])"
_PRIMED_ENTRY = r"<msubsup>(<mi>.</mi>)(<m[in]>.</m[in]>)<mo>′</mo></msubsup>"
_PRIMED_POWER = r"(<msup>|<msubsup>)(<mi>.</mi>)(<m[in]>.</m[in]>|)<mrow><mo>′</mo>"


@lru_cache(maxsize=4096)
def mathml(latex: str, display: bool = False) -> str:
    try:
        source = as_latex(unbroken(latex))
        return _CONVERTER.convert_with_local_state(source, displaystyle=display)
    except LatexError as error:
        raise InputError(f"bad LaTeX in ${latex.strip()}$: {error}") from None


def inline(latex: str) -> str:
    """Mathematics within a sentence; a long formula breaks with the text."""
    return _in_pieces(latex, display=False)


def with_stops(html: str) -> str:
    """Punctuation goes inside the formula before it, or it might start a line."""
    return re.sub(rf"(</math>(?:</span>)?)({STOPS})", r"<mtext>\2</mtext>\1", html)


def block(latex: str) -> str:
    """A displayed formula, in parts that the browser sets on as many lines as it needs."""
    content = _in_pieces(latex, display=True).replace('display="block"', 'displaystyle="true"')
    return f'<div class="formula wraps">{content}</div>'


def _in_pieces(latex: str, display: bool) -> str:
    """The eye gets the pieces, and a screen reader the whole. The style sheet parts a member of a
    chain only if no line has room for it, and a long bracket only on a wide page."""
    whole = for_a_page(mathml(latex, display))

    def seen(part: str) -> str:
        return for_a_page(mathml(part, display)).replace(">", ' aria-hidden="true">', 1)

    def inside(part: str) -> list[str]:
        return pieces(part, in_brackets=True) if visible(part) > LINE else [part]

    chain = [list(map(inside, pieces(m))) for m in (members(latex) if display else [latex])]
    if sum(len(run) for runs in chain for run in runs) == 1:
        return whole
    first, *later = ([_held("bracket", list(map(seen, run))) for run in runs] for runs in chain)
    shown = [*first, *(_held("member", runs) for runs in later)]
    return f'<span class="whole">{whole}</span>' + _MAY_BREAK.join(shown)


def _held(kind: str, parts: list[str]) -> str:
    return f'<span class="{kind}">{_MAY_BREAK.join(parts)}</span>' if parts[1:] else parts[0]


def for_a_page(element: str) -> str:
    """Kept out of the search index. A prime is drawn raised already, so it is no superscript."""
    element = re.sub(
        "<msup>(<mi>.</mi>)<mo>([′″])</mo></msup>", r"<mrow>\1<mi>\2</mi></mrow>", element
    )
    element = re.sub(_PRIMED_ENTRY, r"<msub><mrow>\1<mi>′</mi></mrow>\2</msub>", element)
    element = re.sub(_PRIMED_POWER, r"\1<mrow>\2<mi>′</mi></mrow>\3<mrow>", element)
    # Chromium sets a bar so low that it merges with the letter, and x̄ reads as x.
    element = element.replace(">¯</mo>", ' style="padding-bottom:.13em">¯</mo>')
    return element.replace("<math", "<math data-search-exclude", 1)
