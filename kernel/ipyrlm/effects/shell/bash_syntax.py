"""The commands in a line of Bash, with their words expanded as far as can be known beforehand.

What cannot be known, such as most programs' output, stays as it was written.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from ipyrlm.core.errors import UsageError

_SHELLS = {"sh", "bash", "dash", "ksh", "zsh"}
_WRAPPERS = {
    **dict.fromkeys(["builtin", "busybox", "command", "nohup", "setsid", "time"], ""),
    "env": "uC",
    "exec": "a",
    "ionice": "cn",
    "nice": "n",
    "stdbuf": "ioe",
    "timeout": "ks",
    "xargs": "adEILnPs",
}
"""Programs that run their arguments, each with its flags that take a value."""
_SETS_VARIABLES = {".", "source", "read", "mapfile", "readarray", "getopts"}
_SET_BY_THE_SHELL = re.compile(r"E?UID|S?RANDOM|PPID|BASH\w*|HOSTNAME|\w+TYPE|\w*SECONDS|OLDPWD")
_WRITING_REDIRECTIONS = {">", ">>", ">|", "&>", "&>>"}
_SUBSHELLS = {"subshell", "command_substitution", "process_substitution"}
_MOST_SCOPES, _MOST_NESTING = 32, 8


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    """From the program's name on. There are none for a redirection."""
    folder: Path
    written: str = ""
    """The same words before they were expanded."""
    output: str = ""
    """The file that a redirection writes to."""
    runs_output_of: frozenset[str] = frozenset()
    """The programs whose output it runs as shell code."""
    forks_itself: bool = False
    """It is a function that pipes into itself: a fork bomb."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""


def commands_in(line: str, folder: Path, environment: Mapping[str, str]) -> list[Command]:
    """A command comes once for each round of a `for`, and each folder that a `cd` may fail in."""
    reader = _Reader([_Scope(folder, dict(environment))])
    try:
        reader.read(line)
    except RecursionError:
        raise UsageError("That command is too deeply nested to check. Split it up.") from None
    return reader.commands


def split_flags(words: Sequence[str], with_values: str = "") -> tuple[set[str], list[str]]:
    """The flags, in any order and with `-rf` as `-r` and `-f`, and then the operands."""
    flags: set[str] = set()
    operands: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            operands += rest
        elif word.startswith("--"):
            flags.add(word.partition("=")[0])
        elif word.startswith("-") and word != "-":
            for position, letter in enumerate(word[1:], start=2):
                flags.add(f"-{letter}")
                if letter in with_values:
                    if position == len(word):
                        next(rest, None)
                    break
        else:
            operands.append(word)
    return flags, operands


@dataclass(frozen=True)
class _Scope:
    folder: Path
    variables: dict[str, str]

    def at(self, folder: Path) -> "_Scope":
        return _Scope(folder, dict(self.variables))


class _Reader:
    def __init__(self, scopes: Sequence[_Scope], nesting: int = 0) -> None:
        self.commands: list[Command] = []
        self._scopes = [scope.at(scope.folder) for scope in scopes]
        self._if_cd_failed: list[_Scope] = []
        self._nesting = nesting
        self._knows_all_variables = True

    def read(self, line: str) -> None:
        parser = Parser(Language(tree_sitter_bash.language()))
        self._visit(parser.parse(line.encode(errors="replace")).root_node, frozenset())

    def _visit(self, node: Node, piped: frozenset[str]) -> None:
        """`piped` are the programs whose output is its input."""
        match node.type:
            case "command":
                self._command(node, piped)
            case "pipeline":
                for stage in node.named_children:
                    piped |= {command.program for command in self._apart([stage], piped)}
            case kind if kind in _SUBSHELLS:
                self._apart(node.named_children, piped)
            case "list":
                for child in node.children:
                    if child.type == "||":
                        self._allow_for_failure()
                    self._visit(child, piped)
            case "for_statement":
                self._scopes = list(islice(self._rounds(node), _MOST_SCOPES))
                self._visit_in_turn(node.named_children, piped)
            case _:
                self._note(node)
                self._visit_in_turn(node.named_children, piped)

    def _visit_in_turn(self, nodes: Sequence[Node], piped: frozenset[str]) -> None:
        for node in nodes:
            self._visit(node, piped)
            if not node.next_sibling or not node.next_sibling.type.endswith("_redirect"):
                self._allow_for_failure()

    def _apart(self, nodes: Sequence[Node], piped: frozenset[str]) -> list[Command]:
        """In a subshell, whose `cd` and assignments end with it."""
        inner = self._inner(self._scopes, self._nesting)
        inner._visit_in_turn(nodes, piped)
        self.commands += inner.commands
        return inner.commands

    def _inner(self, scopes: Sequence[_Scope], nesting: int) -> "_Reader":
        inner = _Reader(scopes, nesting)
        inner._knows_all_variables = self._knows_all_variables
        return inner

    def _allow_for_failure(self) -> None:
        self._scopes = (self._scopes + self._if_cd_failed)[:_MOST_SCOPES]
        self._if_cd_failed = []

    def _rounds(self, loop: Node) -> Iterator[_Scope]:
        name = _text(loop.named_children[0])
        for scope in self._scopes:
            words = self._words(loop.children_by_field_name("value"), scope)
            for value in [text for _, text in words] or [f"${name}"]:
                yield _Scope(scope.folder, scope.variables | {name: value})

    def _words(self, nodes: Sequence[Node], scope: _Scope) -> list[tuple[Node, str]]:
        """An unquoted variable gives a word for each that it holds, and none if it is empty."""
        words = []
        for node in nodes:
            text = self._expand(node, scope)
            parts = text.split() if node.type.endswith("expansion") else [text]
            words += [(node, part) for part in parts if part or "string" in node.type]
        return words

    def _note(self, node: Node) -> None:
        field = node.child_by_field_name
        writes = any(child.type in _WRITING_REDIRECTIONS for child in node.children)
        for scope in self._scopes:
            if node.type == "variable_assignment" and (name := field("name")):
                text = self._expand(value, scope) if (value := field("value")) else ""
                start = scope.variables.get(_text(name), "") * (node.children[1].type == "+=")
                scope.variables[_text(name)] = start + text
            elif writes and (file := field("destination")):
                self.commands.append(Command((), scope.folder, output=self._expand(file, scope)))

    def _command(self, node: Node, piped: frozenset[str]) -> None:
        given = node.children_by_field_name("name") + node.children_by_field_name("argument")
        inputs = [child for child in node.named_children if child.type.endswith("_redirect")]
        inputs += _redirections_after(node)
        # The parser takes the words after `2>/dev/null` for more destinations.
        given += [word for r in inputs for word in r.children_by_field_name("destination")[1:]]
        substituted = {
            child: {command.program for command in self._apart([child], frozenset())}
            for child in dict.fromkeys([*node.named_children, *given])
        }
        for redirect in inputs:
            if _text(redirect).startswith(("< ", "<<<")):
                piped |= {command.program for command in self._apart([redirect], frozenset())}
        after = []
        for scope in self._scopes:
            expanded = self._words(given, scope)
            start = _after_wrappers([text for _, text in expanded])
            written = " ".join(map(_text, given[start:]))
            command = Command(tuple(text for _, text in expanded[start:]), scope.folder, written)
            code, is_inline = _shell_code(command)
            fed = set(piped if code is None else ())
            for position in {0, *(code or ())} if command.words else ():
                fed |= substituted[expanded[start + position][0]]
            forks = command.program in piped and command.program == _function_around(node)
            self.commands.append(
                replace(command, runs_output_of=frozenset(fed), forks_itself=forks)
            )
            if is_inline and code:
                self._read_nested(" ".join(command.words[position] for position in code), scope)
            elif code is None:
                for body in (c for r in inputs for c in r.children if c.type == "heredoc_body"):
                    self._read_nested(_text(body), scope)
            self._knows_all_variables &= command.program not in _SETS_VARIABLES
            after.append(self._after(command, scope))
        self._scopes = after

    def _read_nested(self, code: str, scope: _Scope) -> None:
        if self._nesting < _MOST_NESTING:
            inner = self._inner([scope], self._nesting + 1)
            inner.read(code)
            self.commands += inner.commands

    def _after(self, command: Command, scope: _Scope) -> _Scope:
        if command.program not in ("cd", "pushd", "popd"):
            return scope
        _, operands = split_flags(command.words[1:])
        target = operands[0] if operands else scope.variables.get("HOME", "")
        if command.program == "popd" or target == "-" or re.search("[$`]", target):
            return self._if_cd_failed[0] if self._if_cd_failed else scope
        self._if_cd_failed.append(scope)
        return scope.at(Path(os.path.normpath(scope.folder / target)))

    def _expand(self, node: Node, scope: _Scope) -> str:
        text = _text(node)
        match node.type:
            case "word":
                first = (
                    not node.prev_sibling or not node.parent or node.parent.type != "concatenation"
                )
                return re.sub(r"\\(.)", r"\1", _at_home(text, scope) if first else text)
            case "raw_string" | "ansi_c_string":
                return text.removeprefix("$")[1:-1]
            case "string_content":
                return re.sub(r'\\(["$`\\])', r"\1", text)
            case "string" | "concatenation" | "command_name":
                return "".join(self._expand(child, scope) for child in node.children)
            case '"':
                return text[:-1]
            case "simple_expansion" | "expansion":
                return self._variable(node, scope)
            case "command_substitution" if len(node.named_children) == 1:
                words = [self._expand(word, scope) for word in node.named_children[0].children]
                space = text[: len(text) - len(text.lstrip())]
                return space + (_output_of(words, scope.folder) or text.lstrip())
        return text

    def _variable(self, node: Node, scope: _Scope) -> str:
        text = _text(node)
        form = re.fullmatch(r"(\s*)\$\{?([A-Za-z_]\w*)(?::?([-?])(.*))?\}?", text, re.DOTALL)
        if not form:
            return text
        space, name, operator = form[1], form[2], form[3]
        value = str(scope.folder) if name == "PWD" else scope.variables.get(name)
        may_be_set = not self._knows_all_variables or _SET_BY_THE_SHELL.fullmatch(name)
        if value is None and (operator == "?" or may_be_set):
            return text
        if not value and operator == "-":
            value = "".join(self._expand(part, scope) for part in node.named_children[1:])
        return space + (value or "")


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _redirections_after(node: Node) -> list[Node]:
    """In `a && b > file` the parser gives them to the whole list, though they are its last's."""
    while node.parent and node.parent.type in ("list", "pipeline") and not node.next_sibling:
        node = node.parent
    if node.parent and node.parent.type == "redirected_statement":
        return node.parent.children_by_field_name("redirect")
    return []


def _function_around(node: Node) -> str | None:
    while node.parent and node.type != "function_definition":
        node = node.parent
    name = node.child_by_field_name("name")
    return _text(name) if name else None


def _at_home(word: str, scope: _Scope) -> str:
    head, slash, rest = word.partition("/")
    known = {"~": scope.variables.get("HOME"), "~+": str(scope.folder)}
    return (known.get(head) or os.path.expanduser(head)) + slash + rest  # noqa: PTH111


def _output_of(words: Sequence[str], folder: Path) -> str | None:
    """Of the programs that are used to spell a path."""
    match words:
        case ["pwd", *_]:
            return str(folder)
        case ["echo", text]:
            return text
        case ["dirname", path]:
            return str(Path(path).parent)
        case ["basename", path]:
            return Path(path).name
        case ["realpath", path] | ["readlink", "-f", path]:
            return os.path.realpath(folder / path)
        case ["git", "rev-parse", "--show-toplevel"]:
            tops = (above for above in (folder, *folder.parents) if (above / ".git").exists())
            return str(next(tops, folder))
    return None


def _after_wrappers(words: Sequence[str]) -> int:
    """Where the program that really runs is named."""
    position, with_values = 0, None
    while position < len(words):
        word = words[position]
        if (name := word.rpartition("/")[2]) in _WRAPPERS:
            if name == "command" and {"-v", "-V"} & set(words[position + 1 : position + 2]):
                break
            with_values = _WRAPPERS[name]
        elif with_values is None or not re.fullmatch(r"-.*|\w+=.*|[\d.]+\w?", word, re.DOTALL):
            break
        elif re.fullmatch(r"-\w", word) and word[1] in with_values:
            position += 1
        position += 1
    return position


def _shell_code(command: Command) -> tuple[Sequence[int] | None, bool]:
    """Which words give it shell code, or None if its input does; and whether they are the code."""
    words = command.words
    if command.program == "eval":
        return range(1, len(words)), True
    if command.program not in _SHELLS and words[:1] not in ((".",), ("source",)):
        return (), False
    flags = ""
    for position, word in _operands_and_flags(words):
        if not word.startswith(("-", "+")):
            reads_input = word == "/dev/stdin" or ("s" in flags and "c" not in flags)
            return (None, False) if reads_input else ((position,), "c" in flags)
        flags += "" if word.startswith("--") else word
    return None, False


def _operands_and_flags(words: Sequence[str]) -> Iterator[tuple[int, str]]:
    """A shell's, without the values that follow `-o`, as in `-euo pipefail`."""
    for position in range(1, len(words)):
        if not re.fullmatch(r"[-+]\w*[oO]", words[position - 1]):
            yield position, words[position]
