"""`ipyrlm eval`: the cost and the progress go to stderr, and the report to stdout."""

import asyncio
import re
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from filelock import FileLock, Timeout

from ipyrlm import sandbox
from ipyrlm.budget.prices import Price
from ipyrlm.cli.terminal import confirm
from ipyrlm.core.answer import dollars
from ipyrlm.core.errors import ModelError, UsageError
from ipyrlm.core.folders import expanded
from ipyrlm.core.text import counted, one_line, printable
from ipyrlm.evals import plot, report
from ipyrlm.evals.comparison import Comparison
from ipyrlm.evals.results import STRATEGIES, Result, Trial
from ipyrlm.evals.tasks import read_tasks
from ipyrlm.evals.trials import Harness
from ipyrlm.headless.opening_cell import likeliest_kind
from ipyrlm.headless.stderr import ProgressPrinter, is_interactive, say

_RESUME = "Finished trials are kept. The same command resumes."


def eval(options: Namespace) -> None:
    task_file = expanded(options.tasks)
    plan, entries = read_tasks(task_file)
    with tempfile.TemporaryDirectory(prefix="ipyrlm-") as made, asyncio.Runner() as runner:
        scratch = Path(made).resolve()
        harness = Harness(plan, {"model": options.model} if options.model else {}, scratch)
        model = re.sub(r"[^\w.-]+", "-", str(harness.settings.model).rpartition("/")[2])
        folder = expanded(options.out or task_file.with_name(f"{task_file.stem}-{model}"))
        comparison = Comparison(plan, entries, task_file, folder, likeliest_kind)
        try:
            with FileLock(folder / ".lock", timeout=0):
                choice = runner.run(harness.prepare(ProgressPrinter()))
                result = comparison.begin(choice.info, harness.settings)
                _agree_to_the_cost(result, len(comparison.left(result)), choice.price, options.yes)
                runner.run(_run(comparison, result, harness, scratch, choice.info.window))
        except Timeout:
            raise UsageError(f"Another comparison is running in {folder}.") from None
        finally:
            runner.run(harness.close())
    plot.draw(result, folder / "result.png")
    encoding = sys.stdout.encoding
    print(printable(report.report(result)).encode(encoding, "replace").decode(encoding))
    say(f"\nThe trials are in {comparison.path}, and the plot is beside it.")


def _agree_to_the_cost(result: Result, left: int, price: Price | None, agreed: bool) -> None:
    plan, done = result.plan, len(result.trials)
    say(f"{report.title(result)}, {len(STRATEGIES)} strategies. {report.threshold(result)}")
    if not left:
        return
    if reason := sandbox.unavailable():
        say(f"Nothing can be confined here ({reason}), so only allow-listed cells will run.")
    free = price is not None and not price.at_worst(plan.token_budget, plan.token_budget)
    money = "an unknown sum" if price is None else dollars(0 if free else left * plan.max_cost)
    most = f"{money}, {left * plan.token_budget:,} tokens and {left * plan.timeout / 3600:,.1f} h"
    resumed = f", after {done:,} already done" if done else ""
    say(f"{counted(left, 'trial')} to run{resumed}. At the very most: {most}.")
    if free or agreed:
        return
    if not is_interactive():
        raise UsageError("Nothing was spent. Add --yes to agree to that cost.")
    if not confirm("Go on?"):
        raise UsageError("Nothing was spent.")


async def _run(
    comparison: Comparison, result: Result, harness: Harness, scratch: Path, window: int
) -> None:
    total = len(result.trials) + len(comparison.left(result))
    try:
        async for trial in comparison.run(result, harness, scratch, window):
            say(f"{len(result.trials):>{len(str(total))}}/{total} {_trial_line(trial, result)}")
    except (asyncio.CancelledError, ModelError):
        say(_RESUME)
        raise


def _trial_line(trial: Trial, result: Result) -> str:
    costs = [each.usage.cost for each in result.trials]
    spent = f"  {dollars(sum(filter(None, costs)))} so far" if any(costs) else ""
    tokens = trial.usage.input_tokens + trial.usage.output_tokens
    return (
        f"{trial.strategy:<9} {trial.outcome:<6} {tokens:>7,} tokens {trial.seconds:5.1f} s{spent}"
        f"  {one_line(trial.task, 40)}"
    )
