"""The manual's plug-in, installed as its page says, and asked about."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import msgspec
import nbformat
import pytest

import driving
from driving import by_question, cell, pointed_at
from ipyrlm import sandbox
from ipyrlm.core.source import Anchor
from loopback import Loopback

pytestmark = pytest.mark.slow

EXTENDING = Path(__file__).parents[2] / "docs" / "topics" / "extending.md"
PAGE = EXTENDING.read_text("utf-8").partition("## Source plug-ins")[2]
REFUNDS = "context.query(\"SELECT 'orders' AS file, rowid AS line FROM orders WHERE total < 0\")"
CITE_REFUNDS = cell(f"rows = {REFUNDS}\nFINAL(len(rows), claims=[claim('Refunds.', rows)])")
DELEGATE = cell("a = sub_RLM('Count refunds', context)\nFINAL(a.value, claims=a.claims)")
confined = pytest.mark.skipif(bool(sandbox.unavailable()), reason="cannot confine here")


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def make_shop(path):
    path.unlink(missing_ok=True)
    execute(
        path,
        """CREATE TABLE orders (item, total);
        CREATE TABLE "odd "" name" (x);
        INSERT INTO orders VALUES ('tea', 4), ('mug', -9), ('gone', 0), ('pot', -20);
        DELETE FROM orders WHERE item = 'gone';""",
    )


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Outside site-packages, as an editable install is, which confinement must allow for."""
    package, target = tmp_path_factory.mktemp("package"), tmp_path_factory.mktemp("installed")
    for language, name in [("python", "ipyrlm_sqlite.py"), ("toml", "pyproject.toml")]:
        (package / name).write_text(re.search(rf"(?s)```{language}\n(.*?)\n```\n", PAGE)[1])
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", target, package], check=True
    )
    return target


@pytest.fixture(scope="module")
def server():
    with Loopback() as server:
        yield server


@pytest.fixture(scope="module")
def kernel(tmp_path_factory, installed, server):
    folder = tmp_path_factory.mktemp("notebook")
    with driving.kernel(folder, PYTHONPATH=str(installed), **pointed_at(server)) as driver:
        driver.folder = folder
        yield driver


@pytest.fixture
def nb(kernel, server):
    make_shop(kernel.folder / "shop.db")
    server.calls.clear()
    kernel.ok("%reset -f\n%rlm reset\n%rlm clear\nshop = rlm_open('shop.db')")
    return kernel


def references(answer):
    found = [evidence for claim in answer["claims"] for evidence in claim["evidence"]]
    return [(e["document_id"], e["start_line"], e["reference_ok"]) for e in found]


def test_it_has_a_card_and_other_files_are_still_logs(nb):
    (html,) = nb.ok("shop").bundles("text/html")
    assert "sqlite" in html and "item, total" in html and "odd &#34; name" in html
    assert "orders:4: {'item': 'pot', 'total': -20}" in nb.value("repr(shop)")
    assert nb.value("rlm_open('app.log').count('ERROR')") == 3


def test_the_model_is_given_the_guide_and_its_citations_are_checked(nb, server):
    server.respond = by_question(How=[CITE_REFUNDS.replace("context", "shop")])
    ran = nb.ok("%%rlm\nHow many refunds?", typed=["y"])
    assert len(ran.prompts) == 1  # Nothing says that a plug-in's methods only read.
    assert server.calls[0].prompt.count("# SQLite databases") == 1
    assert "table orders: item, total" in server.calls[0].prompt
    assert references(ran.answer) == [("orders", 2, True), ("orders", 4, True)]
    assert "mug" in ran.answer["claims"][0]["evidence"][0]["excerpt"]


@pytest.mark.parametrize("cited", ["'orders', 3", "'orders', 2, quote='tea'", "'users', 1"])
def test_a_false_citation_is_caught(nb, server, cited):
    server.respond = by_question(How=[cell(f"FINAL(1, claims=[claim('One.', cite({cited}))])")])
    answer = nb.ok("%%rlm\nHow many refunds?").answer
    assert [ok for _, _, ok in references(answer)] == [False]


@confined
def test_a_confined_child_reads_it_cites_it_and_has_a_notebook_that_runs(nb, server):
    server.respond = by_question(How=[DELEGATE], Count=[CITE_REFUNDS])
    answer = nb.ok("%%rlm --approve auto\nHow many refunds?").answer
    assert (answer["status"], answer["value"]) == ("complete", 2)
    assert references(answer) == [("orders", 2, True), ("orders", 4, True)]
    assert "# SQLite databases" in server.calls[1].prompt
    name = re.search(r"child-\S+ipynb", nb.ok("%rlm tree 0.1").everything)[0]
    cells = nbformat.read(nb.folder / name, as_version=4).cells
    assert [nb.ok(each.source).stdout for each in cells if each.cell_type == "code"][-1] == "2\n"


def test_all_of_it_can_be_cited_though_its_numbers_have_gaps(nb, server):
    execute(nb.folder / "shop.db", f"INSERT INTO orders (rowid, item) VALUES ({2**60}, 'urn')")
    server.respond = by_question(How=[cell("FINAL(4, claims=[claim('Four.', context)])")])
    answer = nb.ok("%%rlm\nHow many orders?").answer
    assert references(answer) == [("orders", first, True) for first in (1, 4, 2**60)]
    assert answer["claims"][0]["evidence"][0]["end_line"] == 2


def test_a_fault_in_the_plugin_names_the_file_and_breaks_no_other_source(nb):
    nb.ok("log = rlm_open('app.log')")
    execute(nb.folder / "shop.db", "UPDATE orders SET item = CAST(x'ff' AS TEXT)")
    assert "Cannot read shop.db as sqlite" in nb.run("rlm_open('shop.db')").error
    (nb.folder / "shop.db").unlink()
    listed = nb.ok("%rlm vars").everything
    assert "Cannot read shop.db as sqlite" in listed and "app.log" in listed


def test_a_plain_call_is_given_its_rows(nb, server):
    server.respond = by_question()
    echoed = nb.value("llm_query('Which?', shop)")
    assert re.findall(r"orders:(\d)", echoed) == ["1", "2", "4"]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("'app.log', kind='sqlite'", "Cannot read app.log as sqlite: file is not a database"),
        ("'.', kind='sqlite'", "one file on this machine"),
        ("['shop.db', 'app.log'], kind='sqlite'", "one file on this machine"),
        ("'shop.db', kind='sqlite', tz='UTC'", "takes no format"),
        ("'shop.db', kind='sheet'", "'table' or 'sqlite', not 'sheet'"),
    ],
)
def test_a_wrong_opening_names_its_cause(nb, arguments, told):
    assert told in nb.run(f"rlm_open({arguments})").error


@confined
def test_the_command_asks_about_it_and_verifies_the_answer(
    installed, server, tmp_path, monkeypatch
):
    for name, value in (pointed_at(server) | {"PYTHONPATH": str(installed)}).items():
        monkeypatch.setenv(name, value)
    make_shop(tmp_path / "shop.db")
    server.respond = by_question(How=[DELEGATE], Count=[CITE_REFUNDS])

    def ipyrlm(*words):
        command = [sys.executable, "-m", "ipyrlm", *words, "shop.db"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    asked = ipyrlm("ask", "--json", "How many refunds?")
    assert references(json.loads(asked.stdout)) == [("orders", 2, True), ("orders", 4, True)]
    (tmp_path / "answer.json").write_text(asked.stdout)
    execute(tmp_path / "shop.db", "UPDATE orders SET total = 9 WHERE item = 'mug'")
    assert "1 of 2 references hold" in ipyrlm("verify", "answer.json").stdout


@confined
def test_the_command_keeps_numbered_files_apart_and_names_their_kind(
    installed, server, tmp_path, monkeypatch
):
    for name, value in (pointed_at(server) | {"PYTHONPATH": str(installed)}).items():
        monkeypatch.setenv(name, value)
    for year in (2025, 2026):
        make_shop(tmp_path / f"shop{year}.db")
    server.respond = by_question(Which=[cell("FINAL(list(contexts))")])
    words = ["ask", "--json", "--notebook", "run.ipynb", "Which are there?", "shop*.db"]
    asked = subprocess.check_output([sys.executable, "-m", "ipyrlm", *words], cwd=tmp_path)
    assert json.loads(asked)["value"] == ["shop2025_data", "shop2026_data"]
    assert (tmp_path / "run.ipynb").read_text().count("kind='sqlite'") == 2


def test_faulty_plugins_are_named_and_stop_no_other_file(tmp_path):
    (described := tmp_path / "faulty-1.dist-info").mkdir()
    (described / "entry_points.txt").write_text(
        "[ipyrlm.sources]\nmissing = no_such_module:X\nwrong = json:loads\nlog = json:loads\n"
    )
    with driving.kernel(tmp_path, PYTHONPATH=str(tmp_path)) as nb:
        opened = nb.ok("log = rlm_open('app.log')").everything
        assert "Cannot load no_such_module:X" in opened and "must be a subclass" in opened
        assert nb.value("len(log)") == 6
        assert "must be a subclass" in nb.run("rlm_open('app.log', kind='wrong')").error
    command = [
        sys.executable,
        "-m",
        "ipyrlm",
        "ask",
        "--model",
        "scripted/none:f",
        "Why?",
        "app.log",
    ]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    told = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True).stderr
    assert told.count(b"Cannot load no_such_module:X") == 1


def test_an_anchor_cannot_show_one_place_and_lead_to_another():
    forged = {"kind": "log", "revision": "", "root": "/granted", "files": {"a": "/secret"}}
    with pytest.raises(msgspec.ValidationError, match="only `files`"):
        msgspec.convert(forged, Anchor)
