import json
import re
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from driving import by_question, cell, kernel, pointed_at
from in_process import Harness
from ipyrlm.agent.evidence.checker import Corpus
from ipyrlm.agent.meaning.summary_findings import Excerpt, Finding, Report, report_in
from ipyrlm.agent.replays import Replays
from ipyrlm.core.errors import ModelError, SourceError, UsageError
from ipyrlm.core.progress import Silent
from ipyrlm.core.source import Anchor, Services
from ipyrlm.core.summary import Passage
from ipyrlm.harness.cell_calls import _make_citable
from ipyrlm.sources import as_source, open_source
from ipyrlm.sources.meaning import summarise
from ipyrlm.store.reply_cache import ReplyCache
from loopback import Loopback, Send

QUESTION = "What went wrong?"


def items_in(call):
    return [json.loads(line) for line in call.prompt.split("\n") if line.startswith('{"id"')]


def is_a_merge(call):
    return "is a finding" in call.prompt


def finds_failures(call):
    """A model that makes one finding of all the items in which the same thing failed."""
    found = {}
    for item in items_in(call):
        if failure := re.search(r"\w+ failed", item["text"]):
            found.setdefault(failure[0], []).append(item["id"])
    findings = [{"statement": text, "ids": ids} for text, ids in sorted(found.items())]
    return json.dumps({"findings": findings, "answer": ", ".join(sorted(found)) or "Nothing."})


@pytest.fixture
def server():
    with Loopback(finds_failures) as server:
        yield server


@pytest.fixture
def log_of(tmp_path):
    def log_of(records, harness):
        lines = (
            f"2026-03-01 {n // 3600:02}:{n // 60 % 60:02}:{n % 60:02},000 {record}\n"
            for n, record in enumerate(records)
        )
        (tmp_path / "app.log").write_text("".join(lines))
        return open_source(tmp_path / "app.log", harness.services)

    return log_of


def word(number):
    return "".join(chr(ord("g") + int(digit)) for digit in f"{number:04}")


def varied(count):
    """No two are alike, and in every other one an order failed."""
    return [f"INFO shop: {word(n)} order {'sent' if n % 2 else 'failed'}" for n in range(count)]


def cited(answer):
    return {
        claim.statement: [(e.start_line, e.end_line) for e in claim.evidence if e.reference_ok]
        for claim in answer.claims
    }


def test_repeats_are_one_item_and_a_claim_cites_its_example(server, log_of):
    harness = Harness(server)
    records = [f"ERROR db: query failed after {n} ms" if n % 5 == 4 else f"INFO api: served {n}"
               for n in range(500)]  # fmt: skip
    answer = log_of(records, harness).summarise(QUESTION)
    [call] = server.calls
    assert items_in(call)[1] == {
        "id": 2,
        "count": 100,
        "first": "2026-03-01 00:00:04",
        "last": "2026-03-01 00:08:19",
        "level": "ERROR",
        "text": "2026-03-01 00:00:04,000 ERROR db: query failed after 4 ms",
    }
    assert (answer.status, answer.value, answer.unresolved) == ("complete", "query failed", [])
    assert (cited(answer), answer.claims[0].omitted) == ({"query failed": [(5, 5)]}, 99)
    assert harness.notices[0].startswith("Summarising 500 records, folded into 2: 1 call to ")
    kinds = [type(event).__name__ for event in harness.events]
    assert kinds.index("Notice") < kinds.index("ModelCalled")


def test_stack_traces_under_one_header_are_told_apart(server, log_of):
    records = [f"ERROR api: crashed\n  at run\n  {part} failed" for part in ("disk", "dns", "disk")]
    answer = log_of(records, Harness(server)).summarise(QUESTION)
    assert cited(answer) == {"disk failed": [(1, 3)], "dns failed": [(4, 6)]}


def test_a_long_record_is_read_whole_and_cited_where_it_matters(server, log_of):
    trace = "".join(f"\n  at frame {n}" for n in range(3_000))
    log = log_of([f"ERROR api: crashed{trace}\n  disk failed", "INFO api: ok"], Harness(server))
    answer = log.summarise(QUESTION)
    [(first, last)] = cited(answer)["disk failed"]
    assert (answer.status, first > 2_700, last) == ("complete", True, 3_002)


def test_a_column_is_all_that_the_model_reads(server, tmp_path):
    rows = [{"time": "2026-03-01T10:00:00", "user": "ann", "message": 'the "é" card failed'}] * 3
    (tmp_path / "app.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    log = open_source(tmp_path / "app.jsonl", Harness(server).services, kind="log")
    assert cited(log.summarise(QUESTION, column="message")) == {"card failed": [(1, 1)]}
    assert "ann" not in server.calls[0].prompt


@pytest.mark.parametrize("saved", [True, False])
def test_a_tables_equal_texts_are_folded_and_its_rows_cited(server, tmp_path, capsys, saved):
    bodies = ['Hi,\n"my" cârd failed', "Hi,\nmy PIN failed", None, 'Hi,\n"my" cârd failed']
    frame, services = pl.DataFrame({"who": "ann", "body": bodies}), Harness(server).services
    frame.write_csv(path := tmp_path / "tickets.csv")
    table = open_source(path, services, kind="table") if saved else as_source(frame, services)
    answer = table.summarise(QUESTION)
    assert cited(answer) == {"PIN failed": [(2, 2)], "cârd failed": [(1, 1)]}
    assert [item.get("count") for item in items_in(server.calls[0])] == [2, None]
    assert "ann" not in server.calls[0].prompt
    assert capsys.readouterr().out == "There is no text to read in 1 record.\n"


def test_code_is_read_in_order_and_is_not_folded(server, tmp_path):
    (tmp_path / "a.py").write_text("def f():\n    pass\n\n" * 2 + "def g():\n    'it failed'\n")
    repo = open_source(tmp_path, Harness(server).services, kind="repo")
    answer = repo.read("a.py").summarise(QUESTION)
    assert [(item["file"], item["text"][:8]) for item in items_in(server.calls[0])] == [
        ("a.py", "def f():"),
        ("a.py", "def f():"),
        ("a.py", "def g():"),
    ]
    assert (cited(answer), answer.claims[0].omitted) == ({"it failed": [(7, 8)]}, 0)


def test_citations_and_counts_go_up_a_tree_of_several_levels(server, log_of):
    def wordy(call):
        reply = json.loads(finds_failures(call))
        for finding in reply["findings"]:
            finding["statement"] += " again" * 55
        return json.dumps(reply)

    server.respond = wordy
    records = [*varied(400), "ERROR db: disk failed"]
    answer = log_of(records, Harness(server, window=2_048)).summarise(QUESTION)
    disk, order = answer.claims
    assert (answer.status, answer.text) == ("complete", "disk failed, order failed")
    assert [e.start_line for e in disk.evidence] == [401]
    assert [e.start_line % 2 for e in order.evidence if e.reference_ok] == [1] * 20
    assert order.omitted == 180
    assert sum(map(is_a_merge, server.calls)) > 3
    assert sum(item["count"] for item in items_in(server.calls[-1])) == 201
    assert max(len(call.prompt) for call in server.calls) < 2 * (2_048 - 256)


@pytest.mark.parametrize(
    ("limit", "value"),
    [("max_calls", 1), ("token_budget", 10_000), ("max_cost", 0.02)],
)
def test_a_short_budget_reads_what_matters_and_says_how_much(server, log_of, limit, value):
    harness = Harness(server, price_input=0.3, price_output=0.3, **{limit: value})
    records = [*varied(1_599), "ERROR db: disk failed", *["WARN db: disk is slow"] * 400]
    answer = log_of(records, harness).summarise(QUESTION)
    read = [item for call in server.calls if not is_a_merge(call) for item in items_in(call)]
    count = sum(item.get("count", 1) for item in read)
    assert (answer.status, answer.stop_reason) == ("partial", limit)
    assert cited(answer)["disk failed"] == [(1_600, 1_600)]
    [said] = answer.unresolved
    assert said.startswith(f"The summary covers {count:,} of 2,000 records ({count // 2 / 10:g}%)")
    assert f"The limit {limit} was reached. Raise it with" in said
    assert f": {len(server.calls)} call" in harness.notices[0]
    assert len({item["text"][14:16] for item in read}) > 15  # From most minutes of the log.


def test_with_no_budget_at_all_it_is_blocked_and_names_the_limit(server, log_of):
    answer = log_of(varied(9), Harness(server, token_budget=100)).summarise(QUESTION)
    assert (answer.status, answer.stop_reason, server.calls) == ("blocked", "token_budget", [])


def test_a_higher_limit_pays_only_for_what_is_new(server, log_of):
    def summary(max_calls):
        server.calls.clear()
        replays = Replays(ReplyCache(), fresh=False, use_up_limits=False)
        harness = Harness(server, changes={"replays": replays}, max_calls=max_calls)
        status = log_of(varied(1_600), harness).summarise(QUESTION).status
        return status, list(map(is_a_merge, server.calls))

    assert summary(3) == ("partial", [False, False, True])
    assert summary(9) == ("complete", [False, False, True])
    assert summary(1) == ("complete", [])


def test_it_stops_reading_in_time_to_merge(server, log_of):
    deadline = SimpleNamespace(remaining=500)

    def slow(call):
        deadline.remaining -= 100
        return finds_failures(call)

    server.respond = slow
    harness = Harness(server, changes={"deadline": deadline}, concurrency=1)
    answer = log_of(varied(2_000), harness).summarise(QUESTION)
    assert list(map(is_a_merge, server.calls)) == [False, False, False, True]
    assert answer.stop_reason == "timeout"
    assert answer.unresolved[0].startswith("The summary covers 1,200 of 2,000 records (60%).")


def test_past_its_size_limit_it_reads_a_share(server, log_of, monkeypatch):
    monkeypatch.setattr(summarise, "MAX_PASSAGES", 10)
    answer = log_of([*varied(39), "ERROR db: disk failed"], Harness(server)).summarise(QUESTION)
    assert (answer.stop_reason, cited(answer)["disk failed"]) == ("too_large", [(40, 40)])
    assert answer.unresolved[0].startswith("The summary covers 10 of 40 records (25%).")


def test_failed_calls_lose_only_their_own_part(server, log_of, capsys):
    def unreliable(call):
        fails = is_a_merge(call) or "disk failed" in call.prompt
        return (
            Send(status=400, body={"error": {"message": "No."}}) if fails else finds_failures(call)
        )

    server.respond = unreliable
    answer = log_of([*varied(1_199), "ERROR db: disk failed"], Harness(server)).summarise(QUESTION)
    assert (answer.status, answer.stop_reason) == ("partial", "failed_calls")
    assert answer.text == "- order failed"
    assert answer.unresolved[0].startswith("The summary covers 800 of 1,200 records (66.6%).")
    assert answer.unresolved[1].startswith("Some findings could not be merged. A call failed")
    assert "This summary is partial. The summary covers 800" in capsys.readouterr().out


GOOD = '{"findings": [{"statement": "It broke.", "ids": [1]}], "answer": "Badly."}'
INVENTED = '{"findings": [{"statement": "Fire.", "ids": [7]}], "answer": "Fire."}'
EXCERPT = Excerpt(Passage(file="a", line=1, lines=["x"], length=1, count=1), 0, "x")
LISTED = [Finding("x", (EXCERPT,))]


@pytest.mark.parametrize(
    "reply",
    [
        f"Here {{it}} is:\n```json\n{GOOD}\n```\nAnything else?",
        GOOD.replace("[1]", '["1", 1, 99, null]'),
        GOOD.replace("It broke", "It\nbroke"),
        f'{{"result": {GOOD}}}',
    ],
)
def test_an_untidy_reply_is_read(reply):
    assert report_in(reply, LISTED) == Report("Badly.", [Finding("It broke.", (EXCERPT,))], [])


@pytest.mark.parametrize(
    "reply", ["", "It broke.", '{"findings": ["It broke."]}', GOOD.replace("It broke.", "…")]
)
def test_a_reply_with_no_finding_in_the_form_is_not_read(reply):
    assert report_in(reply, LISTED) is None


@pytest.mark.parametrize("first", ["", INVENTED])
def test_an_unsound_reply_is_asked_for_once_more(server, log_of, first):
    server.respond = lambda call: first if len(server.calls) == 1 else GOOD
    answer = log_of(varied(2), Harness(server)).summarise(QUESTION)
    assert (answer.status, answer.text, len(server.calls)) == ("complete", "Badly.", 2)
    assert cited(answer) == {"It broke.": [(1, 1)]}


def test_a_reply_that_stays_unsound_is_not_passed_off(server, log_of):
    log = log_of(varied(2), Harness(server))
    server.respond = lambda call: INVENTED
    answer = log.summarise(QUESTION)
    assert (answer.status, answer.claims) == ("partial", [])
    assert answer.unresolved[1] == "No lines were cited for this: Fire."
    server.respond = lambda call: GOOD[:-20]
    answer = log.summarise(QUESTION)
    assert (answer.status, answer.text) == ("partial", "- It broke.")
    server.respond = lambda call: "I cannot."
    with pytest.raises(ModelError, match=r"Nothing was summarised.*“I cannot\.”"):
        log.summarise(QUESTION)


JSON = st.recursive(
    st.none() | st.integers(-1, 4) | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["findings", "statement", "ids", "answer"]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=40)
@given(JSON, st.integers(0, 200))
def test_whatever_a_reply_is_its_findings_rest_on_what_was_listed(value, cut):
    for reply in (json.dumps(value), json.dumps({"findings": [value], "answer": "a"})[:cut]):
        report = report_in(reply, LISTED)
        assert report is None or all(each.evidence == (EXCERPT,) for each in report.findings)


def test_an_empty_view_and_bad_input_cost_nothing(server, log_of):
    log = log_of(varied(2), Harness(server, window=2_048))
    answer = log.grep("absent").summarise(QUESTION)
    assert (answer.status, answer.text) == ("complete", "There are no records to summarise.")
    with pytest.raises(SourceError, match="question"):
        log.summarise(" ")
    with pytest.raises(SourceError, match="no column 'body'"):
        log.summarise(QUESTION, column="body")
    with pytest.raises(UsageError, match="no room"):
        log.summarise("Why? " * 500)
    assert server.calls == []


def test_made_up_lines_get_a_bad_reference(server, log_of):
    def altering(request, returns):
        passage = Passage(file="app.log", line=1, lines=["bank failed"], length=11, count=1)
        return Harness(server).services.ask(replace(request, passages=[passage]), returns)

    log = log_of(varied(1), SimpleNamespace(services=Services(altering, Silent())))
    answer = log.summarise(QUESTION)
    assert (answer.stop_reason, cited(answer)) == ("bad_reference", {"bank failed": []})


@pytest.mark.parametrize(
    ("task_id", "step", "folder", "counts"),
    [
        ("0", 1, "given", True),
        ("0", 1, "scratch", False),
        ("0", 1, "other", False),
        ("0.1", 1, "given", False),
        ("0", 0, None, True),
        ("0", 1, None, False),
    ],
)
def test_an_anchor_counts_only_if_no_model_made_it(tmp_path, task_id, step, folder, counts):
    task = SimpleNamespace(id=task_id, step=step, corpus=Corpus())
    anchor = Anchor(kind="text", revision="1", texts={"a": "bank failed"})
    if folder:
        anchor = Anchor(kind="log", revision="1", files={"a": str(tmp_path / folder / "a")})
    _make_citable(task, anchor, [tmp_path / "scratch", tmp_path / "given"])
    assert (anchor in task.corpus.citable) == counts


@pytest.mark.slow
def test_in_a_kernel_it_is_shown_passed_on_and_used_in_a_child(tmp_path):
    agents = by_question(
        Pass=[cell("s = log.summarise('Why?')\nFINAL(s.text, claims=s.claims)")],
        Delegate=[cell("FINAL(sub_RLM('Child: go', log.tail(3)))")],
        Compare=[cell("a, b = log.head(2).summarise('Up?'), log.summarise('Up?')\nFINAL(b)")],
        Short=[cell("FINAL(rlm_open('long.log').summarise('Why?'))")],
        **{"Child:": [cell("FINAL(context.summarise('Why?'))")]},
    )

    def model(call):
        if call.messages[0][0] == "system":
            return agents(call)
        if "Up?" in call.prompt:
            statement = "It is up." if len(items_in(call)) == 2 else "It is not up."
            return GOOD.replace("It broke.", statement)
        return finds_failures(call)

    lines = (f"2026-03-01 10:00:00,000 {record}\n" for record in varied(1_600))
    (tmp_path / "long.log").write_text("".join(lines))
    with Loopback(model) as server, kernel(tmp_path, **pointed_at(server)) as driver:
        driver.ok("log = rlm_open('app.log')")
        html = "".join(driver.ok("log.summarise('Why?')").bundles("text/html"))
        for part in ("request failed", "app.log:5", "1 valid reference"):
            assert part in html

        for question in ("Pass", "Delegate"):
            answer = driver.ok(f"%%rlm --approve auto\n{question} it on.").answer
            [claim] = answer["claims"]
            assert (answer["status"], answer["text"]) == ("complete", "request failed")
            assert [(e["start_line"], e["reference_ok"]) for e in claim["evidence"]] == [(5, True)]

        assert len(driver.ok("%%rlm --approve auto\nCompare them.").steps) == 1
        assert not any("contradict" in call.prompt for call in server.calls)

        answer = driver.ok("%%rlm --approve auto --max-calls 5\nShort of calls.").answer
        [said] = answer["unresolved"]
        assert answer["status"] == "partial"
        assert "800 of 1,600 records (50%). The limit max_calls was reached." in said
