"""What happens when a front end asks for one of the model's old cells to be run."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ipyrlm.jupyter.notebook import ExecuteReply, Notebook


async def intercept(
    notebook: "Notebook", code: str, silent: bool, request: dict[str, Any]
) -> "ExecuteReply | None":
    """The reply to a cell that must not run, or None for any other."""
    return None
