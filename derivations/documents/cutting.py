"""Passages into chains such as a = b ∝ c: cut at the signs that stand outside all brackets."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from derivations.documents.macros import blanked
from derivations.documents.passages import DISPLAYS, Passage
from derivations.documents.qualifiers import Qualifiers
from derivations.formula.written.spelling import BRACED

PROSE_REACH = 3  # lines after "as n → ∞" or "if k > 0" that it may speak of

_END = "(?![A-Za-z])"
_TEXT = r"\\(?:text(?:rm|it|bf|normal|sf)?|mbox|hbox|mathrm)\s*"
_DOTS = r"(?:\\[lc]?dots[bc]?|\.\.\.?|…|⋯)"
_IF = "if|for|when|whenever|provided|unless"
_SUPPOSING = ("if", "when", "whenever", "provided", "unless", "since", "suppose")
_WORDS = (
    "where|with|and|or|so|hence|thus|then|therefore|since|because|by|using|let|set|setting|gives|"
    r"giving|get|is|are|that|as|at|we|have|now|solve|solving|the|of|to|i\.e\.|s\.t\.|otherwise"
    "|independently|here|be|been|being|denotes?|has|had|than|which|from|equals?|yields|means"
)
_DECORATION = (
    rf"\\(?:label|tag\*?|hspace\*?|vspace|[hv]?phantom|color|eqref|ref)\s*{BRACED}|\{{\}}(?![_^])"
    r"|\\(?:nonumber|notag|displaystyle|textstyle|qedhere|allowbreak|pause|enspace|hfill|small|[Ll]arge)"
    + _END
)
_SIGNS = {
    "=:": r"=:|\\eqqcolon|≕",
    ":=": rf":=|\\(?:coloneqq?|triangleq|equiv|doteq){_END}|[≔≜≡]",
    "∝": rf"\\(?:var)?propto{_END}(?:_(?:{BRACED}|\\?\w+))?|∝",
    "∼": rf"\\sim{_END}(?:_{BRACED})?|∼",
    "=": r"==?",
}
_KINDS = {
    "row": rf"\\\\\*?(?:\[-?[\d.]+\s*[a-z]{{2}}\])?|\\(?:cr|newline){_END}",
    "layout": rf"\\(?:begin|end)\s*\{{(?:{DISPLAYS}|aligned|alignedat|split|gathered|array)\*?\}}"
    r"(?:\[[tcb]\])?(?:\{[lcrLCR|\d ]+\})?",
    "open": rf"\\boxed *\{{|\\begin\s*{BRACED}|\\left{_END}\s*(?:\\[A-Za-z]+|\\?.)|\\?\{{|[(\[]",
    "close": rf"\\end\s*{BRACED}|\\right{_END}\s*(?:\\[A-Za-z]+|\\?.)|\\?\}}|[)\]]",
    "implies": r"<?=+>|-+>|[⇒⟹⇔⟺→∴]|\\(?:[Ll]ong)?(?:[Ll]eft)?[Rr]ightarrow|"
    rf"\\(?:implies|iff|therefore|to){_END}",
    "other": r"[<>]=?|(?<= )!=|~=|[≤≥≠≈∈←]|\\not\s*=|\\(?:[lg]eq?(?:slant)?|[lg]t|neq?|approx|"
    rf"simeq|cong|in|ll|gg|leftarrow|gets|(?:succ|prec)(?:eq)?|mapsto){_END}",
    "sign": "|".join(_SIGNS.values()),
    "if": rf"{_TEXT}\{{[\s,(~]*(?:{_IF}){_END}[^{{}}]*\}}|\\forall|∀",
    "words": rf"\\(?:short)?intertext\s*{BRACED}|\\because|;|{_TEXT}\{{[\s,~]*"
    rf"(?:\(|(?i:{_WORDS}){_END}|(?!const|terms?\b)\w+(?::|[ ~]+\w+[ ~]+\w))[^{{}}]*\}}",
    "comma": ",",
    "gap": rf"&|\\q?quad{_END}",
    "maths": r"(?:[Σ∑Π∏]|sum|prod)_\w=|\\[A-Za-z]+|\\.|[A-Za-z]+|\S",
}
_IN_PLAIN = {
    "sign": _KINDS["sign"] + "|~",
    "if": rf"\b(?:{_IF})\b",
    "words": rf";|\b(?i:{_WORDS})(?!\w)",
}
_TOKENS = {
    plain: re.compile("|".join(f"(?P<{k}>{p})" for k, p in (_KINDS | more).items()), re.DOTALL)
    for plain, more in ((False, {}), (True, _IN_PLAIN))
}
_SPACE = r"(?:\s|\\[,;:! ]|~)*"
_EDGES = re.compile(rf"^{_SPACE}|(?<![\s~])(?:\s|\\[,;:! ]|~|(?<!\\right)(?<!\.)\.(?!\.))*+$")
_OPERATOR = r"(?:[-+−×·*/]|\\(?:times|cdot)(?![a-z]))"
_LIST_GOES_ON = re.compile(rf"{_SPACE}(?:\d+\s*(?:,|\.?$|{_DOTS})|{_DOTS}|\w_\{{?2\b)")
_PROSE = re.compile(rf"{_TEXT}\{{(?! *const)[^{{}}]*\}}")
_SEAM = rf"(?:\\right\.\s*){{1,4}}(?:{_KINDS['row']})(?:[\s&]|\\q?quad)*(?:\\left\.\s*)+"
_LIMIT = re.compile(r"(?:\\to|\\rightarrow|→)\s*[+]?\s*(?:\\infty|∞|0)|\\(?:gg|ll)\b")
_SYSTEM = re.compile(r"\\begin\s*\{d?cases\}|\\left\s*\\\{")
_REMARK = re.compile(rf"(?:\\left)?[(\[]\s*(?:[\d.*]+\)|{_TEXT}|\\because|\\star|\\ast)")


@dataclass
class Member:
    """`sign` stands before it, on `line`. The first of a chain has no sign."""

    text: str
    sign: str = ""
    line: int = 0


@dataclass
class Chain:
    """`condition` is a trailing "if ...", and `premise` an inequality just supposed in prose.

    `posterior` is the latest formula that the prose called one, as in "a Beta(a, b) posterior".
    """

    members: list[Member] = field(default_factory=list)
    condition: str = ""
    premise: str = ""
    posterior: str = ""
    is_supposed: bool = False  # it comes after "if"
    place: str = ""  # an equation that has just been called the critical point, or substituted
    qualifiers: Qualifiers = field(default_factory=Qualifiers)


class Token(NamedTuple):
    kind: str
    text: str
    line: int


class Piece(NamedTuple):
    """The tokens between two separators, the separators before them, and the `&` so far."""

    tokens: list[Token]
    before: list[Token]
    column: int

    @property
    def text(self) -> str:
        return trimmed("".join(token.text for token in self.tokens))

    def has(self, *kinds: str) -> bool:
        return any(token.kind in kinds for token in self.tokens)

    def is_after(self, *kinds: str) -> bool:
        return any(token.kind in kinds for token in self.before)


def trimmed(text: str) -> str:
    return " ".join(_EDGES.sub("", text).split())


def chains(passages: Iterable[Passage]) -> list[Chain]:
    """In the file's order. Lists and the ranges of indices are no relations."""
    cutter = _Cutter()
    for passage in passages:
        cutter.add(passage)
    for chain in cutter.chains:
        for member in chain.members:
            member.text = trimmed(member.text)
        chain.members = [m for m in chain.members if m.text or not m.sign]
    return [chain for chain in cutter.chains if len(chain.members) > 1 and not _is_list(chain)]


def _is_list(chain: Chain) -> bool:
    last = chain.members[-1]
    if re.match(r"H_\W*\w\W*(?::|colon)", chain.members[0].text):  # a hypothesis
        return True
    is_range = re.search(rf"[,|]{_SPACE}{_DOTS}|^\d\s*(?::|{_DOTS})|\\\}}_\{{\w ?=", last.text)
    return len(chain.members) == 2 and last.sign != "∼" and bool(is_range) and _is_bare(last.text)


def _is_bare(text: str) -> bool:
    return bool(
        re.match(r"\d\s*[,:.\\…]|\w_\{?1\}?,|(?:\\left|\\big)?\s*(?:\\?\{|[(\[]|\\lbr)", text)
    )


def _prepared(text: str) -> str:
    """Without numbering and ornament, and with x₁, …, xₙ ∼ f said of one row."""
    text = re.sub(rf"{_TEXT}\{{[^{{}}$]*\$(?:[^{{}}]|{BRACED})*\}}", _without_dollars, text)
    text = re.sub(rf"{_TEXT}\{{ *, *\}}", ",", text)
    text = blanked(_DECORATION + r"|(?<!\\)\$", text)
    text = blanked(_SEAM, text)
    stacked = rf"\\(?:overset|stackrel|underset) *(?:{BRACED}|\\?\w+|!) *"
    text = re.sub(rf"{stacked}(\{{ *)?({_KINDS['sign']})(?(1) *\}})", r" \2 ", text)
    rows = rf"(\w)_\{{?1\}}? *,(?: *\1_\{{?\d\}}? *,)* *{_DOTS} *,? *\1_\{{?\w\}}?(?=[^=,]*\\sim)"
    return re.sub(rows, r"\1_i", text)


def _without_dollars(words: re.Match[str]) -> str:
    r"""`\text{if $x > 0$}` as `\text{if } x > 0`."""
    return re.sub(r"\$([^$]*)\$", r"} \1 \\text{", words[0]).replace(r"\text{}", "")


def _tokens(passage: Passage) -> Iterator[Token]:
    """All within brackets is plain `maths`. A bracket left open is closed by the next `\\ &=`."""
    text, line, place = _prepared(passage.text), passage.line, 0
    opened: list[str] = []
    last, boxes = "row", 0
    for found in _TOKENS[passage.plain].finditer(text):
        kind, word = str(found.lastgroup), found[0]
        line += text.count("\n", place, found.start())
        space, place = (
            " " * (found.start() > 0 and text[found.start() - 1].isspace()),
            found.start(),
        )
        if kind == "row" and not any(name.startswith(r"\begin") for name in opened):
            ahead = text[found.end() : found.end() + 200]
            opened = [] if re.match(rf"[^&\\]*&\s*(?:{_KINDS['sign']})", ahead) else opened
        if not opened and (word.startswith(r"\boxed") or (word == "}" and boxes)):
            kind, boxes = "layout", boxes + (-1 if word == "}" else 1)
        elif not opened and (
            (last in ("row", "implies") and _SYSTEM.match(word))
            or (kind == "close" and word.startswith((r"\end", r"\right.")))
        ):
            kind = "layout"
        elif kind == "open" or (kind == "layout" and opened and word.startswith(r"\begin")):
            opened.append(word)
        elif kind in ("close", "layout") and opened:
            opened, kind = opened[:-1], "maths"
        if opened and kind in ("row", "gap") and not any(r"\begin" in name for name in opened):
            word = word if r"\substack" in text else " "
        if kind != "layout" or opened:
            last = "maths" if opened or kind == "close" else kind
            yield Token(last, space + word, line)


def _pieces(passage: Passage) -> Iterator[Piece]:
    """A comma parts two relations, but not the names before a sign or the numbers of a list."""
    piece, column, tokens = Piece([], [], 0), 0, list(_tokens(passage))
    kinds: set[str] = set()  # of the piece so far
    for place, token in enumerate(tokens):
        column = 0 if token.kind == "row" else column + (token.text.strip() == "&")
        ahead, behind = tokens[place + 1 : place + 4], piece.tokens[-3:]
        is_listed = token.kind == "comma" and (
            kinds == {"maths"}
            or _LIST_GOES_ON.match("".join(t.text for t in ahead))
            or re.search(rf"{_DOTS}$", "".join(t.text for t in behind))
        )
        if token.kind in ("maths", "sign", "other") or is_listed:
            if token.kind == "sign" and "sign" not in kinds:
                piece = piece._replace(column=column)
            piece.tokens.append(token)
            kinds |= {token.kind} - {"comma"} if trimmed(token.text) else set()
        elif token.kind != "gap" or not _is_beside_sign(behind, ahead):
            if kinds:
                yield piece
            piece, kinds = Piece([], [*([] if kinds else piece.before[-9:]), token], column), set()
    if kinds:
        yield piece


def _is_beside_sign(behind: list[Token], ahead: list[Token]) -> bool:
    """Then a gap only aligns."""
    if behind and behind[-1].kind == "sign":
        return True
    return next((token.kind for token in ahead if trimmed(token.text)), "") == "sign"


class _Prose:
    """What the sentences around the formulas have lately said, with the lines where they did."""

    def __init__(self) -> None:
        self._limit = self._premise = self._place = ("", 0)
        self._posterior, self._is_supposing, self._passage = "", False, Passage("")

    def note(self, passage: Passage, pieces: list[Piece]) -> None:
        text, self._passage = trimmed(passage.text), passage
        goes_on = self._is_supposing and passage.before in ("and", "or")
        self._is_supposing = goes_on or passage.before in _SUPPOSING
        if not passage.display and _LIMIT.search(text):
            self._limit = text, passage.line
        elif self._is_supposing and all(map(_is_inequality, pieces)):
            self._premise = rf"{self._premise[0]} \text{{ and }} " * goes_on + text, passage.line
        if passage.before == "point" or passage.after.startswith("substitut"):
            self._place = text, passage.line
        if passage.after == "posterior":
            self._posterior = text

    def new_chain(self) -> Chain:
        said, here = (self._limit, self._premise, self._place), self._passage
        limit, premise, place = (text * (here.line <= line + PROSE_REACH) for text, line in said)
        supposed = self._is_supposing
        return Chain(
            [Member("")], limit, premise, self._posterior, supposed, place, here.qualifiers
        )


class _Cutter:
    """A row that begins with a sign goes on with the chain above it, in its own column."""

    def __init__(self) -> None:
        self.chains: list[Chain] = []
        self._displayed: Chain | None = None
        self._latest: Chain | None = None
        self._prose = _Prose()

    def add(self, passage: Passage) -> None:
        pieces = list(_pieces(passage))
        self._prose.note(passage, pieces)
        above: dict[int, Chain] = {}
        chain = self._displayed if passage.display else self._latest
        in_row: Chain | None = None
        is_condition = False
        for piece, following in zip(pieces, [*pieces[1:], None], strict=False):
            if piece.is_after("row", "implies"):
                in_row, is_condition = None, False
            is_condition = piece.is_after("if") or (is_condition and not _names_more(piece))
            leads_on = following is not None and _starts_with_sign(following)
            if in_row and (is_condition or _is_inequality(piece)):
                joint = " ∀ " if _is_for_all(piece) else " and "
                in_row.condition += joint * bool(in_row.condition) + piece.text
                continue
            if (in_row and _REMARK.match(piece.text)) or (above and _PROSE.fullmatch(piece.text)):
                continue
            if _starts_with_sign(piece) and chain:
                chain = above.get(piece.column) or next(reversed(above.values()), chain)
            elif passage.plain and not (piece.has("sign") or re.match(_OPERATOR, piece.text)):
                continue
            elif not (chain and _continues(chain, piece, leads_on, bool(above) or passage.plain)):
                chain = self._new()
            for token in piece.tokens:
                if token.kind == "other":
                    chain = self._new() if piece.has("sign") else chain
                if token.kind == "sign":
                    sign = next((s for s, p in _SIGNS.items() if re.search(p, token.text)), "∼")
                    chain.members.append(Member("", sign, token.line))
                elif token.kind != "other" or not piece.has("sign"):
                    chain.members[-1].text += token.text
            chain.members[-1].text += " "
            if not (in_row and piece.is_after("words")):  # which would make it an aside
                above.pop(piece.column, None)
                above[piece.column] = chain
            in_row = chain if len(chain.members) > 1 else in_row
        if above and len((last := next(reversed(above.values()))).members) > 1:
            self._displayed, self._latest = last if passage.display else self._displayed, last

    def _new(self) -> Chain:
        self.chains.append(self._prose.new_chain())
        return self.chains[-1]


def _starts_with_sign(piece: Piece) -> bool:
    return next((t.kind for t in piece.tokens if trimmed(t.text)), "") == "sign"


def _is_inequality(piece: Piece) -> bool:
    return piece.has("other") and not piece.has("sign")


def _is_for_all(piece: Piece) -> bool:
    words = "".join(token.text for token in piece.before)
    return len(piece.text) == 1 and bool(re.search("every|all|each|∀", words))


def _names_more(piece: Piece) -> bool:
    return any(re.search("where|with", token.text) for token in piece.before)


def _continues(chain: Chain, piece: Piece, leads_on: bool, is_near: bool) -> bool:
    """Whether the piece is the rest of a side that was broken over rows or spaced out."""
    if not is_near or piece.is_after("words", "implies", "comma", "if"):
        return False
    so_far = chain.members[-1].text.strip()
    if not trimmed(so_far) or re.search(rf"{_OPERATOR}$", trimmed(so_far)):
        return True
    gaps = sum(token.kind == "gap" for token in piece.before)
    if piece.has("sign", "other"):
        return bool(re.match(_OPERATOR, piece.text)) and piece.text[0] not in "-−"
    if re.match(_OPERATOR, piece.text):
        return not re.match(r"[-−*] *[A-Za-z]{4,} ", piece.text)
    return not so_far.endswith(".") and (gaps > 1 or not leads_on)
