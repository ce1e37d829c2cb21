"""Learn labels from a few embeddings, by kernel ridge regression.

It has a closed form, so it needs no library and no seed, and so does each text's prediction by a
classifier that never saw that text.
"""

import numpy as np
from numpy.typing import NDArray

MOST_EXAMPLES = 4_000
"""Fitting takes memory as the square of this, and time as its cube."""

_SHARPNESS = 2.0
_RIDGE = 0.1
_ROWS_AT_ONCE = 2_000

Vectors = NDArray[np.float32]
Classes = NDArray[np.intp]


class Classifier:
    def __init__(self, vectors: Vectors, classes: Classes, class_count: int) -> None:
        """Learn that each of these unit vectors has that class, a number under `class_count`."""
        self._vectors = vectors[:MOST_EXAMPLES]
        targets = np.eye(class_count)[classes[:MOST_EXAMPLES]]
        inverse = np.linalg.inv(self._kernel(self._vectors) + _RIDGE * np.eye(len(targets)))
        self._weights = inverse @ targets
        left_out = targets - self._weights / inverse.diagonal()[:, None]
        self.held_out: Classes = np.concatenate(
            [left_out.argmax(axis=1), self.predict(vectors[MOST_EXAMPLES:])]
        )
        """For each vector, what a classifier that learned from the others would predict."""

    def predict(self, vectors: Vectors) -> Classes:
        pieces = np.array_split(vectors, len(vectors) // _ROWS_AT_ONCE + 1)
        return np.concatenate([(self._kernel(p) @ self._weights).argmax(axis=1) for p in pieces])

    def _kernel(self, vectors: Vectors) -> NDArray[np.float64]:
        return np.exp(_SHARPNESS * (vectors @ self._vectors.T - 1), dtype=np.float64)
