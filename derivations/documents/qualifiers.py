"""Words of the prose that qualify a formula, such as "dropping constants" or "asymptotically"."""

import re
from typing import NamedTuple

LINES_ON = 3  # from its last word, within which a sentence still leads up to a formula
MAX_SENTENCE = 400  # characters

# What the sentence that leads up to a formula may say of it
_PHRASES = {
    "loose": r"(drop|ignor|omit|neglect|discard|disregard|remov|leav)\w* (\w+ ){0,3}(const|terms)"
    r"|(up to|apart from|but for|without|modulo) (\w+ ){0,3}const|constants aside"
    r"|terms (\w+ ){0,2}(not (involv|depend|contain)|independent|free)",
    "rough": r"asymptotic|approximat|large (n|samples?)\b|in the limit|as (the sample|n) grows",
    "one row": r"\b(one|single) (data ?point|observation|measurement|(training )?example)",
    "other estimator": r"unbiased (estimat|version)|correct(ion|ed)\b|smooth(ing|ed)|of freedom",
    "special case": r"^(if|when) (the|all|there|no|each|every)\b|^without an?\b|special case",
    "other prior": r"(flat|uniform|jeffreys\W*|improper|informative|vague) prior",
    "profile": r"(profile|concentrated) (log\W?)?likelihood",
}
# What a plain hat stands for, until the text names another estimate
_HATS = {
    "moments": r"method\Wof\Wmoments|moments? estimat|match\w* (\w+ ){0,3}moments?",
    "posterior_mean": r"bayes(ian)? (point )?estimat|posterior (mean|expectation)|\bmmse\b",
    "": r"maximum\Wlikelihood|\bmles?\b|\bmap\b|a\Wposteriori|\bmode\b",
}
# What the sentence calls a plain ℓ
_LOGS = {
    "posterior": r"log\W?posterior|log(arithm)? of the posterior",
    "negative average": r"(negative average|average negative) log\W?lik",
    "negative": r"negative log\W?lik",
    "average": r"(average|mean|normali[sz]ed) log\W?lik",
    "": r"log\W?lik",
}
_STOP = re.compile(r"[.!?](?=\s|$)|^#.*|\\(?:sub)*section.*", re.MULTILINE)


class Qualifiers(NamedTuple):
    """Keys of the three tables above."""

    phrases: frozenset[str] = frozenset()
    hat: str = ""
    log: str = ""


class Narration:
    """Reads the prose between the formulas, in order."""

    def __init__(self) -> None:
        self._sentence, self._lines_on, self._hat = "", 0, ""

    def leading_to(self, formula: str, before: str, after: str) -> Qualifiers:
        """`before` and `after` reach to the formulas on either side."""
        words = _plain(before)
        self._hat = _last_named(_HATS, words, self._hat)
        if re.match(r"\W*\n\s*[A-Z]", before):  # a display often ends its sentence without a stop
            self._sentence = ""
        wordy = [part for part in _STOP.split(self._sentence + before) if _plain(part)]
        self._sentence = "".join(wordy[-1:])[-MAX_SENTENCE:]
        self._lines_on = 0 if words else self._lines_on + before.count("\n")
        lead = _plain(self._sentence) * (self._lines_on <= LINES_ON)
        phrases = {key for key, pattern in _PHRASES.items() if re.search(pattern, lead)}
        is_ended = formula.rstrip().endswith(".")
        if not is_ended and re.match(_PHRASES["loose"], _plain(_STOP.split(after, 1)[0])):
            phrases.add("loose")
        self._sentence += ". " if is_ended or _STOP.search(before[-4:]) else " "
        return Qualifiers(frozenset(phrases), self._hat, _last_named(_LOGS, lead, ""))


def _plain(prose: str) -> str:
    """Its words, without markup."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"\\[A-Za-z]+", " ", prose).lower()))


def _last_named(table: dict[str, str], words: str, otherwise: str) -> str:
    """Of two that end together, the longer."""
    ends = [
        (found.end(), -found.start(), key)
        for key, pattern in table.items()
        for found in re.finditer(pattern, words)
    ]
    return max(ends)[2] if ends else otherwise
