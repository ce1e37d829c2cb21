import shutil
from pathlib import Path

import pytest

from ipyrlm.core.errors import UsageError
from ipyrlm.core.settings import Settings
from ipyrlm.store.settings_layers import resolve, trust, user_file

SAMPLES = Path(__file__).parent.parent / "samples"


def write_user_file(text):
    user_file().parent.mkdir(parents=True, exist_ok=True)
    user_file().write_text(text)


def test_each_layer_overrides_the_one_before_and_is_named(tmp_path):
    write_user_file("max_calls = 9\ndepth = 3\ntimeout = 9\nmax_cost = 9")
    (tmp_path / "ipyrlm.toml").write_text("depth = 2\ntimeout = 8\nmax_cost = 8")
    (tmp_path / "below").mkdir()
    environment = {"IPYRLM_TIMEOUT": "7", "IPYRLM_MAX_COST": "7"}
    resolved = resolve(tmp_path / "below", environment, ("an option", {"max_cost": "6"}))
    assert resolved.settings == Settings(max_calls=9, depth=2, timeout=7, max_cost=6)
    assert resolved.origins == {
        "max_calls": str(user_file()),
        "depth": str(tmp_path / "ipyrlm.toml"),
        "timeout": "IPYRLM_TIMEOUT",
        "max_cost": "an option",
    }


def test_naming_a_model_with_no_server_leaves_an_earlier_server_behind(tmp_path):
    server = {"IPYRLM_BASE_URL": "http://127.0.0.1:1", "IPYRLM_WINDOW": "9", "IPYRLM_DEPTH": "2"}
    for name in ("local/m.gguf", "scripted/m.py:reply"):
        resolved = resolve(tmp_path, server, ("an option", {"model": name}))
        assert resolved.settings == Settings(model=name, depth=2)
        assert set(resolved.origins) == {"model", "depth"}
    # Given together, they are a mistake that the user must hear of.
    assert resolve(tmp_path, server | {"IPYRLM_MODEL": "local/m.gguf"}).settings.base_url
    assert resolve(tmp_path, server, ("an option", {"model": "vllm/m"})).settings.window == 9


@pytest.mark.parametrize(
    "line",
    [
        'base_url = "http://127.0.0.1:1"',
        'model = "scripted/theirs.py:run"',
        "send_key_to_base_url = true",
        'approve = "auto"',
        "max_cost = 100",
        "lifetime_cost = 100",
        "depth = 3",
        "price_input = 0",
        'grants = ["/"]',
        'recording = "theirs.jsonl"',
    ],
)
def test_a_project_cannot_loosen_until_it_is_trusted(tmp_path, line):
    project = tmp_path / "ipyrlm.toml"
    project.write_text(f"{line}\nmax_calls = 5")
    untrusted = resolve(tmp_path, {})
    assert untrusted.settings == Settings(max_calls=5)
    assert line.split()[0] in untrusted.warnings[0]

    trust(project, project.read_bytes())
    assert resolve(tmp_path, {}).settings != Settings(max_calls=5)
    project.write_text(f"{line}\nmax_calls = 5\n# changed")
    assert resolve(tmp_path, {}).settings == Settings(max_calls=5)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "ipyrlm.toml").write_bytes(b"\xef\xbb\xbfdepth = 0\r\nmax_calls = 5\r\n")
    assert resolve(tmp_path, {}).settings == Settings(depth=0, max_calls=5)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"depth = ", "not valid TOML"),
        ("depth = 0".encode("utf-16"), "not UTF-8"),
        (b"dept = 1", "Did you mean depth"),
        (b"max_cost = nan", "max_cost cannot be"),
        (b"version = 2", "newer ipyrlm"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, message):
    (tmp_path / "ipyrlm.toml").write_bytes(content)
    with pytest.raises(UsageError, match=message) as raised:
        resolve(tmp_path, {})
    assert "ipyrlm.toml" in str(raised.value)


def test_a_version_1_file_opens(tmp_path):
    user_file().parent.mkdir(parents=True)
    shutil.copy(SAMPLES / "settings-v1.toml", user_file())
    settings = resolve(tmp_path, {}).settings
    assert (settings.model, settings.max_cost) == ("deepseek/deepseek-flash", 0.25)


def test_a_version_in_quotes_is_that_version(tmp_path):
    (tmp_path / "ipyrlm.toml").write_text('version = "1"\nmax_calls = "7"')
    assert resolve(tmp_path, {}).settings.max_calls == 7


def test_a_count_may_be_written_as_the_messages_write_it(tmp_path):
    assert resolve(tmp_path, {"IPYRLM_TOKEN_BUDGET": "20,000"}).settings.token_budget == 20_000
    with pytest.raises(UsageError, match="Expected a number"):
        resolve(tmp_path, {"IPYRLM_MAX_COST": "1,500"})


def test_a_login_in_the_base_url_is_not_shown(tmp_path):
    table = resolve(tmp_path, {"IPYRLM_BASE_URL": "http://me:hunter2@host/v1?key=hunter2"}).table()
    assert "http://…@host/v1?…" in table
