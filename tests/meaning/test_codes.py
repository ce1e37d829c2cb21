"""No verb takes a 500 for a 200 because their template is the same."""

import pytest

from choosing_model import choosing, listed_in
from in_process import Harness
from ipyrlm.sources.meaning import log_codes
from labelling_model import LABELS, QUESTION, items_in, knowing

FAILED = [300, 700]


@pytest.fixture(params=[20_000, 50], ids=["all", "a sample with no 500"])
def log(request, server, log_of, monkeypatch):
    monkeypatch.setattr(log_codes, "SAMPLE", request.param)
    statuses = [500 if line in FAILED else 200 for line in range(1, 1_001)]
    messages = [
        f"GET /cart answered {s} in {n} ms to 10.0.0.{n % 3}" for n, s in enumerate(statuses)
    ]
    return log_of(messages, Harness(server))


def test_label_tells_them_apart_and_nothing_more(server, log):
    server.respond = knowing(lambda text: "bad" if "answered 500" in text else "fine")
    assert log.label(QUESTION, LABELS).filter(label="bad")["line"].to_list() == FAILED
    assert len(items_in(server.calls[0])) == 2


def test_about_finds_them_by_a_condition_that_says_so(server, log):
    server.respond = choosing(lambda text: "answered 500" in text)
    found = log.about("the server broke")
    assert log.where(found.condition).frame()["line"].to_list() == FAILED
    assert found.condition.endswith("[1] = '500'")


def test_summarise_reads_one_of_each(server, log):
    server.respond = lambda call: '{"findings": [], "answer": "Seen."}'
    log.summarise("Did any fail?")
    assert [item["count"] for item in listed_in(server.calls[0])] == [998, 2]
