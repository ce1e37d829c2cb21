"""What Tab offers in a `%%rlm` cell and on a `%rlm` line, taken from the tables of both."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, get_args, get_origin, get_type_hints

from ipyrlm.core.commands import COMMANDS
from ipyrlm.core.effects import Category
from ipyrlm.core.settings import OPTIONS, Settings, flag
from ipyrlm.jupyter.execution.workspace import Workspace
from ipyrlm.jupyter.magics.question_cell import MAGIC
from ipyrlm.repl.handles import handles

if TYPE_CHECKING:
    from ipyrlm.jupyter.extension import Notebook

_COMMAND = re.compile(r"\s*%rlm\s+((?:\S+\s+)*)(\S*)")
_MENTION = re.compile(r"(?<![\w.@/])@\w*\Z")
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"'-]\S*)"""
_OPTIONS_SO_FAR = re.compile(rf"((?:[ \t]+-\S+(?:[ \t]+{_VALUE})?)*)[ \t]+(--[\w-]+=)?(\S*)")


def complete(before: str, notebook: "Notebook") -> tuple[str, list[str]] | None:
    """The word that ends the text before the cursor, and what it may become. None for Python."""
    if (magic := MAGIC.match(before)) and magic.end() < len(before):
        word, choices = _in_question(before[magic.end() :], notebook.workspace)
    elif command := _COMMAND.fullmatch(before.rpartition("\n")[2]):
        word, choices = command[2], _after(command[1].split(), notebook)
    else:
        return None
    word = word.rpartition(",")[2]
    return word, [choice for choice in dict.fromkeys(choices) if choice.startswith(word)]


def _in_question(text: str, workspace: Workspace) -> tuple[str, Iterable[str]]:
    if mention := _MENTION.search(text):
        return mention[0], [f"@{name}" for name in (*workspace.sources(), *workspace.data_names())]
    if not (options := _OPTIONS_SO_FAR.fullmatch(text)):
        return "", []
    earlier, joined, word = options.groups("")
    last = joined.removesuffix("=") or "".join(earlier.split()[-1:])
    for name, (value, _) in OPTIONS.items():
        if value and last == flag(name):
            return word, _values_of(name) or _literals([value])
    return word, [] if joined or last == "-o" else [*map(flag, OPTIONS), "-o"]


def _after(words: list[str], notebook: "Notebook") -> Iterable[str]:
    match words:
        case []:
            return COMMANDS
        case ["config"]:
            return Settings.__struct_fields__
        case ["config", name] | ["model" as name]:
            return _values_of(name.replace("-", "_"))
        case ["rules", _]:
            return get_args(Category)
        case ["context", *_]:
            return notebook.workspace.data_names()
        case ["show"]:
            return [*notebook.workspace.all_sources(), *handles.by_name]
        case ["tree"] if notebook.runs.recent:
            nodes = notebook.runs.recent[-1].tree.in_order()
            return [node.start.task for node in nodes if node.start.opening]
        case [command, *given] if command in COMMANDS:
            # A usage such as "[save | forget ID|all]" lists its forms, and each form its words.
            forms = (re.findall(r"[^\s\[\]]+", form) for form in COMMANDS[command][0].split(" | "))
            position = len(given)
            begun = (form for form in forms if form[position:] and all(map(_fits, given, form)))
            return _literals(form[position] for form in begun)
    return []


def _fits(word: str, usage: str) -> bool:
    return not usage.islower() or word in _literals([usage])


def _literals(usages: Iterable[str]) -> list[str]:
    """A word in capitals stands for a value."""
    return [word for usage in usages for word in re.split("[|,]", usage) if word.islower()]


def _values_of(setting: str) -> list[str]:
    if setting.endswith("model"):
        from ipyrlm.models.providers import PROVIDERS

        return [f"{provider}/" for provider in (*PROVIDERS, "local")]
    kind = get_type_hints(Settings).get(setting)
    if kind is bool:
        return ["true", "false"]
    kinds = (kind, *get_args(kind))
    return [value for each in kinds if get_origin(each) is Literal for value in get_args(each)]
