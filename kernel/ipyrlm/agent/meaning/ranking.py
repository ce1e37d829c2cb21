"""Which candidates a model is shown next: those like the description, and like what it chose."""

import asyncio
import re
from collections.abc import Collection, Sequence

import numpy as np

from ipyrlm.agent.meaning.inquiry import Inquiry
from ipyrlm.sources.words import WordIndex

MOST_RANKED = 20_000
"""Embedding so many takes over a minute. Of more, those with the best words are kept."""

_WEIGHT_OF_WORDS = 0.25
_WEIGHT_OF_REJECTED = 0.5
_NEIGHBOURS = 3
_WORD_WITH_A_DIGIT = re.compile(r"(?<!\S)[^\s\d]*\d\S*")
_JOINT_IN_A_NAME = re.compile(r"(?<=[a-z])(?=[A-Z])|_")


class Ranking:
    """It goes by words alone until `add_meaning`. Candidates are known by their positions."""

    def __init__(self, description: str, texts: Sequence[str]) -> None:
        self._description = description
        self._index = WordIndex(texts)
        words = self._index.scores(description)
        self._positions = np.sort(np.argsort(-words, kind="stable")[:MOST_RANKED])
        self._texts = [texts[position] for position in self._positions]
        self._scores = _WEIGHT_OF_WORDS * words[self._positions] / (words.max() or 1)
        self._vectors = np.zeros((len(self._texts), 1), np.float32)
        # For each text, its cosines to the nearest that were rejected and that were chosen.
        self._nearest = np.zeros((2, len(self._texts), _NEIGHBOURS), np.float32)
        self._unread = np.ones(len(self._texts), bool)

    async def add_meaning(self, inquiry: Inquiry) -> None:
        """It raises `ModelError` if the embedding model cannot be had."""
        plain = await asyncio.to_thread(list, map(_in_plain_words, self._texts))
        vectors = await inquiry.embed([self._description, *plain])
        self._vectors = vectors[1:]
        self._scores += self._vectors @ vectors[0]

    async def add_wordings(self, inquiry: Inquiry, wordings: Sequence[str]) -> None:
        """After `add_meaning`, also favour what is like any of these."""
        best = np.zeros_like(self._scores)
        for wording, vector in zip(wordings, await inquiry.embed(wordings), strict=True):
            words = self._index.scores(wording)[self._positions]
            like = self._vectors @ vector + _WEIGHT_OF_WORDS * words / (words.max() or 1)
            best = np.maximum(best, like)
        self._scores = (self._scores + best) / 2

    def unread(self) -> list[int]:
        """The likeliest first."""
        rejected, chosen = self._nearest.mean(axis=2)
        likeliest = np.argsort(
            _WEIGHT_OF_REJECTED * rejected - chosen - self._scores, kind="stable"
        )
        return list(self._positions[likeliest[self._unread[likeliest]]].tolist())

    def likeness(self) -> dict[int, float]:
        """How like the description each is, at about 1 for the same words."""
        return dict(zip(self._positions.tolist(), self._scores.tolist(), strict=True))

    def learn(self, read: Sequence[int], chosen: Collection[int]) -> None:
        rows = np.searchsorted(self._positions, read)
        self._unread[rows] = False
        for fits, nearest in enumerate(self._nearest):
            own = rows[[(position in chosen) == fits for position in read]]
            cosines = np.hstack([nearest, self._vectors @ self._vectors[own].T])
            nearest[:] = np.sort(cosines)[:, -_NEIGHBOURS:]


def _in_plain_words(text: str) -> str:
    """Ids and numbers would drown the words, for a model that learned from prose."""
    return _JOINT_IN_A_NAME.sub(" ", _WORD_WITH_A_DIGIT.sub("", text))
