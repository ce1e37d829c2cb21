"""What the user always allows or denies in a project.

Rules live with the user's settings and not in the project, where a repository could bring its own.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import msgspec

from ipyrlm.core.effects import Category
from ipyrlm.core.errors import UsageError
from ipyrlm.core.folders import config_folder
from ipyrlm.store.files import private_folder, write_atomically
from ipyrlm.tools.dangers import commands_in

Ruling = Literal["allow", "deny"]

_JOINS = re.compile(r"[;&|<>`()\n$]")


class Rule(msgspec.Struct, frozen=True):
    ruling: Ruling
    category: Category
    pattern: str

    def __str__(self) -> str:
        return f"{self.ruling} {self.category} {self.pattern}"

    def covers(self, subject: str) -> bool:
        match self.category:
            case "edit":
                return self._matches(subject, "/") or self._matches(f"./{subject}", "/")
            case "web":
                return self._matches(subject, "/") or self._matches(
                    subject.split("://", 1)[-1], "/"
                )
            case "mcp":
                return self._matches(subject, ".")
        if self.ruling == "deny":
            return any(self._matches(part, " ") for part in (subject, *commands_in(subject)))
        plain = subject.replace(" 2>&1", "")
        if _JOINS.search(plain):  # Or a rule for `pytest` would allow `pytest; anything`.
            return subject == self.pattern
        return self._matches(" ".join(plain.split()), " ")

    def _matches(self, subject: str, boundary: str) -> bool:
        prefix = self.pattern.removesuffix(boundary) + boundary
        return (subject + boundary).startswith(prefix) or fnmatchcase(subject, self.pattern)


class _Saved(msgspec.Struct):
    version: Literal[1] = 1
    projects: dict[str, list[Rule]] = {}


class Rules:
    def __init__(self, project: Path) -> None:
        self._project = str(project)
        self._path = config_folder() / "rules.json"

    def all(self) -> list[Rule]:
        return self._read().projects.get(self._project, [])

    def ruling(self, category: Category, subject: str) -> Ruling | None:
        found = {r.ruling for r in self.all() if r.category == category and r.covers(subject)}
        return "deny" if "deny" in found else "allow" if found else None

    def change(self, category: Category, pattern: str, ruling: Ruling | None) -> None:
        from filelock import FileLock

        with FileLock(private_folder(self._path.parent) / "rules.lock"):
            saved = self._read()
            rules = [r for r in self.all() if (r.category, r.pattern) != (category, pattern)]
            if ruling:
                rules.append(Rule(ruling, category, pattern))
            saved.projects[self._project] = rules
            write_atomically(self._path, msgspec.json.format(msgspec.json.encode(saved)))

    def command(self, words: Sequence[str]) -> str:
        match words:
            case []:
                pass
            case [
                "allow" | "deny" | "forget" as verb,
                "edit" | "shell" | "web" | "mcp" as kind,
                *rest,
            ] if rest:
                ruling = None if verb == "forget" else verb
                self.change(kind, " ".join(rest), ruling)
            case _:
                raise UsageError("Usage: %rlm rules [allow|deny|forget edit|shell|web|mcp PATTERN]")
        return "\n".join(map(str, self.all())) or "This project has no rules."

    def _read(self) -> _Saved:
        try:
            return msgspec.json.decode(self._path.read_text("utf-8-sig"), type=_Saved)
        except FileNotFoundError:
            return _Saved()
        except ValueError as error:
            raise UsageError(f"{self._path} is damaged ({error}). Mend or delete it.") from None
