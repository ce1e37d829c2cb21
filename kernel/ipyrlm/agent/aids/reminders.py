"""Short reminders, each given only so many times, and the model's own list of tasks."""

from collections import Counter

from ipyrlm.agent.aids.repeats import same_cell
from ipyrlm.agent.cell_syntax import names_in
from ipyrlm.agent.interfaces import Aid, Move, StepResult, User
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import Question
from ipyrlm.core.text import one_line

_STEPS_WITHOUT_PROGRESS = 8
_MOST_TASKS = 30


class Reminders(Aid):
    def __init__(self, task: Task, question: Question) -> None:
        self._task = task
        self._has_data = bool(question.cards)
        self._given: Counter[str] = Counter()
        self._idle_steps = 0
        self._last_failed = False
        self._refused: set[str] = set()

    async def before(self, move: Move) -> str | None:
        if same_cell(move.code) in self._refused and self._may_remind("refused", 2):
            return "Reminder: this cell was refused before, so it did not run. Take another way."
        return None

    async def after(self, move: Move, result: StepResult) -> None:
        if result.declined:
            self._refused.add(same_cell(move.code))
        if result.final is None:
            self._while_working(result)
        elif result.final.status == "complete" and names_in(move.code) == {"FINAL"}:
            self._on_a_typed_answer(result)
        if result.ran:
            error = result.cell.error
            # A refusal is not counted, since the model must not be urged to try it again.
            self._last_failed = error is not None and not error.startswith("Refused")

    def _on_a_typed_answer(self, result: StepResult) -> None:
        """The cell uses no name but FINAL, so the model typed its answer and did not compute it."""
        if self._last_failed and self._may_remind("failure", 1):
            result.withdraw(
                "Reminder: your last cell failed, and was not tried again. If the answer rests on "
                "it, mend it first; if not, give the answer again."
            )
        elif self._has_data and len(self._task.history.cells) == 1 and self._may_remind("look", 1):
            result.withdraw("Reminder: you have not looked at the data. Check this with a cell.")

    def _while_working(self, result: StepResult) -> None:
        acted = self._task.step in self._task.steps_that_changed_files
        progress = (
            acted or result.cell.tasks is not None or (result.assigned and not result.cell.error)
        )
        self._idle_steps = 0 if progress else self._idle_steps + 1
        if self._idle_steps >= _STEPS_WITHOUT_PROGRESS and self._may_remind("exploring", 2):
            self._idle_steps = 0
            result.notes.append(
                "Reminder: you have been exploring for a while. Decide what is still missing, "
                "compute just that, and finish."
            )

    def _may_remind(self, name: str, cap: int) -> bool:
        self._given[name] += 1
        return self._given[name] <= cap


class TaskList(Aid):
    """Keeps the model's `task_list`, which starts with the steps of an approved plan, if any."""

    def __init__(self, planned: tuple[str, ...]) -> None:
        self._planned = planned
        self._tasks = dict.fromkeys(planned, False)
        self._reminded = False

    async def after(self, move: Move, result: StepResult) -> None:
        for name, done in list((result.cell.tasks or {}).items())[:_MOST_TASKS]:
            numbered = (step for n, step in enumerate(self._planned, 1) if name == str(n))
            self._tasks[next(numbered, name)] = done
        still_open = [one_line(name, 200) for name, done in self._tasks.items() if not done]
        final = result.final
        if result.cell.tasks is not None:
            result.notes.append(f"Open tasks: {'; '.join(still_open) or 'none'}.")
        if final is None or not still_open or final.status != "complete":
            return
        if self._reminded:
            result.final = final.as_partial("open_tasks", *(f"Not done: {n}" for n in still_open))
        else:
            self._reminded = True
            whose = "steps of the approved plan" if self._planned else "tasks"
            result.withdraw(
                f"Reminder: these {whose} are open: {'; '.join(still_open)}. Do them and mark them "
                "done with task_list, or finish as partial."
            )


class AskUser(Aid):
    """Puts the model's question to the user once its cell has ended."""

    def __init__(self, user: User) -> None:
        self._user = user

    async def after(self, move: Move, result: StepResult) -> None:
        if result.cell.ask is None:
            return
        options = tuple(one_line(option, 200) for option in result.cell.ask.options[:9])
        reply = await self._user.choose(f"The model asks: {result.cell.ask.text[:1_000]}", options)
        result.withdraw(
            "No one can be asked. Take the likeliest reading, and say in the answer which it was."
            if reply is None
            else f"The user says: {reply}"
        )
