"""`summarise`."""

from ipyrlm.core.answer import Answer
from ipyrlm.sources.records import Records


def summarise(view: Records, question: str, column: str | None) -> Answer:
    raise NotImplementedError
