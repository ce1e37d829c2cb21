"""Describe a namespace without reading, computing or revealing any of its data."""

import re
from collections import OrderedDict, defaultdict, deque
from collections.abc import Mapping
from itertools import islice
from types import ModuleType
from typing import Any

from ipyrlm.core.cells import Variable

_IPYTHON_HISTORY = re.compile(r"_+|_i+|_i?\d+|_[dio]h|In|Out|__\w+__|get_ipython|exit|quit|open")
_MAX_COLUMNS = 500
_ITEMS_SEEN = 200
_CONTAINERS = (list, tuple, set, frozenset, dict, defaultdict, OrderedDict, deque)


def describe_namespace(namespace: Mapping[str, Any]) -> tuple[Variable, ...]:
    return tuple(
        _describe(name, value)
        for name, value in list(namespace.items())
        if isinstance(name, str) and not _IPYTHON_HISTORY.fullmatch(name)
    )


def is_frame(value: object) -> bool:
    return _frame_library(value) is not None


def _frame_library(value: object) -> str | None:
    frames = (kind for kind in type(value).__mro__ if kind.__name__ == "DataFrame")
    packages = (kind.__module__.partition(".")[0] for kind in frames)
    return next((package for package in packages if package in ("pandas", "polars")), None)


def _describe(name: str, value: Any) -> Variable:
    kind = type(value)
    package = str(kind.__module__).partition(".")[0]
    origin = f"{kind.__module__}.{kind.__name__}"
    if issubclass(kind, ModuleType):
        module = str(vars(value).get("__name__"))
        return Variable(name, f"module {module}", "module", module)
    if callable(value):
        if package in ("builtins", "numpy"):  # A function or a class, whose attributes run no code.
            origin = f"{getattr(value, '__module__', None)}.{getattr(value, '__name__', '')}"
        return Variable(name, "class" if issubclass(kind, type) else "function", "callable", origin)
    if library := _frame_library(value):
        columns = tuple(map(str, value.columns[:_MAX_COLUMNS]))
        shown = ", ".join(columns[:12]) + (", …" if len(columns) > 12 else "")
        summary = f"{library} DataFrame, {len(value):,} rows; columns {shown}"
        return Variable(name, summary, "object", origin, columns)
    if kind in (str, bytes, list, tuple, set, dict):
        summary = f"{kind.__name__} of length {len(value):,}"
    else:
        prefix = f"{package} " if package in ("pandas", "polars", "numpy") else ""
        summary = prefix + kind.__name__
    return Variable(name, summary, "object", origin, holds=_types_within(value))


def _types_within(value: Any) -> tuple[str, ...]:
    items = [value]
    for item in items:  # Breadth first, as it grows.
        if type(item) in _CONTAINERS:
            room = min(_ITEMS_SEEN - len(items), _ITEMS_SEEN // 4)
            items += islice(item.values() if isinstance(item, dict) else item, room)
    kinds = set(map(type, items[1:]))
    return tuple(sorted(f"{kind.__module__}.{kind.__name__}" for kind in kinds))
