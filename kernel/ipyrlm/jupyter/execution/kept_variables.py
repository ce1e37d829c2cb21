"""A way back to the user's variables, when a model's cell rebinds or deletes them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any


class KeptVariables:
    """It compares the namespace before and after, so it does not matter how a cell did it."""

    def __init__(self, namespace: dict[str, Any], users: dict[str, Any]) -> None:
        self._namespace = namespace
        self._users = users

    @contextmanager
    def through(self, step: int, say: Callable[[str], None]) -> Iterator[None]:
        try:
            yield
        finally:
            for name, value in list(self._users.items()):
                if name not in self._namespace or self._namespace[name] is not value:
                    did = "replaced" if name in self._namespace else "deleted"
                    kept = self._keep(name, self._users.pop(name))
                    say(f"Step {step} {did} your `{name}`. To have it back, run `{name} = {kept}`.")

    def _keep(self, name: str, value: Any) -> str:
        # The underscore keeps it out of later questions.
        names = (f"_kept_{name}" + (f"_{n}" if n > 1 else "") for n in count(1))
        kept = next(new for new in names if self._namespace.get(new, value) is value)
        self._namespace[kept] = value
        return kept
