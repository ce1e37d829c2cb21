"""`%rlm WORD`: the kernel's side of the commands that `core/commands.py` declares."""

from collections.abc import Sequence

import msgspec
from IPython.display import publish_display_data

from ipyrlm.core.commands import COMMANDS, call_handler, commands_in, handles_commands
from ipyrlm.core.errors import UsageError
from ipyrlm.core.settings import OPTIONS, flag
from ipyrlm.core.words import split_words
from ipyrlm.jupyter.execution.workspace import describe_context
from ipyrlm.jupyter.interaction.dialogue import confirm
from ipyrlm.jupyter.magics.key_history import without_typed_keys
from ipyrlm.jupyter.notebook import Notebook
from ipyrlm.jupyter.render.bundles import note_bundle
from ipyrlm.jupyter.widgets.live import LiveView
from ipyrlm.jupyter.widgets.pager import Pager
from ipyrlm.repl.effect_functions import refresh_working_trees
from ipyrlm.repl.handles import handles
from ipyrlm.repl.namespace import is_frame
from ipyrlm.rpc.link import link
from ipyrlm.rpc.pipe import take
from ipyrlm.rpc.protocol import Confirm, RunCommand


def run_command(notebook: Notebook, line: str) -> None:
    if without_typed_keys(f"%rlm {line}") != f"%rlm {line}":
        raise UsageError(
            "A key on this line would be saved with the notebook, so it was not used. Delete it, "
            "and run `%rlm key` alone: it asks at a hidden prompt."
        )
    try:
        word, *arguments = split_words(line, comments=True) or ["status"]
    except ValueError as error:
        raise UsageError(f"{error}. To ask a question, use %%rlm, with two signs.") from None
    if word not in COMMANDS:
        raise UsageError(
            f"There is no `%rlm {word}`. The commands are {', '.join(COMMANDS)}. "
            "To ask a question, use %%rlm, with two signs."
        )
    if word in commands_in("kernel"):
        call_handler(_KernelCommands(notebook, line), word, arguments)
    else:
        _run_in_harness(notebook, word, arguments)


@handles_commands("kernel")
class _KernelCommands:
    def __init__(self, notebook: Notebook, line: str) -> None:
        self._notebook = notebook
        self._workspace = notebook.workspace
        self._line = line

    def status(self) -> None:
        _run_in_harness(self._notebook, "status", ())
        print(f"sources       {', '.join(self._workspace.sources()) or 'none: use rlm_open'}")

    def key(self, *_: str) -> None:
        try:
            key = str(self._notebook.kernel.getpass("Key (hidden, and kept only in memory): "))
        except NotImplementedError:
            advice = "This front end has no prompt. Put the key in the environment."
            raise UsageError(advice) from None
        _run_in_harness(self._notebook, "key", [key])

    def vars(self) -> None:
        sources = self._workspace.all_sources()
        publish_display_data(self._notebook.cards.listing(sources, handles.by_name))

    def context(self, *names: str) -> None:
        if names:
            self._workspace.bind_context(names)
        print(describe_context())

    def show(self, name: str) -> None:
        pager: LiveView
        if is_frame(value := self._workspace.namespace.get(name)):
            from ipyrlm.jupyter.render.frame_cells import as_polars

            pager = self._notebook.table(as_polars(value))
        elif name in self._workspace.namespace:
            pager = Pager.of_source(value)
        elif name in handles.by_name:
            pager = Pager.of_handle(handles.by_name[name])
        else:
            raise UsageError(f"There is no variable or handle `{name}`. `%rlm vars` lists them.")
        self._notebook.front_end.connect()
        publish_display_data(pager.bundle())

    def tree(self, child: str | None = None) -> None:
        if not (recent := self._notebook.panels.recent):
            raise UsageError("This kernel has had no run yet. Ask a question with %%rlm.")
        panel = recent[-1]
        if child is None:
            self._notebook.front_end.connect()
            publish_display_data(panel.bundle())
            return
        from ipyrlm.jupyter.cells.export import child_notebook, save_child

        try:
            name = save_child(child_notebook(panel.tree, child, panel.id), panel.folder, child)
        except OSError as error:
            raise UsageError(
                f"This kernel cannot write beside the notebook ({error.strerror}). "
                "In the run panel, “Open as a notebook” downloads it instead."
            ) from None
        publish_display_data(note_bundle(f"Saved {child} as {name}, beside this notebook."))

    def report(self, name: str) -> None:
        from ipyrlm.jupyter.cells.destination import HTML, destination
        from ipyrlm.jupyter.magics.last_report import last_answers_page

        path = destination("%rlm report", name, *HTML)
        page = last_answers_page(self._notebook.panels.recent)
        try:
            path.write_bytes(page)
        except OSError as error:
            raise UsageError(f"This kernel cannot write {path}: {error.strerror}.") from None
        publish_display_data(note_bundle(f"The report is in {path.absolute()}"))

    def undo(self, *arguments: str) -> None:
        _run_in_harness(self._notebook, "undo", arguments)
        if "--dry-run" not in arguments:
            link.working_folder()  # Enters the folder again, if the undo has restored it.
            refresh_working_trees()
            told = f"%rlm {self._line}  # Your changes to files were taken back."
            self._workspace.user_ran(told)

    def help(self, *_: str) -> None:
        rows = [("%%rlm [OPTIONS] QUESTION", "ask about the open sources, or those named with @")]
        rows += [("  -o NAME", "keep the Answer in a variable")]
        rows += [(f"  {flag(name)} {value or ''}", text) for name, (value, text) in OPTIONS.items()]
        rows += [(f"%rlm {word} {spec.arguments}", spec.help) for word, spec in COMMANDS.items()]
        print("\n".join(f"{usage:<32}{text}" for usage, text in rows))


def _run_in_harness(notebook: Notebook, word: str, arguments: Sequence[str]) -> None:
    """Print the harness's reply. Until it comes, put the harness's questions to the user."""
    pipe = link.pipe
    call = pipe.start_call(RunCommand(word=word, arguments=tuple(arguments)), link.calls.put)
    try:
        while (frame := take(link.calls)).reply_to != call:
            if frame.call is not None:
                question = msgspec.convert(frame.body, Confirm)
                agreed = confirm(notebook.kernel, question.text, unattended=question.unattended)
                pipe.reply(frame.call, agreed)
        print(frame.result(str))
    finally:
        pipe.cancel(call)
