"""The docs agree with the code, and with each other."""

import re

import pytest

from tests.project.reference import DOCS, PAGES, current

ROOT = DOCS.parent
MARKDOWN = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_a_reference_matches_the_code(page):
    assert (DOCS / page).read_text() == current(page), "Run `make reference`."


@pytest.mark.parametrize("page", MARKDOWN, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_every_variable_that_the_code_reads_is_documented():
    source = [p for top in ("cli", "libs", "proto", "services") for p in (ROOT / top).rglob("*.py")]
    read = {name for path in source for name in re.findall(r'"(ZUNO_\w+)"', path.read_text())}
    written = "".join(page.read_text() for page in MARKDOWN)
    assert len(read) > 10
    assert {name for name in read if name not in written} == set()
