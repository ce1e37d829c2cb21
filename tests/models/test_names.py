import asyncio
import subprocess
import sys

import pytest

from ipyrlm.core.errors import ModelError, UsageError
from ipyrlm.core.progress import Silent
from ipyrlm.models import DEFAULT_MODEL, is_default_endpoint, key_variable, open_model


@pytest.mark.parametrize(
    ("name", "options", "fix"),
    [
        ("gpt", {}, "provider/model"),
        ("openai/", {}, "provider/model"),
        ("llamacpp/m", {}, "IPYRLM_BASE_URL"),
        ("vllm/m", {"base_url": "localhost:8000"}, "http://"),
        ("vllm/m", {"base_url": "http://localhost:secret"}, "port"),
        ("vllm/m", {"base_url": "http://me:secret@localhost"}, "%rlm key"),
        ("openai/m", {"key": "“secret”"}, "Copy it again"),
        ("openai/m", {"window": 0}, "positive"),
        ("scripted/script.py", {}, "FUNCTION"),
        ("local/someone/else", {}, "PATH.gguf"),
        (f"{DEFAULT_MODEL}:Q1", {}, "Q8_0"),
        (DEFAULT_MODEL, {"base_url": "http://localhost"}, "Unset"),
    ],
)
def test_a_mistake_is_told_with_its_fix_and_no_secret(name, options, fix):
    with pytest.raises(UsageError, match=fix) as caught:
        open_model(name, **options)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "own"),
    [
        (None, True),
        ("https://api.deepseek.com/v1/", True),
        ("http://api.deepseek.com", False),
        ("https://api.deepseek.com.example", False),
    ],
)
def test_only_the_providers_own_origin_is_its_default(url, own):
    assert is_default_endpoint("deepseek/m", url) is own


def test_a_missing_key_fails_before_any_request():
    assert (key_variable("deepseek/m"), key_variable(DEFAULT_MODEL)) == ("DEEPSEEK_API_KEY", None)
    with pytest.raises(ModelError, match=r"DEEPSEEK_API_KEY.*%rlm key"):
        asyncio.run(open_model("deepseek/m").prepare(Silent()))


def test_opening_imports_nothing_heavy():
    code = (
        "import sys; from ipyrlm.models import *; open_model(DEFAULT_MODEL); open_model('openai/m')"
        "; print(*{'httpx', 'pydantic', 'numpy', 'xllamacpp'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
