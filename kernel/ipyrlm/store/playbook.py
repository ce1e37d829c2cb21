"""Short strategies for the prompt, scored by how the runs that used them ended.

Their text comes only from ipyrlm or the user. A run changes only the scores, so text from the data
can never get into a strategy.
"""

import re
import time
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Literal

import msgspec

from ipyrlm.core.errors import UsageError
from ipyrlm.core.folders import config_folder, state_folder
from ipyrlm.store.private_files import private_folder, read_users_text, write_atomically

CHOSEN = 3
_HALF_LIFE = 30 * 24 * 3600
_SHORTEST_WORD = 4
_BULLET = r"[^\S\n]*(?:[-*+•]|\d+[.)])[^\S\n]"
_ITEM = re.compile(rf"^{_BULLET}(.*(?:\n(?!{_BULLET}|#|\s*$).*)*)", re.MULTILINE)
"""An item of a Markdown list, with its continuation lines."""


class Score(msgspec.Struct):
    helpful: int = 0
    harmful: int = 0
    last_used: float = 0.0


class _Scores(msgspec.Struct):
    version: Literal[1] = 1
    strategies: dict[str, Score] = {}


class Playbook:
    def __init__(self) -> None:
        self.path = config_folder() / "playbook.md"
        self._scores_path = state_folder() / "playbook.json"

    def strategies(self) -> dict[str, Score]:
        if not self.path.exists():
            write_atomically(self.path, (files("ipyrlm") / "prompt/strategies.md").read_bytes())
        scores = _read(self._scores_path).strategies
        texts = (" ".join(item.split()) for item in _ITEM.findall(read_users_text(self.path)))
        return {text: scores.get(text, Score()) for text in texts if text}

    def choose(self, question: str) -> list[str]:
        priority = {
            text: _priority(text, score, question) for text, score in self.strategies().items()
        }
        return sorted(priority, key=priority.__getitem__, reverse=True)[:CHOSEN]

    def mark(self, used: Sequence[str], *, helpful: bool) -> None:
        from filelock import FileLock

        with FileLock(private_folder(state_folder()) / "playbook.lock"):
            scores = _read(self._scores_path)
            for text in used:
                score = scores.strategies.setdefault(text, Score())
                if helpful:
                    score.helpful += 1
                else:
                    score.harmful += 1
                score.last_used = time.time()
            write_atomically(self._scores_path, msgspec.json.format(msgspec.json.encode(scores)))


def _read(path: Path) -> _Scores:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Scores)
    except FileNotFoundError:
        return _Scores()
    except ValueError as error:
        raise UsageError(f"{path} is damaged ({error}). Delete it to reset the scores.") from None


def _priority(text: str, score: Score, question: str) -> float:
    effectiveness = (score.helpful + 1) / (score.helpful + score.harmful + 2)
    # An unused strategy counts as recent. Otherwise the first three chosen would always win.
    age = time.time() - score.last_used if score.last_used else 0
    asked = _words(question)
    similarity = len(asked & _words(text)) / max(len(asked), 1)
    return float(0.5 * effectiveness + 0.3 * 0.5 ** (age / _HALF_LIFE) + 0.2 * similarity)


def _words(text: str) -> set[str]:
    words = re.findall(r"\w+", text.lower())
    return {word.removesuffix("s") for word in words if len(word) >= _SHORTEST_WORD}
