"""`ipyrlm.ask`, with a real kernel and a model on the loopback server."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import nbformat
import pandas as pd
import polars as pl
import psutil
import pytest
from dulwich import porcelain
from nbclient import NotebookClient

import ipyrlm
from driving import LOG, by_question, cell, held_at, in_turn, kernel, pointed_at, wait_until
from ipyrlm import rlm_open, sandbox
from loopback import Send

slow = pytest.mark.slow
confined = pytest.mark.skipif(bool(sandbox.unavailable()), reason="needs confinement")


def cited(answer):
    references = [each for claim in answer.claims for each in claim.references]
    assert all(each.reference_ok for each in references), references
    return [(each.citation.document_id, each.citation.start_line) for each in references]


def commit(folder, text):
    (folder / "pay.py").write_text(text)
    porcelain.add(folder, [folder / "pay.py"])
    return porcelain.commit(folder, b"Pay", author=b"A <a@example.com>").decode()


@slow
def test_a_path_gives_an_answer_with_checked_lines_and_prints_nothing(server, tmp_path, capfd):
    code = "hits = log.grep('failed')\nFINAL(len(hits), claims=[claim('One.', hits)])"
    server.respond = in_turn(cell(code))
    answer = ipyrlm.ask("How many failed?", tmp_path / "app.log")
    assert isinstance(answer, ipyrlm.Answer)
    assert (answer.status, answer.value, answer.usage.model_calls) == ("complete", 1, 1)
    assert cited(answer) == [("app.log", 5)]
    assert capfd.readouterr() == ("", "")


@slow
def test_it_works_in_a_running_loop_and_in_threads_and_leaves_nothing_behind(server):
    server.respond = by_question(
        Ask=[cell("FINAL(sub_RLM('Count', log.grep('ERROR')).value)")],
        Count=[cell("FINAL(len(context))")],
    )

    async def in_a_loop():
        value = ipyrlm.ask("Ask a child", "app.log").value
        await asyncio.sleep(0)
        return value

    assert asyncio.run(in_a_loop()) == 3
    me = psutil.Process()
    wait_until(lambda: not server.sockets)
    before = (me.num_fds(), threading.active_count(), me.children())
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda n: ipyrlm.ask(f"Ask {n}", "app.log"), range(3))
        assert [answer.value for answer in answers] == [3, 3, 3]
    wait_until(lambda: not server.sockets)
    after = (me.num_fds(), threading.active_count(), me.children())
    assert all(now <= then for now, then in zip(after[:2], before[:2], strict=True))
    assert after[2] == before[2]


@slow
def test_it_works_in_a_notebooks_cell_but_not_in_a_models(server, tmp_path):
    nested = "import ipyrlm\nipyrlm.ask('Count', 'app.log')"
    server.respond = by_question(
        Count=[cell("FINAL(len(log))")], Nest=[cell(nested), cell("FINAL(0)")]
    )
    with kernel(tmp_path, **pointed_at(server)) as notebook:
        assert notebook.ok(f"{nested}.value and print('six')").stdout == "six\n"
        assert "A new allowance" in notebook.run("%%rlm --approve auto\nNest").everything


@slow
def test_views_and_frames_are_the_context_in_order_and_can_be_cited(server, tmp_path):
    (tmp_path / "logs/web").mkdir(parents=True)
    for name in ("a.log", "b.log"):
        (tmp_path / "logs/web" / name).write_text(LOG)
    (tmp_path / "logs/core").write_bytes(bytes(range(256)) * 40)  # Left out, so names change.
    (tmp_path / "users.csv").write_text("id,name\n1,Ada\n2,Bo\n")
    errors = rlm_open("logs").grep("failed").by_time()
    table = rlm_open("users.csv", kind="table").where("id = 2")
    code = """FINAL([list(contexts), len(context), len(table), df['n'].sum()], claims=[
        claim('Lines.', log), claim('A row.', table), claim('Rows.', rlm_open(df).where('n > 1'))
    ])"""
    server.respond = in_turn(cell(code))
    answer = ipyrlm.ask("What?", errors, [table, pl.DataFrame({"n": [1, 2]})], "app.log")
    assert answer.value == [["log", "table", "df", "log_2"], 2, 1, 3]
    assert cited(answer)[:3] == [("a.log", 5), ("b.log", 5), ("users.csv", 2)]
    assert (answer.status, len(cited(answer))) == ("complete", 4)


@slow
def test_a_whole_log_keeps_its_options_and_a_part_of_a_repository_its_files(server, tmp_path):
    porcelain.init(shop := tmp_path / "shop")
    (shop / "cart.py").write_text("ITEMS = []\n")
    commit(shop, "RETRIES = 1\n")
    sources = rlm_open("app.log", tz="+02:00"), rlm_open(shop).part("pay.py")
    first = "log.sql('SELECT epoch(min(time)) FROM log').item()"
    server.respond = in_turn(cell(f"FINAL([{first}, *repo.manifest()['file']])"))
    assert ipyrlm.ask("What?", *sources).value == [eval(first, {"log": sources[0]}), "pay.py"]
    assert "+02:00" in server.calls[0].prompt


@slow
def test_a_table_of_a_frame_and_a_text_can_be_cited(server):
    rows = rlm_open(pl.DataFrame({"n": [1, 2, 3]}))
    code = "FINAL(1, claims=[claim('Row.', rlm_open(df)[2:]), claim('Text.', cite(text, 2))])"
    server.respond = in_turn(cell(code))
    answer = ipyrlm.ask("What?", rows, rlm_open("app.log", kind="text"))
    assert (answer.status, answer.value) == ("complete", 1), answer
    assert [line for _, line in cited(answer)] == [3, 2]


@slow
def test_a_dict_names_its_sources_and_a_pandas_frame_keeps_its_types(server):
    frame = pd.DataFrame(
        {"at": [datetime(2026, 3, 1, tzinfo=UTC)], "n": pd.array([None], "Int64")}, index=["x"]
    )
    server.respond = in_turn(cell("FINAL([len(now), str(then['at'].dt.tz), list(then.index)])"))
    answer = ipyrlm.ask("Compare @now with @then", {"now": ["app.log"], "then": frame})
    assert answer.value == [6, "UTC", ["x"]]


@slow
def test_a_repository_keeps_its_revision_and_its_history(server, tmp_path):
    porcelain.init(shop := tmp_path / "shop")
    first = commit(shop, "RETRIES = 1\n")
    commit(shop, "RETRIES = 5\n")
    code = "it = repo.read('pay.py')\nFINAL([len(repo.history()), *it], claims=[claim('It.', it)])"
    server.respond = in_turn(cell(code))
    for answer in (
        ipyrlm.ask("Why?", rlm_open(shop, rev=first)),
        ipyrlm.ask("Why?", shop, rev=first),
    ):
        assert (answer.value, cited(answer)) == ([1, "RETRIES = 1"], [("pay.py", 1)])


@slow
def test_a_view_is_refused_once_its_lines_have_changed_but_a_log_may_grow(server, tmp_path):
    porcelain.init(shop := tmp_path / "shop")
    commit(shop, "RETRIES = 1\n")
    code, errors = rlm_open(shop).grep("RETRIES"), rlm_open("app.log").grep("ERROR")
    (shop / "pay.py").write_text("import os\nRETRIES = 1\n")
    with pytest.raises(ipyrlm.SourceError, match="changed"):
        ipyrlm.ask("Why?", code)
    (tmp_path / "app.log").write_text(LOG * 2)
    server.respond = in_turn(cell("FINAL(len(log))"))
    assert ipyrlm.ask("How many?", errors).value == 3
    (tmp_path / "app.log").write_text("".join(reversed(LOG.splitlines(keepends=True))))
    with pytest.raises(ipyrlm.SourceError):
        ipyrlm.ask("How many?", errors)


@slow
def test_any_setting_holds_for_one_call_and_a_limit_raises_nothing(server, tmp_path):
    (tmp_path / "app.log").write_text("order ab,12 failed\n")
    server.respond = in_turn(cell("print(log.head(1))"), cell("print(2)"), cell("print(3)"))
    answer = ipyrlm.ask("Why?", "app.log", max_turns=2, mask_patterns=[r"ab,\d+"], model=None)
    assert (answer.status, answer.stop_reason) == ("partial", "max_turns")
    assert b"order [masked secret] failed" in server.calls[0].raw
    assert not [name for name in os.environ if "MAX_TURNS" in name or "DRIVER" in name]


@slow
@confined
def test_cells_write_only_to_out_and_the_notebook_runs_again(server, tmp_path, capsys):
    (tmp_path / "secret.txt").write_text("not granted")
    server.respond = in_turn(
        cell(f"print(open({str(tmp_path / 'secret.txt')!r}).read())"),
        cell(f"log.write({str(tmp_path / 'out/errors.csv')!r})"),
        cell("FINAL(len(log) + len(df))"),
    )
    sources = rlm_open("app.log").grep("ERROR"), pl.DataFrame({"n": [1]})
    files = {"out": tmp_path / "out", "notebook": "run.ipynb", "report": tmp_path / "run.html"}
    assert ipyrlm.ask("Save them", *sources, verbose=True, **files).value == 4
    assert "PermissionError" in capsys.readouterr().err
    assert pl.read_csv("out/errors.csv").height == 3
    assert "app.log, df" in (tmp_path / "run.html").read_text()
    (tmp_path / "out/errors.csv").unlink()
    notebook = nbformat.read("run.ipynb", as_version=4)
    NotebookClient(notebook).execute()
    assert notebook.cells[-2].outputs[-1].text == "4\n"


@slow
@confined
def test_a_file_that_is_left_out_is_named(server, tmp_path, capsys):
    (folder := tmp_path / "pods").mkdir()
    (folder / "own.log").write_text(LOG)
    (folder / "linked.log").symlink_to(tmp_path / "app.log")
    server.respond = in_turn(cell("FINAL(len(log))"))
    assert ipyrlm.ask("How many?", folder).value == 6
    assert re.search("pods: Left out: .*linked.log", capsys.readouterr().err)
    assert ipyrlm.ask("How many?", rlm_open(folder)).value == 12


@slow
def test_an_error_keeps_its_class(server):
    server.respond = lambda call: Send(status=401)
    with pytest.raises(ipyrlm.ModelError) as raised:
        ipyrlm.ask("Why?", "app.log")
    assert raised.value.fault == "key"


@slow
def test_ctrl_c_ends_the_program_and_not_only_the_question(server):
    server.respond, go = held_at(1, cell("FINAL(1)"))
    code = "import ipyrlm\nipyrlm.ask('Why?', 'app.log')\nprint('went on')"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], text=True, **pipes) as program:
        wait_until(lambda: server.calls)
        program.send_signal(signal.SIGINT)
        out, errors = program.communicate(timeout=60)
    go.set()
    assert (out, errors.splitlines()[-1]) == ("", "KeyboardInterrupt")


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["Why?"], {}, "Give a path"),
        ([" ", "app.log"], {}, "empty"),
        ([pl.DataFrame(), "Why?"], {}, "question comes first"),
        (["Why?", "missing.log"], {}, "no file or folder missing.log"),
        (["Why?", LOG * 50], {}, "not a path"),
        (["Why?", rlm_open(pl.DataFrame({"n": [1]}))[:1]], {}, "view.frame"),
        (["Why?", ""], {}, "not a path"),
        (["Why?", "x" * 300], {}, "no file or folder"),
        (["Why?", "x" * 5000], {}, "not a path"),
        (["Why?", "app.log"], {"rev": 3}, "rev is a commit"),
        (["Why?", 3], {}, "int cannot be asked about"),
        (["Why?", {"a b": "app.log"}], {}, "cannot name a source"),
        (["Why?", {"FINAL": "app.log"}], {}, "cannot name a source"),
        (["Why?", "app.log"], {"max_cots": 1}, "Did you mean max_cost"),
        (["Why?", "app.log"], {"depth": 9}, "depth cannot be 9"),
        (["Why?", "app.log"], {"model": object()}, "model cannot be"),
        (["Why?", "app.log"], {"kind": "repo"}, "kind is"),
        (["Why?", pl.DataFrame()], {"rev": "v1"}, "rev applies"),
    ],
)
def test_a_mistake_is_named_before_anything_is_spent(server, arguments, settings, message):
    with pytest.raises(ipyrlm.UsageError, match=message):
        ipyrlm.ask(*arguments, **settings)
    assert not server.calls
