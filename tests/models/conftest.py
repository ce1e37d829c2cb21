import os

import platformdirs
import pytest

# Read on import, before each test is given a cache folder of its own.
MODELS = os.environ.get("IPYRLM_MODELS") or platformdirs.user_cache_path("ipyrlm") / "models"


@pytest.fixture
def kept_models(monkeypatch):
    """Use the machine's models folder, so that a real model is fetched only once."""
    monkeypatch.setenv("IPYRLM_MODELS", str(MODELS))
