"""The docs name only tests, files, pages and sections that exist."""

import re

from harness import ROOT

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_test_that_the_docs_cite_exists():
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    cited = {name for page in PAGES for name in re.findall(r"`(test_\w+)`", page.read_text())}
    assert cited and {name for name in cited if f"def {name}(" not in sources} == set()


def test_every_path_that_the_docs_name_exists():
    tops = "clients|common|deploy|examples|guest-agent|keys|sessiond|tests|viewer"
    named = {path for page in PAGES
             for path in re.findall(rf"(?<![\w/.~-])(?:{tops})/[a-z][\w./-]*\w", page.read_text())
             if "NAME" not in path}
    assert "sessiond/api/routes.c" in named
    assert {path for path in named if not any(ROOT.glob(f"{path}*"))} == set()


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = {str(page.relative_to(ROOT)) for page in PAGES} - {"README.md"}
    assert {page for page in pages if f"({page})" not in readme} == set()


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
