"""Other words for the same. People say "got in" where a log says "login accepted"."""

from collections.abc import Iterable, Sequence

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.core.answer import Failure
from ipyrlm.core.chat import Message
from ipyrlm.core.text import inert
from ipyrlm.sources.words import telling_words

_SYNONYMS = 0.45
"""The least cosine between two words' embeddings at which one may stand for the other."""
_RULE = "Give three ways in which a program's log might say this, in its usual technical words."
_LESSONS = (
    ("storage ran out", "no space left on device; disk full; quota exceeded"),
    ("the job took too long", "timed out; deadline exceeded; timeout expired"),
    ("people leaving", "logged out; session closed; disconnected"),
    ("the file was damaged", "checksum error; corrupt data; invalid format"),
    ("it came back up", "restarted; recovered; service ready"),
    ("the job was called off", "cancelled; aborted; killed"),
    ("too many calls at once", "rate limit exceeded; throttled; queue full"),
    ("the page was missing", "not found; no such file; does not exist"),
    ("settings changed", "configuration reloaded; option set; updated"),
    ("the copy went well", "backup succeeded; completed; finished ok"),
    ("a second try", "retrying; attempt again; reconnecting"),
    ("the key was too old", "token expired; certificate expired; stale credentials"),
)
_GRAMMAR = 'root ::= words "; " words "; " words\nwords ::= [A-Za-z0-9 -]{2,40}'


async def rewordings(inquiry: Inquiry, description: str) -> list[str]:
    """None if the call fails, since the description alone will often do."""
    messages = [Message("system", _RULE)]
    for asked, wordings in _LESSONS:
        messages += [Message("user", asked), Message("assistant", wordings)]
    messages.append(Message("user", inert(description)))
    request = inquiry.request(messages, grammar=_GRAMMAR, max_output_tokens=40)
    [reply] = await inquiry.ask("Rewording", [request])
    if isinstance(reply, Failure):
        return []
    return [wording.strip() for wording in reply.text.split(";")[:3] if wording.strip()]


async def synonyms(inquiry: Inquiry, wanted: Sequence[str], among: Iterable[str]) -> dict[str, str]:
    """For each wanted word, the nearest in meaning of the others, if one is near."""
    others = list(dict.fromkeys(telling_words(" ".join(among))))
    if not (wanted := [word for word in wanted if word.isalpha()]) or not others:
        return {}
    vectors = await inquiry.embed([*wanted, *others])
    cosines = vectors[: len(wanted)] @ vectors[len(wanted) :].T
    return {
        word: others[row.argmax()]
        for word, row in zip(wanted, cosines, strict=True)
        if row.max() >= _SYNONYMS
    }
