"""What `summarise` asks of the harness."""

from ipyrlm.core.meaning import VerbRequest


class Summarise(VerbRequest, frozen=True, kw_only=True):
    """Returns an `Answer`."""

    verb = "summarise"
