import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipyrlm.agent.styles.reply_parser import read_reply
from ipyrlm.core.chat import Reply

CODE = "if x:\n    print(x)"
NATIVE = json.dumps({"name": "python", "arguments": json.dumps({"code": CODE})})


def read(text, **fields):
    return read_reply(Reply(text=text, **fields), {"x", "total"})


@pytest.mark.parametrize(
    "text",
    [
        f"Why.\n```repl\n{CODE}\n```",
        f"Why.\n```python\n{CODE}\n```",
        f"Why.\n```Python \r\n{CODE}\r\n```",
        f"Why.\n```\n{CODE}\n```",
        f"Why.\n~~~python\n{CODE}\n~~~",
        f"Why.\n````repl\n{CODE}\n````",
        f"Why.\n```repl\n{CODE}",
        f"Why.\n```repl\n{CODE}```",
        f"Why. ```repl\n{CODE}\n```",
        "Why.\n   ```python\n   if x:\n       print(x)\n   ```",
        f"Why.\n<repl>\n{CODE}\n</repl>",
        f"Why.\n<repl>{CODE}",
        f"Why.\n<repl>\n```python\n{CODE}\n```\n</repl>",
        f'Why.\n<invoke name="repl">\n<parameter name="code">{CODE}</parameter>\n</invoke>',
        f"Why.\n<tool_call>\n<function=repl>\n<parameter=code>\n{CODE}\n</parameter>",
        f"Why.\n<tool_call>{NATIVE}</tool_call>",
        f"Why.\n<tool_call>{json.dumps({'name': 'run', 'arguments': {'code': CODE}})}</tool_call>",
        f"<think>\n```repl\ndraft()\n```\nFINAL(1)</think>\nWhy.\n```repl\n{CODE}\n```",
        f"Let me think.\n```python\ndraft()\n```\n</think>\nWhy.\n```repl\n{CODE}\n```",
        f"Hm.\n<think>```repl\ndraft()\n```</think>Why.\n```repl\n{CODE}\n```",
        f"Let me think.\n```repl\ndraft()\n```\n</think>\nWhy.\n```repl\n{CODE}\n```",
        f"It says:\n```\n10:00 ERROR db: lost\n```\nWhy.\n```repl\n{CODE}\n```",
        f"```sql\nSELECT 1\n```\nWhy.\n```repl\n{CODE}\n```",
    ],
)
def test_every_wrapping_gives_the_same_cell(text):
    move = read(text)
    assert (move.code, move.note) == (CODE, "")


def test_the_reason_is_the_line_before_the_code():
    assert read(f"Some thought.\n\nCount them.\n```repl\n{CODE}\n```").reason == "Count them."


@pytest.mark.parametrize(
    "code",
    [
        'print("```")',
        'prompt = """Reply in\n```json\n{}\n```\nplease"""\nprint(prompt)',
        'print("<think>no</think> <repl>1</repl>")',
        'text = """\n</think>\n"""',
        "# fences look like ``` in Markdown\nprint(1)",
        "print(1)  # fences look like ``` in Markdown\nprint(2)",
    ],
)
def test_markup_inside_the_code_stays_code(code):
    assert read(f"```repl\n{code}\n```").code == code


def test_invented_output_and_the_answer_after_it_are_dropped():
    move = read("```repl\nprint(x)\n```\nOutput:\n```\n42\n```\nFINAL(42)")
    assert move.code == "print(x)"
    assert "42" not in move.said
    assert "first code block" in move.note


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("FINAL(total)", "FINAL(total)"),
        ("So: **FINAL(42)**", "FINAL(42)"),
        ('FINAL("db (3 errors) :)")', 'FINAL("db (3 errors) :)")'),
        ("FINAL(The db (3 errors))", "FINAL('The db (3 errors)')"),
        ("FINAL(db (primary))", "FINAL('db (primary)')"),
        ("FINAL(len(x))", "FINAL(len(x))"),
        ("FINAL(10-18)", "FINAL('10-18')"),
        ("FINAL(1,234)", "FINAL('1,234')"),
        ("FINAL(3.10)", "FINAL('3.10')"),
        ("FINAL(chrome.exe)", "FINAL('chrome.exe')"),
        ('FINAL("3", status="partial")', 'FINAL("3", status="partial")'),
        ('FINAL_VAR("total")', "FINAL(total)"),
        ("SUBMIT(answer=total)", "FINAL(total)"),
    ],
)
def test_an_ending_in_prose_becomes_a_cell(text, code):
    assert read(text).code == code


@pytest.mark.parametrize(
    ("text", "fields", "advice"),
    [
        ("", {}, "empty"),
        ("<think>never finished", {}, "empty"),
        ("FINAL(missing)", {}, "no variable `missing`"),
        ("FINAL_VAR(missing)", {}, "no variable `missing`"),
        ("I will count them and call FINAL(total).", {}, "no code block"),
        ("I should call FINAL(total) after checking.", {}, "no code block"),
        ("FINAL(<your answer>)", {}, "no code block"),
        ("FINAL(...)", {}, "no code block"),
        ("The plan: first grep, then count.", {}, "no code block"),
        ('answer["ready"] = True', {}, "FINAL(value)"),
        ("total = 5\nFINAL(total)", {}, "no code block"),
        ("```sql\nSELECT 1\n```", {}, ".sql("),
        ('<tool_call>{"name": "search", "arguments": {}}</tool_call>', {}, "```repl"),
        ("```repl\nprint(1)", {"finish": "length"}, "cut off"),
        ("FINAL(total)", {"finish": "length"}, "cut off"),
        ("No.", {"finish": "refused"}, "refused"),
    ],
)
def test_what_cannot_run_gets_advice(text, fields, advice):
    move = read(text, **fields)
    assert move.code == ""
    assert advice in move.note
    assert move.said


PIECES = ["```", "```repl\n", "~~~", "\n", "<repl>", "</repl>", "<think>", "</think>", "FINAL(",
          ")", "<tool_call>", "{", "}", '"', "'''", "x", " ", "\x00", "(",
          '"code":', "[]"]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25))
def test_any_reply_gives_a_cell_or_advice(pieces):
    move = read("".join(pieces))
    assert move.said
    assert move.code or move.note


@given(st.text(max_size=40), st.sampled_from(["```repl\n{}\n```", "<repl>\n{}\n</repl>"]))
def test_any_string_literal_survives(text, wrapping):
    code = f"print({text + '```</repl>' + text!r})"
    assert read(wrapping.format(code)).code == code
