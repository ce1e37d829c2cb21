"""Decide whether an effect may go ahead.

It is checked against the commands that are always refused, then the user's rules, then the approval
level.
"""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from ipyrlm.core.effects import Category
from ipyrlm.core.errors import Refused
from ipyrlm.core.settings import Approval
from ipyrlm.core.text import printable
from ipyrlm.effects.rules import Rule, Rules
from ipyrlm.effects.shell.denied_commands import denial_reason
from ipyrlm.rpc.protocol import APPROVAL_CHOICES, APPROVE, APPROVE_THE_REST, DECLINE

Choose = Callable[[str, tuple[str, ...]], Awaitable[str | None]]


class Gate:
    def __init__(self, level: Approval, rules: Rules, choose: Choose) -> None:
        self.writing = asyncio.Lock()
        """Held during any effect that may change something, so that these run one at a time."""
        self._level = level
        self._rules = rules
        self._choose = choose
        self._asking = asyncio.Lock()
        self._declined: set[str] = set()

    async def permit(
        self,
        category: Category,
        subject: str,
        question: str,
        *,
        always: str | None = None,
        approved: bool = False,
        caveat: str = "",
    ) -> bool:
        """Return whether the user was asked, or raise `Refused`.

        `subject` is the path, command, URL or tool that rules are matched against. `always` is the
        pattern to offer for "Always allow", if it differs from the subject. `approved` skips the
        question, but not a rule that denies. `caveat` is shown before the question.
        """
        scope = self._rules.scope
        if category == "shell" and (
            reason := denial_reason(scope.commands(subject), scope.folders)
        ):
            raise Refused(f"That command {reason}, so it is always refused.")
        async with self._asking:
            ruling = self._rules.ruling(category, subject)
            if ruling == "deny":
                raise Refused("A rule of the user's denies that. Take another way.")
            if approved or self._level == "auto" or (ruling == "allow" and self._level != "manual"):
                return False
            if question in self._declined:
                raise Refused("The user has declined that already. Take another way.")
            await self._ask(question, caveat, self._rules.allowing(category, always or subject))
            return True

    async def _ask(self, question: str, caveat: str, rule: Rule) -> None:
        where = Path(rule.folder).name or "this project"
        always = printable(f"Always allow {rule.pattern} in {where}")
        # A wildcard in what the model wrote would make the rule wider than it seems.
        offered = self._level != "manual" and not set(rule.pattern) & set("*?[\n")
        options = (*APPROVAL_CHOICES, always) if offered else APPROVAL_CHOICES
        reply = await self._choose(printable(f"{caveat} {question}".lstrip()), options)
        if reply is None:
            raise Refused("That needs approval, and none was given. Say so in your answer.")
        if reply == APPROVE_THE_REST:
            self._level = "auto"
        elif reply == always:
            self._rules.add(rule)
        elif reply != APPROVE:
            self._declined.add(question)
            said = "" if reply == DECLINE else f" The user says: {reply}"
            raise Refused(f"The user declined that. Do not try it again.{said}")
