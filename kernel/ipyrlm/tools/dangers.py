"""The commands that are always refused. It stops accidents: a shell has many ways to hide one."""

import re
from collections.abc import Iterator

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_TOKEN = re.compile(rf"#[^\n]*|(?:{_QUOTED}|[<>]&|[^\s;&|()`])+|[;&|()`\n]", re.DOTALL)
_HERE_DOCUMENT = re.compile(r"""(<<-?\s*['"]?(\w+)['"]?[^\n]*)\n.*?^\s*\2$""", re.DOTALL | re.M)
_SUBSTITUTED = re.compile(r"\$\(([^)]*)")
_PREFIX = re.compile(
    r"\w+=.*|-.*|[\d.]+\w?|[!{]|if|then|else|do|while|until|xargs|exec|env|nohup|time(?:out)?"
)
"""A word that may come before the name of the program."""
_SHELL = r"(?:ba|z|da)?sh"
_ANY = r"(?: \S+)*"
_EVERYTHING = r"(?:/\w*|~|\$\{?HOME\}?|\$\{?PWD\}?|\.\.?|\*|\.git)/?\*?"
_DOWNLOAD = r"(?:curl|wget) .*"
_SIGNS = {
    "deletes a whole tree": rf"rm(?={_ANY} (?:-\w*[rR]|--recursive)){_ANY} {_EVERYTHING}",
    "changes a whole system's permissions": rf"ch(?:mod|own){_ANY} [/~]",
    "acts as another user": "sudo|doas|su",
    "overwrites a disk": r"mkfs\S*|wipefs|.*(?:of=|> ?)/dev/(?:[shv]d|xvd|nvme|disk)\S*",
    "stops the machine": "shutdown|reboot|halt|poweroff",
    "ends every process": r"kill(?: \S+)+ -1|:\n:\n:",
    "runs a download": rf"{_DOWNLOAD}\n{_SHELL}(?: -s.*| -)?$|(?:{_SHELL} <|\$)\n{_DOWNLOAD}",
    "rewrites a remote's history": rf"git(?: -C \S+)? push{_ANY} (?:--force\S*|-f|--mirror|\+\S+)",
}
"""They are looked for in a list of commands, one to a line."""


def danger_in(line: str) -> str | None:
    listed = "\n".join(commands_in(line))
    for what, signs in _SIGNS.items():
        if re.search(rf"^(?:\S*/)?+(?:{signs})(?: |$)", listed, re.MULTILINE):
            return what
    return None


def commands_in(line: str) -> Iterator[str]:
    """Each from its program's name on, with no quotes. Text that is only an argument is none."""
    words: list[str] = []
    for token in (*_TOKEN.findall(_HERE_DOCUMENT.sub(r"\1", line.replace("\\\n", " "))), ";"):
        if token in ";&|()`\n":
            if words:
                yield " ".join(words)
            words = []
        elif words and re.fullmatch(rf"eval|(?:\S*/)?{_SHELL} -\w*c", " ".join(words[:3])):
            yield from commands_in(token[1:-1] if token[0] in "'\"" else token)
        elif not token.startswith("#") and (words or not _PREFIX.fullmatch(token)):
            words.append(re.sub(r"""['"\\]""", "", token).replace("\n", " "))
            for inner in _SUBSTITUTED.findall(token) if token[0] == '"' else ():
                yield from commands_in(inner)
