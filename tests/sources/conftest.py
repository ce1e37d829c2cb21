from datetime import datetime, timedelta

import pytest

from ipyrlm.core.progress import Silent
from ipyrlm.core.source import Services
from ipyrlm.sources import open_source, unpack
from ipyrlm.sources.logs.io import file, index


@pytest.fixture
def services():
    return Services(lambda request, returns: pytest.fail("a model was asked"), Silent())


@pytest.fixture
def shop():
    """120 records a minute apart from 09:00, every tenth an error with a two-line trace."""
    lines = []
    for n in range(120):
        time = datetime(2025, 3, 3, 9) + timedelta(minutes=n)
        if n % 10 == 9:
            lines.append(f"{time} ERROR shop.pay: charge {n} failed")
            lines += ["java.io.IOException: no route", "\tat shop.Pay.send(Pay.java:7)"]
        elif n < 60:
            lines.append(f"{time} INFO shop.web: served order {n} at the café")
        else:
            lines.append(f"{time} WARN shop.db: slow statement took {n} ms")
    return lines


@pytest.fixture
def write(tmp_path):
    def write(content, name="app.log"):
        if isinstance(content, list):
            content = "".join(f"{line}\n" for line in content)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def log_of(write, services):
    return lambda content, name="app.log", **options: open_source(
        write(content, name), services, **options
    )


@pytest.fixture
def log(log_of, shop):
    return log_of(shop)


@pytest.fixture
def hand_over(tmp_path_factory, services):
    return lambda source: unpack(source._pack_(tmp_path_factory.mktemp("parcel")), services)


@pytest.fixture
def tiny_blocks(monkeypatch):
    """So that a few lines cross many edges of pages and blocks."""
    monkeypatch.setattr(index, "PAGE_BYTES", 64)
    monkeypatch.setattr(file, "BLOCK_BYTES", 200)
