"""How much data a baseline's call can show: tokens for the window, and bytes for the budget."""

import re
from bisect import bisect_left

from ipyrlm.agent.task import Task
from ipyrlm.budget.ledger import Amount
from ipyrlm.budget.meter import CountedPrefix, most_input_tokens
from ipyrlm.core.chat import Message
from ipyrlm.evals.tasks import Problem

MOST_BYTES_OF_NAMES = 1_000
"""The file names that a grammar may list."""
_WORDING_BYTES = 1_400
"""What the directions and the schema add to a request, at most."""
_WORDING_TOKENS = 260
"""What the directions and a chat template's preamble take of the window."""
_EMBEDDED_TOKENS_A_SECOND = 10
"""Under half of what two cores read, which leaves time for the wording and the reply."""
_TOKEN = re.compile(r"[ ._/-]?[A-Za-z][a-z]{0,7}|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,2}| +|.", re.DOTALL)


def likely_tokens(text: str) -> int:
    """Cut as tokenisers do. No one ratio serves: prose has four bytes a token, and numbers two."""
    return len(_TOKEN.findall(text))


def tokens_for_data(task: Task, problem: Problem) -> int:
    """The data that fits the window, with room for a reply and for its repair."""
    around = _WORDING_TOKENS + likely_tokens(problem.question) + 2 * task.model.max_output_tokens
    tokens = max(task.model.info.window - around, 0)
    if task.model.info.name.startswith("local/"):
        # A CPU may take longer than the deadline to read a window, and a first call has no pace.
        return min(tokens, int(task.run.settings.timeout * _EMBEDDED_TOKENS_A_SECOND))
    return tokens


def worst_call(task: Task, problem: Problem, data_bytes: int) -> Amount:
    """What the ledger will reserve for a call that shows this much data."""
    around = (
        most_input_tokens((Message("user", problem.question),), CountedPrefix()) + _WORDING_BYTES
    )
    if task.model.info.grammars:
        around += 2 * MOST_BYTES_OF_NAMES  # Once for "lines", and once for "against".
    return Amount.of(task.model.meter.at_worst(data_bytes + around, task.model.max_output_tokens))


def affordable_bytes(task: Task, problem: Problem) -> int:
    """The most data that one call can show for what is left of the budget."""
    left = task.account.ceiling - task.account.spent

    def is_too_much(size: int) -> bool:
        return worst_call(task, problem, size).first_over(left) is not None

    return max(bisect_left(range(left.parts[0]), True, key=is_too_much) - 1, 0)
