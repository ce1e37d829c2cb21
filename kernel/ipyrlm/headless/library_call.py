"""`ipyrlm.ask`: a question from any Python program."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from keyword import iskeyword
from pathlib import Path
from typing import Any

from ipyrlm.core.answer import Answer
from ipyrlm.core.cells import FUNCTIONS
from ipyrlm.core.errors import UsageError
from ipyrlm.core.source import Source
from ipyrlm.headless.data import Data
from ipyrlm.headless.one_question import OneQuestion
from ipyrlm.repl.contexts import Packer
from ipyrlm.repl.functions import services
from ipyrlm.repl.namespace import is_frame
from ipyrlm.sources.logs.opened_log import OpenedLog
from ipyrlm.sources.repos.opened_repo import OpenedRepo

_OWN_KINDS = ("log", "repo", "table", "text")


def ask(
    question: str,
    *sources: Any,
    rev: str | Sequence[str] | None = None,
    kind: str | None = None,
    out: str | os.PathLike[str] | None = None,
    notebook: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    verbose: bool = False,
    **settings: Any,
) -> Answer:
    """Answer a question in a new kernel, as `ipyrlm ask` does, and return the `Answer`.

    Each source is a path, a glob, a URL, what `rlm_open` returned, a view, or a pandas or Polars
    frame. You can also pass a list of these, or a dict that names them for the model.

    Check the answer's `status`, because reaching a limit raises nothing. A wrong argument, an
    unreadable file or an unreachable model raises `RlmError`. Ctrl-C raises `KeyboardInterrupt`.

    - `rev`, `kind`: how to open the paths, as with `--rev` and `--kind`.
    - `out`: a folder in which the run may write.
    - `notebook`, `report`: where to save the run as a notebook, and the answer as a page.
    - `verbose`: print each step to stderr.
    - `settings`: any [settings](#settings), such as `model` and `max_cost`, for this call.
    """
    if not isinstance(question, str):
        raise UsageError(f"The question comes first, as a string, not a {type(question).__name__}.")
    if kind not in (None, "log", "table"):
        raise UsageError(f"kind is 'log' or 'table', not {kind!r}. For others, use rlm_open.")
    revs: list[Any] = list(rev) if isinstance(rev, list | tuple) else [] if rev is None else [rev]
    if not all(isinstance(each, str) for each in revs):
        raise UsageError(f"rev is a commit, branch or tag as a string, not {rev!r}.")
    given = {name: _as_text(value) for name, value in settings.items() if value is not None}
    files = {"out": _as_text(out), "notebook": _as_text(notebook), "report": _as_text(report)}
    asked = OneQuestion(question, given, **files)
    with tempfile.TemporaryDirectory(prefix="ipyrlm-") as folder:
        data = _gathered(list(_each(sources)), revs, kind, Path(folder))
        answer = asked.answer(data, verbose=verbose)
    if answer.stop_reason == "interrupted":  # Or Ctrl-C could not stop a loop of questions.
        raise KeyboardInterrupt
    return answer


def _as_text(value: Any) -> Any:
    """A path as a string, and a list of paths as strings."""
    if isinstance(value, list | tuple):
        return list(map(_as_text, value))
    return os.fsdecode(value) if isinstance(value, os.PathLike) else value


def _each(sources: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    """Each source with its name, which is empty if the caller gave it none."""
    for source in sources:
        if isinstance(source, Mapping):
            yield from ((_checked_name(name), value) for name, value in source.items())
        elif isinstance(source, list | tuple):
            yield from _each(source)
        else:
            yield "", source


def _checked_name(name: object) -> str:
    is_a_name = isinstance(name, str) and name.isidentifier() and not iskeyword(name)
    if not is_a_name or str(name).startswith("_") or name in FUNCTIONS:
        raise UsageError(f"{name!r} cannot name a source. Use a word, such as 'before'.")
    return str(name)


def _gathered(
    sources: list[tuple[str, Any]], revs: list[str], kind: str | None, folder: Path
) -> Data:
    if not sources:
        raise UsageError("Give a path, a source or a frame to ask about, after the question.")
    if revs and not any(_is_a_path(value) for name, value in sources if not name):
        raise UsageError("rev applies to paths without names. For others, use rlm_open(rev=…).")
    # Paths are opened together, as on the command line, so that rotated files make one log.
    paths = [_as_text(value) for name, value in sources if not name and _is_a_path(value)]
    data = Data()
    for name, value in sources:
        several = value if isinstance(value, list | tuple) and value else [value]
        if not all(map(_is_a_path, several)):
            own = _handed_over(value, folder)
        elif name:
            own = Data.at(_as_text(several), [], kind)
        elif paths:
            own, paths = Data.at(paths, revs, kind), []
        else:
            continue
        is_one = len(own.names) == 1
        data.add(own, {old: name if is_one else f"{name}_{old}" for old in own.names if name})
    return data


def _is_a_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and not isinstance(value, Source)


def _handed_over(value: object, folder: Path) -> Data:
    if not (isinstance(value, Source) or is_frame(value)):
        raise UsageError(
            f"A {type(value).__name__} cannot be asked about. Give a path, a DataFrame, or what "
            "rlm_open returned."
        )
    if isinstance(value, OpenedLog | OpenedRepo) and (anchor := value._anchor_()):
        return Data.whole(anchor.kind, anchor)
    if isinstance(value, Source):
        value._page_(0, 1)  # This raises if its file has been replaced.
    (parcel,) = Packer(folder, services()).pack(value).values()
    if isinstance(value, Source) and value._is_view_ and not parcel.anchor:
        raise UsageError("This view has no file in which to check citations. Pass `view.frame()`.")
    name = parcel.kind if parcel.kind in _OWN_KINDS else "data"
    return Data.packed("df" if name == "table" and not parcel.anchor else name, parcel)
