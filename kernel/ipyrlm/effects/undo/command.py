"""The undo command: which changes it takes back, and how it reports them."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ipyrlm.core.commands import wrong_usage
from ipyrlm.core.errors import RlmError, UsageError
from ipyrlm.core.text import one_line, printable
from ipyrlm.effects.proposals import encodable
from ipyrlm.effects.undo.changes import ChangeStore
from ipyrlm.effects.undo.plan import UndoPlan, plan_undo
from ipyrlm.effects.undo.rescue import Rescue, new_rescue_folder, rescues_folder
from ipyrlm.effects.undo.restoring import carried_out

_FLAGS = ("--skip-changed", "--dry-run")
_MOST_LINES = 40


class Undo:
    """An undo of the latest question that changed files. Nothing happens before `carry_out`."""

    def __init__(self, project: Path, words: Sequence[str]) -> None:
        step = _step_in([word for word in words if word not in _FLAGS])
        self._project = project.resolve()
        self._dry_run = "--dry-run" in words
        self._store = ChangeStore.latest(project)
        self._record = record = self._store.read()
        step = record.steps[-1] if step is None else step
        if step > record.steps[-1]:
            steps = ", ".join(map(str, record.steps))
            raise UsageError(f"The steps that changed files are {steps}.")
        self._step = next(later for later in record.steps if later >= step)
        self._undone = [change for change in record.changes if change.step >= step]
        # Chosen by step, not by position: a background command's changes may be recorded after
        # those of later steps.
        self._remaining = replace(record, changes=[c for c in record.changes if c.step < step])
        self._plan = plan_undo(self._undone)
        self._blocked = bool(self._plan.changed_since) and "--skip-changed" not in words

    @property
    def confirmation(self) -> str | None:
        """The question to ask before going ahead, if one is needed and a user is there."""
        if self._store.superseded and not self._dry_run and not self._blocked:
            return _shown([*self._heading("This goes"), *_shortened(self._actions()), "Go on?"])
        return None

    def carry_out(self) -> str:
        if self._dry_run:
            return self._preview()
        if self._blocked:
            raise UsageError(
                _shown(
                    [
                        "Nothing was undone, because these have changed since:",
                        *_shortened([f"  {path}" for path in sorted(self._plan.changed_since)]),
                        "To leave them and undo the rest, add --skip-changed.",
                    ]
                )
            )
        paths = [self._project, *(Path(change.path) for change in self._undone)]
        rescue = Rescue(new_rescue_folder(), paths)
        heading, actions = self._heading("Went"), self._actions()
        try:
            with carried_out(self._plan, self._store.folder, rescue):
                if self._remaining.steps:
                    self._store.save(self._remaining)
        except OSError as error:
            has_copies = any(path.is_file() for path in rescue.folder.rglob("*"))
            kept = f" Copies are in {rescue.folder}." if has_copies else ""
            raise RlmError(_shown([f"Nothing was undone: {error}.{kept}"])) from None
        ending = []
        with suppress(OSError):
            if rescue.folder.exists():
                ending = [f"What was replaced or removed is kept in {rescue.folder}"]
                (rescue.folder / "undo.txt").write_text(_shown([*heading, *actions, ""]), "utf-8")
        if not self._remaining.steps:
            self._store.delete()
            ChangeStore.supersede_latest(self._project)
        return _shown([*heading, *_shortened(actions), *self._caution(), *ending])

    def _preview(self) -> str:
        ending = [f"What is replaced or removed would be kept under {rescues_folder()}"]
        if self._blocked:
            ending.append("Some have changed since, so this needs --skip-changed.")
        return _shown(
            [*self._heading("This would go"), *self._actions(), *self._caution(), *ending]
        )

    def _heading(self, verb: str) -> list[str]:
        question = one_line(self._record.question, 100)
        named = f'"{question}"' if question else "the question"
        heading = f"{verb} back to before step {self._step} of {named}:"
        earlier = "The last question has nothing left to undo, so this undoes an earlier one."
        return [earlier, heading] if self._store.superseded else [heading]

    def _actions(self) -> list[str]:
        return [f"  {verb:<9}{what}" for verb, what in _described(self._plan)] or ["  no files"]

    def _caution(self) -> list[str]:
        replaced = self._plan.rescued | self._plan.rewritten.keys()
        files = (Path(c.path) for c in self._undone if c.by_command and c.after and c.after.is_file)
        if any(replaced.intersection((file, *file.parents)) for file in files):
            return ["Whatever you or another program saved while a command ran is among these."]
        return []


def _step_in(words: Sequence[str]) -> int | None:
    match words:
        case []:
            return None
        case [word] if word == "all" or word.isdecimal():
            return 0 if word == "all" else int(word)
    raise wrong_usage("undo")


def _described(plan: UndoPlan) -> list[tuple[str, str]]:
    """Each action's verb and object. Failures come first, so a long list cannot hide them."""

    def rows(verb: str, paths: Collection[Path], note: str = "") -> list[tuple[str, str]]:
        return [(verb, f"{path}{note}") for path in sorted(paths)]

    moved = set(plan.moves.values())
    return [
        *rows("leave", plan.lost - moved, " (not restored: no copy was kept)"),
        *rows("leave", plan.lost & moved, " with its new contents (no copy was kept)"),
        *rows("leave", plan.changed_since, " (it has changed since)"),
        *(("move", f"{source} back to {target}") for source, target in sorted(plan.moves.items())),
        *rows("remove", plan.rescued - {*plan.restored, *moved}),
        *rows("restore", {*plan.restored, *plan.rewritten}),
        *rows("restore", plan.permissions.keys() - moved, " (its permissions)"),
    ]


def _shortened(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_LINES
    return [*lines[:_MOST_LINES], f"  and {rest:,} more"] if rest > 0 else lines


def _shown(lines: Sequence[str]) -> str:
    return printable(encodable("\n".join(line.replace("\n", "\\n") for line in lines)))
