"""`about`: the model judges pages of the likeliest candidates, while matches keep coming."""

import asyncio

from msgspec.structs import replace

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.agent.meaning.judging import Judge, PageJudge
from ipyrlm.agent.meaning.ranking import Ranking
from ipyrlm.agent.meaning.small_judging import SmallJudge
from ipyrlm.core.answer import Failure, dollars
from ipyrlm.core.errors import ModelError, UsageError
from ipyrlm.core.matching import COMPARISON, Match, Matched
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources.own_words import in_words

_BY_NUMBER = "Choose the records first, and then filter what values() gives."
_REPLY_TOKENS = 50


async def match(inquiry: Inquiry, request: Match) -> Matched:
    has_templates = any(candidate.template for candidate in request.candidates)
    compares = has_templates and COMPARISON.search(request.question)
    texts = [in_words(" ".join([each.text, *each.others])) for each in request.candidates]
    ranking = await asyncio.to_thread(Ranking, request.question, texts)
    judge = (SmallJudge if inquiry.model.small else PageJudge)(inquiry, request, ranking)
    if compares and not judge.compares_numbers:
        raise UsageError(f"With a small model, about() cannot compare numbers. {_BY_NUMBER}")
    caveats, failure = [], None
    if not await asyncio.to_thread(judge.settle_by_words):
        caveats = await _prepare(judge)
        failure = await _read(judge)
    for doubt in judge.doubts():
        inquiry.doubt(doubt)
    gaps = [request.left_out] if request.left_out else []
    if unsure := [position for position, pattern in judge.chosen.items() if pattern is None]:
        template = one_line(request.candidates[unsure[0]].template, 80)
        gaps.append(f"The view holds too much: only some like {template!r} fit. {_BY_NUMBER}")
    elif compares and not any(judge.chosen.values()):
        gaps.append(f"The numbers were not compared in each record. {_BY_NUMBER}")
    if failure is not None:
        gaps.append(f"It stopped early, so more may fit. {failure.reason}")
    elif judge.may_have_missed_some:
        caveats.append("It stopped as matches ran out, but some of the unread may fit.")
        inquiry.note_estimate(
            f"To find {one_line(request.question, 100)!r}, the model read the likeliest "
            f"{len(judge.read):,} of {counted(len(request.candidates), 'candidate')}. It may "
            "have missed some."
        )
    if gaps:
        cause = Failure("input", "") if failure is None else failure
        inquiry.left_out = replace(cause, reason=" ".join(gaps))
    chosen = sorted((position, pattern or "") for position, pattern in judge.chosen.items())
    templates = (request.candidates[position].template for position, _ in chosen)
    inquiry.parent.sub_calls.templates[request.question] = list(dict.fromkeys(templates))
    return Matched(chosen, len(judge.read), caveats + inquiry.doubts + gaps)


async def _prepare(judge: Judge) -> list[str]:
    """Rank the candidates as well as is needed and possible, state the cost, and give caveats."""
    inquiry, ranking, texts = judge.inquiry, judge.ranking, judge.request.candidates
    caveats = []
    if len(texts) > judge.page_size:
        try:
            await ranking.add_meaning(inquiry)
            await judge.improve_ranking()
        except ModelError as error:
            caveats.append(f"They were ranked by their words alone. {error}")
    page = judge.next_page()
    usage = inquiry.expected_usage([judge.request_for(page)], _REPLY_TOKENS)
    inquiry.admit(usage)
    calls = min(-(-len(texts) // judge.page_size), judge.most_calls)
    cost = f", {dollars(usage.cost * calls)}" if usage.cost else ""
    more = f"It goes on while matches keep coming, to about {calls} calls{cost} at most."
    work = f"Judging {len(page):,} of {counted(len(texts), 'candidate')}"
    inquiry.announce(work, usage, more if calls > 1 else "")
    return caveats


async def _read(judge: Judge) -> Failure | None:
    """Why it stopped, if matches were still coming."""
    for _ in range(judge.most_calls):
        if not (page := judge.next_page()):
            return None
        if (failure := await judge.judge(page)) is not None:
            if not judge.read:
                raise ModelError(f"Nothing was judged. {failure.reason}")
            return failure
    limit = f"A search makes {judge.most_calls} calls at most. Narrow the view, or use estimate()."
    return Failure("input", limit) if judge.next_page() else None
