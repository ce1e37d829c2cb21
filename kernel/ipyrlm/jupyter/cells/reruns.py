"""What the kernel remembers of recent runs, and the two uses it has for that.

Run All queues a question together with the cells of its last run, which must then not run as
well. And a page that was reloaded asks for what it missed.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from ipyrlm.jupyter.cells.cell_view import CellView
    from ipyrlm.jupyter.extension import ExecuteReply, Notebook

ORIGIN = "ipyrlm.origin"
"""What the extension adds to the metadata of each request. See extension/src/pages.ts."""
_KEY = "ipyrlm"
_VIEWS_KEPT = 20


class Place(NamedTuple):
    """A cell's id is not enough: a duplicate of its notebook may share the kernel."""

    notebook: str | None
    cell: str | None


_latest_runs: dict[Place, str] = {}
_views: list["CellView"] = []


def notebook_of(metadata: dict[str, Any]) -> str | None:
    notebook: str | None = (metadata.get(ORIGIN) or {}).get("notebook")
    return notebook


def mark_in(metadata: dict[str, Any]) -> dict[str, Any]:
    mark = metadata.get(_KEY)
    return mark if isinstance(mark, dict) else {}


def remember(view: "CellView") -> None:
    if view.place.cell:
        _views.append(view)
        del _views[:-_VIEWS_KEPT]


def supersede(view: "CellView") -> None:
    """From now on, the cells of this view's question are its own."""
    if view.place.cell:
        _latest_runs[view.place] = view.run
        _views[:] = [kept for kept in _views if kept is view or kept.place != view.place]


async def intercept(
    notebook: "Notebook", code: str, silent: bool, request: dict[str, Any]
) -> "ExecuteReply | None":
    """The reply to a request that must not be executed, or None for any other."""
    metadata = request.get("cell_meta") or {}
    mark, asker = mark_in(metadata), notebook_of(metadata)
    reply = {
        "status": "ok",
        "execution_count": notebook.shell.execution_count - 1,
        "user_expressions": {},
        "payload": [],
    }
    if silent and "saved_at" in mark:
        return reply | {_KEY: _missed(asker, mark["saved_at"], mark["unfinished"])}
    if not mark or (request.get("cell_id"), code) != (mark.get("id"), mark.get("written")):
        return None
    if count := _ran_meanwhile(mark):
        return reply | {"execution_count": count}
    if why := _why_skipped(asker, mark):
        print(f"Skipped: {why} To run this code, edit it or copy it to a cell of your own.")
        return reply
    return None


def _ran_meanwhile(mark: dict[str, Any]) -> int | None:
    """The execution count of a step that the user queued before its own run had ended it."""
    view = next((view for view in _views if view.run == mark.get("run")), None)
    if view and mark.get("status") in ("writing", "waiting", "running"):
        return view.execution_count_of(mark["step"])
    return None


def _why_skipped(notebook: str | None, mark: dict[str, Any]) -> str | None:
    from ipyrlm.jupyter.cells.cell_format import NEVER_RAN

    if mark.get("status") in NEVER_RAN:
        return "this step of the model's was never approved."
    if _latest_runs.get(Place(notebook, mark.get("question"))) not in (None, mark.get("run")):
        return "the question was asked again, and has new steps."
    return None


def _missed(notebook: str | None, saved_at: float, unfinished: list[str]) -> list[dict[str, Any]]:
    return [
        view.recap()
        for view in _views
        if view.place.notebook == notebook and (view.closed_at > saved_at or view.run in unfinished)
    ]
