"""Settings in layers: defaults, the user's file, the project's, the environment, then options."""

import difflib
import hashlib
import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import msgspec

from ipyrlm.core.chat import Profile
from ipyrlm.core.errors import UsageError
from ipyrlm.core.folders import config_folder, expanded
from ipyrlm.core.settings import (
    ABOUT_THE_MODEL,
    IN_PROCESS,
    Grant,
    HookEvent,
    Piece,
    ProviderEntry,
    Settings,
)
from ipyrlm.store.driver_folder import DriverFolder
from ipyrlm.store.private_files import write_atomically

PROJECT_FILE = "ipyrlm.toml"
VERSION = 1
NAMES = Settings.__struct_fields__
_THOUSANDS = re.compile(r"\d{1,3}(,\d{3})+")
_URL_SECRETS = re.compile(r"[^/]*(?=@)|(?<=[?#]).*")
_FOLDERS = ("grants", "skills")
_CHOICES = {"off": Piece, "allow": Grant, "hooks": HookEvent, "profile": Profile}
_ABOUT_A_SERVER = ("base_url", *ABOUT_THE_MODEL)
_STRICTNESS = ("manual", "reads", "auto")
_LIMITS = (
    "max_cost token_budget max_calls max_tool_calls concurrency timeout depth max_turns "
    "max_output_tokens lifetime_cost child_cell_timeout child_memory_mb"
)


@dataclass
class Resolved:
    settings: Settings = field(default_factory=Settings)
    origins: dict[str, str] = field(default_factory=dict)
    """Where each setting that is not at its default came from."""
    warnings: list[str] = field(default_factory=list)

    def apply(self, values: Mapping[str, Any], origin: str) -> None:
        if self.settings.base_url and str(values.get("model")).partition("/")[0] in IN_PROCESS:
            # An earlier layer set up a server, and this one names a model that has none.
            self.settings = msgspec.structs.replace(self.settings, **dict.fromkeys(_ABOUT_A_SERVER))
            self.origins = {n: at for n, at in self.origins.items() if n not in _ABOUT_A_SERVER}
        for name, value in values.items():
            value = checked(name, value, origin)
            if isinstance(value, dict):
                value = _merged(getattr(self.settings, name), value)
            self.settings = msgspec.structs.replace(self.settings, **{name: value})
            self.origins[name] = origin

    def table(self) -> str:
        rows = [(n, _shown(n, getattr(self.settings, n)), self.origins.get(n)) for n in NAMES]
        width = max(len(value) for _, value, _ in rows)
        lines = [f"{n:<21} {value:<{width}}  {origin or 'default'}" for n, value, origin in rows]
        return "\n".join(lines + self.warnings)


def resolve(
    folder: Path, environment: Mapping[str, str], *layers: tuple[str, Mapping[str, Any]]
) -> Resolved:
    resolved = Resolved()
    if (path := user_file()).is_file():
        resolved.apply(_read(path, path.read_bytes()), str(path))
    if project := project_file(folder):
        content = project.read_bytes()
        values = _read(project, content)
        if _trusted().get(str(project)) != hashlib.sha256(content).hexdigest():
            values = _only_stricter(values, resolved, project)
        resolved.apply(values, str(project))
    for name in NAMES:
        if value := environment.get(variable := f"IPYRLM_{name.upper()}", "").strip():
            resolved.apply({name: value}, variable)
    if driver := DriverFolder.named_in(environment):
        resolved.apply(driver.settings(), "an option")
    for origin, layer in layers:
        resolved.apply(layer, origin)
    return resolved


def checked(name: str, value: Any, origin: str) -> Any:
    if name not in NAMES:
        close = difflib.get_close_matches(name, NAMES, n=1)
        hint = f"Did you mean {close[0]}?" if close else "`%rlm config` lists them all."
        raise UsageError(f"There is no setting {name!r} ({origin}). {hint}")
    if name in _FOLDERS and isinstance(value, str):
        value = value.split(os.pathsep)
    elif name == "hooks" and isinstance(value, dict):
        value = {event: [run] if isinstance(run, str) else run for event, run in value.items()}
    elif name in ("off", "allow") and isinstance(value, str):
        value = value.replace(",", " ").split()
    elif name == "mask_patterns" and isinstance(value, str):
        value = [value]
    elif name in _LIMITS.split() and isinstance(value, str):
        value = value.replace("_", "").removeprefix("$")
        # Accept 1,000 as our messages write it, but not in money or seconds: it may be 1.000.
        if isinstance(getattr(Settings(), name), int) and _THOUSANDS.fullmatch(value):
            value = value.replace(",", "")
    try:
        return getattr(
            msgspec.convert(msgspec.to_builtins({name: value}), Settings, strict=False), name
        )
    except (msgspec.ValidationError, TypeError) as error:
        problem, _, where = str(error).replace(", got `str`", "").partition(" - at ")
        kind_of_value = _CHOICES.get(name, Settings.__annotations__[name])
        if name == "providers" and (inner := re.search(r"\]\.(\w+)", where)):
            name, kind_of_value = (
                f"A provider's {inner[1]}",
                ProviderEntry.__annotations__[inner[1]],
            )
        for kind, words in (("int", "a whole number"), ("float", "a number")):
            problem = re.sub(rf"`{kind}( \| null)?`", words, problem, count=1)
        if problem.startswith("Invalid enum"):
            problem = f"Choose one of {', '.join(get_args(kind_of_value))}"
        shown = "that" if isinstance(value, dict) else repr(value)  # A table may hold a secret.
        raise UsageError(f"{name} cannot be {shown} ({origin}). {problem}.") from None


def user_file() -> Path:
    return config_folder() / "settings.toml"


def project_file(folder: Path) -> Path | None:
    folder = folder.resolve()
    candidates = (parent / PROJECT_FILE for parent in (folder, *folder.parents))
    return next((path for path in candidates if os.path.isfile(path)), None)  # noqa: PTH113


def project_folder(folder: Path) -> Path:
    folder = folder.resolve()
    marks = (above / mark for above in (folder, *folder.parents) for mark in (PROJECT_FILE, ".git"))
    return next((mark.parent for mark in filter(os.path.exists, marks)), folder)


def trust(project: Path, content: bytes) -> None:
    """Trust the file as it now is: any later change takes the trust away."""
    files = _trusted() | {str(project): hashlib.sha256(content).hexdigest()}
    record = json.dumps({"version": VERSION, "files": files}, indent=2)
    write_atomically(config_folder() / "trusted.json", record.encode())


def _trusted() -> dict[str, str]:
    try:
        return dict(json.loads((config_folder() / "trusted.json").read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _read(path: Path, content: bytes) -> dict[str, Any]:
    try:
        values = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8, which TOML requires. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    if str(values.pop("version", VERSION)) != str(VERSION):
        raise UsageError(f"{path} is for a newer ipyrlm. Upgrade, or remove its `version`.")
    values = {name: checked(name, value, str(path)) for name, value in values.items()}
    for name in values.keys() & _FOLDERS:
        values[name] = [str(path.parent / Path(p).expanduser()) for p in values[name]]
    if values.get("recording"):
        values["recording"] = str(path.parent / expanded(values["recording"]))
    return values


def _only_stricter(values: dict[str, Any], resolved: Resolved, path: Path) -> dict[str, Any]:
    """An untrusted file may be from someone else's repository, so it can only be stricter."""

    def is_stricter(name: str, value: Any) -> bool:
        current = getattr(resolved.settings, name)
        if name == "approve":
            return _STRICTNESS.index(value) <= _STRICTNESS.index(current)
        return bool(value <= current if name in _LIMITS.split() else value == current)

    kept = {name: value for name, value in values.items() if is_stricter(name, value)}
    if ignored := [name for name in values if name not in kept]:
        resolved.warnings.append(
            f"{path} is not trusted, so its {', '.join(ignored)} had no effect. "
            "Read it, then run `ipyrlm trust` or `%rlm trust`."
        )
    return kept


def _merged(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """A project's hooks run after the user's, and never instead of them."""
    hooks = {name: earlier.get(name, ()) + run for name, run in later.items() if type(run) is tuple}
    return earlier | later | hooks


def _shown(name: str, value: Any) -> str:
    if name == "model" and value is None:
        return "(the embedded model)"
    if name == "profile" and value is None:
        return "(inferred)"
    if name == "base_url" and value:
        return _URL_SECRETS.sub(lambda found: "…" if found[0] else "", value)
    if isinstance(value, tuple | dict):
        return ", ".join(value) or "-"
    return "-" if value in (None, "") else str(value)
