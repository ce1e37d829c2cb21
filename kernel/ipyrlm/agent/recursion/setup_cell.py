"""The first cell of an exported notebook, which sets a new kernel up as an agent's REPL was."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from ipyrlm.core.settings import Settings
from ipyrlm.core.source import Anchor
from ipyrlm.rpc.protocol import Cargo
from ipyrlm.sources.documents import recipe
from ipyrlm.store.child_contexts import keep_code, keep_file

_LONGEST_RECIPE = 200_000
_SHAPE_SUB_CALLS = (
    "model",
    "child_model",
    "base_url",
    "window",
    "thinking",
    "max_output_tokens",
    "price_input",
    "price_cached",
    "price_output",
    "depth",
    # What a limit refused in the run must not be paid for when its notebook runs.
    "token_budget",
    "max_cost",
    "max_calls",
    "max_tool_calls",
    "max_turns",
)


def opening(settings: Settings, assignments: str, names: Iterable[str]) -> str:
    """Sub-calls are replayed only if they go to the same model, with the same settings."""
    defaults = Settings()
    if set("@?") & set(settings.base_url or ""):  # It may hold a password or a token.
        settings = replace(settings, base_url=None)
    lines = [
        f"%rlm {'' if name == 'model' else 'config '}{name} {shlex.quote(str(value))}"
        for name in _SHAPE_SUB_CALLS
        if (value := getattr(settings, name)) != getattr(defaults, name)
    ]
    context = " ".join(names)
    return "\n".join([*lines, assignments, context and f"%rlm context {context}"]).strip() or "pass"


def assignments(cargo: Mapping[str, Cargo], anchors: Sequence[Anchor]) -> str:
    """Code that gives each part of a child's context to its variable."""
    return "\n".join(_assignment(name, item, anchors) for name, item in cargo.items())


def _assignment(name: str, item: Cargo, anchors: Sequence[Anchor]) -> str:
    code: str | None = f"{name} = {item.value!r}"
    why = "its source was not known"
    try:
        if item.parcel:
            code = recipe(name, item.parcel, [item.anchor] if item.anchor else anchors, keep_file)
        if code and len(code) > _LONGEST_RECIPE:
            kept = f"pathlib.Path({str(keep_code(code))!r})"
            code = f"import pathlib\nexec({kept}.read_bytes())  # It assigns {name}."
    except OSError as error:
        code, why = None, f"no copy could be written: {error.strerror}"
    return code or f"raise RuntimeError({f'Assign `{name}` here. It was not kept, as {why}.'!r})"
