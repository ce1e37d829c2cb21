"""`about`: the model judges pages of the likeliest candidates, while matches keep coming."""

import asyncio

from msgspec.structs import replace

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.agent.meaning.judging import Judge, PageJudge, SmallJudge
from ipyrlm.agent.meaning.ranking import Ranking
from ipyrlm.core.answer import Failure, dollars
from ipyrlm.core.errors import ModelError, UsageError
from ipyrlm.core.matching import COMPARISON, Match, Matched
from ipyrlm.core.text import counted, one_line

_PAGES_WITH_NO_MATCH = 2
"""Read before concluding that nothing matches. Once something has, one such page will do."""
_BY_NUMBER = "Choose the records first, and then filter what values() gives."


async def match(inquiry: Inquiry, request: Match) -> Matched:
    compares = COMPARISON.search(request.question) and any(c.template for c in request.candidates)
    if compares and inquiry.model.small:
        raise UsageError(f"With a small model, about() cannot compare numbers. {_BY_NUMBER}")
    search = _Search(inquiry, request)
    if request.candidates:
        await search.read()
    chosen = {position: pattern or "" for position, pattern in search.chosen.items()}
    if unsure := [position for position, pattern in search.chosen.items() if pattern is None]:
        template = one_line(request.candidates[unsure[0]].template, 80)
        search.leave_out(
            f"The view holds too much: only some records like {template!r} fit. {_BY_NUMBER}"
        )
    elif compares and not any(chosen.values()):
        search.leave_out(f"The numbers were not compared in each record. {_BY_NUMBER}")
    if request.left_out:
        search.leave_out(request.left_out)
    return Matched(sorted(chosen.items()), search.judged, search.caveats)


class _Search:
    def __init__(self, inquiry: Inquiry, request: Match) -> None:
        self._inquiry, self._request = inquiry, request
        self._judge: Judge = (SmallJudge if inquiry.model.small else PageJudge)(inquiry, request)
        self.chosen: dict[int, str | None] = {}
        self.judged = 0
        self.caveats: list[str] = []

    async def read(self) -> None:
        judge, ranking = self._judge, await self._prepared()
        dry_pages = 0
        for _ in range(judge.most_pages):
            if not (page := judge.page(ranking.unread())):
                break
            read, chosen, failure = await judge.judge(page)
            self.chosen |= chosen
            self.judged += len(read)
            if failure is not None:
                return self._fail(failure)
            ranking.learn(read, chosen)
            dry_pages = 0 if chosen else dry_pages + 1
            # One last page is worth reading, since the result is then exact.
            unread = ranking.unread()
            nearly_done = len(judge.page(unread)) == len(unread)
            if dry_pages >= (1 if self.chosen else _PAGES_WITH_NO_MATCH) and not nearly_done:
                return self._note_the_unread()
        if self.judged < len(self._request.candidates):
            self.leave_out(
                "It stopped at its limit, so more may fit. Narrow the view, or use estimate()."
            )
        return None

    def leave_out(self, sentence: str) -> None:
        self.caveats.append(sentence)
        self._inquiry.left_out = self._inquiry.left_out or Failure("input", sentence)

    async def _prepared(self) -> Ranking:
        """State the cost, and rank the candidates as well as is needed and possible."""
        inquiry, request, judge = self._inquiry, self._request, self._judge
        texts = [" ".join([each.text, *each.others]) for each in request.candidates]
        ranking = await asyncio.to_thread(Ranking, request.question, texts)
        first = judge.page(ranking.unread())
        pages = min(-(-len(texts) // len(first)), judge.most_pages)
        if pages > _PAGES_WITH_NO_MATCH:
            try:
                await ranking.add_meaning(inquiry)
            except ModelError as error:
                self.caveats.append(f"They were ranked by their words alone. {error}")
            first = judge.page(ranking.unread())
        usage = judge.expected_usage(first)
        inquiry.admit(usage)
        most = None if usage.cost is None else usage.cost * pages
        more = f"It reads on while matches keep coming, to about {pages} times that"
        more += f" ({dollars(most)})." if most else "."
        work = f"Judging {len(first):,} of {counted(len(texts), 'candidate')}"
        inquiry.announce(work, usage, more if pages > 1 else "")
        return ranking

    def _fail(self, failure: Failure) -> None:
        if not self.judged:
            raise ModelError(f"Nothing was judged. {failure.reason}")
        reason = f"It stopped early, so more may fit. {failure.reason}"
        self._inquiry.left_out = replace(failure, reason=reason)
        self.caveats.append(reason)

    def _note_the_unread(self) -> None:
        request = self._request
        self.caveats.append("It stopped when matches ceased. Some of the unread may fit too.")
        self._inquiry.note_estimate(
            f"To find {one_line(request.question, 100)!r}, the model read the likeliest "
            f"{self.judged:,} of {counted(len(request.candidates), 'candidate')}. It may have "
            "missed some."
        )
