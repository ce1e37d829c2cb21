"""How much a summary can afford to read, with enough kept back to merge what it finds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import ceil

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.agent.meaning.summary_findings import Finding
from ipyrlm.agent.meaning.summary_prompts import Prompts
from ipyrlm.agent.recursion.batches import as_failure
from ipyrlm.budget.ledger import Amount
from ipyrlm.budget.meter import CountedPrefix
from ipyrlm.core.answer import Failure, Usage
from ipyrlm.core.chat import Request, Tokens
from ipyrlm.core.errors import LimitReached

_BYTES_IN_A_TOKEN = 3
_BYTES_AROUND_A_LIST = 1_500


@dataclass
class Plan:
    lists: list[list[Finding]] = field(default_factory=list)
    """One for each call that reads, with what matters most first."""
    reading: Usage = field(default_factory=Usage)
    """About what those calls will cost. Replays are free."""
    merging: Usage = field(default_factory=Usage)
    kept_back: Amount = field(default_factory=Amount)
    """For merging."""
    limit: Failure | None = None
    """Why there are not more lists."""


def merges(reports: int, prompts: Prompts) -> Iterator[int]:
    """About how many calls each level of the tree takes, above so many reports."""
    while reports > 1:
        reports = ceil(reports / (prompts.room // prompts.report_bytes))
        yield reports


class Planner:
    def __init__(self, inquiry: Inquiry, prompts: Prompts) -> None:
        self._inquiry, self._prompts = inquiry, prompts
        self._task, self._meter = inquiry.task, inquiry.task.model.meter
        self._plan = Plan()
        self._taken = Amount()

    def plan(self) -> Plan:
        plan = self._plan
        for listed in self._prompts.lists_to_read():
            if self._add(listed):
                continue
            # Lists are cut without regard to the budget, so that a higher limit replays them. Only
            # if not even the first fits is a shorter one made.
            while not plan.lists and (listed := listed[: len(listed) // 2]):
                self._add(listed)
            break
        return plan

    def _add(self, listed: list[Finding]) -> bool:
        plan, listed = self._plan, self._prompts.arranged(listed)
        request = self._prompts.request(listed, merging=False)
        usual, worst = self._reading_cost(request)
        merging, kept_back = self._merging(len(plan.lists) + 1)
        try:
            # The ledger reserves a call's worst cost, but only until the call has ended.
            self._task.account.admit(self._taken + worst + kept_back)
        except LimitReached as limit:
            plan.limit = as_failure(limit)
            return False
        plan.lists.append(listed)
        plan.reading += self._inquiry.expected_usage([request], self._prompts.reply_tokens)
        plan.merging, plan.kept_back = merging, kept_back
        self._taken += usual
        return True

    def _reading_cost(self, request: Request) -> tuple[Amount, Amount]:
        """What a call usually takes from the limits, and the most that it can."""
        replays = self._task.run.replays
        key = replays.key(self._task.model.digest(request), sampling=False)
        # A replay that counts is planned as the call was, so that a run repeats itself.
        if self._task.caller.would_replay(request) and not replays.counts_toward_limits(key):
            return Amount(), Amount()
        size = sum(len(message.content.encode()) for message in request.messages)
        tokens = Tokens(input=size // _BYTES_IN_A_TOKEN, output=self._prompts.reply_tokens)
        usual, worst = (self._meter.usage_of(request, CountedPrefix(), t) for t in (tokens, None))
        return Amount.of(usual), Amount.of(worst)

    def _merging(self, reports: int) -> tuple[Usage, Amount]:
        """About what it costs to merge so many reports, and how much must be kept back for that."""
        prompts = self._prompts
        if not (calls := sum(merges(reports, prompts))):
            return Usage(), Amount()
        size = (reports + calls - 1) * prompts.report_bytes + calls * _BYTES_AROUND_A_LIST
        usual = self._meter.at_worst(size // _BYTES_IN_A_TOKEN, calls * prompts.reply_tokens)
        usual += Usage(model_calls=calls - 1)
        longest = min(size, prompts.room + _BYTES_AROUND_A_LIST)
        worst = self._meter.at_worst(longest, self._task.model.max_output_tokens)
        return usual, Amount.of(usual) + Amount.of(worst) - Amount(calls=1)
