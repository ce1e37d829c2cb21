import os
import re
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

FOREIGN = re.compile(
    r"IPYRLM_(?!LOGHUB).*|(ANTHROPIC|AZURE|DEEPSEEK|GEMINI|GROQ|MISTRAL|OLLAMA|OPENAI|OPENROUTER|VLLM)_.*"
    r"|.*_API_KEY|HF_TOKEN|(HTTPS?|ALL)_PROXY",
    re.IGNORECASE,
)


def pytest_configure():
    # No test may find a real key, endpoint or setting, whatever the scope of its fixtures.
    for name in list(os.environ):
        if FOREIGN.fullmatch(name):
            del os.environ[name]


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("IPYRLM_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def loghub():
    folder = os.environ.get("IPYRLM_LOGHUB")
    if not folder:
        pytest.skip("IPYRLM_LOGHUB does not name a folder of Loghub samples")
    return Path(folder)
