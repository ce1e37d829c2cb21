import pytest

from ipyrlm.sources import open_source
from labelling_model import knowing, truth
from loopback import Loopback


@pytest.fixture
def server():
    with Loopback(knowing(truth)) as server:
        yield server


@pytest.fixture
def log_of(tmp_path):
    def log_of(messages, harness):
        lines = (f"2026-03-01 10:00:00,000 INFO shop: {message}\n" for message in messages)
        (tmp_path / "app.log").write_text("".join(lines))
        return open_source(tmp_path / "app.log", harness.services)

    return log_of
