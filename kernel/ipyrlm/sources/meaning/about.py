"""`about`."""

from ipyrlm.sources.selecting import View


def about(view: View, description: str, column: str | None) -> View:
    raise NotImplementedError
