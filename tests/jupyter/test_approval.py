import time

import pytest

from driving import cell, in_turn, wait_until

WRITE = cell("open('made', 'w').close()")
DONE = cell("FINAL(len(log))")


@pytest.fixture
def made(nb):
    (nb.folder / "made").unlink(missing_ok=True)
    return nb.folder / "made"


def test_with_no_one_to_ask_the_cell_is_declined_and_the_model_told(nb, server, made):
    server.respond = in_turn(WRITE, DONE)
    ran = nb.ok("%%rlm\nGo.")
    assert not made.exists()
    assert ran.steps[0]["status"] == "not_run"
    assert "needs the user's approval" in server.calls[0].prompt
    assert "no one can be asked. It uses" in server.calls[1].prompt


@pytest.mark.parametrize(
    ("typed", "runs"), [(["y"], True), (["n"], False), (["", "maybe", "Yes."], True)]
)
def test_the_user_decides(nb, server, made, typed, runs):
    server.respond = in_turn(cell("len(log)"), WRITE, DONE)
    ran = nb.ok("%%rlm\nGo.", typed=typed)
    assert len(ran.prompts) == len(typed)
    assert "`open`" in ran.prompts[0]["prompt"]
    assert made.exists() == runs


def test_approving_the_rest_lasts_for_one_run(nb, server, made):
    server.respond = in_turn(WRITE, WRITE, DONE)
    assert len(nb.ok("%%rlm\nGo.", typed=["a"]).prompts) == 1
    made.unlink()
    replay = nb.ok("%%rlm\nGo.", typed=["n", "n"])
    assert replay.steps[0]["replayed"]
    assert not made.exists()


def test_manual_asks_about_every_cell_and_auto_about_none(nb, server, made):
    server.respond = in_turn(WRITE, DONE)
    assert len(nb.ok("%%rlm --approve manual\nGo.", typed=["n", "y"]).prompts) == 2
    assert nb.ok("%%rlm --approve auto\nGo on.", typed=["n"]).prompts == []
    assert made.exists()


def test_a_bare_word_is_not_a_shell_command(nb, server, made):
    made.touch()
    server.respond = in_turn(cell("rm made"), cell("mkdir -made"), cell("!rm made"), DONE)
    ran = nb.ok("%%rlm\nGo.")
    assert made.exists()
    assert "NameError" in ran.steps[1]["outputs"][0]["ename"]


def test_waiting_for_the_user_is_not_counted_toward_the_deadline(nb, server, made):
    server.respond = in_turn(WRITE, DONE)
    request = nb.start("%%rlm --timeout 2\nGo.", stdin=True)
    wait_until(nb.client.stdin_channel.msg_ready)
    time.sleep(2.1)
    assert nb.finish(request, ["y"]).answer["status"] == "complete"
