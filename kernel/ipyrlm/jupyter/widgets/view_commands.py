"""The `%rlm` commands that show a view."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING

from IPython.display import publish_display_data

from ipyrlm.core.commands import COMMANDS
from ipyrlm.core.errors import UsageError
from ipyrlm.jupyter.render.bundles import Bundle, note_bundle
from ipyrlm.jupyter.widgets.pager import Pager
from ipyrlm.repl.handles import handles

if TYPE_CHECKING:
    from ipyrlm.jupyter.extension import Notebook


def show(notebook: "Notebook", word: str, arguments: list[str]) -> None:
    try:
        inspect.signature(SHOWN[word]).bind(notebook, *arguments)
    except TypeError:
        raise UsageError(f"Usage: %rlm {word} {COMMANDS[word][0]}".strip()) from None
    publish_display_data(SHOWN[word](notebook, *arguments))


def _variables(notebook: "Notebook") -> Bundle:
    return notebook.source_views.listing(notebook.workspace.all_sources(), handles.by_name)


def _pager(notebook: "Notebook", name: str) -> Bundle:
    namespace = notebook.workspace.namespace
    if name in namespace:
        pager = Pager.of_source(namespace[name])
    elif name in handles.by_name:
        pager = Pager.of_handle(handles.by_name[name])
    else:
        raise UsageError(f"There is no variable or handle `{name}`. `%rlm vars` lists them.")
    notebook.front_end.connect()
    return pager.bundle()


def _tree(notebook: "Notebook", child: str | None = None) -> Bundle:
    from ipyrlm.jupyter.widgets.child_notebook import child_notebook, save_new

    if not notebook.runs.recent:
        raise UsageError("This kernel has had no run yet. Ask a question with %%rlm.")
    panel = notebook.runs.recent[-1]
    if child is None:
        notebook.front_end.connect()
        return panel.bundle()
    try:
        name = save_new(child_notebook(panel.tree, child, panel.id), panel.folder, child)
    except OSError as error:
        raise UsageError(
            f"This kernel cannot write beside the notebook ({error.strerror}). "
            "In the run panel, “Open as a notebook” downloads it instead."
        ) from None
    return note_bundle(f"Saved {child} as {name}, beside this notebook.")


SHOWN: dict[str, Callable[..., Bundle]] = {"vars": _variables, "show": _pager, "tree": _tree}
