"""A summary's calls: each list is read, and the reports are merged until one is left."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import ceil

from ipyrlm.agent.meaning.forms import in_turn
from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.agent.meaning.summary_findings import Finding, Report, joined, report_in
from ipyrlm.agent.meaning.summary_plan import Plan, merges
from ipyrlm.agent.meaning.summary_prompts import Prompts
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.answer import Failure
from ipyrlm.core.errors import LimitReached, ModelError, RlmError
from ipyrlm.core.settings import how_to_raise
from ipyrlm.core.text import one_line

_TIME_TO_SPARE = 1.25


class Tree:
    def __init__(self, inquiry: Inquiry, prompts: Prompts) -> None:
        self._inquiry, self._prompts, self._task = inquiry, prompts, inquiry.task
        self.flaws: list[str] = []
        """What was wrong with each reply that had to be used all the same."""
        self.unmerged: list[Failure] = []
        """Why each merge failed that did."""
        self._lists_begun = 0
        self._slowest = 0.0
        """The longest that a list has taken, in seconds."""

    async def read(self, plan: Plan) -> list[Report | Failure]:
        self._task.account.hold_back(plan.kept_back)
        try:
            return await self._ask_all("Summarising", plan.lists, merging=False)
        finally:
            self._task.account.hold_back(Amount())

    async def merge(self, reports: list[Report]) -> Report:
        while len(reports := [each for each in reports if each.findings] or reports[:1]) > 1:
            groups = list(self._groups(reports))
            lists = [[each for r in group for each in r.findings] for group in groups if group[1:]]
            replies = iter(await self._ask_all("Merging findings", lists, merging=True))
            reports = [self._merged(g, next(replies)) if g[1:] else g[0] for g in groups]
        return reports[0]

    def _merged(self, group: list[Report], reply: Report | Failure) -> Report:
        """If a merge failed, what was found below it goes up as it is."""
        if isinstance(reply, Report):
            return reply
        self.unmerged.append(reply)
        return Report("", joined(in_turn(report.findings for report in group)))

    def _groups(self, reports: list[Report]) -> Iterator[list[Report]]:
        """Any two reports go in one group, so each level is smaller than the last."""
        group: list[Report] = []
        left = self._prompts.room
        for report in map(self._within_half_a_call, reports):
            size = self._prompts.size(report.findings, merging=True)
            if size > left and group[1:]:
                yield group
                group, left = [], self._prompts.room
            group.append(report)
            left -= size
        yield group

    def _within_half_a_call(self, report: Report) -> Report:
        left = self._prompts.room // 2
        for kept, finding in enumerate(report.findings):
            if (left := left - self._prompts.size([finding], merging=True)) < 0 and kept:
                self.flaws.append("had more findings than the next call could take")
                return replace(report, findings=report.findings[:kept])
        return report

    async def _ask_all(
        self, work: str, lists: Sequence[list[Finding]], *, merging: bool
    ) -> list[Report | Failure]:
        async def job(listed: list[Finding], _: asyncio.Event) -> Report:
            time_left = self._task.run.deadline.remaining
            try:
                self._check_the_time(listed, merging)
                return await self._report(listed, merging)
            finally:
                self._slowest = max(self._slowest, time_left - self._task.run.deadline.remaining)

        results = await self._inquiry.run_all(work, [partial(job, listed) for listed in lists])
        self.flaws += [each.flaw for each in results if isinstance(each, Report) and each.flaw]
        return results

    def _check_the_time(self, listed: list[Finding], merging: bool) -> None:
        """Raise unless there is time for this call and, if it reads, for merging afterwards."""
        task, levels = self._task, () if merging else merges(self._lists_begun + 1, self._prompts)
        calls_in_a_row = 1 + sum(ceil(calls / task.model.lanes) for calls in levels)
        is_late = task.run.deadline.remaining < calls_in_a_row * self._slowest * _TIME_TO_SPARE
        if is_late and not task.caller.would_replay(self._prompts.request(listed, merging=merging)):
            advice = how_to_raise("timeout", takes_options=False)
            raise LimitReached(f"The deadline is near. {advice}", "timeout")
        self._lists_begun += 1

    async def _report(self, listed: list[Finding], merging: bool) -> Report:
        """A reply that is not sound is asked for once more, and then the better one is used."""
        replies = []
        reports: list[Report] = []
        for again in (False, True):
            request = self._prompts.request(listed, merging=merging, again=again)
            try:
                replies.append(await self._task.caller.complete(request, sampling=False))
            except RlmError:
                if reports:
                    break
                raise
            if report := report_in(replies[-1].text, listed):
                if not report.flaw:
                    return report
                reports.append(report)
        for reply in replies:
            self._inquiry.reject(reply)
        if not reports:
            began = f", and began “{one_line(text, 80)}”" if (text := replies[-1].text) else ""
            raise ModelError(f"The model's reply was not the JSON that was asked for{began}.")
        return max(reports, key=lambda report: len(report.findings))
