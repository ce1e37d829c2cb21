"""The notebook's variables: which are the user's, and which of them a question is about."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

from ipyrlm.core.cells import CONTEXT_NAMES, Question
from ipyrlm.core.errors import UsageError
from ipyrlm.core.source import Source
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
        """The id of each value that the model assigned, by its name."""
        self._user_cells: list[str] = []

    def opened(self, source: Source) -> None:
        self._opened[id(source)] = source

    def user_ran(self, code: str) -> None:
        self._user_cells = [*self._user_cells[-_USER_CELLS_KEPT:], code]
        # Once the user changes a variable, it is theirs, even if the model made it.
        made = self._model_made.keys() & self.namespace.keys()
        if named := {name: self.namespace[name] for name in made if name in code}:
            from ipyrlm.agent.aids.mutations import changed_in_place

            for name in changed_in_place(code, {v.name: v for v in describe_namespace(named)}):
                del self._model_made[name]

    @contextmanager
    def model_working(self) -> Iterator[None]:
        """Whatever is assigned meanwhile counts as the model's."""
        before = {name: id(value) for name, value in self.namespace.items()}
        try:
            yield
        finally:
            after = {name: id(value) for name, value in self.namespace.items()}
            self._model_made.update(after.items() - before.items())

    def variables_to_protect(self) -> dict[str, Any]:
        names = {variable.name for variable in describe_namespace(self.namespace)}
        return {name: value for name, value in self._users_all().items() if name in names}

    def back_up_lost(
        self, protected: dict[str, Any], step: int, say: Callable[[str], None]
    ) -> None:
        """Keep each protected value that the step rebound or deleted, and say how to restore it."""
        for name, value in list(protected.items()):
            if name not in self.namespace or self.namespace[name] is not value:
                did = "replaced" if name in self.namespace else "deleted"
                kept = self._back_up(name, protected.pop(name))
                say(f"Step {step} {did} your `{name}`. To have it back, run `{name} = {kept}`.")

    def _back_up(self, name: str, value: Any) -> str:
        # The underscore keeps it out of later questions.
        names = (f"_kept_{name}" + (f"_{n}" if n > 1 else "") for n in count(1))
        kept = next(new for new in names if self.namespace.get(new, value) is value)
        self.namespace[kept] = value
        return kept

    def _users_public(self) -> dict[str, Any]:
        return {n: value for n, value in self._users_all().items() if not n.startswith("_")}

    def _users_all(self) -> dict[str, Any]:
        named = list(self.namespace.items())
        return {name: value for name, value in named if self._model_made.get(name) != id(value)}

    def sources(self) -> dict[str, Any]:
        """What the user opened with `rlm_open`, each under the first of its names."""
        own = self._users_public().items()
        names = {id(value): name for name, value in reversed(own) if id(value) in self._opened}
        return {name: value for name, value in own if names.get(id(value)) == name}

    def all_sources(self) -> dict[str, Source]:
        """Every source with a name, including views and those that the model made."""
        named = list(self.namespace.items())
        return {n: v for n, v in named if isinstance(v, Source) and not n.startswith("_")}

    def data_names(self) -> list[str]:
        """The variables that a question might be about."""
        described = describe_namespace(self.namespace)
        return [v.name for v in described if v.kind == "object" and not v.name.startswith("_")]

    def context_for(self, mentions: Sequence[str]) -> dict[str, Any]:
        """What a question is about: the variables that it names, or else the likeliest data."""
        for names in (mentions, given.subject):
            if named := {name: self.namespace[name] for name in names if name in self.namespace}:
                return named
        own = self._users_public()
        found = ({"context": own["context"]} if "context" in own else {}) | self.sources()
        if found:
            return found
        if unnamed := [self._opened[id(v)] for v in self._cell_results() if id(v) in self._opened]:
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
            model_made=frozenset(self._model_made.keys() - self._users_public().keys()),
        )
        self._user_cells = []
        return question

    def bind_context(self, names: Sequence[str]) -> None:
        """Set `context` as a question about these variables would."""
        if missing := [name for name in names if name not in self.namespace]:
            raise UsageError(
                f"There is no variable `{missing[0]}`. Run the cell that makes it first."
            )
        functions.provide(self.context_for(names))

    def bind_context_before(self, code: str, mark: Any, say: Callable[[str], None]) -> None:
        """Set `context` for a step that is run without its question.

        `mark` is the step's metadata, which not every front end sends.
        """
        match mark:
            case {"context": [str(), *_] as names, "step": step}:
                if step == 1 or names != list(given.parts):
                    # A source that was given no name is listed as `context`.
                    named = [n for n in names if n != "context" or n in self.namespace]
                    try:
                        self.bind_context(named)
                    except UsageError as error:
                        functions.provide({})  # Another question's data would give wrong results.
                        say(f"This step's question had other data. {error}")
            case _ if not given.parts and self._reads_context(code):
                self.bind_context(())
                if given.parts:
                    advice = "No question has set it: `%rlm context NAME` chooses another."
                    say(f"{describe_context()} {advice}")

    def _reads_context(self, code: str) -> bool:
        if not (unbound := {n for n in CONTEXT_NAMES if n in code and n not in self.namespace}):
            return False
        from ipyrlm.agent.cell_syntax import assigned_names, names_in, nodes_in

        parameters = (node.arg for node in nodes_in(code) if isinstance(node, ast.arg))
        own = {*assigned_names(code), *parameters}
        return bool(unbound & names_in(code) - own)

    def _cell_results(self) -> list[Any]:
        """A source that was opened and given no name can be found only here."""
        return list(self.namespace.get("_oh", {}).values())


def describe_context() -> str:
    if not given.parts:
        return "There is no context yet. A question sets it, and so does `%rlm context NAME`."
    return f"The context is {', '.join(f'`{name}`' for name in given.parts)}."
