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
    "key": CommandSpec("", "type the model's key at a hidden prompt", "both"),
    "config": CommandSpec(
        "[NAME VALUE]",
        "show every setting and its origin, or change one",
        "harness",
        {"NAME": "settings", "VALUE": "setting values"},
    ),
    "cost": CommandSpec(
        "", "show tokens, cache hits and money for each node of the last run", "harness"
    ),
    "memory": CommandSpec(
        "[save | forget ID|all]", "list, add to or delete this project's findings", "harness"
    ),
    "vars": CommandSpec("", "list the sources and the handles", "kernel"),
    "context": CommandSpec(
        "[NAME…]",
        "show what `context` is, or set it to these variables",
        "kernel",
        {"NAME…": "data"},
    ),
    "show": CommandSpec(
        "NAME",
        "page through and search a source, a view, a frame or a handle",
        "kernel",
        {"NAME": "pageable"},
    ),
    "tree": CommandSpec(
        "[CHILD]",
        "show the last run's panel again, or save a child as a notebook",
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
    "playbook": CommandSpec("", "show the strategies and their scores", "harness"),
    "undo": CommandSpec(
        "[STEP|all] [--skip-changed] [--dry-run]",
        "put the files back as they were before a step",
        "both",
    ),
    "rules": CommandSpec(
        "[allow|deny|forget KIND PATTERN]",
        "list or change this project's rules for effects",
        "harness",
        {"KIND": "effects"},
    ),
    "reset": CommandSpec("", "start a new conversation", "harness"),
    "trust": CommandSpec("", "trust this project's ipyrlm.toml", "harness"),
    "clear": CommandSpec(
        "",
        "delete the journals, the recorded replies and the saved copies of children's contexts",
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
