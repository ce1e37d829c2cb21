import asyncio
import json
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import pytest

from ipyrlm.core.chat import Message, Request
from ipyrlm.core.errors import ModelError
from ipyrlm.core.progress import Silent
from ipyrlm.evals.baseline_reader import place_pattern
from ipyrlm.models import open_model
from ipyrlm.models.local import prefixes
from ipyrlm.models.local.weights import Abandoned, Preparation, _make_once

TINY = "local/HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0"


def preparation():
    return Preparation(Silent(), threading.Event())


def test_weights_are_made_once_whoever_asks_and_whatever_a_kill_left(tmp_path):
    target, made = tmp_path / "m.gguf", []
    (tmp_path / "m.gguf.partial").mkdir()
    (tmp_path / "m.gguf.partial" / "half").touch()

    def make(work):
        made.append(list(work.iterdir()))
        (work / "out").write_text("whole")
        return work / "out"

    with ThreadPoolExecutor() as pool:
        results = list(
            pool.map(lambda _: _make_once(target, make, preparation()).read_text(), range(3))
        )
    assert (results, made) == (["whole"] * 3, [[]])


@pytest.mark.parametrize(("raised", "seen"), [(Abandoned, Abandoned), (OSError, ModelError)])
def test_unfinished_weights_leave_nothing(tmp_path, raised, seen):
    def make(work):
        (work / "out").write_text("half")
        raise raised

    with pytest.raises(seen):
        _make_once(tmp_path / "m.gguf", make, preparation())
    assert {path.name for path in tmp_path.iterdir()} <= {"m.gguf.lock"}


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ModelError, match="There is no file"):
        asyncio.run(open_model(f"local/{tmp_path}/m.gguf").prepare(Silent()))


def test_the_longest_saved_prefix_is_restored_and_the_store_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(prefixes, "MAX_BYTES", 2000)
    restored = []

    async def new_process(text, identity="model"):
        async def act(action, name):
            if action == "save":
                (tmp_path / name).write_text(text[-1] * 1000)
            else:
                restored.append((tmp_path / name).read_text()[0])
            return True

        store = prefixes.PrefixCache(tmp_path, identity, act)
        hashes = store.hashes((Message("user", text),))
        if await store.restore(hashes):
            await store.save(hashes)

    head = "h" * 1000
    for text in (head + "a" * 1000, head + "b" * 1000, head + "b" * 1000 + "?"):
        asyncio.run(new_process(text))
    asyncio.run(new_process(head, identity="another model"))
    assert restored == ["a", "b"]
    assert len(list(tmp_path.glob("*.kv"))) == 2


def use(scenario, name=TINY):
    async def main():
        model = open_model(name, window=1024)
        try:
            return await scenario(model, await model.prepare(Silent()))
        finally:
            await model.close()

    return asyncio.run(main())


def request(text, system="Be brief.", **options):
    messages = (Message("system", system), Message("user", text))
    return Request(messages=messages, **{"max_output_tokens": 20, "temperature": 0} | options)


@pytest.mark.real_model
@pytest.mark.usefixtures("kept_models")
class TestRealModel:
    def test_answers_in_silence_within_its_constraints(self, capfd):
        async def scenario(model, info):
            assert (info.small, info.grammars, info.parallel, info.window) == (True, True, 1, 1024)
            assert httpx.get(f"{model._engine.listening_address}/props").status_code == 401
            question = "What is the capital of France?"
            assert "Paris" in (await model.complete(request(question), len)).text
            held = await model.complete(request(question, grammar='root ::= "Oslo"'), len)
            assert held.text == "Oslo"
            typed = await model.complete(request(question, schema={"enum": [[1], [2]]}), len)
            assert json.loads(typed.text) in ([1], [2])
            with pytest.raises(ModelError) as caught:
                await model.complete(request("word " * 2000), len)
            assert caught.value.fault == "overflow"

        use(scenario)
        assert capfd.readouterr() == ("", "")

    @pytest.mark.parametrize("file", ["web-1 (old)+[é].log", "a|b^$.log", 'a"b.log'])
    def test_the_engine_takes_the_baselines_pattern_for_citations(self, file):
        pattern = place_pattern(SimpleNamespace(files=[file], highest_line=30))

        async def scenario(model, info):
            schema = {"type": "string", "pattern": pattern}
            asked = request('Say "x:1".', schema=schema, max_output_tokens=220)
            assert re.fullmatch(pattern, json.loads((await model.complete(asked, len)).text))

        use(scenario)

    def test_cancelling_stops_the_prompt_from_being_read(self):
        async def scenario(model, info):
            long = Request(messages=(Message("user", "word " * 950),), max_output_tokens=1)
            task = asyncio.create_task(model.complete(long, len))
            while not (await model._client.get_json("/slots"))[0]["is_processing"]:
                await asyncio.sleep(0.01)
            task.cancel()
            while (await model._client.get_json("/slots"))[0]["is_processing"]:
                await asyncio.sleep(0.01)
            return await model.complete(long, len)

        assert use(scenario).tokens.cached < 900

    def test_a_new_engine_reuses_a_saved_prefix(self):
        system = f"{os.urandom(8).hex()} " + "Answer every question briefly. " * 30

        def ask(text):
            return use(lambda model, _: model.complete(request(text, system), len)).tokens

        first, second = ask("One?"), ask("Two?")
        assert first.cached == 0
        assert second.cached > second.input - 12

    def test_a_file_that_is_no_model_is_named(self, tmp_path):
        (tmp_path / "m.gguf").write_text("<html>")
        with pytest.raises(ModelError, match="cannot load"):
            use(None, f"local/{tmp_path}/m.gguf")
