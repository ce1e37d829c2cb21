"""What Tab offers in a `%%rlm` cell and on a `%rlm` line. It follows OPTIONS and COMMANDS."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, get_args, get_origin, get_type_hints

from ipyrlm.core.commands import COMMANDS, Choices
from ipyrlm.core.effects import Category
from ipyrlm.core.settings import OPTIONS, Settings, flag
from ipyrlm.jupyter.execution.workspace import Workspace
from ipyrlm.jupyter.magics.question_cell import MAGIC
from ipyrlm.jupyter.notebook import Notebook
from ipyrlm.repl.handles import handles
from ipyrlm.repl.namespace import is_frame

_COMMAND = re.compile(r"\s*%rlm\s+((?:\S+\s+)*)(\S*)")
_MENTION = re.compile(r"(?<![\w.@/])@\w*\Z")
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"'-]\S*)"""
_OPTIONS_SO_FAR = re.compile(rf"((?:[ \t]+-\S+(?:[ \t]+{_VALUE})?)*)[ \t]+(--[\w-]+=)?(\S*)")


def complete(before: str, notebook: Notebook) -> tuple[str, list[str]] | None:
    """The word before the cursor, and its completions. None if the text is ordinary Python."""
    if (magic := MAGIC.match(before)) and magic.end() < len(before):
        word, choices = _in_question(before[magic.end() :], notebook.workspace)
    elif command := _COMMAND.fullmatch(before.rpartition("\n")[2]):
        word, choices = command[2], _in_command(command[1].split(), notebook)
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


def _in_command(words: list[str], notebook: Notebook) -> Iterable[str]:
    if not words:
        return COMMANDS
    command, *given = words
    if (spec := COMMANDS.get(command)) is None:
        return []
    choices: list[str] = []
    for usage in _next_words(spec.arguments, given):
        kind = spec.completions.get(usage)
        choices += _choices(kind, given, notebook) if kind else _literals([usage])
    return choices


def _next_words(arguments: str, given: list[str]) -> Iterator[str]:
    """The next word in each form of a usage, such as "[save | forget ID|all]", that still fits."""
    for form in arguments.split(" | "):
        words = re.findall(r"[^\s\[\]]+", form)
        if not all(map(_fits, given, words)):
            continue
        if len(given) < len(words):
            yield words[len(given)]
        elif words and words[-1].endswith("…"):
            yield words[-1]


def _choices(kind: Choices, given: list[str], notebook: Notebook) -> Iterable[str]:
    match kind:
        case "settings":
            return Settings.__struct_fields__
        case "setting values":
            return _values_of(given[-1].replace("-", "_"))
        case "models":
            return _values_of("model")
        case "effects":
            return get_args(Category)
        case "data":
            return notebook.workspace.data_names()
        case "pageable":
            named = list(notebook.workspace.namespace.items())
            frames = [name for name, value in named if is_frame(value) and name[0] != "_"]
            return [*notebook.workspace.all_sources(), *frames, *handles.by_name]
        case "children":
            recent = notebook.panels.recent
            nodes = recent[-1].tree.in_order() if recent else []
            return [node.start.task for node in nodes if node.start.opening]


def _fits(word: str, usage: str) -> bool:
    return not usage.islower() or word in _literals([usage])


def _literals(usages: Iterable[str]) -> list[str]:
    """The words that are typed as they stand. Those in capitals are placeholders."""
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
