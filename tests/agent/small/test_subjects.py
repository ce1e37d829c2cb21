"""Frames, tables of sentences, strings, no data at all, schemas and follow-ups."""

import pandas as pd
import polars as pl
import pytest

from ipyrlm.agent.styles.small.question_form import for_one_part

pytestmark = pytest.mark.slow

SALES = {
    "Town": ["Ayr", "Ayr", "Rye", "Rye", "Rye"],
    "clerk": ["c10", "c11", "c12", "c13", "c14"],
    "Unit Price": [1.5, 2, 9, 1, 5],
    "stars": [5, 4, 5, 1, 5],
}


@pytest.mark.parametrize("library", [pl, pd])
@pytest.mark.parametrize(
    ("question", "plan", "value"),
    [
        ("Average price in ayr?", 'mean("price", "in ayr")', 1.75),
        ("How many prices are above 1.5 in Rye?", 'count("price > 1.5 Rye")', 2),
        ("How many have 5 stars?", 'count("5 stars")', 3),
        ("How many did c12 make?", 'count("c12")', 1),
        ("How many except Rye?", 'count("all except Rye")', 2),
        ("Which town has the lowest total price?", 'lowest("price", sum("price", "all"))', "Ayr"),
        ("What share is in Rye?", 'percent("Rye", "all")', 60),
    ],
)
def test_a_frame_needs_no_sub_call(ask, library, question, plan, value):
    asked = ask(question, plan, data={"df": library.DataFrame(SALES)})
    assert (asked.outcome, asked.sub_calls) == (("complete", value), [])
    assert asked.cited
    assert asked.requests[0].messages[-1].content.startswith("Columns: Town, clerk, Unit Price")


@pytest.mark.parametrize("lines", ["all", "refunded sales"])
def test_a_frames_words_are_not_dropped_in_silence(ask, lines):
    asked = ask(
        "How many refunded sales in Rye?", f'count("{lines}")', data={"df": pl.DataFrame(SALES)}
    )
    assert asked.outcome == ("partial", 5)


@pytest.fixture
def ask_mail(ask):
    bodies = [f"my card number {n} is lost" for n in range(6)] + ["where is the cash machine"] * 2
    frame = pl.DataFrame({"plan": ["pro", "free"] * 4, "body": bodies})

    def label(call):
        return "card" if "card" in call.prompt else "cash"

    return lambda *texts, **options: ask(*texts, data={"df": frame}, **{"labels": label} | options)


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("Which topic is the commonest: card or cash?", "card"),
        ("Which is the rarest (card, cash)?", "cash"),
        ("The topics are card and cash. How many are about cash?", 2),
        ("Each one is about card or cash. How many are about each?", {"card": 6, "cash": 2}),
        ("Each one is about card or cash. What share is about each?", {"card": 75, "cash": 25}),
        ("What share is about cash? The topics: card, cash.", 25),
        ("How many on the pro plan are about cash? The topics: card, cash.", 1),
    ],
)
def test_listed_topics_are_counted_through_sub_calls(ask_mail, question, value):
    asked = ask_mail(question, 'topics("card", "cash")')
    assert asked.outcome == ("complete", value)
    assert asked.sub_calls == ["label: What is this about?"]
    assert not asked.allows('most_common("topic", "all")')
    assert {claim.statement for claim in asked.final.claims} == {
        "The model read these as “card”",
        "The model read these as “cash”",
    }
    for claim in asked.final.claims:
        assert all(claim.statement[-5:-1] in each.excerpt for each in claim.evidence)
        assert claim.evidence and all(each.reference_ok for each in claim.evidence)


def test_listing_the_topics_does_not_make_every_question_one_about_them(ask_mail):
    asked = ask_mail("Each one is about card or cash. How many are there?", 'count("all")')
    assert (asked.final.value, asked.sub_calls) == (8, [])


@pytest.mark.parametrize(
    ("question", "for_a_child"),
    [
        ("In each file, how many errors are there?", "how many errors are there?"),
        ("What is the median time per file?", "What is the median time?"),
        ("How many errors are in each file's first hour?", ""),
        ("How many errors are there per file name?", ""),
    ],
)
def test_a_child_gets_the_question_only_if_it_comes_apart_cleanly(question, for_a_child):
    assert for_one_part(question, "file") == for_a_child


def test_texts_about_none_of_the_topics_are_counted_under_none(ask_mail):
    def label(call):
        return "cash" if "cash" in call.prompt else "something else"

    plan = 'topics("fees", "cash", "most")'
    final = ask_mail("Which is the commonest: fees or cash?", plan, labels=label).final
    assert (final.value, final.text.endswith("Then come fees 0%.")) == ("cash", True)
    assert final.status == "partial"
    assert "put 75% under none of the topics" in final.unresolved[0]


def test_one_topic_is_counted_with_a_warning(ask_mail):
    def label(call):
        return "lost cards" if "card" in call.prompt else "something else"

    assert ask_mail("How many?", 'count("lost cards")', labels=label).outcome == ("partial", 6)
    assert ask_mail("How many are pro?", 'count("pro plan")').outcome == ("complete", 4)


def test_a_long_string_is_a_table_of_lines(ask):
    data = {"context": "hay\n" * 2_000 + "the password is otter\n"}
    asked = ask("What is the password?", 'show("password")', data=data)
    assert asked.outcome == ("complete", "the password is otter")
    assert ask("Count the hay", 'count("hay")', data=data).outcome == ("complete", 2_000)


def test_with_no_data_the_reply_is_marked_as_unchecked(ask):
    assert ask("Capital of Peru?", "It's Lima.", data={}).outcome == ("partial", "It's Lima.")


def test_data_of_another_kind_is_refused_without_a_call(ask):
    asked = ask("Largest?", 'count("all")', data={"numbers": [1, 2]})
    assert (asked.final.status, asked.requests) == ("blocked", [])
    assert "stronger model" in asked.final.text


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "string"}, "tank"),
        ({"type": "array", "items": {"type": "string"}}, ["tank"]),
        ({"type": "object", "properties": {"who": {"type": "string"}}}, {"who": "tank"}),
        (
            {"type": "object", "properties": {"n": {"type": "integer"}, "who": {"type": "string"}}},
            {"n": 2, "who": "tank"},
        ),
        ({"type": "boolean"}, None),
    ],
)
def test_a_result_is_arranged_to_fit_a_schema_or_else_blocked(ask, schema, value):
    asked = ask("Top module", 'most_common("module", "errors")', schema=schema)
    assert asked.outcome == ("complete" if value else "blocked", value)


def test_a_follow_up_extends_the_transcript(ask):
    first = ask("Number of errors?", 'count("errors")')
    second = ask("And warnings?", 'count("warnings")', after=first)
    before = first.requests[0].messages
    assert second.requests[0].messages[: len(before)] == before
    assert second.requests[0].messages[-1].content == "And warnings?"


def test_every_piece_can_be_switched_off(ask):
    off = ("examples", "grammar", "columns", "phrases", "lookup", "doubts")
    asked = ask("Count the losses", 'count("pressure lost")', off=off, picks="pressure")
    assert (asked.requests[0].grammar, len(asked.requests[0].messages)) == (None, 2)
    assert asked.outcome == ("complete", 2)
