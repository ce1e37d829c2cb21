import pandas as pd
import pytest

from ipyrlm.agent.evidence.checker import Checker, Corpus
from ipyrlm.agent.recursion.setup_cell import assignments
from ipyrlm.repl.citing import cite, claim
from ipyrlm.repl.contexts import Packer, Parts, anchors_of, given
from ipyrlm.repl.functions import rlm_open
from ipyrlm.sources import unpack

CSV = "line,end_line,body\n3,9,Hello\n1,9,Refund\n2,9,Thanks\n"


@pytest.fixture
def asked_about(monkeypatch):
    """Makes these the context, and gives what the harness would then know."""

    def asked_about(**parts):
        monkeypatch.setattr(given, "parts", Parts(parts))
        monkeypatch.setattr(given, "cited", [])
        return Corpus(anchors_of(given.in_context()))

    return asked_about


def checked(corpus, evidence):
    found = map(Checker(corpus).check, claim("So.", evidence).evidence)
    return [(each.start_line, each.end_line, each.reference_ok) for each in found]


def test_one_file_is_cited_as_a_log_and_as_a_table(write, asked_about):
    path = write(CSV, "t.csv")
    log, table = rlm_open(path), rlm_open(path, kind="table")
    checker = Checker(asked_about(log=log, table=table))
    assert [checker.check(cite(source, 2)).excerpt for source in (log, table)] == [
        "3,9,Hello",
        '{"line":1,"end_line":9,"body":"Refund"}',
    ]


def test_a_tables_own_line_and_end_line_are_not_places(write, asked_about):
    table = rlm_open(write(CSV, "t.csv"), kind="table")
    corpus, refund = asked_about(table=table), table.grep("Refund")
    assert checked(corpus, refund.frame()) == [(2, 2, True)]
    assert checked(corpus, refund.sql("FROM data")) == []


def test_only_the_frame_that_was_asked_about_can_be_cited(asked_about):
    frame = pd.DataFrame({"body": ["Hello", "Refund"], "took": pd.to_timedelta([1, 2], unit="us")})
    corpus = asked_about(tickets=frame)
    assert checked(corpus, [rlm_open(frame).grep("Refund").frame(), cite("tickets", 1)]) == [
        (2, 2, True),
        (1, 1, True),
    ]
    assert "only a frame that was asked about" in Checker(corpus).check(cite(frame[1:], 1)).problem
    frame.loc[1, "body"] = "Forged"
    assert checked(corpus, rlm_open(frame).lines(2)) == [(2, 2, False)]


@pytest.mark.parametrize("from_a_file", [True, False])
def test_a_childs_rows_are_checked_and_its_notebook_has_them(
    write, tmp_path, services, asked_about, from_a_file
):
    path = write(CSV, "t.csv")
    table = rlm_open(path, kind="table") if from_a_file else rlm_open(pd.read_csv(path))
    parcels = Packer(tmp_path, services).pack(view := table[::2])
    corpus = asked_about(table=table).for_child(parcels)
    assert checked(corpus, table.lines(2)) == [(2, 2, False)]
    asked_about(context=(context := unpack(parcels["context"], services)))
    assert checked(corpus, context) == [(1, 1, True), (3, 3, True)]
    exec(assignments(parcels, corpus.citable), names := {"rlm_open": rlm_open})
    assert names["context"]._page_(0, 9) == view._page_(0, 9)
