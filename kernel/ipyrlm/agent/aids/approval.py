"""Which cells run without asking, and what the model is told when one does not run."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from ipyrlm.agent.aids.allow_list import reasons_to_ask
from ipyrlm.agent.aids.mutations import changed_in_place, surely_rebound
from ipyrlm.agent.cell_syntax import assigned_names, names_in, replaced_before_use, strings_in
from ipyrlm.agent.interfaces import Aid, Move, StepResult, User
from ipyrlm.core.cells import CONTEXT_NAMES, Variable
from ipyrlm.core.errors import Refused
from ipyrlm.core.text import printable
from ipyrlm.rpc.protocol import APPROVAL_CHOICES, APPROVE, APPROVE_THE_REST, DECLINE

_WHAT_PASSES = (
    "A cell needs none if it only computes or plots, with the RLM functions, pandas, Polars, numpy "
    "and the standard library."
)


class Approval(Aid):
    """Asks the user about a cell that is off the allow-list, or changes their data in place."""

    is_a_gate = True

    def __init__(
        self,
        variables: Mapping[str, Variable],
        user: User,
        users_names: Collection[str] = (),
        *,
        context: Sequence[str] = (),
        every_cell: bool = False,
    ) -> None:
        """`context` names the variables that the question is about."""
        self._users_names = set(users_names)
        # What `context` and its kin stand for, even after the variable's own name is rebound.
        self._parts = [variables[name] for name in context if name in variables]
        self._users_parts = self._users_names & set(context)
        self._approved_code = ""
        self._variables = variables
        self._user = user
        self._every_cell = every_cell
        self._rest_approved = False
        self._vetted: set[str] = set()

    async def before(self, move: Move) -> str | None:
        if self._rest_approved:
            return None
        self._approved_code = ""
        reasons = tuple(dict.fromkeys(self._reasons(move.code)))
        bound = set(assigned_names(move.code))
        if not reasons and not self._every_cell:
            # Only new names: if an assignment is not reached, an old name keeps its old object.
            self._vetted |= bound - self._variables.keys()
            return None
        self._vetted -= bound
        verdict = await self._user.approve(move.code, reasons)
        self._rest_approved = verdict == "all"
        if verdict in ("yes", "all"):
            self._approved_code = move.code
            return None
        why = f" It {', '.join(reasons)}." if reasons else ""
        if verdict == "no":
            return f"The user declined this cell, so it did not run.{why} Do not try it again."
        advice = "Every cell needs approval in this run." if self._every_cell else _WHAT_PASSES
        return f"The cell did not run: it needs approval, and no one can be asked.{why} {advice}"

    def _reasons(self, code: str) -> Iterator[str]:
        variables = self._variables
        users = {name: v for name, v in variables.items() if name in self._users_names}
        yield from reasons_to_ask(code, variables, self._vetted)
        changed = changed_in_place(code, users)
        if used := names_in(code) & set(CONTEXT_NAMES) - variables.keys():
            for part in self._parts:
                aliases = dict.fromkeys(
                    used if part is self._parts[0] else used & {"contexts"}, part
                )
                yield from reasons_to_ask(code, {**variables, **aliases}, self._vetted)
                changed += changed_in_place(code, aliases) if part.name in self._users_parts else []
        yield from (f"changes `{name}` in place" for name in changed)

    async def after(self, move: Move, result: StepResult) -> None:
        if result.ran and not result.cell.error:
            self._users_names -= set(surely_rebound(move.code))
            if not self._approved_code:
                self._vetted |= replaced_before_use(move.code)

    async def check_address(self, address: str) -> None:
        """An address can carry data out, so the user must have seen this exact one."""
        if self._rest_approved or address in strings_in(self._approved_code):
            return
        question = f"Open this address?\n{printable(address)}"
        reply = await self._user.choose(question, APPROVAL_CHOICES)
        self._rest_approved = reply == APPROVE_THE_REST
        if reply is None:
            raise Refused("Opening a URL needs approval, and no one can be asked.")
        if reply not in (APPROVE, APPROVE_THE_REST):
            said = "" if reply == DECLINE else f" The user says: {reply}"
            raise Refused(f"The user declined that address. Do not try it again.{said}")
