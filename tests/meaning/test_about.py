import json
import re

import polars as pl
import pytest

from choosing_model import choosing, listed_in
from in_process import Harness
from ipyrlm.core.errors import ModelError, SourceError, UsageError
from ipyrlm.sources import open_source
from ipyrlm.sources.logs.analysis import template_counts
from ipyrlm.sources.meaning import about

LOG = """\
INFO http.Gate: GET /orders/1 answered 200 in 500 ms
INFO http.Gate: GET /orders/2 answered 500 in 12 ms
INFO http.Gate: POST /carts answered 503 in 31 ms
INFO http.Gate: POST /carts answered 201 in 9 ms
INFO pay.Till: payment 7 result=ok
INFO pay.Till: payment 8 result=refused
ERROR db.Pool: job 1 died
java.net.SocketException: reset
ERROR db.Pool: job 2 died
java.lang.NullPointerException
WARN db.Pool: it's 100% \\full
FATAL pay.Till: out of memory
"""


@pytest.fixture
def harness(server):
    return Harness(server)


@pytest.fixture
def log(tmp_path, harness):
    (tmp_path / "app.log").write_text(re.sub(r"(?m)^(?=[A-Z]+ )", "2026-03-01 10:00:00 ", LOG))
    return open_source(tmp_path / "app.log", harness.services)


@pytest.fixture
def lines_about(capsys):
    """The numbers of the lines found, once the printed code has been seen to give the same."""

    def lines_about(view, description, **options):
        found = view.about(description, **options)
        lines_about.printed = capsys.readouterr().out
        code = re.search(
            r"With no model: (\.where\(.*?\))(, where `found`.*)?$", lines_about.printed
        )
        again = eval(f"view{code[1]}", {"view": view, "found": found})
        assert list(again._ranges_()) == list(found._ranges_())
        return found.frame()["line"].to_list()

    return lines_about


def having(pattern):
    return choosing(lambda text: bool(re.search(pattern, text)))


def word(number):
    return "".join(chr(ord("g") + int(digit)) for digit in f"{number:04}")


@pytest.mark.parametrize(
    ("description", "lines"),
    [
        ("errors", [7, 8, 9, 10]),
        ("all warnings, errors and fatal messages", [7, 8, 9, 10, 11, 12]),
        ("warnings from Pool", [11]),
        ("pay.Till", [5, 6, 12]),
        ("NullPointerException", [9, 10]),
        ('"result=ok"', [5]),
        ("everything except info lines", [7, 8, 9, 10, 11, 12]),
        ("debug messages", []),
    ],
)
def test_the_logs_own_terms_need_no_model(server, log, lines_about, description, lines):
    assert (lines_about(log, description), server.calls) == (lines, [])
    assert ("1 FATAL record" in lines_about.printed) == (description == "errors")
    assert ("Nothing was found" in lines_about.printed) == (not lines)


@pytest.mark.parametrize(
    ("description", "truth", "lines"),
    [
        ("requests that got a 500", "answered 500", [2]),
        ("a payment did not go through", "refused", [6]),
        ("network errors", "Socket", [7, 8]),
        ("no errors", "INFO|WARN", [1, 2, 3, 4, 5, 6, 11]),
        ("earthquakes", "quake", []),
    ],
)
def test_what_a_template_hides_is_told_apart(server, log, lines_about, description, truth, lines):
    server.respond = having(truth)
    assert (lines_about(log, description), len(server.calls)) == (lines, 1)


def test_a_field_with_few_values_splits_a_template(server, harness, tmp_path, lines_about):
    common = {"time": "2026-03-01T10:00:00Z", "level": "info", "msg": "payment"}
    records = [common | {"outcome": ["ok", "declined"][n % 9 == 8], "id": n} for n in range(20)]
    (tmp_path / "pay.log").write_text("".join(json.dumps(each) + "\n" for each in records))
    server.respond = having("declined")
    assert lines_about(open_source(tmp_path / "pay.log", harness.services), "refusals") == [9, 18]
    assert len(listed_in(server.calls[0])) == 2


def test_a_whole_word_is_found_among_many_names(server, harness, log_of, lines_about):
    server.respond = having(r"\btest\b")
    log = log_of([f"login of user {n}" for n in [*map(word, range(40)), "tester", "test"]], harness)
    assert lines_about(log, "logins by test") == [42]
    assert "Examples stood for all in 1 template" in lines_about.printed
    assert len(listed_in(server.calls[0])) == 3
    assert harness.notices[0].startswith("Judging 3 of 3 candidates: 1 call to")
    assert harness.root.sub_calls.failed_steps() == []


def test_the_model_may_narrow_a_template_or_admit_that_it_cannot(server, harness, log, lines_about):
    server.respond = choosing(lambda text: "answered" in text and r"answered 5\d\d")
    assert lines_about(log, "server errors") == [2, 3]
    assert harness.root.sub_calls.failed_steps() == []
    server.respond = choosing(lambda text: "answered" in text and "(?<=bad")
    assert lines_about(log, "unusually slow requests") == [1, 2, 3, 4]
    assert "holds too much" in lines_about.printed
    assert "holds too much" in harness.root.sub_calls.failed_steps()[0].cause.reason
    server.respond = having("500 ms")
    lines_about(log, "requests slower than 100 ms")
    assert "numbers were not compared" in lines_about.printed


def test_records_with_no_template_are_admitted(server, harness, log, lines_about, monkeypatch):
    monkeypatch.setattr(template_counts, "MAX_TEMPLATES", 2)
    server.respond = having(".")
    assert len(lines_about(log, "things")) == 6
    assert "did not judge 6 records" in harness.root.sub_calls.failed_steps()[0].cause.reason


@pytest.fixture
def notes(log_of):
    """600 texts. 150 are about rain, and only the first of those has that word."""

    def notes(harness):
        wet = ["rain wet sky", *(f"{word(n)} wet sky" for n in range(149))]
        return log_of([*wet, *(f"{word(n)} dry road" for n in range(450))], harness)

    return notes


def test_paging_follows_the_matches_and_says_what_it_read(
    server, harness, notes, lines_about, monkeypatch
):
    monkeypatch.setattr(about, "MAX_PRINTED_CHARS", 500)
    server.respond = having("wet")
    assert lines_about(notes(harness), "rain", column="message") == list(range(1, 151))
    assert "read 400 of 600 different texts, and chose 150" in lines_about.printed
    assert len(lines_about.printed) < 700
    assert "likeliest 400 of 600" in harness.root.sub_calls.estimates[0]


def test_without_the_embedding_model_it_goes_by_words(server, notes, lines_about):
    async def unreachable(texts, reporter):
        raise ModelError("Cannot download it.")

    server.respond = having("wet")
    log = notes(Harness(server, changes={"embed": unreachable}))
    assert len(lines_about(log, "wet", column="message")) == 150
    assert "by their words alone. Cannot download it." in lines_about.printed


def test_a_budget_that_ends_keeps_what_was_found(server, notes, lines_about):
    server.respond = having("wet")
    harness = Harness(server, max_calls=1)
    assert len(lines_about(notes(harness), "wet", column="message")) == 100
    assert "It stopped early, so more may fit" in lines_about.printed
    assert harness.root.sub_calls.failed_steps()[0].cause.limit == "max_calls"


def test_an_unusable_reply_is_asked_for_again_and_never_taken_for_none(server, log, lines_about):
    good = having("refused")
    server.respond = lambda call: good(call) if len(server.calls) > 1 else '{"fit": [99]}'
    assert lines_about(log, "declined") == [6]
    server.respond = lambda call: "I cannot say."
    with pytest.raises(ModelError, match="Nothing was judged"):
        log.about("declined")


def test_a_small_model_picks_a_line_and_code_takes_those_with_its_words(
    server, log_of, lines_about
):
    server.respond = having("refused card|taken")
    cards = ["refused card 1", "card 2 refused by the bank", "card 3 taken"]
    log = log_of(
        [*cards, "door open", "the key of card 4 was not refused"], Harness(server, small=True)
    )
    assert (lines_about(log, "refused cards"), len(server.calls)) == ([1, 2], 1)
    with pytest.raises(UsageError, match="cannot compare numbers"):
        log.about("doors over 2")
    with pytest.raises(SourceError, match="a few words"):
        log.about(" ")
    assert len(server.calls) == 1


def test_tables_and_code_are_chosen_from_by_their_texts(server, harness, tmp_path, lines_about):
    server.respond = having("lost")
    bodies = ["I lost my 'card'\0\\", "hello", None, "so long " * 500 + "lost", "hello"]
    pl.DataFrame({"the body": bodies}).write_parquet(tmp_path / "mail.parquet")
    assert lines_about(open_source(tmp_path / "mail.parquet", harness.services), "gone") == [1, 4]
    assert "read 3 of 3 different texts" in lines_about.printed
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "a.py").write_text("x = 1\nraise Error('lost')\n")
    repo = open_source(tmp_path / "code", harness.services, kind="repo")
    assert lines_about(repo.grep("."), "gone") == [2]


def test_a_quoted_phrase_needs_no_model_in_any_column(server, log, lines_about):
    assert lines_about(log, '"Till"', column="component") == [5, 6, 12]
    assert not server.calls


def test_a_view_whose_first_file_has_no_lines(tmp_path, harness, server):
    server.respond = choosing(lambda text: "wrote" in text)
    (tmp_path / "logs").mkdir()
    for name, message in {"a": "idle", "b": "job J1 queued", "c": "job J1 wrote"}.items():
        (tmp_path / "logs" / f"{name}.log").write_text(f"2026-03-01 10:00:00 INFO app: {message}\n")
    view = open_source(tmp_path / "logs", harness.services).grep("J1")
    assert view.about("it stored something").frame()["file"].to_list() == ["c.log"]
