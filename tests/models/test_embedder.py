import asyncio
import threading

import numpy as np
import pytest

from ipyrlm.core.errors import ModelError
from ipyrlm.core.progress import Silent
from ipyrlm.models.local import embedder, weights
from ipyrlm.models.local.embedder import DIMENSIONS, Embedder


def embed(model, texts):
    return asyncio.run(model.embed(texts, Silent()))


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach a stand-in for the network, whose vectors hold each text's length."""
    seen = []

    class Encoder:
        def encode(self, texts):
            for text in reversed(texts):
                seen.append(text)
                yield text, np.full(DIMENSIONS, len(text), np.float32)

    monkeypatch.setattr(embedder, "embedding_files", lambda preparation: ())
    monkeypatch.setattr(embedder, "_Encoder", Encoder)
    return seen


def test_rows_keep_their_order_and_only_recent_texts_are_remembered(encoded, monkeypatch):
    monkeypatch.setattr(embedder, "_REMEMBERED", 3)
    monkeypatch.setattr(embedder, "_TEXTS_AT_ONCE", 3)
    model = Embedder()
    assert embed(model, ["a", "bb", "a", "ccc", "a", "dddd"])[:, 0].tolist() == [1, 2, 1, 3, 1, 4]
    assert embed(model, ["a", "bb"])[:, 0].tolist() == [1, 2]
    assert sorted(encoded) == ["a", "bb", "bb", "ccc", "dddd"]


def test_concurrent_calls_share_their_work(encoded):
    model, texts = Embedder(), ["x" * n for n in range(1200)]

    async def both():
        return await asyncio.gather(*(model.embed(t, Silent()) for t in (texts, texts[::-1])))

    forward, backward = asyncio.run(both())
    assert forward[:, 0].tolist() == backward[::-1, 0].tolist() == list(range(1200))
    assert len(encoded) == 1200


def test_cancelling_stops_the_work_and_keeps_what_was_done(encoded, monkeypatch):
    started, cancelled = threading.Event(), threading.Event()

    def slow_download(preparation):
        started.set()
        cancelled.wait()
        return ()

    monkeypatch.setattr(embedder, "embedding_files", slow_download)

    async def scenario():
        model = Embedder()
        task = asyncio.create_task(model.embed(["a", "b", "c"], Silent()))
        await asyncio.to_thread(started.wait)
        task.cancel()
        await asyncio.wait([task])
        cancelled.set()
        await model.embed(["c"], Silent())

    asyncio.run(scenario())
    assert encoded == ["c"]


def test_a_failed_download_gives_advice_and_leaves_nothing(tmp_path, monkeypatch):
    def offline(*arguments):
        raise OSError("No route to the hub.")

    monkeypatch.setenv("IPYRLM_MODELS", str(tmp_path))
    monkeypatch.setattr(weights, "_in_hub_cache", lambda *arguments: None)
    monkeypatch.setattr(weights, "_download", offline)
    assert embed(Embedder(), []).shape == (0, DIMENSIONS)
    with pytest.raises(ModelError, match=r"all-MiniLM-L6-v2 \(No route.*from another machine"):
        embed(Embedder(), ["a"])
    assert [path.name for path in (tmp_path / "v1").iterdir()] == ["all-MiniLM-L6-v2.lock"]


@pytest.mark.real_model
@pytest.mark.usefixtures("kept_models")
class TestRealModel:
    def test_texts_that_mean_the_same_are_near(self, capfd):
        texts = ["The payment was refused.", "My card got declined", "It rains in Bergen"]
        refused, declined, rain = embed(Embedder(), texts)
        assert refused @ declined > 0.4 > 0.15 > refused @ rain
        assert capfd.readouterr() == ("", "")

    def test_any_text_gets_a_unit_vector_that_its_neighbours_do_not_change(self):
        texts = ["", " ", "\ud800\0", "word " * 100_000, "語" * 999, *map(str, range(100))]
        together = embed(Embedder(), texts)
        assert together.dtype == np.float32
        assert np.linalg.norm(together, axis=1) == pytest.approx(1, abs=1e-5)
        alone = Embedder()
        assert np.array_equal(together, [embed(alone, [text])[0] for text in texts])
