"""Code checks each step, so that a doubtful figure is never given as complete."""

import pytest


def timed(*messages):
    return "".join(f"2026-03-01 10:00:{n:02} INFO db: {m}\n" for n, m in enumerate(messages))


@pytest.mark.parametrize(
    ("messages", "lines", "picks", "value", "doubt"),
    [
        (["table 1 locked", "idle"], "account locked", "locked", 1, "no word for 'account'"),
        (["could not send receipt 1"], "receipts send", "receipt", 1, "may say the opposite"),
        (["receipt 1 sent"], "receipts not sent", "receipt", 1, "may say the opposite"),
        (["deleting block 1", "delete of block 2 due"], "blocks deleted", "due", 1, "left out"),
        (["order 1 placed by ana", "card charged for order 1"], "orders", "", 2, "counted twice"),
    ],
)
def test_a_weak_match_is_partial_and_says_why(ask, log_of, messages, lines, picks, value, doubt):
    data = {"log": log_of(timed(*messages))}
    asked = ask("How many?", f'count("{lines}")', data=data, picks=picks)
    assert asked.outcome == ("partial", value)
    assert doubt in " ".join(asked.final.unresolved)
    unchecked = ask("How many?", f'count("{lines}")', data=data, picks=picks, off=("doubts",))
    assert unchecked.outcome == ("complete", value)


@pytest.mark.parametrize(
    ("messages", "lines", "picks", "value"),
    [
        (["rate limit reached for 1", "limit raised"], "rate limit", "$^", 1),
        (["Failed password for bo", "again: Failed password for bo"], "failed passwords", "$^", 2),
        (["Received block 1", "Receiving block 2"], "blocks received", "Received", 1),
        (["database is slow"] * 3 + ["database pool is empty"], "pool of database dry", "slow", 1),
        (["upload 1 ok", "could not upload 2"], "uploads", "$^", 1),
    ],
)
def test_the_lines_that_say_the_same_are_all_taken(ask, log_of, messages, lines, picks, value):
    asked = ask(
        "How many?", f'count("{lines}")', data={"log": log_of(timed(*messages))}, picks=picks
    )
    assert asked.final.value == value


@pytest.mark.parametrize(
    "plan",
    [
        'count("kernel panics")',
        'percent("kernel panics", "all")',
        'difference("errors", "kernel panics")',
        'first_time("kernel panics")',
        'time_between(first("errors"), first("kernel panics"))',
        'show("kernel panics")',
        'explain("kernel panics")',
    ],
)
def test_what_is_not_found_is_a_miss_and_never_zero(ask, plan):
    asked = ask("Tell me.", plan)
    assert asked.outcome == ("partial", None)
    assert "Nothing was found about 'kernel panics'" in asked.final.text


@pytest.mark.parametrize(
    ("question", "fits", "does_not"),
    [
        ("Why did it stop?", 'explain("errors")', 'count("errors")'),
        ("How many different users?", 'distinct("user", "all")', 'count("errors")'),
        ("What percentage are errors?", 'percent("errors", "all")', 'count("errors")'),
        ("How many seconds does it span?", 'max("duration", "all")', 'count("errors")'),
        ("When was the first error?", 'first_time("errors")', 'count("errors")'),
        ("Which user has the fewest?", 'least_common("user", "all")', 'most_common("user", "all")'),
    ],
)
def test_the_result_must_have_the_type_that_is_asked_for(ask, question, fits, does_not):
    asked = ask(question, does_not, obedient=False)
    assert (asked.allows(fits, 0), asked.allows(does_not, 0)) == (True, False)
    assert asked.outcome == ("partial", None)


@pytest.mark.parametrize(
    "plan", ['difference("errors", "Errors")', 'time_between(first("errors"), first("errors"))']
)
def test_operands_must_differ(ask, plan):
    assert ask("Compare.", plan).outcome == ("partial", None)
    mended = ask("Compare.", plan, 'difference("errors", "warnings")')
    assert mended.outcome == ("complete", 2)
    assert "different" in mended.requests[1].messages[-1].content


@pytest.mark.parametrize(
    ("question", "left_out"),
    [
        ("How many errors in pipe 4?", "4"),
        ("How many errors say 'lost'?", "lost"),
        ("How many errors, except those of seals?", "except"),
        ("How many errors at 3 pm?", "3"),
    ],
)
def test_a_plan_that_drops_a_part_of_the_question_is_partial(ask, question, left_out):
    final = ask(question, 'count("errors")').final
    assert final.unresolved == (f"The plan takes no account of “{left_out}”.",)


def test_a_tie_is_said(ask):
    final = ask("Which pipe most?", 'most_common("pipe", "pressure lost")').final
    assert (final.status, final.unresolved) == ("partial", ("It ties with 7.",))


def test_a_number_that_nothing_names_is_doubted(ask):
    asked = ask("Top heat?", 'max("heat", "pressure lost")', points=r"pipe (\d)")
    assert asked.outcome == ("partial", 7)
    assert asked.final.unresolved[0].startswith("Nothing says that the")


def test_a_value_that_the_lines_lack_is_sought_in_the_others_with_a_caveat(ask):
    asked = ask("Most litres?", 'max("litres", "warnings")', 'max("litres", "all")')
    assert asked.outcome == ("partial", 100)
    assert "other lines were read" in asked.final.unresolved[0]


def test_a_unit_that_the_data_does_not_give_is_not_assumed(ask):
    asked = ask("Longest, in seconds?", 'max("pipe", "pressure lost")')
    assert asked.final.unresolved == ("The data does not say that this is in seconds.",)
    asked = ask("How many pipes over 5 MB?", 'count("pressure lost")', points=r"pipe (\d)")
    assert asked.outcome == ("partial", None)


def test_of_several_logs_an_answer_says_which_it_leaves_out(ask, log):
    both = {"east": log, "west": log.head(5)}
    assert ask("Errors in west?", 'count("errors")', data=both).outcome == ("complete", 1)
    final = ask("Errors?", 'count("errors")', data=both).final
    assert (final.value, final.unresolved) == (3, ("Only `east` was read, not `west`.",))


def test_a_reply_that_is_no_plan_goes_back_once(ask):
    assert ask("Errors?", "Hm.", obedient=False).outcome == ("partial", None)
    asked = ask("Errors?", "Hm.", 'Sure:\n```\ncount("errors")\n```', obedient=False)
    assert asked.outcome == ("complete", 3)


def test_a_plan_with_none_of_the_questions_words_is_partial(ask):
    final = ask("Give the machine's speed.", 'count("warnings")').final
    assert final.unresolved == ("The plan has none of the question's words.",)


def test_a_column_is_doubted_if_the_message_names_such_a_value_too(ask, log_of):
    lines = (f"Mar  1 10:00:0{n} box init[1]: child with pid 4{n} died\n" for n in range(3))
    asked = ask("Which pid died?", 'find("pid", "died")', data={"log": log_of("".join(lines))})
    assert asked.final.unresolved == ("This is the column `pid`. The message names one too.",)
