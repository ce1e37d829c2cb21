"""What Tab offers in a `%%rlm` cell and on a `%rlm` line."""

import re
from collections.abc import Iterable

from ipyrlm.core.commands import COMMANDS
from ipyrlm.core.settings import OPTIONS, Settings, flag
from ipyrlm.jupyter.question import MAGIC
from ipyrlm.jupyter.workspace import Workspace
from ipyrlm.repl.handles import handles

_COMMAND = re.compile(r"\s*%rlm\s+((?:\S+\s+)*)(\S*)")
_MENTION = re.compile(r"(?<![\w.@/])@\w*\Z")
_OPTIONS_SO_FAR = re.compile(r"((?:[ \t]+-\S+(?:[ \t]+[^\s-]\S*)?)*)[ \t]+(\S*)")


def complete(before: str, workspace: Workspace) -> tuple[str, list[str]] | None:
    """The word that ends the text before the cursor, and what it may become. None for Python."""
    if (magic := MAGIC.match(before)) and magic.end() < len(before):
        word, choices = _in_question(before[magic.end() :], workspace)
    elif command := _COMMAND.fullmatch(before.rpartition("\n")[2]):
        word, choices = command[2], _after(command[1].split(), workspace)
    else:
        return None
    return word, [choice for choice in dict.fromkeys(choices) if choice.startswith(word)]


def _in_question(text: str, workspace: Workspace) -> tuple[str, Iterable[str]]:
    if mention := _MENTION.search(text):
        return mention[0], [f"@{name}" for name in (*workspace.sources(), *workspace.data_names())]
    if not (options := _OPTIONS_SO_FAR.fullmatch(text)):
        return "", []
    for name, (value, _) in OPTIONS.items():
        if value and options[1].endswith(flag(name)):
            return options[2], value.split("|") if "|" in value else []
    return options[2], [*map(flag, OPTIONS), "-o"]


def _after(words: list[str], workspace: Workspace) -> Iterable[str]:
    match words:
        case []:
            return COMMANDS
        case ["config"]:
            return Settings.__struct_fields__
        case ["show"]:
            return [*workspace.all_sources(), *handles.by_name]
    return []
