"""`%rlm WORD`: the kernel's side, which is the talking to the user."""

import shlex
from typing import TYPE_CHECKING

import msgspec

from ipyrlm.core.commands import COMMANDS
from ipyrlm.core.errors import UsageError
from ipyrlm.core.settings import OPTIONS, flag
from ipyrlm.jupyter.magics import context_binding
from ipyrlm.jupyter.magics.key_history import without_typed_keys
from ipyrlm.jupyter.prompter import confirm
from ipyrlm.jupyter.widgets.view_commands import SHOWN, show
from ipyrlm.repl.effect_functions import refresh_working_trees
from ipyrlm.rpc.link import link
from ipyrlm.rpc.pipe import take
from ipyrlm.rpc.protocol import Command, Confirm

if TYPE_CHECKING:
    from ipyrlm.jupyter.extension import Notebook


def run_command(notebook: "Notebook", line: str) -> None:
    if without_typed_keys(f"%rlm {line}") != f"%rlm {line}":
        raise UsageError(
            "A key on this line would be saved with the notebook, so it was not used. Delete it, "
            "and run `%rlm key` alone: it asks at a hidden prompt."
        )
    try:
        word, *arguments = shlex.split(line, comments=True) or ["status"]
    except ValueError as error:
        raise UsageError(f"{error}. To ask a question, use %%rlm, with two signs.") from None
    if word not in COMMANDS:
        raise UsageError(
            f"There is no `%rlm {word}`. The commands are {', '.join(COMMANDS)}. "
            "To ask a question, use %%rlm, with two signs."
        )
    if word == "help":
        print(_help())
        return
    if word == "context":
        if arguments:
            context_binding.bind(notebook.workspace, arguments)
        print(context_binding.described())
        return
    if word in SHOWN:
        show(notebook, word, arguments)
        return
    if word == "key":
        arguments = [_read_key(notebook)]
    print(_call(notebook, Command(word=word, arguments=tuple(arguments))))
    if word == "undo" and "--dry-run" not in arguments:
        link.working_folder()  # The undo may have brought it back.
        refresh_working_trees()
        notebook.workspace.user_ran(f"%rlm {line}  # Your changes to files were taken back.")
    if word == "status":
        print(f"sources       {', '.join(notebook.workspace.sources()) or 'none: use rlm_open'}")


def _read_key(notebook: "Notebook") -> str:
    try:
        return str(notebook.kernel.getpass("Key (hidden, and kept only in memory): "))
    except NotImplementedError:
        raise UsageError("This front end has no prompt. Put the key in the environment.") from None


def _call(notebook: "Notebook", command: Command) -> str:
    pipe = link.pipe
    call = pipe.start_call(command, link.calls.put)
    try:
        while (frame := take(link.calls)).reply_to != call:
            if frame.call is not None:
                question = msgspec.convert(frame.body, Confirm)
                agreed = confirm(notebook.kernel, question.text, unattended=question.unattended)
                pipe.reply(frame.call, agreed)
        return str(frame.result(str))
    finally:
        pipe.cancel(call)


def _help() -> str:
    rows = [("%%rlm [OPTIONS] QUESTION", "ask about the open sources, or those named with @")]
    rows += [("  -o NAME", "keep the Answer in a variable")]
    rows += [(f"  {flag(name)} {value or ''}", text) for name, (value, text) in OPTIONS.items()]
    rows += [(f"%rlm {word} {arguments}", text) for word, (arguments, text) in COMMANDS.items()]
    return "\n".join(f"{usage:<32}{text}" for usage, text in rows)
