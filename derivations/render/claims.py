"""A judged claim, as a box on a page."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from derivations.model.targets import Target
from derivations.render.document import Document
from derivations.render.templating import placed
from derivations.render.tex import unbroken
from derivations.render.words import Math


@dataclass(frozen=True)
class Claim:
    verdict: str
    sentences: tuple[str, ...]
    _line: str

    @property
    def latex(self) -> Markup:
        return Markup(unbroken(self._line))

    def __html__(self) -> Markup:
        return placed("claim.html", judgement=self, formula=Math(self._line))


def judged(document: Document, texts: Sequence[str], given: str | None = None) -> list[Claim]:
    if not texts:
        return []
    from derivations.verify.claims import check

    model, writer, claims = document.model, document.writer, []
    scope = model.scope()
    proviso = writer.proviso(scope.condition(given)) if given else ""
    for text, judgement in zip(texts, check(model, texts, given), strict=True):
        target, _, formula = text.partition("=")
        line = writer.equation(Target.parse(target), scope.formula(formula)) + proviso
        claims.append(Claim(judgement.verdict, judgement.sentences, line))
    return claims
