"""A notebook's questions share one transcript, which can be rewound, or resumed from a journal."""

import re
from contextlib import suppress
from copy import copy
from pathlib import Path

from msgspec.structs import replace

from ipyrlm.agent.cell_syntax import assigned_names
from ipyrlm.agent.claims import is_doubted
from ipyrlm.core import events
from ipyrlm.core.answer import Answer
from ipyrlm.core.cells import Question, Variable
from ipyrlm.core.chat import Message, ModelInfo
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.events import ROOT
from ipyrlm.core.text import one_line
from ipyrlm.effects.skills import Skill
from ipyrlm.prompt.transcript import Transcript
from ipyrlm.store.journal import journals_newest_first, read_journal


class Conversation:
    """Asking a question again rewinds the transcript to just before it."""

    def __init__(self, resumed: Transcript | None = None, *, small: bool = False) -> None:
        self.history = resumed or Transcript()
        self.variables: dict[str, Variable] = {}
        # These four are chosen at the first question, and stay the same for the later ones.
        self.memories: tuple[str, ...] = ()
        self.guidance: tuple[str, ...] = ()
        self.strategies: list[str] = []
        self.skills: dict[str, Skill] = {}
        self._resumed = resumed and copy(resumed)
        self._before: dict[str, Transcript] = {}
        """By each question's key, the history just before it was asked."""
        self._asked: dict[str, Question] = {}
        self._small = small

    def __len__(self) -> int:
        return len(self._before)

    def restart_for(self, model: ModelInfo, key: str) -> bool:
        """Start anew on a change between a small and a large model, whose prompts differ wholly."""
        changed = model.small != self._small and bool(self._before.get(key, self.history).messages)
        if changed:
            self.history, self._before, self._resumed = Transcript(), {}, None
        self._small = model.small
        return changed

    def starts_with(self, key: str) -> bool:
        return next(iter(self._before), key) == key

    def begin(self, key: str, question: Question) -> Question:
        """Rewind if this key was asked before, and return the question as the model will get it."""
        if key in self._before:
            self.history = copy(self._before[key])
            while self._before.popitem()[0] != key:
                pass
        if not self._before:
            question = replace(question, user_cells=(), gone=self._gone(question))
        if key in self._asked and _is_the_same(self._asked[key], question):
            question = self._asked[key]
        self._before[key] = copy(self.history)
        self._asked[key] = question
        return question

    def _gone(self, question: Question) -> tuple[str, ...]:
        if self._resumed is None:
            return ()
        live = {variable.name for variable in question.variables}
        names = (name for cell in self._resumed.cells for name in assigned_names(cell))
        return tuple(dict.fromkeys(name for name in names if name not in live)) or ("(none)",)


def caveats_of(answer: Answer) -> tuple[str, ...]:
    """What later questions must still know of an answer's doubts, even after compaction."""
    status = []
    if answer.status != "complete":
        status.append(f"An answer was {answer.status}: {one_line(answer.text, 200)}")
    doubted = [repr(claim) for claim in answer.claims if is_doubted(claim)]
    return (*status, *(f"Open: {question}" for question in answer.unresolved), *doubted)


def _is_the_same(earlier: Question, now: Question) -> bool:
    """Whether the earlier prompt can be reused, which a replay needs.

    The first run left new variables behind. They are ignored, unless the question names one that
    the user made.
    """
    new = {variable.name for variable in set(now.variables) - set(earlier.variables)}
    mentioned = set(re.findall(r"\w+", now.text))
    still_there = {v.name for v in earlier.variables} <= {v.name for v in now.variables}
    same_words = all(
        getattr(earlier, part) == getattr(now, part)
        for part in ("text", "cards", "memories", "guidance", "granted")
    )
    return same_words and still_there and not (new - now.model_made) & mentioned


def resume(folder: Path) -> Conversation:
    """The conversation of the latest question that was asked in this folder."""
    for path in journals_newest_first():
        with suppress(RlmError, OSError):  # It is of another version, or has just been deleted.
            journal = read_journal(path)
            start = next(journal, None)
            if isinstance(start, events.RunStarted) and start.folder == str(folder):
                roots = [event for event in journal if getattr(event, "task", "") == ROOT]
                if any(isinstance(event, events.ModelCalled) for event in roots):
                    return Conversation(_rebuilt(roots), small=start.model.small)
    raise UsageError("No question has been asked in this folder, or its journal was deleted.")


def _rebuilt(journal: list[events.Event]) -> Transcript:
    history, reply = Transcript(), ""
    messages: tuple[Message, ...] = ()
    for event in journal:
        match event:
            case events.TaskStarted():
                history.question = event.question
                history.cells, history.caveats = event.earlier_cells, event.earlier_caveats
            case events.ModelCalled():
                messages, reply = messages[: event.kept] + event.added, event.reply
            case events.Compacted():
                messages, reply = event.messages, ""
                history.restart(event.messages, event.record)
            case events.StepStarted(code=code) if code:
                history.cells += (code,)
            case events.TaskFinished():
                history.caveats += caveats_of(event.answer)
    compacted = history.messages
    if compacted:  # Its last message may have been sent with a postscript.
        last, sent = compacted[-1].content, messages[len(compacted) - 1].content
        if sent.startswith(last):
            history.note_as_sent(sent.removeprefix(last))
    history.extend(messages[len(compacted) :])
    history.preamble = (*messages[:1], Message("user", f"Question: {history.question}"))
    history.end_turn(reply or "(The kernel stopped here.)")
    return history
