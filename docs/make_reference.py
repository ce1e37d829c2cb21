"""Prints reference.md, from the signatures and docstrings of the public surface."""

import ast
import inspect
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, get_args, get_origin

import ipyrlm
from ipyrlm.repl import effect_functions
from ipyrlm.sources.repos.graph.partition import Partition
from ipyrlm.sources.repos.opened_repo import OpenedRepo

OPENING = """\
# Reference

<!-- `make reference` writes this page from the docstrings. Edit those, not this. -->

Every public function and class. The magics and the command line are under
[questions](questions.md), and the settings have [a page of their own](settings.md)."""

SECTIONS = {
    "Functions": (
        "In the kernel they need no import. In a script, import them from `ipyrlm`.",
        "rlm_open llm_query llm_query_batched sub_RLM rlm_query sub_RLM_batched FINAL claim cite "
        "handle_read rlm_session_objects ask_user task_list",
    ),
    "From a program": ("See [the library call](programs.md#a-library-call).", "ask"),
    "Sources": (
        "`rlm_open` and the methods below return these; the pages on [logs](logs.md) and "
        "[repositories](repositories.md) show them in use. All but `Partition` can be imported "
        "from `ipyrlm`, for annotations and `isinstance`. Their constructors are not public.",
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
        "need [a grant](acting.md).",
        "edit_file write_file shell Command fetch find_tools call_tool load_skill",
    ),
    "Plug-ins": ("Subclass this to [add a kind of source](plugins.md).", "FileSource"),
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
    yield " · ".join(link(title) for title in SECTIONS)
    for title, (introduction, names) in SECTIONS.items():
        yield f"## {title}\n\n{introduction}"
        for name in names.split():
            yield from entry(name, OBJECTS[name])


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
        yield f"It also has the {' and the '.join(map(link, shared))}."
    yield from method_entries(name, groups.get((name,), {}))
    for title, owners in shared.items():
        if name == owners[-1]:
            yield f"### {title[0].upper()}{title[1:]}"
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
    """A field's docstring is the string below it, which only the source holds."""
    rows = []
    for field, below in pairwise([*ast.parse(inspect.getsource(cls)).body[0].body, None]):
        if isinstance(field, ast.AnnAssign) and not field.target.id.startswith("_"):
            text = below.value.value if isinstance(below, ast.Expr) else ""
            cells = [f"`{field.target.id}`", f"`{type_of(field, cls)}`", text]
            rows.append(" | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells))
    if rows:
        yield "\n".join(["| Field | Type | Holds |", "|---|---|---|", *(f"| {r} |" for r in rows)])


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


def link(title: str) -> str:
    return f"[{title}](#{title.lower().replace(' ', '-')})"


if __name__ == "__main__":
    print("\n\n".join(page()))
