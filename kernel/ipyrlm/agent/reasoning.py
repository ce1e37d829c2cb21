"""Tell the reasoning that opens a reply from the reply's value.

Some servers leave a model's reasoning in its text, between tags. A reply about a log may hold the
same tags as data, so each is judged by what is around it.
"""

import re
from collections.abc import Sequence
from itertools import chain

from ipyrlm.core.chat import Message

_TAG = re.compile(r"<(?P<closes>/?)(?P<name>think|thinking|reasoning)>")
_CONTEXT_CHARS = 24


def without_reasoning(reply: str, asked: Sequence[Message]) -> str:
    """The reply, less any reasoning before it. Reasoning that never ends leaves nothing."""
    prompt = "\n".join(message.content for message in asked)
    while end := _end_of_reasoning(reply, prompt):
        reply = reply[end:].lstrip()
    return reply


def _end_of_reasoning(reply: str, prompt: str) -> int | None:
    # Models are trained to write <think>. If the prompt names another tag, it asks for that form.
    tags = [
        tag
        for tag in _TAG.finditer(reply)
        if tag["name"] == "think" or f"<{tag['name']}>" not in prompt
    ]
    if not tags:
        return None
    first = tags[0]
    ends = (
        tag.end()
        for previous, tag in zip([None, *tags], tags, strict=False)
        if tag["closes"] and not _is_quoted(tag, prompt) and not _closes_a_quotation(previous, tag)
    )
    if first["closes"] or not _opens_the_reply(first):
        # A chat template may open the block itself, and then the reply has only its end.
        return next(ends, None)
    if _is_copied(first, prompt):
        return None
    return next(chain(ends, (tag.end() for tag in tags if tag["closes"])), len(reply))


def _opens_the_reply(tag: re.Match[str]) -> bool:
    return not tag.string[: tag.start()].strip()


def _closes_a_quotation(previous: re.Match[str] | None, tag: re.Match[str]) -> bool:
    """Whether it ends a block from further into the reply, where no model starts to reason."""
    if previous is None or previous["closes"] or _opens_the_reply(previous):
        return False
    on_one_line = "\n" not in tag.string[previous.end() : tag.start()]
    return on_one_line or tag.string[previous.start() - 1] == "\n"


def _is_quoted(tag: re.Match[str], prompt: str) -> bool:
    before = tag.string[: tag.start()]
    line = before.rpartition("\n")[2]
    in_code = before.count("```") % 2 or line.count("`") % 2
    in_string = line.replace('\\"', "").count('"') % 2 or line.endswith("'")
    in_sentence = re.search(r"[^.!?\s] +$", line[-_CONTEXT_CHARS:])
    return bool(in_code or in_string or in_sentence) or _is_copied(tag, prompt)


def _is_copied(tag: re.Match[str], prompt: str) -> bool:
    """Whether the prompt has the tag with the same words on either side of it."""
    before = tag.string[max(tag.start() - _CONTEXT_CHARS, 0) : tag.end()].strip()
    after = tag.string[tag.start() : tag.end() + _CONTEXT_CHARS].strip()
    return any(piece != tag[0] and piece in prompt for piece in (before, after))
