"""Opening the site, finding a page, and understanding what is on it."""

import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.browser import served

DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 375, "height": 700}

# What a student types, and a page that is a right answer.
QUERIES = {
    "Bernoulli": "bernoulli-beta",
    "Gaussian": "models/normal-",
    "MLE": "02-maximum-likelihood",
    "MAP": "05-maximum-a-posteriori",
    "iid": "glossary/#iid",
    "regularization": "09-map-as-regularisation",
    "Bayes theorem": "04-priors-and-bayes-rule",
    "marginal likelihood": "glossary/#evidence",
    "naïve Bayes": "models/naive-bayes",
    "MSE": "12-how-good-is-an-estimator",
    "method of moments": "12-how-good-is-an-estimator",
    "Gibbs sampling": "16-learning-the-prior",
    "AB test": "13-comparing-two-groups",
    "classification": "14-classifying",
    "expectation maximization": "15-hidden-variables",
    "shrinkage": "16-learning-the-prior",
    "Tikhonov": "models/ridge",
    "Gaussian mixture": "models/normal-mixture",
    "poisson gamma": "models/poisson-gamma",
    "von Mis": "models/von-mises",
    "transition matrix": "models/markov-chain",
    "survival analysis": "models/(exponential-censored|hazard-ratio)",
    "difference between MLE and MAP": "05-maximum|11-choosing",
    "dirichelt": "-dirichlet",
}

MEANINGS = {
    "course/03-where-it-overfits/": ["called its support", "A derivative by one unknown"],
    "course/05-maximum-a-posteriori/": ["Is distributed as", "The Normal distribution"],
    "course/07-conjugate-priors/": ["on the scale that multiplies", "The Dirichlet distribution"],
    "course/08-prediction/": ["The Bernoulli distribution", "The negative binomial"],
    "course/09-map-as-regularisation/": ["The identity matrix", "first derivatives", "Its rate is"],
    "models/ab-test/": ["The log-posterior, but for a constant"],
    "models/von-mises/": ["Bessel function", "is the angle of the point"],
}


def hits(page, query):
    """The links of the first three pages found."""
    box, items = page.get_by_role("textbox", name="Search"), page.locator(".md-search-result__item")
    box.fill("")
    box.press("End")  # Material listens for keys
    items.first.wait_for(state="detached")
    box.fill(query)
    box.press("End")
    items.first.wait_for()
    return page.locator(".md-search-result__item:nth-child(-n + 3) > a")


def test_links_sliders_and_search_work_from_a_folder(browser, site):
    with browser.new_context(viewport=DESKTOP) as context:
        requests = []
        context.on("request", lambda request: requests.append(request.url))
        page = context.new_page()
        page.goto((site / "index.html").as_uri())
        page.locator(".md-tabs").get_by_role("link", name="Course").click()
        assert page.locator("h1").inner_text().startswith("The course")
        hits(page, "Bernoulli").filter(has_text="Coin flips with a Beta prior").click()
        page.locator(".controls").first.wait_for()
        before = page.locator(".readings").first.inner_text()
        page.get_by_role("slider").first.press("End")
        page.locator(".readings").first.filter(has_not_text=before).wait_for()
        assert page.locator(".readings").first.inner_text() != before
        assert all(url.startswith(("file:", "blob:", "data:")) for url in requests)


def test_the_page_for_a_wrong_address_finds_its_site_under_a_path(page, site, tmp_path):
    (tmp_path / "notes").symlink_to(site)
    with served(tmp_path) as address:
        wrong = f"{address}notes/no/such/"
        page.route(wrong, lambda route: route.fulfill(status=404, path=site / "404.html"))
        page.goto(wrong, wait_until="commit")
        page.wait_for_selector("a.md-logo[href^='/notes/']", state="attached")
        page.wait_for_function("getComputedStyle(document.body).getPropertyValue('--serif')")


def test_search_knows_the_subjects_words_and_previews_sentences(page, address):
    page.set_viewport_size(DESKTOP)
    page.goto(address + "reference/")
    for query, wanted in QUERIES.items():
        links = hits(page, query).evaluate_all("(all) => all.map((a) => a.pathname + a.hash)")
        assert any(re.search(wanted, link) for link in links), (query, links)
    preview = hits(page, "score").filter(has_text="Score").first.inner_text()
    assert "The derivative of the log-likelihood with respect to the unknown." in preview
    preview = hits(page, "hyperparameter").filter(has_text="sets the prior").first.inner_text()
    assert "such as the Beta’s a and b." in preview


def test_the_index_says_what_each_model_is_and_has(page, address):
    page.goto(address + "models/")
    for title, cells in {
        "Poisson counts with a Gamma prior": ["Poisson", "Gamma", "MLE, MAP, posterior"],
        "Logistic regression": ["Bernoulli", "multivariate Normal", "none"],
    }.items():
        row = page.get_by_role("row").filter(has=page.get_by_role("link", name=title, exact=True))
        assert row.locator("td").all_inner_texts()[1:] == cells


def test_a_page_leads_with_three_results_and_explains_its_terms_and_symbols(page, address):
    page.goto(address + "models/bernoulli-beta/")
    first = page.locator(".results").first.locator(".result")
    kinds = first.evaluate_all("(cards) => cards.map((card) => card.id)")
    assert kinds == ["mle-theta", "map-theta", "posterior-theta"]
    special = page.locator("#map-theta .exceptions .note").first
    assert not special.is_visible()
    page.locator("#map-theta").get_by_text("special cases").click()
    assert special.inner_text().startswith("Otherwise, if")
    key = page.locator("#steps-predictive ~ .key").first
    key.locator("summary").click()
    for meaning in ("The Beta function", "The Bernoulli distribution", "Is distributed as"):
        assert meaning in key.inner_text()
    page.locator("#mle-theta .term").first.click()
    assert page.locator("h2:target").inner_text().startswith("MLE")


def test_steps_in_a_lesson_bring_the_definitions_that_they_use(page, address):
    page.goto(address + "course/05-maximum-a-posteriori/")
    recalled = page.locator(".steps > li:first-child", has_text="The names used below")
    coin, *_, normal = recalled.all_text_contents()
    assert "k=∑" in coin and "x¯=" in normal and "S=∑" in normal
    page.goto(address + "course/01-probability-to-inference/")  # whose steps define k themselves
    assert "k=∑" in page.locator(".steps").first.text_content() and not recalled.count()
    assert "Beta" not in "".join(page.locator(".key").all_text_contents())  # it has no prior yet


@pytest.mark.parametrize(("path", "meanings"), MEANINGS.items())
def test_a_symbol_is_explained_on_the_page_that_uses_it(page, address, path, meanings):
    page.goto(address + path)
    page.locator("details").evaluate_all("(all) => all.forEach((one) => (one.open = true))")
    text = page.locator("article").inner_text()
    assert [meaning for meaning in meanings if meaning not in text] == []


def test_a_worked_example_can_be_checked_from_its_page(page, address, tmp_path):
    page.goto(address + "models/ridge/")
    for name in ("the data", "the model file"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name, exact=True).click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
    table = np.loadtxt(tmp_path / "ridge.csv", delimiter=",", skiprows=1)
    x, y = table[:, :-1], table[:, -1]
    line = page.locator(".steps > li", has_text="Multiply out the data")
    shown = line.locator("math:not([aria-hidden]) mn").all_text_contents()
    assert list(map(float, shown)) == [*np.ravel(x.T @ x), *(x.T @ y)]

    _, *arguments = shlex.split(page.locator("pre", has_text="derivations fit").first.inner_text())
    command = [sys.executable, "-m", "derivations", *arguments, "--json"]
    fitted = json.loads(subprocess.check_output(command, cwd=tmp_path))
    ridge = np.linalg.solve(x.T @ x + 10 / 400 * np.eye(3), x.T @ y)
    assert fitted["map"]["values"][0]["beta"] == pytest.approx(ridge)
    code = page.locator("#map-beta").get_by_role("button", name="NumPy").get_attribute("data-copy")
    assert "t: τ² > 0, known" in code
    assert re.search(r"There v is .+ and t is .2", page.locator("article").text_content())
    assert "21.025" in page.locator("#worked-example ~ .steps").first.text_content()


def test_on_a_phone_a_chain_breaks_at_its_relations_first(page, address):
    page.set_viewport_size(PHONE)
    page.goto(address + "models/ab-test/")
    formula = page.locator("li", has_text="The mean of a sum").locator(".wraps")
    lines = formula.locator("math[aria-hidden]").evaluate_all(
        """(all) => {
          const boxes = all.map((piece) => piece.getBoundingClientRect());
          return all
            .filter((_, i) => i && boxes[i].left < boxes[i - 1].right - 2)
            .map((piece) => piece.textContent.trim()[0]);
        }"""
    )
    assert lines == ["="]


def test_an_example_says_once_why_it_has_no_estimate(page, address):
    page.goto(address + "models/eight-schools/")
    assert page.get_by_text("The likelihood keeps rising").count() == 1


@pytest.mark.parametrize("model", ["ridge", "normal-inverse-gamma"])
def test_on_a_phone_a_line_breaks_only_at_a_sign_outside_brackets(page, address, model):
    page.set_viewport_size(PHONE)
    page.goto(f"{address}models/{model}/")
    breaks = page.evaluate(
        """() => [...document.querySelectorAll(".wraps")].flatMap((formula) => {
          const pieces = [...formula.querySelectorAll("math[aria-hidden]")];
          const texts = pieces.map((piece) => piece.textContent);
          const boxes = pieces.map((piece) => piece.getBoundingClientRect());
          return [...texts.keys()]
            .filter((i) => i && boxes[i].left < boxes[i - 1].right - 2)
            .map((i) => [texts.slice(0, i).join("").trim(), texts[i].trim()]);
        })"""
    )
    assert len(breaks) > 20
    for before, after in breaks:
        assert sum(map(before.count, "([{")) == sum(map(before.count, ")]}")), before
        assert re.search(r"(,|and|or)$", before) or re.match(r"[-−+×⋅=≈∼∝<>≤≥⟺,]|[a-z]{2}", after)


def test_a_screen_reader_gets_each_formula_once_and_whole(page, address):
    page.goto(address + "models/ridge/")
    formula = page.locator("#log_evidence .wraps").first
    pieces = formula.locator("math[aria-hidden]").all_text_contents()
    (whole,) = formula.get_by_role("math").all_text_contents()
    assert len(pieces) > 2 and whole == "".join(pieces).replace("×", "")
