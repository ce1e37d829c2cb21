"""Open a `session://` object: the harness sends its text, and it is read as a file."""

import tempfile
from pathlib import Path

from ipyrlm.core.source import Card
from ipyrlm.core.text import one_line
from ipyrlm.rpc.link import link
from ipyrlm.rpc.protocol import AskTerms, ReadSession, Terms


def saved_copy(name: str) -> Path:
    """The object as it now is. The harness deletes the folder when it ends."""
    texts: dict[str, str] = link.call(ReadSession(name=name), dict[str, str])
    terms: Terms = link.call(AskTerms(), Terms)
    path = Path(tempfile.mkdtemp(dir=terms.folder), name.rpartition("active/")[2].replace("/", "-"))
    path.write_bytes(texts[name].encode())
    return path


def rlm_session_objects() -> list[Card]:
    """Cards for this conversation's own parts. `rlm_open(card.title)` opens one like a log."""
    texts: dict[str, str] = link.call(ReadSession(), dict[str, str])
    return [
        Card(
            kind="log",
            title=name,
            size_bytes=len(text.encode()),
            facts={"size": f"{len(text):,} characters, {len(text.splitlines()):,} lines"},
            preview=(one_line(text[:200], 60),),
        )
        for name, text in texts.items()
    ]
