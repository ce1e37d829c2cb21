"""The first cell of an exported notebook, which sets a new kernel up as an agent's REPL was."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from ipyrlm.core.settings import Settings
from ipyrlm.core.source import PLAIN_VALUE, Anchor, Parcel
from ipyrlm.sources.registry import kind_named
from ipyrlm.store.child_contexts import keep_code, keep_file

_MOST_CHARS_IN_A_CELL = 200_000
_SETTINGS_OF_SUB_CALLS = (
    "model",
    "child_model",
    "base_url",
    "recording",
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
        for name in _SETTINGS_OF_SUB_CALLS
        if (value := getattr(settings, name)) != getattr(defaults, name)
    ]
    context = " ".join(names)
    return "\n".join([*lines, assignments, context and f"%rlm context {context}"]).strip() or "pass"


def assignments(parcels: Mapping[str, Parcel], anchors: Sequence[Anchor]) -> str:
    """Code that gives each part of a child's context to its variable."""
    return "\n".join(_assignment(name, parcel, anchors) for name, parcel in parcels.items())


def _assignment(name: str, parcel: Parcel, anchors: Sequence[Anchor]) -> str:
    code: str | None
    why = "its source was not known"
    try:
        if parcel.kind == PLAIN_VALUE:
            code = f"{name} = {parcel.spec.get('value')!r}"
        else:
            likely = [parcel.anchor] if parcel.anchor else anchors
            same_kind = [anchor for anchor in likely if anchor.kind == parcel.kind]
            code = kind_named(parcel.kind).code_for(name, parcel, same_kind, keep_file)
        if code and len(code) > _MOST_CHARS_IN_A_CELL:
            kept = f"pathlib.Path({str(keep_code(code))!r})"
            code = f"import pathlib\nexec({kept}.read_bytes())  # It assigns {name}."
    except OSError as error:
        code, why = None, f"no copy could be written: {error.strerror}"
    return code or f"raise RuntimeError({f'Assign `{name}` here. It was not kept, as {why}.'!r})"
