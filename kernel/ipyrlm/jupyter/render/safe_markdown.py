"""A model's words as Markdown that can hold no HTML, link, image, formula or heading.

People read and copy the source too, so a character is escaped only where it could take effect.
Renderers disagree on where code begins and ends. So a tag is escaped even in code, except inside
fences that this module writes itself, between blank lines.
"""

import json
import re

from ipyrlm.core.text import printable

_TAG = r"<(?=[A-Za-z/!?])"
_LINK = r"\](?=[(:])"
_ENTITY = r"&(?=#?\w+;)"
_ESCAPE_OR_FORMULA = r"\\(?![A-Za-z0-9])|\\(?=begin|end|ref|eqref)|\$"
_ACTIVE = rf"{_TAG}|{_LINK}|{_ENTITY}|{_ESCAPE_OR_FORMULA}|[`~]"
_EMPHASIS = r"\*|(?<![^\W_])_|_(?![^\W_])"
_BARE_LINK = r":(?=//)|@|(?<=www)\."
_BLOCK_MARKER = r"^[#>+-]"
_WILDCARD = r"(?<=[</])\*(?!\*)|(?<=\()\*(?=\))|(?<!\*)\*(?=\.\w)|(?<=\w)\*(?=\w)"
_DUNDER = r"\b_(?=_\w+__\b)|(?<=\b_)_(?=\w+__\b)"
_NOT_MEANT_AS_EMPHASIS = rf"{_WILDCARD}|{_DUNDER}"
"""As in a template's `<*>`, `count(*)`, `*.log`, `2*3` and `__init__.py`."""
_CODE_OR_ACTIVE = re.compile(rf"(?<!`)`([^`\n]+)`(?!`)|{_ACTIVE}|{_NOT_MEANT_AS_EMPHASIS}")
_ACTIVE_IN_CODE = re.compile(rf"{_TAG}|{_LINK}|\|")
_MARKUP = re.compile(rf"{_ACTIVE}|{_EMPHASIS}|{_BARE_LINK}|{_BLOCK_MARKER}|\|")
_MARKUP_IN_HTML = re.compile(rf"{_TAG}|{_LINK}|&(?=[#\w])|{_ESCAPE_OR_FORMULA}")
_ENTITIES = {
    "<": "&lt;",
    "&": "&amp;",
    # MathJax scans the rendered page, and pairs these up unless each is in an element of its own.
    "$": "<span>&#36;</span>",
    "\\": "<span>&#92;</span>",
}
_FENCED = re.compile(r"^ *(`{3,})[^`\n]*\n(.*?)(?:^ *\1`* *$|\Z)", re.MULTILINE | re.DOTALL)
_HEADING = re.compile(r"^ {0,3}#{1,6} +(.*?)[ #]*$", re.MULTILINE)
_UNDERLINE = re.compile(r"^(?= *(?:=+|-+) *$)", re.MULTILINE)


def formatted(text: str) -> str:
    """Emphasis, lists, tables and code still render, and line breaks are kept."""
    parts = _FENCED.split(printable(text))
    blocks = [_paragraphs(parts[0])]
    for code, after in zip(parts[2::3], parts[3::3], strict=True):
        blocks += [verbatim(code.removesuffix("\n")), _paragraphs(after)]
    return "\n\n".join(filter(None, blocks))


def literal(text: str, *, alone: bool = False) -> str:
    """The text on one line, with all markup escaped.

    `alone` promises that nothing else in its paragraph has an unescaped `$` or `~`.
    """
    line = " ".join(printable(text).split())
    return _MARKUP.sub(lambda match: _escaped(match, alone=alone), line)


def in_html(text: str, *, alone: bool = False) -> str:
    """As `literal`, for a line that opens a block of HTML, where a backslash escapes nothing."""

    def escaped(match: re.Match[str]) -> str:
        return "&#93;" if match[0] == "]" else _escaped(match, alone=alone)

    return _MARKUP_IN_HTML.sub(escaped, " ".join(printable(text).split()))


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
    defused = (_CODE_OR_ACTIVE.sub(_defused, paragraph) for paragraph in text.split("\n\n"))
    lines = "\n\n".join(defused).strip("\n").split("\n")
    # Two spaces at the end of a line are Markdown's line break.
    return "\n".join(f"{line.rstrip()}  " if line.strip() else "" for line in lines).rstrip()


def _defused(match: re.Match[str]) -> str:
    if match[1] is None:
        return _escaped(match, alone=True)
    return f"<code>{literal(match[1])}</code>" if _ACTIVE_IN_CODE.search(match[1]) else match[0]


def _escaped(match: re.Match[str], *, alone: bool) -> str:
    character, text = match[0], match.string
    if alone and character in "$~" and text.find(character) == text.rfind(character):
        return character  # It takes two to make a formula, or to strike text out.
    return _ENTITIES.get(character, f"\\{character}")
