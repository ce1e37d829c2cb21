"""What the user has in the notebook, and what of it a question is about."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from ipyrlm.core.cells import Question
from ipyrlm.core.source import Source
from ipyrlm.jupyter.execution.kept_variables import KeptVariables
from ipyrlm.repl import functions
from ipyrlm.repl.contexts import anchors_of, card_of, given
from ipyrlm.repl.namespace import describe_namespace, is_frame

_FRAMES_BY_DEFAULT = 4
_USER_CELLS_KEPT = 20


class Workspace:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self._opened: WeakValueDictionary[int, Source] = WeakValueDictionary()
        self._model_made: dict[str, int] = {}
        self._user_cells: list[str] = []

    def opened(self, source: Source) -> None:
        self._opened[id(source)] = source

    def user_ran(self, code: str) -> None:
        self._user_cells = [*self._user_cells[-_USER_CELLS_KEPT:], code]
        # What the user changes is theirs from then on, whoever made it.
        made = self._model_made.keys() & self.namespace.keys()
        if named := {name: self.namespace[name] for name in made if name in code}:
            from ipyrlm.agent.aids.mutations import changed_in_place

            for name in changed_in_place(code, {v.name: v for v in describe_namespace(named)}):
                del self._model_made[name]

    @contextmanager
    def model_working(self) -> Iterator[None]:
        before = {name: id(value) for name, value in self.namespace.items()}
        try:
            yield
        finally:
            after = {name: id(value) for name, value in self.namespace.items()}
            self._model_made.update(after.items() - before.items())

    def users_own(self) -> dict[str, Any]:
        return {n: value for n, value in self._users_all().items() if not n.startswith("_")}

    def keeping_users_variables(self) -> KeptVariables:
        names = {variable.name for variable in describe_namespace(self.namespace)}
        users = {name: value for name, value in self._users_all().items() if name in names}
        return KeptVariables(self.namespace, users)

    def _users_all(self) -> dict[str, Any]:
        named = list(self.namespace.items())
        return {name: value for name, value in named if self._model_made.get(name) != id(value)}

    def sources(self) -> dict[str, Any]:
        """The open sources by name, each once."""
        own = self.users_own().items()
        names = {id(value): name for name, value in reversed(own) if id(value) in self._opened}
        return {name: value for name, value in own if names.get(id(value)) == name}

    def all_sources(self) -> dict[str, Source]:
        """Views too, and those that the model made."""
        named = list(self.namespace.items())
        return {n: v for n, v in named if isinstance(v, Source) and not n.startswith("_")}

    def data_names(self) -> list[str]:
        """The variables that a question might be about."""
        described = describe_namespace(self.namespace)
        return [v.name for v in described if v.kind == "object" and not v.name.startswith("_")]

    def context_for(self, mentions: Sequence[str]) -> dict[str, Any]:
        if named := {name: self.namespace[name] for name in mentions if name in self.namespace}:
            return named
        own = self.users_own()
        found = ({"context": own["context"]} if "context" in own else {}) | self.sources()
        if found:
            return found
        if unnamed := [self._opened[id(v)] for v in self._shown() if id(v) in self._opened]:
            return {"context": unnamed[-1]}
        frames = [(name, value) for name, value in own.items() if is_frame(value)]
        return dict(frames[-_FRAMES_BY_DEFAULT:])

    def question(self, text: str, parts: dict[str, Any]) -> Question:
        functions.provide(parts)
        question = Question(
            text=text,
            cards={name: card_of(part, functions.services()) for name, part in parts.items()},
            anchors=anchors_of(given.in_context()),
            other_anchors=anchors_of(given.elsewhere()),
            variables=describe_namespace(self.namespace),
            user_cells=tuple(self._user_cells),
            model_made=frozenset(self._model_made.keys() - self.users_own().keys()),
        )
        self._user_cells = []
        return question

    def _shown(self) -> list[Any]:
        """The results of cells, among which is a source that was opened and given no name."""
        return list(self.namespace.get("_oh", {}).values())
