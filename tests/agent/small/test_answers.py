import pandas as pd
import polars as pl
import pytest

from ipyrlm.repl.functions import rlm_open

COUNT = "SELECT count(*) FROM log"
TOP = "SELECT {0} FROM log{1} GROUP BY {0} ORDER BY count(*) DESC LIMIT 1".format
ERRORS = " WHERE level = 'ERROR'"


def saying(phrase):
    return f"{COUNT} WHERE message LIKE '%{phrase}%'"


@pytest.mark.parametrize(
    ("question", "query", "text"),
    [
        ("Number of errors?", COUNT + ERRORS, "3"),
        ("Number of fatal lines?", f"{COUNT} WHERE level = 'FATAL'", "0"),
        ("Count the valves", saying("valves"), "4"),
        ("How many valves opened?", saying("valves opened"), "3"),
        ("Count lines with 10.0.0.1", saying("10.0.0.1"), "1"),
        ('Count "no such thing"', saying("no such thing"), "0"),
        ("Count lines after 10:01", f"{COUNT} WHERE time > '10:01'", "4"),
        ("Count lines at 10:00", f"{COUNT} WHERE time = '10:00'", "3"),
        ("Count lines on 2026-03-01", f"{COUNT} WHERE time = '2026-03-01'", "7"),
        ("Top module for errors", TOP("module", ERRORS), "tank (2 lines)"),
        ("Top error", TOP("message", ERRORS), "pressure lost in line <*> (2 lines)"),
        ("Top warning", TOP("message", " WHERE level = 'WARN'"), "valve is slow (1 line)"),
        (
            "How many per module?",
            "SELECT module, count(*) FROM log GROUP BY module",
            "- tank (4 lines)\n- pump (3 lines)",
        ),
        ("Top address", TOP("address", ""), "10.0.0.12 (2 lines)"),
        ("Top user", TOP("user", ""), "bo (2 lines)"),
        (
            "Top minute",
            TOP("minute", ""),
            "- 2026-03-01 10:00 (3 lines)\n- 2026-03-01 10:01 (3 lines)",
        ),
        ("Count distinct IPs", "SELECT count(DISTINCT ip) FROM log", "2"),
        ("Most recent error", f"SELECT max(time) FROM log{ERRORS}", "2026-03-01 10:01:04"),
        (
            "@log Show the warning",
            "SELECT message FROM log WHERE level = 'WARN'",
            "2026-03-01 10:00:02,000 WARN pump: valve is slow (line: 3)",
        ),
    ],
)
def test_a_sound_query_is_answered_from_its_result_in_one_step(ask, question, query, text):
    asked = ask(question, query)
    assert asked.outcome == ("complete", text)
    assert len(asked.cells) == 1


def test_a_phrase_that_matches_nothing_is_looked_for_in_any_form_and_order(ask):
    asked = ask("Count the losses of pressure", saying("losses of pressure"))
    assert asked.outcome == ("complete", "2")
    assert "ILIKE '%press%'" in asked.cells[1]
    assert "any form and order" in asked.notes


def test_the_nearest_lines_are_shown_and_a_dropped_word_is_admitted(ask):
    asked = ask("Count valve explosions", *[saying("valve explosions")] * 2, saying("valve"))
    assert "look like: valve is slow" in asked.requests[2].messages[-1].content
    assert not asked.allows(saying("valve explosions"))
    assert asked.outcome == ("partial", "4")
    assert "'explosions'" in asked.final.unresolved[0]


def test_of_the_nearest_lines_those_with_neighbouring_words_are_preferred(ask, tmp_path):
    (tmp_path / "bay.log").write_text("door jammed\n" * 3 + "door alarm\n")
    replies = [saying("door jammed alarms")] * 2 + [saying("door jammed")]
    log = rlm_open(str(tmp_path / "bay.log"))
    assert ask("Count door jammed alarms", *replies, data={"log": log}).outcome == ("partial", "3")


def test_counting_a_column_that_never_varies_is_doubted(ask, tmp_path):
    lines = (f"Mar  1 10:00:{n:02} gate door[7]: opened from 10.0.0.{n}\n" for n in range(40))
    (tmp_path / "gate.log").write_text("".join(lines))
    log = rlm_open(str(tmp_path / "gate.log"))
    final = ask("How many hosts?", "SELECT count(DISTINCT host) FROM log", data={"log": log}).final
    assert (final.status, final.value) == ("partial", 1)
    assert "hardly varies" in final.unresolved[0]


def test_nothing_found_is_a_miss_and_not_a_zero(ask):
    asked = ask("Count the fires", saying("fires"))
    assert (asked.final.status, asked.final.value, len(asked.cells)) == ("partial", None, 2)
    assert "'fires'" in asked.final.text


@pytest.mark.parametrize(
    ("question", "first", "second", "text"),
    [
        ("Count slow valves", saying("valves"), saying("slow"), "1"),
        ("Top module for errors", TOP("module", ""), TOP("module", ERRORS), "tank (2 lines)"),
        ("How many errors?", TOP("message", ERRORS), COUNT + ERRORS, "3"),
        ("Count errors", f"SELECT count(DISTINCT hour) FROM log{ERRORS}", COUNT + ERRORS, "3"),
        ("Who has most errors?", COUNT + ERRORS, TOP("component", ERRORS), "tank (2 lines)"),
        ("When first?", TOP("message", ""), "SELECT min(time) FROM log", "2026-03-01 10:00:00"),
        ("Top module", TOP("message", ""), TOP("module", ""), "tank (4 lines)"),
        (
            "How many different IPs?",
            TOP("ip", ""),
            "SELECT count(DISTINCT ip) FROM log",
            "2",
        ),
        (
            "What time was the last error?",
            f"SELECT component FROM log{ERRORS} ORDER BY time DESC LIMIT 1",
            f"SELECT max(time) FROM log{ERRORS}",
            "2026-03-01 10:01:04",
        ),
        (
            "Top severity",
            TOP("component", ""),
            TOP("level", ""),
            "- ERROR (3 lines)\n- INFO (3 lines)",
        ),
        (
            "How many IPs?",
            "SELECT ip, count(*) FROM log GROUP BY ip",
            "SELECT count(DISTINCT ip) FROM log",
            "2",
        ),
        ("Top user", TOP("component", ""), TOP("user", ""), "bo (2 lines)"),
        (
            "Latest time",
            "SELECT min(time) FROM log",
            "SELECT max(time) FROM log",
            "2026-03-01 11:00:06",
        ),
    ],
)
def test_a_query_that_ignores_part_of_the_question_goes_back(ask, question, first, second, text):
    assert ask(question, first, second).outcome == ("complete", text)
    stubborn = ask(question, first, obedient=False)
    assert (stubborn.final.status, stubborn.final.stop_reason) == ("partial", "doubt")


@pytest.mark.parametrize(
    "question", ["Why the errors?", "How do the errors arise?", "What percentage are errors?"]
)
def test_what_one_query_cannot_answer_is_never_complete(ask, question):
    asked = ask(question, COUNT + ERRORS)
    assert (asked.final.status, len(asked.cells)) == ("partial", 1)
    assert asked.final.value is None
    assert "cannot answer" in asked.final.text


def test_the_grammar_offers_only_real_columns_and_values_that_were_asked_about(ask):
    asked = ask("Count errors about the seal", f"{COUNT}{ERRORS} AND message LIKE '%seal%'")
    assert asked.outcome == ("complete", "1")
    assert asked.allows(TOP("hour", ERRORS))
    for query in (TOP("host", ""), saying("valve"), f"{COUNT} WHERE level = 'WARN'"):
        assert not asked.allows(query)


@pytest.mark.parametrize(
    "reply",
    ["I think 3.", "", "SELECT nonsense FROM log", "SELECT 'open FROM log", "DROP VIEW log"],
)
def test_a_model_without_grammars_that_writes_no_query_soon_gives_up(ask, reply):
    asked = ask("Number of errors?", reply, obedient=False)
    assert (asked.final.status, asked.final.value, len(asked.requests)) == ("partial", None, 2)


def test_a_model_without_grammars_may_wrap_its_query(ask):
    reply = "Sure:\n```sql\nselect COUNT(*)\nfrom log\nwhere level = 'ERROR';\n```\nIt is 9."
    assert ask("Number of errors?", reply, obedient=False).outcome == ("complete", "3")


def test_a_ranking_that_nobody_asked_for_hides_no_group(ask):
    asked = ask("Which modules have errors?", TOP("module", ERRORS))
    assert asked.outcome == ("complete", "- tank (2 lines)\n- pump (1 line)")


def test_a_follow_up_extends_the_transcript_and_may_use_the_earlier_words(ask):
    first = ask("Number of errors?", COUNT + ERRORS)
    second = ask("Which module has most of them?", TOP("module", ERRORS), after=first)
    assert second.outcome == ("complete", "tank (2 lines)")
    before = first.requests[0].messages
    assert second.requests[0].messages[: len(before)] == before
    assert not ask("Count all lines", COUNT, after=second).allows(COUNT + ERRORS)


@pytest.mark.parametrize("library", [pl, pd])
def test_frames_are_queried_and_the_head_is_the_same_as_for_logs(ask, library):
    frame = library.DataFrame({"Town": ["Ayr", "Ayr", "Rye"], "Unit Price": [1.5, 2, 9]})
    query = "SELECT avg(unit_price) FROM df WHERE town = 'ayr'"
    asked = ask("Average price in ayr?", query, data={"df": frame})
    assert (asked.final.status, asked.final.value) == ("complete", 1.75)
    assert asked.cells[0].startswith("FINAL(rlm_open(df).sql(")
    assert asked.requests[0].messages[:-1] == ask("Count", COUNT).requests[0].messages[:-1]


def test_a_flag_that_the_question_does_not_name_cannot_be_filtered_on(ask):
    data = {"df": pl.DataFrame({"age": [3, 9], "tame": [True, False]})}
    query = "SELECT count(*) FROM df WHERE age > 2"
    assert not ask("How many above 2?", query, data=data).allows(f"{query} AND tame = true")
    tame = ask("How many tame ones above 2?", f"{query} AND tame = true", data=data)
    assert tame.outcome == ("complete", "1")


def test_a_number_compared_twice_is_doubted(ask):
    query = "SELECT count(*) FROM df WHERE age > 5 AND age < 5"
    final = ask("How many older than 5?", query, data={"df": pl.DataFrame({"age": [3, 9]})}).final
    assert (final.status, final.stop_reason) == ("partial", "doubt")


def test_a_long_result_reads_short_and_is_whole_in_the_value(ask):
    frame = pl.DataFrame({"note": [f"{n} {'x' * 90}" for n in range(30)]})
    final = ask("List the notes", "SELECT note FROM df", data={"df": frame}).final
    assert len(final.text) < 600
    assert final.text.endswith("26 more, in the answer's value")
    assert len(final.value) == 30


def test_of_several_logs_an_answer_says_which_it_leaves_out(ask, log):
    both = {"east": log, "west": log.head(2)}
    query = f"SELECT count(*) FROM west{ERRORS}"
    assert ask("Number of errors in west?", query, data=both).outcome == ("complete", "1")
    final = ask("Number of errors?", query, data=both).final
    assert (final.status, final.unresolved) == (
        "partial",
        ("Only `west` was queried, not `east`.",),
    )


def test_a_string_is_a_table_of_lines(ask):
    text = "hay\n" * 2_000 + "the password is otter\n"
    query = "SELECT message FROM context WHERE message LIKE '%password%'"
    asked = ask("What is the password?", query, data={"context": text})
    assert asked.outcome == ("complete", "the password is otter (line: 2001)")


def test_with_no_data_the_reply_is_marked_as_unchecked(ask):
    asked = ask("Capital of Peru?", "It's Lima.", data={})
    assert asked.outcome == ("partial", "It's Lima.")


def test_data_that_cannot_be_queried_is_refused_without_a_call(ask):
    asked = ask("Largest?", COUNT, data={"numbers": [1, 2]})
    assert (asked.final.status, asked.requests) == ("blocked", [])
    assert "stronger model" in asked.final.text


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "string"}, "tank"),
        ({"type": "array", "items": {"type": "string"}}, ["tank"]),
        (
            {"type": "object", "properties": {"n": {"type": "integer"}, "who": {"type": "string"}}},
            {"n": 4, "who": "tank"},
        ),
        ({"type": "boolean"}, None),
    ],
)
def test_a_result_is_arranged_to_fit_a_schema_or_else_blocked(ask, schema, value):
    final = ask("Top module", TOP("module", ""), schema=schema).final
    assert (final.status, final.value) == ("complete" if value else "blocked", value)


def test_pieces_can_be_switched_off(ask):
    off = ("grammar", "examples", "phrases", "lookup")
    asked = ask("Count the valves", saying("valves"), off=off)
    assert (asked.requests[0].grammar, len(asked.requests[0].messages)) == (None, 2)
    assert asked.final.value is None
    assert ask("Why the errors?", COUNT, off=("doubts",)).outcome == ("complete", "7")
