"""What the labels' names alone say about some texts, going by their embeddings."""

import re
from collections.abc import Sequence

import numpy as np

from ipyrlm.agent.meaning.classifier import Vectors

_NEAR = 0.3
"""A cosine. Names such as "yes" or "negative" say little to an embedding, and stay below it."""
_CLEAR_LEAD = 0.05
_FAR_BEHIND = 0.1
_REPEAT = 0.75
_CATCH_ALL = re.compile(
    r"others?|(some|any)thing else|none( of .*)?|neither|misc(ellaneous)?|unknown", re.IGNORECASE
)


class LabelNames:
    def __init__(self, labels: Sequence[str], texts: Sequence[str], vectors: Vectors) -> None:
        """`vectors` are those of the labels, and then those of the texts."""
        self._labels, self._texts = labels, texts
        self._vectors = vectors[len(labels) :]
        self._cosines = self._vectors @ vectors[: len(labels)].T

    def typical(self, each: int) -> dict[str, str]:
        """Varied texts that are near one name and clearly less near any other, with that label."""
        ranked = np.sort(self._cosines, axis=1)
        leads = ranked[:, -1] - ranked[:, :-1].max(axis=1, initial=0)
        chosen: dict[int, str] = {}
        for row in np.argsort(-leads, kind="stable").tolist():
            label = self._labels[self._cosines[row].argmax()]
            others = [other for other, its_label in chosen.items() if its_label == label]
            clear = ranked[row, -1] >= _NEAR and leads[row] >= _CLEAR_LEAD
            new = (self._vectors[others] @ self._vectors[row] < _REPEAT).all()
            if clear and new and len(others) < each:
                chosen[row] = label
        return {self._texts[row]: label for row, label in chosen.items()}

    def strays(self, count: int) -> dict[str, str]:
        """The texts farthest from every name, under a label such as "other" if there is one."""
        nearest = self._cosines.max(axis=1)
        rows = [row for row in np.argsort(nearest, kind="stable")[:count] if nearest[row] < _NEAR]
        catch_all = next(filter(_CATCH_ALL.fullmatch, self._labels), None)
        return {self._texts[row]: catch_all for row in rows} if catch_all else {}

    def shortlists(self) -> dict[str, list[str]]:
        """For each text that is near a name, the labels that are not far behind that one."""
        return {
            text: [
                label
                for label, cosine in zip(self._labels, cosines, strict=True)
                if cosine >= best - _FAR_BEHIND or _CATCH_ALL.fullmatch(label)
            ]
            for text, cosines in zip(self._texts, self._cosines, strict=True)
            if (best := cosines.max()) >= _NEAR
        }
