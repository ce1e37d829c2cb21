"""What children and failed calls leave open stays in the answer, unless the parent settles it."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ipyrlm.agent.claims import is_doubted, with_inherited_claims
from ipyrlm.agent.sub_calls import SubCalls
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.answer import Answer
from ipyrlm.core.cells import Final
from ipyrlm.core.evidence import Claim
from ipyrlm.core.text import one_line

_MOST_SHOWN = 8
_MOST_ESTIMATES = 3
_MOST_GAPS = 4
_LIMITS = (*Amount.SETTINGS, "lifetime_cost", "max_turns")


def with_caveats(final: Final, sub_calls: SubCalls) -> Final:
    """Add what the parent left out: open points, failed calls, estimates, gaps, bad references."""
    children = sub_calls.standing_answers()
    claims, left_out = with_inherited_claims(_saying_what_they_settle(final, sub_calls), sub_calls)
    failed = [step for step in sub_calls.failed_steps() if step.name not in final.settled]
    unsettled = [answer for answer in children if not _is_settled(answer, final.settled)]

    caveats = [f"{step.headline}. {one_line(step.cause.reason, 400)}" for step in failed]
    caveats += dict.fromkeys(sub_calls.doubts)
    if stopped := [answer for answer in unsettled if answer.stop_reason in _LIMITS]:
        count, why = f"{len(stopped):,} of {len(children):,}", stopped[0].text.partition("\n")[0]
        caveats.append(f"A limit stopped {count} children. {one_line(why, 400)}")
    if left_out:
        caveats.append(f"Children made {left_out:,} more claims than an answer can hold.")
    caveats += _left_open(unsettled, {*final.unresolved, *final.settled})
    if len(caveats) > _MOST_SHOWN:
        caveats[_MOST_SHOWN:] = [f"{len(caveats) - _MOST_SHOWN:,} more points are open."]
    final = replace(final, claims=tuple(claims), unresolved=(*final.unresolved, *caveats))
    if sub_calls.estimates:
        # Sorted, because children end in any order and a replay must read the same.
        notes = " ".join(sorted(set(sub_calls.estimates))[:_MOST_ESTIMATES])
        final = replace(final, text=f"{final.text}\n\nThis work used an estimate. {notes}")
    if gaps := sorted(set(sub_calls.gaps)):
        notes = " ".join(one_line(gap, 300) for gap in gaps[:_MOST_GAPS])
        final = replace(final, text=f"{final.text}\n\nAbout the data: {notes}")

    if final.status != "complete":
        return final
    if bad := [reference for claim in claims for reference in claim.bad_references]:
        said = dict.fromkeys(f"Bad reference {r.citation!r}: {r.problem}." for r in bad)
        return final.as_partial("bad_reference", *list(said)[:_MOST_SHOWN])
    if failed:
        limit = next((step.cause.limit for step in failed if step.cause.limit), None)
        return final.as_partial(limit or "failed_calls")
    if any(answer.status != "complete" for answer in unsettled):
        return final.as_partial("partial_child")
    return final.as_partial("doubt") if sub_calls.doubts else final


def open_points(sub_calls: SubCalls) -> list[str]:
    """Everything that is open so far, in words, so that compaction does not lose it."""
    children = sub_calls.standing_answers()
    doubted = [repr(claim) for child in children for claim in child.claims if is_doubted(claim)]
    return [step.headline for step in sub_calls.failed_steps()] + _left_open(children, ()) + doubted


def names_to_settle(sub_calls: SubCalls) -> dict[str, str]:
    """The valid keys of FINAL's `settled`, each described: a step, a child, or its question."""
    named = {step.name: f"that {step.headline}" for step in sub_calls.failed_steps()}
    for child in filter(leaves_something_open, sub_calls.answers):
        left = f"what child {child.task_id} left open"
        named[child.task_id] = f"{left} ({'; '.join(child.unresolved) or child.stop_reason})"
        named |= {question: f"{left} ({question})" for question in child.unresolved}
    return named


def leaves_something_open(child: Answer) -> bool:
    return child.status != "complete" or bool(child.unresolved)


def stop_reason_in_brackets(child: Answer) -> str:
    return "" if child.stop_reason == "final" else f" ({child.stop_reason})"


def _is_settled(child: Answer, names: Collection[str]) -> bool:
    one_by_one = bool(child.unresolved) and all(question in names for question in child.unresolved)
    return child.task_id in names or one_by_one


def _saying_what_they_settle(final: Final, sub_calls: SubCalls) -> list[Claim]:
    named = names_to_settle(sub_calls) if final.settled else {}
    claims = list(final.claims)
    for index, claim in enumerate(claims):
        if covered := [named[name] for name, by in final.settled.items() if by == index]:
            settles = one_line("; ".join(covered), 300)
            claims[index] = replace(claim, statement=f"{claim.statement} [Settles {settles}.]")
    return claims


def _left_open(children: Sequence[Answer], dealt_with: Collection[str]) -> list[str]:
    """Each open point once, with the ids of the children that it came from."""
    ids: defaultdict[str, list[str]] = defaultdict(list)
    for child in children:
        reason = stop_reason_in_brackets(child)
        if child.status != "complete" and not child.unresolved:
            ids[f"ended {child.status}{reason}."].append(child.task_id)
        for question in child.unresolved:
            if question not in dealt_with:
                ids[f"left open{reason}: {question}"].append(child.task_id)
    return [f"Child {one_line(', '.join(whose), 60)} {point}" for point, whose in ids.items()]
