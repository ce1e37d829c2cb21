import re

import pytest

from ipyrlm.core.cells import Question, Variable
from ipyrlm.core.source import Card
from ipyrlm.prompt.compose import describe_context


def guides(variables=(), **kinds):
    cards = {name: Card(kind=kind, title=name, size_bytes=1) for name, kind in kinds.items()}
    return "\n".join(describe_context(Question(text="", cards=cards, variables=variables), ""))


@pytest.mark.parametrize("name", ["access", "context"])
def test_the_guides_name_the_variables_that_there_are(name):
    said = guides(**{name: "log", "code": "repo", "users": "table"})
    for call in (f"{name}.changes()", f"len({name})", "code.map(", "users.where(", "users[a:b]"):
        assert call in said
    assert not re.search(r"\b(log|repo|table)\.\w+\(", said)
    assert "FROM log JOIN" in said


def test_a_frame_must_be_opened_for_a_tables_methods():
    frame = Variable("df", "pandas DataFrame", "object", "pandas.DataFrame", ("price",))
    assert "`rlm_open(df).sql(" in guides((frame,), df="table")
