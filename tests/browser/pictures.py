"""Take the pictures in docs/images again: `make pictures`.

run.png runs a real model. first.png and topics.png replay its replies from the lessons' recordings.
Any other model here is scripted.
"""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest
from PIL import Image
from playwright.sync_api import expect

from driving import by_question, cell
from labelling_model import knowing

ROOT = Path(__file__).parents[2]
OPEN = 'log = rlm_open("sample.log")'
MODELS = json.dumps(str(platformdirs.user_cache_path("ipyrlm") / "models"))
SILENTLY = "panel.sessionContext.session.kernel.requestExecute({code: arg, silent: true}).done"
SCRIPTED = {"IPYRLM_MODEL": "openai/a-scripted-model", "IPYRLM_WINDOW": "128000"} | {
    f"IPYRLM_PRICE_{tokens}": "0.3" for tokens in ("INPUT", "CACHED", "OUTPUT")
}
DELEGATE = """parts = [log.grep("payments"), log.grep("deploy|database")]
found = sub_RLM_batched("What went wrong here, and when?", parts)"""
CONCLUDE = """FINAL("A deploy cut the **database pool** from 50 to 5.", claims=[
    claim("A deploy cut the pool.", log.grep("pool size", around=1)),
    claim("Payments then timed out waiting for a connection.", log.grep("Timed out")),
], unresolved=["Who made the change?"])"""


@pytest.fixture(scope="session")
def pixel_ratio():
    return 2


@pytest.fixture
def opened(open_notebook, jupyter):
    sample = [sys.executable, ROOT / "notebooks" / "sample_log.py", jupyter.root / "sample.log"]
    subprocess.run(sample, check=True)

    def open_(*cells):
        nb = open_notebook(OPEN, *cells)
        nb.page.set_viewport_size({"width": 1080, "height": 2600})
        return nb

    return open_


def save(nb, name, first, last=None):
    """The page from the top of one element to the bottom of another."""
    nb.page.mouse.move(0, 0)
    nb.page.add_style_tag(content=".jp-cell-toolbar { display: none !important }")
    top, bottom = first.bounding_box(), (last or first).bounding_box()
    area = top | {"height": bottom["y"] + bottom["height"] - top["y"]}
    picture = Image.open(io.BytesIO(nb.page.screenshot(clip=area))).convert("RGB")
    small = picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(ROOT / "docs" / "images" / f"{name}.png", optimize=True)


def test_a_real_run(opened):
    nb = opened(
        "import sample_inbox\nsample_inbox.write('inbox.csv')",
        "del log\ninbox = rlm_open('inbox.csv', kind='table')",
        "%%rlm\nEach message is about delivery, payment, a faulty product or signing in.\n"
        "How many are about each?",
    )
    with_samples(nb)
    with_the_embedded_model(nb, {"IPYRLM_MODELS": json.loads(MODELS)})
    nb.run_all()
    answer = nb.cell(len(nb.cells()) - 1)
    expect(answer).to_contain_text("local/")
    answer.locator("summary", has_text="signing in").click()
    save(nb, "run", nb.cell(3), answer)


def test_the_views(opened, model):
    model.respond = by_question(
        Why=[
            cell('log.grep("ERROR").frame().write_csv("errors.csv")', "Keep the errors."),
            cell(DELEGATE, "Have a child read each side."),
            cell(CONCLUDE, "Answer."),
        ],
        What=[
            cell('context.count("ERROR|WARN")', "Count the trouble."),
            cell("FINAL('Timeouts')", "Report."),
        ],
    )
    nb = opened("%%rlm\nWhy did payments fail?", 'log.grep("ERROR|WARN")')
    nb.js(SILENTLY, f"__import__('os').environ.update({SCRIPTED})")
    nb.theme("Dark")
    nb.run_all(wait=False)
    panel, step = nb.cell(1).locator(".rlm"), nb.cell(2)
    expect(step).to_contain_text("Run step 1?")
    save(nb, "approve", step)
    nb.theme("Light")
    step.get_by_role("button", name="Decline").click()
    pager = nb.cell(6).locator(".rlm")
    pager.get_by_label("Search").fill("pool exhausted")
    nb.page.keyboard.press("Enter")
    expect(pager.locator("mark").first).to_be_visible()
    save(nb, "pager", pager)
    nb.cell(5).locator("summary").first.click()
    save(nb, "answer", nb.cell(5).locator(".jp-MarkdownOutput"))
    nb.js("panel.content.scrollToItem(0)")
    save(nb, "card", nb.cell(0).locator(".rlm"))
    panel.locator("summary[data-value='0.1']").click()
    expect(panel).to_contain_text("Count the trouble.")
    save(nb, "panel", panel)
    panel.locator("summary[data-value='0.1 step 2']").click()
    panel.locator(".rlm-reply").scroll_into_view_if_needed()
    save(nb, "saw", panel.locator(".rlm-saw"))


def test_the_results(opened):
    nb = opened("counts = log.timeline()", 'log.grep("ERROR|WARN").records().templates()')
    nb.run_all()
    table, mouse = nb.cell(2).locator(".rlm"), nb.page.mouse
    table.get_by_label("Open row").last.click()
    expect(table.locator(".rlm-page")).to_be_visible()
    save(nb, "table", table)
    nb.theme("Dark")
    chart = nb.cell(1).locator("[data-drag]").bounding_box()
    mouse.move(chart["x"] + 0.5 * chart["width"], chart["y"] + 20)
    mouse.down()
    mouse.move(chart["x"] + 0.7 * chart["width"], chart["y"] + 20)
    mouse.up()
    expect(nb.cell(2)).to_contain_text("between")
    save(nb, "timeline", nb.cell(1), nb.cell(2))


def test_an_estimate(opened, model):
    kinds = {"ERROR": "fault", "WARN": "slow"}
    model.respond = knowing(lambda text: kinds.get(text.split()[2], "routine"))
    nb = opened('log.estimate("What kind of event?", ["routine", "slow", "fault"], column="text")')
    nb.js(SILENTLY, f"__import__('os').environ.update({SCRIPTED}, IPYRLM_MODELS={MODELS})")
    nb.run_all()
    review = nb.cell(1).locator(".rlm", has=nb.page.locator(".rlm-counts"))
    review.get_by_role("combobox").nth(3).select_option(label="fault")
    expect(review.get_by_role("status")).to_contain_text("1 correction")
    save(nb, "estimate", review)


def with_samples(nb):
    nb.js(SILENTLY, f"__import__('sys').path.append({json.dumps(str(ROOT / 'notebooks'))})")


def with_the_embedded_model(nb, settings):
    unscripted = "[os.environ.pop(f'IPYRLM_{name}') for name in ('MODEL', 'BASE_URL', 'OFF')]"
    nb.js(SILENTLY, f"import os; os.environ.update({settings}); {unscripted}; del os")


def replaying(nb, lesson):
    """A reply that is not recorded fails, since no model is there and none can be downloaded."""
    recording = shutil.copy(ROOT / "notebooks" / "recordings" / lesson, nb.jupyter.root)
    settings = {"IPYRLM_RECORDING": recording, "HF_HUB_OFFLINE": "1"} | {
        name: str(nb.jupyter.folder / "no-models") for name in ("IPYRLM_MODELS", "HF_HUB_CACHE")
    }
    with_the_embedded_model(nb, settings)


def test_a_first_question(opened):
    nb = opened("%%rlm\nHow many receipts were not delivered?")
    replaying(nb, "lesson-1.jsonl")
    nb.run_all()
    expect(nb.cell(3)).to_contain_text("56 records")
    save(nb, "first", nb.cell(1), nb.cell(3))


def test_the_topics(opened):
    nb = opened(
        "import sample_inbox\nsample_inbox.write('inbox.csv')",
        "inbox = rlm_open('inbox.csv', kind='table')",
        "topics = sample_inbox.TOPICS",
        "inbox.estimate('What is this about?', topics, sample=80)",
    )
    with_samples(nb)
    replaying(nb, "lesson-3.jsonl")
    nb.run_all()
    review = nb.cell(4).locator(".rlm", has=nb.page.locator(".rlm-counts"))
    for row, label in enumerate(["payment", "a faulty product", "payment"]):
        review.get_by_role("combobox").nth(row).select_option(label=label)
    expect(review.get_by_role("status")).to_contain_text("3 corrections")
    save(nb, "topics", review)


def test_an_incident(opened):
    nb = opened(
        "log.changes()",
        "import sample_shop\nsample_shop.write('sample-shop')",
        'repo = rlm_open("sample-shop", rev="v1.5")',
        """found = repo.locate(log.where("level = 'ERROR'"))\n"""
        'found.select("template", "count", "file", "line", "certain")',
        'repo.callers("connect", depth=2)',
    )
    with_samples(nb)
    nb.run_all()
    for name, index in (("changes", 1), ("callers", 5)):
        table = nb.cell(index).locator(".rlm")
        table.get_by_label("Open row").first.click()
        expect(table.locator(".rlm-page")).to_be_visible()
        save(nb, name, table)
    save(nb, "repository", nb.cell(3).locator(".rlm"))
    save(nb, "locate", nb.cell(4).locator(".rlm"))


def test_a_limit(opened, model):
    model.respond = by_question(
        Why=[
            cell('log.count("ERROR")', "Count the errors."),
            cell('log.count("Timed out")', "Count the timeouts."),
            "141 of the 239 errors are timeouts. I have not found their cause.",
        ]
    )
    nb = opened("%%rlm --max-calls 3\nWhy did payments fail?")
    nb.js(SILENTLY, f"__import__('os').environ.update({SCRIPTED})")
    nb.run_all()
    answer = nb.cell(len(nb.cells()) - 1)
    expect(answer).to_contain_text("Reached the limit")
    save(nb, "limit", nb.cell(1), answer)
