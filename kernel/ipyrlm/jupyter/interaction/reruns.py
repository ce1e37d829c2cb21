"""Remember recent runs, in order to skip their outdated cells and to catch up reloaded pages.

Run All queues a question together with the cells of its last run. The question runs its steps
anew, so those cells must not run as well.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

from ipyrlm.jupyter.cells.marks import KEY, NEVER_RAN, ORIGIN, mark_in

if TYPE_CHECKING:
    from ipyrlm.jupyter.interaction.cell_view import CellView

_VIEWS_KEPT = 20


class _CellAddress(NamedTuple):
    """A cell's id is not enough: a duplicate of its notebook may share the kernel."""

    notebook: str | None
    cell: str | None


_latest_runs: dict[_CellAddress, str] = {}
_views: list["CellView"] = []


def remember(view: "CellView") -> None:
    if view.cell_id:
        _views.append(view)
        del _views[:-_VIEWS_KEPT]


def supersede(view: "CellView") -> None:
    """Make this run the question's current one, which outdates the cells of its earlier runs."""
    if view.cell_id:
        address = _address(view)
        _latest_runs[address] = view.run
        _views[:] = [kept for kept in _views if kept is view or _address(kept) != address]


def intercept(
    shell: Any, code: str, silent: bool, metadata: dict[str, Any]
) -> dict[str, Any] | None:
    """The reply to a request that must not be executed, or None for any other."""
    mark, notebook = mark_in(metadata), _notebook(metadata.get(ORIGIN))
    reply = {
        "status": "ok",
        "execution_count": shell.execution_count - 1,
        "user_expressions": {},
        "payload": [],
    }
    if silent and "saved_at" in mark:  # A reloaded page is asking what it missed.
        return reply | {KEY: _missed(notebook, mark["saved_at"], mark["unfinished"])}
    if not mark or (metadata.get("cellId"), code) != (mark.get("id"), mark.get("written")):
        return None  # The user's own cell, or a step that they copied or edited.
    if count := _ran_meanwhile(mark):
        return reply | {"execution_count": count}
    if why := _why_skipped(notebook, mark):
        print(f"Skipped: {why} To run this code, edit it or copy it to a cell of your own.")
        return reply
    return None


def _notebook(origin: dict[str, Any] | None) -> str | None:
    return origin.get("notebook") if origin else None


def _address(view: "CellView") -> _CellAddress:
    return _CellAddress(_notebook(view.origin), view.cell_id)


def _ran_meanwhile(mark: dict[str, Any]) -> int | None:
    """The execution count of a step that was queued unfinished, and that its run has since run."""
    view = next((view for view in _views if view.run == mark.get("run")), None)
    if view and mark.get("status") in ("writing", "waiting", "running"):
        return view.execution_count_of(mark["step"])
    return None


def _why_skipped(notebook: str | None, mark: dict[str, Any]) -> str | None:
    if mark.get("status") in NEVER_RAN:
        return "this step of the model's was never approved."
    if _latest_runs.get(_CellAddress(notebook, mark.get("question"))) not in (
        None,
        mark.get("run"),
    ):
        return "the question was asked again, and has new steps."
    return None


def _missed(notebook: str | None, saved_at: float, unfinished: list[str]) -> list[dict[str, Any]]:
    own = (view for view in _views if _notebook(view.origin) == notebook)
    return [view.recap() for view in own if view.closed_at > saved_at or view.run in unfinished]
