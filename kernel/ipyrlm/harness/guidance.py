"""What a conversation is told at its start beside the data: the project's rules, and strategies."""

from collections.abc import Sequence
from pathlib import Path

from ipyrlm.core.progress import Reporter
from ipyrlm.core.source import Anchor
from ipyrlm.core.text import clip, inert

_MOST_CHARS = 8_000


def project_rules(project: Path, inspected: Sequence[Anchor], reporter: Reporter) -> list[str]:
    """The project's own AGENTS.md, unless it is part of a repository under inspection."""
    path = (project / "AGENTS.md").resolve()
    if not path.is_file() or not path.is_relative_to(project):  # A link may lead to a secret.
        return []
    if any(
        anchor.root and path.is_relative_to(Path(anchor.root).resolve()) for anchor in inspected
    ):
        return []
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        rules = clip(file.read(1 << 20).strip(), _MOST_CHARS)
    reporter.say("The model was given this project's AGENTS.md.")
    return [f"# The project's own AGENTS.md\n{inert(rules)}"]


def strategies_in_words(chosen: Sequence[str], reporter: Reporter) -> list[str]:
    if not chosen:
        return []
    listed = "\n".join(f"- {strategy}" for strategy in chosen)
    reporter.say(f"From the playbook:\n{listed}")
    return [f"# Strategies that may help\n{listed}"]
