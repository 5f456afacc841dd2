"""Text to one spelling: Unicode's scripts and fonts as in LaTeX, and no mere layout."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import groupby

_SMALL_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega varepsilon vartheta varphi ell"
)
GREEK = frozenset(f"{_SMALL_GREEK} Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega".split())
_NESTING = 5  # braces within braces that a pattern sees through
BRACED = r"\{(?:[^{}]|" * _NESTING + r"\{[^{}]*\}" + r")*\}" * _NESTING
_SIZE = r"\\(?:[Bb]igg?[lrm]?|left|right|middle|mleft|mright)(?![A-Za-z])\s*"
_REWRITES = [
    (
        r"\\left\s*\\\{\s*\\begin\{array\}\{[^{}]*\}(.*?)\\end\{array\}",
        r"\\begin{cases}\1\\end{cases}",
    ),
    (rf"\\(?:under|over)brace\s*({BRACED})\s*[_^]\s*(?:{BRACED}|\\text{BRACED})", r"\1"),
    (r"\\(?:overset|stackrel)\s*\{\s*\\wedge\s*\}", r"\\hat"),
    (r"(?i)\bi\.?i\.?d\.? +(?=[A-Z])", ""),
    (rf"\\underset\s*({BRACED})\s*({BRACED})", lambda found: f" {found[2][1:-1]}_{found[1]} "),
    (rf"\\(?:label|tag\*?|(?:text)?color|[hv]?phantom|hspace\*?)\s*{BRACED}", " "),
    (r"\\(?:left|[Bb]igg?l)\s*(\||\\vert\b)", r"\\lvert "),
    (r"\\(?:right|[Bb]igg?r)\s*(\||\\vert\b)", r"\\rvert "),
    (rf"{_SIZE}\.?", ""),
    (
        r"\\(?:(?:display|text|script)style|(?:no)?limits|nonumber|notag|allowbreak|boxed|mathop)(?![A-Za-z])",
        "",
    ),
    (r"\\\\(?:\[[^]]*\])?", "\N{RETURN SYMBOL}"),
    (r"\\prime(?![A-Za-z])\s*|[′’]", "'"),
    (r"\^\s*\{\s*('+)\s*([^{}]*)\}", r"\1^{\2}"),
    (r"\^\s*(?:\{\}|(?='))", ""),
    (r"″", "''"),
    (r"([_^])\s*(?:[*∗]|\\ast\b|\{\s*(?:[*∗]|\\ast)\s*\})", r"\1⋆"),
    (r"(?<=[0-9])\{,\}(?=[0-9]{3})|\{\s*\}|\\!|\$|[\u2061-\u2064\ufe00\ufe01]", ""),
    (r"\\[,;:> ]|\\(?:q?quad|hfill|(?:thin|thick|med|en)?space)\b", " "),
    (r"\\_", "_"),
    (r"(?<=\s)for (?:every|all|each)\b(?![\s\w]*\})", "∀"),
    (r"\b(low|high) median\b", r"\1median"),
    (r"\b(arg)\s*\\?(max|min)(?![A-Za-z])", r"\1\2"),
]
_FONTS = {"BOLD": "mathbf", "SCRIPT": "mathcal", "DOUBLE-STRUCK": "mathbb"}
_SCRIPTS = {"<super>": "^", "<sub>": "_"}
_VARIANTS = str.maketrans("ϵϑϕϱςµ", "εθφρσμ")
_MISSING = {"ne": "≠", "lt": "<", "gt": ">", "land": "∧", "lor": "∨", "neg": "¬", "colon": ":"}
_MISSING |= {"|": "‖", "dotsc": "…", "dotsb": "…", "lbrack": "[", "rbrack": "]"}


def respelled(text: str) -> str:
    text = re.sub(r"_([^\W\d_][₀-ₜᵢ-ᵪⱼ]+|[στ]²)", r"_{\1}", text)  # the θ_xᵢ of a terminal
    text = "".join(_as_latex(script, "".join(run)) for script, run in groupby(text, _script_sign))
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text, flags=re.S)  # type: ignore[call-overload]
    return text


def _script_sign(character: str) -> str:
    return _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0], "")


def _as_latex(script: str, run: str) -> str:
    if script:
        return f"{script}{{{unicodedata.normalize('NFKC', run)}}}"
    return "".join(map(_character, run))


def _character(character: str) -> str:
    kind, plain = unicodedata.decomposition(character), unicodedata.normalize("NFKD", character)
    if kind.startswith("<fraction>"):
        return "({})".format(plain.replace("\N{FRACTION SLASH}", "/"))
    if kind.startswith("<font>") and character != "ℓ":
        name = unicodedata.name(character)
        font = next((font for word, font in _FONTS.items() if word in name), "mathit")
        return f"\\{font}{{{plain}}}"
    return plain if character.isalpha() and character != "ℓ" else character


@cache
def symbol_of(macro: str) -> str:
    """The character that a macro such as `alpha` or `leq` stands for; empty if there is none."""
    from pylatexenc.latex2text import get_default_latex_context_db

    found = get_default_latex_context_db().get_macro_spec(macro)
    text = _MISSING.get(macro) or (found and found.simplify_repl)
    return text.translate(_VARIANTS) if isinstance(text, str) and len(text) == 1 else ""


@lru_cache(maxsize=5_000)
def in_words(name: str) -> str:
    """A name with its Greek letters spelled out, so that θ and theta are one name."""

    def word(letter: re.Match[str]) -> str:
        spelled = unicodedata.name(letter[0]).split()[-1].lower().replace("lamda", "lambda")
        return spelled.title() if letter[0].isupper() else spelled

    return re.sub("[Α-ΡΣ-Ωα-ω]", word, re.sub("^var(?=epsilon|theta|phi)", "", name))
