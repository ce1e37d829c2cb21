"""An answer's Markdown must read well as source, and still render as nothing but its text."""

import html
import re

import mistune
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ipyrlm.jupyter.render.safe_markdown import formatted, in_html, literal

RENDERERS = [mistune.html, MarkdownIt().enable(["table", "strikethrough"]).render]
PIECES = [*"<>&$\\`~*_[]()!#|:;@ a1", "<img src=x>", "&lt;", "&#60;", "![a](x)", "[a]: x", "\\("]
texts = st.lists(st.sampled_from(PIECES)).map("".join)


def text_in(markup):
    return " ".join(html.unescape(re.sub(r"</?[a-z][^<>]*>", "", markup)).split())


def tags_in(markup):
    return set(re.findall(r"<([a-zA-Z]\w*)", markup))


@pytest.mark.parametrize(
    "text",
    [
        "Hadoop_2k.log:12: why? 7.5% + 3 > 2, and a < b",
        "DFSClient_NONMAPREDUCE_1 -> lost [RM] {a} #4!",
        "R&D & sales took ~150 s and <1 s in C:\\tmp, for $0.0157",
    ],
)
def test_ordinary_text_is_its_own_source(text):
    assert formatted(text) == literal(text, alone=True) == text
    assert in_html(text, alone=True) == text.replace("R&D", "R&amp;D")


@pytest.mark.parametrize("render", RENDERERS)
@pytest.mark.parametrize(
    "text",
    ["Old: <*> New: <*>", "count(*)/count(*)", "*.log /a/*/b/*/*.gz", "2*3*4", "__init__.py"],
)
def test_a_wildcard_is_not_taken_for_emphasis(render, text):
    markup = render(formatted(f"{text} is (**bold**) and *not* `{text}`."))
    assert text_in(markup) == f"{text} is (bold) and not {text}."
    assert tags_in(markup) == {"p", "strong", "em", "code"}


def test_ordinary_code_is_its_own_source():
    text = r"See `a[0] < b && c`, `$HOME/~x` and `\d+ <*>`."
    assert formatted(text) == text


@settings(max_examples=150)
@given(texts, st.booleans())
def test_a_literal_renders_as_exactly_its_text(text, alone):
    for render in RENDERERS:
        inline = render(f"<small>{literal(text, alone=alone)}</small> end")
        block = render(f"<details><summary>{in_html(text, alone=alone)}</summary> end")
        for markup in (inline, block):
            assert text_in(markup) == " ".join([*text.split(), "end"])
            assert tags_in(markup) <= {"p", "small", "span", "details", "summary"}


@settings(max_examples=150)
@given(st.lists(texts, max_size=3).map("\n".join))
def test_formatted_text_holds_no_tag_link_or_formula(text):
    for render in RENDERERS:
        markup = render(formatted(text))
        assert "img" not in tags_in(markup)
        assert 'href="x"' not in markup
        prose = re.sub(r"<code.*?</code>|<span>.*?</span>", "", markup, flags=re.DOTALL)
        assert not re.search(r"\$[^<]*\$|\\[(\[]", prose)
