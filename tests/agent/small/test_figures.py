"""Each operation on a log gives the right figure, in a sentence, with the lines behind it."""

import pytest

MOVED = '"litres", "moved"'


@pytest.mark.parametrize(
    ("question", "plan", "value", "text", "lines"),
    [
        ("How many errors?", 'count("errors")', 3, "3 records of “errors”.", [4, 5, 6, 9]),
        ("Count level W.", 'count("lines at level W")', 1, "1 record of", [3]),
        ("What is the highest pipe?", 'highest("pipe", max("lost", "all"))', 7, "7 is the", [9]),
        ("Count all.", 'count("all")', 11, "11 records.", list(range(1, 13))),
        (
            "How often was a valve opened?",
            'count("valves opened")',
            3,
            "3 records of “valves opened” (like “valve opened by user=<*> at <*>”).",
            [1, 7, 11],
        ),
        ("Any debug lines?", 'count("debug")', 0, "0 records of “debug”.", []),
        ("Count 10.0.0.1", 'count("10.0.0.1")', 1, "1 record with “10.0.0.1”.", [1]),
        (
            "What share of the errors are pressure lost?",
            'percent("pressure lost", "errors")',
            pytest.approx(200 / 3),
            "66.67%: 2 records of “pressure lost”",
            [4, 5, 9],
        ),
        (
            "How many more valves were opened than closed?",
            'difference("valves opened", "valves closed")',
            2,
            "2 more: 3 records of “valves opened”",
            [1, 7, 11],
        ),
        ("How many fewer?", 'difference("warnings", "errors")', 2, "2 fewer: 1 record", [3]),
        ("Errors to warnings?", 'ratio("errors", "warnings")', 3, "3 times as many", [4, 5, 6, 9]),
        ("Mean litres?", f"mean({MOVED})", 60, "60 is the mean “litres”, in 3", [2, 8, 12]),
        ("Litres in all?", 'sum("litres", "all")', 180, "180 is the total", [2, 8, 12]),
        ("Most litres?", f"max({MOVED})", 100, "100 is the highest", [12]),
        ("The p50?", f"percentile(50, {MOVED})", 50, "50 is the p50 of “litres”", [2, 8, 12]),
        ("Least time?", 'min("duration", "moved")', 800, "800 ms is the lowest", [12]),
        ("Longest, in seconds?", 'max("duration", "moved")', 2.5, "2.5 seconds is", [8]),
        ("How many different users?", 'distinct("user", "all")', 2, "2 different", [1, 7, 10, 11]),
        ("Who opens most?", 'most_common("user", "valve opened")', "bo", "bo is the most", [7]),
        ("Who least?", 'least_common("user", "all")', "ana", "ana is the least common", [1]),
        ("Which class errs most?", 'most_common("class", "errors")', "tank", "tank is", [4]),
        ("The top error?", 'most_common("error", "all")', "pressure lost in pipe <*>", "pre", [4]),
        (
            "Errors by minute",
            'count_by("minute", "errors")',
            {"2026-03-01 10:01": 2, "2026-03-01 10:03": 1},
            "2026-03-01 10:01 (2), 2026-03-01 10:03 (1): the records of “errors”",
            [4],
        ),
        (
            "Which hour has the highest mean of litres?",
            f'highest("litres", mean({MOVED}))',
            "2026-03-01 11:00",
            "2026-03-01 11:00 is the “hour” whose mean “litres” is highest, at 100",
            [2, 8, 12],
        ),
        ("When was the last error?", 'last_time("error")', "2026-03-01 10:03:03", "2026", [9]),
        ("How long is it?", 'time_between(first("all"), last("all"))', 3607, "3607 seconds", [1]),
        (
            "How many minutes from the first error to a closed valve?",
            'time_between(first("error"), first("valve closed"))',
            pytest.approx(2.95),
            "2.95 minutes: from the first",
            [4],
        ),
        (
            "How long from the warning until a valve opened?",
            'time_between(first("warning"), first("valve opened"))',
            63,
            "63 seconds",
            [3],
        ),
        ("Who closed it?", 'find("user", "valve closed")', "bo", "bo: the “user” in 1 rec", [10]),
        (
            "Show the last warning line.",
            'show(last("warning"))',
            "2026-03-01 10:00:02 filter is clogged",
            "“2026",
            [3],
        ),
    ],
)
def test_an_operation(ask, question, plan, value, text, lines):
    asked = ask(question, plan, picks="valve (opened|closed)")
    assert asked.outcome == ("complete", value), asked.final
    assert asked.final.text.startswith(text)
    assert asked.final.claims[0].statement == asked.final.text
    assert asked.cited == lines


@pytest.mark.parametrize(
    ("question", "lines", "value"),
    [
        ("How many errors after 10:02?", "errors after 10:02", 1),
        ("How many errors before 10:02?", "errors", 2),
        ("How many from 10:01 up to 10:03?", "10:01 10:03", 4),
        ("How many on 2026-03-01?", "all", 11),
        ("How many on 2026-02-28?", "all", 0),
        ("How many moves took over 1.2 seconds?", "moved > 1.2 seconds", 2),
        ("How many moves took at most 1,500 ms?", "moved", 2),
        ("How many moves were of more than 30 litres?", "moved", 2),
        ("How many errors other than pressure lost?", "errors other than pressure lost", 1),
    ],
)
def test_code_reads_the_ranges_in_a_question(ask, question, lines, value):
    assert ask(question, f'count("{lines}")').outcome == ("complete", value)


def test_the_cell_is_short_and_its_verbs_are_in_the_call_tree(ask):
    asked = ask("Mean litres?", f"mean({MOVED})")
    assert asked.cells[0].startswith(
        "lines = log.about('moved')\nfound = lines.values('litres', numeric=True)\nFINAL("
    )
    assert asked.sub_calls == ["about: moved", "values: litres"]


def test_the_users_variables_are_left_alone(ask):
    asked = ask("Count errors", 'count("errors")', variables={"lines": 1, "lines_": 2})
    assert asked.cells[0].startswith("lines__ = ")


def test_a_count_of_what_each_line_counts_becomes_a_sum(ask):
    asked = ask("How many litres were moved?", 'count("moved")', f"sum({MOVED})")
    assert asked.outcome == ("complete", 180)


def test_a_second_step_is_about_what_the_first_found(ask):
    question = "Take the address with the most opened valves. When does it first appear?"
    asked = ask(question, 'x = most_common("address", "valve opened")', 'first_time("x")')
    assert asked.outcome == ("complete", "2026-03-01 10:01:05")
    assert asked.requests[1].messages[-1].content.startswith('x is "10.0.0.12". When')
    assert "10.0.0.12 is the most common" in asked.final.text
    assert not asked.allows('first_time("all")', turn=0)


def test_a_second_step_may_be_about_the_one_line_that_was_found(ask):
    question = "Take the component that moved the most litres in the longest time. When was it?"
    plans = 'x = highest("component", max("duration", "moved"))', 'last_time("x")'
    assert ask(question, *plans).outcome == ("complete", "2026-03-01 10:02:00")


def test_ids_are_followed_until_a_line_names_the_value(ask, log_of):
    said = ["ana asked for R11", "bo asked for R22", "R22 became J44", "R11 became J33"]
    said += ["J44 wrote to volume V66", "J33 wrote to volume V55"]
    log = log_of("".join(f"2026-03-01 10:00:0{n} INFO app: {s}\n" for n, s in enumerate(said)))
    plans = ['find("volume", "ana asked")']
    plans += [f'follow("volume", "{lines}")' for lines in ("ana asked", "R11", "J33")]
    plans.append('find("volume", "volume J33")')
    asked = ask("Which volume has ana's export?", *plans, data={"log": log}, points=r"(R11)")
    assert asked.outcome == ("complete", "V55")
    assert {e.start_line for claim in asked.final.claims for e in claim.evidence} == {1, 4, 6}
    assert not asked.allows('follow("volume", "R11")', turn=3)


@pytest.mark.parametrize(
    ("choice", "text"),
    [
        (3, "“filter is clogged”."),
        (4, "“pressure lost”. Another is “filter is clogged”."),
        (2, "“filter changed”. Another is “filter is clogged”."),
    ],
)
def test_an_explanation_quotes_its_lines_and_is_a_guess(ask, log_of, choice, text):
    said = ["00 ERROR a: lamp is out", "57 INFO a: filter changed", "58 WARN a: filter is clogged"]
    said.append("59 ERROR a: pressure lost")
    data = {"log": log_of("".join(f"2026-03-01 10:00:{line}\n" for line in said))}
    asked = ask("Why?", 'explain("pressure lost")', f"because({choice})", data=data)
    assert "\n3. WARN filter is clogged\n" in asked.requests[1].messages[-1].content
    assert (
        asked.final.text
        == f"The likeliest cause is {text} It first happened at 2026-03-01 10:00:59."
    )
    assert (asked.final.status, {3, choice}) == ("partial", set(asked.cited))
    assert not asked.allows("because(5)")
