"""An author's own site, beside other plugins and extensions, as its reader sees it."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from benchmarks.browser import served
from derivations import pipeline
from derivations.site import publish

START = '<% set m = model("waiting") %>\n<% set f = m.example() %>\n'
POST = "Rate << f.mle.lambda >>.\n\n<< m.statement() >>\n\n<!-- more -->\n\nRest"
FILTERS = {
    "f.credible_interval.lambda | places(2)": "[0.06, 0.26]",  # of Gamma(7, 50)
    "f.credible_interval.lambda | percent": "[6%, 26%]",
    "f.credible_interval.lambda | round(1)": "[0.1, 0.3]",
    "[[0.5], [0.25]] | fraction": "[[1/2], [1/4]]",
}
PAGES = {
    "models/._waiting.toml": "\0\5\26\7\xff",  # as macOS leaves on a shared disk
    "docs/code.md": "??? solution\n    ```\n    a = 1\n\n    b = 2\n    ```\n",
    "docs/filters.md": START + "".join(f"- << {call} >>\n" for call in FILTERS),
    "docs/blog/index.md": "# Blog",
    "docs/blog/posts/a.md": f"---\ndate: 2026-01-02\n---\n# News\n{START}{POST}",
}
TYPED = {
    "docs/typed.md": "$a<b$, \\(c\\) and $$d$$.\n\n$$e$$\n\n\\[f\\]\n",
    "docs/macro.md": "$\\mine{x}$",
}
ARITHMATEX = "markdown_extensions:\n  - pymdownx.arithmatex: {generic: %s}\n"
LANGUAGES = "[{locale: en, name: English, default: true}, {locale: fr, name: Français}]"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Builds the starter with more files, and more lines after its list of plugins."""

    def build(files, settings, without=()):
        # Always in one place, so that its model is verified once.
        shutil.rmtree(root := tmp_path_factory.getbasetemp() / "course", ignore_errors=True)
        publish.new(root)
        for name in without:
            (root / name).unlink()
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, "latin-1")
        with (root / "mkdocs.yml").open("a", encoding="utf-8") as file:
            file.write(settings)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(root)
            patch.setenv("SITE_URL", "https://example.org/notes")
            patch.setattr(pipeline, "in_parallel", lambda job, items, label: list(map(job, items)))
            return publish.build(tmp_path_factory.mktemp("host") / "notes")

    return build


@pytest.fixture(scope="module")
def site(built):
    return built(PAGES | TYPED, "  - blog\n" + ARITHMATEX % "true")


@pytest.fixture(scope="module")
def address(site):
    with served(site.parent) as host:
        yield host + "notes/"


def test_links_and_figures_work_from_a_folder(page, site):
    page.goto((site / "index.html").as_uri())
    page.locator("article").get_by_role("link", name="Waiting times").click()
    page.get_by_label("paste").fill("1 3")
    expect(page.locator("[data-kind=mle] dd")).to_have_text("0.5")


def test_with_a_site_url_a_wrong_address_has_styles_and_a_way_home(page, site, address):
    wrong = address + "no/such/"
    page.route(wrong, lambda route: route.fulfill(status=404, path=site / "404.html"))
    page.goto(wrong)
    assert page.evaluate("getComputedStyle(document.body).getPropertyValue('--serif')")
    page.locator("a.md-logo").first.click()
    expect(page.locator("h1")).to_contain_text("How often does the bus come?")


def test_filters_apply_to_each_entry(page, address):
    page.goto(address + "filters/")
    expect(page.locator("article li")).to_have_text(list(FILTERS.values()))


def test_code_in_a_solution_keeps_its_lines(page, address):
    page.goto(address + "code/")
    page.locator(".solution > summary").click()
    assert page.locator(".solution pre code").inner_text().strip() == "a = 1\n\nb = 2"


def test_a_file_that_macos_leaves_is_no_model(page, address):
    page.goto(address + "models/")
    expect(page.locator("article tbody a")).to_have_text(["Waiting times"])


def test_a_blogs_excerpts_and_posts_take_calls(page, address):
    page.goto(address + "blog/")
    article = page.locator("article")
    expect(article).to_contain_text("Rate 0.125.")
    expect(article.locator(".formula math").first).to_be_visible()
    expect(article).not_to_contain_text("Rest")
    page.get_by_role("link", name="Continue reading").click()
    expect(article).to_contain_text(re.compile(r"Rate 0\.125\..*Rest", re.S))
    expect(article.locator(".formula math").first).to_be_visible()


def assert_one_kind_of_mathematics(page, address):
    """Arithmatex keeps only a page that needs the site's own macros."""
    for path in "", "models/waiting/", "typed/":
        page.goto(address + path)
        assert page.locator("article math").count() and not page.locator(".arithmatex").count()
    assert set(page.locator("article mi:visible").all_text_contents()) == set("abcdef")
    page.goto(address + "macro/")
    expect(page.locator(".arithmatex").first).to_contain_text(r"\mine{x}")


def test_beside_arithmatex_a_page_has_one_kind_of_mathematics(page, address):
    assert_one_kind_of_mathematics(page, address)


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize(
    ("structure", "english", "french"),
    [("suffix", "index.md", "index.fr.md"), ("folder", "en/index.md", "fr/index.md")],
)
def test_each_language_gets_its_lessons_and_the_models(page, built, structure, english, french):
    """This site has the other form of arithmatex, which saves a build."""
    words = {english: "Rate", french: "Taux"}
    files = {
        f"docs/{name}": f"{START}{word} << f.mle.lambda >> for $x$, << m.link() >>"
        for name, word in words.items()
    }
    settings = f"  - i18n: {{docs_structure: {structure}, languages: {LANGUAGES}}}\n"
    settings += "nav: [index.md]\n" + ARITHMATEX % "false"
    with served(built(files | TYPED, settings, without=["docs/index.md"])) as address:
        for home, word in zip([address, address + "fr/"], words.values(), strict=True):
            page.goto(home)
            expect(page.locator("article")).to_contain_text(f"{word} 0.125")
            expect(page.locator("a[href='models/families/']")).to_have_count(1)
            page.locator("article").get_by_role("link", name="Waiting times").click()
            expect(page).to_have_url(home + "models/waiting/")
            expect(page.locator("#mle-lambda math").first).to_be_visible()
            page.get_by_label("paste").wait_for()
        assert_one_kind_of_mathematics(page, address)
