"""What a model is told besides the data: memories, personas, skills, rules and strategies."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ipyrlm.agent.history.conversation import Conversation
from ipyrlm.agent.task import Task
from ipyrlm.core.errors import UsageError
from ipyrlm.core.progress import Reporter
from ipyrlm.core.settings import Settings
from ipyrlm.core.source import Anchor
from ipyrlm.core.text import clip, inert
from ipyrlm.effects.skills import Skill, find_skills
from ipyrlm.harness.project_memory import ProjectMemory
from ipyrlm.prompt.personas import describe_personas, personas
from ipyrlm.store.playbook import Playbook
from ipyrlm.store.private_files import read_users_text
from ipyrlm.store.settings_layers import project_folder

_MOST_CHARS = 8_000


def choose_guidance(
    conversation: Conversation, question: str, root: Task, folder: Path, reporter: Reporter
) -> None:
    """Set what stays fixed for the length of a conversation, given its first question."""
    run = root.run
    conversation.strategies, conversation.skills = [], {}
    if root.model.info.small:  # It has no use for any of this.
        conversation.memories = conversation.guidance = ()
        return
    memories = ProjectMemory(folder).offer(root.corpus, reporter)
    guidance = [describe_personas(personas())]
    if run.uses("skills"):
        conversation.skills = find_skills(run.settings.skills, reporter.say)
        guidance += _skills_in_words(conversation.skills)
    if run.uses("agents_md"):
        guidance += project_rules(project_folder(folder), root.corpus.citable, reporter)
    if run.settings.playbook:
        conversation.strategies = Playbook().choose(question)
        guidance += _strategies_in_words(conversation.strategies, reporter)
    conversation.memories, conversation.guidance = memories, tuple(guidance)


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
    is_cut = len(rules) > _MOST_CHARS
    cut = f", less its middle: the limit is {_MOST_CHARS:,} characters" if is_cut else ""
    reporter.say(f"The model was given this project's AGENTS.md{cut}.")
    return [f"# The project's own AGENTS.md\n{inert(clip(rules, _MOST_CHARS))}"]


def _strategies_in_words(chosen: Sequence[str], reporter: Reporter) -> list[str]:
    if not chosen:
        return []
    listed = "\n".join(f"- {strategy}" for strategy in chosen)
    reporter.say(f"From the playbook:\n{listed}")
    return [f"# Strategies that may help\n{listed}"]


def _skills_in_words(skills: Mapping[str, Skill]) -> list[str]:
    listed = "".join(f"\n- {name}: {inert(skill.description)}" for name, skill in skills.items())
    how = '`load_skill("name")` gives you a method in the next message. Load one if it fits:'
    return [f"# Skills\n{how}{listed}"] if skills else []


def mcp_in_words(settings: Settings) -> list[str]:
    if "mcp" not in settings.allow:
        return []
    if not settings.mcp_servers:
        raise UsageError("--allow mcp needs a server in `mcp_servers`, in a trusted settings file.")
    return [f"The user's tools come from: {', '.join(settings.mcp_servers)}."]
