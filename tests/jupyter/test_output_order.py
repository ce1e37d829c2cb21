"""A terminal prints messages as they come, so a batched update must not be overtaken."""

from types import SimpleNamespace

import pytest

from ipyrlm.headless.run_record import RunRecord
from ipyrlm.jupyter.interaction import cell_view


@pytest.fixture
def view(monkeypatch):
    """A cell's view as `ipyrlm ask` prints it. Its timer does not fire within a test."""
    monkeypatch.setattr(cell_view, "_SECONDS_BETWEEN_UPDATES", 3600)
    record = RunRecord(verbose=False)
    kernel = SimpleNamespace(
        shell=SimpleNamespace(execution_count=1),
        iopub_socket=None,
        session=SimpleNamespace(
            send=lambda socket, kind, content, parent: record.show({"content": content})
        ),
    )
    view = cell_view.CellView(kernel, {"header": {"msg_id": "1"}, "content": {}}, is_question=True)
    yield view
    view.close()


def test_a_bar_ends_before_the_notice_or_the_bar_that_follows_it(view, capsys):
    view.progress("Downloading", 0, 4)
    view.progress("Downloading", 4, 4)
    view.say("Converting, once.")
    view.progress("Converting", 0, 4)
    view.progress("Converting", 4, 4)
    view.progress("Embedding", 1, 4)
    assert list(filter(None, capsys.readouterr().err.splitlines())) == [
        "Downloading: 0%",
        "Downloading: 100%",
        "Converting, once.",
        "Converting: 0%",
        "Converting: 100%",
        "Embedding: 25%",
    ]


def test_updates_with_nothing_new_between_them_are_sent_as_one(view, capsys):
    for done in range(5):
        view.progress("Downloading", done, 4)
    view.close()
    assert capsys.readouterr().err.splitlines() == ["Downloading: 0%", "Downloading: 100%"]
