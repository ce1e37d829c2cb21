"""Every relative link, anchor and picture in the manual and the lessons leads somewhere."""

import json
import re
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

PROJECT = Path(__file__).resolve().parents[1]
PAGES = [
    PROJECT / "README.md",
    *sorted(PROJECT.glob("docs/**/*.md")),
    PROJECT / "notebooks" / "README.md",
    *sorted(PROJECT.glob("notebooks/*.ipynb")),
]
HTML_ADDRESS = re.compile(r"""\b(?:href|src)=["']([^"']*)""")


@cache
def tokens(page):
    texts = [page.read_text("utf-8")]
    if page.suffix == ".ipynb":
        cells = json.loads(texts[0])["cells"]
        texts = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown"]
    parser = MarkdownIt().enable("table")
    return [token for text in texts for token in parser.parse(text)]


def addresses(page):
    for block in tokens(page):
        for token in block.children or [block]:
            if token.type in ("link_open", "image"):
                yield token.attrGet("href") or token.attrGet("src") or ""
            elif token.type in ("html_block", "html_inline"):
                yield from HTML_ADDRESS.findall(token.content)


def links(page):
    """Each relative link as it is written, with the file and the anchor that it names."""
    for address in addresses(page):
        url = urlsplit(address)
        if not url.scheme and not url.netloc:
            target = (page.parent / unquote(url.path)).resolve() if url.path else page
            yield address, target, unquote(url.fragment)


@cache
def anchors(page):
    """GitHub's name for each heading. A repeated one gains -1, -2 and so on."""
    found, seen = set(), Counter()
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            words = (t.content for t in heading.children if t.type in ("text", "code_inline"))
            slug = re.sub(r"[^\w\- ]", "", "".join(words).lower()).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found


def broken_links(page):
    return [
        address
        for address, target, anchor in links(page)
        if not target.exists()
        or (anchor and target.suffix in (".md", ".ipynb") and anchor not in anchors(target))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(PROJECT).as_posix())
def test_every_link_leads_somewhere(page):
    assert broken_links(page) == []


def test_every_picture_is_used():
    used = {target for page in PAGES for _, target, _ in links(page)}
    pictures = (path for path in PROJECT.glob("docs/images/**/*") if path.is_file())
    assert sorted(path.name for path in pictures if path not in used) == []


def test_broken_links_are_found_and_sound_ones_pass(tmp_path):
    (tmp_path / "other page.md").write_text("# `log.head(n=10)`, *twice*\n## Same\n## Same\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Top\n"
        "[a](#top) [b](other%20page.md#logheadn10-twice) [c](other%20page.md#same-1)\n"
        "[d](https://example.com/x#y) `[e](in-code.md)` [f](#gone) ![g](gone.png)\n\n"
        "| h |\n|---|\n| [i](other%20page.md#same-2) |\n\n"
        '<img src="lost.png">\n'
    )
    assert broken_links(page) == ["#gone", "gone.png", "other%20page.md#same-2", "lost.png"]
