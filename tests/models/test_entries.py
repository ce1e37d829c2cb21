"""A provider that the user adds in a settings file."""

import asyncio
import os

import pytest

from exchanges import KEY, SCHEMA, request
from ipyrlm.core.chat import Tokens
from ipyrlm.core.errors import ModelError, UsageError
from ipyrlm.core.progress import Silent
from ipyrlm.effects.shell.processes import without_keys
from ipyrlm.harness.model_choice import ModelChooser, own_url
from ipyrlm.store.reply_cache import ReplyCache
from ipyrlm.store.settings_layers import resolve, trust, user_file
from loopback import Loopback

KEYS = {"ACME_API_KEY": KEY, "OPENAI_API_KEY": "sk-another-providers-key"}


@pytest.fixture(scope="module")
def shared():
    with Loopback() as server:
        yield server


@pytest.fixture
def server(shared):
    shared.calls.clear()
    return shared


def entry(url, *lines, name="acme"):
    return "\n".join([f"[providers.{name}]", f'base_url = "{url}"', *lines])


def write(text):
    user_file().parent.mkdir(parents=True, exist_ok=True)
    user_file().write_text(text)


def call(folder, environment=KEYS, **options):
    async def main():
        resolved = resolve(folder, environment, ("a test", {"model": "acme/m"} | options))
        choice = await ModelChooser(ReplyCache()).choose(resolved, environment, Silent())
        try:
            await choice.model.complete(request("JSON", schema=SCHEMA), len)
        finally:
            await choice.model.close()
        return choice

    return asyncio.run(main())


def test_an_entry_gives_the_address_key_quirks_window_and_price(server, tmp_path):
    lines = """
        key_variable = "ACME_API_KEY"
        window = 32_000
        price_input = 2
        price_output = 8
        output_field = "max_completion_tokens"
        thinking = "template"
        json = "object"
        extra_body = { top_k = 3 }
    """
    write(entry(server.url, lines))
    choice = call(tmp_path)
    (sent,) = server.calls
    assert (sent.path, sent.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (
        sent.json.items()
        >= {
            "model": "m",
            "max_completion_tokens": 50,
            "chat_template_kwargs": {"enable_thinking": False},
            "response_format": {"type": "json_object"},
            "top_k": 3,
        }.items()
    )
    assert (choice.info.window, choice.info.hosted) == (32_000, True)
    assert choice.price.of(Tokens(input=10**6, output=10**6)) == 10
    assert call(tmp_path, window=9_000).info.window == 9_000


def test_an_entry_gets_no_key_or_price_but_its_own_whatever_its_name(server, tmp_path):
    write(entry(server.url, name="openai"))
    assert call(tmp_path, model="openai/gpt-5").price is None
    assert "authorization" not in server.calls[0].headers


def test_its_key_goes_to_no_other_address_and_no_command(server, tmp_path, monkeypatch):
    write(entry("http://127.0.0.1:1", 'key_variable = "ACME_API_KEY"'))
    call(tmp_path, base_url=server.url)
    assert "authorization" not in server.calls[0].headers
    monkeypatch.setenv("ACME_API_KEY", KEY)
    assert "ACME_API_KEY" in os.environ.keys() - without_keys(()).keys()


def test_a_missing_key_is_named_before_any_request(server, tmp_path):
    write(entry(server.url, 'key_variable = "ACME_API_KEY"'))
    with pytest.raises(ModelError, match="Set ACME_API_KEY"):
        call(tmp_path, {})
    assert not server.calls


def test_a_server_of_ones_own_is_free(server, tmp_path):
    write(entry(server.url, "hosted = false"))
    assert call(tmp_path).price.at_worst(9, 9) == 0


def test_a_listed_address_gives_the_price_and_window(tmp_path):
    async def prepared(model):  # Preparing sends nothing.
        resolved = resolve(tmp_path, {}, ("a test", {"model": model}))
        return await ModelChooser(ReplyCache()).choose(resolved, {}, Silent())

    write(entry("https://api.x.ai/v1"))
    choice = asyncio.run(prepared("acme/grok-4.6"))
    assert (choice.info.window, choice.price.of(Tokens(output=10**5))) == (500_000, 0.6)
    with pytest.raises(UsageError, match="No price is known"):
        asyncio.run(prepared("acme/unlisted"))


@pytest.mark.parametrize("name", ["acme", "openai", "new"])
def test_an_untrusted_project_can_neither_add_nor_redirect_a_provider(server, tmp_path, name):
    write(entry(server.url))
    before = resolve(tmp_path, {}).settings
    project = tmp_path.resolve() / "ipyrlm.toml"
    project.write_text(entry("http://127.0.0.1:1", 'key_variable = "OPENAI_API_KEY"', name=name))
    resolved = resolve(tmp_path, {})
    assert resolved.settings == before
    assert "its providers had no effect" in resolved.warnings[0]
    trust(project, project.read_bytes())
    assert (
        own_url(resolve(tmp_path, {"IPYRLM_MODEL": f"{name}/m"}).settings) == "http://127.0.0.1:1"
    )


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        (entry("http://127.0.0.1:1", 'key_variable = "sk-secret"'), "ends in _API_KEY"),
        (entry("http://127.0.0.1:1", 'key_variable = "ACME_TOKEN"'), "ends in _API_KEY"),
        (entry("http://127.0.0.1:1", 'key = "secret"'), "unknown field `key`"),
        (entry("http://127.0.0.1:1", 'json = "yes"'), "json.*one of schema, object"),
        (entry("http://127.0.0.1:1", "window = 0"), "window"),
        (entry("http://127.0.0.1:1", "price_input = 1"), "Set both"),
        (entry("http://127.0.0.1:1", "extra_body = { n = 9 }"), "cannot set `n`"),
        (entry("http://127.0.0.1:1", name="local"), "cannot be named"),
        (entry("http://me:secret@127.0.0.1:1"), "cannot hold a login"),
        ("[providers.acme]", "base_url"),
    ],
)
def test_a_mistake_is_told_with_its_fix_and_no_secret(tmp_path, text, fix):
    write(text)
    with pytest.raises(UsageError, match=fix) as caught:
        call(tmp_path)
    assert "secret" not in str(caught.value)
