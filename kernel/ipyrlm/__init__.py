"""The notebook as the REPL of a Recursive Language Model. Names are imported on first use."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ipyrlm.core.answer import Answer, Failure
    from ipyrlm.core.errors import RlmError
    from ipyrlm.repl.functions import (
        FINAL,
        ask_user,
        cite,
        claim,
        handle_read,
        llm_query,
        llm_query_batched,
        rlm_open,
        rlm_query,
        rlm_session_objects,
        sub_RLM,
        sub_RLM_batched,
        task_list,
    )

__version__ = "0.1.0"
__all__ = [
    "FINAL",
    "Answer",
    "Failure",
    "RlmError",
    "ask_user",
    "cite",
    "claim",
    "handle_read",
    "llm_query",
    "llm_query_batched",
    "rlm_open",
    "rlm_query",
    "rlm_session_objects",
    "sub_RLM",
    "sub_RLM_batched",
    "task_list",
]

_MODULES = {"Answer": "core.answer", "Failure": "core.answer", "RlmError": "core.errors"}


def __getattr__(name: str) -> Any:
    from importlib import import_module

    if name in ("context", "ctx", "contexts"):
        return getattr(import_module("builtins"), name)
    if name not in __all__:
        raise AttributeError(f"module 'ipyrlm' has no attribute {name!r}")
    return getattr(import_module(f"ipyrlm.{_MODULES.get(name, 'repl.functions')}"), name)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext ipyrlm` makes a stock kernel an RLM kernel."""
    from importlib import import_module

    import_module("ipyrlm.jupyter.extension").attach(shell)
