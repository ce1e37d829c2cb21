"""Refuse a batch that cannot fit before any of it is paid for."""

from collections.abc import Callable, Iterable, Sequence

from ipyrlm.agent.recursion.fan_out import as_failure
from ipyrlm.agent.replays import Recording
from ipyrlm.agent.task import Batch, Task, Voice
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.chat import Message, Request
from ipyrlm.core.errors import LimitReached
from ipyrlm.prompt.section_files import head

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


def admit_agents(parent: Task, voice: Voice, assignments: Sequence[str]) -> None:
    """Each takes a call and a cell. What their replays would be cannot be foreseen."""
    replays = parent.run.replays
    batch = Request(messages=tuple(Message("user", a) for a in assignments), max_output_tokens=0)
    if len(assignments) > 1 and replays.get(key := replays.key(voice, batch)) is None:
        tokens = len(head()) // _MOST_CHARS_IN_A_TOKEN
        each = Amount.of(voice.meter.at_best(tokens, tokens)) + Amount(tool_calls=1)
        parent.account.admit(each.scaled(len(assignments)))
        replays.put(key, Recording(text=""))  # So that a batch which has run is never refused.


def refused(step: int, prompts: Iterable[int], limit: LimitReached) -> Batch:
    failure = as_failure(limit)
    return Batch(step, [(prompt, failure) for prompt in prompts], refused=True)


def _at_least(task: Task, prompts: Sequence[str]) -> Amount:
    average = sum(map(len, prompts)) // len(prompts) // _MOST_CHARS_IN_A_TOKEN
    cached = min(task.shared_chars // _MOST_CHARS_IN_A_TOKEN, average)
    return Amount.of(task.voice.meter.at_best(average, cached)).scaled(len(prompts))
