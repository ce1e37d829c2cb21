"""An interrupt or the deadline ends a run, whatever its cell or the harness is doing."""

import sys

import pytest

import driving
from driving import cell, in_turn, wait_until
from ipyrlm.store.journal import journal_folder
from loopback import Send

STUBBORN = {
    "a bare except": "import time\nwhile True:\n  try: begun(); time.sleep(600)\n  except: pass",
    "an await": "import asyncio\nbegun()\nawait asyncio.sleep(600)",
    "an absorbed interrupt": (
        "import contextlib, time\nwith contextlib.suppress(BaseException): begun(); time.sleep(600)"
    ),
    "a pool": (
        "from concurrent.futures import ThreadPoolExecutor\n"
        "with ThreadPoolExecutor(2) as pool:\n"
        "    results = pool.map(llm_query, ['slow'] * 4); begun(); list(results)"
    ),
}


def slowly(script):
    return lambda call: Send(delay=600) if call.prompt == "slow" else script(call)


@pytest.mark.parametrize("code", STUBBORN.values(), ids=STUBBORN)
def test_a_stubborn_cell_is_interrupted(nb, server, tmp_path, code):
    server.respond = slowly(in_turn(cell(code), cell("FINAL('went on')")))
    nb.ok(f"begun = __import__('pathlib').Path({str(tmp_path / 'begun')!r}).touch")
    request = nb.start("%%rlm --approve auto\nGo.")
    wait_until((tmp_path / "begun").exists)
    nb.manager.interrupt_kernel()
    ran = nb.finish(request)
    assert (ran.reply["ename"], ran.answer["stop_reason"]) == ("KeyboardInterrupt", "interrupted")
    assert nb.value("len(log)") == 6


def test_a_thread_that_outlives_its_question_cannot_spend(nb, server):
    code = (
        "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(2)\n"
        "calls = [pool.submit(llm_query, 'slow' if n < 2 else 'late') for n in range(500)]\n"
        "FINAL('ok')"
    )
    server.respond = slowly(in_turn(cell(code)))
    nb.ok("%%rlm --approve auto\nGo.")
    assert nb.value("all(call.exception() for call in calls)")
    assert nb.value("llm_query('mine')") == "echo mine"


def test_a_call_that_sets_out_as_its_question_ends_cannot_spend(nb, server):
    nb.ok(
        "import threading, time\nfrom ipyrlm.rpc.link import link\n"
        "pipe, setting_out = link.pipe, threading.Event()\n"
        "def held_up_once(body, on_reply):\n"
        "    del pipe.start_call; setting_out.set(); time.sleep(1)\n"
        "    return pipe.start_call(body, on_reply)"
    )
    code = (
        "from concurrent.futures import ThreadPoolExecutor\npipe.start_call = held_up_once\n"
        "call = ThreadPoolExecutor(1).submit(llm_query, 'slow')\nsetting_out.wait()\nFINAL('ok')"
    )
    server.respond = slowly(in_turn(cell(code)))
    nb.ok("%%rlm --approve auto\nGo.")
    assert nb.value("str(call.exception(timeout=10))") == "The run has ended."


def test_the_prompt_comes_back_while_the_harness_cannot_answer(nb, server):
    server.respond = in_turn(cell("kept = 1"), Send(delay=600))
    request = nb.start("%%rlm -o first\nGo.")
    wait_until(lambda: len(server.calls) == 2)
    (harness,) = nb.descendants()
    harness.suspend()
    try:
        nb.manager.interrupt_kernel()
        assert nb.finish(request).reply["ename"] == "KeyboardInterrupt"
        assert nb.value("[kept, first.stop_reason, first.usage.model_calls]") == [
            1,
            "interrupted",
            1,
        ]
        server.respond = in_turn(cell("FINAL('second')"))
        request = nb.start("%%rlm\nGo on.")
    finally:
        harness.resume()
    ran = nb.finish(request)
    assert (ran.answer["text"], len(ran.steps)) == ("second", 1)


@pytest.mark.skipif(sys.platform != "linux", reason="it takes a signal that only Linux sends")
def test_a_harness_that_is_stuck_loading_a_model_dies_with_its_kernel(tmp_path):
    (tmp_path / "stuck.py").write_text(
        "import ctypes\nopen('loading', 'w').close()\nctypes.PyDLL(None).sleep(60)"
    )
    with driving.kernel(tmp_path, IPYRLM_MODEL="scripted/stuck.py:reply") as nb:
        nb.start("%%rlm\nGo.")
        wait_until((tmp_path / "loading").exists)
        harness = nb.descendants()
        nb.process.kill()
        wait_until(lambda: not driving.alive(harness), seconds=10)


def test_resume_passes_over_journals_that_it_cannot_read(server, tmp_path, monkeypatch):
    server.respond = in_turn(cell("FINAL('ok')"))
    monkeypatch.setenv("IPYRLM_HOME", f"{tmp_path}-home")
    with driving.kernel(tmp_path, **driving.pointed_at(server)) as nb:
        nb.ok("%%rlm\nThe first?")
        (journal_folder() / "9-newer.jsonl").write_text('{"version": 2}\n')
        (journal_folder() / "9-damaged.jsonl").write_bytes(b"\0\0\n")
        assert "The first?" in nb.ok("%rlm reset\n%rlm resume").stdout
