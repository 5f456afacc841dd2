"""What a page can ask of a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from markupsafe import Markup

from derivations.errors import InputError, suggestion
from derivations.estimates.fit import fit
from derivations.model.families import Distribution
from derivations.model.targets import KINDS, Target
from derivations.site.blocks import Blocks
from derivations.site.claims import Claim, judged
from derivations.site.fit_calls import FitCalls
from derivations.symbolic.records import Result
from derivations.tables.example import example_file, read_example
from derivations.tables.reading import Reading, read
from derivations.tables.table import OPTIONS, Layout
from derivations.typeset.document import Document
from derivations.typeset.latex.pieces import unbroken
from derivations.typeset.parts import results, steps
from derivations.typeset.parts.cards import anchor
from derivations.typeset.templating import placed, printed


def _latex(text: str) -> Markup:
    return Markup(unbroken(text).strip())


class ModelCalls:
    """`folder` leads from the page to this model's page. `read` is told of each data file."""

    def __init__(
        self, document: Document, folder: str | None, root: Path, read: Callable[[Path], Path]
    ) -> None:
        self._document, self._folder, self._root, self._read = document, folder, root, read
        self._derivation, self._writer = document.derivation, document.writer
        self.name, self.title = document.model.name, document.title
        self.description, example = document.description, document.model.example
        self.story, self.credit = (example.story, example.credit) if example else ("", "")

    def __repr__(self) -> str:
        return self.title

    def __getitem__(self, name: str) -> None:
        """Jinja looks here for what is not an attribute."""
        if name in KINDS:
            raise InputError(f"a model has no {name}; numbers come from .example() or .fit(...)")
        raise InputError(f"a model has no {name}{suggestion(str(name), dir(self))}")

    def link(self, text: str = "", target: str = "") -> Markup:
        if self._folder is None:
            raise InputError(f"{self.name} has no page on this site")
        place = f"#{anchor(self._carded(target))}" if target else ""
        label = printed(text or self.title, ".md")
        return Markup(f"[{label}]({self._folder}{quote(self.name)}.md{place})")

    def equation(self, target: str, main: bool = False, spelled: bool = False) -> Markup:
        return _latex("".join(self._sides(self._document.target(target), main, spelled)))

    def formula(self, target: str, main: bool = False, spelled: bool = False) -> Markup:
        return _latex(self._sides(self._document.target(target), main, spelled)[1])

    def density(self, target: str) -> Markup:
        """Of a prior, posterior or predictive that is a named family."""
        chosen, model = self._document.target(target), self._derivation.model
        lines = (step.value for step in self._derivation.steps_of(chosen))
        members = [value for value in lines if isinstance(value, Distribution)]
        if not members:
            raise InputError(f"{target} of {self.name} is not a named family")
        subject = model[chosen.unknown].symbol if chosen.unknown else model.observed[0].new
        return _latex(self._writer.latex(members[-1].density(subject)))

    def condition(self, target: str) -> Markup:
        return _latex(self._writer.small(self._result(self._document.target(target)).main.when))

    def symbol(self, name: str) -> Markup:
        names = [*self._derivation.model.scope().names, *self._definitions()]
        if name in names:
            return _latex(self._writer.latex(name))
        if Target.parse(name).kind not in KINDS:
            raise InputError(f"{self.name} has no {name}{suggestion(name, names)}")
        return _latex(self._writer.latex(self._document.target(name)))

    def definition(self, name: str) -> Markup:
        if name not in (known := self._definitions()):
            raise InputError(f"{self.name} does not define {name}, only {', '.join(known)}")
        return _latex(self._writer.definition(known[name]).latex)

    def statement(self) -> Markup:
        return Blocks(self._document).statement()

    def results(self, *targets: str) -> Markup:
        document = self._document
        cards = document.cards_of(map(self._carded, targets)) if targets else document.cards
        return Blocks(document).results(cards)

    def steps(self, *parts: str, without: Sequence[str] = (), only: Sequence[int] = ()) -> Markup:
        """`only` counts from 1 among those steps, or back from −1."""
        found = self._document.steps_of(parts, without)
        if not all(1 <= abs(place) <= len(found) for place in only):
            raise InputError(f"only: these steps are numbered from 1 to {len(found)}")
        return Blocks(self._document).steps([found[k - (k > 0)] for k in only] or found)

    def derivation(self) -> Markup:
        return self.steps()

    def code(self, target: str) -> Markup:
        result = self._result(self._document.target(target))
        (card,) = self._document.cards_of([result.target])
        return placed("source.html", text=card.code)

    def claim(self, text: str, given: str | None = None, expect: str | None = None) -> Claim:
        (claim,) = judged(self._document, [text], given)
        if expect not in (None, claim.verdict):
            raise InputError(
                f"{text} is {claim.verdict}, not {expect}. {' '.join(claim.sentences)}"
            )
        return claim

    def example(self, /, **known: Any) -> FitCalls:
        model = self._derivation.model
        if path := example_file(model):
            self._read(path)
        return self._fitted(read_example(model, known))

    def fit(
        self,
        /,
        file: str | None = None,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        count: str | None = None,
        counts: Sequence[float] | None = None,
        **values: Any,
    ) -> FitCalls:
        """A name of the model's own comes before an option for reading."""
        model = self._derivation.model
        data: Any = {v.name: values.pop(v.name) for v in model.table_columns if v.name in values}
        if bool(data) == bool(file):
            names = ", ".join(f"{column.name}=[...]" for column in model.table_columns)
            raise InputError(f"fit takes its data either as {names} or as file=")
        if file and counts is not None:
            raise InputError("counts= goes with lists; for a file, name its column with count=")
        if file:
            data = self._read((self._root / file).resolve())
            if not data.is_relative_to(self._root.resolve()):
                raise InputError(f"{file} is outside the site's folder")
        elif counts is not None:
            data[count := "counts"] = counts
        given = (values.keys() & OPTIONS) - {variable.name for variable in model.known}
        options = {option: values.pop(option) for option in given}
        try:
            layout = msgspec.convert({"columns": columns or {}, "count": count, **options}, Layout)
        except msgspec.ValidationError as error:
            raise InputError(f"fit: {error}") from None
        return self._fitted(read(model, data, values, layout))

    def _fitted(self, reading: Reading) -> FitCalls:
        return FitCalls(fit(self._document.verified, reading.sample), reading.dropped)

    def _definitions(self) -> dict[str, Any]:
        return {definition.symbol.name: definition for definition in self._derivation.definitions}

    def _carded(self, text: str) -> Target:
        target = self._document.target(text)
        return target if target in self._derivation.missing else self._result(target).target

    def _result(self, target: Target) -> Result:
        if target not in self._derivation.results:
            why = self._derivation.missing.get(target)
            reason = f" {self._writer.plain(why)}" if why else ""
            raise InputError(f"{self.name} has no verified formula for {target}.{reason}")
        return self._derivation.results[target]

    def _sides(self, target: Target, main: bool, spelled: bool) -> tuple[str, str]:
        """Of the result or, for what is only a step on the way, of its last line."""
        derivation, writer = self._derivation, self._writer

        def written(value: Any) -> Any:
            return derivation.spelled_out(value) if spelled and value is not None else value

        lines = [step for step in derivation.steps_of(target) if step.value is not None]
        if lines and target not in derivation.results and target not in derivation.missing:
            step = replace(lines[-1], value=written(lines[-1].value))
            right = steps.right_side(writer, target, step) + writer.proviso(written(step.given))
            return writer.left(target, step.value, step.up_to_constant), right
        result = self._result(target)
        cases = [
            replace(
                c,
                when=written(c.when),
                value=written(c.value),
                ends=c.ends and tuple(map(written, c.ends)),
            )
            for c in result.cases
        ]
        result = replace(result, cases=tuple(cases), support=written(result.support))
        right = (
            results.outcome(writer, result, result.main)
            if main
            else results.all_cases(writer, result)
        )
        return writer.left(target, result.main.value), right
