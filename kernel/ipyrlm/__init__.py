"""The notebook as the REPL of a Recursive Language Model.

These names, with what the manual describes, are the public surface: they keep working in every
later release. Each is imported on first use, so that `import ipyrlm` is instant.
"""

# A model's cell may import anything from this module without approval. So `import_module`, which
# would give it any other module, is imported only inside functions.
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_EXPORTS = {
    "core.answer": "Answer Failure Usage",
    "core.errors": "LimitReached ModelError RlmError SourceError UsageError",
    "core.evidence": "Citation Claim Evidence",
    "core.source": "Source",
    "headless.library_call": "ask",
    "repl.functions": """
        FINAL ask_user cite claim handle_read llm_query llm_query_batched rlm_open rlm_query
        rlm_session_objects sub_RLM sub_RLM_batched task_list
    """,
    "sources.logs.log": "Log",
    "sources.plugin": "FileSource",
    "sources.repos.repo": "Repo",
    "sources.repos.view": "View",
    "sources.tables.table": "Table",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if TYPE_CHECKING:
    # The same names, for type checkers and editors. A test keeps the two lists equal.
    from ipyrlm.core.answer import Answer as Answer
    from ipyrlm.core.answer import Failure as Failure
    from ipyrlm.core.answer import Usage as Usage
    from ipyrlm.core.errors import LimitReached as LimitReached
    from ipyrlm.core.errors import ModelError as ModelError
    from ipyrlm.core.errors import RlmError as RlmError
    from ipyrlm.core.errors import SourceError as SourceError
    from ipyrlm.core.errors import UsageError as UsageError
    from ipyrlm.core.evidence import Citation as Citation
    from ipyrlm.core.evidence import Claim as Claim
    from ipyrlm.core.evidence import Evidence as Evidence
    from ipyrlm.core.source import Source as Source
    from ipyrlm.headless.library_call import ask as ask
    from ipyrlm.repl.functions import FINAL as FINAL
    from ipyrlm.repl.functions import ask_user as ask_user
    from ipyrlm.repl.functions import cite as cite
    from ipyrlm.repl.functions import claim as claim
    from ipyrlm.repl.functions import handle_read as handle_read
    from ipyrlm.repl.functions import llm_query as llm_query
    from ipyrlm.repl.functions import llm_query_batched as llm_query_batched
    from ipyrlm.repl.functions import rlm_open as rlm_open
    from ipyrlm.repl.functions import rlm_query as rlm_query
    from ipyrlm.repl.functions import rlm_session_objects as rlm_session_objects
    from ipyrlm.repl.functions import sub_RLM as sub_RLM
    from ipyrlm.repl.functions import sub_RLM_batched as sub_RLM_batched
    from ipyrlm.repl.functions import task_list as task_list
    from ipyrlm.sources.logs.log import Log as Log
    from ipyrlm.sources.plugin import FileSource as FileSource
    from ipyrlm.sources.repos.repo import Repo as Repo
    from ipyrlm.sources.repos.view import View as View
    from ipyrlm.sources.tables.table import Table as Table

    context: Any
    ctx: Any
    contexts: dict[str, Any]
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> Any:
        from importlib import import_module

        if name in ("context", "ctx", "contexts"):  # Each question sets these builtins.
            return getattr(import_module("builtins"), name)
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'ipyrlm' has no attribute {name!r}")
        return getattr(import_module(f"ipyrlm.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext ipyrlm` makes a stock kernel an RLM kernel."""
    from importlib import import_module

    import_module("ipyrlm.jupyter.extension").attach(shell)
