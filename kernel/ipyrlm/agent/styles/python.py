"""The paper's style, for capable models: they write any Python, and call `FINAL` when done."""

from collections.abc import Mapping

from ipyrlm.agent.interfaces import Aid, Move, StepResult
from ipyrlm.agent.styles.reply_parser import read_reply
from ipyrlm.core.cells import Question, Variable
from ipyrlm.core.chat import Message, Reply, Request
from ipyrlm.core.text import quoted
from ipyrlm.prompt import compose
from ipyrlm.prompt.section_files import head
from ipyrlm.prompt.transcript import Transcript


class PythonStyle:
    def __init__(self, variables: Mapping[str, Variable], *, question_first: bool = False) -> None:
        self._variables = variables
        self._question_first = question_first

    def introduce(self, question: Question, history: Transcript) -> tuple[Message, ...]:
        already_said = "".join(m.content for m in history.messages if m.role == "user")
        data = compose.describe_context(question, already_said)
        data += compose.describe_notebook(question)
        task = compose.describe_task(question)
        opening = Message("user", "\n\n".join(task + data if self._question_first else data + task))
        fixed = () if history.messages else (Message("system", head()),)
        return (*fixed, opening)

    def adapt(self, request: Request) -> Request:
        return request

    def read(self, reply: Reply) -> Move:
        return read_reply(reply, {*self._variables, "context", "ctx", "contexts"})

    def describe(self, result: StepResult) -> str:
        parts, cell = [], result.cell
        if cell.output:
            parts.append(quoted(cell.output, "cell output"))
        if cell.gist:
            parts.append(quoted(f"In all: {cell.gist}", "cell output"))
        if cell.handle:
            how = "It was cut, and is" if cell.is_cut else "That is all of it. It is also"
            parts.append(f'{how} kept as a var_handle: handle_read("{cell.handle}", start).')
        if cell.error:
            parts.append(f"The cell failed:\n{quoted(cell.error, 'cell error')}")
        if result.ran and not parts and not result.notes:
            parts.append("The cell ran and printed nothing.")
        if not cell.error and (assigned := compose.describe_variables(result.assigned)):
            parts.append(f"Set: {assigned}")
        return "\n".join(parts + result.notes)

    def aids(self) -> list[Aid]:
        return []
