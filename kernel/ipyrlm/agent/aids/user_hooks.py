"""The aids that run the user's hooks and deliver their skills."""

from collections.abc import Mapping
from dataclasses import replace

from ipyrlm.agent.interfaces import Aid, Move, StepResult
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import Final, Question
from ipyrlm.core.errors import UsageError
from ipyrlm.core.text import quoted
from ipyrlm.effects.skills import Skill
from ipyrlm.prompt.compose import with_real_names


class CellHooks(Aid):
    is_a_gate = True

    def __init__(self, task: Task) -> None:
        self._task = task
        self._objection: str | None = None

    async def rewrite(self, move: Move) -> Move:
        if not move.code:
            return move
        said = await self._task.run.hooks.fire("before_cell", **self._place(), code=move.code)
        self._objection = said.objection and f"The cell did not run. {said.objection}"
        if said.code in (None, move.code):
            return move
        note = f"A hook of the user's rewrote the cell to:\n{quoted(said.code, 'hook')}"
        return replace(move, code=said.code, note=f"{move.note}\n{note}".strip())

    async def before(self, move: Move) -> str | None:
        return self._objection if move.code else None

    async def after(self, move: Move, result: StepResult) -> None:
        if not result.ran:
            return
        facts = self._place() | {
            "code": move.code,
            "output": result.cell.output,
            "error": result.cell.error,
        }
        for event in ("after_cell", "failure") if result.cell.error else ("after_cell",):
            if objection := (await self._task.run.hooks.fire(event, **facts)).objection:
                result.withdraw(objection)

    def _place(self) -> dict[str, object]:
        return {"task": self._task.id, "step": self._task.step}


class AnswerHooks(Aid):
    """Shows the root's answer to the `answer` hooks, which may send it back."""

    def __init__(self, task: Task) -> None:
        self.accepted = False
        self._task = task

    async def after(self, move: Move, result: StepResult) -> None:
        if result.final is not None and (objection := await self.fire(result.final)):
            result.withdraw(objection)

    async def fire(self, final: Final) -> str | None:
        names = ("status", "stop_reason", "value", "text", "unresolved", "claims")
        task, answer = self._task, {name: getattr(final, name) for name in names}
        said = await task.run.hooks.fire("answer", question=task.history.question, answer=answer)
        self.accepted = said.objection is None
        return said.objection


class Skills(Aid):
    """A skill is the user's directions, so it is sent as a note: a cell's output is only data."""

    def __init__(self, skills: Mapping[str, Skill], question: Question) -> None:
        self._skills = skills
        self._question = question

    async def after(self, move: Move, result: StepResult) -> None:
        for name, file in list(dict.fromkeys(result.cell.skills))[:3]:
            try:
                if name not in self._skills:
                    raise UsageError(
                        f"There is no such skill. There are {', '.join(self._skills)}."
                    )
                text = self._skills[name].read(file)
                if self._skills[name].is_shipped:  # In the user's own, `log` may mean anything.
                    text = with_real_names(text, self._question)
                result.withdraw(f"# The skill {name}\n{text}")
            except UsageError as error:
                result.withdraw(str(error))
