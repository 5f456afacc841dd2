"""One model's page, and its row in the table of conjugate priors."""

from collections.abc import Iterator
from pathlib import Path

import sympy as sp
from markupsafe import Markup

from derivations import pipeline
from derivations.errors import located
from derivations.estimates.fit import fit
from derivations.figures.calls import example_figure, figure
from derivations.formula.nodes import MatrixWhere
from derivations.model.families import Distribution
from derivations.model.schema import read_text
from derivations.model.targets import Target
from derivations.site import downloads, overview
from derivations.site.blocks import Blocks
from derivations.site.claims import judged
from derivations.site.records import FOLDER, Conjugacy, Page, Read, Summary
from derivations.symbolic.records import Derivation, Result
from derivations.tables.example import example_file, read_example
from derivations.typeset.document import Document
from derivations.typeset.parts import results, steps
from derivations.typeset.parts.worked import WorkedExample
from derivations.typeset.templating import fill, raw
from derivations.typeset.words import Math, Words, listed, words

_PRIVATE = (
    "{name}: its page leaves out the rows of {file}, and so has no sliders or download. "
    "To publish them, add public_data: [{name}] to the plugin's settings."
)


def model_page(path: Path, read: Read = lambda path: path, is_public: bool = False) -> Page:
    """The rows of an example's file stay off the page unless they are public. Those in the model
    file itself are shown with it anyway."""
    document = Document(pipeline.verified(read(path), ask=None))
    model, example, picture = document.model, None, Markup()
    if data := example_file(model):
        read(data)
    files = {f"{FOLDER}/downloads/{model.name}.toml": read_text(path)}
    shortfalls = tuple(pipeline.shortfalls(document.verified))
    if model.example:
        fitted = fit(document.verified, read_example(model).sample)
        example = WorkedExample(fitted, shows_rows=is_public or not data)
        if example.shows_rows:
            picture = raw(example_figure(fitted))
            files[f"{FOLDER}/downloads/{model.name}.csv"] = downloads.table(fitted)
        else:  # a live figure carries the rows, and that of a latent model draws them
            picture = Markup() if model.latents else raw(figure(fitted, live=False))
            shortfalls += (_PRIVATE.format(name=model.name, file=model.example.file),)
    summary = summary_of(document)
    with located(model.source):
        markdown = fill(
            "model.md",
            document=document,
            blocks=Blocks(document, on_own_page=True),
            cards=overview.main_and_further(document),
            is_conjugate=bool(summary.conjugacy),
            example=example,
            command=example and downloads.command(example.fit),
            renamed=_renamed(document),
            figure=picture,
            claims=judged(document, model.claims),
            source=read_text(path),
        )
    return Page("", markdown, summary, shortfalls=shortfalls, downloads=files)


def _renamed(document: Document) -> Words:
    """The known values that a command names otherwise than the page: t may well be τ²."""
    model = document.model
    names = (v.name for v in model.known if model.symbols.get(v.name, v.name) != v.name)
    return listed(words(f"{name} is ", document.writer.math(name)) for name in names)


def summary_of(document: Document) -> Summary:
    model, checks = document.model, document.verified.checks.values()
    closed = {target.kind for target in overview.closed_forms(document)}
    return Summary(
        name=model.name,
        title=document.title,
        description=document.description,
        group=model.group.strip(),
        likelihood=overview.likelihood(document),
        prior=overview.prior(document),
        solved=overview.solved(document),
        closed_forms=tuple(sorted(closed)),
        lines=sum(check.lines for check in checks),
        cases=tuple(check.cases for check in checks),
        worst_error=max((check.worst_error for check in checks), default=0.0),
        conjugacy=_conjugacy(document),
    )


def _conjugacy(document: Document) -> Conjugacy | None:
    """A prior is conjugate if each unknown's posterior is in its own prior's family.

    Full conditionals alone are not enough, and a model of two groups only repeats that of one.
    """
    derivation, writer = document.derivation, document.writer
    updates = [_update(derivation, unknown.name) for unknown in document.model.unknowns]
    posteriors = [update for update in updates if update]
    in_groups = updates[1:] and document.model.likelihood.has(sp.Piecewise, MatrixWhere)
    if in_groups or not all(updates) or all(r.target.kind != "posterior" for r in posteriors):
        return None
    points = [
        derivation.results[t]
        for t in document.targets
        if t.kind in ("mle", "map", "posterior_mean")
    ]
    predictive = [r for target, r in derivation.results.items() if target.kind == "predictive"]
    shown = [result for result in posteriors + points + predictive if result.main.value is not None]
    used = derivation.definitions_in(p for r in shown for p in (r.main.value, r.main.when))

    def lines(chosen: list[Result]) -> Iterator[Math]:
        return (Math(results.main_line(writer, result)) for result in chosen if result in shown)

    return Conjugacy(
        model=tuple(
            map(Math, steps.observation(writer) + steps.censoring(writer) + steps.priors(writer))
        ),
        update=(*lines(posteriors), *map(writer.definition, used)),
        estimates=tuple(lines(points)),
        predictive=tuple(lines(predictive)),
    )


def _update(derivation: Derivation, name: str) -> Result | None:
    prior = derivation.model.priors.get(name)
    family = prior and prior.named and prior.named.family
    for kind in ("posterior", "conditional"):
        result = derivation.results.get(Target(kind, name))
        member = result.main.value if result else None
        if isinstance(member, Distribution) and member.family == family:
            return result
    return None
