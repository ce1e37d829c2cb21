import gzip
import io
import json
import lzma
import os
import pty
import subprocess
import sys
import tracemalloc
from pathlib import Path

import nbformat
import polars as pl
import pytest
from nbclient import NotebookClient

from command_line import COMMAND, ipyrlm
from driving import LOG, cell, in_turn
from ipyrlm.cli import main
from ipyrlm.cli.piped_input import piped_input
from ipyrlm.core.errors import UsageError
from ipyrlm.core.folders import cache_folder
from ipyrlm.headless.opening_cell import openings

TABLE = b"plan,seats\npro,3\nfree,1\npro,2\n"


@pytest.fixture
def pipe(monkeypatch):
    return lambda content: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))


def parquet():
    pl.DataFrame({"n": [1]}).write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "name", "kind"),
    [
        (LOG.encode(), "stdin", "log"),
        (lzma.compress(LOG.encode()), "stdin", "log"),
        (TABLE, "stdin.csv", "table"),
        (gzip.compress(TABLE, mtime=0), "stdin.csv", "table"),
        (b'[{"plan": "pro"}, {"plan": "free"}]', "stdin.json", "table"),
        (b'{"time": "2025-03-03T12:00:00Z", "level": "info", "msg": "up"}\n', "stdin.json", "log"),
        (parquet(), "stdin.parquet", "table"),
        (b"region,2024,2025\nnorth,1,2\nsouth,3,4\n", "stdin.csv", "table"),
        (b"name,city\nann,Paris\n", "stdin.csv", "table"),
        (b"Hello, world\nGoodbye, then\n", "stdin", "log"),
        (b"read 1,204 files\ndone\nwrote a,b,c\n", "stdin", "log"),
    ],
    ids=[
        "log",
        "xz",
        "csv",
        "gzipped csv",
        "json",
        "json log",
        "parquet",
        "years",
        "words",
        "prose",
        "ragged",
    ],
)
def test_a_pipe_opens_as_its_file_would_and_is_then_deleted(pipe, content, name, kind):
    pipe(content)
    with piped_input() as piped:
        (file,) = piped.files_for([])
        assert (Path(file).name, Path(file).read_bytes()) == (name, content)
        assert list(openings([file])) == [kind]
    assert {path.name for path in cache_folder().rglob("*") if path.is_file()} <= {"trimmed"}


def test_standard_input_is_left_alone_if_paths_are_given(pipe):
    pipe(b"the rest of a script's list\n")
    with piped_input() as piped:
        assert piped.files_for(["app.log"]) == ["app.log"]
    assert sys.stdin.read() == "the rest of a script's list\n"


def test_a_redirected_file_is_read_in_place_unless_part_of_it_was_read(tmp_path, monkeypatch):
    (log := tmp_path / "app.log").write_text(LOG)
    for skipped, is_copied in ((0, sys.platform != "linux"), (5, True)):
        with log.open() as file, piped_input() as piped:
            file.buffer.read(skipped)
            monkeypatch.setattr(sys, "stdin", file)
            (found,) = map(Path, piped.files_for(["-", "/dev/stdin"]))
            assert (found != log, found.read_text()) == (is_copied, LOG[skipped:])


def test_a_notebooks_input_is_kept_outside_the_folder_that_the_run_writes_in(pipe, tmp_path):
    pipe(LOG.encode())
    with piped_input(tmp_path / "out/run.ipynb", tmp_path / "out") as piped:
        assert Path(piped.files_for([])[0]).parent.parent == tmp_path


def test_two_process_substitutions_are_two_sources():
    ends = []
    for _ in range(2):
        read, write = os.pipe()
        os.write(write, LOG.encode())
        os.close(write)
        ends.append(read)
    with piped_input() as piped:
        files = piped.files_for([f"/dev/fd/{end}" for end in ends])
        assert list(openings(files)) == ["pipe_a_log", "pipe_b_log"]
    for end in ends:
        os.close(end)


@pytest.mark.slow
def test_copying_takes_flat_memory(pipe):
    pipe(b"PAR1" + bytes(30_000_000))
    tracemalloc.start()
    with piped_input() as piped:
        piped.files_for([])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5_000_000


@pytest.mark.parametrize("paths", [[], ["-"], ["app.log", "--json", "-"]])
def test_an_empty_pipe_is_refused_and_leaves_nothing(server, pipe, capsys, tmp_path, paths):
    pipe(b"\n" * len(paths))
    assert main(["ask", "Why?", *paths, "--notebook", "run.ipynb"]) == 2
    assert "Nothing came from standard input" in capsys.readouterr().err
    assert (server.calls, list(tmp_path.glob("run*"))) == ([], [])


def test_with_no_path_a_terminal_is_not_waited_for(monkeypatch):
    monkeypatch.setattr("ipyrlm.cli.piped_input.is_interactive", lambda: True)
    with piped_input() as piped, pytest.raises(UsageError, match="or pipe the data in"):
        piped.files_for([])


@pytest.mark.slow
def test_an_answer_about_a_pipe_is_cited_replayed_verified_and_saved(server, tmp_path):
    server.respond = in_turn(cell("FINAL(log.count('ERROR'))"))
    first = ipyrlm("ask", "How many?", "--json", piped=LOG)
    answer = json.loads(first.stdout)
    references = answer["claims"][0]["evidence"]
    assert {(each["document_id"], each["reference_ok"]) for each in references} == {("stdin", True)}
    (tmp_path / "answer.json").write_text(first.stdout)
    assert ipyrlm("verify", "answer.json", "-", piped=LOG).returncode == 0

    again = ipyrlm("ask", "How many?", "--notebook", "run.ipynb", piped=LOG)
    assert (again.stdout, len(server.calls)) == ("3\n", 1)
    notebook = nbformat.read(tmp_path / "run.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": "/"}}).execute()
    assert notebook.cells[-2].outputs[0].text == "3\n"


@pytest.mark.slow
def test_approval_comes_from_the_keyboard_and_never_from_the_pipe(server):
    server.respond = in_turn(cell("print('it ran')"), cell("FINAL(len(log))"))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"no\nyes\n")
    done = subprocess.run(
        [*COMMAND, "ask", "How long?", "--approve", "manual"],
        input=b"yes\nyes\nyes\n",
        stdout=subprocess.PIPE,
        stderr=terminal,
        start_new_session=True,
        # The first terminal that the leader of a session opens becomes its own.
        preexec_fn=lambda: os.close(os.open(os.ttyname(2), os.O_RDWR)),
    )
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    assert done.stdout == b"3\n"
    assert "declined" in server.calls[1].news
