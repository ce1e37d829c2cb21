"""Our kernel specs offer encryption, which ipykernel provides only from 7.3."""

import sys
from pathlib import Path


def is_supported() -> bool:
    from importlib.metadata import version

    return tuple(map(int, version("ipykernel").split(".")[:2])) >= (7, 3)


def exit_if_unsupported(connection_file: Path) -> None:
    """An older ipykernel would ignore the keys, and its client would wait for ever."""
    is_wanted = connection_file.is_file() and b"curve_secretkey" in connection_file.read_bytes()
    if is_wanted and not is_supported():
        sys.exit(
            "An encrypted connection needs ipykernel 7.3 or later. Upgrade it, or set the "
            "server's transport_encryption to 'disabled'."
        )
