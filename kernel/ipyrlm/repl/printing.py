"""While a model's cell runs, frames and views print as listings. The user's cells are untouched.

The classes' own methods are replaced, which covers `print`, f-strings and a cell's last value
alike. The libraries' display options would not do: they pad, and cannot bound the output's size.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from ipyrlm.repl.listings import Listing, of_pandas, of_polars, of_view

_Lister = Callable[[Any], Listing]
_CLASSES: dict[str, tuple[tuple[str, ...], str, _Lister]] = {
    "polars": (("DataFrame", "Series"), "__str__", of_polars),
    "pandas": (("DataFrame", "Series"), "__repr__", of_pandas),
    "ipyrlm.sources.logs.log": (("Log",), "__repr__", of_view),
    "ipyrlm.sources.repos.view": (("View",), "__repr__", of_view),
    "ipyrlm.sources.tables.table": (("Table",), "__repr__", of_view),
}
"""By module: its classes, the method through which they print, and what lists them instead."""


@contextmanager
def as_listings(on_listed: Callable[[Listing], None]) -> Iterator[None]:
    """It imports nothing, so a cell that needs no library pays for none."""
    with ExitStack() as undo:

        def replace_methods(module: ModuleType) -> None:
            classes, method, lister = _CLASSES[module.__name__]
            for kind in filter(None, (getattr(module, name, None) for name in classes)):
                usual = getattr(kind, method)
                undo.callback(setattr, kind, method, usual)
                setattr(kind, method, _printer(usual, lister, on_listed))

        for module in filter(None, map(sys.modules.get, _CLASSES)):
            replace_methods(module)
        sys.meta_path.insert(0, watcher := _ImportWatcher(replace_methods))
        undo.callback(sys.meta_path.remove, watcher)
        yield


def _printer(
    usual: Callable[[Any], str], lister: _Lister, on_listed: Callable[[Listing], None]
) -> Callable[[Any], str]:
    def text_of(value: Any) -> str:
        if lister is of_view and not value._is_view_:  # A whole source prints its card.
            return usual(value)
        try:
            listing = lister(value)
        except (ValueError, OverflowError):  # Python has no such value, as with the year 10000.
            return usual(value)
        on_listed(listing)
        return listing.text

    return text_of


class _ImportWatcher:
    """Reports each module of `_CLASSES` that the cell itself imports, once it has loaded."""

    def __init__(self, on_import: Callable[[ModuleType], None]) -> None:
        self._on_import = on_import

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _CLASSES else None
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_report(module: ModuleType) -> None:
            load(module)
            if self in sys.meta_path:  # A thread's import may outlast the cell.
                self._on_import(module)

        vars(spec.loader)["exec_module"] = load_and_report
        return spec
