"""Whatever a question or a card holds, it stays text in the grammar, the SQL and the cell."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipyrlm.agent.styles.small.select_parser import Select, literal, parse


@pytest.mark.parametrize("text", ["isn't", "100%", '"wet"', "C:\\tmp", "t, 100% "])
def test_a_quotation_is_looked_for_as_it_is(ask, text):
    query = f"SELECT count(*) FROM log WHERE message LIKE {literal(f'%{text}%')}"
    assert ask(f"Count `{text}`", query).outcome == ("complete", "1")


def test_a_wildcard_in_a_quotation_is_no_wildcard(ask):
    query = "SELECT count(*) FROM log WHERE message LIKE '%valve_opened%'"
    assert ask("Count `valve_opened`", query).outcome == ("complete", "0")


@pytest.mark.parametrize("value", ["O'Neil", 'x"""y', "back\\slash\\", "a; b -- c", "Köln {0}"])
@pytest.mark.parametrize(("column", "name"), [('"""\n\\ who', "who"), ("order", "order_")])
def test_odd_names_and_values_in_a_frame(ask, value, column, name):
    frame = pl.DataFrame({column: [value] * 3 + ["other"]})
    query = f"SELECT count(*) FROM df WHERE {name} = {literal(value)}"
    assert ask(f"Count {value} rows", query, data={"df": frame}).final.value == 3


CLAUSE_LIKE = st.sampled_from([" AND ", " OR ", "'", " LIMIT 3", " FROM x", ";", "`", "\n\n", "--"])


@given(st.lists(st.lists(CLAUSE_LIKE | st.text()).map("".join), max_size=3, unique=True))
def test_a_query_is_read_back_whatever_its_strings_hold(texts):
    conditions = (*(f"a = {literal(text)}" for text in texts), "b BETWEEN 1 AND 2")
    query = Select("a", "t", conditions, "a", "count(*) DESC", 2)
    assert parse(str(query)) == query


@given(st.text() | st.text().map("SELECT a FROM t WHERE {}".format))
def test_what_is_read_as_a_query_starts_as_one(reply):
    query = parse(reply)
    assert query is None or str(query).startswith("SELECT ")
