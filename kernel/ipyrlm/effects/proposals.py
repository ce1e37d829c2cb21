"""Work out an edit or a new file without writing it, so that it can be shown first."""

import codecs
import io
import os
import shutil
import stat
import string
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path
from typing import IO

from ipyrlm.core.effects import Edit, Write, stamps
from ipyrlm.core.errors import Refused, UsageError
from ipyrlm.core.folders import cache_folder, config_folder, state_folder
from ipyrlm.effects.edit_matching import replaced

MAX_BYTES = 4 << 20
ChooseEncoding = Callable[[bytes, str | None, str], str]


@dataclass(frozen=True)
class Proposal:
    name: str
    path: Path
    before: bytes | None
    after: bytes
    old_text: str
    new_text: str

    @property
    def diff(self) -> str:
        old, new = (_lines(text) for text in (self.old_text, self.new_text))
        return "\n".join(list(unified_diff(old, new, lineterm="", n=2))[2:])

    def carry_out(self) -> str:
        """Write the file and return its new stamp, unless it changed while the user decided."""
        now = self.path.read_bytes() if os.path.lexists(self.path) else None
        if now != self.before or self.path.resolve() != self.path:
            raise _stale(self.name)
        put(self.path, self.after)
        return stamps(self.after, self.path.stat())[0]


class WritableFolders:
    """The folders in which files may be written. A relative path starts at the first."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.all = list(dict.fromkeys(folder.resolve() for folder in folders))

    def locate(self, given: str) -> tuple[str, Path]:
        """The file's name as rules and the user see it, and its resolved path."""
        try:
            path = (self.all[0] / given).resolve()
        except (RuntimeError, ValueError):
            raise UsageError(f"{given!r} is not a usable path.") from None
        within = [path.relative_to(folder) for folder in self.all if path.is_relative_to(folder)]
        if not within or given.startswith("~"):
            raise Refused(f"{given} leads outside the granted folders.")
        if ".git" in map(str.lower, path.parts) or any(map(path.is_relative_to, own_folders())):
            raise Refused(f"{given} belongs to git or to ipyrlm, and is never written.")
        return (within[0] if path.is_relative_to(self.all[0]) else path).as_posix(), path


def own_folders() -> list[Path]:
    """ipyrlm's settings, state and cache folders."""
    return [folder.resolve() for folder in (config_folder(), state_folder(), cache_folder())]


def encodable(text: str) -> str:
    """Escape the bytes of file names that are not UTF-8, so that a message can be shown."""
    return text.encode(errors="backslashreplace").decode()


def propose_edit(edit: Edit, folders: WritableFolders, choose_encoding: ChooseEncoding) -> Proposal:
    name, path = folders.locate(edit.path)
    if not path.is_file():
        raise UsageError(f"There is no file {name}. write_file creates one.")
    if (status := path.stat()).st_size > MAX_BYTES:
        raise _too_large(name)
    if not status.st_mode & stat.S_IWUSR:
        raise Refused(f"{name} is read-only.")
    before = path.read_bytes()
    if edit.seen is not None and edit.seen not in stamps(before, status):
        raise _stale(name)
    encoding = _with_its_byte_order(choose_encoding(before, _if_plain(edit.encoding), name), before)
    try:
        text = before.decode(encoding, "surrogateescape")
        # Some encodings have two ways to write a character, and Python keeps only one.
        if edit.encoding and text.encode(encoding, "surrogateescape") != before:
            raise UsageError(f"Writing {name} in {encoding} would also change other lines of it.")
        new_text = replaced(text, edit.old, edit.new)
        after = new_text.encode(encoding, "surrogateescape")
    except UnicodeError as error:
        raise UsageError(f"{name} is in {encoding}, which cannot hold this: {error}.") from None
    if after == before:
        raise UsageError("That would change nothing: `new` is what the file has.")
    return Proposal(name, path, before, after, text, new_text)


def propose_file(write: Write, folders: WritableFolders) -> Proposal:
    name, path = folders.locate(write.path)
    if os.path.lexists(path):
        raise UsageError(f"{name} exists, and write_file only creates. Use edit_file.")
    if len(data := write.text.encode()) > MAX_BYTES:
        raise _too_large(name)
    return Proposal(name, path, None, data, "", write.text)


def put(path: Path, data: bytes) -> None:
    """Write a file atomically, or in place if replacing it would lose its owner or hard links."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if other_hard_links(path) or not _replace(path, data):
        overwrite(path, io.BytesIO(data))


def other_hard_links(path: Path) -> int:
    """How many other hard links the file has."""
    return path.stat().st_nlink - 1 if path.is_file() and not path.is_symlink() else 0


def overwrite(path: Path, content: IO[bytes]) -> None:
    """Write a file in place. It is lengthened first, so that a full disk leaves it as it was."""
    content.seek(size := path.stat().st_size)
    try:
        with path.open("ab") as file:
            shutil.copyfileobj(content, file)
    except OSError:
        os.truncate(path, size)
        raise
    content.seek(0)
    with path.open("r+b") as file:
        shutil.copyfileobj(content, file)
        file.truncate()


def copy_attributes(source: Path, target: Path) -> None:
    """Copy the mode and the extended attributes, which hold ACLs, but not the times."""
    shutil.copystat(source, target)
    os.utime(target)


def _replace(path: Path, data: bytes) -> bool:
    """Replace a file atomically. Returns False if we lack the permission to do so."""
    draft = path.with_name(f".ipyrlm-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                old, new = path.stat(), draft.stat()
                if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
                    os.chown(draft, old.st_uid, old.st_gid)
                copy_attributes(path, draft)
            file.write(data)
        if path.exists():
            shutil.copymode(path, draft)  # Writing clears the set-user-ID bit.
        draft.replace(path)
    except PermissionError:
        if not path.exists():
            raise
        return False
    finally:
        draft.unlink(missing_ok=True)
    return True


def _if_plain(encoding: str | None) -> str | None:
    """A cell names the encoding. Unless that keeps ASCII as it is, a diff could hide the edit."""
    with suppress(LookupError, UnicodeError):
        if encoding and string.printable.encode(encoding) == string.printable.encode():
            return encoding
    return None


def _with_its_byte_order(encoding: str, data: bytes) -> str:
    """Name the file's byte order in the encoding, or Python would write the machine's."""
    if encoding not in ("utf-16", "utf-32"):
        return encoding
    big = data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    return f"{encoding}-{'be' if big else 'le'}"


def _lines(text: str) -> list[str]:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    ending = "\n" if "\n" in text else "\r"
    return text.removesuffix(ending).split(ending) if text else []


def _stale(name: str) -> UsageError:
    return UsageError(
        f"{name} has changed since it was read, so nothing was written. Read it again, from the "
        f"working tree or with rlm_open({name!r}, kind='text')."
    )


def _too_large(name: str) -> UsageError:
    return UsageError(f"{name} is over {MAX_BYTES >> 20} MiB, which is the limit for an edit.")
