"""What the kernel remembers of each question's latest run, and the two uses it has for that.

Run All queues a question together with the cells of its last run, which must then not run as
well. And a page that was reloaded asks for what it missed.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ipyrlm.jupyter.notebook import ExecuteReply, Notebook
    from ipyrlm.jupyter.view import CellView

_KEY = "ipyrlm"
_VIEWS_KEPT = 20
_latest_runs: dict[str, str] = {}
_views: dict[str, "CellView"] = {}


def supersede(question: str, view: "CellView") -> None:
    """From now on, the cells of the question with this id are those of this view."""
    _latest_runs[question] = view.run
    _views.pop(question, None)
    _views[question] = view
    if len(_views) > _VIEWS_KEPT:
        del _views[next(iter(_views))]


async def intercept(
    notebook: "Notebook", code: str, silent: bool, request: dict[str, Any]
) -> "ExecuteReply | None":
    """The reply to a request that must not be executed, or None for any other."""
    mark = (request.get("cell_meta") or {}).get(_KEY)
    if not isinstance(mark, dict):
        return None
    reply = {
        "status": "ok",
        "execution_count": notebook.shell.execution_count - 1,
        "user_expressions": {},
        "payload": [],
    }
    if silent and "saved_at" in mark:
        return reply | {_KEY: _missed(mark["saved_at"], mark["unfinished"])}
    if why := _why_skipped(code, request.get("cell_id"), mark):
        print(f"Skipped: {why} To run this code, edit it or copy it to a cell of your own.")
        return reply
    return None


def _why_skipped(code: str, cell_id: str | None, mark: dict[str, Any]) -> str | None:
    from ipyrlm.jupyter.cells import NEVER_RAN

    if (cell_id, code) != (mark.get("id"), mark.get("written")):
        return None
    if mark.get("status") in NEVER_RAN:
        return "this step of the model's was never approved."
    if _latest_runs.get(str(mark.get("question"))) not in (None, mark.get("run")):
        return "the question was asked again, and has new steps."
    return None


def _missed(saved_at: float, unfinished: list[str]) -> list[dict[str, Any]]:
    return [
        view.recap()
        for view in _views.values()
        if view.closed_at > saved_at or view.run in unfinished
    ]
