"""The manual refers only to pages, headings, pictures and modules that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def prose(page):
    """Return a page's text without its blocks of code."""
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def links(page):
    """Return the file and the anchor of each relative link and picture. The anchor may be empty."""
    targets = [target.partition("#") for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_and_pictures_resolve(page):
    broken = [
        (path, anchor) for path, anchor in links(page) if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


@every_page
def test_named_modules_exist(page):
    """A path with a folder in it starts at the top of the repository, or inside `planners/` or `addon/`."""
    named = re.findall(r"`((?:\w+/)+\w+\.py)`", prose(page))
    homes = (ROOT, ROOT / "planners", ROOT / "addon")
    assert not [path for path in named if not any((home / path).is_file() for home in homes)]


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert not set(index.parent.glob("*.md")) - {index} - {path for path, _ in links(index)}


def test_every_picture_is_shown():
    assert not set((ROOT / "docs/images").iterdir()) - {path for page in PAGES for path, _ in links(page)}
