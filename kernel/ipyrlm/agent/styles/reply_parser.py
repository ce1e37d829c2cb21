"""Find the one cell in a reply, however the model wrapped it, or say what to do instead."""

import ast
import json
import re
import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from ipyrlm.agent.cell_syntax import parse
from ipyrlm.agent.interfaces import Move
from ipyrlm.core.chat import Reply
from ipyrlm.core.text import one_line

_HOW = "Reply with one ```repl code block. To give the answer, call FINAL(value) in it."
_PYTHON = {"", "repl", "python", "python3", "py", "ipython", "ipython3", "tool_code"}
_THOUGHT = re.compile(r"^\s*<(think|thinking|reasoning)>.*?(</\1>|\Z)", re.DOTALL)
_THOUGHT_TAG = re.compile(r"<(/?)think(?:ing)?>")
_FENCE = re.compile(
    r"(?P<fence>`{3,}|^[ \t]*~{3,})[ \t]*"
    r"(?:(?P<language>[\w+-]*)[ \t]*(?:\n|\Z)|(?:repl|python)[ \t]+|(?=[^`\n]+```))",
    re.MULTILINE,
)
_TAG = re.compile(r"<(repl|python|execute)>|<(?:[^<>\s]*parameter)(?: name=\"code\"[^>]*|=code)>")
_TOOL_CALL = re.compile(r"<tool_call>\s*(?=\{)")
_ENDING = re.compile(r"\b(FINAL_VAR|FINAL|SUBMIT)[ \t]*\(")
_INTENTION = re.compile(
    r"(?:\b(?:will|should|must|going to|need to|then|once|until|before|not)\b|['’]ll\b)[^.:!?]*$"
)
_PLACEHOLDER = re.compile(
    r"\.{3}|…|<[\w ]+>|(?:your|the|my) (?:final )?(?:answer|result)(?: here)?"
)
_MOST_CLOSERS = 20


@dataclass(frozen=True)
class _Block:
    start: int
    end: int
    code: str
    closed: bool = True
    python: bool = True
    labelled: bool = True


def read_reply(reply: Reply, variables: Collection[str]) -> Move:
    text = _without_thoughts(reply.text.replace("\r\n", "\n")).strip()
    if reply.finish == "refused":
        return Move(text or "(refused)", note=f"The provider refused that reply. {_HOW}")
    blocks = [*_fenced(text), *_tagged(text), *_tool_called(text)]
    cells = (block for block in blocks if block.python and block.code)
    block = min(cells, key=lambda b: (_is_quotation(b), b.start), default=None)
    if reply.finish == "length" and not (block and block.closed):
        note = "Your reply was cut off at the output limit, so nothing ran. Send a shorter cell."
        return Move(text or "(cut off)", _reason(text), note=note)
    if block:
        ignored = "Only your first code block ran, and the text after it was dropped."
        rest = text[block.end :]
        note = ignored if "```" in rest or _ENDING.search(rest) or _TAG.search(rest) else ""
        return Move(text[: block.end], _reason(text[: block.start]), block.code, note)
    if not text:
        return Move("(empty)", note=f"Your reply was empty. {_HOW}")
    if any(not block.python for block in blocks):
        note = f'Only Python runs here; SQL goes in context.sql("…"). {_HOW}'
        return Move(text, _reason(text), note=note)
    return _read_prose(text, variables)


def _without_thoughts(text: str) -> str:
    """Drop a `<think>` block. Some chat templates open it themselves, so only its end is here."""
    text = _THOUGHT.sub("", text)
    if not _THOUGHT_TAG.search(text):
        return text
    cells = [block for block in (*_fenced(text), *_tagged(text)) if parse(block.code)]
    tags = [
        tag
        for tag in _THOUGHT_TAG.finditer(text)
        if not any(cell.start <= tag.start() < cell.end for cell in cells)
    ]
    closing = next((tag for tag in tags if tag[1]), None)
    if closing is None:
        return text
    return text[: 0 if closing is tags[0] else tags[0].start()] + text[closing.end() :]


def _reason(prose: str) -> str:
    lines = [line for line in prose.partition("```")[0].splitlines() if line.strip()]
    return one_line(next((line for line in reversed(lines) if line.strip()[0] != "<"), ""), 160)


def _is_quotation(block: _Block) -> bool:
    """A fence with no language and no valid Python, such as a log's lines. A later cell wins."""
    return not block.labelled and not parse(block.code)


def _fenced(text: str) -> Iterator[_Block]:
    position = 0
    while opening := _FENCE.search(text, position):
        fence = opening["fence"].strip()
        python = (opening["language"] or "").lower() in _PYTHON
        block = _close(text, opening, re.compile(f"{fence}{fence[0]}*"), python)
        yield replace(block, labelled=bool(opening["language"]))
        position = max(block.end, opening.end() + 1)


def _tagged(text: str) -> Iterator[_Block]:
    if opening := _TAG.search(text):
        closing = f"</{opening[1]}>" if opening[1] else r"</[^<>\s]*parameter>"
        block = _close(text, opening, re.compile(closing), python=True)
        inner = next(_fenced(block.code), None) if block.code.startswith("```") else None
        yield _Block(block.start, block.end, inner.code if inner else block.code, block.closed)


def _close(text: str, opening: re.Match[str], closer: re.Pattern[str], python: bool) -> _Block:
    """End at the first closer that leaves valid Python: an earlier one is inside a string."""
    blocks = []
    for closing, _ in zip(closer.finditer(text, opening.end()), range(_MOST_CLOSERS), strict=False):
        code = _tidy(text[opening.end() : closing.start()])
        blocks.append(_Block(opening.start(), closing.end(), code, python=python))
        if not python or (
            parse(code)
            and not _in_comment(text[opening.end() : closing.start()], text[closing.end() :])
        ):
            return blocks[-1]
    unclosed = _Block(opening.start(), len(text), _tidy(text[opening.end() :]), False, python)
    return unclosed if not blocks or parse(unclosed.code) else blocks[0]


def _in_comment(code: str, rest: str) -> bool:
    """Whether a closer is in the middle of a comment: only there can `$` be added to valid code."""
    return bool(rest.partition("\n")[0].strip() and parse(_tidy(f"{code}$")))


def _tidy(code: str) -> str:
    plain = code.strip("\n").rstrip()
    return plain if parse(plain) else textwrap.dedent(plain).strip()


def _tool_called(text: str) -> Iterator[_Block]:
    if not (opening := _TOOL_CALL.search(text)):
        return
    try:
        call, end = json.JSONDecoder(strict=False).raw_decode(text, opening.end())
        arguments = call.get("arguments", call.get("input", call))
        arguments = json.loads(arguments, strict=False) if isinstance(arguments, str) else arguments
        code = arguments["code"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return
    closing = re.compile(r"\s*</tool_call>").match(text, end)
    yield _Block(opening.start(), closing.end() if closing else end, _tidy(str(code)))


def _read_prose(text: str, variables: Collection[str]) -> Move:
    """Accept FINAL(…) outside a block, unless the model only says that it is going to call it."""
    for ending in _ENDING.finditer(text):
        argument = _balanced(text, ending.end())
        before = text[: ending.start()]
        if argument is None or _PLACEHOLDER.fullmatch(argument):
            continue
        if _INTENTION.search(before.rpartition("\n")[2]):
            continue
        if ending[1] == "FINAL_VAR":
            argument = argument.strip("'\"")
        elif ending[1] == "SUBMIT":
            argument = re.sub(r"^\w+\s*=\s*", "", argument)
        if argument.isidentifier() and argument not in (*variables, "True", "False", "None"):
            note = (
                f"There is no variable `{argument}`, so that is not an answer. Compute it first, "
                f"or put it in quotes if you mean the word. {_HOW}"
            )
            return Move(text, _reason(text), note=note)
        if (tree := parse(text)) and len(tree.body) > 1:
            break  # Bare code: FINAL alone would miss the lines that compute its argument.
        value = argument if _is_code(argument, variables) else repr(argument)
        return Move(text, _reason(before), f"FINAL({value})")
    return Move(text, _reason(text), note=f"Nothing ran: your reply had no code block. {_HOW}")


def _balanced(text: str, start: int) -> str | None:
    """The text from `start` to the bracket that closes the call which was opened just before."""
    closers = [m.start() for m in re.finditer(r"\)", text[start:])][:_MOST_CLOSERS]
    candidates = [text[start : start + closer].strip() for closer in closers]
    valid = (c for c in candidates if (tree := parse(f"f({c})")) and len(tree.body) == 1)
    even = (c for c in candidates if c.count("(") == c.count(")"))
    return next(valid, None) or next(even, None)


def _is_code(argument: str, variables: Collection[str]) -> bool:
    """`10-18` and `1,234` are valid Python, but as an answer in prose they are text."""
    match parse(f"f({argument})"):
        case ast.Module(body=[ast.Expr(ast.Call(args=[value]))]):
            names = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
            literal = isinstance(value, ast.List | ast.Dict | ast.JoinedStr) or (
                isinstance(value, ast.Constant)
                and (isinstance(value.value, str | None) or argument.startswith(repr(value.value)))
                and (not isinstance(value.value, float) or argument == repr(value.value))
            )
            computed = isinstance(value, ast.Call | ast.Subscript) and " (" not in argument
            return literal or computed or not names.isdisjoint(variables)
    return False
