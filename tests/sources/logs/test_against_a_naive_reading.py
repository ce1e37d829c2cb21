"""Random files and chains of views, compared with plain lists, across the edges of tiny blocks."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ipyrlm.sources.logs import log_packing
from ipyrlm.sources.logs.io.batches import batches_of
from ipyrlm.sources.logs.io.fast_rows import load_rows

pytestmark = pytest.mark.usefixtures("tiny_blocks")
with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

FORMAT = r"^(?P<level>INFO|ERROR) (?P<message>.*)"
PATTERNS = [
    "a",
    "ab",
    "^a",
    "b$",
    r"\Aa",
    "^$",
    r"a\sb",
    "[^a]b",
    "é|x",
    "(?i)A",
    r"x\^",
    "",
    "$",
    "[\t-\r]a",
]

text = st.text("ab é\t\x0c\u2028^x", max_size=12) | st.just("ab" * 70) | st.just("x^")
line = st.tuples(st.sampled_from(["INFO ", "ERROR ", "", ""]), text).map("".join)
files = st.lists(line, max_size=40).map(lambda lines: ["INFO first", *lines])
position = st.none() | st.integers(-45, 45)
steps = st.lists(
    st.tuples(st.just("grep"), st.sampled_from(PATTERNS), st.integers(0, 2))
    | st.tuples(st.just("slice"), position, position, st.sampled_from([None, 1, 3]))
    | st.tuples(st.just("lines"), st.integers(1, 30), st.integers(0, 30)),
    max_size=3,
)


def follow(view, lines, steps):
    kept = list(range(1, len(lines) + 1))
    for name, *arguments in steps:
        if name == "grep":
            pattern, around = arguments
            hits = [n for n in kept if re.search(pattern, lines[n - 1])]
            kept = [n for n in kept if any(abs(n - hit) <= around for hit in hits)]
            view = view.grep(pattern, around=around)
        elif name == "slice":
            view, kept = view[slice(*arguments)], kept[slice(*arguments)]
        else:
            first, last = arguments[0], sum(arguments)
            view, kept = view.lines(first, last), [n for n in kept if first <= n <= last]
    return view, kept


def grouped(lines, kept):
    groups = []
    for n in kept:
        if re.match(FORMAT, lines[n - 1]) or not groups or groups[-1][-1] != n - 1:
            groups.append([])
        groups[-1].append(n)
    return groups


def numbers(view):
    return [n for _, first, last in view._ranges_() for n in range(first, last + 1)]


@with_fixtures
@given(files, steps, st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_views_hold_the_right_lines(log_of, lines, steps, newline, final_newline):
    content = newline.join(lines) + (newline if final_newline or not lines[-1] else "")
    view, kept = follow(log_of(content), lines, steps)
    assert len(view) == len(kept)
    assert list(view) == [lines[n - 1] for n in kept]
    assert view.frame().rows() == [("app.log", n, lines[n - 1]) for n in kept]


@with_fixtures
@given(files, steps)
def test_rows_are_whole_records(log_of, lines, steps):
    view, kept = follow(log_of(lines, format=FORMAT), lines, steps)
    filled = ([n for n in group if lines[n - 1].strip()] for group in grouped(lines, kept))
    expected = [(g[0], g[-1], "\n".join(lines[n - 1] for n in g)) for g in filled if g]
    loads = [(b.layout, load) for b in batches_of(view._parts) for load in b.loads(b.layout)]
    frames = (load_rows(layout, ["text"], load).frame.drop("_piece") for layout, load in loads)
    assert [row for frame in frames for row in frame.rows()] == expected
    everything = grouped(lines, range(1, len(lines) + 1))
    assert numbers(view.records()) == [n for g in everything if set(g) & set(kept) for n in g]


@with_fixtures
@given(files, steps, st.integers(1, 200))
def test_chunks_are_as_full_as_whole_records_allow(log_of, lines, steps, max_chars):
    view, kept = follow(log_of(lines, format=FORMAT), lines, steps)
    expected = []
    for group in grouped(lines, kept):
        if expected and len("\n".join(lines[n - 1] for n in expected[-1] + group)) <= max_chars:
            expected[-1] += group
        else:
            expected.append(group)
    assert [numbers(chunk) for chunk in view.chunks(max_chars)] == expected


@settings(with_fixtures, max_examples=20)
@given(files, steps, steps)
def test_a_child_sees_what_its_parent_did(log_of, hand_over, monkeypatch, lines, before, after):
    monkeypatch.setattr(log_packing, "PAGE_BYTES", 64)
    given_view, _ = follow(log_of(lines, format=FORMAT), lines, before)
    _, kept = follow(log_of(lines, "other.log"), lines, before + after)
    view, _ = follow(hand_over(given_view), lines, after)
    assert view.frame().rows() == [("app.log", n, lines[n - 1]) for n in kept]
