"""All that a small model can plan. The examples that teach them are in `prompt/sections`."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ipyrlm.agent.styles.small import (
    by_meaning,
    code_questions,
    counting,
    delegating,
    explaining,
    history_questions,
    looking_up,
    measuring,
    timing,
    tracing,
)
from ipyrlm.agent.styles.small.findings import Reader
from ipyrlm.agent.styles.small.plans import STATISTICS, Sort


class Operation(NamedTuple):
    write: Callable[..., Reader]
    """Is given a `CellWriter`, and the plan's arguments. It raises `UsageError` for a bad plan."""
    signature: Sequence[Sort]
    opens: bool = True
    """Whether a question's first plan may have it."""


_ONE: Sequence[Sort] = ("text",)
_TWO: Sequence[Sort] = ("text", "text")

ON_RECORDS: Mapping[str, Operation] = {
    "count": Operation(counting.count, _ONE),
    "percent": Operation(counting.percent, _TWO),
    "per_hundred": Operation(counting.per_hundred, _TWO, opens=False),
    "difference": Operation(counting.difference, _TWO),
    "ratio": Operation(counting.ratio, _TWO),
    **dict.fromkeys(STATISTICS, Operation(measuring.statistic, _TWO)),
    "percentile": Operation(measuring.percentile, ("number", *_TWO)),
    "distinct": Operation(measuring.distinct, _TWO),
    "most_common": Operation(measuring.commonest, _TWO),
    "least_common": Operation(measuring.commonest, _TWO),
    "count_by": Operation(measuring.count_by, _TWO),
    "highest": Operation(measuring.extreme, ("text", "statistic")),
    "lowest": Operation(measuring.extreme, ("text", "statistic")),
    "first_time": Operation(timing.time_of, _ONE),
    "last_time": Operation(timing.time_of, _ONE),
    "time_between": Operation(timing.time_between, ("moment", "moment")),
    "show": Operation(looking_up.show, ("moment-or-text",)),
    "find": Operation(looking_up.find, _TWO),
    "follow": Operation(looking_up.follow, _TWO, opens=False),
    "explain": Operation(explaining.explain, _ONE),
    "because": Operation(explaining.because, ("number",), opens=False),
    "topics": Operation(by_meaning.topics, ("texts",)),
    "locate": Operation(tracing.locate, _ONE, opens=False),
    "each": Operation(delegating.each, _TWO),
}
ON_CODE: Mapping[str, Operation] = {
    "defined": Operation(code_questions.defined, _ONE),
    "used": Operation(code_questions.used, _ONE),
    "callers": Operation(code_questions.calls, _ONE),
    "callees": Operation(code_questions.calls, _ONE),
    "locate": Operation(tracing.locate, _ONE),
    "author": Operation(history_questions.author, _ONE),
    "committer": Operation(history_questions.committer, _ONE),
    "last_change": Operation(history_questions.last_change, _ONE),
    "first_change": Operation(history_questions.first_change, _ONE),
    "commits": Operation(history_questions.commits, _ONE),
    "most_changed": Operation(history_questions.most_changed, _ONE),
    "search": Operation(code_questions.search, _TWO),
    "files": Operation(code_questions.files, _ONE),
    "longest_file": Operation(code_questions.files, _ONE),
    "shortest_file": Operation(code_questions.files, _ONE),
    "definitions": Operation(code_questions.definitions, _TWO),
    "count": Operation(code_questions.count, _TWO),
    "explain": Operation(code_questions.explain, _ONE),
}
