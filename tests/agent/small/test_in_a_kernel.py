import pytest

from driving import kernel

SCRIPT = """
def reply(messages):
    asked = messages[-1].content
    if len(messages) == 1:
        return "It is about otters."
    if "each" in asked:
        return 'each("file", "lines")'
    if "SQL" in asked:
        return "SELECT count(*) FROM context WHERE level = 'ERROR'"
    return 'count("errors")' if "errors" in asked else 'show("all")'

reply.small = True
"""


@pytest.mark.slow
def test_cells_run_again_and_children_answer_about_parts_and_short_strings(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "o'clock.log").write_text("2026-03-14 09:00:00 ERROR bell: stuck\n")
    with kernel(tmp_path, IPYRLM_MODEL=f"scripted/{tmp_path}/script.py:reply") as driver:
        driver.ok("log = rlm_open('*.log')")
        ran = driver.ok("%%rlm\nCount the errors")
        assert (ran.answer["status"], ran.answer["value"]) == ("complete", 4)
        assert driver.ok(ran.steps[0]["source"]).stdout.endswith("\n4\n")

        answer = driver.ok("%%rlm @log\nHow many errors are in each file?").answer
        assert (answer["status"], answer["value"]) == ("complete", {"app.log": 3, "o'clock.log": 1})
        assert answer["text"].startswith("The figure is highest in app.log.")
        assert [claim["made_by"] for claim in answer["claims"]] == ["0.1", "0.2"]

        answer = driver.ok("%%rlm --max-calls 2 @log\nHow many errors are in each file?").answer
        assert (answer["status"], answer["stop_reason"]) == ("partial", "max_calls")
        assert "Raise it with --max-calls" in answer["text"]

        assert driver.value("sub_RLM('In SQL, please', log).value") == 4
        driver.ok("child = sub_RLM('What is it about?', 'Otters hold hands.')")
        assert driver.value("[child.status, child.value]") == ["partial", "It is about otters."]
