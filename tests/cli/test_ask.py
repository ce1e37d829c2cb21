import json
import os
import pty
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import nbformat
import pytest
from jupyter_client.connect import port_names
from jupyter_client.provisioning import LocalProvisioner
from nbclient import NotebookClient

from command_line import COMMAND, ipyrlm
from driving import by_question, cell, in_turn, wait_until
from ipyrlm import sandbox
from ipyrlm.cli import main
from ipyrlm.headless.opening_cell import openings
from loopback import Send


@pytest.mark.slow
def test_steps_go_to_stderr_and_the_notebook_runs_again_with_no_model(server, tmp_path):
    server.respond = in_turn(
        cell("n = log.count('ERROR')\nprint('\\x1b]0;title\\x07', n)", "Count them."),
        cell("1 / 0"),
        cell("context = 'never run'"),
        cell("FINAL(llm_query(f'{n} errors'))"),
    )
    done = ipyrlm("ask", "--how {many}?", "app.log", "--notebook", "run.ipynb")
    assert (done.returncode, done.stdout) == (0, "echo 3 errors\n"), done.stderr
    assert done.stderr.startswith("Step 1: Count them.")
    assert "ZeroDivisionError" in done.stderr
    assert "\x1b" not in done.stderr
    assert server.calls[0].news.endswith("Question: --how {many}?")

    notebook = nbformat.read(tmp_path / "run.ipynb", as_version=4)
    nbformat.validate(notebook)
    code = [c for c in notebook.cells if c.cell_type == "code"]
    assert ["raises-exception" in c.metadata.get("tags", []) for c in code] == [0, 0, 1, 0]
    assert "3" in code[1].outputs[0].text
    assert "echo 3 errors" in notebook.cells[-1].source
    server.calls.clear()
    NotebookClient(notebook, resources={"metadata": {"path": "/"}}).execute()
    assert server.calls == []
    assert code[-1].outputs[-1].text == "echo 3 errors\n"


@pytest.mark.slow
def test_a_notebook_keeps_the_depth_that_its_sub_calls_had(server, tmp_path):
    server.respond = in_turn(cell("FINAL(sub_RLM('Look', log).text)"))
    ipyrlm("ask", "Why?", "app.log", "--depth", "0", "--notebook", "run.ipynb")
    NotebookClient(nbformat.read(tmp_path / "run.ipynb", as_version=4)).execute()
    assert len(server.calls) == 2


def test_a_home_that_cannot_be_written_costs_only_the_records(server, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYRLM_HOME", str(tmp_path / "app.log"))
    server.respond = in_turn(cell("FINAL(len(log))"))
    done = ipyrlm("ask", "How long?", "app.log")
    assert (done.returncode, done.stdout) == (0, "6\n"), done.stderr
    assert "No journal can be kept" in done.stderr
    assert "recorded replies" in done.stderr


def test_stdout_holds_only_the_answer(server):
    server.respond = in_turn(cell("import os\nos.write(1, b'noise')\nFINAL(1)"))
    assert ipyrlm("ask", "Well?", "app.log", "--approve", "auto").stdout == "1\n"


def test_json_holds_the_whole_answer_and_a_partial_one_exits_3(server):
    server.respond = in_turn(cell("FINAL({'n': 3}, status='partial', unresolved=['why'])"))
    done = ipyrlm("ask", "How many?", "--json", "app.log")
    answer = json.loads(done.stdout)
    assert done.returncode == 3
    assert " ".join(answer) == (
        "schema_version task_id status stop_reason value text corpus_revision "
        "unresolved claims usage"
    )
    assert (answer["value"], answer["unresolved"]) == ({"n": 3}, ["why"])
    assert answer["usage"]["input_tokens"] == server.billed.input
    assert answer["usage"]["cost"] > 0


def test_a_dead_server_is_one_line_and_exits_1(server, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("IPYRLM_BASE_URL", f"http://127.0.0.1:{unused.getsockname()[1]}")
        done = ipyrlm("ask", "Why?", "app.log")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert "127.0.0.1" in line


def test_a_scripted_model_is_labelled(server, tmp_path, monkeypatch):
    monkeypatch.delenv("IPYRLM_BASE_URL")
    (tmp_path / "script.py").write_text("def reply(messages):\n    return 'FINAL(len(log))'")
    done = ipyrlm("ask", "How long?", "app.log", "--model", "scripted/script.py:reply")
    assert done.stdout == "6\n"
    assert "scripted, not a real model" in done.stderr


def test_ctrl_c_gives_what_there_is(server):
    server.respond = in_turn(cell("print('so far')"), Send(delay=600))
    asking = subprocess.Popen(
        [*COMMAND, "ask", "Why?", "app.log"], stdout=subprocess.PIPE, text=True
    )
    wait_until(lambda: len(server.calls) == 2)
    asking.send_signal(signal.SIGINT)
    assert "so far" in asking.communicate()[0]
    assert asking.returncode == 130


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Why?", "missing.log"], "no file or folder missing.log"),
        ([" ", "app.log"], "question is empty"),
        (["Why?", "app.log", "--depth", "4"], "depth cannot be"),
        (["Why?", "app.log", "--notebook", "no/where.ipynb"], "does not exist"),
        (["Why?", "--notebook", "app.log", "app.log"], "an .ipynb file"),
        (["Why?", "--report", "app.log", "app.log"], "an .html file"),
    ],
)
def test_wrong_usage_exits_2(server, capsys, arguments, message):
    assert main(["ask", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_rotated_files_are_one_log_and_odd_names_stay_text():
    paths = ["/x/app.log", "/x/app.log.1", "/x/app.log.2.gz", "/x/it's\n; odd.log", "/y/app.log"]
    opened = [eval(call, {"rlm_open": lambda at: at}) for call in openings(paths).values()]
    assert opened == [paths[:3], paths[3], paths[4]]


def test_doctor_gives_each_settings_origin_and_no_key(server, tmp_path, monkeypatch, capsys):
    (tmp_path / "ipyrlm.toml").write_text("depth = 0\nmax_cost = 50")
    monkeypatch.setenv("IPYRLM_API_KEY", "sk-planted-0123456789")
    assert main(["doctor"]) == 0
    said = capsys.readouterr().out
    rows = {line.split()[0]: line.split()[1:] for line in said.splitlines() if line}
    assert rows["depth"] == ["0", str(tmp_path / "ipyrlm.toml")]
    assert rows["max_cost"] == ["1.0", "default"]
    assert "not trusted" in said
    assert "sk-planted" not in said


def test_doctor_says_what_the_default_model_would_download(capsys):
    assert main(["doctor"]) == 0
    said = capsys.readouterr().out
    assert "local/HuggingFaceTB/SmolLM3-3B" in said
    assert "downloads up to 6.2 GB" in said


def test_install_names_this_interpreter(tmp_path):
    assert main(["install", "--prefix", str(tmp_path)]) == 0
    spec = json.loads((tmp_path / "share/jupyter/kernels/rlm/kernel.json").read_text())
    assert (spec["argv"][0], spec["display_name"]) == (sys.executable, "Python (RLM)")


def test_a_person_at_a_terminal_can_be_the_model(server):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n = log.count('ERROR')\nFINAL(n)\n")
    command = [*COMMAND, "ask", "--model", "human", "How many?", "app.log"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True)
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    assert (done.returncode, done.stdout, server.calls) == (0, "3\n", []), done.stderr
    assert done.stderr.index("Question: How many?") < done.stderr.index("cell> ")


@pytest.mark.slow
def test_a_saved_notebook_has_the_context_that_the_run_had(server, tmp_path):
    (tmp_path / "other.log").write_text("one line\n")
    server.respond = in_turn(
        cell("app_log = app_log.head(2)\nextra = rlm_open(context._anchor_().places)"),
        cell("FINAL([len(context), len(ctx), list(contexts)])"),
    )
    done = ipyrlm("ask", "How long?", "app.log", "other.log", "--notebook", "run.ipynb")
    notebook = nbformat.read(tmp_path / "run.ipynb", as_version=4)
    NotebookClient(notebook).execute()
    assert json.loads(done.stdout) == [6, 6, ["app_log", "other_log"]]
    assert notebook.cells[-2].outputs[0].text == done.stdout


@pytest.mark.skipif(bool(sandbox.unavailable()), reason="needs confinement")
def test_files_that_the_run_saved_are_named_and_outlive_it(server, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    save = "import os\npath = os.path.expanduser('~/errors.csv')\n"
    save += "context.sql('SELECT count(*) n FROM log').write_csv(path)\n"
    server.respond = by_question(
        Save=[cell(f"{save}FINAL([path, sub_RLM('Yours too', log.head(2)).value])")],
        Yours=[cell(f"{save}FINAL(path)")],
    )
    done = ipyrlm("ask", "Save it", "app.log")
    paths = json.loads(done.stdout)

    def left():
        return {os.path.join(d, name) for d, _, names in os.walk(temporary) for name in names}  # noqa: PTH118

    wait_until(lambda: left() <= set(paths))
    assert [Path(path).read_text() for path in paths] == ["n\n6\n", "n\n2\n"]
    assert "saved 2 files" in done.stderr
    assert set(paths) <= set(done.stderr.splitlines())


def test_no_port_can_be_taken_before_the_kernel_binds_it(server, monkeypatch, capsys):
    launch = LocalProvisioner.launch_kernel

    async def take_its_ports_first(self, *arguments, **options):
        chosen = self.connection_info
        for name in port_names if chosen["transport"] == "tcp" else ():
            taken.enter_context(socket.create_server((chosen["ip"], chosen[name])))
        return await launch(self, *arguments, **options)

    monkeypatch.setattr(LocalProvisioner, "launch_kernel", take_its_ports_first)
    server.respond = in_turn(cell("FINAL(len(log))"))
    with ExitStack() as taken:
        assert main(["ask", "How long?", "app.log"]) == 0
    assert capsys.readouterr().out == "6\n"
