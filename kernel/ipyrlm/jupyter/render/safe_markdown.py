"""A model's words as Markdown that can hold no HTML, link, image, formula or heading.

Renderers disagree on where code begins and ends, so nothing here depends on their agreeing: `<`
is left as it is only in fences that this module opens itself, between blank lines.
"""

import json
import re

from ipyrlm.core.text import printable

_FENCED = re.compile(r"^ *(`{3,})[^`\n]*\n(.*?)(?:^ *\1`* *$|\Z)", re.MULTILINE | re.DOTALL)
_CODE_OR_ACTIVE = re.compile(r"(?<!`)`([^`\n]+)`(?!`)|[<&`~$\\]|\](?=[(:])")
_PLAIN_CODE = re.compile(r"[^<&~$\\\]|]+")
_PUNCTUATION = re.compile(r"[^\w .,/'\"()=;-]|_")
_HEADING = re.compile(r"^ {0,3}#{1,6} +(.*?)[ #]*$", re.MULTILINE)
_UNDERLINE = re.compile(r"^(?= *(?:=+|-+) *$)", re.MULTILINE)


def formatted(text: str) -> str:
    """Emphasis, lists, tables and code still render, and lines stay lines."""
    parts = _FENCED.split(printable(text))
    blocks = [_paragraphs(parts[0])]
    for code, after in zip(parts[2::3], parts[3::3], strict=True):
        blocks += [verbatim(code.removesuffix("\n")), _paragraphs(after)]
    return "\n\n".join(filter(None, blocks))


def literal(text: str) -> str:
    """One line, in which nothing renders."""
    return _PUNCTUATION.sub(lambda match: _escaped(match[0]), " ".join(printable(text).split()))


def verbatim(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def is_data(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False


def _paragraphs(text: str) -> str:
    # A heading would put the rest of the user's notebook into a section of the model's.
    text = _UNDERLINE.sub("\n", _HEADING.sub(r"**\1**", text))
    lines = _CODE_OR_ACTIVE.sub(_defused, text).strip("\n").split("\n")
    return "\n".join(line.rstrip() and f"{line.rstrip()}  " for line in lines).rstrip()


def _defused(match: re.Match[str]) -> str:
    if match[1] is None:
        return _escaped(match[0])
    return match[0] if _PLAIN_CODE.fullmatch(match[1]) else f"<code>{literal(match[1])}</code>"


def _escaped(character: str) -> str:
    if not character.isascii():
        return character
    entity = f"&#{ord(character)};"
    # MathJax reads the rendered page, where only an element's edge keeps it from pairing these.
    return f"<span>{entity}</span>" if character in "$\\" else entity
