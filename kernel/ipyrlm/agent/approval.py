"""Which cells run without asking, and what the model is told when one does not run."""

from collections.abc import Mapping

from ipyrlm.agent.allow_list import reasons_to_ask
from ipyrlm.agent.moves import Aid, Move, User
from ipyrlm.agent.syntax import assigned_names
from ipyrlm.core.cells import Variable

_WHAT_PASSES = (
    "Plain Python, the RLM functions, operations on frames in memory and plotting need no approval."
)


class Approval(Aid):
    is_a_gate = True

    def __init__(
        self, variables: Mapping[str, Variable], user: User, *, every_cell: bool = False
    ) -> None:
        self._variables = variables
        self._user = user
        self._every_cell = every_cell
        self._rest_approved = False
        self._vetted: set[str] = set()

    async def before(self, move: Move) -> str | None:
        if self._rest_approved:
            return None
        reasons = reasons_to_ask(move.code, self._variables, self._vetted)
        bound = set(assigned_names(move.code))
        if not reasons and not self._every_cell:
            # A binding may not have been reached, which would leave the user's own object there.
            self._vetted |= bound - self._variables.keys()
            return None
        self._vetted -= bound
        verdict = await self._user.approve(move.code, reasons)
        self._rest_approved = verdict == "all"
        if verdict in ("yes", "all"):
            return None
        why = f" It {', '.join(reasons)}." if reasons else ""
        if verdict == "no":
            return f"The user declined this cell, so it did not run.{why} Do not try it again."
        advice = "Every cell needs approval in this run." if self._every_cell else _WHAT_PASSES
        return f"The cell did not run: it needs approval, and no one can be asked.{why} {advice}"
