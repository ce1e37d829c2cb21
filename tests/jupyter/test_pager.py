import re

import pytest

from ipyrlm import rlm_open
from ipyrlm.core.errors import UsageError
from ipyrlm.jupyter.widgets.pager import Pager, TextLines
from paging import words


@pytest.mark.parametrize("before", [0, 1_994, 1_995, 1_999, 2_000, 3_997])
def test_a_search_finds_and_shows_text_wherever_a_long_line_is_cut(before):
    lines = TextLines.of("first\n" + "x" * before + "Needle" + "x" * 3_000)
    [row] = lines.grep("needle")._page_(0, 15)
    assert row.number == 2 and "Needle" in row.text and len(row.text) <= 2_000


def test_each_match_in_a_long_line_is_shown():
    lines = TextLines.of("needle" + "x" * 1_991 + "needle" + "x" * 3_000 + "needle needle")
    assert [row.text.count("needle") for row in lines.grep("needle")._page_(0, 15)] == [1, 1, 2]


@pytest.fixture
def tens(tmp_path):
    for name in ("a.log", "b.log"):
        (tmp_path / name).write_text("".join(f"entry {n}\n" for n in range(1, 301)))
    return rlm_open(tmp_path).grep("0$")


@pytest.mark.parametrize(
    ("typed", "line", "position"),
    [("120", 120, 12), ("121", 130, 13), ("0", 10, 1), ("9,999", 300, 30), ("b.log:20", 20, 32)],
)
def test_the_number_box_takes_what_the_gutter_shows(tens, typed, line, position):
    pager = Pager.of_source(tens)
    pager.act("go", typed)
    html = pager.html(live=True)
    assert f'<input value="{line}"' in html and f"Line {position} to " in words(html)


def test_a_view_is_titled_as_a_view_and_a_file_that_it_lacks_is_named(tens):
    pager = Pager.of_source(tens)
    assert words(pager.html(live=False)).startswith(f"A view of {tens._title} 60 lines")
    with pytest.raises(UsageError, match=r"No line here is from c\.log"):
        pager.act("go", "c.log:1")


@pytest.mark.slow
def test_a_merged_view_names_each_lines_file_in_the_gutter(tmp_path):
    for name, seconds in {"api.log": "13", "db.log": "24"}.items():
        (tmp_path / name).write_text("".join(f"2026-03-01 10:00:0{n} INFO {n}\n" for n in seconds))
    shown = words(Pager.of_source(rlm_open(tmp_path).by_time()).html(live=False))
    assert ", by time 4 lines" in shown
    assert re.findall(r"\w+\.log:\d", shown) == ["api.log:1", "db.log:1", "api.log:2", "db.log:2"]
