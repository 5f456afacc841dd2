"""Verdicts on the lines of a document. Each line ends with the verdicts that it must get."""

import json
import subprocess
import sys

import numpy as np
import pytest

import derivations
from derivations.documents.passages import passages
from derivations.documents.report import marked
from derivations.documents.verdicts import Judges
from derivations.errors import InputError
from derivations.model.build import parse_model
from derivations.site.typed import check_typed

WAITS = """
likelihood = "Exponential(rate=r)"
prior.r = "Gamma(shape=a, rate=b)"
observed.x = "(0, inf)"
unknown.r = "(0, inf)"
known.a = "(1, inf)"
known.b = "(0, inf)"
"""
LINE = """
likelihood = "Normal(mean=a + b * x, var=v)"
observed.y = "(-inf, inf)"
covariates.x = "(-inf, inf)"
unknown.a = "(-inf, inf)"
unknown.b = "(-inf, inf)"
known.v = "(0, inf)"
"""
DOCUMENTS = {
    "identities": r"""
        $$-\log L(r) = r T - n \log r$$ right
        $$\ell(r) \propto \log r - r \bar x$$ right
        $$\ell(r) = \log r - r \bar x + C$$ wrong
        $$\sum_i (x_i - r)^2 = \sum_i (x_i - \bar x)^2 + n (\bar x - r)^2$$ right
        $$\sum_i (x_i - 1/r)^2 = \sum_i (x_i - \bar x)^2 + (\bar x - 1/r)^2$$ wrong
        $$\frac{d^2 \ell(\hat r)}{dr^2} = -n \bar x^2$$ right
        $$\hat r = \arg\min_r (r \bar x - \log r) = q = 1 / \bar x$$ right unread right
        $$T = \sum_i x_i, \qquad T = \sum_i x_i^2$$ definition wrong
    """,
    "slips": r"""
        $$p(r \mid D) \propto r^{a + n - 1} e^{-r (b + T)} = r^{a-1} r^n e^{-rb-rT}$$ right right
        $$\log p(r \mid D) = (a + n) \log r - (b + T) r + \text{const}$$ wrong
        $$\frac{d}{dr} \log p(r \mid D) = \frac{a + n}{r} - b - T = 0$$ follows follows
        $$\hat r = \frac{a + n}{b + T}$$ follows
        $$E[r \mid D] = \frac{a + n + 1}{b + T}$$ follows
        $$\mathrm{Var}[r \mid D] = \frac{a + n}{b + T}$$ wrong
        $$r \mid D \sim \mathrm{Gamma}(a + n, 1 / (b + T))$$ right
        where $T = \sum_i x_i$. definition
    """,
    "habits": r"""
        $$L(r) = n \log r - r \sum_i x_i, \quad \frac{dL}{dr} = n / r$$ right wrong
        With $p(r) \propto 1$, $r \mid D \sim \mathrm{Gamma}(n + 1, \sum_i x_i)$. unread unread
    """,
    "examples": r"""
        Let $T = \sum_i x_i$. With $n = 5$ and $T = 20$, definition definition definition
        $\hat r_{ML} = 5/20 = 0.25$, and not $5/20 = 0.52$. right right wrong
        Had we seen others, $\hat r_{ML} = 0.7$. unread
        If $a = 2$, then $\hat r_{MAP} = (n + 1) / (b + T)$. definition right
    """,
    "qualified": r"""
        Dropping constants, $\log p(r \mid D) = (a + n - 1) \log r - (b + T) r$. right
        Ignoring constants, $\log p(r \mid D) = (a + n) \log r - (b + T) r$. wrong
        Hence $p(r \mid D) = r^{a + n - 1} e^{-(b + T) r}$ up to a constant, for $T$ right
        being $T = \sum_i x_i$. definition
        The Bayes estimator is $\hat r = (a + n) / (b + T)$, right
        but not $\hat r_{MAP} = (a + n) / (b + T)$. follows
        The MLE is $\hat r = (n - 2) / T$. wrong
        An unbiased estimator is $\hat r = (n - 1) / T$. unread
        Asymptotically, $\mathrm{Var}(\hat r_{ML}) = r^2 / n$. unread
        Exactly, $\mathrm{Var}(\hat r_{ML}) = r^2 / n$. wrong
        In the special case of equal rows, $\hat r_{ML} = 1 / \max_i x_i$. unread
        Under a flat prior, $E[r \mid D] = (n + 1) / T$. unread
        Then $p(x \mid D) = (a + n) (b + T)^{a + n} / (b + T + x)^{a + n + 1}$, right
        or $p(x_* \mid D) = (a + n) (b + T)^{a + n} / (b + T + x_*)^{a + n}$. wrong
    """,
    "renamed": r"""
        We could take the negative log-likelihood. Instead, we differentiate:
        $\ell'(r) = \sum_i x_i - n / r$. wrong
        The negative log-likelihood is $\ell(r) = r \sum_i x_i - n \log r$. right
        Its slope is $\ell'(r) = \sum_i x_i - n / r$. right
        Take the log of the posterior: $l(r) = (a + n - 1) \log r - (b + n \bar x) r$. right
        So $l'(r) = (a + n - 1) / r - b - n \bar x = 0$. right right
        Again, $\ell(r) = n \log r - r \sum_i x_i$, right
        and $\ell''(r) = -(a + n - 1) / r^2$. wrong
    """,
    "letters": r"""
        $\log a^k = k \log a$, $\log(a + k) = k \log a$, $h(2 r) = 2 h(r)$ right unread unread
        $\frac{d\ell}{dr}(r) = n / r - n.\bar x$, $\frac{dL}{dr} = 0$ right right
        $\frac{d^2\ell}{dr^2}(\hat r) = -n \bar x^2$ right
        $L(r) = \prod_i e^{-r x_i} r^n$, $L(r) = \prod_i e^{-r x_i} r$ right wrong
        $I_1(r) = 2 / r^2$ wrong
        $\xi = 2 n$, $p_i = r x_i$, $\sum_i p_i = r n \bar x$ definition definition right
        $p(r^2 \mid D) \propto r^{a + n - 1} e^{-r (b + n \bar x)}$ unread
    """,
    "prose": r"""
        So $r = 1 / \bar x$, and $\ell''(r) = -n \bar x / r$. right wrong
        At the critical point $r = 1 / \bar x$, $\ell''(r) = -n \bar x / r$. right right
        If $\sum_i x_i^2 = n \bar x^2$, the rows are equal. unread
        $E[r \mid D] = \frac{a}{b}$ wrong
        Under a Gamma$(a, b)$ posterior, $E[r \mid D] = a / b$, $V[r \mid D] = a / b$. right wrong
    """,
    "statistics": r"""
        $\sum_i x_i \sim Gamma(n, rate=r)$, $\sum_i x_i \sim Gamma(n, scale=r)$ right wrong
        $2 r \sum_i x_i \sim \chi^2_{2n}$, $2 r \sum_i x_i \sim \chi^2_{3n}$ right wrong
        $Bias(\hat r) = r / (n - 1)$, $MSE(\hat r) = r^2 / n$ right wrong
        $\bar x \sim N(1/r, 1 / (n r^2))$, $n / \hat r_{ML} \sim Gamma(n, rate=r)$ unread right
    """,
}
WORDS = {"right", "wrong", "follows", "definition", "unread"}


@pytest.fixture(scope="module")
def judges():
    return Judges(parse_model(WAITS), None)


@pytest.fixture(scope="module")
def line_judges():
    return Judges(parse_model(LINE), None)


@pytest.mark.parametrize("name", DOCUMENTS)
def test_each_line_gets_its_verdict(judges, name):
    text = "\n".join(line.strip() for line in DOCUMENTS[name].splitlines())
    expected = [
        (number, word)
        for number, line in enumerate(text.split("\n"), 1)
        for word in line.rpartition("$")[2].split()
        if word in WORDS
    ]
    lines = marked(judges, name, passages(text, ".md")).lines
    assert [(x.line, "follows" if x.follows else x.verdict) for x in lines] == expected


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "waits.toml").write_text(WAITS)
    (tmp_path / "class").mkdir()
    (tmp_path / "class/good.txt").write_text("l'(r) = n/r - sum(x)\nl''(r) = mystery")
    (tmp_path / "class/slip,1.txt").write_text("S = sum(x)\n\nl'(r) = n/r + S\nr_hat = -n/S")
    (tmp_path / "class/torn.txt").write_bytes(b"\xe9")
    return tmp_path


def test_a_folder_gives_messages_a_table_and_annotations(folder, command, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    done = command("check", "waits.toml", "--file", "class")
    output = " ".join(done.stdout.split())
    assert done.returncode == 1
    assert "class/slip,1.txt:3: wrong: l'(r) = n/r + S For x = " in output
    assert "It was read as score.r = " in output and "It uses S = sum(x), from line 1." in output
    assert "class/good.txt 1/2 1 0 0 class/slip,1.txt 3/3 0 1 1 line 3" in output
    assert "class/torn.txt 0/0 0 0 0 save the file as UTF-8" in output
    assert "::error file=class/slip%2C1.txt,line=3,title=wrong::" in output
    assert "::warning file=class/slip%2C1.txt,line=4," in output


def test_an_unread_line_fails_only_a_strict_check(folder, command):
    done = command("check", "waits.toml", "--file", "class/good.txt", "--json", "--strict")
    claims = json.loads(done.stdout)["claims"]
    assert done.returncode == 3
    assert [(c["line"], c["verdict"]) for c in claims] == [(1, "right"), (2, "unread")]
    assert derivations.check_files("waits.toml", "class/good.txt")
    (folder / "empty.md").write_text("No mathematics.")
    assert derivations.check_files("waits.toml", "empty.md").exit_code == 3


def test_a_hat_is_the_moment_estimate_only_while_the_text_speaks_of_moments():
    model = parse_model(
        'likelihood = "1 / t"\nobserved.x = "[0, t]"\nunknown.t = "(0, inf)"', "ends", "ends"
    )
    text = (
        "## The method of moments\n"
        r"So $\hat t = 2 \bar x$, with $\mathrm{Var}(\hat t) = t^2 / (3 n)$. "
        r"By maximum likelihood, $\hat t = 2 \bar x$."
    )
    lines = marked(Judges(model, None), "ends", passages(text, ".md")).lines
    assert [line.verdict for line in lines] == ["right", "right", "wrong"]


def test_a_log_likelihood_that_cancels_in_floats_is_not_accused():
    model = derivations.load("logistic-regression")
    claim = r"-\ell(\beta) = \sum_i [\log(1 + e^{x_i^T \beta}) - y_i x_i^T \beta]"
    assert derivations.check(model, claim)


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        (r"\sum_i x_i (y_i - a - b x_i) = 0", "right"),
        (r"\sum_i x_i^2 (y_i - a - b x_i) = 0", "wrong"),
        (r"\bar y \sim N(a + b \bar x, v / n)", "right"),
        (r"\bar y \sim N(a + b \bar x, v)", "wrong"),
        (r"\bar y \sim N(a, v / 10)", "unread"),
        (r"\bar y \sim N(5, 0.4)", "unread"),
        (r"\hat b \sim N(b, v / \sum_i (x_i - \bar x)^2)", "right"),
    ],
)
def test_the_normal_equations_and_sampling_distributions_of_a_line(line_judges, line, verdict):
    (judged,) = marked(line_judges, "line", passages(f"${line}$", ".md")).lines
    assert judged.verdict == verdict


def test_a_sum_of_counts_has_its_distribution():
    text = r"$\sum_i x_i \sim Poisson(n \lambda)$, $\sum_i x_i \sim Poisson(\lambda)$"
    judges = Judges(derivations.load("poisson-gamma").statement, None)
    lines = marked(judges, "counts", passages(text, ".md")).lines
    assert [line.verdict for line in lines] == ["right", "wrong"]


def test_words_in_plain_working_are_no_products_of_letters(judges):
    text = "Let T = sum x_i be the total\nTaking logs, ln L = n ln(r) - r T"
    lines = marked(judges, "plain", passages(text, ".txt")).lines
    assert [line.verdict for line in lines] == ["definition", "right"]


def test_a_claim_may_be_written_as_in_a_document():
    (judgement,) = derivations.check(derivations.define(WAITS), "L(r) ∝ r^n e^(-rT), T = Σxᵢ")
    assert judgement.verdict == "right"


def test_a_page_is_checked_only_where_it_names_a_model():
    page = "$l'(r) = n$\n<# check: waits #>\n$l'(r) = << 1 >>$\n\n$l'(r) = n / r$\n"
    with pytest.raises(InputError, match=r"^page.md:5: wrong") as refusal:
        check_typed("page.md", page, lambda name: parse_model(WAITS))
    assert str(refusal.value).count("page.md") == 1


def test_two_calls_on_a_checked_page_are_not_taken_for_one_number():
    page = "<# check: waits #>\nWe have $n - 1 = << 3 >>$ and $n + 1 = << 5 >>$.\n"
    check_typed("page.md", page, lambda name: parse_model(WAITS))
    with pytest.raises(InputError, match="wrong"):
        check_typed("page.md", page + "\n$l'(r) = n$\n", lambda name: parse_model(WAITS))


def test_correct_code_passes_in_dimension_one_and_within_a_tolerance():
    model = derivations.define(
        likelihood="Normal(mean=mu, var=1)",
        observed={"x": "(-inf, inf)^d"},
        unknown={"mu": "(-inf, inf)^d"},
        known={"d": "{1, 2}"},
    )
    rounded = "mle.mu", lambda x: x.astype(np.float32).mean(axis=0)
    shrunk = "mle.mu", lambda x, n: x.sum(axis=0) / (n + 1)
    verdicts = derivations.check(model, rounded, shrunk, tolerance=1e-5)
    assert [judgement.verdict for judgement in verdicts] == ["right", "wrong"]


def test_a_failing_assertion_shows_the_whole_verdict(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "class Verdict(tuple):\n"
        "    is_verdict = True\n"
        "    __repr__ = lambda self: 'wrong: mine\\n  ' + 'long ' * 80 + '\\n  the end'\n"
        "def test_it():\n"
        "    assert Verdict()\n"
    )
    run = [sys.executable, "-m", "pytest", "-p", "derivations.pytest_plugin", "test_mine.py"]
    output = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "long " * 79 in output and "  the end\n" in output
    assert derivations.Judgements.is_verdict


def test_a_line_need_not_provide_for_a_constant_covariate_or_a_huge_log_density():
    model = parse_model("""
    likelihood = "Normal(mean=a + b * t, var=1)"
    observed.y = "(-inf, inf)"
    covariates.t = "(-inf, inf)"
    unknown = { a = "(-inf, inf)", b = "(-inf, inf)" }
    """)
    text = r"""
    $$Q = \sum_i (t_i - \bar t)^2, \quad s = \sum_i (t_i - \bar t) y_i / Q$$
    $$\frac{\partial \ell}{\partial b} = Q (s - b) - n \bar t (a + b \bar t - \bar y)$$
    $$\frac{\partial \ell}{\partial b} = Q (s - b)$$
    $$\frac{\partial^2 \ell_i}{\partial a^2} = -1$$
    """
    lines = marked(Judges(model, None), "notes", passages(text.replace("    ", ""), ".md")).lines
    assert [line.verdict for line in lines[2:]] == ["right", "wrong", "right"]
    assert "ordinary data" in lines[2].sentences[-1]
