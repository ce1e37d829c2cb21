import pytest

from driving import by_question, cell, kernel, pointed_at, wait_until
from ipyrlm import sandbox
from ipyrlm.models.local.weights import models_folder
from labelling_model import LABELS, QUESTION, distinct, knowing, truth
from loopback import Loopback, Send

ASKED = f"{QUESTION!r}, {LABELS!r}"
SETTINGS = {"IPYRLM_MODELS": str(models_folder()), "IPYRLM_CONCURRENCY": "1"}

pytestmark = pytest.mark.skipif(bool(sandbox.unavailable()), reason="needs confinement")


def with_agents(labeller=None, **scripts):
    agents, labeller = by_question(**scripts), labeller or knowing(truth)
    return lambda call: (agents if call.messages[0][0] == "system" else labeller)(call)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meaning")
    lines = (f"2026-03-01 10:00:00,000 INFO shop: {text}\n" for text in distinct(300))
    (folder / "shop.log").write_text("".join(lines))
    with (
        Loopback() as server,
        kernel(folder, "rlm-confined", **pointed_at(server), **SETTINGS) as driver,
    ):
        driver.ok("log = rlm_open('shop.log')")
        yield driver, server


def test_an_interrupt_loses_nothing_that_was_paid_for(session):
    driver, server = session
    server.respond = lambda c: knowing(truth)(c) if len(server.calls) == 1 else Send(delay=60)
    code = f"rows = log.label('Is it an emergency?', {LABELS})"
    request = driver.start(code)
    wait_until(lambda: len(server.calls) == 2)
    driver.manager.interrupt_kernel()
    assert driver.finish(request).reply["ename"] == "KeyboardInterrupt"
    server.respond = knowing(truth)
    assert driver.ok(code).notices[0].startswith("Labelling 300 texts: 2 calls")
    assert (len(server.calls), driver.value("rows['label'].null_count()")) == (4, 0)


def test_a_child_labels_and_cites_and_its_gaps_reach_the_answer(session):
    driver, server = session
    bad = f"bad = context.label({ASKED}).filter(label='bad')\n"
    bad += "FINAL(len(bad), claims=claim('Bad.', bad))"
    server.respond = with_agents(
        knowing(lambda text: None if "gggh" in text else truth(text)),
        Go=[cell("FINAL(sub_RLM('Label them.', log[:8]).value)")] * 2,
        Label=[cell(bad)] * 2,
    )
    answer = driver.ok("%%rlm\nGo").answer
    assert (answer["value"], answer["status"]) == (2, "partial")
    assert "No label for 1 of 8 texts" in answer["unresolved"][0]
    cited = answer["claims"][-1]["evidence"]
    assert [(each["start_line"], each["reference_ok"]) for each in cited] == [(1, True), (5, True)]


def test_a_later_error_in_the_cell_does_not_hide_the_gaps(session):
    driver, server = session
    server.respond = with_agents(
        knowing(lambda text: None if "gggh" in text else truth(text)),
        Count=[cell(f"rows = log[:9].label({ASKED}); 1 / 0"), *[cell("FINAL(len(rows))")] * 2],
    )
    answer = driver.ok("%%rlm\nCount").answer
    assert (answer["value"], answer["status"]) == (9, "partial")


@pytest.mark.real_model
def test_an_answer_that_rests_on_a_childs_estimate_says_so(session):
    driver, server = session
    server.respond = with_agents(
        Share=[cell("FINAL(sub_RLM('Estimate it.', log).value)")],
        Estimate=[cell(f"FINAL(context.estimate({ASKED}, sample=80)['count'].min())")],
    )
    ran = driver.ok("%%rlm\nShare")
    assert ran.answer["value"] == pytest.approx(75, abs=15)
    assert "300 records come from a sample of 80" in ran.answer["text"]
    driver.ok(f"counts = log.estimate({ASKED}, sample=70)")
    server.respond = with_agents(Again=[cell("FINAL(counts['count'].min())")])
    assert "from a sample of 70" in driver.ok("%%rlm\nAgain").answer["text"]
