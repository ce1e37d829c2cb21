"""Tell an agent its limits, and with each request what is left of them."""

from ipyrlm.agent.interfaces import Aid, Move, StepResult
from ipyrlm.agent.task import Task
from ipyrlm.budget.ledger import Amount
from ipyrlm.core.events import ROOT
from ipyrlm.core.settings import limits_of

POSTSCRIPT_CHARS = 560
"""Room enough for the longest postscript."""
_HURRY_AT = 0.75
_HURRY = "Reminder: most of your budget or turns is used. Finish soon."
_RAISED = "Your limits have been raised."
_THIS_CALL_AND_THE_CLOSING_ONE = Amount(calls=2)


def reach_in_words(*, is_root: bool, confined: bool, needs_approval: bool, has_output: bool) -> str:
    if not is_root:
        return "Your cells can only read the data that you were given."
    if confined:
        where = "in the folder named above" if has_output else "in `~`, which is a scratch folder"
        return (
            "Your cells have no network, and the working folder is read-only. "
            f"They can write only {where}."
        )
    asks = "A cell that uses a file, the network or the shell needs the user's approval."
    return asks if needs_approval else ""


class Limits(Aid):
    """Writes each request's postscript, and reopens a partial answer if a limit has been raised."""

    def __init__(self, task: Task, max_turns: int, reach: str) -> None:
        """`reach` says what its cells may touch."""
        self._task = task
        self._reach = reach
        self._max_turns = max_turns
        self._turns = 0
        self._reminded = not task.run.uses("reminders")
        self._was_hurried = False

    def postscript(self) -> str:
        task = self._task
        if task.model.info.small:  # It can only name an operation, whatever is left.
            return ""
        left = [f"{self._max_turns - self._turns - 1} of {self._max_turns} turns"]
        left += task.account.left_in_words(_THIS_CALL_AND_THE_CLOSING_ONE, task.model.meter.bills)
        said = [_RAISED] if self._were_raised() else []
        said.append(f"Left after this reply, for you and all that you call: {', '.join(left)}.")
        if self._turns == 0:
            said.append(
                f"A turn takes a call. The question may take {task.run.settings.timeout:g} s. "
                f"You see up to {task.output_chars:,} characters of each cell's output."
            )
            said += filter(None, [self._reach])
        used = max(task.account.share_used, self._turns / self._max_turns)
        if used >= _HURRY_AT and not self._reminded:
            self._reminded = True
            said.append(_HURRY)
        return "\n\n" + " ".join(said)

    async def after(self, move: Move, result: StepResult) -> None:
        self._turns += 1
        self._was_hurried |= _HURRY in self._task.caller.last_reply.postscript
        gave_up = result.final is not None and result.final.status != "complete"
        # A child is reopened only if it was told to hurry: a new answer from it changes its
        # parent's later requests, which then no longer replay.
        if gave_up and self._were_raised() and (self._task.id == ROOT or self._was_hurried):
            result.withdraw("Go on with what is open if you now can. If not, answer again.")

    def _were_raised(self) -> bool:
        """Whether any limit is higher than it was when the last reply was recorded."""
        then, now = self._task.caller.last_reply.limits, limits_of(self._task.run.settings)
        return any(now[name] > then[name] for name in then.keys() & now.keys())
