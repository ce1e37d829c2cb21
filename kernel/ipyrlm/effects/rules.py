"""What the user always allows or denies in a project.

Rules are stored with the user's settings and not in the project, so that a repository cannot bring
rules of its own.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import msgspec

from ipyrlm.core.effects import Category
from ipyrlm.core.errors import UsageError
from ipyrlm.core.folders import config_folder
from ipyrlm.effects.shell.bash_syntax import SimpleCommand, commands_in
from ipyrlm.effects.shell.denied_commands import plain_words
from ipyrlm.effects.shell.processes import without_keys
from ipyrlm.store.private_files import private_folder, write_atomically

Ruling = Literal["allow", "deny"]

_SHELL_OPERATORS = re.compile(r"[;&|<>`()\n$]")


@dataclass(frozen=True)
class ProjectScope:
    """A question's project and granted folders, against which paths and commands are resolved."""

    project: Path
    granted: Sequence[Path] = ()

    @property
    def folder(self) -> Path:
        """The folder in which commands run and relative paths start."""
        return self.granted[0] if self.granted else self.project

    @property
    def folders(self) -> list[Path]:
        return [*self.granted, self.project]

    def commands(self, line: str) -> list[SimpleCommand]:
        return commands_in(line, self.folder, without_keys(()))


class Rule(msgspec.Struct, frozen=True, omit_defaults=True):
    ruling: Ruling
    category: Category
    pattern: str
    folder: str = ""
    """The granted folder that the rule is limited to. If empty, it applies in all of them."""

    def __str__(self) -> str:
        only = f"  (only in {self.folder})" if self.folder else ""
        return f"{self.ruling} {self.category} {self.pattern}{only}"

    def covers(self, subject: str, scope: ProjectScope) -> bool:
        match self.category:
            case "edit":
                return self._covers_file(scope.folder / subject, scope)
            case "web":
                return any(self._matches(a, "/") for a in (subject, subject.split("://", 1)[-1]))
            case "mcp":
                return self._matches(subject, ".")
        if self.folder and Path(self.folder) != scope.folder:
            return False
        if self.ruling == "deny":
            return any(self._matches(spelling, " ") for spelling in _spellings(subject, scope))
        plain = subject.replace(" 2>&1", "")
        # Otherwise a rule for `pytest` would allow `pytest; anything`.
        if _SHELL_OPERATORS.search(plain):
            return subject == self.pattern
        return self._matches(" ".join(plain.split()), " ")

    def _covers_file(self, path: Path, scope: ProjectScope) -> bool:
        """A deny rule matches the file's path from any granted folder, and follows symlinks."""
        if self.ruling == "deny":
            bases = scope.folders
            if any(path.is_relative_to(os.path.realpath(base / self.pattern)) for base in bases):
                return True
        else:
            bases = [Path(self.folder) if self.folder else scope.folder]
        names = [path.relative_to(base).as_posix() for base in bases if path.is_relative_to(base)]
        names += [f"./{name}" for name in names]
        # The absolute path is tried only for an absolute pattern, or for a file outside the working
        # folder when the rule has no folder. Otherwise `*/src/*` would match the folders above too.
        if Path(self.pattern).is_absolute() or not (
            self.folder or path.is_relative_to(scope.folder)
        ):
            names.append(path.as_posix())
        return any(self._matches(name, "/") for name in names)

    def _matches(self, subject: str, boundary: str) -> bool:
        """By glob, or as a prefix that ends at a `boundary` character."""
        prefix = self.pattern.removesuffix(boundary) + boundary
        return (subject + boundary).startswith(prefix) or fnmatchcase(subject, self.pattern)


def _spellings(line: str, scope: ProjectScope) -> Iterator[str]:
    """The line, and each command in it as expanded, as simplified and as written."""
    yield line
    for command in scope.commands(line):
        yield from (" ".join(words) for words in (command.words, plain_words(command)))
        yield command.written


class _Saved(msgspec.Struct):
    version: Literal[1, 2] = 2
    """Version 2 added a rule's folder."""
    projects: dict[str, list[Rule]] = {}


class Rules:
    def __init__(self, scope: ProjectScope) -> None:
        self.scope = scope
        self._project = str(scope.project)
        self._path = config_folder() / "rules.json"

    def all(self) -> list[Rule]:
        return self._read().projects.get(self._project, [])

    def ruling(self, category: Category, subject: str) -> Ruling | None:
        rules = (rule for rule in self.all() if rule.category == category)
        found = {rule.ruling for rule in rules if rule.covers(subject, self.scope)}
        return "deny" if "deny" in found else "allow" if found else None

    def allowing(self, category: Category, subject: str) -> Rule:
        """The rule to offer for "Always allow".

        A rule for an edit or a command is limited to its folder, because `README.md` or `make`
        means something else in another repository.
        """
        folder = self.scope.folder
        if category == "edit":
            path = folder / subject
            folder = next(filter(path.is_relative_to, self.scope.folders))
            subject = path.relative_to(folder).as_posix()
        return Rule(
            "allow", category, subject, str(folder) if category in ("edit", "shell") else ""
        )

    def add(self, rule: Rule) -> None:
        self._change(lambda rules: [*(other for other in rules if other != rule), rule])

    def command(self, words: Sequence[str]) -> str:
        """Run `%rlm rules`, and return the project's rules as text."""
        match words:
            case []:
                pass
            case [
                "allow" | "deny" | "forget" as verb,
                "edit" | "shell" | "web" | "mcp" as kind,
                *rest,
            ] if rest:
                pattern = " ".join(rest)
                new = [] if verb == "forget" else [Rule(verb, kind, pattern)]
                self._change(
                    lambda old: [r for r in old if (r.category, r.pattern) != (kind, pattern)] + new
                )
            case _:
                raise UsageError("Usage: %rlm rules [allow|deny|forget edit|shell|web|mcp PATTERN]")
        return "\n".join(map(str, self.all())) or "This project has no rules."

    def _change(self, changed: Callable[[list[Rule]], list[Rule]]) -> None:
        from filelock import FileLock

        with FileLock(private_folder(self._path.parent) / "rules.lock"):
            saved = _Saved(projects=self._read().projects | {self._project: changed(self.all())})
            write_atomically(self._path, msgspec.json.format(msgspec.json.encode(saved)))

    def _read(self) -> _Saved:
        try:
            return msgspec.json.decode(self._path.read_text("utf-8-sig"), type=_Saved)
        except FileNotFoundError:
            return _Saved()
        except ValueError as error:
            raise UsageError(f"{self._path} is damaged ({error}). Mend or delete it.") from None
