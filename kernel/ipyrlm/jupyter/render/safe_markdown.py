"""A model's words as Markdown that can hold no HTML, link, image, formula or heading.

Renderers disagree on where code begins and ends. So `<` is escaped everywhere, except inside
fences that this module writes itself, between blank lines.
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
    """Emphasis, lists, tables and code still render, and line breaks are kept."""
    parts = _FENCED.split(printable(text))
    blocks = [_paragraphs(parts[0])]
    for code, after in zip(parts[2::3], parts[3::3], strict=True):
        blocks += [verbatim(code.removesuffix("\n")), _paragraphs(after)]
    return "\n\n".join(filter(None, blocks))


def literal(text: str) -> str:
    """The text on one line, with all markup escaped."""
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
    # Two spaces at the end of a line are Markdown's line break.
    return "\n".join(f"{line.rstrip()}  " if line.strip() else "" for line in lines).rstrip()


def _defused(match: re.Match[str]) -> str:
    if match[1] is None:
        return _escaped(match[0])
    return match[0] if _PLAIN_CODE.fullmatch(match[1]) else f"<code>{literal(match[1])}</code>"


def _escaped(character: str) -> str:
    if not character.isascii():
        return character
    entity = f"&#{ord(character)};"
    # MathJax scans the rendered page, and pairs these up unless each is in an element of its own.
    return f"<span>{entity}</span>" if character in "$\\" else entity
