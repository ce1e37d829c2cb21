"""The run panel under a tree of 500 agents, and the pager on a log of 1 GiB, in Chromium.

It borrows the browser tests' Jupyter server and scripted model, and so runs itself under pytest.
"""

import statistics
import sys
from collections import Counter

import pytest
from playwright.sync_api import expect

from benchmarks.log_data import generate
from driving import by_question, cell

CHILDREN = 500
GIB = 2**30
WATCH = """(window.watched = {messages: [], tasks: [0]},
  panel.sessionContext.iopubMessage.connect(() => watched.messages.push(Date.now())),
  new PerformanceObserver(list => watched.tasks.push(...list.getEntries().map(e => e.duration)))
    .observe({type: 'longtask'}))"""
# Milliseconds from a click to the frame after the view has changed.
CLICK = """button => new Promise(done => {
  const started = performance.now();
  const finish = () => requestAnimationFrame(() => done(performance.now() - started));
  new MutationObserver(finish).observe(
    button.closest('.rlm').querySelector('.rlm-page'), {characterData: true, subtree: true});
  button.click();
})"""


def check(what, measured, limit):
    print(f"\n{what:<58}{measured:>8,.0f}   (limit {limit:,})", end="")
    return measured <= limit


def test_a_tree_of_500_agents(open_notebook, model, jupyter):
    spawn = f"found = sub_RLM_batched('Read it.', [f'text {{n}}' for n in range({CHILDREN})])"
    model.respond = by_question(
        Go=[cell(f"{spawn}\nFINAL(sum(map(bool, found)))")], Read=[cell("FINAL(len(context))")]
    )
    nb = open_notebook("%%rlm --max-calls 2000 --token-budget 50000000 --max-cost 9\nGo")
    nb.js(WATCH)
    nb.run(0, wait=False)
    panel = nb.cell(0).locator(".rlm")
    panel.get_by_role("button", name="more task").dispatch_event("click")  # Draw every row.
    expect(panel.get_by_role("status")).to_have_text("Complete", timeout=200_000)
    expect(panel.locator(".rlm-tree .rlm-dot.is-complete")).to_have_count(CHILDREN + 1)
    expect(panel.locator(".rlm-meters")).to_contain_text(f"Calls {len(model.calls)} of")
    assert "rate exceeded" not in (jupyter.folder / "server.log").read_text()
    watched = nb.js("window.watched")
    busiest = max(Counter(time // 1000 for time in watched["messages"]).values())
    saved = sum(len(str(output)) for output in nb.save().cells[0].outputs)
    results = [
        check("IOPub messages in the busiest second", busiest, 100),
        check("Longest that the page was blocked, ms", max(watched["tasks"]), 500),
        check("The saved panel, kB", saved / 1e3, 200),
    ]
    assert all(results)


def test_a_page_of_a_gibibyte(open_notebook, jupyter):
    path = jupyter.root / "huge.log"
    generate(path, GIB)
    try:
        nb = open_notebook("log = rlm_open('huge.log')", "%rlm show log", "log.grep('WARN')")
        nb.run_all()
        results = []
        for index, name in ((1, "the log"), (2, "a view of it")):
            times = [
                nb.cell(index).get_by_label(f"{label} page").evaluate(CLICK)
                for label in ("Next", "Last", "Previous", "First") * 5
            ]
            results.append(check(f"A page of {name}, median ms", statistics.median(times), 200))
            results.append(check("  the slowest of 20", max(times), 200))
        assert all(results)
    finally:
        path.unlink()


if __name__ == "__main__":
    options = ["-qs", "--tb=short", "--timeout=600", "-p", "browser.conftest", *sys.argv[1:]]
    sys.exit(pytest.main([__file__, *options]))
