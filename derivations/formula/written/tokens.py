"""Text to tokens. A run of letters is cut into the words that are known, and else into letters."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from derivations.errors import InputError
from derivations.formula import syntax
from derivations.formula.written.spelling import respelled, symbol_of

MAX_TOKENS = 3_000
DOTS, TRANSPOSED, AT, STAR, ALWAYS = "…", "⊤", "@", "⋆", "always"

_ACCENTS = {"hat": "hat", "widehat": "hat", "\u0302": "hat", "tilde": "tilde", "\u0303": "tilde"}
_ACCENTS |= {"bar": "bar", "overline": "bar", "\u0304": "bar", "\u0305": "bar", "vec": "vec"}
_ACCENTS |= {"widetilde": "tilde", "widebar": "bar", "\u20d7": "vec"}
_FONTS = dict.fromkeys("mathbf boldsymbol bm pmb textbf bold".split(), "bold")
_FONTS |= dict.fromkeys("mathcal mathscr mathbb mathbbm mathds Bbb cal".split(), "script")
_FONTS |= dict.fromkeys("mathrm mathit mathsf text operatorname rm it sf".split(), "")
_FONTS["bf"] = "bold"
_KEYWORDS = {word: word.upper() for word in syntax.CONDITION_WORDS}
_KEYWORDS |= {"for": "IF", "when": "IF", "forevery": "EVERY", "forall": "EVERY", "∀": "EVERY"}
_KEYWORDS |= {"choose": "OVER", "over": "OVER", "∧": "AND", "∨": "OR", "¬": "NOT"}
_SIGNS = {
    **{sign: ("RELATION", sign) for sign in "< > <= >= == != ∈".split()},
    **{a: ("RELATION", b) for a, b in zip("=≠≤⩽≥⩾", "== != <= <= >= >=".split(), strict=True)},
    **dict.fromkeys("-−–", ("SIGN", "-")),
    **dict.fromkeys("*·⋅×∗@", ("JOINT", "*")),
    **dict.fromkeys("/÷∕", ("JOINT", "/")),
    **{sign: ("OPEN", sign) for sign in "([{⌊⌈⟨"},
    **{sign: ("CLOSE", sign) for sign in ")]}⌋⌉⟩"},
    **{sign: ("SEPARATOR", sign) for sign in ",;:"},
    **{sign: ("NAME", sign) for sign in "∂∇∫#⋆"},
    **dict.fromkeys(("...", "…", "⋯"), ("NAME", DOTS)),
    **dict.fromkeys("⊤⊺", ("NAME", TRANSPOSED)),
    "∑": ("NAME", "∑"),
    "∏": ("NAME", "∏"),
    "√": ("NAME", "sqrt"),
    "∞": ("NAME", "inf"),
    "+": ("SIGN", "+"),
    "^": ("SCRIPT", "^"),
    "**": ("SCRIPT", "^"),
    "_": ("SCRIPT", "_"),
    "!": ("POSTFIX", "!"),
    "'": ("POSTFIX", "'"),
    "&": ("CELL", ","),
    "⏎": ("CELL", ";"),
    "|": ("BAR", "|"),
    "∣": ("SEPARATOR", "|"),
    "‖": ("BAR", "‖"),
    "∥": ("BAR", "‖"),
}
_MACROS = {
    **dict.fromkeys(("frac", "dfrac", "tfrac", "cfrac", "nicefrac", "sfrac"), ("PAIR", "over")),
    **dict.fromkeys(("binom", "dbinom", "tbinom"), ("PAIR", "choose")),
    "{": ("OPEN", "\\{"),
    "lbrace": ("OPEN", "\\{"),
    "mid": ("SEPARATOR", "|"),
    "lvert": ("OPEN", "|"),
    "rvert": ("BAR", "closing"),
    "lVert": ("OPEN", "‖"),
    "rVert": ("CLOSE", "‖"),
}
_CLOSING = {"(": ")]", "[": ")]", "{": "}", "\\{": "}", "⌊": "⌋", "⌈": "⌉", "⟨": "⟩"}
_ENDS_OPERAND = ("NAME", "NUMBER", "CLOSE", "POSTFIX")
_ONE = r"\w|\\[A-Za-z]+"
_PIECE = re.compile(
    r"(?P<space>[\s~]*)(?:"
    r"\\(?:text\w*|math(?:rm|it|sf)|mbox|operatorname\*?)\s*\{(?P<word>\s*[A-Za-z][\w\s,.-]*)\}"
    r"|\{\s*\\rm\s(?P<roman>[A-Za-z\s]+)\}"
    rf"|\\(?P<font>{'|'.join(_FONTS)})(?![A-Za-z])\s*(?:\{{\s*(?P<styled>{_ONE})\s*\}})?"
    r"|\\(?P<side>begin|end)\s*\{(?P<environment>\w+)\*?\}"
    r"|\\(?P<macro>[A-Za-z]+|.)"
    r"|(?P<number>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+(?![\w^]))?)"
    r"|(?P<letter>[^\W\d_])|(?P<sign>\.\.\.|\*\*|[<>=!]=|\S))",
    re.S,
)


class Token(NamedTuple):
    kind: str
    text: str
    font: str = ""
    spaced: bool = False
    source: str = ""  # the run of letters from which a name was cut


def tokens(text: str, words: Collection[str], functions: Collection[str]) -> list[Token]:
    """`words` may hold digits, _ and a point. A digit after one of `functions` is no subscript."""
    if len(text) > syntax.MAX_LENGTH:
        raise InputError(f"the formula is longer than {syntax.MAX_LENGTH:,} characters")
    scanner = _Scanner(respelled(text).strip(), {*words, *functions, *_ACCENTS}, functions)
    if len(found := scanner.scan()) > MAX_TOKENS:
        raise InputError(f"the formula has more than {MAX_TOKENS:,} symbols")
    return _without_layout(list(_paired(found)))


class _Scanner:
    def __init__(self, text: str, words: set[str], functions: Collection[str]) -> None:
        self.text, self.words, self.functions = text, words, functions
        self.found: list[Token] = []
        self.fonts = [""]  # of each open brace, and last that of the next letter
        self.place, self.spaced, self.font = 0, False, ""

    def scan(self) -> list[Token]:
        while piece := _PIECE.match(self.text, self.place):
            self.place, self.spaced = piece.end(), self.spaced or bool(piece["space"])
            self._piece(piece)
        return self.found

    def _add(self, kind: str, text: str) -> None:
        font = self.font or self.fonts[-1]
        self.found.append(Token(kind, text, font, self.spaced))
        if (kind, text) == ("OPEN", "{"):
            self.fonts.append(font)
        elif text == "}" and self.fonts[1:]:
            self.fonts.pop()
        self.spaced, self.font = False, ""

    def _piece(self, piece: re.Match[str]) -> None:
        if word := piece["word"] or piece["roman"]:
            word = re.sub(r"[\s,.-]", "", word)
            for part in re.split("(?<=^d)(?=[a-z]$)", word):  # \mathrm{dx}
                self._symbol(part)
        elif piece["font"]:
            self.font = _FONTS[piece["font"]] or self.font
            if styled := piece["styled"]:
                (self._macro if styled[0] == "\\" else self._symbol)(styled.lstrip("\\"))
        elif name := piece["environment"]:
            self._add("OPEN" if piece["side"] == "begin" else "CLOSE", name)
        elif piece["macro"]:
            self._macro(piece["macro"])
        elif piece["number"]:
            self._number(piece["number"])
        elif piece["letter"]:
            self._letters(piece.start("letter"))
        else:
            self._symbol(piece["sign"])

    def _macro(self, name: str) -> None:
        if name in _MACROS:
            self._add(*_MACROS[name])
        elif name in _ACCENTS:
            self._add("ACCENT", _ACCENTS[name])
        else:
            self._symbol(symbol_of(name) or {"arg": "argmax"}.get(name, name))

    def _symbol(self, text: str) -> None:
        if text in _SIGNS:
            self._add(*_SIGNS[text])
        elif text in _KEYWORDS:
            self._add(_KEYWORDS[text], text)
        elif text in ("otherwise", "elsewhere"):
            self.found += [Token("IF", "if"), Token("NAME", ALWAYS)]
        elif text in _ACCENTS and self._last("NAME"):
            name = self.found.pop()
            self.found += [name._replace(kind="ACCENT", text=_ACCENTS[text]), name]
        elif text.isdigit():
            self._add("NUMBER", text)
        elif re.fullmatch(r"[\w.]+", text) and text != ".":
            self._add("NAME", text)
        elif text == "." and re.match(r"\s*(?:\\(?!end)|[\w(])", self.text[self.place :]):
            self._add("JOINT", "*")
        elif not (text == "." and re.match(r"\s*(⏎|\\end)", self.text[self.place :])):
            raise InputError(f"{text!r} is not allowed in a formula")

    def _last(self, *kinds: str) -> bool:
        return tuple(token.kind for token in self.found[-len(kinds) :]) == kinds

    def _number(self, digits: str) -> None:
        """Without braces, each part of a fraction is one digit."""
        if self._last("PAIR") or self._last("PAIR", "NUMBER") or self._last("PAIR", "NAME"):
            self.place -= len(digits) - 1
            digits = digits[0]
        self._add("NUMBER", digits)

    def _letters(self, start: int) -> None:
        run = re.compile(r"\w+(\.\w+)?").match(self.text, start)[0][:60]  # type: ignore[index]
        is_whole = not self.text[start - 1 : start].isalpha() and run.isalpha()
        if is_whole and run not in self.words and run in (*_KEYWORDS, "otherwise", "in"):
            self.place = start + len(run)
            return self._symbol("∈" if run == "in" else run)
        letters = re.match(r"[A-Za-z]{2,}(?![\w(])", run + self.text[start + len(run) :][:1])
        is_below = self.text[start - 1 : start] == "_" and self._last("SCRIPT")
        if is_below and letters and letters[0] not in self.words and _is_one_subscript(letters[0]):
            self.text = f"{self.text[:start]}{{{letters[0]}}}{self.text[start + len(letters[0]) :]}"
            self.place = start
            return None
        starts = (run[:end] for end in range(len(run), 1, -1))
        fitting = (w for w in starts if w.isalpha() or not run[len(w) :][:1].isalnum())
        word = next((word for word in fitting if word in self.words), run[0])
        self.place = start + len(word)
        is_called = self.text[self.place : self.place + 1] == "("
        is_script, is_attached = self._last("SCRIPT"), self._last("NAME") and not self.spaced
        if word in _ACCENTS and is_called and not (is_script or is_attached):
            return self._add("ACCENT", _ACCENTS[word])
        self._symbol(
            word if word in self.words else symbol_of(word) if "ϑ" <= word <= "ϵ" else word
        )
        if self._last("NAME"):
            before = re.search(r"[^\W\d_]*$", self.text[max(0, start - 60) : start])
            whole = re.match(r"[^\W\d_]+", f"{before and before[0]}{run}")
            self.found[-1] = self.found[-1]._replace(source=whole[0] if whole else "")
        digits = re.match("[0-9]+(?![.0-9])", self.text[self.place :])
        is_part = self._last("PAIR", "NAME")
        if digits and word not in self.functions and not (is_script or is_part):  # mu0 is μ₀
            self.found += [Token("SCRIPT", "_"), Token("NUMBER", digits[0])]
            self.place += len(digits[0])
        return None


def _is_one_subscript(letters: str) -> bool:
    """S_xy and x_ij have one, but x_iy and S_NX are products."""
    return not re.match("[ij]|[nN][A-Z]$", letters) or set(letters) <= set("ijk")


def _paired(found: list[Token]) -> Iterator[Token]:
    """Each bar as what it is: the start or end of |x|, the bar of p(x | θ), or that of f|_{θ=1}."""
    opened: list[str] = []
    last = Token("OPEN", "")
    while found:
        token, top = found.pop(0), opened[-1] if opened else ""
        if token.kind == "BAR":
            token = _bar(token, found, top, last.kind in _ENDS_OPERAND)
        if token.kind == "OPEN":
            opened.append(token.text)
        elif token.kind == "CLOSE" and not (
            opened and token.text in _CLOSING.get(opened.pop(), top)
        ):
            raise InputError("the brackets do not match")
        if len(opened) > syntax.MAX_BRACKETS:
            raise InputError(f"brackets are nested more than {syntax.MAX_BRACKETS} deep")
        if token.kind == "CELL":
            if not top.endswith(("cases", "matrix")):
                continue
            is_condition = top.endswith("cases") and token.text == ","
            token = Token("IF", "if") if is_condition else token._replace(kind="SEPARATOR")
        yield (last := token)
    if opened:
        raise InputError("the brackets do not match")


def _bar(bar: Token, rest: list[Token], top: str, after_operand: bool) -> Token:
    text = "|" if bar.text == "closing" else bar.text
    if text == "|" != top and rest and rest[0][:2] == ("BAR", "|") and not rest[0].spaced:
        text = "‖"
        rest.pop(0)
    if top == text and after_operand:
        return bar._replace(kind="CLOSE", text=text)
    if rest and rest[0].text == "_":
        return bar._replace(kind="NAME", text=AT)
    depth = later = 0
    for token in rest:
        depth += (token.kind == "OPEN") - (token.kind == "CLOSE")
        if depth < 0:
            break
        later += depth == 0 and token[:2] == ("BAR", "|")
    opens = text == "‖" or not after_operand or later % 2
    return bar._replace(kind="OPEN" if opens else "SEPARATOR", text=text)


def _without_layout(found: list[Token]) -> list[Token]:
    """Without the punctuation of cases, and without braces round one letter."""
    kept: list[Token] = []
    for token in found:
        ends_case = token.kind == "IF" or token[:2] == ("SEPARATOR", ";") or token.text.isalpha()
        if ends_case and token.kind in ("IF", "SEPARATOR", "CLOSE"):
            while kept and (kept[-1].kind == "IF" or kept[-1].text in ",;"):
                kept.pop()
        if token.kind == "ELSE" and kept and kept[-1].kind == "IF":
            token = Token("NAME", ALWAYS)
        before, brace, name = [Token("", "")] * (3 - len(kept)) + kept[-3:]
        is_braced = token.text == "}" and brace.text == "{" and name.kind == "NAME"
        if is_braced and before.text not in ("^", "sqrt"):
            kept[-2:] = [name._replace(spaced=brace.spaced)]
        else:
            kept.append(token)
    return kept
