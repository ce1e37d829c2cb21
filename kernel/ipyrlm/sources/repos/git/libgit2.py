"""The two things for which we use libgit2: git's own diff of lines, and reading many objects.

dulwich does the rest, because libgit2 reads the user's settings and knows only SHA-1.
"""

import os
import ssl
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def _with_no_need_of_certificates() -> Iterator[None]:
    """Importing pygit2 fails where the system's certificates cannot be read, as when confined."""
    before = dict(os.environ)
    try:
        Path(ssl.get_default_verify_paths().cafile or "").open("rb").close()
    except OSError:
        os.environ.update(
            SSL_CERT_FILE="", SSL_CERT_DIR=ssl.get_default_verify_paths().capath or sys.prefix
        )
    try:
        yield
    finally:
        for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
            if name in before:
                os.environ[name] = before[name]
            else:
                os.environ.pop(name, None)


with _with_no_need_of_certificates():
    from pygit2 import DiffHunk, Odb, Patch
    from pygit2.enums import DiffOption

_AS_GIT_DOES = DiffOption.INDENT_HEURISTIC | DiffOption.FORCE_TEXT


def reader(objects: Path) -> Callable[[bytes], bytes]:
    """From an object's id to its bytes, or to a `KeyError`. It is twice as fast as dulwich."""
    read = Odb(str(objects)).read
    return lambda object_id: read(object_id.decode())[1]


def hunks(old: bytes, new: bytes, context_lines: int = 0) -> list[DiffHunk]:
    return Patch.create_from(old, new, flag=_AS_GIT_DOES, context_lines=context_lines).hunks


def added_and_removed(old: bytes, new: bytes) -> tuple[int, int]:
    _, added, removed = Patch.create_from(old, new, flag=_AS_GIT_DOES, context_lines=0).line_stats
    return added, removed


def signed_lines(hunk: DiffHunk) -> list[str]:
    """Each starts with a plus, a minus or a space."""
    return [line.origin + line.content.rstrip("\n") for line in hunk.lines if line.origin in "+- "]
