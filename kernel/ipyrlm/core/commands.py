"""The `%rlm WORD` commands. Help, completion and dispatch all follow from this table.

To add one, give it an entry here, and a method of the same name in the process that runs it:
`jupyter/magics/line_magic.py` for the kernel, or `harness/command_handlers.py` for the harness.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from ipyrlm.core.errors import UsageError

Process = Literal["kernel", "harness"]
Choices = Literal["settings", "setting values", "models", "effects", "data", "pageable", "children"]
Handlers = TypeVar("Handlers", bound=type)


class CommandSpec(NamedTuple):
    arguments: str
    """Words in capitals are placeholders. ` | ` separates forms, and `…` repeats a word."""
    help: str
    runs_in: Process | Literal["both"]
    """With `both`, the kernel's method calls the harness's, and does something before or after."""
    completions: Mapping[str, Choices] = {}
    """What Tab offers for each placeholder."""


COMMANDS = {
    "status": CommandSpec("", "show the model, the limits and the sources", "both"),
    "model": CommandSpec(
        "[PROVIDER/MODEL]", "show or change the model", "harness", {"PROVIDER/MODEL": "models"}
    ),
    "key": CommandSpec("", "type the model's API key at a hidden prompt", "both"),
    "config": CommandSpec(
        "[NAME VALUE]",
        "show each setting and where it came from, or change one until the kernel restarts",
        "harness",
        {"NAME": "settings", "VALUE": "setting values"},
    ),
    "cost": CommandSpec(
        "", "show the tokens, cache hits and cost of each part of the last run", "harness"
    ),
    "memory": CommandSpec(
        "[save | forget ID|all]",
        "list the remembered claims, save the last answer's, or delete some",
        "harness",
    ),
    "vars": CommandSpec(
        "", "list the open sources, their views, and the long outputs kept as handles", "kernel"
    ),
    "context": CommandSpec(
        "[NAME…]",
        "show what `context` is, or set it to these variables",
        "kernel",
        {"NAME…": "data"},
    ),
    "show": CommandSpec(
        "NAME",
        "page through and search a source, a view, a string, a frame or a long output",
        "kernel",
        {"NAME": "pageable"},
    ),
    "tree": CommandSpec(
        "[CHILD]",
        "show the last run's panel again, or save a child, such as 0.2, as a notebook",
        "kernel",
        {"CHILD": "children"},
    ),
    "report": CommandSpec(
        "OUT.html", "save the last answer, its evidence and its plots as one page", "kernel"
    ),
    "compact": CommandSpec(
        "", "shorten the conversation, to make room in the model's window", "harness"
    ),
    "resume": CommandSpec(
        "", "continue this folder's last conversation after a restart", "harness"
    ),
    "playbook": CommandSpec("", "show the playbook's strategies and their scores", "harness"),
    "undo": CommandSpec(
        "[STEP|all] [--skip-changed] [--dry-run]",
        "undo the model's changes to files: its last step's, those from STEP on, or all",
        "both",
    ),
    "rules": CommandSpec(
        "[allow|deny|forget KIND PATTERN]",
        "list or change the rules that allow or deny edits, commands, fetches and tools",
        "harness",
        {"KIND": "effects"},
    ),
    "reset": CommandSpec("", "start a new conversation", "harness"),
    "trust": CommandSpec(
        "", "show this project's ipyrlm.toml, and let all its settings apply", "harness"
    ),
    "clear": CommandSpec(
        "",
        "delete the journals of past runs, the recorded replies and the copies of children's data",
        "harness",
    ),
    "help": CommandSpec("", "show this list", "kernel"),
}


def commands_in(process: Process) -> set[str]:
    return {word for word, spec in COMMANDS.items() if spec.runs_in in (process, "both")}


def handles_commands(process: Process) -> Callable[[Handlers], Handlers]:
    """Check, at import, that a class has a method for each command that this process runs."""

    def check(handlers: Handlers) -> Handlers:
        if missing := commands_in(process) - vars(handlers).keys():
            raise TypeError(f"{handlers.__name__} has no method for: {', '.join(sorted(missing))}")
        return handlers

    return check


def call_handler(handlers: object, word: str, arguments: Sequence[str]) -> Any:
    handler = getattr(handlers, word)
    try:
        inspect.signature(handler).bind(*arguments)
    except TypeError:
        raise wrong_usage(word) from None
    return handler(*arguments)


def wrong_usage(word: str) -> UsageError:
    return UsageError(f"Usage: %rlm {word} {COMMANDS[word].arguments}".strip())
