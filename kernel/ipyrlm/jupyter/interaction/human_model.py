"""The person's side of the `human` model: show them the request, and take their reply."""

import ast
import codeop
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from ipyrlm.jupyter.interaction import dialogue
from ipyrlm.jupyter.interaction.front_end import FrontEnd
from ipyrlm.jupyter.render import bundles
from ipyrlm.rpc.protocol import PlayModel

_FENCE = "```"
_HOW = (
    "You are the model. Type a line of Python, and it is sent as your code block. "
    f"For several lines, begin and end with a line of {_FENCE}."
)


def play_model(front_end: FrontEnd, turn: PlayModel) -> str | None:
    """Show the request with the prompt, and keep it among the cell's outputs."""
    request = _request_bundle(turn)
    keep = partial(front_end.view.publish, "display_data", {"data": request, "metadata": {}})

    def read(prompt: str) -> str:
        return dialogue.read(front_end, prompt, request["text/html"]).rstrip()

    with ExitStack() as afterwards:
        if front_end.place_for_prompts() is not None:
            afterwards.callback(keep)
        else:
            keep()
        try:
            return read_cell(read) if _wants_a_cell(turn) else read("reply> ").strip()
        except (EOFError, NotImplementedError):
            return None


def read_cell(read: Callable[[str], str]) -> str:
    """Read a reply. Bare Python is wrapped in a code block, and anything else is sent as typed."""
    text = _read_lines(read, "cell> ")
    while _FENCE not in text and (problem := _syntax_error(text)):
        advice = f"That is not Python ({problem}). Retype it, or press Enter to send it as words."
        if not (again := _read_lines(read, f"{advice}\ncell> ")):
            return text
        text = again
    return f"{_FENCE}repl\n{text}\n{_FENCE}" if text and _FENCE not in text else text


def _read_lines(read: Callable[[str], str], prompt: str) -> str:
    """Read as Python's own prompt does. Three empty lines end a fence that was never closed."""
    text = read(prompt).lstrip()
    while text.count(_FENCE) == 1 and not text.endswith("\n" * 3):
        text += "\n" + read("....> ")
    while _is_unfinished(text) and (line := read("....> ")):
        text += "\n" + line
    return text.rstrip()


def _syntax_error(code: str) -> str:
    try:
        ast.parse(code)
    except (SyntaxError, ValueError) as error:
        return str(error.args[0])
    return ""


def _is_unfinished(code: str) -> bool:
    with suppress(SyntaxError, ValueError):
        return bool(code) and codeop.compile_command(code) is None
    return False


def _wants_a_cell(turn: PlayModel) -> bool:
    """A plain call, such as `llm_query`'s, has no system prompt."""
    return turn.messages[0].role == "system"


def _request_bundle(turn: PlayModel) -> bundles.Bundle:
    before = f"Messages that you have already seen: {turn.seen}. Then:" if turn.seen else ""
    how = _HOW if _wants_a_cell(turn) and not turn.seen else ""
    new = turn.messages[turn.seen :]
    parts = [before, *(f"── {message.role} ──\n{message.content}" for message in new), how]
    html = bundles.render("human", before=before, messages=new, how=how)
    return bundles.notice_bundle("\n\n".join(filter(None, parts))) | {"text/html": html}
