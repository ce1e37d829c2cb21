"""A cell's "mark": what we keep in its metadata, and what a front end sends back with a request.

The kernel reads marks from its first request on, so this module imports nothing of ours.
"""

from typing import Any

KEY = "ipyrlm"
ORIGIN = "ipyrlm.origin"
"""In a request's metadata: the notebook and page that sent it. See extension/src/pages.ts."""
NEVER_RAN = ("writing", "waiting", "not_run")


def mark_in(metadata: dict[str, Any]) -> dict[str, Any]:
    mark = metadata.get(KEY)
    return mark if isinstance(mark, dict) else {}
