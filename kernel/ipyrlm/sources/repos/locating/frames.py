"""Which of the repository's files a stack frame is in, although it was deployed under another path.

The end of the path proposes files. The package that the frame belongs to rules out other people's,
and the function's name confirms the file and the line.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import unquote

from ipyrlm.sources.repos.graph.imports import GO_MODULE, family_of
from ipyrlm.sources.repos.locating.placing import Place
from ipyrlm.sources.repos.locating.stacks import Frame
from ipyrlm.sources.repos.snapshot import Snapshot
from ipyrlm.sources.repos.syntax.languages import grammar_of

FOREIGN = Place(why="not a file of this repository")
_MAX_NAMESAKES = 50
_STANDARD = {
    "python": re.compile(
        r"(?i:/(lib(64)?/(python|pypy)[\d.]{1,6}t?|python[\d.]{0,6}/lib)/)|^\w:.*/Lib/|^<"
    ),
    "js": re.compile(r"^(node:|internal/)"),
    "go": re.compile(r"(?i)/(go(lang|root)?[\d.-]{0,9}|libexec|toolchain)/src/[^./]{1,40}/"),
}
_INSTALLED = ("/site-packages/", "/dist-packages/", "/node_modules/")
_MANIFESTS = {
    "go": ("go.mod", GO_MODULE),
    "js": ("package.json", re.compile(r'"name": ?"([^"]+)"')),
}
_JAVA_PACKAGE = re.compile(r"(?m)^[ \t]{0,9}package ([\w.]+)")


class Resolver:
    def __init__(self, snapshot: Snapshot, paths: Sequence[str]) -> None:
        self._snapshot, self._paths = snapshot, paths
        self._places: dict[Frame, Place] = {}

    def place(self, frame: Frame) -> Place:
        if frame not in self._places:
            self._places[frame] = self._resolve(frame)
        return self._places[frame]

    def _resolve(self, frame: Frame) -> Place:
        deployed = _normalised(frame.path)
        namesakes = self._by_stem.get((frame.language, PurePosixPath(deployed).stem), [])
        namesakes = sorted(namesakes, key=lambda path: -_shared(path, deployed))[:_MAX_NAMESAKES]
        ranked = []
        for path in namesakes:
            if (is_ours := self._owns(path, frame, deployed)) is not False:
                shared = _shared(path, deployed)
                place = self._in_file(path, frame, bool(is_ours) or shared > 1)
                if place != FOREIGN:
                    ranked.append(((shared, bool(place.file), not place.why), place))
        if not ranked:
            return FOREIGN
        top = max(rank for rank, _ in ranked)
        best = [place for rank, place in ranked if rank == top]
        if len(best) > 1 and best[0].file:
            return Place(
                why=f"{len(best)} files fit equally, such as {best[0].file} and {best[1].file}"
            )
        return best[0]

    def _owns(self, path: str, frame: Frame, deployed: str) -> bool | None:
        """Whether this file is in the frame's package, if that can be told."""
        if frame.language == "java":
            declared = _JAVA_PACKAGE.search(self._text(path))
            return (declared[1] if declared else "") == ".".join(frame.function.split(".")[:-2])
        imported = self._imported_as(path, frame.language)
        for folder in _INSTALLED:
            if folder in f"/{deployed}":
                tail = f"/{deployed}".rpartition(folder)[2]
                if frame.language == "js":  # What is published is often built from what we have.
                    return bool(imported) and _npm_package(tail) == _npm_package(imported or "")
                root = f"/{path}".removesuffix(f"/{tail}")
                return root != f"/{path}" and f"{root}/__init__.py"[1:] not in self._known
        if frame.language == "go":
            folder, _, name = frame.function.rpartition("/")
            package = unquote(f"{folder}/{name.partition('.')[0]}".lstrip("/"))
            is_library = package not in ("", "main")
            if imported and is_library:
                return imported.rpartition("/")[0] == package.removesuffix("_test")
            if imported and (f"/{deployed}".endswith(f"/{imported}") or "@v" in frame.path):
                return f"/{deployed}".endswith(f"/{imported}")
            if (
                is_library
                and f"\npackage {package.rpartition('/')[2]}" not in f"\n{self._text(path)}"
            ):
                return False
            if package == "main" and "\npackage main" not in f"\n{self._text(path)}":
                return False
        return False if _STANDARD[frame.language].search(deployed) else None

    def _in_file(self, path: str, frame: Frame, is_ours: bool) -> Place:
        """`is_ours` says that more than the file's name agrees."""
        lines, names = self._text(path).split("\n")[:-1], _function_names(frame)
        symbols = [s for _, found in self._snapshot.outlines.of([path]) for s in found.symbols]
        named = [s for s in symbols if s.name in names]
        if owner := _owner(frame):  # Another type in the file may have a method of this name.
            named = [s for s in named if owner in (s.parent, s.name)] or named
        is_compiled = PurePosixPath(path).suffix != PurePosixPath(_normalised(frame.path)).suffix
        line = frame.line if frame.line and frame.line <= len(lines) and not is_compiled else 0
        is_inside = any(s.top <= line <= s.end_line for s in named)
        if frame.code:
            spans = [range(s.top, s.end_line + 1) for s in named] or [range(1, len(lines) + 1)]
            same = [n for span in spans for n in span if lines[n - 1].strip() == frame.code]
            if line in same:
                return Place(path, line, line)
            if same and (is_ours or named):
                nearest = min(same, key=lambda n: abs(n - (frame.line or 0)))
                return Place(
                    path, nearest, nearest, f"another revision: this was line {frame.line}"
                )
            if not is_ours:
                return FOREIGN
            if not named:
                return Place(why=f"another revision: {path} does not have this line")
        elif is_inside:
            is_sure = is_ours or _is_whole(path, frame)
            return Place(path, line, line, None if is_sure else "the file is in another folder")
        if named and (is_ours or is_compiled or _is_whole(path, frame)):
            function = min(named, key=lambda s: abs(s.line - (frame.line or 0)))
            why = f"another revision: line {frame.line} is not in {function.name}"
            if frame.code:
                why = f"another revision: the frame's code is not in {function.name}"
            elif is_compiled or not frame.line:
                why = "the frame has no line of the source"
            return Place(path, function.line, function.line, f"{why}, so this is its definition")
        # JavaScript names a function after whatever it was assigned to.
        is_unnamed = not names or (frame.language == "js" and names[-1] in "".join(lines[:line]))
        if line and is_unnamed and (is_ours or _is_whole(path, frame)):
            return Place(path, line, line, None if is_ours else "only the file's name agrees")
        if not is_ours:
            return FOREIGN
        lacking = f"function {names[-1]}" if names else f"line {frame.line}"
        return Place(why=f"another revision: {path} has no {lacking}")

    def _imported_as(self, path: str, language: str) -> str | None:
        """A file's path under the name of its Go module or npm package."""
        if language in _MANIFESTS:
            if "vendor/" in path:
                return path.rpartition("vendor/")[2]
            manifest, pattern = _MANIFESTS[language]
            for folder in PurePosixPath(path).parents:
                if (own := str(folder / manifest)) in self._known:
                    name = pattern.search(self._text(own))
                    return f"{name[1]}/{PurePosixPath(path).relative_to(folder)}" if name else None
        return None

    def _text(self, path: str) -> str:
        [file] = self._snapshot.file_texts.documents([path])
        return file.text or ""

    @cached_property
    def _known(self) -> set[str]:
        return set(self._paths)

    @cached_property
    def _by_stem(self) -> dict[tuple[str, str], list[str]]:
        found = defaultdict(list)
        for path in self._paths:
            if grammar_of(path) and not path.endswith((".pyi", ".ipynb")):
                found[family_of(path), PurePosixPath(path).stem].append(path)
        return found


def _normalised(path: str) -> str:
    path = unquote(path) if "://" in path else path
    path = re.sub(r"@v\d[^/]*", "", path.replace("\\", "/")).replace("/./", "/")
    # Go's module cache writes a capital as "!" and the small letter.
    return re.sub(r"!([a-z])", lambda letter: letter[1].upper(), path)


def _npm_package(path: str) -> list[str]:
    return path.split("/")[: 1 + path.startswith("@")]


def _shared(path: str, deployed: str) -> int:
    """How many names at the ends of two paths agree."""
    pairs = zip(reversed(path.split("/")), reversed(deployed.split("/")), strict=False)
    agreed = [ours == theirs for ours, theirs in pairs]
    return [*agreed, False].index(False)


def _is_whole(path: str, frame: Frame) -> bool:
    return f"/{_normalised(frame.path)}".endswith(f"/{path}")


def _owner(frame: Frame) -> str:
    """The type whose method the frame is in, in the languages whose frames always say."""
    if frame.language == "go":
        return "".join(re.findall(r"\(\*(\w+)", frame.function)[-1:])
    if frame.language == "java":
        return "".join(frame.function.split(".")[-2:-1]).rpartition("$")[2]
    return ""


def _function_names(frame: Frame) -> list[str]:
    """The names under which the source may define the frame's function: none, if it has no name."""
    name = frame.function.partition(" [as ")[0].removeprefix("new ").replace("[...]", "")
    parts = name.rpartition("/")[2].split(".")
    if frame.language == "go":
        # A closure is named after the functions around it, and a method after its type too.
        parts = [part.removesuffix("-fm") for part in parts[1:]]
        names = [p for p in parts if p.isidentifier() and not re.fullmatch(r"(func|\w+wrap)\d+", p)]
        return [] if names in (["init"], ["glob"]) else names
    if frame.language == "java":
        method = parts[-1].split("$")[1] if parts[-1].startswith("lambda$") else parts[-1]
        if method in ("<init>", "<clinit>", "new", "static", "null") or "$" in method:
            return [part for part in "".join(parts[-2:-1]).split("$") if part.isidentifier()]
        return [method]
    return [parts[-1]] if parts[-1].replace("$", "_").isidentifier() else []
