import asyncio
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipyrlm import models
from ipyrlm.core.chat import Message, ModelInfo, Reply, Tokens
from ipyrlm.core.errors import ModelError, RlmError, UsageError
from ipyrlm.core.events import Notice
from ipyrlm.harness.runs import LiveRun
from ipyrlm.harness.state import State
from ipyrlm.models.local.embedder import DIMENSIONS, Embedder
from ipyrlm.store import recording_file
from ipyrlm.store.recording_file import RecordingFile

SAMPLE = Path(__file__).parents[1] / "samples" / "recording-v1.jsonl"


@pytest.fixture(autouse=True)
def work(monkeypatch, tmp_path):
    """All that the real models had to do. Each step raises if `work` starts with an error."""
    done = []

    def note(step):
        done.append(step)
        if isinstance(done[0], Exception):
            raise done[0]

    class Shouter:
        def __init__(self, name, **_):
            self.name = name

        async def prepare(self, reporter):
            note("load")
            return ModelInfo(name=self.name, window=8192, hosted=self.name.startswith("deepseek/"))

        async def complete(self, request, on_text):
            note(text := request.messages[-1].content)
            return Reply(text=text.upper(), tokens=Tokens(input=1, output=1))

    async def embed(self, texts, reporter):
        note(list(texts))
        return np.outer([1 / len(text) for text in texts], np.ones(DIMENSIONS))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(models, "open_model", Shouter)
    monkeypatch.setattr(Embedder, "embed", embed)
    return done


def ask(*prompts, embed=(), **options):
    """The replies, the first number of each vector, and what the user was told."""

    async def reply(root, prompt):
        try:
            return (
                await root.caller.complete(root.caller.request((Message("user", prompt),)))
            ).text
        except RlmError as error:
            return str(error)

    async def calls(root):
        vectors = await root.run.embed(embed, root.run.reporter)
        return [await reply(root, prompt) for prompt in prompts], vectors[:, 0].tolist()

    events, options = [], {"model": "local/m.gguf", "recording": "class.jsonl"} | options
    result = asyncio.run(LiveRun(State(None), None, events.append).carry_out(options, calls))
    return *result, " ".join(event.text for event in events if isinstance(event, Notice))


def test_a_replay_needs_neither_model_and_gives_the_same(work):
    recorded = ask("one", "two", embed=["abc", "abc", "abcdefg"])
    assert work == ["load", ["abc", "abcdefg"], "one", "two"]
    assert recorded[1] == pytest.approx([1 / 3, 1 / 3, 1 / 7], rel=1e-3)
    saved, work[:] = Path("class.jsonl").read_bytes(), []
    assert "There is no recording at" in recorded[2]
    assert ask("one", "two", embed=["abc", "abc", "abcdefg"]) == (*recorded[:2], "")
    assert (work, Path("class.jsonl").read_bytes()) == ([], saved)
    assert b"one" not in saved and b"ONE" in saved


def test_a_new_request_goes_live_and_says_so_once(work):
    ask("one")
    work.clear()
    replies, _, said = ask("one", "two", "three")
    assert (replies, work) == (["ONE", "TWO", "THREE"], ["load", "two", "three"])
    assert said.count("goes to local/m.gguf, live") == 1


def test_a_call_that_a_limit_refuses_loads_nothing(work):
    ask("one")
    work.clear()
    replies, _, said = ask("one", "two", token_budget="100")
    assert replies[0] == "ONE" and "Reached the limit" in replies[1]
    assert (work, said) == ([], "")


def test_what_the_users_cache_has_is_recorded_all_the_same(work):
    ask("one", recording="")
    ask("one")
    assert "ONE" in Path("class.jsonl").read_text()


def test_a_model_that_cannot_be_had_is_tried_once_and_the_rest_replays(work):
    ask("one")
    work[:] = [ModelError("No network.", "unreachable")]
    assert ask("new", "one", "newer")[0] == ["No network.", "ONE", "No network."]
    assert work[1:] == ["load"]


def test_a_hosted_models_replies_replay_with_no_key(work):
    ask("one", model="deepseek/deepseek-flash")
    work[:] = [ModelError("No key.")]
    assert ask("one", "two", model="deepseek/deepseek-flash")[0] == ["ONE", "No key."]


@pytest.mark.parametrize(
    "saved_as",
    [
        lambda data: data,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.rstrip(),
        lambda data: data + b'{"key":"cut sh\xc3',
    ],
    ids=["as released", "on Windows", "with no last newline", "by a killed process"],
)
def test_version_1_opens_and_can_be_added_to(work, saved_as):
    Path("class.jsonl").write_bytes(saved_as(SAMPLE.read_bytes()))
    assert ask("one", embed=["abcd"])[:2] == (["ONE"], [0.25])
    assert work == []
    ask("two")
    assert (ask("two")[0], work) == (["TWO"], ["load", "two"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("my notes\n", "is not a recording"),
        ('{"format": "ipyrlm-journal", "version": 1}\n', "is not a recording"),
        ('{"format": "ipyrlm-recording", "version": 2}\n', "newer ipyrlm"),
    ],
)
def test_another_file_is_refused_and_left_alone(content, message):
    Path("class.jsonl").write_text(content)
    with pytest.raises(UsageError, match=message):
        ask("one")
    assert Path("class.jsonl").read_text() == content


@pytest.mark.parametrize("name", [".", "x" * 300])
def test_a_path_that_cannot_be_read_gets_a_clear_error(name):
    with pytest.raises(UsageError, match="cannot be read"):
        ask("one", recording=name)


def test_a_full_recording_still_replays(monkeypatch):
    shutil.copyfile(SAMPLE, "class.jsonl")
    monkeypatch.setattr(recording_file, "MAX_BYTES", SAMPLE.stat().st_size)
    replies, _, said = ask("one", "two")
    assert replies == ["ONE", "TWO"]
    assert "is full" in said
    assert Path("class.jsonl").read_bytes() == SAMPLE.read_bytes()


@given(st.lists(st.tuples(st.text(max_size=2), st.text())))
def test_the_last_value_of_each_key_is_read_back(tmp_path_factory, entries):
    path = tmp_path_factory.mktemp("recording") / "class.jsonl"
    recording = RecordingFile(path)
    for key, value in entries:
        recording.put(key, value)
    reopened = RecordingFile(path)
    assert {key: reopened.get(key, str) for key, _ in entries} == dict(entries)
