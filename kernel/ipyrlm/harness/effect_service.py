"""One question's effects: each is checked against the grants, charged, gated and then done."""

import asyncio
import json
from contextlib import nullcontext
from pathlib import Path

import httpx
from msgspec.structs import replace

from ipyrlm.agent.task import Task
from ipyrlm.core import effects
from ipyrlm.core.cells import STOPPED, Final
from ipyrlm.core.errors import Refused, RlmError, UsageError
from ipyrlm.core.events import TaskStarted
from ipyrlm.core.text import clip, counted, one_line
from ipyrlm.effects import proposals, web
from ipyrlm.effects.gate import Gate
from ipyrlm.effects.mcp_servers import McpServers
from ipyrlm.effects.rules import ProjectScope, Rules
from ipyrlm.effects.shell.denied_commands import affected_paths
from ipyrlm.effects.shell.job import Job
from ipyrlm.effects.shell.processes import without_keys
from ipyrlm.effects.undo.snapshots import FileCopies
from ipyrlm.harness.change_recording import ChangeRecorder
from ipyrlm.harness.kernel_repl import KernelRepl
from ipyrlm.harness.state import State
from ipyrlm.rpc.protocol import Ask
from ipyrlm.sources.decoding import choose_encoding
from ipyrlm.sources.strings import Text
from ipyrlm.store.settings_layers import project_folder

_UNDO_COVERS = "Undo covers only the granted folders, and not .git or installed packages."


class Effects:
    def __init__(
        self, state: State, ask: Ask, root: Task, kernel: KernelRepl, copies: FileCopies
    ) -> None:
        settings = root.run.settings
        self._state = state
        self._root = root
        self._kernel = kernel
        self._folders = proposals.WritableFolders(_granted_folders(state, ask, settings.grants))
        if not self._folders.all and {"edit", "shell"} & set(settings.allow):
            raise UsageError("Edits and commands need a folder. Name one, beside the files.")
        self.folder = str(next(iter(self._folders.all), ""))
        self._place = ProjectScope(project_folder(state.folder), self._folders.all)
        self._gate = Gate(settings.approve, Rules(self._place), kernel.choose)
        self._changes = ChangeRecorder(
            root, ask.question.text, state.folder, self._folders.all, copies
        )
        self._has_warned = False
        self._mcp = McpServers(settings.mcp_servers, state.folder, state.variables, root.run.notify)

    async def do(self, effect: effects.Effect) -> object:
        root = self._root
        if effect.function not in self._kernel.functions:
            raise Refused(f"{effect.function} is not granted for this question.")
        task = root.child(root.account.tally(), root.model)
        root.run.emit(TaskStarted(task=task.id, kind="effect", question=_title(effect)))
        final = STOPPED
        try:
            await task.charge_tool_call()
            try:
                outcome = await self._dispatch(effect)
            except (OSError, ValueError) as error:
                raise RlmError(f"{effect.function} failed: {error}.") from None
            final = Final(value=None, text="")
            return outcome
        except RlmError as error:
            reason = "refused" if isinstance(error, Refused) else "error"
            final = replace(final, text=str(error), stop_reason=reason)
            raise
        finally:
            task.finish(final)

    async def close(self) -> None:
        await asyncio.gather(self._changes.close(), self._mcp.close())

    async def _dispatch(self, effect: effects.Effect) -> object:
        match effect:
            case effects.Edit() | effects.Write():
                return await self._write(effect)
            case effects.Shell():
                return await self._shell(effect)
            case effects.Await():
                return await self._await(effect)
            case effects.Fetch():
                return await self._fetch(effect.url)
            case effects.FindTools():
                return await self._mcp.find(effect.keywords)
            case effects.CallTool():
                return await self._call_tool(effect)

    async def _write(self, effect: effects.Edit | effects.Write) -> effects.EditResult:
        async with self._gate.writing:
            if isinstance(effect, effects.Edit):
                verb = "Edit"
                change = await asyncio.to_thread(
                    proposals.propose_edit, effect, self._folders, choose_encoding
                )
            else:
                verb, change = "Create", proposals.propose_file(effect, self._folders)
            links = proposals.other_hard_links(change.path)
            caveat = f"This also changes its {counted(links, 'other hard link')}." if links else ""
            question = f"{verb} {change.name}?\n{change.diff}"
            await self._gate.permit("edit", change.name, question, caveat=caveat)
            stamp = await self._changes.edit(change)
        folder = next(filter(change.path.is_relative_to, self._folders.all))
        problems = await self._state.code_checks.after(change, self._root.run.settings, folder)
        done = "Edited" if change.before is not None else "Created"
        report = [f"{done} {change.name}.", clip(change.diff, 600), *problems]
        return effects.EditResult("\n".join(report), stamp)

    async def _shell(self, order: effects.Shell) -> effects.ShellResult:
        folder, jobs = self._folders.all[0], self._changes.jobs
        how = "in the background " if order.background else ""
        question = f"Run this {how}in {folder.name}?\n{order.command}"
        reach = affected_paths(self._place.commands(order.command), self._folders.all)
        warning = await self._changes.caveat(reach)
        caveat = f"{_UNDO_COVERS} {warning}".rstrip()
        asked = await self._gate.permit("shell", order.command.strip(), question, caveat=caveat)
        if warning and not asked and not self._has_warned:
            self._root.run.notify(warning)
        self._has_warned |= bool(warning)
        async with self._gate.writing, self._changes.command(reach):
            job = await Job.start(order, folder, without_keys(self._root.run.keys))
            jobs.append(job)
            try:
                return await job.wait(0 if order.background else None)
            except asyncio.CancelledError:
                job.stop("it was interrupted")
                await job.wait(1)
                raise

    async def _await(self, order: effects.Await) -> effects.ShellResult:
        job = next((job for job in self._changes.jobs if job.number == order.job), None)
        if job is None:
            raise UsageError("That command ended with the question that started it.")
        if order.stop:
            job.stop("it was stopped")
        return await job.wait(order.seconds)

    async def _fetch(self, url: str) -> effects.FetchedPage:
        permitted = set()

        async def permit(hop: httpx.URL) -> None:
            site = f"{hop.scheme}://{hop.netloc.decode()}"
            known = site in permitted
            await self._gate.permit("web", str(hop), f"Fetch {hop}?", always=site, approved=known)
            permitted.add(site)

        root = self._root
        page = await web.fetch(url, permit, private="private" in root.run.settings.allow)
        if anchor := Text(page.text, page.url)._anchor_():
            root.corpus = root.corpus.including(anchor)
        return page

    async def _call_tool(self, call: effects.CallTool) -> object:
        reads = await self._mcp.only_reads(call.name)
        arguments = json.dumps(call.arguments, indent=2, ensure_ascii=False)
        question = f"Call {call.name} with this?\n{arguments}"
        caveat = "" if reads else "Undo does not cover what a tool does."
        await self._gate.permit("mcp", call.name, question, caveat=caveat)
        async with nullcontext() if reads else self._gate.writing:
            return await self._mcp.call(call.name, call.arguments)


def _granted_folders(state: State, ask: Ask, grants: tuple[str, ...]) -> list[Path]:
    """The question's repositories, or else the notebook's folder; then the `grants` setting."""
    repositories = [Path(anchor.root) for anchor in ask.question.anchors if anchor.root]
    wanted = [*(repositories or [state.folder]), *map(Path, grants)]
    folders = [path for path in (p.expanduser().resolve() for p in wanted) if path.is_dir()]
    if state.readable is None:
        return folders
    return [path for path in folders if any(map(path.is_relative_to, state.readable[1:]))]


def _title(effect: effects.Effect) -> str:
    if isinstance(effect, effects.Await):
        return f"{'stopping' if effect.stop else 'waiting for'} a background command"
    subject = getattr(effect, effect.__struct_fields__[0])
    return f"{effect.function} {one_line(subject, 300)}"
