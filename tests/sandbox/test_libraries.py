"""The libraries that cells use work inside, with the thread pools of a many-core machine."""

import os

import polars as pl
import pytest

from ipyrlm.sandbox.process import MAX_THREADS


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(192), raising=False)


def test_the_standard_library(cage):
    code = """
        import asyncio, datetime, mimetypes, sqlite3, tempfile, uuid, zoneinfo
        print(asyncio.run(asyncio.to_thread(sum, [1, 2])))
        print(datetime.datetime(2020, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")).tzname())
        print(mimetypes.guess_type("a.json")[0], uuid.uuid4().version)
        with tempfile.TemporaryDirectory() as folder:
            database = sqlite3.connect(Path(folder, "db"))
            database.executescript("create table t(x); insert into t values (7)")
            print(*database.execute("select x from t").fetchone())
    """
    assert cage.run(code).split() == ["3", "CEST", "application/json", "4", "7"]


def test_the_data_libraries_in_one_process(cage):
    pl.DataFrame({"n": range(100_000)}).write_parquet(cage.granted / "n.parquet")
    code = """
        import duckdb, numpy as np, pandas as pd, polars as pl
        print((np.ones((300, 300)) @ np.ones((300, 300)))[0, 0])
        print(pd.Timestamp("2020-01-01", tz="UTC").tz_convert("Asia/Tokyo").hour)
        print(pl.read_parquet(granted / "n.parquet").group_by(pl.col("n") % 7).len().height)
        pl.scan_parquet(granted / "n.parquet").sort("n").sink_parquet(scratch / "sorted.parquet")
        print(*duckdb.read_parquet(str(scratch / "sorted.parquet")).max("n").fetchall()[0])
        print(pl.thread_pool_size(), *duckdb.sql("select current_setting('threads')").fetchall()[0])
        print(len(bytes(2**30)) == 2**30)  # Half of the limit is still there for data.
    """
    threads = str(MAX_THREADS)
    assert cage.run(code).split() == ["300.0", "9", "7", "99999", threads, threads, "True"]


def test_duckdb_spills_to_scratch(cage):
    code = """
        import duckdb
        spill = scratch / "spill"
        settings = {"memory_limit": "30MB", "threads": 1, "temp_directory": str(spill)}
        database = duckdb.connect(config=settings)
        database.execute("create table t as select hash(range) h from range(8000000)")
        print(any(spill.iterdir()), *database.sql("select count(h) from t").fetchall()[0])
    """
    assert cage.run(code) == "True 8000000"


def test_matplotlib_draws(cage):
    code = """
        import matplotlib.pyplot as plt
        plt.plot([1, 3, 2])
        plt.title("errors")
        plt.savefig(scratch / "plot.png")
    """
    cage.run(code)
    assert (cage.scratch / "plot.png").read_bytes().startswith(b"\x89PNG")
