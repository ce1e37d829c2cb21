"""The named kinds of child agent: those that ship, and the user's own in the settings folder."""

import tomllib
from importlib.resources import files

import msgspec

from ipyrlm.core.cells import Persona
from ipyrlm.core.errors import UsageError
from ipyrlm.core.folders import config_folder


def personas() -> dict[str, Persona]:
    found = {}
    # Editors leave hidden files behind.
    own = sorted((config_folder() / "agents").glob("[!.]*.toml"))
    for file in (*sorted((files("ipyrlm.prompt") / "agents").iterdir(), key=str), *own):
        name = file.name.removesuffix(".toml")
        try:
            found[name] = msgspec.convert(
                tomllib.loads(file.read_text("utf-8-sig")) | {"name": name}, Persona
            )
        except UnicodeDecodeError:
            raise UsageError(f"{file} is not UTF-8. Save it as UTF-8.") from None
        except (ValueError, OSError) as error:
            raise UsageError(f"{file} does not describe an agent: {error}.") from None
    return found


def describe_personas(known: dict[str, Persona]) -> str:
    listed = "; ".join(f"{name} {persona.description}".strip() for name, persona in known.items())
    return f'# Kinds of child\n`sub_RLM(…, agent="name")` starts one: {listed}.'
