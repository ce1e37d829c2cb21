"""The harness's side of the commands that `core/commands.py` declares. None calls a model."""

import asyncio
from collections.abc import Awaitable, Callable

from ipyrlm import models
from ipyrlm.agent.history.conversation import resume
from ipyrlm.agent.history.window import describe_state, without_a_model
from ipyrlm.core.answer import dollars
from ipyrlm.core.commands import COMMANDS, call_handler, commands_in, handles_commands, wrong_usage
from ipyrlm.core.errors import UsageError
from ipyrlm.core.events import ROOT
from ipyrlm.core.text import one_line
from ipyrlm.harness.model_choice import model_name
from ipyrlm.harness.project_memory import ProjectMemory
from ipyrlm.harness.state import State
from ipyrlm.prompt.compaction import size
from ipyrlm.rpc.protocol import Confirm
from ipyrlm.store import clear_all, settings_layers
from ipyrlm.store.playbook import Playbook


@handles_commands("harness")
class Commands:
    def __init__(
        self,
        state: State,
        confirm: Callable[[Confirm], Awaitable[bool]],
        say: Callable[[str], None],
    ) -> None:
        self._say = say
        self._state = state
        self._confirm = confirm

    async def run(self, word: str, arguments: tuple[str, ...]) -> str:
        if word not in commands_in("harness"):
            raise UsageError(f"There is no `%rlm {word}`. The commands: {', '.join(COMMANDS)}.")
        return str(await call_handler(self, word, arguments))

    async def status(self) -> str:
        state, settings = self._state, self._state.resolve().settings
        limits = (
            f"{dollars(settings.max_cost)}, {settings.token_budget:,} tokens, "
            f"{settings.max_calls:,} calls, {settings.timeout:g} s, depth {settings.depth}"
        )
        return "\n".join(
            [
                f"model         {model_name(settings)}",
                f"conversation  {len(state.conversation)} question(s)",
                f"per question  {limits}",
                f"this kernel   {state.lifetime.usage} (limit {dollars(settings.lifetime_cost)})",
                f"approval      {settings.approve}{', confined' if state.confined else ''}",
            ]
        )

    async def model(self, name: str | None = None) -> str:
        if name is not None:
            # Raises if the name has the wrong form.
            models.key_variable(name, self._state.resolve().settings.providers)
            await self.config("model", name)
        return f"The model is {model_name(self._state.resolve().settings)}."

    async def config(self, name: str | None = None, value: str | None = None) -> str:
        state = self._state
        if name is None:
            return state.resolve().table()
        name, equals, joined = name.partition("=")
        name, value = name.replace("-", "_"), joined if equals else value
        if value is None:
            raise wrong_usage("config")
        before = state.resolve().settings.lifetime_cost
        state.resolve({name: value})
        if name == "lifetime_cost":
            limit = settings_layers.checked(name, value, "%rlm config")
            question = f"Let this kernel spend up to {dollars(limit)} in all?"
            if limit > before and not await self._confirm(Confirm(text=question)):
                raise UsageError(f"Not confirmed, so the limit stays at {dollars(before)}.")
            state.lifetime_limit = limit
        state.configured[name] = value
        return f"{name} is {value or 'empty'} until the kernel restarts."

    async def key(self, key: str) -> str:
        if not key.strip():
            raise UsageError("Nothing was typed, so no key was kept.")
        server = self._state.models.remember_key(self._state.resolve().settings, key.strip())
        return f"The key for {server} is kept in memory until the kernel restarts."

    async def cost(self) -> str:
        state = self._state
        table = state.last_tree.table() if state.last_tree.nodes else "No run yet."
        return f"{table}\n\nThis kernel in all: {state.lifetime.usage}"

    async def memory(self, action: str = "list", id: str | None = None) -> str:
        memory = ProjectMemory(self._state.folder)
        match action, id:
            case "list", None:
                return await asyncio.to_thread(memory.listing)
            case "save", None:
                return memory.save(self._state.last_findings)
            case "forget", str():
                return memory.forget(id)
        raise wrong_usage("memory")

    async def compact(self) -> str:
        conversation = self._state.conversation
        history = conversation.history
        before = size(history.messages)
        how, shorter = without_a_model(
            history, describe_state(history, conversation.variables, []), before // 2
        )
        if not history.preamble or size(shorter) >= before:
            return "There is nothing to compact yet: the last six exchanges are always kept."
        said = await self._state.hooks(self._say).fire("before_compaction", task=ROOT)
        if said.objection:
            return f"Not compacted. {said.objection}"
        history.restart(shorter)
        return f"Compacted from {before:,} to {size(shorter):,} characters: {how}."

    async def resume(self) -> str:
        if self._state.conversation.history.messages:
            raise UsageError("This kernel has a conversation. `%rlm reset` ends it first.")
        conversation = self._state.conversation = resume(self._state.folder)
        return f"The next question goes on from: {one_line(conversation.history.question, 200)}"

    async def playbook(self) -> str:
        playbook = Playbook()
        rows = [f"+{s.helpful} -{s.harmful}  {text}" for text, s in playbook.strategies().items()]
        on = self._state.resolve().settings.playbook
        state = "It is in use." if on else "It is off: `%rlm config playbook true` turns it on."
        return "\n".join([*rows, f"Edit it in {playbook.path}. {state}"])

    async def undo(self, *words: str) -> str:
        from ipyrlm.effects.undo.command import Undo

        undo = await asyncio.to_thread(Undo, self._state.folder, words)
        question = undo.confirmation
        if question and not await self._confirm(Confirm(text=question, unattended=True)):
            raise UsageError("Not confirmed, so nothing was undone.")
        return await asyncio.to_thread(undo.carry_out)

    async def rules(self, *words: str) -> str:
        from ipyrlm.effects.rules import ProjectScope, Rules

        if words[:1] not in ((), ("deny",)) and self._state.confined:
            raise UsageError("A confined kernel can only list rules, and add one that denies.")
        return Rules(ProjectScope(settings_layers.project_folder(self._state.folder))).command(
            words
        )

    async def reset(self) -> str:
        await self._state.new_conversation(self._say)
        return "The next question starts a new conversation. Variables are kept."

    async def clear(self) -> str:
        self._refuse_if_confined("clear")
        return clear_all()

    async def trust(self) -> str:
        self._refuse_if_confined("trust")
        project = settings_layers.project_file(self._state.folder)
        if project is None:
            raise UsageError(f"There is no {settings_layers.PROJECT_FILE} in or above this folder.")
        content = project.read_bytes()
        # Always ask: this `%rlm trust` line may have come from someone else's notebook.
        question = f"{content.decode(errors='replace')}\nTrust {project}?"
        if not await self._confirm(Confirm(text=question)):
            raise UsageError(f"Not confirmed, so {project} is not trusted.")
        settings_layers.trust(project, content)
        return f"Trusted {project}, until it changes."

    def _refuse_if_confined(self, word: str) -> None:
        if self._state.confined:
            raise UsageError(f"A confined kernel cannot do that. Run `ipyrlm {word}` in a shell.")
