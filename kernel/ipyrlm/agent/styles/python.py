"""The paper's way, for capable models: free Python, and `FINAL` when done."""

from collections.abc import Mapping

from ipyrlm.agent.interfaces import Aid, Move, Result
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

    def shape(self, request: Request) -> Request:
        return request

    def read(self, reply: Reply) -> Move:
        return read_reply(reply, {*self._variables, "context", "ctx", "contexts"})

    def account(self, result: Result) -> str:
        parts = []
        if result.output:
            parts.append(quoted(result.output, "cell output"))
        if result.gist:
            parts.append(quoted(f"In all: {result.gist}", "cell output"))
        if result.handle:
            parts.append(
                f'It was cut, and is kept as a var_handle: handle_read("{result.handle}", start).'
            )
        if result.error:
            parts.append(f"The cell failed:\n{quoted(result.error, 'cell error')}")
        if result.ran and not parts and not result.notes:
            parts.append("The cell ran and printed nothing.")
        if not result.error and (assigned := compose.describe_variables(result.assigned)):
            parts.append(f"Set: {assigned}")
        return "\n".join(parts + result.notes)

    def aids(self) -> list[Aid]:
        return []
