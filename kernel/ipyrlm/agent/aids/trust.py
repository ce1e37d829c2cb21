"""What allow_list.toml says about a name, a module or a variable."""

import re
import tomllib
import warnings
from functools import cache
from importlib import import_module
from importlib.resources import files
from types import ModuleType

from ipyrlm.core.cells import CONTEXT_NAMES, FUNCTIONS, Variable

_TABLE = tomllib.loads((files("ipyrlm.agent.aids") / "allow_list.toml").read_text("utf-8"))
_MODULES = set(_TABLE["modules"].split())
_MEMBERS = {
    f"{module}.{name}" for module, names in _TABLE["members"].items() for name in names.split()
} | {f"ipyrlm.{name}" for name in (*FUNCTIONS, *CONTEXT_NAMES)}
_PARENTS = {
    name[: dot.start()] for name in _MODULES | _MEMBERS for dot in re.finditer(r"\.", name)
} - _MODULES
_METHOD, _FUNCTION = (
    re.compile("|".join(_TABLE["exits"][key].split())) for key in ("methods", "functions")
)
_INTERNALS, _PUBLIC, BUILTINS, OPTIONAL_FILE, NAMESAKES = (
    set(_TABLE["words"][key].split())
    for key in ("internals", "public", "builtins", "optional_file", "namesakes")
)
_PACKAGES_OF_OBJECTS = {"builtins", "ipyrlm", "matplotlib", "_sre"}
_HOLDERS_OF_CODE = {"builtin_function_or_method", "function", "method", "module"}


def is_exit(name: str) -> bool:
    return is_exit_method(name) or bool(_FUNCTION.fullmatch(name))


def is_exit_method(name: str) -> bool:
    return bool(_METHOD.fullmatch(name))


def is_internal(name: str) -> bool:
    return name in _INTERNALS or (name.startswith("_") and name not in _PUBLIC)


def is_whole(module: str) -> bool:
    return module in _MODULES


def is_partial(module: str) -> bool:
    """Whether only some of what is in it is trusted, as with `os`."""
    return module in _PARENTS


def is_module(path: str) -> bool:
    return is_whole(path) or is_partial(path)


def has_member(module: str, name: str, *, is_called: bool) -> bool:
    """Whether `name` is trusted as a function, class or value of the module. It may be an exit."""
    if not is_whole(module):
        return f"{module}.{name}" in _MEMBERS or name == "__version__"
    # Neither a class nor what is called is a module, which spares most cells the import.
    return is_called or (name[0].isupper() and len(name) > 1) or not _is_a_module(module, name)


def real_path(module: str, name: str) -> str:
    """`matplotlib.cm` for the `cm` of `matplotlib.pyplot`, or nothing if that is no module."""
    found = _member(module, name)
    return found.__name__ if isinstance(found, ModuleType) else ""


def _is_a_module(module: str, name: str) -> bool:
    """Libraries import `os` and the like, and only a look inside tells those from their own."""
    found = _member(module, name)
    return found is None or isinstance(found, ModuleType)


@cache
def _member(module: str, name: str) -> object:
    """None if there is none, as when it is a submodule that has not been imported."""
    try:
        with warnings.catch_warnings(action="ignore"):
            found = getattr(import_module(module), name)
    except Exception:
        return None
    return found if isinstance(found, ModuleType) else True


def is_harmless(variable: Variable) -> bool:
    """Whether the variable's type, and those of the things in it, come from trusted modules."""
    module, _, name = variable.origin.rpartition(".")
    if variable.kind == "module":
        return is_module(variable.origin)
    if variable.kind == "callable":
        # A `partial` or a cached function may wrap anything.
        if module == "builtins" or name in ("partial", "_lru_cache_wrapper"):
            return False
        if module.partition(".")[0] == "ipyrlm":
            return f"ipyrlm.{name}" in _MEMBERS
    return all(map(_is_from_a_trusted_module, (variable.origin, *variable.holds)))


def _is_from_a_trusted_module(origin: str) -> bool:
    module, _, name = origin.rpartition(".")
    package, public = module.partition(".")[0], module.lstrip("_")
    if is_exit(name) or (module == "builtins" and name in _HOLDERS_OF_CODE):
        return False
    within = any(f"{public}.".startswith(f"{trusted}.") for trusted in _MODULES)
    return within or package in _PACKAGES_OF_OBJECTS or f"{public}.{name}" in _MEMBERS
