import pytest

from ipyrlm.sources import open_source
from ipyrlm.sources.logs.io import blocks, file, index

distributed = pytest.importorskip("distributed")


def test_a_cluster_gives_the_same_results(log, write, shop, services, monkeypatch):
    monkeypatch.setattr(index, "PAGE_BYTES", 1000)
    monkeypatch.setattr(file, "BLOCK_BYTES", 1000)

    def results(log):
        rows = log.sql("SELECT line, end_line, time, level, text FROM log").rows()
        return log.count("ERROR"), list(log.grep("charge")._ranges_()), rows, log.templates().rows()

    expected = results(log)
    same = write(shop, "copy/app.log")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster,
        distributed.Client(cluster) as client,
    ):
        monkeypatch.setattr(blocks.Block, "series", lambda *_: pytest.fail("parsed locally"))
        assert results(open_source(same, services).using(client)) == expected
