"""A commit's object, read in two parts: its place in the graph, and who made it and why."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from dulwich.objects import ObjectID

SHORT_ID = 12

_PLACE = re.compile(rb"tree (\w+)\n((?:parent \w+\n)*)(?:.+\n)*?committer .*> +(\d*)")
_AUTHOR = re.compile(r"^author ([^<\n]*)<([^>\n]*)>+ *(\d*)", re.MULTILINE)
_ENCODING = re.compile(rb"^encoding ([\w-]+)$", re.MULTILINE)
_IDENTITY = re.compile(r"([^<>]*)<([^<>]*)>")
_LAST_TIME = 253_402_300_799
"""The end of the year 9999, the latest time that Python can hold."""


class Commit(NamedTuple):
    """All that a walk needs. dulwich's own class is too large to keep by the thousand."""

    id: ObjectID
    tree: ObjectID
    parents: list[ObjectID]
    """Those that this clone has."""
    committed: int
    is_shallow_edge: bool = False
    """It has parents that a shallow clone left out."""

    @property
    def short_id(self) -> str:
        return self.id[:SHORT_ID].decode()


class Description(NamedTuple):
    time: datetime
    """When it was written, which a rebase leaves as it was."""
    author: str
    email: str
    subject: str
    body: str


def parse(commit_id: ObjectID, data: bytes) -> Commit:
    if not (found := _PLACE.match(data)):
        raise ValueError(f"{commit_id.decode()} is no commit")
    tree, parents, time = found.groups()
    return Commit(commit_id, tree, parents.split()[1::2], int(time or 0))  # type: ignore[arg-type]


def describe(data: bytes) -> Description:
    declared = _ENCODING.search(data.partition(b"\n\n")[0])
    try:
        text = data.decode(declared[1].decode() if declared else "utf-8", "replace")
    except (LookupError, UnicodeError):
        text = data.decode(errors="replace")
    header, _, message = text.replace("\r\n", "\n").partition("\n\n")
    name, email, seconds = found.groups() if (found := _AUTHOR.search(header)) else ("", "", "")
    subject, _, body = message.strip().partition("\n")
    time = datetime.fromtimestamp(min(int(seconds[:20] or 0), _LAST_TIME), UTC)
    return Description(time, name.strip(), email, subject.strip(), body.strip("\n"))


class Mailmap:
    """The one name of a person who committed under several, by the rules of `.mailmap`.

    dulwich's reader differs from git: it minds case, and also matches by the name alone.
    """

    def __init__(self, text: str) -> None:
        self._proper: dict[tuple[str, str], tuple[str, str]] = {}
        for line in text.splitlines():
            identities = [(name.strip(), email) for name, email in _IDENTITY.findall(line[:1000])]
            if identities and not line.startswith("#"):
                (name, email), *others = identities
                used = others[0] if others else ("", email)
                key = used[0].lower(), used[1].lower()
                earlier = self._proper.get(key, ("", ""))
                self._proper[key] = name or earlier[0], email if others else earlier[1]

    def applied_to(self, commit: Description) -> Description:
        email = commit.email.lower()
        proper = self._proper.get((commit.author.lower(), email)) or self._proper.get(("", email))
        if proper is None:
            return commit
        return commit._replace(author=proper[0] or commit.author, email=proper[1] or commit.email)
