"""How slow work tells the user what it is doing."""

from typing import Protocol


class Reporter(Protocol):
    """Both methods may be called from any thread, and as often as is convenient."""

    def say(self, text: str) -> None: ...

    def progress(self, label: str, done: int, total: int) -> None:
        """Report `done` of `total` bytes. The work is over when they are equal.

        A total under a million is shown only as a share of the whole, so it may count something
        other than bytes, such as files.
        """


class Silent:
    """A `Reporter` that shows nothing."""

    def say(self, text: str) -> None:
        pass

    def progress(self, label: str, done: int, total: int) -> None:
        pass
