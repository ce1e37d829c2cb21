import json

import nbformat
import pytest
from nbclient import NotebookClient

from checkouts import Checkout
from command_line import ipyrlm
from driving import cell, in_turn
from ipyrlm.cli import main
from ipyrlm.headless.opening_cell import locate, openings
from ipyrlm.headless.revisions import pinned


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Checkout(tmp_path_factory.mktemp("revisions") / "shop", None)
    shop.commit({"src/pay.py": "TRIES = 1\n", "data/rates.txt": "1\n"})
    shop.git("tag", "v1")
    shop.commit({"src/pay.py": "TRIES = 2\n"})
    shop.git("tag", "v2")
    return shop.write({"src/pay.py": "TRIES = 3\n", "logs/app.log": "INFO up\n"}).path


def opened(paths, *revs, kind=None):
    """The revision that each variable is opened at."""
    locations = locate(list(map(str, paths)))
    calls = openings(locations, pinned(locations, revs, kind), kind)
    names = {"rlm_open": lambda location, rev=None, kind=None: rev}
    return [(name, eval(call, names)) for name, call in calls.items()]


def test_rev_is_only_for_what_is_committed(shop):
    paths = [shop / "logs/app.log", shop / "logs", shop / "data", shop]
    names = ["app_log", "logs_log", "data_repo", "shop_repo"]
    assert opened(paths, "v1") == list(zip(names, [None, None, "v1", "v1"], strict=True))
    assert opened(paths[2:], "v1", kind="log") == [("data_log", None), ("shop_repo", "v1")]


def test_code_with_no_git_data_is_read_as_it_is(shop, tmp_path, capsys):
    (tmp_path / "2nd").mkdir()
    (tmp_path / "2nd/a.py").write_text("a = 1\n")
    assert opened([tmp_path / "2nd", shop], "v1") == [("_2nd_repo", None), ("shop_repo", "v1")]
    assert "--rev does not apply" in capsys.readouterr().err


@pytest.mark.parametrize("revs", [["v1", "v2"], ["v2", "v1"], ["v1..v2"]])
def test_the_newer_of_two_comes_first(shop, revs):
    assert opened([shop], *revs) == [("new", "v2"), ("old", "v1")]


def test_several_repositories_are_compared_under_their_own_names(shop):
    names = ["src_new", "src_old", "data_new", "data_old"]
    expected = list(zip(names, ["HEAD", "v1"] * 2, strict=True))
    assert opened([shop / "src", shop / "data"], "v1..") == expected


@pytest.mark.parametrize(
    ("path", "rev", "message"),
    [
        ("logs/app.log", "v1", "none of these paths is"),
        ("logs", "v1", "none of these paths is"),
        (".", "v1...v2", "two dots"),
        (".", "v1..v2..v1", "not 3"),
        (".", "v2..main", "the same commit"),
    ],
)
def test_a_wrong_rev_is_wrong_usage(shop, server, capsys, path, rev, message):
    assert main(["ask", "Why?", str(shop / path), "--rev", rev]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_one_answer_cites_a_log_and_two_revisions(shop, server, tmp_path, capsys):
    lines = "[app_log.head(1), new.lines(new.diff('v1')), old.read('pay.py')]"
    server.respond = in_turn(cell(f"FINAL('More tries', claims=[claim('It rose', {lines})])"))
    paths, revs = ["app.log", str(shop / "src")], ["--rev", "v1", "--rev", "v2"]
    files = ["--notebook", "run.ipynb", "--report", "run.html", "--out", "out"]
    asked = ipyrlm("ask", "Why?", *paths, *revs, *files, "--json")
    assert asked.returncode == 0, asked.stderr
    [claim] = json.loads(asked.stdout)["claims"]
    assert [each["excerpt"] for each in claim["evidence"][1:]] == ["TRIES = 2", "TRIES = 1"]
    NotebookClient(nbformat.read(tmp_path / "run.ipynb", as_version=4)).execute()

    (tmp_path / "answer.json").write_text(asked.stdout)
    assert main(["verify", "answer.json", *paths]) == 3  # The work tree has moved on from v2.
    said = capsys.readouterr().out
    assert "2 of 3 references hold" in said
    own = said.partition("add --rev ")[2].split()[0]
    assert main(["verify", "answer.json", *paths, "--rev", own]) == 0
    assert "another revision" not in capsys.readouterr().out
