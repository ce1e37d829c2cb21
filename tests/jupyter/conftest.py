import pytest

import driving
from loopback import Loopback, Usage


@pytest.fixture(scope="module")
def shared_server():
    with Loopback() as server:
        yield server


@pytest.fixture(scope="module")
def shared_kernel(tmp_path_factory, shared_server):
    folder = tmp_path_factory.mktemp("notebook")
    with driving.kernel(folder, **driving.pointed_at(shared_server)) as driver:
        driver.folder = folder
        yield driver


@pytest.fixture
def server(shared_server):
    shared_server.calls.clear()
    shared_server.billed, shared_server.peak = Usage(), 0
    return shared_server


@pytest.fixture
def nb(shared_kernel, server):
    """A kernel with `log` open, and no memory of other tests."""
    shared_kernel.ok("%reset -f\n%rlm reset\n%rlm clear\nlog = rlm_open('app.log')")
    return shared_kernel
