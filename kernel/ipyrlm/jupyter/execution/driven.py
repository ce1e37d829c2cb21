"""What a program that drives the kernel calls in it: the other end of `headless/session.py`."""

import builtins
import sys
from pathlib import Path
from typing import Any

import msgspec

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Parcel, Source
from ipyrlm.repl import functions
from ipyrlm.repl.contexts import given
from ipyrlm.repl.plain_cells import run_plain_cell
from ipyrlm.sources import unpack
from ipyrlm.sources.kind import rlm_open_arguments
from ipyrlm.sources.registry import kind_named

RESULT = "application/vnd.ipyrlm.result+json"


def call(namespace: dict[str, Any], function: str, *arguments: Any) -> None:
    """Call one of this module's functions, and publish what it returns."""
    from IPython.display import publish_display_data

    result = msgspec.to_builtins(globals()[function](namespace, *arguments))
    publish_display_data({RESULT: {"value": result}})


def receive(namespace: dict[str, Any], file: str) -> None:
    """Assign the driver's own sources and frames, which it has packed."""
    parcels = msgspec.json.decode(Path(file).read_bytes(), type=dict[str, Parcel])
    for name, parcel in parcels.items():
        namespace[name] = _rebuilt(name, parcel)


def _rebuilt(name: str, parcel: Parcel) -> object:
    """What has files is opened from those, because only they can be cited."""
    if (anchor := parcel.anchor) is None:
        return unpack(parcel, functions.services())
    location, options = rlm_open_arguments(anchor)
    whole = functions.rlm_open(location, **options)
    source = kind_named(parcel.kind).select(whole, parcel)
    # A log may grow, since its earlier lines keep their numbers.
    if source._is_view_ and parcel.kind != "log" and whole._anchor_().revision != anchor.revision:
        raise SourceError(f"The files of `{name}` have changed since it was made. Make it again.")
    return source


def ask_about(namespace: dict[str, Any], names: list[str]) -> object:
    """A question is about these, whatever else is opened later. Returns the sources' cards."""
    parts = {name: namespace[name] for name in names}
    given.subject = tuple(parts)
    functions.provide(parts)
    # A source keeps its card for the question, but a frame's would be made twice.
    return {name: part._card_() for name, part in parts.items() if isinstance(part, Source)}


def run_cell(namespace: dict[str, Any], code: str, output_chars: int) -> object:
    vars(builtins)["display"] = print
    for name in ("exit", "quit"):  # IPython's own would end the kernel at a later cell.
        namespace[name] = sys.exit
    return run_plain_cell(code, namespace, output_chars)


def read_handle(namespace: dict[str, Any], handle: str, start: int, length: int) -> object:
    from ipyrlm.repl.handles import handles

    return str.__str__(functions.handle_read(handle, start, length)), len(handles.find(handle).text)
