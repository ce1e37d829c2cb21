"""`summarise`: state the cost, read and merge, check the citations, and say what was left out."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ipyrlm.agent.claims import stated_claims
from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.agent.meaning.summary_findings import Finding, Report
from ipyrlm.agent.meaning.summary_plan import Plan, Planner
from ipyrlm.agent.meaning.summary_prompts import Prompts
from ipyrlm.agent.meaning.summary_tree import Tree
from ipyrlm.core.answer import Failure
from ipyrlm.core.cells import ANSWER_CHARS, Final
from ipyrlm.core.errors import ModelError
from ipyrlm.core.evidence import MAX_CITATIONS, MAX_CLAIMS, Assertion, Claim
from ipyrlm.core.settings import without_how_to_raise
from ipyrlm.core.summary import Summarise
from ipyrlm.core.text import clip, counted, one_line

Shortfall = tuple[str, str]
"""A stop reason, and what to say about it."""

_TOO_LARGE = "The rest is more than one summary takes: narrow the view."


async def summarise(inquiry: Inquiry, request: Summarise) -> Final:
    prompts = Prompts(inquiry, request)
    plan = Planner(inquiry, prompts).plan()
    _announce(inquiry, request, prompts, plan)
    tree = Tree(inquiry, prompts)
    results = await tree.read(plan)
    reports = [each for each in results if isinstance(each, Report)]
    failures = [each for each in (*results, plan.limit) if isinstance(each, Failure)]
    if not reports:
        return _nothing_read(failures)
    top = await tree.merge(reports)

    assertions = [_assertion(finding, request) for finding in top.findings]
    inquiry.task.corpus = inquiry.parent.corpus
    claims = await asyncio.to_thread(stated_claims, inquiry.task, assertions)
    read = [each for each, r in zip(plan.lists, results, strict=True) if isinstance(r, Report)]
    shortfalls = [*_unread(request, prompts, read, failures), *_doubts(tree, top, claims)]
    text = clip(top.answer or _as_a_list(top.findings), ANSWER_CHARS)
    unsupported = [f"No lines were cited for this: {each}" for each in top.unsupported[:5]]
    return Final(
        value=text,
        text=text,
        status="partial" if shortfalls else "complete",
        stop_reason=shortfalls[0][0] if shortfalls else "final",
        unresolved=(*(said for _, said in shortfalls), *unsupported),
        claims=tuple(claims),
    )


def _announce(inquiry: Inquiry, request: Summarise, prompts: Prompts, plan: Plan) -> None:
    work = f"Summarising {counted(request.records, prompts.unit)}"
    if not request.is_code and len(request.passages) < sum(p.count for p in request.passages):
        work += f", folded into {len(request.passages):,}"
    usage, more = plan.reading, []
    if usage.model_calls:
        usage += plan.merging
    elif calls := plan.merging.model_calls:
        more.append(f"Merging takes about {counted(calls, 'call')}, unless it is replayed too.")
    if (covered := _records_in(plan.lists, request)) < request.records:
        limit = "its size limit" if plan.limit is None else plan.limit.limit
        share = _share(covered, request.records)
        more.append(f"Within {limit}, it can read {share} of the {prompts.unit}s.")
    inquiry.announce(work, usage, " ".join(more))


def _nothing_read(failures: Sequence[Failure]) -> Final:
    if failures and failures[0].kind == "model":
        raise ModelError(f"Nothing was summarised. {failures[0].reason}")
    reason, why = _cause(failures)
    text = "Nothing was summarised."
    return Final(value=None, text=text, status="blocked", stop_reason=reason, unresolved=(why,))


def _assertion(finding: Finding, request: Summarise) -> Assertion:
    revision = request.anchor.revision if request.anchor else ""
    cited = sorted(finding.evidence[:MAX_CITATIONS], key=lambda each: (each.place, each.start))
    ranges = len(finding.passages) if request.is_code else finding.count
    return Assertion(
        statement=finding.text,
        evidence=tuple(dict.fromkeys(excerpt.citation(revision) for excerpt in cited)),
        omitted=ranges - len({excerpt.place for excerpt in cited}),
    )


def _as_a_list(findings: Sequence[Finding]) -> str:
    listed = "\n".join(f"- {finding.text}" for finding in findings[:MAX_CLAIMS])
    return listed or "The model found nothing that it could cite."


def _unread(
    request: Summarise, prompts: Prompts, read: list[list[Finding]], failures: Sequence[Failure]
) -> Iterator[Shortfall]:
    if (count := _records_in(read, request)) < request.records:
        reason, why = _cause(failures)
        records = f"{count:,} of {counted(request.records, prompts.unit)}"
        yield reason, f"The summary covers {records} ({_share(count, request.records)}). {why}"


def _doubts(tree: Tree, top: Report, claims: Sequence[Claim]) -> Iterator[Shortfall]:
    if tree.unmerged:
        reason, why = _cause(tree.unmerged)
        yield reason, f"Some findings could not be merged. {why}"
    for flaw, count in Counter(tree.flaws).items():
        calls = counted(count, "call")
        yield "failed_calls", f"Findings may be missing: in {calls}, the reply {flaw}."
    if more := len(top.findings) - len(claims):
        yield "too_large", f"There were {more:,} more findings than an answer can hold."
    if bad := [reference for claim in claims for reference in claim.bad_references]:
        references = counted(len(bad), "reference")
        yield "bad_reference", f"{references} failed the check: {bad[0].problem}."


def _cause(failures: Sequence[Failure]) -> Shortfall:
    """Both what failed and which limit was reached, if both happened."""
    failed = next((each for each in failures if not each.limit), None)
    limit = next((each for each in failures if each.limit), None)
    said = [f"A call failed: {one_line(failed.reason, 300)}"] if failed is not None else []
    if limit is None:
        return ("failed_calls", said[0]) if said else ("too_large", _TOO_LARGE)
    # The ledger's own figures would differ on a replay.
    advice = limit.reason.removeprefix(without_how_to_raise(limit.reason)).strip()
    return limit.limit, " ".join([*said, f"The limit {limit.limit} was reached.", advice])


def _records_in(lists: Iterable[list[Finding]], request: Summarise) -> int:
    """How many records stand behind the passages that these lists hold from start to end."""
    chars: Counter[tuple[str, int]] = Counter()
    for excerpt in (each.evidence[0] for listed in lists for each in listed):
        chars[excerpt.place] += len(excerpt.text)
    return sum(p.count for p in request.passages if chars[p.file, p.line] >= p.length)


def _share(part: int, whole: int) -> str:
    """Rounded down, so that only all is 100%."""
    thousandths = part * 1_000 // whole
    return f"{thousandths / 10:g}%" if thousandths or not part else "under 0.1%"
