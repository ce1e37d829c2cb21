"""Which commands are always refused, and which paths a command visibly affects.

This only stops accidents: a shell has many ways to hide what a command does.
"""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from ipyrlm.core.folders import state_folder
from ipyrlm.effects.shell.bash_syntax import SimpleCommand, split_flags

_DENIED_PROGRAMS = {
    "acts as another user": "sudo|doas|su|pkexec",
    "overwrites a disk": r"mkfs\S*|mke2fs|wipefs",
    "stops the machine": "shutdown|reboot|halt|poweroff",
}
_DISK = re.compile(r"/dev/(?:[shv]d|xvd|nvme|mmcblk|r?disk|mapper/)")
_GIT_OPTIONS_WITH_VALUES = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
_UNSELECTIVE_FIND_WORD = re.compile(r"-(?:delete|depth|print|xdev|m(?:in|ax)depth|type)|[^-!(].*")
"""A `find` with only such words selects every name."""
_TARGET_OPTION = re.compile(r"(?:-[a-zA-Z]*?t|--target-directory=?)(.*)")
_MOST_MATCHES = 10_000


@dataclass(frozen=True)
class AffectedPaths:
    """The paths that a command line can be seen to affect."""

    destroyed: frozenset[Path] = frozenset()
    """The files and folders that it deletes or overwrites."""
    moved_in: frozenset[Path] = frozenset()
    """The sources of moves into the granted folders from elsewhere."""
    moved_out: frozenset[Path] = frozenset()
    """The destinations of moves out of the granted folders."""

    def destroys(self, path: Path) -> bool:
        return not self.destroyed.isdisjoint((path, *path.parents))


def denial_reason(commands: Sequence[SimpleCommand], folders: Sequence[Path]) -> str | None:
    """Why the commands are always refused, or None. Deleting one of `folders` is a reason."""
    protected = [path.resolve() for path in (*folders, Path.home(), state_folder())]
    return next((why for command in commands for why in _denial_reasons(command, protected)), None)


def affected_paths(commands: Sequence[SimpleCommand], folders: Sequence[Path]) -> AffectedPaths:
    def is_granted(path: Path) -> bool:
        return any(map(path.is_relative_to, folders))

    destroyed, moved_in, moved_out = set(), set(), set()
    for command in commands:
        destroyed |= {*_deleted(command), *_overwritten(command)}
        for source, target in _transfers(command) if command.program == "mv" else ():
            if is_granted(target) and not is_granted(source) and os.path.lexists(source):
                moved_in.add(source)
            elif is_granted(source) and not is_granted(target):
                moved_out.add(target)
    return AffectedPaths(frozenset(destroyed), frozenset(moved_in), frozenset(moved_out))


def plain_words(command: SimpleCommand) -> tuple[str, ...]:
    """A command's words, without the program's folder or the options before git's subcommand."""
    rest = command.words[1:]
    while command.program == "git" and rest and rest[0].startswith("-"):
        rest = rest[2 if rest[0] in _GIT_OPTIONS_WITH_VALUES else 1 :]
    return command.program, *rest


def _denial_reasons(command: SimpleCommand, protected: Sequence[Path]) -> Iterator[str]:
    program, *arguments = plain_words(command)
    yield from (why for why, names in _DENIED_PROGRAMS.items() if re.fullmatch(names, program))
    if program == "systemctl" and {"reboot", "halt", "poweroff"} & set(arguments):
        yield "stops the machine"
    if any(_DISK.match(str(path)) for path in _overwritten(command)):
        yield "overwrites a disk"
    if (program == "kill" and "-1" in arguments[1:]) or command.forks_itself:
        yield "ends every process"
    if command.runs_output_of & {"curl", "wget"}:
        yield "runs a download"
    flags, operands = split_flags(arguments, with_values="o" if program == "git" else "")
    if (program, *operands[:1]) == ("git", "push") and (
        any(re.match("-f|--force|--mirror", flag) for flag in flags)
        or any(ref.startswith("+") for ref in operands)
    ):
        yield "rewrites a remote's history"
    if program in ("chmod", "chown", "chgrp") and {Path("/"), Path.home().resolve()} & set(
        _paths(command, [_as_folder(operand) for operand in operands])
    ):
        yield "changes a whole system's permissions"
    for path in _paths(command, [_as_folder(tree) for tree in _trees_deleted(command)]):
        if (
            len(path.parts) <= 2
            or path.name == ".git"
            or path.parts[-2:] == (".git", "objects")
            or any(p.is_relative_to(path) for p in protected)
        ):
            yield f"deletes the whole of {path}"


def _trees_deleted(command: SimpleCommand) -> list[str]:
    arguments = command.words[1:]
    flags, operands = split_flags(arguments)
    if command.program == "rm" and any(re.match("-[rR]|--r", flag) for flag in flags):
        return operands
    if command.program == "find" and "-delete" in arguments:
        tops = list(arguments[: next(n for n, word in enumerate(arguments) if word[:1] == "-")])
        tests = arguments[len(tops) :]
        spares_files = "-type" in tests and "f" not in tests
        if all(map(_UNSELECTIVE_FIND_WORD.fullmatch, tests)) and not spares_files:
            return tops or ["."]
    return []


def _deleted(command: SimpleCommand) -> Iterator[Path]:
    removes = command.program in ("rm", "unlink")
    return _paths(
        command, split_flags(command.words[1:])[1] if removes else _trees_deleted(command)
    )


def _overwritten(command: SimpleCommand) -> Iterator[Path]:
    _, operands = split_flags(command.words[1:])
    match command.program:
        case "":
            names = [command.output]
        case "truncate" | "shred" | "tee":
            names = operands
        case "dd":
            names = [word.removeprefix("of=") for word in operands if word.startswith("of=")]
        case "cp":
            names = [glob.escape(str(target)) for _, target in _transfers(command)]
        case _:
            names = []
    return (Path(os.path.realpath(path)) for path in _paths(command, names))


def _transfers(command: SimpleCommand) -> Iterator[tuple[Path, Path]]:
    """Each source of a `cp` or `mv`, with its destination."""
    words = list(command.words[1:])
    for position, word in enumerate(words):
        # Move the target of `-t` to the end, where a target usually stands.
        if option := _TARGET_OPTION.fullmatch(word):
            words[position] = option[1]
            words.append(words.pop(position if option[1] else min(position + 1, len(words) - 1)))
            break
    _, operands = split_flags([word for word in words if word])
    named = operands.pop() if operands else ""
    for target in _paths(command, [named]):
        for source in _paths(command, operands):
            is_folder = os.path.isdir(target)  # noqa: PTH112
            yield source, Path(os.path.realpath(target), source.name) if is_folder else target


def _as_folder(word: str) -> str:
    """Read `folder/*` as the folder: deleting all that it holds is as bad as deleting it."""
    return re.sub(r"(^|/)\*+/?$", r"\1./", word)


def _paths(command: SimpleCommand, words: Sequence[str]) -> Iterator[Path]:
    """The paths that the words expand to. A final symlink is followed only before a slash."""
    usable = (word for word in words if word and "\0" not in word)
    for word in chain.from_iterable(map(_expand_braces, usable)):
        matches = glob.iglob(word.replace("[^", "[!"), root_dir=command.folder)  # noqa: PTH207
        for name in list(islice(matches, _MOST_MATCHES)) or [word]:
            path = command.folder / name
            if name.rpartition("/")[2] in ("", ".", ".."):
                yield Path(os.path.realpath(path))
            else:
                yield Path(os.path.realpath(path.parent), path.name)


def _expand_braces(word: str) -> list[str]:
    """Expand `a/{b,c}` to `a/b` and `a/c`."""
    if braces := re.fullmatch(r"([^{]*)\{([^{}]*,[^{}]*)\}(.*)", word):
        return [braces[1] + choice + braces[3] for choice in braces[2].split(",")]
    return [word]
