import pytest

from ipyrlm.jupyter.widgets.pager import TextLines


@pytest.mark.parametrize("before", [0, 1_994, 1_995, 1_999, 2_000, 3_997])
def test_a_search_finds_and_shows_text_wherever_a_long_line_is_cut(before):
    lines = TextLines.of("first\n" + "x" * before + "Needle" + "x" * 3_000)
    [row] = lines.grep("needle")._page_(0, 15)
    assert row.number == 2 and "Needle" in row.text and len(row.text) <= 2_000


def test_each_match_in_a_long_line_is_shown():
    lines = TextLines.of("needle" + "x" * 1_991 + "needle" + "x" * 3_000 + "needle needle")
    assert [row.text.count("needle") for row in lines.grep("needle")._page_(0, 15)] == [1, 1, 2]
