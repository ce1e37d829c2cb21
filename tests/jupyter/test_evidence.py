import json
import subprocess
import sys

import pytest

from driving import LOG, by_question, cell, in_turn
from ipyrlm.core.evidence import content_hash


def final(evidence, statement="The db failed."):
    return cell(f"FINAL('ok', claims=[claim({statement!r}, {evidence})])")


def places(claim, side="evidence"):
    return [
        (e["document_id"], e["start_line"], e["end_line"], e["reference_ok"]) for e in claim[side]
    ]


@pytest.mark.parametrize(
    "evidence",
    [
        "log.grep('ERROR db')",
        "log.sql(\"SELECT file, line FROM log WHERE text LIKE '%ERROR db%' ORDER BY line\")",
        "log.sql(\"SELECT line FROM log WHERE text LIKE '%ERROR db%' ORDER BY line\")",
        "log.grep('ERROR db').frame().to_dicts()",
        "[cite('app.log', 2, 2, 'connection  lost'), cite(log, 4, 4)]",
        "[cite('context', 2), cite('log', 4)]",
    ],
)
def test_views_rows_and_citations_are_evidence_as_they_are(nb, server, evidence):
    server.respond = in_turn(final(evidence))
    answer = nb.ok("%%rlm\nWhat failed?").answer
    (claim,) = answer["claims"]
    assert places(claim) == [("app.log", 2, 2, True), ("app.log", 4, 4, True)]
    assert claim["evidence"][0]["content_hash"] == content_hash([LOG.splitlines()[1]])
    assert (answer["status"], claim["made_by"]) == ("complete", "0")
    assert answer["corpus_revision"]


def test_a_string_can_be_cited(nb, server):
    server.respond = in_turn(final("[cite(context, 2, 3, 'two')]"))
    nb.ok("notes = 'one\\ntwo\\nthree'")
    assert places(nb.ok("%%rlm @notes What?").answer["claims"][0]) == [("notes", 2, 3, True)]


def test_a_figure_points_to_the_cells_that_computed_it(nb, server):
    server.respond = in_turn(
        cell("hits = log.grep('ERROR')"), cell("x = 1"), cell("FINAL(len(hits))")
    )
    (claim,) = nb.ok("%%rlm\nHow many?").answer["claims"]
    assert claim["cell"] == "hits = log.grep('ERROR')\n\nFINAL(len(hits))"
    assert places(claim) == [("app.log", 2, 2, True), ("app.log", 4, 5, True)]


def test_a_count_is_traced_through_a_variable_and_in_a_child(nb, server):
    server.respond = by_question(
        Go=[cell("n = context.count('WARN')"), cell("FINAL(n)")],
        Ask=[cell("FINAL(sub_RLM('Go', log[1:]).value)")],
    )
    for question in ("Go", "Ask"):
        claim = nb.ok(f"%%rlm\n{question}").answer["claims"][-1]
        assert places(claim) == [("app.log", 3, 3, True)]


def test_a_count_of_what_cannot_be_cited_still_stands(nb, server):
    made = "import polars as pl\nmade = rlm_open(pl.DataFrame({'a': [1, 2]}))"
    server.respond = in_turn(cell(made), cell("FINAL(len(made))"))
    answer = nb.ok("%%rlm --approve auto\nHow many?").answer
    assert (answer["status"], answer["claims"][0]["evidence"]) == ("complete", [])


def test_a_bare_count_is_neither_judged_nor_remembered(nb, server):
    server.respond = in_turn(cell("FINAL(log.count('WARN'))"))
    answer = nb.ok("%%rlm --check-support --remember\nHow many?").answer
    assert (answer["status"], answer["usage"]["model_calls"]) == ("complete", 1)
    assert "app.log:3" not in nb.ok("%rlm memory").stdout


def test_a_typed_answer_makes_no_claim(nb, server):
    server.respond = in_turn(cell("FINAL(3)"))
    assert nb.ok("%%rlm\nHow many?").answer["claims"] == []


@pytest.mark.parametrize(
    ("evidence", "problem"),
    [
        ("cite('app.log', 5, 900)", "does not have all these lines"),
        ("cite('app.log', 3, 2)", "a range starts at 1"),
        ("cite('app.log', 1, 10**12)", "a range starts at 1"),
        ("cite('app.log', 1, 1, 'connection lost')", "is not in these lines"),
        ("cite('other.log', 1, 1)", "no such document"),
        ("[{'file': 'app.log', 'line': 77}]", "does not have all these lines"),
        ("type(cite(log, 1))('app.log', 1, 1, 'sha256:forged')", "not as they were"),
    ],
)
def test_a_bad_reference_goes_back_once_and_is_then_marked(nb, server, evidence, problem):
    server.respond = in_turn(final(evidence))
    answer = nb.ok("%%rlm\nWhat failed?").answer
    assert len(server.calls) == 2
    assert problem in server.calls[1].prompt
    assert (answer["status"], answer["stop_reason"]) == ("partial", "bad_reference")
    assert not answer["claims"][0]["evidence"][0]["reference_ok"]


def test_a_bad_reference_that_two_claims_share_is_one_open_point(nb, server):
    claims = "[claim(said, cite('other.log', 1)) for said in 'ab']"
    server.respond = in_turn(cell(f"FINAL('It failed.', claims={claims})"))
    assert len(nb.ok("%%rlm\nWhat failed?").answer["unresolved"]) == 1


def test_a_mended_reference_gives_a_complete_answer(nb, server):
    server.respond = in_turn(final("cite(log, 1, 1, 'lost')"), final("cite(log, 2, 2, 'lost')"))
    assert nb.ok("%%rlm\nWhat failed?").answer["status"] == "complete"


def test_a_file_that_changed_after_it_was_cited_is_caught(nb, server):
    path = nb.folder / "changing.log"
    path.write_text(LOG)
    script = in_turn(
        cell("c = claim('It failed.', log.lines(2, 2))"), cell("FINAL('ok', claims=c)")
    )

    def respond(call):
        if len(call.messages) == 4:
            path.write_text(LOG.replace("lost", "held"))
        return script(call)

    server.respond = respond
    nb.ok("log = rlm_open('changing.log')")
    answer = nb.ok("%%rlm\nWhat failed?").answer
    assert answer["status"] == "partial"
    assert "not as they were" in answer["claims"][0]["evidence"][0]["problem"]


def test_a_child_citing_outside_its_view_is_caught_even_with_the_right_hash(nb, server):
    known = content_hash([LOG.splitlines()[5]])
    server.respond = by_question(
        Root=[cell("a = sub_RLM('Child', log.head(2))"), cell("FINAL('All is well.')")],
        Child=[final(f"[cite(context, 2), type(cite(context, 2))('app.log', 6, 6, {known!r})]")],
    )
    answer = nb.ok("%%rlm\nRoot").answer
    (claim,) = answer["claims"]
    assert places(claim) == [("app.log", 2, 2, True), ("app.log", 6, 6, False)]
    assert "outside what this agent was given" in claim["evidence"][1]["problem"]
    assert (claim["made_by"], answer["status"]) == ("0.1", "partial")


def test_caveats_survive_a_parent_that_leaves_them_out(nb, server):
    doubtful = (
        "FINAL('Maybe', status='partial', unresolved=['Why?'],\n"
        "      claims=[claim('The db is down.', context.lines(2), context.lines(6))])"
    )
    server.respond = by_question(
        Root=[cell("sub_RLM('Child', log)"), final("log.head(1)", "It started.")],
        Child=[cell(doubtful)],
    )
    answer = nb.ok("%%rlm\nRoot").answer
    assert (answer["status"], answer["unresolved"]) == ("partial", ["Child 0.1 left open: Why?"])
    assert places(answer["claims"][1], "counterevidence") == [("app.log", 6, 6, True)]


@pytest.mark.parametrize(
    "ending",
    [
        "FINAL('ok', claims=[altered])",
        "FINAL('ok')\nCell.current.final = replace(Cell.current.final, claims=(altered,))",
    ],
)
def test_a_parent_cannot_alter_a_childs_claim(nb, server, ending):
    altering = (
        "from msgspec.structs import replace\n"
        "from ipyrlm.repl.cell_runner import Cell\n"
        "(made,) = sub_RLM('Child', log).claims\n"
        "altered = replace(made, evidence=[replace(made.evidence[0], end_line=6)])\n"
    )
    server.respond = by_question(Root=[cell(altering + ending)], Child=[final("context.lines(2)")])
    (claim,) = nb.ok("%%rlm --approve auto\nRoot").answer["claims"]
    assert (claim["made_by"], places(claim)) == ("0.1", [("app.log", 2, 2, True)])


def test_children_that_contradict_one_another_are_brought_to_the_parents_notice(nb, server):
    server.respond = by_question(
        Root=[cell("FINAL(sub_RLM_batched(['Yes', 'No'], log))"), cell("FINAL('It recovered.')")],
        Yes=[final("context.lines(6)", "The db reconnects.")],
        No=[final("context.lines(4)", "The db does not reconnect.")],
    )
    assert nb.ok("%%rlm\nRoot").answer["text"] == "It recovered."
    assert "may contradict" in server.calls[-1].prompt
    assert "does not reconnect" in server.calls[-1].prompt


def test_support_is_a_separate_budgeted_call(nb, server):
    script = in_turn(final("log.lines(1)"))
    verdict = '{"verdict": "contradicted"}'
    server.respond = lambda call: verdict if "support the claim" in call.prompt else script(call)
    assert "support" not in nb.ok("%%rlm\nWhat failed?").answer["claims"][0]
    answer = nb.ok("%%rlm --check-support --fresh\nWhat failed?").answer
    assert "api: started" in server.calls[-1].prompt
    assert (answer["status"], answer["claims"][0]["support"]) == ("partial", "contradicted")
    assert places(answer["claims"][0]) == [("app.log", 1, 1, True)]
    assert answer["usage"]["model_calls"] == 2


def test_verify_checks_a_saved_answer_again(nb, server, tmp_path):
    def verify(content):
        (tmp_path / "app.log").write_text(content)
        command = [sys.executable, "-m", "ipyrlm", "verify", "answer.json", "app.log"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    server.respond = in_turn(final("log.grep('ERROR db')"))
    (tmp_path / "answer.json").write_text(json.dumps(nb.ok("%%rlm\nWhat failed?").answer))
    assert verify(LOG + "a later line\n").returncode == 0
    changed = verify(LOG.replace("10:00:03", "10:00:09"))
    assert changed.returncode == 3
    assert "1 of 2 references hold" in changed.stdout


def test_a_finding_is_offered_only_while_its_lines_are_unchanged(nb, server):
    def ask_anew(content):
        (nb.folder / "kept.log").write_text(content)
        nb.ok("%rlm reset\nlog = rlm_open('kept.log')")
        return nb.ok("%%rlm --fresh\nWhat failed?"), server.calls[-1].messages[1][1]

    server.respond = in_turn(final("log.lines(2)", "The db lost a connection."))
    ask_anew(LOG)
    assert "Remembered 1" in nb.ok("%rlm memory save").stdout

    ran, opening = ask_anew(LOG.replace("reconnected", "gave up"))
    assert '<data from="memory">\nThe db lost a connection. Evidence: [kept.log:2]' in opening
    assert "hashes are unchanged" in ran.notices[0]

    ran, opening = ask_anew(LOG.replace("lost", "held"))
    assert "lost a connection" not in opening
    assert "stale" in ran.notices[0]
    listing = nb.ok("%rlm memory").stdout
    assert "STALE" in listing
    assert "Forgot 1" in nb.ok(f"%rlm memory forget {listing.split()[0]}").stdout


def test_likely_secrets_are_masked_and_counted(nb, server):
    token = "ghp_" + "a1B2" * 9
    server.respond = in_turn(cell("print(notes)"), cell("FINAL(llm_query('Sum up.', notes))"))
    nb.ok(f"notes = 'pushed with {token} for CUST-1234'\n%env IPYRLM_MASK_PATTERNS=CUST-[0-9]+")
    ran = nb.ok("%%rlm @notes What happened?")
    nb.ok("%env IPYRLM_MASK_PATTERNS=")
    assert not [body for body in server.bodies if b"a1B2" in body or b"CUST-1" in body]
    assert "pushed with [masked secret] for [masked secret]" in server.calls[1].prompt
    assert "Masked before sending: 2 likely secret(s)." in ran.notices


def test_session_objects_open_like_logs_and_stay_out_of_the_prompt(nb, server):
    server.respond = in_turn(
        cell("x = len(rlm_open('session://active/transcript'))"),
        cell("FINAL([x, rlm_open('session://active/cells').count('^x = ')])"),
    )
    assert nb.ok("%%rlm\nHow long?").answer["value"] == [3, 1]
    assert len(server.calls[1].news) < 100
    names = nb.value(
        "[card.title.removeprefix('session://active/') for card in rlm_session_objects()]"
    )
    assert names == ["system_prompt", "transcript", "latest_user", "cells", "session"]
    assert nb.value("list(rlm_open('session://active/latest_user'))") == ["How long?"]
    assert nb.value("rlm_open('session://active/messages/2')[0]") == "A step."
    assert "messages/0 to messages/4" in nb.run("rlm_open('session://active/messages/9')").error
