"""Take up a conversation from its journal, after the kernel has restarted."""

from contextlib import suppress
from pathlib import Path

from ipyrlm.agent.history.conversation import Conversation, caveats_of
from ipyrlm.core import events
from ipyrlm.core.chat import Message
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.events import ROOT
from ipyrlm.prompt.transcript import Transcript
from ipyrlm.store.journal import journals_newest_first, read_journal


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
