"""The headers for an MCP server. Their secrets come from the environment, never from a file."""

import re
from collections.abc import Iterable, Mapping
from string import Template

from ipyrlm.core.errors import UsageError
from ipyrlm.core.settings import McpServer

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HOLDS_A_SECRET = re.compile(r"(?i)(authorization|cookie|api-?key|token|secret|password)$")
_HINTS_AT_A_SECRET = re.compile(r"(?i)auth|cookie|key|token|secret|pass|credential|signature")


def secrets_of(servers: Iterable[McpServer], environment: Mapping[str, str]) -> set[str]:
    """The value of each secret variable in a header, and the token alone if it is `Bearer …`.

    Any other value, such as a team's name, may also be in the data, and must not be cut out of it.
    """
    names = (
        name
        for server in servers
        for header, value in server.headers.items()
        for name in Template(value).get_identifiers()
        if _HINTS_AT_A_SECRET.search(f"{header} {name}")
    )
    values = filter(None, (environment.get(name, "").strip() for name in names))
    return {secret for value in values for secret in (value, value.split()[-1])}


def headers_for(server: McpServer, environment: Mapping[str, str]) -> dict[str, str]:
    return {name: _filled(name, value, environment) for name, value in server.headers.items()}


def _filled(header: str, value: str, environment: Mapping[str, str]) -> str:
    """No error here repeats a value, as those of the HTTP client would."""
    template = Template(value)
    if not _NAME.fullmatch(header):
        raise UsageError("one of its headers has a name with a space, a colon or the like")
    if not template.is_valid():
        raise UsageError(f"its header {header} has a stray $. Write ${{NAME}}, or $$ for the sign")
    variables = {name: environment.get(name, "").strip() for name in template.get_identifiers()}
    if not variables and _HOLDS_A_SECRET.search(header):
        raise UsageError(
            f"its header {header} is written out. Put the secret in an environment variable, "
            "and write ${NAME} in its place"
        )
    if missing := [name for name, found in variables.items() if not found]:
        raise UsageError(
            f"its header {header} needs the environment variable {missing[0]}. "
            "Set it before the kernel starts"
        )
    filled = template.substitute(variables).strip()
    if not (filled.isascii() and filled.isprintable()):
        raise UsageError(f"its header {header} has a line break, or a character that is not ASCII")
    return filled
