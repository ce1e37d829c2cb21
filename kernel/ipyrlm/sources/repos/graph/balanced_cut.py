"""Dividing files into parts of like size while cutting as few dependencies as can be.

Files merge into clusters along their heaviest edges, the clusters are dealt out largest first, and
then single files move wherever that cuts less.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from posixpath import commonprefix

from ipyrlm.sources.repos.graph.dependencies import Edge

SLACK = 1.25
"""Times an even share that a part may hold."""
SLACK_TO_STAY_WHOLE = 1.6
"""The same, for a group of files that nothing ties to any other."""
_NEIGHBOURLY = 0.001
"""The pull between files that are next to each other, far weaker than any dependency."""

Ties = dict[str, dict[str, float]]


def divide(sizes: Mapping[str, int], edges: Iterable[Edge], count: int) -> list[list[str]]:
    """`count` parts, none empty, unless there are fewer files than that."""
    count = min(count, len(sizes))
    if not count:
        return []
    share = sum(sizes.values()) / count
    ties: Ties = {path: defaultdict(float) for path in sizes}
    for edge in edges:
        _tie(ties, edge.file, edge.target, edge.weight)
    clusters = []
    for group in _connected(ties):
        own = {path: sizes[path] for path in group}
        whole = sum(own.values()) <= share * SLACK_TO_STAY_WHOLE
        clusters += [group] if whole else _clusters(own, ties, share * SLACK)
    while len(clusters) < count:
        largest = max(clusters, key=len)
        clusters.append([largest.pop()])
    for one, other in pairwise(sizes):
        shared = commonprefix([one.split("/")[:-1], other.split("/")[:-1]])
        _tie(ties, one, other, _NEIGHBOURLY * len(shared))
    homes = _dealt(clusters, sizes, ties, count, share)
    _refine(homes, sizes, ties, count, share)
    parts: dict[int, list[str]] = defaultdict(list)
    for path in sizes:
        parts[homes[path]].append(path)
    return list(parts.values())


def _tie(ties: Ties, one: str, other: str, weight: float) -> None:
    if weight:
        ties[one][other] += weight
        ties[other][one] += weight


def _connected(ties: Ties) -> list[list[str]]:
    groups, seen = [], set()
    for start in ties:
        if start not in seen:
            seen.add(start)
            groups.append(group := [start])
            for path in group:
                group += [other for other in ties[path] if other not in seen]
                seen.update(ties[path])
    return groups


def _clusters(sizes: dict[str, int], ties: Ties, capacity: float) -> list[list[str]]:
    """In each round, clusters pair off along the ties that are the most of what both have."""
    members = {path: [path] for path in sizes}
    while True:
        degrees = {one: sum(ties[one].values()) for one in members}
        pairs = sorted(
            (-weight / (degrees[one] * degrees[other]) ** 0.5, one, other)
            for one in members
            for other, weight in ties[one].items()
            if one < other and sizes[one] + sizes[other] <= capacity
        )
        if not pairs:
            return list(members.values())
        leaders: dict[str, str] = {}
        for _, *pair in pairs:
            one, other = sorted(pair, key=lambda path: path not in leaders)
            # A cluster with no other tie joins its hub at once, or a star would take a round each.
            if other in leaders or (one in leaders and len(ties[other]) > 1):
                continue
            leader = leaders.get(one, one)
            if sizes[leader] + sizes[other] <= capacity:
                leaders[one] = leaders[other] = leader
                members[leader] += members.pop(other)
                sizes[leader] += sizes[other]
        merged: Ties = {one: defaultdict(float) for one in members}
        for one in degrees:
            for other, weight in ties[one].items():
                if (here := leaders.get(one, one)) != (there := leaders.get(other, other)):
                    merged[here][there] += weight
        ties = merged


def _dealt(
    clusters: list[list[str]], sizes: Mapping[str, int], ties: Ties, count: int, share: float
) -> dict[str, int]:
    homes: dict[str, int] = {}
    loads = [0] * count
    weighed = sorted((-sum(sizes[path] for path in cluster), cluster) for cluster in clusters)
    for position, (negated, cluster) in enumerate(weighed):
        pulls = _pulls(cluster, ties, homes)
        fitting = [
            part
            for part, pull in pulls.items()
            if loads[part] - negated <= share * (SLACK if pull >= 1 else 1)
        ]
        home = max(fitting, key=pulls.__getitem__, default=loads.index(min(loads)))
        home = position if position < count else home
        loads[home] -= negated
        homes.update(dict.fromkeys(cluster, home))
    return homes


def _refine(
    homes: dict[str, int], sizes: Mapping[str, int], ties: Ties, count: int, share: float
) -> None:
    loads = [0] * count
    for path, home in homes.items():
        loads[home] += sizes[path]
    for path, size in [*sizes.items()] * 3:
        home, pulls = homes[path], _pulls([path], ties, homes)
        fitting = [part for part in pulls if loads[part] + size <= share * SLACK]
        best = max(fitting, key=pulls.__getitem__, default=home)
        if pulls[best] > pulls[home] + 0.1 and loads[home] - size >= share / 2:
            homes[path] = best
            loads[home] -= size
            loads[best] += size


def _pulls(paths: list[str], ties: Ties, homes: Mapping[str, int]) -> dict[int, float]:
    pulls: dict[int, float] = defaultdict(float)
    for path in paths:
        for other, weight in ties[path].items():
            if other in homes:
                pulls[homes[other]] += weight
    return pulls
