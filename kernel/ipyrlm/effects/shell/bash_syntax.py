"""Parse a line of Bash into its commands, expanding words as far as possible without running it.

What cannot be known beforehand, such as most programs' output, stays as it was written.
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
"""Programs that run their arguments as a command, each with its short flags that take a value."""
_SETS_VARIABLES = {".", "source", "read", "mapfile", "readarray", "getopts"}
_SET_BY_THE_SHELL = re.compile(r"E?UID|S?RANDOM|PPID|BASH\w*|HOSTNAME|\w+TYPE|\w*SECONDS|OLDPWD")
_WRITING_REDIRECTIONS = {">", ">>", ">|", "&>", "&>>"}
_SUBSHELLS = {"subshell", "command_substitution", "process_substitution"}
_MOST_SCOPES, _MOST_NESTING = 32, 8


@dataclass(frozen=True)
class SimpleCommand:
    words: tuple[str, ...]
    """The program and its arguments. Empty for a redirection."""
    folder: Path
    written: str = ""
    """The same words before they were expanded."""
    output: str = ""
    """The file that a redirection writes to."""
    runs_output_of: frozenset[str] = frozenset()
    """The programs whose output it runs as shell code."""
    forks_itself: bool = False
    """Whether it is a function that pipes into itself: a fork bomb."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""


def commands_in(line: str, folder: Path, environment: Mapping[str, str]) -> list[SimpleCommand]:
    """Every command that the line may run.

    A command is listed once for each iteration of a `for` loop, and once for each folder that it
    could run in, since a `cd` may fail.
    """
    reader = _Reader([_Scope(folder, dict(environment))])
    try:
        reader.read(line)
    except RecursionError:
        raise UsageError("That command is too deeply nested to check. Split it up.") from None
    return reader.commands


def split_flags(words: Sequence[str], with_values: str = "") -> tuple[set[str], list[str]]:
    """Separate flags, with `-rf` as `-r` and `-f`, from operands.

    `with_values` holds the short flags that take a value, which is skipped.
    """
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
    """One state that the shell may be in: its working folder and its variables."""

    folder: Path
    variables: dict[str, str]

    def at(self, folder: Path) -> "_Scope":
        return _Scope(folder, dict(self.variables))


class _Reader:
    def __init__(self, scopes: Sequence[_Scope], nesting: int = 0) -> None:
        self.commands: list[SimpleCommand] = []
        self._scopes = [scope.at(scope.folder) for scope in scopes]
        self._if_cd_failed: list[_Scope] = []
        self._nesting = nesting
        self._knows_all_variables = True

    def read(self, line: str) -> None:
        parser = Parser(Language(tree_sitter_bash.language()))
        self._visit(parser.parse(line.encode(errors="replace")).root_node, frozenset())

    def _visit(self, node: Node, piped: frozenset[str]) -> None:
        """`piped` holds the programs whose output is piped into this node."""
        match node.type:
            case "command":
                self._command(node, piped)
            case "pipeline":
                for stage in node.named_children:
                    piped |= {command.program for command in self._in_subshell([stage], piped)}
            case kind if kind in _SUBSHELLS:
                self._in_subshell(node.named_children, piped)
            case "list":
                for child in node.children:
                    if child.type == "||":
                        self._assume_cd_may_fail()
                    self._visit(child, piped)
            case "for_statement":
                self._scopes = list(islice(self._iterations(node), _MOST_SCOPES))
                self._visit_each(node.named_children, piped)
            case _:
                self._assignment_or_redirection(node)
                self._visit_each(node.named_children, piped)

    def _visit_each(self, nodes: Sequence[Node], piped: frozenset[str]) -> None:
        for node in nodes:
            self._visit(node, piped)
            if not node.next_sibling or not node.next_sibling.type.endswith("_redirect"):
                self._assume_cd_may_fail()

    def _in_subshell(self, nodes: Sequence[Node], piped: frozenset[str]) -> list[SimpleCommand]:
        """Visit nodes in a subshell, whose `cd` and assignments do not outlast it."""
        inner = self._inner(self._scopes, self._nesting)
        inner._visit_each(nodes, piped)
        self.commands += inner.commands
        return inner.commands

    def _inner(self, scopes: Sequence[_Scope], nesting: int) -> "_Reader":
        inner = _Reader(scopes, nesting)
        inner._knows_all_variables = self._knows_all_variables
        return inner

    def _assume_cd_may_fail(self) -> None:
        self._scopes = (self._scopes + self._if_cd_failed)[:_MOST_SCOPES]
        self._if_cd_failed = []

    def _iterations(self, loop: Node) -> Iterator[_Scope]:
        name = _text(loop.named_children[0])
        for scope in self._scopes:
            words = self._words(loop.children_by_field_name("value"), scope)
            for value in [text for _, text in words] or [f"${name}"]:
                yield _Scope(scope.folder, scope.variables | {name: value})

    def _words(self, nodes: Sequence[Node], scope: _Scope) -> list[tuple[Node, str]]:
        """Expand words. An unquoted variable is split at spaces, and gives none if it is empty."""
        words = []
        for node in nodes:
            text = self._expand(node, scope)
            parts = text.split() if node.type.endswith("expansion") else [text]
            words += [(node, part) for part in parts if part or "string" in node.type]
        return words

    def _assignment_or_redirection(self, node: Node) -> None:
        field = node.child_by_field_name
        writes = any(child.type in _WRITING_REDIRECTIONS for child in node.children)
        for scope in self._scopes:
            if node.type == "variable_assignment" and (name := field("name")):
                text = self._expand(value, scope) if (value := field("value")) else ""
                if node.children[1].type == "+=":
                    text = scope.variables.get(_text(name), "") + text
                scope.variables[_text(name)] = text
            elif writes and (file := field("destination")):
                self.commands.append(
                    SimpleCommand((), scope.folder, output=self._expand(file, scope))
                )

    def _command(self, node: Node, piped: frozenset[str]) -> None:
        given = node.children_by_field_name("name") + node.children_by_field_name("argument")
        inputs = [child for child in node.named_children if child.type.endswith("_redirect")]
        inputs += _redirections_after(node)
        # The parser mistakes the arguments after `2>/dev/null` for more destinations.
        given += [word for r in inputs for word in r.children_by_field_name("destination")[1:]]
        substituted = {
            child: {command.program for command in self._in_subshell([child], frozenset())}
            for child in dict.fromkeys([*node.named_children, *given])
        }
        for redirect in inputs:
            if _text(redirect).startswith(("< ", "<<<")):
                piped |= {command.program for command in self._in_subshell([redirect], frozenset())}
        after = []
        for scope in self._scopes:
            expanded = self._words(given, scope)
            start = _after_wrappers([text for _, text in expanded])
            written = " ".join(map(_text, given[start:]))
            command = SimpleCommand(
                tuple(text for _, text in expanded[start:]), scope.folder, written
            )
            code, is_inline = _shell_code(command)
            runs_output_of = set(piped if code is None else ())
            for position in {0, *(code or ())} if command.words else ():
                runs_output_of |= substituted[expanded[start + position][0]]
            forks = command.program in piped and command.program == _function_around(node)
            self.commands.append(
                replace(command, runs_output_of=frozenset(runs_output_of), forks_itself=forks)
            )
            if is_inline and code:
                self._read_nested(" ".join(command.words[position] for position in code), scope)
            elif code is None:
                for body in (c for r in inputs for c in r.children if c.type == "heredoc_body"):
                    self._read_nested(_text(body), scope)
            self._knows_all_variables &= command.program not in _SETS_VARIABLES
            after.append(self._scope_after(command, scope))
        self._scopes = after

    def _read_nested(self, code: str, scope: _Scope) -> None:
        if self._nesting < _MOST_NESTING:
            inner = self._inner([scope], self._nesting + 1)
            inner.read(code)
            self.commands += inner.commands

    def _scope_after(self, command: SimpleCommand, scope: _Scope) -> _Scope:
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
                return re.sub(r"\\(.)", r"\1", _expand_tilde(text, scope) if first else text)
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
    """The parser attaches the redirection in `a && b > file` to the list, but it belongs to `b`."""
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


def _expand_tilde(word: str, scope: _Scope) -> str:
    head, slash, rest = word.partition("/")
    known = {"~": scope.variables.get("HOME"), "~+": str(scope.folder)}
    return (known.get(head) or os.path.expanduser(head)) + slash + rest  # noqa: PTH111


def _output_of(words: Sequence[str], folder: Path) -> str | None:
    """The output of the few programs that are commonly used to build a path, or else None."""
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
    """The index of the program that really runs, after wrappers such as `env` and `nice`."""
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


def _shell_code(command: SimpleCommand) -> tuple[Sequence[int] | None, bool]:
    """Where a command gets the shell code that it runs, and whether the code is inline.

    The first value holds the positions of the words that are the code or name its script. It is
    None if the code comes from stdin, and empty if the command runs no shell code.
    """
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
    """A shell's arguments, without the value that follows `-o`, as in `-euo pipefail`."""
    for position in range(1, len(words)):
        if not re.fullmatch(r"[-+]\w*[oO]", words[position - 1]):
            yield position, words[position]
