"""`%rlm report`: the page of the kernel's last answer."""

from collections.abc import Reversible
from contextlib import suppress

from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.jupyter.cells.report import report_page
from ipyrlm.jupyter.cells.step_bundle import step_data
from ipyrlm.jupyter.render.bundles import answer_data
from ipyrlm.jupyter.widgets.run_panel import RunPanel
from ipyrlm.repl.contexts import card_of, given
from ipyrlm.repl.functions import services


def last_answers_page(panels: Reversible[RunPanel]) -> bytes:
    for panel in reversed(panels):
        if (root := panel.tree.root) is not None and root.start.kind == "agent":
            break
    else:
        raise UsageError("This kernel has no recent answer. Ask a question with %%rlm.")
    if root.answer is None or panel.run is None:
        raise UsageError("The last question has no answer.")
    steps, titles = list(root.steps.values()), []
    # `%rlm context` may since have chosen other data.
    if steps and steps[0].context == tuple(given.parts):
        with suppress(RlmError):
            titles = [card_of(part, services()).title for part in given.parts.values()]
    answer = answer_data(root.answer, f"{panel.run.model.label} · {root.total}", panel.id)
    return report_page(root.start.question, titles, (step_data(s, panel.id) for s in steps), answer)
