import gzip
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.sources import as_source, cache_paths, unpack
from ipyrlm.sources.logs import log_packing

CHILD = """
import sys, msgspec
from ipyrlm.core.progress import Silent
from ipyrlm.core.source import Parcel, Services
from ipyrlm.core.errors import SourceError
from ipyrlm.sources import as_source, unpack
services = Services(None, Silent())
context = unpack(msgspec.json.decode(sys.argv[1], type=Parcel), services)
print(as_source(context, services)._card_().kind, context.count("ERROR"))
print(sorted({"polars", "numpy", "duckdb", "matplotlib"} & set(sys.modules)))
"""


def test_a_small_view_is_copied_so_that_the_child_sees_no_more(log_of, shop, tmp_path, services):
    log = log_of([f"Dec 31 23:59:0{n} box app: event {n}" for n in range(9)], year=2011)
    (folder := tmp_path / "parcel").mkdir()
    parcel = log.grep("event [37]")._pack_(folder)
    (tmp_path / "app.log").unlink()
    [copy] = map(Path, parcel.paths)
    assert (copy.parent, copy.read_text().count("\n")) == (folder, 2)
    view = unpack(parcel, services)
    assert view.sql("SELECT file, line, year(time) FROM log").rows() == [
        ("app.log", 4, 2011),
        ("app.log", 8, 2011),
    ]
    assert len(view.lines(1, 3)) == 0
    assert len(view.grep("event 3", around=9).records()) == 2


def test_a_large_view_grants_its_files_and_caches(log_of, shop, tmp_path, services, monkeypatch):
    monkeypatch.setattr(log_packing, "MAX_COPY_BYTES", 10)
    log = log_of(gzip.compress("\n".join(shop).encode()), "app.log.gz")
    parcel = log.grep("ERROR")._pack_(tmp_path)
    [cache] = cache_paths([tmp_path / "app.log.gz"])
    assert parcel.paths == (str(tmp_path / "app.log.gz"), str(cache))
    before = set(cache.iterdir())
    monkeypatch.setenv("IPYRLM_HOME", str(tmp_path / "elsewhere"))
    monkeypatch.setenv("IPYRLM_SCRATCH", str(tmp_path / "scratch"))
    assert unpack(parcel, services).sql("SELECT count(*), min(line) FROM log").row(0) == (12, 10)
    assert set(cache.iterdir()) == before
    assert {path.suffix for path in (tmp_path / "scratch").rglob("?*.*")} == {".parquet", ".json"}
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize("kind", ["log", "text"])
def test_a_child_that_looks_for_a_word_imports_no_data_library(log, shop, tmp_path, services, kind):
    source = log[1:] if kind == "log" else as_source("\n".join(shop), services)
    parcel = msgspec.json.encode(source._pack_(tmp_path)).decode()
    output = subprocess.check_output([sys.executable, "-c", CHILD, parcel], text=True)
    assert output == f"{kind} 12\n[]\n"


@pytest.mark.parametrize("chosen", ["", "AAAA", "////////////////", "not base64", 7])
def test_a_parcel_with_damaged_line_numbers_is_refused(log, tmp_path, chosen):
    parcel = log[1:]._pack_(tmp_path)
    parcel.spec["parts"][0]["chosen"] = chosen
    with pytest.raises(SourceError, match="not a packed log"):
        log_packing.lines_in(parcel)
