"""The form that a baseline's citations are held to, where the decoder takes a grammar."""

import re

import pytest

from ipyrlm.core.progress import Silent
from ipyrlm.core.source import Services
from ipyrlm.evals.baseline_reader import place_pattern
from ipyrlm.evals.passages import PassageIndex
from ipyrlm.sources import open_source


@pytest.fixture
def allows(tmp_path):
    def allows(*names):
        for name in names:
            (tmp_path / name).write_text("10:00:00 INFO api: up\n" * 12)
        logs = open_source([tmp_path / name for name in names], Services(None, Silent()))
        return re.compile(place_pattern(PassageIndex(logs, 8_192))).fullmatch

    return allows


def test_a_citation_names_a_file_of_the_corpus(allows):
    allowed = allows("web-1.log", "db (old)+.log")
    assert all(map(allowed, ["web-1.log:12", "db (old)+.log:3"]))
    assert not any(map(allowed, ["FILE:1", "web-1xlog:1", "web-1.log:20260302", "web-1.log:"]))


@pytest.mark.parametrize("names", [['a"b.log'], [f"{n}{'x' * 150}.log" for n in range(8)]])
def test_names_that_do_not_fit_a_pattern_are_left_free(allows, names):
    allowed = allows("web.log", *names)
    assert allowed("other.log:1")
    assert len(allowed.__self__.pattern) < 100
