"""A table from the command line to a verified answer, through a confined kernel and a child."""

import json

import nbformat
import pytest

from driving import by_question, cell, pointed_at
from ipyrlm.cli import main
from ipyrlm.headless.opening_cell import openings
from ipyrlm.repl.functions import rlm_open
from loopback import Loopback

TICKETS = 'id,plan,body\n1,free,Hello\n2,pro,"Refund\nme"\n3,free,Thanks\n4,pro,No card\n'
ROOT = """
child = sub_RLM("Read", table.where("plan = 'pro'"))
FINAL(child.value, claims=[child, claim("Free.", table.where("plan = 'free'").frame())])
"""
CHILD = """
rows = context.frame()
claims = [claim("Pro.", rows), claim("Not mine.", cite("tickets.csv", 1))]
FINAL(rows["line"].to_list(), claims=claims, status="partial")
"""


@pytest.mark.programs
def test_rows_are_cited_checked_and_verified(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tickets.csv").write_text(TICKETS)
    with Loopback(by_question(Who=[cell(ROOT)], Read=[cell(CHILD)])) as server:
        for name, value in pointed_at(server).items():
            monkeypatch.setenv(name, value)
        main(["ask", "Who pays?", "tickets.csv", "--json", "--notebook", "run.ipynb"])
    answer = json.loads(saved := capsys.readouterr().out)
    assert answer["value"] == [2, 4]
    assert {
        claim["statement"]: [(e["start_line"], e["reference_ok"]) for e in claim["evidence"]]
        for claim in answer["claims"]
    } == {
        "Pro.": [(2, True), (4, True)],
        "Not mine.": [(1, False)],
        "Free.": [(1, True), (3, True)],
    }
    assert (
        answer["claims"][0]["evidence"][0]["excerpt"]
        == r'{"id":2,"plan":"pro","body":"Refund\nme"}'
    )
    opening = next(c for c in nbformat.read("run.ipynb", 4).cells if c.cell_type == "code")
    assert "kind='table')" in opening.source

    (tmp_path / "answer.json").write_text(saved)
    main(["verify", "answer.json", "tickets.csv"])
    assert "4 of 5 references hold" in (said := capsys.readouterr().out)
    assert "another revision" not in said
    (tmp_path / "tickets.csv").write_text(TICKETS.replace("No card", "A card"))
    main(["verify", "answer.json", "tickets.csv"])
    assert "BAD tickets.csv:4" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "text", "asked", "variable"),
    [
        ("a.csv", "created_at,priority,body\n2026-03-02 08:00:00,3,Hello\n", None, "table"),
        ("a.csv", "time,level,message\n2026-03-02 08:00:00,INFO,Hello\n", None, "log"),
        ("a.jsonl", '{"ts": "2026-03-02T08:00:00Z", "level": "warn", "msg": "x"}\n', None, "log"),
        ("a.jsonl", '{"ts": "2026-03-02T08:00:00Z", "msg": "x"}\n' * 3 + '{"ts": "2', None, "log"),
        ("a.json", '[{"body": "Hello"}]', None, "table"),
        ("a.csv", TICKETS, "log", "log"),
        ("a.txt", TICKETS, "table", "table"),
    ],
)
def test_a_file_with_times_and_levels_is_still_a_log(tmp_path, name, text, asked, variable):
    (tmp_path / name).write_text(text)
    calls = openings([str(tmp_path / name)], asked=asked)
    assert eval(calls[variable], {"rlm_open": rlm_open})._card_().kind == variable
