"""Dividing files into parts of similar size, keeping packages whole and cutting few dependencies.

A folder goes whole to a part that has room for it, the one that it has most ties to. If none has,
its subfolders and its own files are placed separately. Only if those files fit nowhere either are
they cut, into as few pieces as will fit.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from heapq import heappop, heappush
from itertools import pairwise
from math import ceil
from posixpath import commonprefix

from ipyrlm.sources.repos.graph.dependencies import Edge
from ipyrlm.sources.repos.graph.file_roles import is_product, tests_of
from ipyrlm.sources.repos.syntax.languages import is_code

LEAST, MOST = 0.7, 1.25
"""The size of a part, in even shares, unless its files are too large for that."""
MOST_WITH_TESTS = 1.6
"""A file is parted from its tests if together they are larger than this."""
_TEST_WEIGHT = 10
_NEIGHBOUR_WEIGHT = 0.001
"""Between files that are listed side by side, for each folder that they share."""


def divide(sizes: Mapping[str, int], edges: Iterable[Edge], count: int) -> list[list[str]]:
    """`count` parts, none empty, unless there are fewer files than that."""
    if not (count := min(count, len(sizes))):
        return []
    division = _Division(sizes, edges, count)
    division.place_all()
    parts: list[list[str]] = [[] for _ in range(count)]
    for path in sizes:
        parts[division.part_of[path]].append(path)
    for part in parts:
        if not part:
            part.append(max(parts, key=len).pop())
    return sorted(parts)


class _Division:
    def __init__(self, sizes: Mapping[str, int], edges: Iterable[Edge], count: int) -> None:
        self.part_of: dict[str, int] = {}
        self._sizes, self._tests = sizes, tests_of(sizes)
        self._loads = [0] * count
        self._share = sum(sizes.values()) / count
        self._spare = (1 - LEAST) * self._share * count
        """What is left to place, beyond what it takes to bring every part up to `LEAST`."""
        self._ties: dict[str, dict[str, float]] = {path: defaultdict(float) for path in sizes}
        for edge in edges:
            self._tie(edge.file, edge.target, edge.weight)
        for path, tests in self._tests.items():
            for test in tests:
                self._tie(path, test, _TEST_WEIGHT)
        for one, other in pairwise(sizes):
            shared = commonprefix([one.split("/")[:-1], other.split("/")[:-1]])
            self._tie(one, other, _NEIGHBOUR_WEIGHT * len(shared))
        self._degrees = {path: sum(ties.values()) for path, ties in self._ties.items()}

    def place_all(self) -> None:
        """The product's code goes first, and large before small, while there is most room."""
        product = set(filter(is_product, self._sizes))
        pending = [(False, 0, list(self._sizes))]
        while pending:
            paths = [path for path in heappop(pending)[-1] if path not in self.part_of]
            if not paths:
                continue
            if self._size(paths) <= self._room(self._lightest()):
                self._place(paths)
            elif len(groups := _by_subfolder(paths)) == 1:
                self._cut(paths)
            else:
                for group in groups:
                    heappush(pending, (product.isdisjoint(group), -self._size(group), group))

    def _cut(self, paths: list[str]) -> None:
        """Fill the lightest part with some of these files, and so on until the rest fit in one."""
        bundles = self._with_their_tests(paths)
        left = sum(map(self._size, bundles.values()))
        while bundles:
            room = self._room(part := self._lightest())
            if left <= room:
                self._place([path for bundle in bundles.values() for path in bundle])
                return
            piece = self._take_piece(bundles, room, left / ceil(left / max(room, 1)))
            self._add(piece, part)
            left -= self._size(piece)

    def _with_their_tests(self, paths: list[str]) -> dict[str, list[str]]:
        bundles = {path: [path] for path in paths}
        for path in filter(self._tests.__contains__, paths):
            for test in self._tests[path]:
                fits = self._size([*bundles[path], test]) <= MOST_WITH_TESTS * self._share
                if fits and test not in self.part_of:
                    bundles.pop(test, None)
                    bundles[path].append(test)
        # Large ones start the pieces, since they are the hardest to fit later.
        return dict(sorted(bundles.items(), key=lambda item: -self._size(item[1])))

    def _take_piece(self, bundles: dict[str, list[str]], room: float, wanted: float) -> list[str]:
        """Grow a piece to the size wanted, always by the file whose ties lead most into it."""
        piece: list[str] = []
        size, unrelated = 0, iter(list(bundles))
        pulls: dict[str, float] = defaultdict(float)
        nearest: list[tuple[float, str]] = []
        while size < wanted and (path := heappop(nearest)[1] if nearest else next(unrelated, "")):
            if path not in bundles or (piece and size + self._size(bundles[path]) > room):
                continue
            for member in bundles.pop(path):
                piece.append(member)
                size += self._sizes[member]
                for other, weight in self._ties[member].items():
                    if other in bundles:
                        pulls[other] += weight / self._degrees[other]
                        heappush(nearest, (-pulls[other], other))
        return piece

    def _place(self, paths: list[str]) -> None:
        pulls: dict[int, float] = defaultdict(float)
        for path in paths:
            for other, weight in self._ties[path].items():
                if other in self.part_of:
                    pulls[self.part_of[other]] += weight
        size = self._size(paths)
        fitting = [
            part
            for part, pull in pulls.items()
            # Only a real dependency, which weighs 1 or more, may take a part over its share.
            if size <= self._room(part) and (pull >= 1 or self._loads[part] + size <= self._share)
        ]
        self._add(paths, max(fitting, key=pulls.__getitem__, default=self._lightest()))

    def _add(self, paths: list[str], part: int) -> None:
        size = self._size(paths)
        self._spare -= max(size - self._lack(part), 0)
        self._loads[part] += size
        self.part_of.update(dict.fromkeys(paths, part))

    def _room(self, part: int) -> float:
        # Half a byte more, so that rounding does not keep out the last file.
        room = min(MOST * self._share - self._loads[part], self._lack(part) + max(self._spare, 0))
        return room + 0.5

    def _lack(self, part: int) -> float:
        return max(LEAST * self._share - self._loads[part], 0)

    def _lightest(self) -> int:
        return self._loads.index(min(self._loads))

    def _size(self, paths: Iterable[str]) -> int:
        return sum(map(self._sizes.__getitem__, paths))

    def _tie(self, one: str, other: str, weight: float) -> None:
        if weight:
            self._ties[one][other] += weight
            self._ties[other][one] += weight


def _by_subfolder(paths: list[str]) -> list[list[str]]:
    """Of the deepest folder that holds them all: its code, its other files, and each subfolder."""
    start = commonprefix(paths).rfind("/") + 1
    groups = defaultdict(list)
    for path in paths:
        groups[path[start : path.find("/", start) + 1] or is_code(path)].append(path)
    return list(groups.values())
