"""Which way of speaking suits this model and this question."""

from ipyrlm.agent.interfaces import Style
from ipyrlm.agent.styles.python import PythonStyle
from ipyrlm.agent.task import Task
from ipyrlm.core.cells import Question, Variable


def choose_style(
    task: Task, question: Question, variables: dict[str, Variable], question_first: bool
) -> Style:
    if not task.voice.info.small:
        return PythonStyle(variables, question_first=question_first)
    from ipyrlm.agent.styles.small.style import PlainStyle, QueryStyle

    if not question.cards:
        return PlainStyle(question, task.run.uses)
    return QueryStyle(question, variables, task.run.uses)
