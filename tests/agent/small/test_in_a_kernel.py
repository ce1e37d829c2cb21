from driving import kernel

SCRIPT = """
def reply(messages):
    if len(messages) == 1:
        return "It is about otters."
    if "errors" in messages[-1].content:
        return "SELECT count(*) FROM context WHERE level = 'ERROR'"
    return "SELECT message FROM context"

reply.small = True
"""


def test_children_query_logs_and_read_short_strings_and_cells_run_again(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with kernel(tmp_path, IPYRLM_MODEL=f"scripted/{tmp_path}/script.py:reply") as driver:
        driver.ok("log = rlm_open('app.log')")
        ran = driver.ok("%%rlm\nCount the errors")
        assert (ran.answer["status"], ran.answer["value"]) == ("complete", 3)
        assert driver.ok(ran.steps[0]["source"]).stdout == "3\n"

        driver.ok("child = sub_RLM('Count the errors', log.head(2), schema={'type': 'integer'})")
        assert driver.value("[child.status, child.value]") == ["complete", 1]
        driver.ok("child = sub_RLM('What is it about?', 'Otters hold hands.')")
        assert driver.value("[child.status, child.value]") == ["partial", "It is about otters."]
