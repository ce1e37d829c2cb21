"""Prints reference.md, from the docstrings, help texts and settings of the public surface."""

import argparse
import ast
import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, get_args, get_origin

import msgspec

import ipyrlm
from ipyrlm.cli import _parser
from ipyrlm.core.commands import COMMANDS
from ipyrlm.core.settings import OPTIONS, McpServer, ProviderEntry, Settings, flag
from ipyrlm.repl import effect_functions
from ipyrlm.sources.repos.graph.partition import Partition
from ipyrlm.sources.repos.opened_repo import OpenedRepo

OPENING = """\
# Reference

<!-- `make reference` writes this page from the code. Edit its docstrings and help texts. -->

Every magic, command, setting, function and class. The [glossary](glossary.md) has the terms."""

QUESTION = """\
`%%rlm [OPTIONS] QUESTION`

Ask a question. It goes after the options, on the same line or below them. The model gets it exactly
as you typed it.

Write `@name` in the question to say which variable it is about: a source, a view, a string, or a
pandas or Polars frame. If you name none, the question is about all the open sources. If none is
open, it is about your last four frames.

Each option but `-o` changes the [setting](#settings) of the same name, for this question only."""

SETTINGS = """\
Put a setting in your `settings.toml`, or change it with `%rlm config max_cost 0.25`. Each also has
an environment variable, which is `IPYRLM_` and its name in capitals: `IPYRLM_MAX_COST`. See
[where settings come from](topics/models.md#where-settings-come-from)."""

SETTING_TABLES = {
    "A provider's entry": (
        "The fields of `[providers.NAME]`. See [an example](topics/models.md#add-a-provider).",
        ProviderEntry,
    ),
    "An MCP server's entry": (
        "The fields of `[mcp_servers.NAME]`. See [MCP servers](topics/extending.md#mcp-servers).",
        McpServer,
    ),
}

SECTIONS = {
    "Functions": (
        "In a notebook they need no import, and a variable of yours with the same name wins. In a "
        "script, import them from `ipyrlm`. Each question also sets three variables: `contexts` "
        "holds its sources by name, and `context` and `ctx` are both the first of them.",
        "rlm_open llm_query llm_query_batched sub_RLM rlm_query sub_RLM_batched FINAL claim cite "
        "handle_read rlm_session_objects ask_user task_list",
    ),
    "From a program": ("See [the library call](topics/programs.md#a-library-call).", "ask"),
    "Sources": (
        "`rlm_open` and the methods below return these. The pages on [logs](topics/logs.md), "
        "[tables](topics/tables.md) and [repositories](topics/repositories.md) show them in use. "
        "All but `Partition` can be imported from `ipyrlm`, for annotations and `isinstance`. "
        "Their constructors are not public.",
        "Source Log Repo View Partition Table",
    ),
    "Answers": (
        "What a question or a child gives back. The classes can be imported from `ipyrlm`.",
        "Answer Usage Claim Evidence Citation Failure",
    ),
    "Errors": (
        "Import them from `ipyrlm`. Catching `RlmError` catches them all.",
        "RlmError UsageError SourceError LimitReached ModelError",
    ),
    "Functions that act": (
        "Only the model's own cells have them, and they cannot be imported. All but `load_skill` "
        "need [your permission](topics/acting.md).",
        "edit_file write_file shell Command fetch find_tools call_tool load_skill",
    ),
    "Plug-ins": (
        "Subclass this to [add a kind of source](topics/extending.md#source-plug-ins).",
        "FileSource",
    ),
}
"""Each section's introduction, and its names in the order to read them."""

EXPORTED = {name: getattr(ipyrlm, name) for name in ipyrlm.__all__}
OBJECTS = vars(effect_functions) | {"Partition": Partition} | EXPORTED
OPENED = {"Repo": OpenedRepo}
"""The repository that `rlm_open` returns is of a subclass, which adds `refresh`."""
WITH_METHODS = {
    "Log": "log",
    "Repo": "repo",
    "View": "view",
    "Table": "table",
    "Command": "command",
    "FileSource": "source",
}
"""Each with a name for an instance. Of the other classes, only the fields are public."""


def page() -> Iterator[str]:
    listed = {name for _, names in SECTIONS.values() for name in names.split()}
    if missing := EXPORTED.keys() - listed:
        raise SystemExit(f"Give {', '.join(sorted(missing))} a place in SECTIONS, in {__file__}.")
    yield OPENING
    from_tables = {"Magics": magics(), "The command line": command_line(), "Settings": settings()}
    yield " · ".join(map(link, [*from_tables, *SECTIONS]))
    for title, blocks in from_tables.items():
        yield f"## {title}"
        yield from blocks
    for title, (introduction, names) in SECTIONS.items():
        yield f"## {title}\n\n{introduction}"
        for name in names.split():
            yield from entry(name, OBJECTS[name])


def magics() -> Iterator[str]:
    options = [(code("-o NAME"), "Keep the [Answer](#answer) in the variable `NAME`")]
    options += [(code(flag(name), value), text) for name, (value, text) in OPTIONS.items()]
    yield f"### %%rlm\n\n{QUESTION}"
    yield table(["Option", "Meaning"], options)
    yield "### %rlm\n\n`%rlm` alone is the same as `%rlm status`."
    commands = [(code("%rlm", word, spec.arguments), spec.help) for word, spec in COMMANDS.items()]
    yield table(["Command", "Meaning"], commands)


def command_line() -> Iterator[str]:
    """Not argparse's own help, which varies with Python's version and the terminal's width."""
    yield (
        "`ipyrlm --version` prints the version, and `--help` works after any command. "
        "See [the commands in use](topics/programs.md)."
    )
    (commands,) = (action for action in _parser()._actions if action.dest == "command")
    for name, parser in commands.choices.items():
        arguments = [action for action in parser._actions if action.dest != "help"]
        own = [a for a in arguments if a.dest not in OPTIONS or a.help != OPTIONS[a.dest][1]]
        shared = [code(action.option_strings[0]) for action in arguments if action not in own]
        usage = [written(action) for action in arguments if not action.option_strings]
        usage += ["[OPTIONS]"] * (len(usage) < len(arguments))
        yield f"### ipyrlm {name}\n\n{code('ipyrlm', name, *usage)}"
        yield f"{capitalised(parser.description)}. {parser.epilog or ''}".strip()
        if own:
            yield table(["Argument", "Meaning"], [(code(written(a)), a.help) for a in own])
        if shared:
            yield f"It also takes {', '.join(shared)}, as [`%%rlm`](#magics) does."


def written(action: argparse.Action) -> str:
    """An argument as a usage line has it, such as `--rev REV` or `[PATH…]`."""
    value = action.metavar or "|".join(action.choices or [action.dest.upper()])
    if action.option_strings:
        return action.option_strings[0] + ("" if action.nargs == 0 else f" {value}")
    return {None: "{}", "?": "[{}]", "+": "{}…", "*": "[{}…]"}[action.nargs].format(value)


def settings() -> Iterator[str]:
    yield SETTINGS
    yield table(["Setting", "Default", "Meaning"], setting_rows(Settings))
    for title, (introduction, cls) in SETTING_TABLES.items():
        yield f"### {title}\n\n{introduction}"
        yield table(["Field", "Default", "Meaning"], setting_rows(cls))


def setting_rows(cls: type) -> Iterator[tuple[str, str, str]]:
    meanings = {field.target.id: text for field, text in documented_fields(cls)}
    for field in msgspec.structs.fields(cls):
        if not meanings[field.name]:
            raise SystemExit(f"{cls.__name__}.{field.name} is public, so it needs a docstring.")
        yield code(field.name), default_of(field), meanings[field.name]


def default_of(field: msgspec.structs.FieldInfo) -> str:
    """As a settings file would have it. It is blank for a setting that is unset or empty."""
    if field.required:
        return "required"
    if isinstance(field.default, bool):
        return code(str(field.default).lower())
    if isinstance(field.default, int | float):
        return code(f"{field.default:_}".removesuffix(".0"))
    return code(field.default) if isinstance(field.default, str) and field.default else ""


def entry(name: str, value: object) -> Iterator[str]:
    yield f"### {name}"
    if value.__name__ != name:
        yield f"Another name for {link(value.__name__)}."
    elif inspect.isfunction(value):
        yield f"`{name}{parameters(value)}`\n\n{docstring(value)}"
    elif issubclass(value, Exception):
        # The rest describes attributes that only the harness fills in.
        yield docstring(value).partition("\n\n")[0]
    else:
        yield docstring(value)
        yield from field_table(value)
        yield from methods_of(name)


def methods_of(name: str) -> Iterator[str]:
    """Those that it shares are printed after the last class that has them."""
    groups = method_groups()
    shared = {
        f"methods of {', '.join(owners[:-1])} and {owners[-1]}": owners
        for owners in groups
        if name in owners and len(owners) > 1
    }
    if shared:
        yield f"It has more methods under: {' · '.join(map(link, shared))}."
    yield from method_entries(name, groups.get((name,), {}))
    for title, owners in shared.items():
        if name == owners[-1]:
            yield f"### {capitalised(title)}"
            yield from method_entries(owners[0], groups[owners])


def method_groups() -> dict[tuple[str, ...], dict[object, str]]:
    """Each method and its name, under the classes that have it, so that it is printed once."""
    owners: dict[tuple[object, str], list[str]] = {}
    for owner in WITH_METHODS:
        cls = OPENED.get(owner, OBJECTS[owner])
        for name, member in inspect.getmembers(cls):
            if not name.startswith("_") and (callable(member) or isinstance(member, property)):
                owners.setdefault((member, name), []).append(owner)
    groups: dict[tuple[str, ...], dict[object, str]] = {}
    for (member, name), classes in owners.items():
        groups.setdefault(tuple(classes), {})[member] = name
    return groups


def method_entries(owner: str, methods: dict[object, str]) -> Iterator[str]:
    for member, name in methods.items():
        call = "" if isinstance(member, property) else parameters(member)
        holder = owner if inspect.ismethod(member) else WITH_METHODS[owner]
        yield f"#### `{holder}.{name}{call}`\n\n{docstring(member)}"


def field_table(cls: type) -> Iterator[str]:
    fields = documented_fields(cls)
    if rows := [(code(f.target.id), code(type_of(f, cls)), text) for f, text in fields]:
        yield table(["Field", "Type", "Holds"], rows)


def documented_fields(cls: type) -> Iterator[tuple[ast.AnnAssign, str]]:
    """A field's docstring is the string below it, which only the source holds."""
    for field, below in pairwise([*ast.parse(inspect.getsource(cls)).body[0].body, None]):
        if isinstance(field, ast.AnnAssign) and not field.target.id.startswith("_"):
            yield field, below.value.value if isinstance(below, ast.Expr) else ""


def type_of(field: ast.AnnAssign, cls: type) -> str:
    """With an alias such as `Status` spelled out, since the reader cannot look it up."""

    def spelled_out(word: re.Match[str]) -> str:
        alias = getattr(inspect.getmodule(cls), word[0], None)
        return f"Literal{list(get_args(alias))}" if get_origin(alias) is Literal else word[0]

    return re.sub(r"\w+", spelled_out, ast.unparse(field.annotation))


def parameters(function: object) -> str:
    """As in a call: without `self` and the annotations."""
    found = inspect.signature(function).parameters.values()
    return str(
        inspect.Signature([p.replace(annotation=p.empty) for p in found if p.name != "self"])
    )


def docstring(value: object) -> str:
    if not (text := inspect.getdoc(value)):
        raise SystemExit(f"{value} is public, so it needs a docstring.")
    return text


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        escaped = (capitalised(" ".join(cell.split())).replace("|", r"\|") for cell in cells)
        return f"| {' | '.join(escaped)} |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def code(*words: str | None) -> str:
    return f"`{' '.join(filter(None, words))}`"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def link(title: str) -> str:
    return f"[{title}](#{title.lower().replace(',', '').replace(' ', '-')})"


if __name__ == "__main__":
    print("\n\n".join(page()))
