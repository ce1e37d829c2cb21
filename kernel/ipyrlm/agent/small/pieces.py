"""The kinds of help, each of which can be switched off to see what it is worth."""

import os
from dataclasses import dataclass, fields

from ipyrlm.core.errors import UsageError

VARIABLE = "IPYRLM_SMALL_OFF"


@dataclass(frozen=True)
class Pieces:
    examples: bool = True
    grammar: bool = True
    columns: bool = True
    phrases: bool = True
    lookup: bool = True
    doubts: bool = True


def chosen_pieces() -> Pieces:
    off = os.environ.get(VARIABLE, "").replace(",", " ").split()
    known = [field.name for field in fields(Pieces)]
    if unknown := [name for name in off if name not in known]:
        raise UsageError(f"{VARIABLE} names {unknown[0]!r}. Choose from {', '.join(known)}.")
    return Pieces(**dict.fromkeys(off, False))
