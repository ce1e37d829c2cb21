"""Code mends a plan from the question, or from the lines that the plan found."""

import pytest

JOBS = ("amber", "basil", "cedar", "dune")


@pytest.fixture
def about(ask, log_of):
    def put(messages, *question_and_plans, **options):
        text = "".join(f"2026-03-01 10:00:{n:02} INFO db: {m}\n" for n, m in enumerate(messages))
        return ask(*question_and_plans, data={"log": log_of(text)}, **options)

    return put


def test_a_garbled_name_is_spelt_as_the_question_has_it(about):
    asked = about(["ciod is up", "idle"], "How many lines have ciod?", 'count("iod")')
    assert asked.outcome == ("complete", 1)


def test_a_remark_after_the_question_does_not_hide_its_type(ask):
    plan = 'difference("errors", "warnings")'
    asked = ask("How many more errors than warnings? Count records.", plan)
    assert (asked.outcome, asked.allows('count("errors")')) == (("complete", 2), False)


@pytest.mark.parametrize(
    ("line", "description"),
    [
        ("session of ana", "ana's session"),
        ("POSSIBLE BREAK-IN", "break-ins"),
        ("Verification of 1", "verified"),
        ("holds 4 CPUs", "cpus"),
    ],
)
def test_a_word_is_found_in_another_form(about, line, description):
    asked = about([line, "idle"], "How many?", f'count("{description}")', picks="^(?!.*idle)")
    assert asked.outcome == ("complete", 1)


def test_a_word_in_capitals_is_that_word(about):
    lines = ["following the leader", "FOLLOWING"]
    assert about(lines, "How many?", 'count("FOLLOWING")').cited == [2]


def test_a_word_that_the_plan_dropped_narrows_the_lines(about):
    lines = ["found child 1 in the roster", "found child 2 in the roster", "lost 3 from the roster"]
    plans = 'count("roster")', 'count("found roster")'
    asked = about(lines, "How many were found in the roster?", *plans, picks="found")
    assert asked.outcome == ("partial", 2)
    assert asked.final.unresolved[0].endswith("The first reading gave 3.")


def test_a_line_with_the_same_few_words_is_not_the_same_event(about):
    lines = ["Expiring session 1, timeout exceeded", "Established session 2 with agreed timeout"]
    asked = about(lines, "How many?", 'count("session timeout lapsed")', picks="Expiring")
    assert asked.cited == [1]


def test_templates_that_differ_in_a_name_are_one_event(about):
    lines = [f"duplicate key in {job}" for job in JOBS] + ["idle"]
    asked = about(lines, "How many?", 'count("already existed")', picks="duplicate")
    assert asked.final.value == 4


def test_a_word_that_a_path_has_by_chance_does_not_narrow_a_match(about):
    lines = [f"loading /bin/{name} stopped" for name in ("RandomAccess", "sort")]
    asked = about(lines, "How many?", 'count("loading lacked access")', picks="Random")
    assert asked.final.value == 2


def test_a_word_that_splits_a_template_is_a_value(about):
    lines = ["Command GET took 1 ms", "Command DEL took 2 ms", "Command DEL took 3 ms"]
    asked = about(lines, "Which command most?", 'most_common("command", "took")')
    assert asked.outcome == ("complete", "DEL")


def test_a_key_in_the_lines_is_preferred_to_the_component(about):
    lines = ["held tag=1a", "held tag=2b", "held tag=2b", *["idle"] * 9]
    plans = 'most_common("tag", "held")', 'most_common("tag=", "held")'
    assert about(lines, "Which tag is held most?", *plans).outcome == ("complete", "2b")


def test_the_most_of_something_that_lines_count_is_their_sum(about):
    lines = ["job 1 printed 2 pages", "job 1 printed 2 pages", "job 2 printed 9 pages"]
    plans = 'most_common("job", "printed")', 'highest("job", sum("pages", "printed"))'
    assert about(lines, "Which job printed the most pages?", *plans).outcome == ("complete", 2)


def test_a_total_may_be_of_a_number_that_the_verb_names(about):
    lines = ["tests run: 9, failed: 2", "tests run: 8, failed: 3"]
    plans = 'count("tests failed")', 'sum("failed", "tests failed")'
    asked = about(lines, "How many tests failed in total?", *plans, picks="tests")
    assert asked.outcome == ("partial", 5)


def test_a_duration_is_that_of_the_event_in_the_question(about):
    lines = ["backup took 2 s", "restore took 9 s"]
    asked = about(lines, "What is the longest time for a backup?", 'max("time", "all")')
    assert asked.outcome == ("complete", 2)


def test_a_share_is_of_what_the_question_names(about):
    lines = ["upload 1 was slow", "upload 2 was fast", "idle", "idle"]
    asked = about(lines, "What percent of the uploads were slow?", 'percent("slow", "all")')
    assert asked.outcome == ("complete", 50)


def test_the_whole_of_a_share_of_failures_includes_them(about):
    lines = ["build completed: SUCCESS"] * 3 + ["build completed: FAILURE"]
    plan = 'percent("failure", "completed builds")'
    asked = about(lines, "What percent of completed builds failed?", plan, picks="completed")
    assert asked.outcome == ("complete", 25)


def test_a_part_that_has_lines_of_its_own_is_counted_apart(about):
    lines = [*(f"job {n} queued" for n in range(4)), "job 1 cancelled"]
    plans = (f'{name}("cancelled", "queued")' for name in ("percent", "per_hundred"))
    asked = about(lines, "What percent were cancelled, of those queued?", *plans)
    assert asked.outcome == ("partial", 25)
    assert "counted apart" in asked.final.unresolved[0]


def test_a_share_is_never_over_a_hundred(about):
    lines = ["job 1 queued", "job 1 cancelled", "job 2 cancelled"]
    plans = (f'{name}("cancelled", "queued")' for name in ("percent", "per_hundred"))
    assert about(lines, "What percent?", *plans).outcome == ("partial", None)


def test_an_event_with_no_end_found_is_timed_by_its_first_and_last_line(about):
    lines = ["failover began", "idle", "failover is over"]
    plans = [
        f'time_between(first("failover"), {end})' for end in ('first("all")', 'last("failover")')
    ]
    assert about(lines, "How long did the failover take?", *plans).outcome == ("partial", 2)


def test_a_second_step_with_another_verb_is_about_another_line(about):
    lines = ["task t1 started", "task t2 started", "task t1 finished in 9 ms"]
    question = "Take the task with the longest duration. At what time was it started?"
    plans = 'x = highest("task", max("duration", "finished"))', 'first_time("x")'
    assert about(lines, question, *plans).final.value == "2026-03-01 10:00:00"


def test_an_address_is_never_a_plain_word(about):
    plans = 'most_common("address", "refused")', 'most_common("address", "all")'
    asked = about(
        ["refused for ana"], "Which address most?", *plans, points="(ana)", obedient=False
    )
    assert asked.final.value is None


def test_exactly(ask):
    assert ask("How many moves were of exactly 50 litres?", 'count("moved")').final.value == 1


def test_verbs_in_one_place_are_different_events(about):
    lines = [f"job 1 {verb}" for verb in ("queued", "started", "finished", "cancelled")]
    assert about(lines, "How many?", 'count("jobs aborted")', picks="cancelled").cited == [4]


@pytest.mark.parametrize(
    ("lines", "question", "plans", "outcome"),
    [
        (
            ["timeout on socket", "timeout at mail server"],
            "How many timeouts are in this server log?",
            ['count("timeouts")'],
            ("partial", 2),
        ),
        (
            ["refused, 20 connections already open"] * 3,
            "How many connections were refused?",
            ['count("refused")', 'sum("connections", "refused")'],
            ("partial", 60),
        ),
        (
            ["gave up after 20 times"] * 3,
            "How many times did it give up?",
            ['count("gave up")'],
            ("complete", 3),
        ),
        (
            ["probe reported latency=9", "served latency=1"],
            "What is the average latency reported?",
            ['mean("latency", "all")'],
            ("complete", 5),
        ),
        (
            ["job acknowledged", "job acknowledged", "job unacknowledged"],
            "How many were left, and never acknowledged?",
            ['count("unacknowledged")'],
            ("partial", 1),
        ),
        (
            [*["Starting upload"] * 10, *["upload failed"] * 2],
            "What percent of uploads failed?",
            [
                'percent("upload failed", "uploads")',
                'per_hundred("upload failed", "starting uploads")',
            ],
            ("partial", 20),
        ),
    ],
)
def test_mending_never_spoils_a_plan_in_silence(about, lines, question, plans, outcome):
    assert about(lines, question, *plans).outcome == outcome


def test_where_no_line_names_the_value_the_last_id_is_offered(about):
    plans = ['find("credential", "to ana")', 'follow("credential", "to ana")']
    plans.append('follow("credential", "K209")')
    asked = about(["issued K209 to ana", "idle"], "Which credential has ana?", *plans)
    assert asked.outcome == ("partial", "K209")


def test_what_is_asked_for_is_the_value_and_not_the_lines(about):
    lines = ["table t1 is corrupt", "table t2 is sound"]
    asked = about(lines, "Which table is corrupt?", 'find("corrupt", "table")')
    assert asked.outcome == ("complete", "t1")


def test_a_share_of_the_total_lines_is_of_all(ask):
    asked = ask("What percent of the total lines are warnings?", 'percent("warnings", "all")')
    assert asked.outcome == ("complete", pytest.approx(100 / 11))


def test_of_values_with_one_name_those_whose_lines_fit_are_taken(about):
    lines = ["page served in 1 ms", "slow response from db1: 900 ms"]
    asked = about(lines, "How long, on average?", 'mean("time of slow responses", "all")')
    assert asked.final.value == 900
