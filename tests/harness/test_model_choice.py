import asyncio

import msgspec
import pytest

from ipyrlm import models
from ipyrlm.core.chat import ModelInfo
from ipyrlm.core.errors import ModelError, UsageError
from ipyrlm.core.events import Notice
from ipyrlm.harness.runs import LiveRun
from ipyrlm.harness.state import State
from ipyrlm.store.reply_cache import fingerprint


class Stub:
    """In place of any model: those under `local/` are small."""

    seconds, error = 0, None

    def __init__(self, name, **_):
        self.name = name

    async def prepare(self, reporter):
        await asyncio.sleep(self.seconds)
        if self.error:
            raise self.error
        local = self.name.startswith("local/")
        profile = "small" if local else "capable"
        return ModelInfo(name=self.name, window=8192, hosted=not local, profile=profile)


@pytest.fixture(autouse=True)
def stubs(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(models, "open_model", Stub)


async def profiles(root):
    return {role: model.info.profile for role, model in root.run.models.items()}


def run(work=profiles, **options):
    events = []
    result = asyncio.run(LiveRun(State(None), None, events.append).carry_out(options, work))
    return result, " ".join(event.text for event in events if isinstance(event, Notice))


def test_the_profile_is_inferred_unless_it_is_set(monkeypatch):
    found, said = run()
    assert found == {"root": "small"}
    assert "SmolLM3-3B is a small model that runs on this machine: check what it counted" in said
    monkeypatch.setenv("IPYRLM_PROFILE", "capable")
    assert run() == ({"root": "capable"}, "")


def test_the_profile_describes_only_the_root_model():
    found, said = run(
        model="deepseek/deepseek-flash", child_model="deepseek/deepseek-v4-pro", profile="small"
    )
    assert found == {"root": "small", "child": "capable"}
    assert "is a small model" in said
    assert "this machine" not in said


def test_a_wrong_profile_is_told_the_choices():
    with pytest.raises(UsageError, match="one of small, capable"):
        run(profile="tiny")


def test_a_set_profile_is_not_remembered_as_the_models_own(monkeypatch):
    run(profile="capable")
    monkeypatch.setattr(Stub, "error", ModelError("It is down."))
    assert run()[0] == {"root": "small"}


@pytest.mark.parametrize(("small", "profile"), [(True, "small"), (False, "capable")])
def test_a_model_that_was_stored_with_the_flag_keeps_its_profile(monkeypatch, small, profile):
    stored = {"name": "local/m.gguf", "window": 8192, "small": small}
    info = msgspec.convert(stored, ModelInfo)
    assert info == ModelInfo(name="local/m.gguf", window=8192, profile=profile)
    assert msgspec.json.decode(msgspec.json.encode(info), type=ModelInfo) == info

    State(None).replies.put(fingerprint("model", ("local/m.gguf", None), None), stored)
    monkeypatch.setattr(Stub, "error", ModelError("It is down."))
    assert run(model="local/m.gguf")[0] == {"root": profile}


def test_a_download_does_not_count_toward_the_deadline(monkeypatch):
    async def opens_another(root):
        return (await root.run.open_model("local/other.gguf")).info.name

    monkeypatch.setattr(Stub, "seconds", 1.2)
    assert run(opens_another, timeout="1")[0] == "local/other.gguf"
