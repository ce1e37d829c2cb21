"""A whole comparison: which trials it has, which are left, and running those."""

import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import groupby, zip_longest
from pathlib import Path

from msgspec.structs import asdict, replace

from ipyrlm import __version__
from ipyrlm.core.chat import ModelInfo
from ipyrlm.core.errors import UsageError
from ipyrlm.core.settings import Settings
from ipyrlm.evals import results, summary
from ipyrlm.evals.generators import generate
from ipyrlm.evals.prepared_task import Corpora, KindOf, PreparedTask
from ipyrlm.evals.results import STRATEGIES, Asked, Result, Strategy, Trial
from ipyrlm.evals.tasks import Plan, Problem, Recipe
from ipyrlm.evals.trials import Harness
from ipyrlm.store.reply_cache import fingerprint

_FREE_TO_CHANGE = ("fresh", "remember", "playbook", "allow", "mcp_servers", "language_servers")
"""The settings that no trial uses."""


class Comparison:
    def __init__(
        self,
        plan: Plan,
        entries: Sequence[Problem | Recipe],
        task_file: Path,
        folder: Path,
        kind_of: KindOf,
    ) -> None:
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"{folder} is a file, and --out names a folder.")
        self.plan, self.path = plan, folder / "result.json"
        self._problems = _interleaved(list(_written_out(entries, folder.absolute() / "corpus")))
        ids = Counter(problem.id for problem in self._problems)
        if twice := next((name for name, count in ids.items() if count > 1), None):
            raise UsageError(f"{task_file} has the task {twice} twice. Each needs its own id.")
        corpora = Corpora(task_file, self.path, kind_of)
        self._corpora = {problem.id: corpora.open(problem) for problem in self._problems}

    def begin(self, model: ModelInfo, settings: Settings) -> Result:
        """A new result, or the one to resume. The plan is fixed once trials have been seen."""
        tasks = [replace(p, corpus=self._corpora[p.id][1].revision) for p in self._problems]
        mark = fingerprint(self.plan, tasks, model.name, _settings_that_matter(settings))[:16]
        if not self.path.exists():
            return Result(
                ipyrlm=__version__,
                model=model.name,
                scripted=model.scripted,
                small=model.small,
                fingerprint=mark,
                plan=self.plan,
                tasks=[
                    Asked(id=p.id, kind=p.kind, question=p.question, answer=p.answer) for p in tasks
                ],
            )
        result = results.load(self.path)
        if result.fingerprint != mark:
            raise UsageError(
                f"{self.path} is from another plan, other tasks or data, or another model or "
                "settings. Put them back to resume it, or start anew with --out FOLDER."
            )
        return result

    def left(self, result: Result) -> list[tuple[Problem, Strategy, int]]:
        """Strategies take turns at going first, because a provider's cache favours the later."""
        done = {(trial.task, trial.strategy, trial.repeat) for trial in result.trials}
        return [
            (problem, strategy, repeat)
            for repeat in range(1, self.plan.repeats + 1)
            for number, problem in enumerate(self._problems)
            for strategy in _rotated(number + repeat - 1)
            if (problem.id, strategy, repeat) not in done
        ]

    async def run(
        self, result: Result, harness: Harness, scratch: Path, window: int
    ) -> AsyncIterator[Trial]:
        """Each trial is saved before it is reported."""
        for _, group in groupby(self.left(result), key=lambda item: item[0].corpus):
            trials = list(group)
            first = trials[0][0]
            with tempfile.TemporaryDirectory(dir=scratch) as packed:
                shared = PreparedTask.of(first, *self._corpora[first.id], Path(packed), window)
                for problem, strategy, repeat in trials:
                    prepared = replace(shared, problem=problem)
                    result.trials.append(await harness.run(strategy, prepared, repeat))
                    results.save(result, self.path)
                    yield result.trials[-1]
        result.scores = summary.scores(result.trials)
        result.verdicts = summary.verdicts(result.trials, self.plan.adopt)
        results.save(result, self.path)


def _settings_that_matter(settings: Settings) -> list[tuple[str, object]]:
    """The settings that affect trials. Defaults are left out, so a new setting is no change."""
    defaults = asdict(Settings())
    changed = ((name, value) for name, value in asdict(settings).items() if value != defaults[name])
    return sorted(item for item in changed if item[0] not in _FREE_TO_CHANGE)


def _written_out(entries: Sequence[Problem | Recipe], folder: Path) -> Iterator[Problem]:
    for entry in entries:
        if isinstance(entry, Problem):
            yield entry
            continue
        for problem, files in generate(entry, folder):
            for path, content in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                if not path.exists() or path.read_bytes() != content:
                    path.write_bytes(content)
            yield problem


def _interleaved(problems: list[Problem]) -> list[Problem]:
    """Interleave the kinds of task, so that a slow hour at the provider affects them all alike."""
    kinds = dict.fromkeys(problem.kind for problem in problems)
    rounds = zip_longest(*([p for p in problems if p.kind == kind] for kind in kinds))
    return [problem for each in rounds for problem in each if problem]


def _rotated(steps: int) -> tuple[Strategy, ...]:
    steps %= len(STRATEGIES)
    return STRATEGIES[steps:] + STRATEGIES[:steps]
