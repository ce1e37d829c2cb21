"""Refuse a batch that cannot fit before any of it is paid for."""

from collections.abc import Callable, Sequence

from ipyrlm.agent.run import Task
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.chat import Request

_MOST_CHARS_IN_A_TOKEN = 5
"""Prose has about four and logs fewer, so only what surely does not fit is refused."""


def admit(task: Task, prompts: Sequence[str], request_for: Callable[[str], Request]) -> None:
    """Raise `LimitReached` unless `task` could afford these calls, were their replies short."""
    if len(prompts) < 2 or task.account.has_room_for(_at_least(task, prompts)):
        return
    replays = task.run.replays
    keys = list(replays.foresee(task.voice, map(request_for, prompts)))
    new = [replays.get(key) is None for key in keys]
    if any(new):  # A replay is never refused.
        items = zip(prompts, keys, new, strict=True)
        task.account.admit(_at_least(task, [p for p, k, n in items if n or replays.counts(k)]))


def _at_least(task: Task, prompts: Sequence[str]) -> Amount:
    average = sum(map(len, prompts)) // len(prompts) // _MOST_CHARS_IN_A_TOKEN
    cached = min(task.shared_chars // _MOST_CHARS_IN_A_TOKEN, average)
    return Amount.of(task.voice.meter.at_best(average, cached)).scaled(len(prompts))
