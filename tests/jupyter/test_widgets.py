import io
import json
import re
import threading
from base64 import b64decode
from html import unescape

import nbformat
import pytest
from PIL import Image

import driving
from driving import by_question, cell, in_turn, wait_until
from ipyrlm import sandbox
from ipyrlm.core.settings import Settings
from ipyrlm.core.source import Bucket, Card
from ipyrlm.jupyter.widgets.cards import Seen, card_html
from ipyrlm.sources.time_chart import LEVEL_COLOURS
from loopback import Send
from paging import Page, view_in, words

WIDGET = "application/vnd.jupyter.widget-view+json"
WRITE = cell("open('made', 'w').close()")
FAMILY = {
    "Go": [cell("FINAL(sub_RLM('Count them.', log.grep('ERROR')).value)")],
    "Count": [cell("n = len(context)\nn", "Measure it."), cell("FINAL(n)")],
}


def panels(ran):
    """The last form of each, which is what a notebook would be saved with."""
    last = {
        message["content"]["transient"]["display_id"]: message["content"]["data"]["text/html"]
        for message in ran.messages
        if ".rlm-meters" in message["content"].get("data", {}).get("text/html", "")
    }
    return list(last.values())


@pytest.fixture(scope="module")
def shared_page(shared_kernel):
    page = Page(shared_kernel)
    page.start("rlm_open('app.log').head(1)")
    page.finish()
    return page


@pytest.fixture
def page(shared_page, nb):
    return shared_page


@pytest.mark.slow
def test_a_person_in_the_models_seat_gets_no_box_to_steer_with(page):
    view = page.start("%%rlm --model human\nGo")
    page.driver.client.get_stdin_msg(timeout=60)
    page.act(view, "show")
    drawn = page.read("Stop")
    page.driver.client.input("FINAL(len(log))")
    page.finish()
    assert "Send" not in drawn


@pytest.mark.parametrize("name", ["rlm", "rlm-confined", "python3"])
def test_the_controls_work_while_a_cell_runs(page, server, tmp_path, name):
    if name == "rlm-confined" and sandbox.unavailable():
        pytest.skip(sandbox.unavailable())
    server.respond = in_turn(cell("1"), cell("2"), cell("kept = 3\nwhile True: pass"))
    with driving.kernel(tmp_path, name, **driving.pointed_at(server)) as kernel:
        kernel.ok("%load_ext ipyrlm")
        page = Page(kernel)
        view = page.start("%%rlm --approve manual\nGo")
        page.act(view, "show")
        page.read("Run step 1?")
        page.act(view, "steer", "Mind the cache.")
        page.read("next turn: Mind the cache.")
        page.act(view, page.reply_action(), "Decline")
        assert "Mind the cache" not in page.read("Run step 2?")
        assert "declined" in server.calls[1].prompt
        assert "The user says: Mind the cache." in server.calls[1].prompt
        page.act(view, page.reply_action(), "Approve the rest")
        page.until(lambda: len(page.ran.steps) == 3 and page.ran.steps[2]["execution_count"])
        page.act(view, "stop")
        assert page.finish().answer["stop_reason"] == "interrupted"
        assert [step["status"] for step in page.ran.steps[:2]] == ["not_run", "ok"]
        assert not kernel.client.stdin_channel.msg_ready()


def test_a_second_click_does_not_approve_the_next_step(page, nb, server):
    server.respond = in_turn(cell("1"), WRITE, cell("FINAL('ok')"))
    view = page.start("%%rlm --approve manual\nGo")
    page.act(view, "show")
    page.read("Run step 1?")
    page.act(view, first := page.reply_action(), "Approve")
    page.read("Run step 2?")
    page.act(view, first, "Approve")
    page.read("Run step 2?")
    nb.manager.interrupt_kernel()
    assert page.finish().steps[1]["status"] == "not_run"
    assert not (nb.folder / "made").exists()


def test_the_models_questions_take_a_button_or_the_users_words(page, server):
    asks = cell("ask_user('Which <day>?', ['Monday', 'Friday'])")
    server.respond = in_turn(asks, asks, cell("FINAL('ok')"))
    view = page.start("%%rlm\nGo")
    page.act(view, "show")
    assert "Waiting for you" in page.read("Which <day>? Monday Friday")
    page.act(view, first := page.reply_action(), "Friday")
    page.until(lambda: page.reply_action() not in (None, first))
    page.act(view, page.reply_action(), "Neither.")
    page.finish()
    assert "The user says: Friday" in server.calls[1].prompt
    assert "The user says: Neither." in server.calls[2].prompt


def test_a_front_end_that_shows_no_widget_is_asked_through_input(page, nb, server):
    server.respond = in_turn(cell("FINAL(len(log))"))
    ran = nb.ok("%%rlm --approve manual\nGo", cell_id="a", typed=["y"])
    assert len(ran.prompts) == 1
    assert ran.answer["value"] == 6


def test_what_the_model_saw_is_the_exact_request(page, server):
    server.respond = in_turn(cell("print('a  <b>')"), cell("FINAL('ok')"))
    view = page.start("%%rlm\nGo")
    page.finish()
    page.act(view, "open", "0 step 2")
    before = sum(len(text) for _, text in server.calls[0].messages)
    assert f"Cacheable prefix · {before:,} characters" in page.read("What the model saw")
    page.act(view, "open", "0 step 2 call 1")
    page.read("system")
    for key in re.findall(r'rlm-more" [^>]*value="(.*?)"', page.drawings[-1]["html"]):
        page.act(view, "open", key)
    page.until(
        lambda: page.drawings and "rlm-more" not in page.drawings[-1].get("html", "rlm-more")
    )
    shown = re.findall(r'">(\w+)</span><pre>\n(.*?)</pre>', page.drawings[-1]["html"], re.DOTALL)
    assert [(role, unescape(text)) for role, text in shown[:-1]] == server.calls[1].messages


def test_the_saved_panel_has_the_tree_and_no_widget(page, nb, server):
    server.respond = by_question(**FAMILY)
    ran = nb.ok("%%rlm\nGo", cell_id="a")
    (panel,) = panels(ran)
    for expected in (
        "Complete",
        "0.1 Count them. 3 lines of app.log:2-5 → 3 · 2 calls",
        "n = len(context)",
        "Answer 3",
    ):
        assert expected in words(panel)
    assert "Question: Count them." in words(panel)
    assert set(re.findall(r"· 1 (calls?) ·", words(panel))) == {"call"}
    assert "<button" not in panel
    assert ran.bundles(WIDGET) == []
    assert words(nb.ok("%rlm tree").bundles("text/html")[0]) == words(panel)


def test_a_front_end_with_isolated_outputs_gets_a_widget_until_the_run_ends(page, nb, server):
    server.respond = in_turn(cell("FINAL('ok')"))
    ran = nb.ok("%%rlm\nGo", cell_id="vscode-notebook-cell:a")
    forms = [m["content"]["data"] for m in ran.messages if "display_data" in m["msg_type"]]
    forms = [data for data in forms if ".rlm-meters" in data["text/html"]]
    assert WIDGET in forms[0]
    assert WIDGET not in forms[-1]
    assert "Complete" in words(forms[-1]["text/html"])


def test_a_saved_panel_does_not_hold_the_corpus(page, nb, server):
    nb.ok("text = ''.join(f'line {n} of the corpus\\n' for n in range(60_000))")
    code = "for n in range(20): llm_query_batched([text[n * 60_000 + i :][:9_000] for i in (0, 9)])"
    script = in_turn(cell(f"{code}\nFINAL('ok')"))
    server.respond = lambda call: script(call) if call.messages[0][0] == "system" else "ok"
    ran = nb.ok("%%rlm\nGo", cell_id="a")
    assert sum(call.prompt.count("of the corpus") for call in server.calls) > 10_000
    assert panels(ran)[0].count("of the corpus") < 300
    assert len(panels(ran)[0]) < 100_000


def run_in(nb, notebook):
    """Returns what its last cell did."""
    try:
        return [nb.ok(each.source) for each in notebook.cells if each.cell_type == "code"][-1]
    finally:
        nb.ok(f"%rlm config depth {Settings().depth}")


def test_a_child_opens_as_a_notebook_that_runs(page, nb, server):
    server.respond = by_question(**FAMILY)
    nb.ok("%%rlm\nGo")
    assert "Its children are 0.1" in nb.run("%rlm tree 0.7").error
    nb.ok("%rlm tree 0.1\n%rlm tree 0.1\n%reset -f")
    child = nbformat.read(nb.folder / "child-0.1-2.ipynb", as_version=4)
    nbformat.validate(child)
    assert run_in(nb, child).stdout == "3\n"


def test_a_repositorys_child_gets_its_own_lines_in_its_notebook(page, nb, server):
    (nb.folder / "shop").mkdir()
    (nb.folder / "shop" / "a.py").write_text("a = 1\nb = 2\nc = 1\n")
    delegate = cell("FINAL(sub_RLM('Count them.', repo.grep('= 1')).value)")
    server.respond = by_question(Go=[delegate], Count=FAMILY["Count"])
    nb.ok("repo = rlm_open('shop', kind='repo')")
    nb.ok("%%rlm\nGo")
    name = re.search(r"child-\S+ipynb", nb.ok("%rlm tree 0.1\n%reset -f").everything)[0]
    child = nbformat.read(nb.folder / name, as_version=4)
    assert run_in(nb, child).stdout == "2\n"


def test_a_cells_own_children_share_a_panel_and_its_queries_have_none(page, nb, server):
    server.respond = by_question(**FAMILY)
    assert panels(nb.ok("for word in 'abc': llm_query(word)")) == []
    (panel,) = panels(nb.ok("for n in (1, 2): sub_RLM(f'Count {n}', log); llm_query('a')"))
    assert re.findall(r"(0\.\d) (Count \d) →", words(panel)) == [
        ("0.1", "Count 1"),
        ("0.2", "Count 2"),
    ]
    assert words(panel).startswith("Complete")


def test_stop_ends_a_users_own_call(page, server):
    server.respond = lambda call: Send(delay=600)
    view = page.start("sub_RLM('Count them.', log)")
    page.act(view, "stop")
    assert page.finish().reply["ename"] == "KeyboardInterrupt"
    wait_until(lambda: server.active == 0)


def test_a_background_run_stays_with_its_panel_while_other_cells_run(page, nb, server):
    gate, script = threading.Event(), by_question(**FAMILY)
    server.respond = lambda call: gate.wait(30) and script(call)
    start = "t = __import__('threading').Thread(target=sub_RLM, args=['Count', log]); t.start()"
    view = page.start(start)
    asked_in = page.request
    page.finish()
    gate.set()
    page.start("t.join(); log.head(1)")
    page.until(lambda: any(words(panel).startswith("Complete") for panel in panels(page.ran)))
    (panel,) = panels(page.ran)
    assert view_in(panel) == view
    updates = [m for m in page.ran.messages if view in json.dumps(m["content"])]
    assert {message["parent_header"]["msg_id"] for message in updates} == {asked_in}
    page.finish()


def test_a_view_is_paged_and_searched_with_its_own_line_numbers(page, nb):
    (nb.folder / "long.log").write_text("".join(f"entry {n}.\n" for n in range(1, 2001)))
    view = page.start("rlm_open('long.log').grep('[02468][.]')")
    assert "entry 100." not in page.finish().everything
    page.act(view, "turn", "last")
    assert "2000entry 2000." in page.read("to 1,000 of 1,000")
    page.act(view, "go", "1,001")
    assert "1002entry 1002." in page.read("to 515 of")
    page.act(view, "search", "Y 12.")
    assert "12entry 12." in page.read("1 of 1 that match")
    page.act(view, "go", "soon")
    page.read("Type a line number")
    (nb.folder / "long.log").write_text("replaced\n")
    page.act(view, "search", "entry")
    page.read("long.log")
    assert "error" in page.drawings[-1]


@pytest.mark.slow
def test_a_result_stays_a_frame_and_shows_as_a_table(page, nb, server):
    view = page.start("found = log.grep('ERROR').templates()\nfound.head(1)")
    assert "┌" in page.finish().bundles("text/plain")[0]
    assert nb.value("type(found) is __import__('polars').DataFrame")
    page.act(view, "open", "0")
    page.read("The records of this template 2 lines")
    for made in ("found", "__import__('pandas').DataFrame(found.to_dict(as_series=False))"):
        (table,) = nb.ok(f"shown = {made}\n%rlm show shown").bundles("text/html")
        assert "2 rows 8 columns" in words(table)

    forged = "from IPython.display import HTML\nHTML('<img src=x class=\"dataframe\">')"
    server.respond = in_turn(cell("log.templates()"), cell(forged), cell("FINAL(1)"))
    steps = nb.ok("%%rlm --approve auto\nGo", cell_id="a").steps
    table, other = (step["outputs"][0]["data"]["text/html"] for step in steps[:2])
    page.act(view_in(table), "open", "0")
    page.read("The records of this template")
    assert "<img" not in other and "data-view" not in server.calls[-1].prompt


@pytest.mark.slow
def test_a_timeline_is_a_figure_for_pyplot_and_where_there_is_no_page(page, nb):
    def figure(code, **options):
        (shown,) = (m["content"] for m in nb.ok(code, **options).messages if "data" in m["content"])
        picture = Image.open(io.BytesIO(b64decode(shown["data"]["image/png"])))
        return picture.getpixel((0, 0))[3], shown["metadata"].get("needs_background")

    assert figure("counts = log.timeline()") == (0, None)
    code = "import matplotlib.pyplot as plt\nlog.timeline()\ntitle = plt.title('Mine')"
    assert figure(code, cell_id="a") == (255, None)


def test_all_of_a_handle_can_be_reached_and_none_of_it_is_saved_again(page, nb, server):
    server.respond = in_turn(cell("print('a' * 90_000 + 'NEEDLE'.lower() + 'z' * 9_000)\nFINAL(1)"))
    ran = nb.ok("%%rlm\nGo", cell_id="a")
    assert "needle" not in ran.everything
    pager = ran.steps[0]["outputs"][-1]["data"]["text/html"]
    page.act(view_in(pager), "unfold")
    page.act(view_in(pager), "search", "needle")
    assert "needlez" in page.read("that match")
    name = re.search(r"h_\w+", pager)[0]
    (listing,) = nb.ok("%rlm vars").bundles("text/plain")
    assert re.search(rf"^log +log +app.log .*^{name} +handle +99,006", listing, re.S | re.M)
    assert name in nb.ok(f"%rlm show {name}").bundles("text/html")[0]


def test_the_card_counts_what_the_model_has_seen(page, nb, server):
    def seen(ran):
        (card,) = [html for html in ran.bundles("text/html") if ".rlm-bars" in html]
        return int(re.search(r": ([\d,]+) characters", words(card))[1].replace(",", ""))

    before = seen(nb.ok("log = rlm_open('app.log')"))
    server.respond = in_turn(cell("print('x' * 700)"), cell("FINAL('ok')"))
    assert seen(nb.ok("%%rlm @log Go")) == before + 700


def test_a_repository_has_a_card_and_its_views_a_pager(page, nb):
    (nb.folder / "code" / "app").mkdir(parents=True)
    for name in "ab":
        (nb.folder / "code" / "app" / f"{name}.py").write_text(f"import os\n{name} = 1\n")
    (card,) = nb.ok("repo = rlm_open('code', kind='repo')").bundles("text/html")
    assert "Top languages, by files 2python Top folders, by files 2app/" in words(card)
    (pager,) = nb.ok("repo.grep('= 1')").bundles("text/html")
    assert "app/a.py 2a = 1 app/b.py 2b = 1" in words(pager)
    assert "read(path)" in nb.run("%rlm show repo").error


def test_a_tables_card_shows_its_first_rows(page, nb):
    nb.ok("__import__('polars').DataFrame({'a': ['<b>,', None]}).write_parquet('t.parquet')")
    (card,) = nb.ok("table = rlm_open('t.parquet')").bundles("text/html")
    assert re.findall("<td><code>(.*?)</code>", card) == ["&lt;b&gt;,", ""]


def test_a_sampled_timeline_does_not_show_its_gaps_as_silence():
    patches = [{"INFO": 3 * n + 3, "ERROR": n + 1} if n % 2 else {} for n in range(60)]
    buckets = [Bucket(f"2026-03-01T10:{n:02}:00", counts) for n, counts in enumerate(patches)]
    card = Card(kind="log", title="a.log", size_bytes=1, timeline=buckets, sampled=True)
    html = card_html(card, Seen())
    shares = [(LEVEL_COLOURS["ERROR"], "25"), (LEVEL_COLOURS["INFO"], "75")]
    assert re.findall(r"--tone:(#\w+);--size:(\d+)", html) == shares * 20
    assert "3 min a bar, as shares in a sample" in words(html)


def test_a_sample_with_one_level_or_none_has_no_bars():
    buckets = [Bucket(f"2026-03-01T10:0{n}:00", {"": n + 1}) for n in range(5)]
    card = Card(kind="log", title="a.log", size_bytes=1, timeline=buckets, sampled=True)
    assert "Records over time" not in card_html(card, Seen())


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("%rlm show", "Usage: %rlm show NAME"),
        ("%rlm show nothing", "no variable or handle `nothing`"),
        ("n = 1\n%rlm show n", "has no lines"),
    ],
)
def test_wrong_usage_is_explained(page, nb, code, message):
    assert message in nb.run(code).error


@pytest.mark.parametrize(
    ("code", "word", "expected"),
    [
        ("%%rlm\nWhy is @l", "@l", ["@log", "@limit"]),
        ("%%rlm --fresh --max-", "--max-", ["--max-cost", "--max-calls"]),
        ("%%rlm --depth 0 --approve r", "r", ["reads"]),
        ("%%rlm\nMail me@l", "", []),
        ("x = 1\n%rlm va", "va", ["vars"]),
        ("%rlm config max_co", "max_co", ["max_cost"]),
        ("%rlm show l", "l", ["log"]),
        ("%%rlm --approve=r", "r", ["reads"]),
        ("%%rlm --plan --think-first m", "m", ["medium"]),
        ("%%rlm --model 'a b' --che", "--che", ["--check-support"]),
        ("%%rlm --model anth", "anth", ["anthropic/"]),
        ("%rlm model oll", "oll", ["ollama/"]),
        ("%%rlm --allow edit,s", "s", ["shell"]),
        ("%rlm undo 3 -", "-", ["--skip-changed"]),
        ("%rlm rules deny sh", "sh", ["shell"]),
        ("%rlm memory ", "", ["save", "forget"]),
        ("%rlm memory forget ", "", ["all"]),
        ("%rlm config approve a", "a", ["auto"]),
        ("%rlm config playbook ", "", ["true", "false"]),
        ("%rlm config off gi", "gi", ["gists"]),
        ("limi", "limi", ["limit"]),
    ],
)
def test_tab_completes(page, nb, code, word, expected):
    nb.ok("limit = 3")
    reply = nb.client.complete(f"{code} and on", len(code), reply=True, timeout=30)["content"]
    assert reply["matches"] == expected
    assert code[reply["cursor_start"] : reply["cursor_end"]] == word
