"""Which recorded reply, if any, a run gets for each of its requests."""

from collections import Counter
from collections.abc import Iterable

from msgspec import field

from ipyrlm.core.chat import Reply
from ipyrlm.store.reply_cache import ReplyStore


class Recording(Reply, frozen=True, kw_only=True):
    """A reply, with what the model had been told of its budget.

    The budget is not part of the key, so that a run replays even after its limits have changed.
    """

    postscript: str = ""
    limits: dict[str, float] = field(default_factory=dict)
    key: str = ""


class Replays:
    """A reply's key is its request's digest, and how often the cell has sent that request.

    A cell that sends one request several times is sampling, so each gets a reply of its own. The
    count restarts with every root cell, so a cell that failed after paying for replies gets them
    back when it is tried again.
    """

    def __init__(
        self,
        cache: ReplyStore | None,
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
        self._discarded: set[str] = set()

    def next_cell(self) -> None:
        self._asked.clear()

    def key(self, digest: str | None, sampling: bool = True) -> str | None:
        """Without `sampling`, a request that is sent again gets the same reply."""
        return self._next_key(digest, self._asked if sampling else Counter())

    def preview_keys(self, digests: Iterable[str | None]) -> list[str | None]:
        """The keys that these requests would have, if they were made next."""
        asked = self._asked.copy()
        return [self._next_key(digest, asked) for digest in digests]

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

    def discard(self, recording: Recording) -> None:
        """For the rest of the run, the same request gets another reply than this unusable one."""
        self._discarded.add(recording.key)

    def counts_toward_limits(self, key: str | None) -> bool:
        """A replayed reply counts at most once in a run."""
        return self._use_up_limits and key not in self._seen

    def _next_key(self, digest: str | None, asked: Counter[str]) -> str | None:
        if digest is None:
            return None
        while True:
            asked[digest] += 1
            if (key := f"{digest}-{asked[digest]}") not in self._discarded:
                return key
