"""What a conversation is told at its start beside the data: rules, strategies and skills."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ipyrlm.core.errors import UsageError
from ipyrlm.core.progress import Reporter
from ipyrlm.core.settings import Settings
from ipyrlm.core.source import Anchor
from ipyrlm.core.text import clip, inert
from ipyrlm.effects.skills import Skill
from ipyrlm.store.private_files import read_users_text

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
    try:
        rules = read_users_text(path).strip()
    except UsageError as error:
        reporter.say(f"This project's AGENTS.md was left out. {error}")
        return []
    if not rules:
        return []
    cut = f", less its middle: the limit is {_MOST_CHARS:,} characters" * (len(rules) > _MOST_CHARS)
    reporter.say(f"The model was given this project's AGENTS.md{cut}.")
    return [f"# The project's own AGENTS.md\n{inert(clip(rules, _MOST_CHARS))}"]


def strategies_in_words(chosen: Sequence[str], reporter: Reporter) -> list[str]:
    if not chosen:
        return []
    listed = "\n".join(f"- {strategy}" for strategy in chosen)
    reporter.say(f"From the playbook:\n{listed}")
    return [f"# Strategies that may help\n{listed}"]


def skills_in_words(skills: Mapping[str, Skill]) -> list[str]:
    listed = "".join(f"\n- {name}: {inert(skill.description)}" for name, skill in skills.items())
    how = '`load_skill("name")` gives you a method in the next message. Load one if it fits:'
    return [f"# Skills\n{how}{listed}"] if skills else []


def mcp_in_words(settings: Settings) -> list[str]:
    if "mcp" not in settings.allow:
        return []
    if not settings.mcp_servers:
        raise UsageError("--allow mcp needs a server in `mcp_servers`, in a trusted settings file.")
    return [f"The user's tools come from: {', '.join(settings.mcp_servers)}."]
