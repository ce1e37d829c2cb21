"""The values that a query's `?` and `$name` stand for. DuckDB binds them, so they are never SQL."""

from collections.abc import Collection, Mapping, Sequence, Set
from typing import Any

from ipyrlm.core.errors import SourceError

Params = Sequence[Any] | Mapping[str, Any] | None
Values = Mapping[str, Any]
"""By name, in lower case. Those of `?` are named 1, 2…, as they are in DuckDB."""


def values_of(params: Params) -> Values:
    if isinstance(params, Mapping):
        return {str(name).lower(): _plain(value) for name, value in params.items()}
    if params is None or isinstance(params, list | tuple):
        return {str(number): _plain(value) for number, value in enumerate(params or (), 1)}
    raise SourceError(
        "params is a list with a value for each ?, or a dict with one for each $name. "
        "A table to join goes under a keyword, as in sql(query, users=frame)."
    )


def check(names: Collection[str], values: Values) -> None:
    """Raise unless there is a value for each of a query's parameters, and no other."""
    if {name.lower() for name in names} != values.keys():
        raise SourceError(
            f"The query has {_listed(names)}, and params has {_listed(values)}. Pass a list with "
            "a value for each ?, or a dict with one for each $name. Put no quotes around either."
        )


def _listed(names: Collection[str]) -> str:
    if all(name.isdecimal() for name in names):
        return f"{len(names)} by position" if names else "no parameters"
    return ", ".join(f"${name}" for name in sorted(names))


def _plain(value: Any) -> Any:
    """DuckDB takes neither a set, nor a column of a frame, nor one of numpy's numbers."""
    if str(getattr(value, "dtype", "")).startswith("datetime64[ns]"):
        value = value.astype("datetime64[us]")  # Otherwise numpy gives an integer.
    for method in ("to_list", "tolist"):
        if hasattr(value, method):
            return _plain(getattr(value, method)())
    if isinstance(value, Set):
        value = sorted(value, key=repr)
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
