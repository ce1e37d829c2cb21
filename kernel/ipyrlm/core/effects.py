"""What a root cell may ask the harness to do to the world. Each docstring names what returns."""

import hashlib
import os
from collections.abc import Iterable
from typing import Any, ClassVar, Literal

from msgspec import Struct

from ipyrlm.core.settings import Seconds

Category = Literal["edit", "shell", "web", "mcp"]

GRANTED_FUNCTIONS = {
    "edit": ("edit_file", "write_file"),
    "shell": ("shell",),
    "web": ("fetch",),
    "mcp": ("find_tools", "call_tool"),
}


def functions_of(grants: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for grant in grants for name in GRANTED_FUNCTIONS.get(grant, ()))


class _Effect(Struct, frozen=True, kw_only=True, tag=True):
    function: ClassVar[str]


class Edit(_Effect, frozen=True, kw_only=True):
    """Returns `Written`."""

    function = "edit_file"
    path: str
    old: str
    new: str
    seen: str | None = None
    """The stamp of the file as the REPL last read it."""


class Write(_Effect, frozen=True, kw_only=True):
    """Returns `Written`."""

    function = "write_file"
    path: str
    text: str


class Shell(_Effect, frozen=True, kw_only=True):
    """Returns `Ran`."""

    function = "shell"
    command: str
    timeout: Seconds
    idle_timeout: Seconds | None
    background: bool


class Await(_Effect, frozen=True, kw_only=True):
    """Returns `Ran`, once a background command has ended or `seconds` have passed."""

    function = "shell"
    job: int
    seconds: float | None
    stop: bool = False


class Fetch(_Effect, frozen=True, kw_only=True):
    """Returns `Page`."""

    function = "fetch"
    url: str


class FindTools(_Effect, frozen=True, kw_only=True):
    """Returns text."""

    function = "find_tools"
    keywords: str


class CallTool(_Effect, frozen=True, kw_only=True):
    """Returns JSON data."""

    function = "call_tool"
    name: str
    arguments: dict[str, Any]


Effect = Edit | Write | Shell | Await | Fetch | FindTools | CallTool


class Written(Struct, frozen=True):
    report: str
    stamp: str


class Ran(Struct, frozen=True):
    job: int
    returncode: int | None
    output: str
    stopped: str = ""


class Page(Struct, frozen=True):
    url: str
    text: str


def status_stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ino}"


def stamps(data: bytes, status: os.stat_result) -> tuple[str, ...]:
    """Each way in which a reader may know this version of a file: by git's id, or by its status."""
    blob = b"blob %d\0%b" % (len(data), data)
    ids = (hashlib.new(name, blob, usedforsecurity=False) for name in ("sha1", "sha256"))
    return (*(id.hexdigest() for id in ids), status_stamp(status))
