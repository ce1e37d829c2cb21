"""Each folder in `cases` is a kind of log that is easy to misread, with a query and its rows."""

import json
from pathlib import Path

import pytest

from ipyrlm.sources import open_source

CASES = sorted(Path(__file__).with_name("cases").iterdir())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_case_gives_its_rows(case, services):
    expected = json.loads((case / "expected.json").read_text())
    log = open_source(case / expected["open"], services, **expected["options"])
    assert list(map(list, log.sql(expected["sql"]).rows())) == expected["rows"], expected["why"]
