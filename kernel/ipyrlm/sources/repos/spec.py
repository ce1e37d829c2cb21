"""What a parcel of kind "repo" says. The harness reads this too, and trusts none of it."""

import msgspec

from ipyrlm.core.errors import SourceError
from ipyrlm.core.evidence import COMMIT
from ipyrlm.core.source import Card, Parcel
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.repos.file_text import MAX_BYTES

VERSION = 1
_MAX_SPANNED_LINES = 2**30


class LentHistory(msgspec.Struct, frozen=True):
    folder: str
    """A bare repository, but for its objects."""
    objects: str
    prefix: bytes
    commit: str | None
    encoding: str | None


class _WithEveryCommit(dict[str, LineSet | None]):
    def __contains__(self, document: object) -> bool:
        return super().__contains__(document) or str(document).startswith(COMMIT)

    def __missing__(self, document: str) -> None:
        return None


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    version: int
    card: Card
    revision: str
    is_view: bool
    has_every_file: bool
    files: dict[str, list[tuple[int, int]] | None]
    """The first and last of each run of lines, in order; None for a whole file."""
    skipped: list[str]
    shards: list[tuple[str, str]]
    """For each shard, the first path that it holds, and the shard's own file."""
    outlines: str
    history: LentHistory | None = None

    def scope(self) -> dict[str, LineSet | None]:
        """The lines of each document, with None for a whole file."""
        held = {
            file: None
            if runs is None
            else LineSet.join(LineSet.span(first, last + 1) for first, last in runs)
            for file, runs in self.files.items()
        }
        return _WithEveryCommit(held) if self.history else held

    def selection(self) -> list[tuple[str, list[object]]]:
        """The methods, with their arguments, that take this from the whole repository."""
        if self.is_view:
            whole = [(1, MAX_BYTES)]
            runs = [(file, *run) for file, own in self.files.items() for run in own or whole]
            return [("lines", [runs])]
        calls: list[tuple[str, list[object]]] = []
        if not self.has_every_file:
            calls.append(("part", [[*self.files, *self.skipped]]))
        if self.history:
            calls.append(("with_history", []))
        return calls


def read_spec(parcel: Parcel) -> Spec:
    try:
        spec = msgspec.convert(parcel.spec, Spec)
    except msgspec.MsgspecError as error:
        raise _malformed(str(error)) from None
    if parcel.kind != "repo" or spec.version != VERSION:
        raise _malformed(f"it is a {parcel.kind} of version {spec.version}")
    spanned = 0
    for file, runs in spec.files.items():
        previous = 0
        for first, last in runs or ():
            if not previous < first <= last <= MAX_BYTES:
                raise _malformed(f"the lines of {file[:200]!r} are out of order or range")
            previous = last
        if (spanned := spanned + previous) > _MAX_SPANNED_LINES:
            raise _malformed("it spans too many lines")
    return spec


def _malformed(cause: str) -> SourceError:
    return SourceError(f"This is not a packed repository: {cause}.")
