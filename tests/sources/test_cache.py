import errno
import gzip
import os
from pathlib import Path

import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import cache, cache_paths, open_source
from ipyrlm.sources.logs.io import file


def test_a_files_cache_is_private_and_versioned(log, tmp_path):
    log.sql("SELECT count(*) FROM log")
    [folder] = cache_paths([tmp_path / "app.log"])
    assert folder.stat().st_mode & 0o077 == 0
    assert {entry.name[:3] for entry in folder.iterdir()} == {"v2-"}


def test_two_builders_of_one_entry_agree(tmp_path):
    store = cache.Cache(tmp_path / "logs" / "file", "r")

    def build(draft, rival=None):
        draft.mkdir()
        (draft / "part").write_text("whole")
        if rival:
            store.entry("rows", rival)

    entry = store.entry("rows", lambda draft: build(draft, build))
    assert (list(store.folder.iterdir()), (entry / "part").read_text()) == ([entry], "whole")


def test_trimming_drops_the_oldest_and_spares_what_is_in_use(tmp_path):
    (folder := tmp_path / "file").mkdir()
    for name, used in {"oldest": 1, "old": 2, "new": None}.items():
        (folder / name).write_bytes(bytes(100))
        os.utime(folder / name, used and (used, used))
    cache.trim(tmp_path, 200)
    assert {entry.name for entry in folder.iterdir()} == {"old", "new"}
    cache.trim(tmp_path, 0)
    assert {entry.name for entry in folder.iterdir()} == {"new"}


def test_a_full_disk_is_named_and_search_goes_on(log_of, shop, monkeypatch, home):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    log = log_of(shop * 300)
    monkeypatch.setattr(Path, "write_bytes", full)
    assert log.count("ERROR") == 12 * 300
    with pytest.raises(SourceError, match=r"disk is full.*IPYRLM_HOME"):
        log.sql("FROM log")
    assert not list(home.rglob("draft-*"))


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: bytes(len(data))]
)
@pytest.mark.parametrize("entry", ["*.lines-*", "*.index-*", "*.parquet", "*result-*"])
def test_an_entry_cut_short_or_zeroed_is_never_believed(
    write, services, shop, home, monkeypatch, entry, damage
):
    monkeypatch.setattr(file, "SMALL_BYTES", 100)
    path = write(gzip.compress("\n".join(shop).encode()), "app.log.gz")

    def figures(query):
        log = open_source(path, services)
        return len(log), log.count("ERROR"), log.sql(query).item()

    figures("SELECT count(*) FROM log")
    [found] = home.rglob(entry)
    found.write_bytes(damage(found.read_bytes()))
    for query in ("SELECT count(*) FROM log", "SELECT count(time) FROM log"):
        assert figures(query) == (144, 12, 120)
