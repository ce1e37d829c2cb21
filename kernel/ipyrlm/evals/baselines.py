"""The three ways to answer from a corpus with no REPL, each as a careful user would build it."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from msgspec.structs import replace

from ipyrlm.agent.recursion.batches import fan_out
from ipyrlm.agent.task import Task
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.answer import Failure
from ipyrlm.core.cells import Final
from ipyrlm.core.errors import Blocked, ModelError
from ipyrlm.core.text import clip, quoted
from ipyrlm.evals.baseline_reader import Fields, Reader, keeping_the_last_answer
from ipyrlm.evals.pace import Pace
from ipyrlm.evals.passages import Passage, fitting
from ipyrlm.evals.prepared_task import PreparedTask
from ipyrlm.evals.room import affordable_bytes, tokens_for_data, worst_call

_ANSWER = ("reasoning", "answer", "lines", "against")
_ANSWER_OR_SEARCH = ("reasoning", "search", "answer", "lines", "against")
_SEARCHES = 4
_PASSAGES_IN_A_SEARCH = 20
_BATCH_BYTES = 32_000
"""Models count and recall worse in longer inputs, so batches grow only if calls would run out."""
_BATCH_SHARE = 2 / 3
"""Of the room in the window. A part that overflows is lost, and some tokenisers cut finer."""
_NOTES_BYTES = 16_000
_BYTES_IN_A_TOKEN_OF_NOTES = 2
_WAVES = 4
"""Notes are condensed after so many rounds of concurrent calls, while there is budget for it."""
_NOTE = (
    "This is one part of a larger corpus, and your notes will be joined with the other parts'. "
    "Note whatever bears on the question, even as one link of a chain. If it asks for a count, "
    "count in this part. If nothing bears on it, leave the notes and the lines empty."
)
_FOUND = (
    "A keyword search found these lines. Give your best answer so far. If they lead to an "
    "identifier or a name whose own line you have not seen, search for that."
)
_JOIN = "These notes are on separate parts of the corpus. Add up their counts, follow their links"


async def one_call(task: Task, prepared: PreparedTask) -> Final:
    """The whole corpus if it fits, and otherwise as many of the best passages as do."""
    problem, index = prepared.problem, prepared.index
    ranked, shown = index.ranked(problem.question), None
    # How a text tokenises is known only to the provider, and an overflow costs nothing.
    for share in (1, 0.8, 0.6, 0.45, 0.3):
        tokens = share * tokens_for_data(task, problem)
        tried, shown = shown, fitting(ranked, affordable_bytes(task, problem), tokens)
        if shown == tried:
            continue
        whole = len(shown) == len(index.passages)
        what = "the whole corpus" if whole else "the part of the corpus that best fits the question"
        reader = Reader(task, prepared)
        try:
            reply = await reader.ask(index.show(shown), f"This is {what}.", *_ANSWER)
        except ModelError as error:
            if error.fault != "overflow":
                raise
        else:
            return await reader.conclude(reply)
    raise Blocked("The question does not fit the model's window.", "window")


async def retrieval(task: Task, prepared: PreparedTask) -> Final:
    """Search for the question, then for whatever the model asks, so that it can follow links."""
    problem, index = prepared.problem, prepared.index
    reader, pace = Reader(task, prepared), Pace(task.run.deadline)
    # Each call repeats those before it, so four searches are paid for ten times over.
    room = affordable_bytes(task, problem) // 10
    seen: set[Passage] = set()

    def find(query: str) -> list[Passage]:
        unseen = (passage for passage in index.search(query) if passage not in seen)
        best = list(islice(unseen, _PASSAGES_IN_A_SEARCH))
        free = task.model.info.window - task.model.max_output_tokens - reader.tokens
        # A third of what is left, so that a chain of links still has the window and the time.
        tokens = min(free, tokens_for_data(task, problem)) / 3
        seen.update(found := fitting(best, room, tokens) or best[:1])
        return found

    async def read(found: list[Passage]) -> Fields:
        async with pace.call():
            return await reader.ask(index.show(found), _FOUND, *_ANSWER_OR_SEARCH)

    reply = await read(find(problem.question))
    with keeping_the_last_answer():
        for _ in range(_SEARCHES - 1):
            if not (found := find(reply["search"])):
                break
            reply = await read(found)
    return await reader.conclude(reply)


async def batches(task: Task, prepared: PreparedTask) -> Final:
    """Take notes on every part, the most promising first, and then answer from the notes."""
    problem, pace = prepared.problem, Pace(task.run.deadline)
    room = affordable_bytes(task, problem) // 4
    tokens = int(_BATCH_SHARE * tokens_for_data(task, problem))
    parts = _parts(task, prepared, room, tokens)
    room = min(room, _NOTES_BYTES, tokens * _BYTES_IN_A_TOKEN_OF_NOTES)
    task.account.hold_back(worst_call(task, problem, room))
    notes: list[str] = []
    read, out_of_budget = 0, False
    for wave in _groups(parts, _WAVES * task.model.lanes):
        tried = await _take_notes(
            task, prepared, pace, [prepared.index.show(part) for part in wave], _NOTE
        )
        taken = [note for note in tried if isinstance(note, str)]
        out_of_budget |= any(isinstance(note, Failure) and note.kind == "limit" for note in tried)
        read += len(taken)
        notes = await _condensed(task, prepared, pace, [*notes, *filter(None, taken)], room)
        if not taken:
            break
    task.account.hold_back(Amount())

    reader, unread = Reader(task, prepared), len(parts) - read
    gap = f"{unread:,} of the {len(parts):,} parts could not be read."
    shown = quoted(clip("\n\n".join(notes), max(room, 200)) or "(nothing)", "notes")
    reply = await reader.ask(shown, f"{_JOIN}, and answer. {gap if unread else ''}", *_ANSWER)
    final = await reader.conclude(reply)
    if unread:
        reason = "unread" if out_of_budget else "bad_notes"
        return replace(final, status="partial", stop_reason=reason, unresolved=(gap,))
    return final


def _parts(task: Task, prepared: PreparedTask, room: int, tokens: int) -> list[list[Passage]]:
    """Split the corpus, best part first. There are at least two, or this would be `one_call`."""
    index = prepared.index
    calls = max(task.run.settings.max_calls * 3 // 4, 1)
    size = min(room, max(_BATCH_BYTES, index.size // calls), index.size * 3 // 5)
    parts, start = [], 0
    while start < len(index.passages):
        rest = map(index.passages.__getitem__, range(start, len(index.passages)))
        parts.append(fitting(rest, size, tokens) or [index.passages[start]])
        start += len(parts[-1])
    rank = {passage: place for place, passage in enumerate(index.ranked(prepared.problem.question))}
    return sorted(parts, key=lambda part: min(map(rank.__getitem__, part)))


async def _take_notes(
    task: Task, prepared: PreparedTask, pace: Pace, texts: Sequence[str], direction: str
) -> list[str | Failure]:
    """For each text, a note with the lines that it cites, or why there is none."""
    faults: list[ModelError] = []

    async def note(text: str, answered: asyncio.Event) -> str:
        reader = Reader(task, prepared)
        try:
            async with pace.call(then_answer=True):
                reply = await reader.ask(text, direction, "notes", "lines")
        except ModelError as error:
            faults.append(error)
            raise
        return "\n".join([reply["notes"], *reader.cited_text(reply)]).strip()

    notes = await fan_out(task.model, [partial(note, text) for text in texts], warm_cache=False)
    if down := next((error for error in faults if not error.is_about_content), None):
        raise down
    return notes


async def _condensed(
    task: Task, prepared: PreparedTask, pace: Pace, notes: list[str], room: int
) -> list[str]:
    """Fold the first notes into one until they all fit a call, or no more can be folded."""
    while sum(len(note.encode()) + 2 for note in notes) > room and len(notes) > 1:
        count = 2
        while sum(len(note.encode()) + 2 for note in notes[: count + 1]) <= room:
            count += 1
        shown = quoted(clip("\n\n".join(notes[:count]), max(room, 200)), "notes")
        (folded,) = await _take_notes(
            task, prepared, pace, [shown], f"{_JOIN}, and write one note for all."
        )
        if isinstance(folded, Failure):
            break
        notes = [*notes[count:], folded]
    return notes


def _groups(parts: list[list[Passage]], size: int) -> Iterator[list[list[Passage]]]:
    return (parts[start : start + size] for start in range(0, len(parts), size))
