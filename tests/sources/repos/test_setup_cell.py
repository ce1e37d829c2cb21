"""The first cell of a child's notebook must give exactly the context that the child had."""

import shutil
from datetime import date

import pandas as pd
import polars as pl
import pytest

from ipyrlm.agent.evidence.checker import Corpus
from ipyrlm.agent.recursion.setup_cell import assignments
from ipyrlm.repl.contexts import Packer
from ipyrlm.sources import open_source, unpack


@pytest.fixture
def again(tmp_path, services):
    def again(context, corpus=None):
        parcels = Packer(tmp_path, services).pack(context)
        names = {"rlm_open": lambda where, **options: open_source(where, services, **options)}
        exec(assignments(parcels, (corpus or Corpus()).for_child(parcels).citable), names)
        return names["context"]

    return again


@pytest.mark.parametrize("rev", ["HEAD~1", None])
def test_a_repository_a_part_and_a_view(project, again, hand_over, log_of, rev):
    project.commit({"shop/store.py": "save = 1\n", "app/[id].ts": "save()\n", "app/i.ts": "x\n"})
    repo = project.open(rev)
    others = (log_of(["a line"]), project.open("HEAD"))
    corpus = Corpus(tuple(source._anchor_() for source in (*others, repo)))
    views = repo.grep("save", around=1), repo.read("README.md"), repo.grep("no such line")
    for source in (repo, *repo.partition(4), *views):
        for copy in (again(source), again(hand_over(source), corpus)):
            assert (copy.revision, copy.manifest().rows()) == (
                source.revision,
                source.manifest().rows(),
            )
            assert copy.grep("").frame().rows() == source.grep("").frame().rows()


def test_a_log_beside_a_repository(repo, log_of, again, pack, services):
    log = log_of(["one", "two", "three"])
    corpus = Corpus((repo._anchor_(), log._anchor_()))
    assert list(again(unpack(pack(log.grep("t")), services), corpus)) == ["two", "three"]


def test_tables(tmp_path, services, again):
    frame = pl.DataFrame({"day": [date(2026, 1, 1), None], "n": pl.Series([1, 2], dtype=pl.Int8)})
    assert again(frame).equals(frame) and again(frame).schema == frame.schema
    frame.write_parquet(tmp_path / "days.parquet")
    assert again(open_source(tmp_path / "days.parquet", services)).head().equals(frame)
    labelled = pd.DataFrame({"n": [1, 2], 7: [0.5, 1.5]}, index=pd.Index(["a", "b"], name="key"))
    pd.testing.assert_frame_equal(again(labelled), labelled)


def test_a_large_frame_is_read_from_a_copy_that_outlasts_its_parcel(tmp_path, services):
    frame = pl.DataFrame({"n": pl.int_range(50_000, eager=True).hash()})
    (packed := tmp_path / "packed").mkdir()
    code, names = assignments(Packer(packed, services).pack(frame), ()), {}
    shutil.rmtree(packed)
    exec(code, names)
    assert names["context"].equals(frame)
