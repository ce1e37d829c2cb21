"""The functions that edit, run and fetch. The root's cells have those that `--allow` grants."""

import builtins
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ipyrlm.core import effects
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.repl.cell_runner import Cell
from ipyrlm.repl.contexts import given
from ipyrlm.rpc.link import link
from ipyrlm.sources.read_versions import last_read
from ipyrlm.sources.strings import Document


@dataclass
class _Lent:
    folder: Path = Path()
    pages: list[Document] = field(default_factory=list)
    """The latest pages are kept alive, so that they can be cited by URL."""


_lent = _Lent()


@contextmanager
def lent(names: Sequence[str], folder: str) -> Iterator[None]:
    """Provide these functions for one cell, as builtins so that the user's own names win."""
    _lent.folder = Path(folder)
    vars(builtins).update({name: globals()[name] for name in names})
    try:
        yield
    finally:
        for name in names:
            vars(builtins).pop(name, None)


def edit_file(path: str | os.PathLike[str], old: str, new: str) -> None:
    """Replace `old` with `new` in a file, and print the diff and any new syntax error.

    Needs `--allow edit`. The file must be in a granted folder, and not inside `.git`. A relative
    path starts at the first granted folder.

    `old` must match exactly one place. Small differences in white space or escapes are forgiven,
    and `new` is adjusted to match. A blank `old` fills an empty file. The edit is refused if the
    file has changed since the model read it.

    The file keeps its encoding, line ends, mode, owner and hard links. It is replaced atomically,
    unless keeping its owner or links means writing in place. Syntax is checked for JSON, TOML and
    the languages that `repo.symbols` reads.
    """
    real = _real(path)
    seen, encoding = _stamp_of(real), _encoding_of(real)
    _write(effects.Edit, path=os.fspath(path), old=old, new=new, seen=seen, encoding=encoding)


def write_file(path: str | os.PathLike[str], text: str) -> None:
    """Create a file that holds `text`, in UTF-8. It never overwrites one. Needs `--allow edit`."""
    _write(effects.Write, path=os.fspath(path), text=text)


class Command:
    """What `shell` returns: a command that has ended, or is running in the background."""

    returncode: int | None
    """Its exit code, or None while it runs."""
    output: str
    """What it had printed when it was last waited for. A very long output loses its middle."""

    def __init__(self, ran: effects.ShellResult) -> None:
        self._take(ran)

    def wait(self, seconds: float | None = None) -> "Command":
        """Wait until it ends, or for at most `seconds`. Returns the command, brought up to date."""
        return self._ask(seconds=seconds)

    def stop(self) -> "Command":
        """End it now. Returns the command, brought up to date."""
        return self._ask(seconds=None, stop=True)

    def __repr__(self) -> str:
        state = "still running" if self.returncode is None else f"exit code {self.returncode}"
        return f"{self.output.rstrip()}\n[{self._stopped or state}]".lstrip("\n")

    def _ask(self, **arguments: Any) -> "Command":
        if self.returncode is None:
            self._take(_do(effects.Await, effects.ShellResult, job=self._job, **arguments))
        return self

    def _take(self, ran: effects.ShellResult) -> None:
        self.returncode, self.output = ran.returncode, ran.output
        self._job, self._stopped = ran.job, ran.stopped and f"ended because {ran.stopped}"
        refresh_working_trees()


def shell(
    command: str, *, timeout: float = 300, idle_timeout: float | None = 60, background: bool = False
) -> Command:
    """Run a shell command in the first granted folder. Needs `--allow shell`.

    It runs in Bash, or else in `/bin/sh`. It has no input and none of your `*_API_KEY` variables,
    and `python` means the kernel's Python. When it ends, so does every process that it started.
    Only on Linux does that include daemons.

    It is stopped after `timeout` seconds, or after `idle_timeout` seconds without output. With
    `background`, this function returns at once and `idle_timeout` does not apply. The command then
    ends with the question at the latest.
    """
    idle = None if background else idle_timeout
    options = {"timeout": timeout, "idle_timeout": idle, "background": background}
    return Command(_do(effects.Shell, effects.ShellResult, command=command, **options))


def fetch(url: str) -> Document:
    """Download a page as a string, with HTML turned into Markdown. Needs `--allow web`.

    The page must be text. `cite(page, first, last)` cites its lines. An address that is not on the
    public internet needs `--allow web,private`. A redirect to another site needs approval again.

    Proxy settings are not used. `SSL_CERT_FILE` can name your own certificate authorities.
    """
    page: effects.FetchedPage = _do(effects.Fetch, effects.FetchedPage, url=url)
    document = Document(page.text, page.url)
    given.opened[id(document)] = document
    _lent.pages = [*_lent.pages[-15:], document]
    return document


def find_tools(keywords: str) -> None:
    """Print the five MCP tools that best match `keywords`, each with the schema of its arguments.

    Needs `--allow mcp`.
    """
    if Cell.current:
        Cell.current.reads_deliberately = True
    print(_do(effects.FindTools, str, keywords=keywords))


def call_tool(name: str, arguments: Mapping[str, Any] | None = None) -> Any:
    """Call the MCP tool named `server.tool`, and return its data or text. Needs `--allow mcp`."""
    return _do(effects.CallTool, Any, name=name, arguments=arguments or {})


def load_skill(name: str, file: str = "") -> None:
    """Give the model a skill's `SKILL.md`, or another `file` of its folder, when this cell ends."""
    if Cell.current:
        Cell.current.skills += ((str(name), str(file)),)


def refresh_working_trees() -> None:
    """Make the open repositories notice files that have changed on disk."""
    for source in given.in_context() + given.elsewhere():
        with suppress(RlmError):
            source._follow_edits_()


def _write(kind: type[effects.Edit | effects.Write], path: str, **arguments: Any) -> None:
    try:
        written: effects.EditResult = _do(kind, effects.EditResult, path=path, **arguments)
    finally:
        refresh_working_trees()
    last_read[_real(path)] = written.stamp
    print(written.report)


def _real(path: str | os.PathLike[str]) -> str:
    return os.path.realpath(_lent.folder / path)


def _stamp_of(path: str) -> str | None:
    """Which version of a file the model saw: the last that it read, or else a repository's."""
    stamps = (source._stamp_(path) for source in given.in_context() + given.elsewhere())
    return last_read.get(path) or next(filter(None, stamps), None)


def _encoding_of(path: str) -> str | None:
    named = (source._encoding_(path) for source in given.in_context() + given.elsewhere())
    return next(filter(None, named), None)


def _do(kind: Any, returns: Any, **arguments: Any) -> Any:
    try:
        effect = msgspec.convert(arguments, kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"{kind.function}: {str(error).replace('$.', '')}.") from None
    return link.call(effect, returns)
