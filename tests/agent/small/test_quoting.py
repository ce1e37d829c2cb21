"""Whatever a question, a plan or a card holds, it stays text in the SQL and the cell."""

import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipyrlm.agent.styles.small.operations import ON_CODE, ON_RECORDS
from ipyrlm.agent.styles.small.plans import Plan, parse
from ipyrlm.agent.styles.small.style import head

SIGNATURES = {name: operation.signature for name, operation in ON_RECORDS.items()}


def count(lines):
    return f"count({json.dumps(lines)})"


@pytest.mark.parametrize("text", ["isn't", "100%", '"wet"', "C:\\tmp", "t, 100%"])
def test_a_quotation_is_looked_for_as_it_is(ask, text):
    assert ask(f"Count `{text}`", count(text), obedient=False).outcome == ("complete", 1)


def test_a_pattern_in_a_quotation_is_no_pattern(ask):
    assert ask("Count `valve.opened`", count("valve.opened")).outcome == ("complete", 0)


@pytest.mark.parametrize("value", ["O'Neil", 'x"""y', "back\\slash\\", "a; b -- c", "Köln {0}"])
@pytest.mark.parametrize("column", ['"""\n\\ who', "order"])
def test_odd_names_and_values_in_a_frame(ask, value, column):
    data = {"df": pl.DataFrame({column: [value] * 3 + ["other"]})}
    assert ask("Count them", count(value), data=data, obedient=False).final.value == 3
    plan = f'most_common("{column.split()[-1]}", "all")'
    assert ask("The top one?", plan, data=data).final.value == value


TEXTS = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=20)
MOMENTS = st.builds(Plan, st.sampled_from(["first", "last"]), st.tuples(TEXTS))
PLANS = st.one_of(
    st.builds(Plan, st.just("percent"), st.tuples(TEXTS, TEXTS), st.booleans()),
    st.builds(Plan, st.just("time_between"), st.tuples(MOMENTS, MOMENTS)),
    st.builds(Plan, st.just("topics"), st.lists(TEXTS, min_size=2, max_size=5).map(tuple)),
)


@given(PLANS)
def test_a_plan_is_read_back_whatever_its_texts_hold(plan):
    assert parse(str(plan), SIGNATURES) == plan


@given(st.text() | st.text().map("count({})".format) | st.text().map('show(first("{}"))'.format))
def test_any_reply_is_a_plan_with_its_signature_or_is_none(reply):
    plan = parse(reply, SIGNATURES)
    assert plan is None or len(plan.arguments) == len(SIGNATURES[plan.operation])


@pytest.mark.parametrize(("section", "known"), [("small", ON_RECORDS), ("small_code", ON_CODE)])
def test_the_examples_are_plans(section, known):
    system, *turns = head(section, examples=True)
    replies = system.content.splitlines()[3::2] + [turn.content for turn in turns[1::2]]
    signatures = {name: operation.signature for name, operation in known.items()}
    assert replies == [str(parse(reply, signatures)) for reply in replies]
