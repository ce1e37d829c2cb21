"""One call that shows a capable model a numbered list, and has it reply in JSON."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from ipyrlm.agent.meaning.forms import MOST_CHARS_IN_A_CALL, json_line
from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.core.answer import Failure
from ipyrlm.core.chat import Request, with_postscript
from ipyrlm.core.errors import UsageError

Reply = TypeVar("Reply")
Result = TypeVar("Result")

_CHARS_TO_SPARE = 500


def json_lines(items: Iterable[msgspec.Struct]) -> list[str]:
    """Each with an `id`, counted from 1."""
    return [json_line({"id": n} | msgspec.to_builtins(item)) for n, item in enumerate(items, 1)]


def within(inquiry: Inquiry, lines: Sequence[str], beside: str) -> int:
    """How many of the first lines fit in a call, with this other text."""
    room = min(inquiry.longest_prompt - len(beside) - _CHARS_TO_SPARE, MOST_CHARS_IN_A_CALL)
    count = bisect_right(list(accumulate(len(line) + 1 for line in lines)), room)
    if lines and not count:
        raise UsageError("The description leaves no room for a text in this model's window.")
    return count


async def ask_for(
    inquiry: Inquiry,
    work: str,
    request: Request,
    form: type[Reply],
    read: Callable[[Reply], Result],
) -> Result | Failure:
    """The model has one more try if its reply lacks this form, or `read` raises `ValueError`."""
    for _ in range(2):
        [reply] = await inquiry.ask(work, [request])
        if isinstance(reply, Failure):
            return reply
        text = reply.text[reply.text.find("{") : reply.text.rfind("}") + 1]
        try:
            return read(msgspec.json.decode(text, type=form, strict=False))
        except (ValueError, msgspec.DecodeError) as error:
            inquiry.reject(reply)
            problem = str(error)
        advice = f"\n\nAn earlier reply could not be used: {problem}"
        request = replace(request, messages=with_postscript(request.messages, advice))
    return Failure("schema", f"The model's reply could not be used: {problem}")
