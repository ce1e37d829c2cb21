import json
import subprocess
import sys

import pytest

from bundling import tarred, zipped
from driving import LOG, by_question, cell, pointed_at
from ipyrlm import sandbox
from ipyrlm.headless.opening_cell import locate, openings
from loopback import Loopback


@pytest.fixture(autouse=True)
def sent(tmp_path, monkeypatch):
    files = {"var/app.log": LOG, "var/app.log.1": LOG, "var/db.log": "up\n", "etc/a.csv": "n\n1\n"}
    (tmp_path / "b.zip").write_bytes(zipped(files))
    (tmp_path / "docs.tgz").write_bytes(tarred({"d/a.md": LOG, "d/b.md": "# B\n"}, "gz"))
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/b.zip").write_bytes(zipped(files))
    monkeypatch.chdir(tmp_path)


def ipyrlm(*arguments):
    command = [sys.executable, "-m", "ipyrlm", *arguments]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def test_a_glob_into_a_bundle_names_what_it_would_in_a_folder(tmp_path):
    at = f"{tmp_path}/b.zip/var"
    assert openings(locate(["b.zip/var/*", "docs.tgz"])) == {
        "app_log": f"rlm_open(['{at}/app.log', '{at}/app.log.1'])",
        "db_log": f"rlm_open('{at}/db.log')",
        "docs_repo": f"rlm_open('{tmp_path}/docs.tgz')",
    }


@pytest.mark.slow
@pytest.mark.skipif(bool(sandbox.unavailable()), reason="needs confinement")
@pytest.mark.parametrize(
    ("path", "variable", "document"),
    [
        ("b.zip", "log", "var/app.log"),
        ("b.zip/var/app.*", "log", "app.log"),
        ("inbox", "log", "var/app.log"),
        ("docs.tgz", "repo", "a.md"),
    ],
)
def test_a_confined_run_and_its_child_cite_a_member(
    path, variable, document, tmp_path, monkeypatch
):
    cited = f"[claim('It starts', cite({document!r}, 1))]"
    # So that the child reads a log's own files, as it does those of a large one.
    uncopied = "from ipyrlm.sources.logs import log_packing\nlog_packing.MAX_COPY_BYTES = 0"
    asking = f"a = sub_RLM('Count them', {variable})\nFINAL(a.text, claims={cited})"
    with Loopback() as server:
        for name, value in pointed_at(server).items():
            monkeypatch.setenv(name, value)
        server.respond = by_question(
            Why=[cell(uncopied), cell(asking)],
            Count=[cell(f"FINAL(context.count('ERROR') > 0, claims={cited})")],
        )
        done = ipyrlm("ask", "Why so?", path, "--json", "--approve", "auto")
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)
    [evidence] = answer["claims"][0]["evidence"]
    assert (answer["text"], evidence["document_id"]) == ("true", document)
    assert (evidence["reference_ok"], evidence["excerpt"]) == (True, LOG.splitlines()[0])
    (tmp_path / "answer.json").write_text(done.stdout)
    assert "1 of 1 references hold" in ipyrlm("verify", "answer.json", path).stdout
