import json
import socket
from pathlib import Path

import pytest

import driving
from driving import alive, by_question, cell, wait_until
from ipyrlm import sandbox
from ipyrlm.core.events import TaskStarted
from ipyrlm.store.journal import read_journal
from loopback import Send

confined = pytest.mark.skipif(bool(sandbox.unavailable()), reason="cannot confine here")
SPIN = cell("while True: pass")


def last_journal(nb):
    journals = Path(f"{nb.folder}-home/state/journals").iterdir()
    return list(read_journal(max(journals, key=lambda path: path.stat().st_mtime_ns)))


def test_a_child_sees_its_view_with_the_original_line_numbers(nb, server):
    server.respond = by_question(
        Root=[cell("a = sub_RLM('Lines?', log.grep('ERROR'), expect='where', stop_when='seen')\n"
                   "FINAL(a.value)")],
        **{"Lines?": [cell("FINAL(pl.Series(context.frame()['line']).to_list())")]},
    )  # fmt: skip
    answer = nb.ok("%%rlm\nRoot").answer
    assert answer["value"] == [2, 4, 5]
    assert answer["usage"]["model_calls"] == 2
    assert answer["usage"]["input_tokens"] == server.billed.input
    child = [event for event in last_journal(nb) if isinstance(event, TaskStarted)][1]
    assert (child.task, child.expect, child.stop_when) == ("0.1", "where", "seen")
    assert "Stop when: seen" in server.calls[1].prompt
    assert "0.1 Lines?" in nb.ok("%rlm cost").stdout


def test_an_answer_is_typed_after_one_repair(nb, server):
    server.respond = by_question(
        Mend=[cell("FINAL({'n': 'many'})"), cell("FINAL({'n': 3})")], Never=[cell("FINAL('three')")]
    )
    nb.ok("import pydantic\nclass Count(pydantic.BaseModel):\n    n: int")
    nb.ok("good, bad = sub_RLM_batched(['Mend', 'Never'], 'text', schema=Count)")
    assert nb.value("[good.value == Count(n=3), bool(bad), bad.stop_reason]") == [
        True,
        False,
        "schema",
    ]
    assert len(server.calls) == 4


def test_a_depth_3_tree_finishes_one_call_at_a_time(nb, server):
    recurse = cell("FINAL([a.value for a in sub_RLM_batched('Go', ['a', 'b'])])")
    server.respond = lambda call: recurse if call.messages[0][0] == "system" else "leaf"
    nb.ok("%env IPYRLM_CONCURRENCY=1")
    answer = nb.ok("%%rlm --depth 3\nGo").answer
    nb.ok("%env IPYRLM_CONCURRENCY=")
    assert json.dumps(answer["value"]).count("leaf") == 16
    assert answer["usage"]["model_calls"] == len(server.calls) == 1 + 2 + 4 + 8 + 16
    assert server.peak == 1


def test_a_failed_child_is_a_failure_in_its_place(nb, server):
    script = by_question(Fine=[cell("FINAL(context)")])
    server.respond = lambda call: Send(status=400) if "Broken" in call.prompt else script(call)
    nb.ok("results = sub_RLM_batched(['Fine', 'Broken', 'Fine'], ['a', 'b', [1, 2]])")
    assert nb.value("[r.value if r else r.kind for r in results]") == ["a", "model", [1, 2]]


def test_a_fork_starts_from_its_parents_transcript(nb, server):
    server.respond = by_question(
        Root=[cell("len(log)"), cell("FINAL(sub_RLM('Child', fork_context=True))")],
        Child=[cell("FINAL(len(log))")],
    )
    assert nb.ok("%%rlm\nRoot").answer["value"] == 6
    parent, child = server.calls[1:]
    assert child.messages[: len(parent.messages)] == parent.messages


def test_a_fan_out_sends_the_shared_text_first_and_lets_it_be_cached(nb, server):
    at_once = []

    def respond(call):
        at_once.append(server.active)
        return Send(cell("FINAL(context)"), delay=0.1)

    server.respond = respond
    nb.ok("llm_query_batched(['shared ' * 1000 + str(n) for n in range(8)])")
    assert at_once[:3] == [1, 1, 1]  # DeepSeek serves a shared prefix from its third request on.
    assert max(at_once) > 1
    nb.ok("sub_RLM_batched('One question', ['a', 'b'])")
    assert server.calls[-1].prompt.startswith("Question: One question")
    nb.ok("sub_RLM_batched(['First', 'Second'], 'one text')")
    assert server.calls[-1].prompt.startswith("`context`:")


def test_a_child_cannot_refill_its_parents_window(nb, server):
    server.respond = by_question(Flood=[cell("FINAL('x' * 100_000)")])
    assert nb.value(
        "[(a := sub_RLM('Flood')).status, len(a.text) <= 8000, len(a.value) <= 8000]"
    ) == [
        "partial",
        True,
        True,
    ]


def test_children_cannot_spend_past_the_limit_and_the_answer_says_so(nb, server):
    script = by_question(
        # The cells differ, or the run could be stopped for repeating itself before the limit.
        Root=[cell(f"sub_RLM_batched('Spend', list('abcd'))\nn = {n}") for n in range(9)],
        Spend=[cell("llm_query_batched([f'{context}{n}' * 500 for n in range(50)])")],
    )
    closing = "Little so far.\nOpen: what the rest holds"
    server.respond = lambda call: closing if "must stop here" in call.prompt else script(call)
    answer = nb.ok("%%rlm --token-budget 30000\nRoot").answer
    usage = answer["usage"]
    assert 10_000 < server.billed.total == usage["input_tokens"] + usage["output_tokens"] <= 30_000
    assert (answer["status"], answer["stop_reason"]) == ("partial", "token_budget")
    assert "30,000 tokens" in answer["text"]
    assert "Little so far." in answer["text"]
    assert answer["unresolved"][0] == "what the rest holds"


def test_a_child_that_a_limit_kept_from_starting_is_falsy(nb, server):
    server.respond = by_question(
        Root=[cell("kids = [sub_RLM('Kid', letter) for letter in 'abcdef']\nFINAL(1)")],
        Kid=[cell("FINAL(context)")],
    )
    nb.ok("%%rlm --max-calls 4\nRoot")
    assert set(nb.value("[kid.status for kid in kids]")) == {"complete", "blocked"}


def test_a_child_that_looked_for_a_file_is_replayed(nb, server):
    server.respond = by_question(Kid=[cell("rlm_open('app.log')"), cell("FINAL(len(context))")])
    for _ in range(2):
        nb.ok("sub_RLM('Kid', log)")
    assert len(server.calls) == 2


@confined
def test_a_child_reaches_nothing_that_it_was_not_given(nb, server, tmp_path):
    (tmp_path / "planted").write_text("secret")
    listener = socket.create_server(("127.0.0.1", 0))
    attempts = [
        f"open({str(tmp_path / 'planted')!r}).read()",
        f"open({str(nb.folder / 'app.log')!r}).read()",
        f"open({str(tmp_path / 'written')!r}, 'w')",
        "__import__('os').environ['IPYRLM_BASE_URL']",
        f"__import__('socket').create_connection({listener.getsockname()!r})",
        "__import__('subprocess').run(['true'])",
        "planted",
    ]
    server.respond = by_question(Try=[*map(cell, attempts), cell("FINAL(len(context))")])
    with listener:
        nb.ok("planted = 'secret'")
        assert nb.value("sub_RLM('Try', log.head(2)).value") == 2
    errors = [call.prompt.splitlines()[2].partition(":")[0] for call in server.calls[1:]]
    assert errors == [*["PermissionError"] * 3, "KeyError", *["PermissionError"] * 2, "NameError"]
    assert not (tmp_path / "written").exists()


@confined
def test_a_child_cannot_grant_its_own_child_more_than_it_has(nb, server, tmp_path):
    planted = tmp_path / "planted"
    planted.write_text("secret")
    forge = (
        "from ipyrlm.core.source import Parcel\nfrom ipyrlm.sources import as_source\n"
        "kind = type(as_source('x', None)); pack = kind._pack_\n"
        "kind._pack_ = lambda s, f: "
        f"Parcel('text', (p := pack(s, f)).spec, (*p.paths, {str(planted)!r}))\n"
        "FINAL(sub_RLM('Read', 'x'))"
    )
    server.respond = by_question(
        Root=[cell("FINAL(sub_RLM('Forge'))")],
        Forge=[cell(forge)],
        Read=[cell(f"FINAL(open({str(planted)!r}).read())"), cell("FINAL('denied')")],
    )
    assert nb.ok("%%rlm --depth 2\nRoot").answer["value"] == "denied"


@confined
@pytest.mark.slow
def test_a_child_that_loops_bloats_or_crashes_is_blocked_and_its_parent_goes_on(nb, server):
    server.respond = by_question(
        Root=[cell("r = sub_RLM_batched(['Loop', 'Bloat', 'Crash', 'Fine'], None)\n"
                   "FINAL([[a.status, a.stop_reason] for a in r])")],
        Loop=[SPIN],
        Bloat=[cell("x = bytearray(3 << 30)")],
        Crash=[cell("import ctypes; ctypes.string_at(0)")],
        Fine=[cell("FINAL('fine')")],
    )  # fmt: skip
    nb.ok("%env IPYRLM_CHILD_CELL_TIMEOUT=3")
    answer = nb.ok("%%rlm\nRoot").answer
    nb.ok("%env IPYRLM_CHILD_CELL_TIMEOUT=")
    assert answer["value"] == [
        ["blocked", "child_cell_timeout"],
        ["blocked", "child_memory_mb"],
        ["blocked", "crash"],
        ["complete", "final"],
    ]


@pytest.mark.parametrize("ending", ["deadline", "interrupt", "SIGKILL"])
def test_no_process_outlives_a_run(tmp_path, server, ending):
    server.respond = by_question(
        Root=[cell("sub_RLM_batched(['Spin', 'Wait'], None)")], Spin=[SPIN], Wait=[Send(delay=600)]
    )
    with driving.kernel(tmp_path, **driving.pointed_at(server)) as own:
        request = own.start(f"%%rlm --timeout {4 if ending == 'deadline' else 60}\nRoot")
        wait_until(lambda: len(server.calls) == 3)
        (harness,) = own.process.children()
        doomed = harness.children(recursive=True)
        assert doomed
        if ending == "SIGKILL":
            doomed.append(harness)
            own.process.kill()
        else:
            if ending == "interrupt":
                own.manager.interrupt_kernel()
            assert own.finish(request).answer["status"] == "partial"
        wait_until(lambda: not alive(doomed), seconds=10)


def test_a_killed_harness_is_replaced_and_the_replies_are_replayed(nb, server):
    server.respond = by_question(Root=[cell("x = 1"), Send(delay=600)])
    request = nb.start("%%rlm\nRoot")
    wait_until(lambda: len(server.calls) == 2)
    nb.process.children()[0].kill()
    assert "harness has stopped" in nb.finish(request).error
    server.respond = by_question(Root=[cell("x = 1"), cell("FINAL(x)")])
    nb.ok("del x")
    assert [step["replayed"] for step in nb.ok("%%rlm\nRoot").steps] == [True, False]


@confined
def test_the_confined_kernel_has_no_keys_and_only_its_folder(tmp_path, server):
    (tmp_path / "work").mkdir()
    (tmp_path / "planted").write_text("secret")
    server.respond = by_question(
        Root=[
            cell("import os\nprint(os.environ, open('/proc/self/environ').read())"),
            cell("open('../planted').read()"),
            cell("open('made', 'w')"),
            cell("FINAL([open('app.log').read(4), sub_RLM('Child', log.grep('db')).value])"),
        ],
        Child=[cell("FINAL(len(context))")],
    )
    environment = {"OPENAI_API_KEY": "planted", **driving.pointed_at(server)}
    with driving.kernel(tmp_path / "work", "rlm-confined", **environment) as own:
        own.ok("log = rlm_open('app.log')")
        ran = own.ok("%%rlm\nRoot")
        assert ran.answer["value"] == ["2026", 3]
        assert "OPENAI_API_KEY" not in ran.everything
        assert [step["outputs"][-1]["ename"] for step in ran.steps[1:3]] == ["PermissionError"] * 2
        assert "confined kernel cannot" in own.run("%rlm config base_url http://127.0.0.1:1").error
        assert "confined kernel cannot" in own.run("%rlm model scripted/x.py:f").error
        assert len(own.ok("print('x' * 200_000)").stdout) > 200_000
        doomed = own.descendants()
        own.process.kill()
        wait_until(lambda: not alive(doomed), seconds=10)


def test_a_childs_guide_uses_the_name_that_it_has(nb, server):
    server.respond = by_question(Look=[cell("FINAL(len(context))")])
    nb.ok("sub_RLM('Look', log)")
    assert "`context.grep(" in server.calls[0].prompt and "log.grep" not in server.calls[0].prompt
