import signal

import pytest

from driving import LOG, pointed_at
from loopback import Loopback


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "app.log").write_text(LOG)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # `main` would change pytest's own.
    with Loopback() as server:
        for name, value in pointed_at(server).items():
            monkeypatch.setenv(name, value)
        yield server
