"""What the lines of a log mean: pure functions over Polars series, with no file I/O.

`detect` reads a sample once and returns a `Layout`. Everything else depends only on that layout and
on the lines it is given, so blocks can be parsed in any order and in any process.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ipyrlm.sources.logs.formats.layout import Layout

if TYPE_CHECKING:
    from ipyrlm.sources.logs.formats import templates
    from ipyrlm.sources.logs.formats.detection import detect
    from ipyrlm.sources.logs.formats.line_parser import banner_lines, parse, record_starts

__all__ = ["Layout", "banner_lines", "detect", "parse", "record_starts", "templates"]

_HOMES = {"detect": "detection"} | dict.fromkeys(
    ["banner_lines", "parse", "record_starts"], "line_parser"
)


def __getattr__(name: str) -> object:
    # Reading a stored Layout must not cost the import of Polars.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name == "templates":
        return import_module(f"{__name__}.templates")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
