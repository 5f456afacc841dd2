"""From a site's models and lessons to finished Markdown. Nothing here knows of MkDocs.

Each page is cached and made in a worker process, so SymPy is imported only where there is work.
"""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from derivations import cache, pipeline
from derivations.errors import InputError
from derivations.site import listings
from derivations.site.records import FOLDER, Page, Read, Site, Summary, fingerprint
from derivations.site.syntax import is_template
from derivations.typeset.bundled import templates_key
from derivations.typeset.templating import fill

LISTINGS = ("index", "conjugate-priors", "families")

Navigation = list[str | dict[str, list[str]]]


@dataclass(frozen=True)
class Generated:
    """`navigation` lists the pages of `models`, by group."""

    models: list[Page]
    lessons: list[Page]
    navigation: Navigation


@dataclass(frozen=True)
class _Job:
    path: str
    key: cache.Key
    make: Callable[[Read], Page]


def generate(site: Site, lessons: Mapping[str, str]) -> Generated:
    """`lessons` is the Markdown of the author's pages by path. Those without calls are left out."""
    published, templates = site.published(), templates_key()
    for name in set(published).intersection(LISTINGS):
        raise InputError(f"{published[name]}: another page is called {name}; rename the file")
    jobs = [_model_job(path, site.has_public_data(path), templates) for path in published.values()]
    if published:
        jobs.append(_Job(f"{FOLDER}/families.md", (templates,), _families_page))
    models = _pages(jobs, "Deriving and verifying")
    summaries = [page.summary for page in models if page.summary]
    outline = repr(site), *map(str, published.values()), *(summary.name for summary in summaries)
    jobs = [
        _Job(
            path,
            (text, templates, *outline, _overview(text, summaries)),
            partial(_lesson, site, summaries, path, text),
        )
        for path, text in lessons.items()
        if is_template(text)
    ]
    written = _pages(jobs, "Writing the lessons")
    pipeline.end_workers()
    groups = listings.grouped(site, summaries)
    lists = _listings(groups) if published else []
    faults = [page.fault for page in models if page.fault]
    if faults and len(lists) == 1:  # the broken model may be the only conjugate one
        lists.append(failed(f"{FOLDER}/conjugate-priors.md", faults[0]))
    return Generated([*models, *lists], written, _navigation([*lists, *models], groups))


def _model_job(path: Path, is_public: bool, templates: bytes) -> _Job:
    key = str(path), str(is_public), templates
    return _Job(f"{FOLDER}/{path.stem}.md", key, partial(_model_page, path, is_public))


def _overview(text: str, summaries: list[Summary]) -> str:
    """What a page that speaks of all the models depends on."""
    return repr(summaries) if re.search(r"\b(checks|conjugate_table)\s*\(", text) else ""


def _pages(jobs: Sequence[_Job], label: str) -> list[Page]:
    found = {job.path: _recalled(job) for job in jobs}
    due = [job for job in jobs if found[job.path] is None]
    found |= {page.path: page for page in pipeline.in_parallel(_made, due, label)}
    return [page for page in found.values() if page]


def _recalled(job: _Job) -> Page | None:
    page: Page | None = cache.recall(("page", job.path, *job.key))
    fresh = page and all(fingerprint(path) == then for path, then in page.sources.items())
    return page if fresh else None


def _made(job: _Job) -> Page:
    sources: dict[Path, str] = {}

    def read(path: Path) -> Path:
        sources.setdefault(path, fingerprint(path))
        return path

    try:
        page = replace(job.make(read), path=job.path, sources=sources)
    except (InputError, pipeline.VerificationError) as fault:
        return replace(failed(job.path, fault), sources=sources)
    cache.store(("page", job.path, *job.key), page)
    return page


def failed(path: str, fault: Exception) -> Page:
    message = str(fault).replace(f"{Path.cwd()}{os.sep}", "")
    return Page(path, fill("fault.md", path=path, fault=message), fault=fault)


def _model_page(path: Path, is_public: bool, read: Read) -> Page:
    from derivations.site.model_page import model_page

    return model_page(path, read, is_public)


def _families_page(_: Read) -> Page:
    from derivations.site.families_page import entries

    return Page("", fill("families.md", entries=entries()))


def _lesson(site: Site, summaries: list[Summary], path: str, text: str, read: Read) -> Page:
    from derivations.site.lessons import lesson

    return lesson(site, summaries, path, text, read)


def _listings(groups: listings.Groups) -> list[Page]:
    summaries = [summary for members in groups.values() for summary in members]
    table = listings.conjugate_table(summaries, "")
    index = fill("index.md", groups=groups, count=len(summaries), has_table=bool(table))
    pages = [Page(f"{FOLDER}/index.md", index)]
    if table:
        pages.append(Page(f"{FOLDER}/conjugate-priors.md", fill("conjugates.md", table=table)))
    return pages


def _navigation(pages: list[Page], groups: listings.Groups) -> Navigation:
    """The listings and any broken pages, then the groups."""
    navigation: Navigation = [page.path for page in pages if page.summary is None]
    for group, members in groups.items():
        paths = [f"{FOLDER}/{summary.name}.md" for summary in members]
        navigation += [{group: paths}] if group else paths
    return navigation
