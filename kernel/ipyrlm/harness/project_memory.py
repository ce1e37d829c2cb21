"""A project's remembered findings: offer them to a new conversation, and serve `%rlm memory`."""

from collections.abc import Sequence
from pathlib import Path

from ipyrlm.agent.evidence.checker import Corpus
from ipyrlm.agent.evidence.recall import MOST_OFFERED, describe, recall, staleness
from ipyrlm.core.errors import UsageError
from ipyrlm.core.progress import Reporter
from ipyrlm.store.findings import Finding, Memory
from ipyrlm.store.settings_layers import project_folder


class ProjectMemory:
    def __init__(self, folder: Path) -> None:
        self._memory = Memory(project_folder(folder))

    def offer(self, corpus: Corpus, reporter: Reporter) -> tuple[str, ...]:
        fresh, stale = recall(self._memory.load()[0], corpus.anchors)
        if fresh:
            reporter.say(
                f"Offered {len(fresh[:MOST_OFFERED])} of this project's remembered finding(s): "
                "the lines that they cite were read again, and their hashes are unchanged."
            )
        if stale:
            reporter.say("\n".join(["Remembered, but stale and not offered:", *stale[:10]]))
        return tuple(fresh[:MOST_OFFERED])

    def save(self, findings: Sequence[Finding]) -> str:
        for finding in findings:
            self._memory.save(finding)
        if not findings:
            return "Nothing was remembered: the last answer has no claim with checked lines."
        return f"Remembered {len(findings)} finding(s) for this project."

    def forget(self, id: str) -> str:
        count = self._memory.forget(id)
        if not count and id != "all":
            raise UsageError(f"There is no finding {id}. `%rlm memory` lists them.")
        return f"Forgot {count} finding(s)."

    def listing(self) -> str:
        findings, unreadable = self._memory.load()
        lines = []
        for finding, problem in zip(findings, staleness(findings), strict=True):
            state = f"STALE: {problem}" if problem else "holds: its lines have the same hash"
            lines.append(f"{finding.id}  {describe(finding)}\n          {state}")
        lines += [f"Cannot be read, and is not used: {path}" for path in unreadable]
        return "\n".join(lines) or "Nothing is remembered for this project."
