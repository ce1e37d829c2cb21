"""Recorded replies, as one run sees them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec import field
from msgspec.structs import replace

from ipyrlm.core.chat import Reply, Request
from ipyrlm.store.reply_cache import ReplyCache, fingerprint

if TYPE_CHECKING:
    from ipyrlm.agent.task import Voice


class Recording(Reply, frozen=True, kw_only=True):
    """A reply, and what the model had been told of its budget.

    That is no part of the key, so that a run replays whatever its limits have become.
    """

    postscript: str = ""
    limits: dict[str, float] = field(default_factory=dict)
    key: str = ""


class Replays:
    """Identical requests within a cell are a vote, so each gets a reply of its own.

    The count starts again with every root cell, so a cell that failed after paying for replies
    gets them back.
    """

    def __init__(
        self,
        cache: ReplyCache | None,
        fresh: bool,
        asked: Counter[str] | None = None,
        *,
        use_up_limits: bool = True,
    ) -> None:
        """With `use_up_limits`, what an earlier run paid for counts toward this one's limits."""
        self._cache = cache
        self._fresh = fresh
        self._asked = Counter[str]() if asked is None else asked
        self._use_up_limits = use_up_limits
        self._seen: set[str] = set()
        self._useless: set[str] = set()

    def next_cell(self) -> None:
        self._asked.clear()

    def key(self, voice: "Voice", request: Request) -> str | None:
        return self._key(voice, request, self._asked)

    def foresee(self, voice: "Voice", requests: Iterable[Request]) -> Iterator[str | None]:
        """The keys that these requests would have, if they were made next."""
        asked = self._asked.copy()
        return (self._key(voice, request, asked) for request in requests)

    def get(self, key: str | None) -> Recording | None:
        if not (self._cache and key) or (self._fresh and key not in self._seen):
            return None
        return self._cache.get(key, Recording)

    def put(self, key: str | None, recording: Recording) -> None:
        if self._cache and key:
            self._cache.put(key, recording)
            self.mark_seen(key)

    def mark_seen(self, key: str | None) -> None:
        if key:
            self._seen.add(key)

    def pass_over(self, recording: Recording) -> None:
        """It was of no use, so the same request is given another reply for the rest of the run."""
        self._useless.add(recording.key)

    def counts(self, key: str | None) -> bool:
        """Whether to replay this takes from the limits, which it does once in a run at most."""
        return self._use_up_limits and key not in self._seen

    def _key(self, voice: "Voice", request: Request, asked: Counter[str]) -> str | None:
        if voice.info.scripted or voice.info.human:  # Both are free, and may change their minds.
            return None
        digest = fingerprint(voice.info.name, voice.base_url, replace(request, shared_chars=0))
        while True:
            asked[digest] += 1
            if (key := f"{digest}-{asked[digest]}") not in self._useless:
                return key
