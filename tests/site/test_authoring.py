"""What an author meets: the messages for mistakes, and the starter's workflow."""

import re
import shlex
import subprocess

import pytest
import yaml
from test_site import course, edit, in_one_process, lesson  # noqa: F401

from derivations.errors import InputError

START = '<% set m = model("waiting") %>\n<% set f = m.example() %>\n'


@pytest.fixture
def root(course):  # noqa: F811
    return course


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("m.mle", "a model has no mle; numbers come from .example()"),
        ("m.fit(x=[1]).map.lambda", "has no prior, or its values are not given"),
        ("plot(curve(m, 'likelihood'), x='lambda', over=[0, 1])", "curve: fit must be a fit"),
        ("m.equation()", "equation: missing a required argument: 'target'"),
        ("model('waiting', symbols='p')", "symbols must be a mapping"),
        ("'See ' ~ m.link", "link is not called"),
        ("figure", "figure is not called"),
        ("f.maximum('mle')", "ask for .status, .reason, .points"),
        ("curve(f, 'prior.lambda')", "put it in plot(...)"),
        ("f.mle | places(2)", "name the unknown"),
        ("answer(f, 'credible_interval.lambda')", "ask for one entry, from credible_interval"),
        ("answer(f.credible_interval.lambda)", "the value must be one finite number"),
        ("answer(f, 'lambda')", 'name a number of the fit, such as "mle.theta"'),
        ("answer(1, slips={'half': 'x'})", 'the slip "half" must be one finite number'),
        ("exercise(1, 2)", "write <% call(k, n) exercise("),
        ("m.title | percent", "percent takes a number"),
    ],
)
def test_a_mistake_is_told_in_the_authors_terms(root, call, message):
    with pytest.raises(InputError, match=f"lesson.md, line 3: .*{re.escape(message)}"):
        lesson(f"{START}<< {call} >>", root)


def test_build_names_every_faulty_page_and_exits_with_2(root, command):
    (root / "docs/old.md").write_text("# Old\n\nCafé", "latin-1")
    (root / "docs/slip.md").write_text(f"{START}\n<< figure(m) >>")
    done = command("build")
    said = done.stderr
    assert done.returncode == 2 and "internal" not in said
    assert "old.md, line 3: a page must be saved as UTF-8" in said and "slip.md, line 4" in said


def test_the_starters_workflow_passes_and_stops_a_wrong_claim(root, monkeypatch, command):
    """The shell expands each step, and its commands then run in this process."""
    steps = yaml.safe_load((root / ".github/workflows/publish.yml").read_text())["jobs"]["build"]
    install, *scripts = (step["run"] for step in steps["steps"] if "run" in step)

    def commands(script):
        echo = 'derivations() { echo derivations "$@"; }; pip() { echo pip "$@"; }; '
        shell = subprocess.run(["bash", "-ec", echo + script], capture_output=True, check=True)
        return [shlex.split(line) for line in shell.stdout.decode().splitlines()]

    def codes(scripts):
        return [command(*words[1:]).returncode for one in scripts for words in commands(one)]

    monkeypatch.setenv("DERIVATIONS_SOURCE", "./source")
    monkeypatch.setenv("SITE_URL", "https://example.org/course")
    assert commands(install) == [["pip", "install", "./source"]]
    assert codes(scripts) == [0, 0, 0, 0]
    uploaded = root / steps["steps"][-1]["with"]["path"]
    assert 'href="/course/assets/' in (uploaded / "404.html").read_text("utf-8")
    edit(root / "models/waiting.toml", "1 / mean(x)", "mean(x)")
    assert codes(scripts[1:2]) == [1]
