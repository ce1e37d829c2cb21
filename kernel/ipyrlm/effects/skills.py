"""Skills: instructions in SKILL.md folders. Only a name and a description are sent until use."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ipyrlm.core.errors import UsageError
from ipyrlm.core.folders import config_folder
from ipyrlm.core.text import inert, one_line
from ipyrlm.store.private_files import read_users_text

MAX_BYTES = 40_000
_SHIPPED = Path(__file__).with_name("shipped_skills")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)


class _Header(msgspec.Struct):
    description: str
    name: str = ""


@dataclass(frozen=True)
class Skill:
    description: str
    folder: Path

    @property
    def is_shipped(self) -> bool:
        return self.folder.parent == _SHIPPED

    def read(self, file: str) -> str:
        path = (self.folder / (file or "SKILL.md")).resolve()
        if not path.is_relative_to(self.folder.resolve()) or not path.is_file():
            raise UsageError(f"That skill has no file {file!r}.")
        text = read_users_text(path, MAX_BYTES)
        header = None if file else _FRONT_MATTER.match(text)
        return inert(text[header.end() if header else 0 :].strip())


def find_skills(more: Iterable[str], say: Callable[[str], None]) -> dict[str, Skill]:
    """The shipped skills, the user's, then the `skills` setting's. Of one name, the last wins."""
    folders = [_SHIPPED, config_folder() / "skills"]
    found = {}
    for folder in (*folders, *map(Path, more)):
        for path in sorted([*folder.glob("SKILL.md"), *folder.glob("*/SKILL.md")]):
            try:
                header = _header(path)
            except UsageError as error:
                say(f"A skill was left out. {error}")
                continue
            name = one_line(header.name or path.parent.name, 64)
            found[name] = Skill(one_line(header.description, 300), path.parent)
    return found


def _header(path: Path) -> _Header:
    if not (match := _FRONT_MATTER.match(read_users_text(path, MAX_BYTES))):
        raise UsageError(f"{path} must begin with a `description:` between two `---` lines.")
    try:
        return msgspec.yaml.decode(match[1], type=_Header)
    except ValueError as error:
        hint = "It is YAML, so a value with a colon needs quotes."
        raise UsageError(
            f"{path} has a wrong header: {one_line(str(error), 200)}. {hint}"
        ) from None
