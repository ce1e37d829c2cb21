"""Errors that a person or a model will read. Each message gives the cause and the fix."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ipyrlm.core.chat import Tokens


class RlmError(Exception):
    """A failure that needs no traceback: its message says it all."""

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


class UsageError(RlmError):
    """A wrong option, argument or setting."""


class SourceError(RlmError):
    """Data that cannot be opened, read or queried as asked."""


class Refused(RlmError):
    """The gate did not let an effect through."""


class LimitReached(RlmError):
    """The ledger refused work. `limit` names the setting that would have to be raised."""

    def __init__(self, message: str, limit: str = "") -> None:
        super().__init__(message)
        self.limit = limit


class Blocked(RlmError):
    """An agent cannot go on. `reason` becomes its answer's `stop_reason`."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


Fault = Literal[
    "key", "credit", "unknown_model", "unreachable", "busy", "cut", "overflow", "refused", "invalid"
]


class ModelError(RlmError):
    """One attempt at a request failed.

    `tokens` is what the attempt may have been billed for: zeros when the provider surely did no
    work, and None when that is unknown, in which case the whole reservation counts as spent.
    """

    def __init__(
        self,
        message: str,
        fault: Fault = "invalid",
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        tokens: "Tokens | None" = None,
    ) -> None:
        super().__init__(message)
        self.fault = fault
        self.retryable = retryable
        self.retry_after = retry_after
        self.tokens = tokens

    @property
    def is_outage(self) -> bool:
        """Any other request would have failed too."""
        return self.fault not in ("overflow", "refused", "invalid")

    @property
    def is_about_content(self) -> bool:
        return self.fault in ("overflow", "refused")
