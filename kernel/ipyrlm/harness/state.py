"""What the harness remembers for as long as its kernel lives."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ipyrlm.agent.history.conversation import Conversation
from ipyrlm.budget.ledger import Account
from ipyrlm.core.call_tree import CallTree
from ipyrlm.core.errors import UsageError
from ipyrlm.effects.hooks import Hooks
from ipyrlm.harness.code_checks import CodeChecks
from ipyrlm.harness.model_choice import ModelChooser
from ipyrlm.models.local.embedder import Embedder
from ipyrlm.store.driver_folder import DriverFolder
from ipyrlm.store.findings import Finding
from ipyrlm.store.reply_cache import ReplyCache
from ipyrlm.store.settings_layers import Resolved, project_folder, resolve

_FIXED_WHEN_CONFINED = (
    "base_url",
    "send_key_to_base_url",
    "providers",
    "grants",
    "recording",
    "mask_patterns",
    "allow",
    "hooks",
    "skills",
    "mcp_servers",
    "language_servers",
)


class State:
    def __init__(self, readable: Sequence[Path] | None) -> None:
        self.readable = readable
        """What the kernel may read, if it is confined."""
        self.folder = Path.cwd()
        self.environment: Mapping[str, str] = dict(os.environ)
        self.driver = DriverFolder.named_in(os.environ)
        """Set if a program drives the kernel. Its cells are then no user's."""
        self.configured: dict[str, str] = {}
        self.replies = ReplyCache()
        self.asked_in_this_cell: Counter[str] = Counter()
        """For `Replays`. It is kept here because each of the user's calls is a separate run."""
        self.models = ModelChooser(self.replies)
        self.embedder = Embedder()
        self.code_checks = CodeChecks(self.models.keys)
        self.lifetime = Account.for_lifetime()
        self.lifetime_limit: float | None = None
        """The limit that the user last agreed to. Settings alone cannot raise it."""
        self.conversation = Conversation()
        self.last_tree = CallTree()
        self.last_findings: list[Finding] = []

    @property
    def confined(self) -> bool:
        return self.readable is not None

    @property
    def variables(self) -> Mapping[str, str]:
        """All of the environment. The kernel keeps only its settings and keys up to date."""
        return {**os.environ, **self.environment}

    def denies_address(self, address: str) -> bool:
        from ipyrlm.effects.rules import ProjectScope, Rules

        return Rules(ProjectScope(project_folder(self.folder))).ruling("web", address) == "deny"

    def hooks(self, say: Callable[[str], None]) -> Hooks:
        return Hooks(self.resolve().settings, self.folder, self.models.keys, say)

    async def new_conversation(self, say: Callable[[str], None]) -> None:
        if self.conversation:
            await self.hooks(say).fire("conversation_end")
        self.conversation = Conversation()

    def resolve(self, options: Mapping[str, str] | None = None) -> Resolved:
        options = options or {}
        if self.confined:
            _refuse_escapes(options)
        layers = ("%rlm config", self.configured), ("an option", options)
        resolved = resolve(self.folder, self.environment, *layers)
        if servers := resolved.settings.mcp_servers:
            from ipyrlm.effects.mcp_headers import secrets_of

            self.models.keys |= secrets_of(servers.values(), self.variables)
        wanted = resolved.settings.lifetime_cost
        if self.lifetime_limit is not None and wanted > self.lifetime_limit:
            resolved.apply({"lifetime_cost": self.lifetime_limit}, "fixed at the first question")
        return resolved


def _refuse_escapes(options: Mapping[str, str]) -> None:
    """A confined kernel runs the model's code, so it may not name a file, command or server."""
    names = [name for name in _FIXED_WHEN_CONFINED if name in options]
    if any(v.startswith(("scripted/", "local/")) for n, v in options.items() if "model" in n):
        names.append("a scripted or local model")
    if names:
        raise UsageError(
            f"A confined kernel cannot set {names[0]}. Put it in your settings file or in an "
            "IPYRLM_ variable, and restart the kernel."
        )
