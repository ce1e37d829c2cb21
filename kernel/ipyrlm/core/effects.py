"""Effects: the edits, commands, fetches and tool calls that a cell asks the harness for.

Only the root's cells may ask. Each request's docstring names the type of its reply.
"""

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
    """The names of the functions that these grants let a cell call."""
    return tuple(name for grant in grants for name in GRANTED_FUNCTIONS.get(grant, ()))


class _Effect(Struct, frozen=True, kw_only=True, tag=True):
    function: ClassVar[str]


class Edit(_Effect, frozen=True, kw_only=True):
    """Returns `EditResult`."""

    function = "edit_file"
    path: str
    old: str
    new: str
    seen: str | None = None
    """The file's version when the REPL last read it: one of its `stamps`."""
    encoding: str | None = None
    """The one with which the file's repository was opened."""


class Write(_Effect, frozen=True, kw_only=True):
    """Returns `EditResult`."""

    function = "write_file"
    path: str
    text: str


class Shell(_Effect, frozen=True, kw_only=True):
    """Returns `ShellResult`."""

    function = "shell"
    command: str
    timeout: Seconds
    idle_timeout: Seconds | None
    background: bool


class Await(_Effect, frozen=True, kw_only=True):
    """Returns `ShellResult`, once a background command has ended or `seconds` have passed."""

    function = "shell"
    job: int
    seconds: float | None
    stop: bool = False


class Fetch(_Effect, frozen=True, kw_only=True):
    """Returns `FetchedPage`."""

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


class EditResult(Struct, frozen=True):
    """The result of an edit: a report for the model, and the stamp of the file's new version."""

    report: str
    stamp: str


class ShellResult(Struct, frozen=True):
    """A command's output so far. `returncode` is None while it runs."""

    job: int
    returncode: int | None
    output: str
    stopped: str = ""
    """Why it was stopped, if it did not end by itself."""


class FetchedPage(Struct, frozen=True):
    """A fetched web page, as text."""

    url: str
    text: str


def status_stamp(status: os.stat_result) -> str:
    """Identify a version of a file by its size, modification time and inode."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ino}"


def stamps(data: bytes, status: os.stat_result) -> tuple[str, ...]:
    """All that identifies this version of a file: its git blob ids, and its `status_stamp`."""
    blob = b"blob %d\0%b" % (len(data), data)
    ids = (hashlib.new(name, blob, usedforsecurity=False) for name in ("sha1", "sha256"))
    return (*(id.hexdigest() for id in ids), status_stamp(status))
