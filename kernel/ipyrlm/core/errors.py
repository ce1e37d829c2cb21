"""Errors that a person or a model will read. Each message gives the cause and the fix."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ipyrlm.core.chat import Request, Tokens


class RlmError(Exception):
    """The base class of ipyrlm's errors.

    The message gives the cause and, where there is one, the fix. A notebook shows it without a
    traceback.
    """

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


class UsageError(RlmError):
    """An option, argument or setting is wrong."""


class SourceError(RlmError):
    """A log, repository, table or other source cannot be opened, read or queried as asked."""


class Refused(RlmError):
    """An edit, command, fetch or tool call was not allowed, so it was not done.

    For example, it was not granted, a rule denies it, or the user declined it.
    """


class LimitReached(RlmError):
    """The work would go over a limit, such as that on cost, tokens or calls.

    `limit` is the name of the setting to raise.
    """

    def __init__(self, message: str, limit: str = "") -> None:
        super().__init__(message)
        self.limit = limit


class Blocked(RlmError):
    """An agent cannot go on, for example because it keeps repeating itself or its REPL died.

    `reason` becomes the `stop_reason` of its answer.
    """

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


Fault = Literal[
    "key", "credit", "unknown_model", "unreachable", "busy", "cut", "overflow", "refused", "invalid"
]
"""Why a request to a model failed. "cut" is a reply that broke off part way."""


class ModelError(RlmError):
    """A request to a model failed.

    `fault` is the kind of failure, such as "key", "busy" or "overflow". `retryable` says whether
    another attempt may succeed, and `retry_after` how many seconds to wait first.

    `tokens` is what the attempt may have been billed for. It is all zeros if the provider surely
    did no work. It is None if that is unknown, and then the most that the attempt could have cost
    counts as spent.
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
        """Whether any other request would have failed too."""
        return self.fault not in ("overflow", "refused", "invalid")

    @property
    def is_about_content(self) -> bool:
        """Whether the request was too long, or was rejected by a content filter."""
        return self.fault in ("overflow", "refused")


class OptionRefused(ModelError):
    """The server refused an optional part of a request, which `retry` does without."""

    retry: "Request"


def detail_of(error: BaseException) -> str:
    """Besides its class and its message, what must go with an error to another process."""
    return str(next((getattr(error, a) for a in ("limit", "fault") if hasattr(error, a)), ""))


def rebuilt(name: str, message: str, detail: str = "") -> RlmError:
    """An error that was raised in another process, given its class's name."""
    known = globals().get(name)
    kind = known if isinstance(known, type) and issubclass(known, RlmError) else RlmError
    return kind(message, detail) if detail else kind(message)
