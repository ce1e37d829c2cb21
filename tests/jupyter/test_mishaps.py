"""A file that vanishes, an interrupt, and a key typed in the wrong place or order."""

from pathlib import Path

import pytest

from driving import LOG, cell, in_turn
from ipyrlm.jupyter.render import bundles

KEY = "sk-mistyped-0123456789"


def test_a_log_that_is_gone_by_the_end_of_its_cell_troubles_no_later_cell(nb):
    (nb.folder / "brief.log").write_text(LOG)
    opened = nb.ok("import os\nbrief = rlm_open('brief.log')\nos.remove('brief.log')")
    assert "brief.log can no longer be read" in opened.notices[0]
    assert nb.ok("print(1)").stdout == "1\n"
    rows = nb.ok("%rlm vars").bundles("text/plain")[0].splitlines()
    assert [row.split()[:2] for row in rows[:2]] == [["log", "log"], ["brief", "unreadable"]]


def test_an_interrupted_scan_keeps_its_bar_and_shows_only_the_users_line(nb):
    scan = "log.sql('SELECT sum(hash(line + range)) FROM log, range(1000000000000)')"
    request = nb.start(f"total = 0\n{scan}")
    while bundles.PROGRESS not in nb.client.get_iopub_msg(timeout=60)["content"].get("data", {}):
        pass
    nb.manager.interrupt_kernel()
    ran = nb.finish(request)
    assert ran.reply["traceback"] == [f"Interrupted in: {scan}"]
    assert not [bar for bar in ran.bundles(bundles.PROGRESS) if bar["done"] == bar["total"]]


def test_an_interrupt_of_the_users_own_code_keeps_its_traceback(nb):
    ran = nb.run("def work():\n    raise KeyboardInterrupt\nwork()")
    assert "work" in "".join(ran.reply["traceback"])


@pytest.mark.parametrize("code", [f"%rlm key {KEY}", f"x = 1\n%rlm key='{KEY}\n", f"rlm key {KEY}"])
def test_a_key_on_the_line_leaves_the_history_and_reaches_no_model(nb, server, code):
    assert "hidden prompt" in nb.run(code).error
    history = nb.ok("%history\n%history -t\n%history -g rlm\nprint(In, _i, _ii, _iii)").stdout
    assert "rlm key" in history
    assert KEY not in history
    files = list(Path(f"{nb.folder}-ipython").rglob("history.sqlite*"))
    assert files and not [path for path in files if KEY.encode() in path.read_bytes()]
    server.respond = in_turn(cell("FINAL(len(log))"))
    nb.ok("%%rlm\nHow long?")
    assert KEY not in server.calls[0].prompt


def test_a_typed_key_goes_to_its_server_whichever_model_is_named_later(nb, server):
    server.respond = lambda call: "ok"
    nb.ok("%rlm model human\n%rlm key", typed=["sk-early-0123456789"])
    nb.ok("%rlm model deepseek/deepseek-flash\nllm_query('a')")
    assert server.calls[-1].headers["authorization"] == "Bearer sk-early-0123456789"

    elsewhere = nb.run(f"%rlm config base_url {server.url}/other\nllm_query('b')")
    nb.ok(f"%rlm config base_url {server.url}")
    assert "/other gets none" in elsewhere.notices[0]
    assert "authorization" not in server.calls[-1].headers
