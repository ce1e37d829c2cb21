"""A baseline heeds the deadline as it does the budget: it stops while it can still answer."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ipyrlm.budget.deadline import Deadline
from ipyrlm.core.errors import LimitReached

_SECONDS_TO_FINISH = 1.0
"""For hanging up on the model and checking the references, before the run is cancelled."""


class Pace:
    """Times a baseline's calls, and refuses those that there is no time for."""

    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._last_call = 0.0

    @asynccontextmanager
    async def call(self, *, then_answer: bool = False) -> AsyncIterator[None]:
        """Raise `LimitReached` if the call is unlikely to end in time, or when it does not.

        A call is expected to take as long as the last one, and so is the answer after it.
        """
        before = self._deadline.remaining
        allowed = before - _SECONDS_TO_FINISH - (self._last_call if then_answer else 0)
        late = LimitReached("The deadline leaves no time for this call.", "timeout")
        if allowed <= self._last_call:
            raise late
        try:
            async with asyncio.timeout(allowed):
                yield
        except TimeoutError:
            raise late from None
        self._last_call = before - self._deadline.remaining
