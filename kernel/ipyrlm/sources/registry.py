"""Every kind of source by name: ours, and those in the entry-point group `ipyrlm.sources`.

A kind's module is imported only when it is needed, because many children read only a string.
"""

import os
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter
from ipyrlm.core.source import PLAIN_VALUE
from ipyrlm.sources.kind import Kind, OpenRequest

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_BUILT_IN = {
    "log": "ipyrlm.sources.logs.log_kind:LogKind",
    "repo": "ipyrlm.sources.repos.repo_kind:RepoKind",
    "text": "ipyrlm.sources.strings:TextKind",
    "table": "ipyrlm.sources.tables.table_kind:TableKind",
}


@cache
def kind_named(name: str) -> Kind:
    if name in _BUILT_IN:
        kind: Kind = resolve_name(_BUILT_IN[name])()
        return kind
    if name in _plugins():
        return _load(_plugins()[name])
    *names, last = map(repr, [*_BUILT_IN, *_plugins()])
    raise SourceError(
        f"kind must be {', '.join(names)} or {last}, not {name!r}. Is its plug-in installed?"
    )


def recognise(request: OpenRequest, reporter: Reporter) -> str:
    """The name of the kind to open this as. Whatever no other kind recognises is a log."""
    from ipyrlm.sources.bundles.recognition import format_of

    def ours() -> str | None:
        return next((n for n in ("repo", "table") if kind_named(n).recognises(request)), None)

    def a_plugins() -> str | None:
        is_ours = request.has_reading_options or request.rev is not None
        return None if is_ours else recognise_plugin(request, reporter.say)

    # A plug-in's own format may be a zip, which we would take for a bundle.
    if isinstance(request.location, str | os.PathLike) and format_of(Path(request.location)):
        return a_plugins() or ours() or "log"
    return ours() or a_plugins() or "log"


def recognise_plugin(request: OpenRequest, warn: Callable[[str], None]) -> str | None:
    for name in _plugins():
        try:
            if kind_named(name).recognises(request):
                return name
        except Exception as error:  # A faulty plug-in must not stop other files from opening.
            warn(f"The plug-in for {name!r} was passed over. {error}")
    return None


def plugin_code(kinds: Iterable[str] | None = None) -> list[Path]:
    """What a confined process must be allowed to read to import these kinds, or all of them.

    An editable install is outside site-packages. Nothing is imported here, since an import may
    start threads, and a process can be confined only before it has any.
    """
    names = _plugins().keys() if kinds is None else set(kinds) - {*_BUILT_IN, PLAIN_VALUE}
    paths: list[str] = []
    for name in filter(lambda name: name in _plugins(), names):
        if package := find_spec(_plugins()[name].module.partition(".")[0]):
            paths += package.submodule_search_locations or filter(None, [package.origin])
    return list(map(Path, paths))


@cache
def _plugins() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    found = {entry.name: entry for entry in entry_points(group="ipyrlm.sources")}
    return {name: found[name] for name in sorted(found.keys() - {*_BUILT_IN, PLAIN_VALUE})}


def _load(entry: "EntryPoint") -> Kind:
    from ipyrlm.sources.plugin import FileSource, PluginKind

    try:
        loaded = entry.load()
    except Exception as error:
        raise SourceError(f"Cannot load {entry.value}: {error}.") from error
    is_a_source = isinstance(loaded, type) and issubclass(loaded, FileSource)
    if not is_a_source or getattr(loaded, "kind", None) != entry.name:
        raise SourceError(
            f"{entry.value} must be a subclass of ipyrlm.FileSource with kind = {entry.name!r}."
        )
    return PluginKind(loaded)
