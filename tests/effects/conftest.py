import pytest

import driving
from ipyrlm.store import settings_layers
from loopback import Loopback


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    with Loopback() as server, driving.kernel(folder, **driving.pointed_at(server)) as driver:
        driver.server = server
        yield driver


@pytest.fixture
def nb(shared, tmp_path):
    """A kernel in an empty folder."""
    shared.ok(f"%reset -f\n%rlm reset\n%cd -q {tmp_path}")
    shared.server.calls.clear()

    def ask(options, *cells, **more):
        shared.server.respond = driving.in_turn(*map(driving.cell, (*cells, "FINAL('done')")))
        # Every script answers the same question, so a recorded reply would be another script's.
        return shared.ok(f"%%rlm --fresh {options}\nGo", **more)

    def configure(text):
        (tmp_path / settings_layers.PROJECT_FILE).write_text(text)
        shared.ok("%rlm trust", typed=["y"])

    shared.ask, shared.configure = ask, configure
    shared.heard = lambda: [call.prompt for call in shared.server.calls[1:]]
    return shared
