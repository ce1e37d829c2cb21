"""How one log is written."""

import msgspec


class Layout(msgspec.Struct, frozen=True):
    name: str
    fields: dict[str, str] = {}
    assumptions: tuple[str, ...] = ()
    zone: str | None = None
    pattern: str = ""
