"""What a run gives back."""

from typing import Any, Literal

from msgspec import Struct


class Failure(Struct, frozen=True):
    """An item of a batch that failed. It is falsy, and cannot be mistaken for a reply."""

    kind: Literal["limit", "model", "schema", "input"]
    reason: str

    def __bool__(self) -> bool:
        return False
