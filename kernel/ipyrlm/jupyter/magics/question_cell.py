"""Read a `%%rlm` cell. IPython's own parser would expand `{x}` and `$x`, and take `?` for help."""

import re
from dataclasses import dataclass
from keyword import iskeyword

from ipyrlm.core.cells import INLINE_CHARS
from ipyrlm.core.errors import UsageError
from ipyrlm.core.settings import OPTIONS, flag

MAGIC = re.compile(r"\s*(?P<comments>(?:#.*\n\s*)*)%%rlm(?=\s|\Z)")
_OPTION = re.compile(r"[ \t]*(--?[A-Za-z][\w-]*)(?=[\s=]|\Z)")
_VALUE = re.compile(r"""(?:=|[ \t]+)(?:"([^"\n]*)"|'([^'\n]*)'|(?!--)(\S+))""")
_MENTION = re.compile(r"(?<![\w.@/])@([^\W\d]\w*)")
_SETTINGS = {flag(name): name for name in OPTIONS}


@dataclass(frozen=True)
class QuestionCell:
    text: str
    options: dict[str, str]
    keep_as: str | None

    @property
    def mentions(self) -> list[str]:
        return list(dict.fromkeys(_MENTION.findall(self.text)))


def read_question(cell: str) -> QuestionCell:
    if (magic := MAGIC.match(cell)) and magic["comments"]:
        raise UsageError("%%rlm must be the first line of its cell. Take out the comment above it.")
    rest = MAGIC.sub("", cell, count=1)
    options: dict[str, str] = {}
    while option := _OPTION.match(rest):
        name, rest = _SETTINGS.get(option[1], option[1]), rest[option.end() :]
        if name not in OPTIONS and name != "-o":
            known = ", ".join(["-o", *_SETTINGS])
            raise UsageError(f"%%rlm has no option {option[1]}. It has {known}.")
        if name != "-o" and OPTIONS[name][0] is None:
            if rest.startswith("="):
                raise UsageError(f"{option[1]} takes no value. Leave it out to do without it.")
            options[name] = "true"
        elif value := _VALUE.match(rest):
            options[name], rest = value[value.lastindex or 0], rest[value.end() :]
        else:
            raise UsageError(f"{option[1]} needs a value.")
    keep_as = options.pop("-o", None)
    if keep_as is not None and (iskeyword(keep_as) or not keep_as.isidentifier()):
        raise UsageError(f"-o needs a variable's name, and {keep_as!r} is not one.")
    if not _MENTION.sub("", rest).strip():
        raise UsageError("Write the question after %%rlm, on the same line or below it.")
    if len(rest) > INLINE_CHARS:
        raise UsageError(
            f"A question may have {INLINE_CHARS:,} characters. Put the data in a variable, "
            "and name that as @variable."
        )
    return QuestionCell(rest.strip(), options, keep_as)
