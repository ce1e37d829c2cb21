"""Check the name under which a notebook or a report is to be saved."""

from pathlib import Path

from ipyrlm.core.errors import UsageError
from ipyrlm.core.folders import expanded

HTML = (".html", ".htm")


def destination(option: str, name: str, *suffixes: str) -> Path:
    path = expanded(name)
    # `--report app.log app.log.1`, with the name forgotten, must not overwrite the log.
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise UsageError(f"{option} needs the name of an {suffixes[0]} file to write, not {path}.")
    if not path.absolute().parent.is_dir():
        raise UsageError(f"The folder for {path} does not exist.")
    return path
