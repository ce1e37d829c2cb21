"""Dividing files into parts of similar size, while cutting few dependencies.

Files merge into clusters along their heaviest edges, the clusters are assigned to parts, largest
first, and then single files move to wherever they cut less.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from posixpath import commonprefix

from ipyrlm.sources.repos.graph.dependencies import Edge

SLACK = 1.25
"""A part may hold this many times an even share."""
SLACK_TO_STAY_WHOLE = 1.6
"""The same, to avoid splitting a group of files that has no edge to any other file."""
_NEIGHBOUR_WEIGHT = 0.001
"""Between files that are listed side by side, for each folder that they share."""
_REFINING_PASSES = 3

Weights = dict[str, dict[str, float]]
"""An undirected graph: for each file, the weight of its edge to each neighbour."""


def divide(sizes: Mapping[str, int], edges: Iterable[Edge], count: int) -> list[list[str]]:
    """`count` parts, none empty, unless there are fewer files than that."""
    count = min(count, len(sizes))
    if not count:
        return []
    share = sum(sizes.values()) / count
    weights: Weights = {path: defaultdict(float) for path in sizes}
    for edge in edges:
        _add_edge(weights, edge.file, edge.target, edge.weight)
    clusters = []
    for group in _connected_groups(weights):
        own = {path: sizes[path] for path in group}
        whole = sum(own.values()) <= share * SLACK_TO_STAY_WHOLE
        clusters += [group] if whole else _clusters(own, weights, share * SLACK)
    while len(clusters) < count:
        largest = max(clusters, key=len)
        clusters.append([largest.pop()])
    for one, other in pairwise(sizes):
        shared = commonprefix([one.split("/")[:-1], other.split("/")[:-1]])
        _add_edge(weights, one, other, _NEIGHBOUR_WEIGHT * len(shared))
    part_of = _assign(clusters, sizes, weights, count, share)
    _refine(part_of, sizes, weights, count, share)
    parts: dict[int, list[str]] = defaultdict(list)
    for path in sizes:
        parts[part_of[path]].append(path)
    return list(parts.values())


def _add_edge(weights: Weights, one: str, other: str, weight: float) -> None:
    if weight:
        weights[one][other] += weight
        weights[other][one] += weight


def _connected_groups(weights: Weights) -> list[list[str]]:
    groups, seen = [], set()
    for start in weights:
        if start not in seen:
            seen.add(start)
            group = [start]
            groups.append(group)
            for path in group:  # A breadth-first search: the list grows as it is read.
                group += [other for other in weights[path] if other not in seen]
                seen.update(weights[path])
    return groups


def _clusters(sizes: dict[str, int], weights: Weights, capacity: float) -> list[list[str]]:
    """Merge clusters in rounds, first along the edges that are most of both ends' weight."""
    members = {path: [path] for path in sizes}
    while True:
        degrees = {one: sum(weights[one].values()) for one in members}
        pairs = sorted(
            (-weight / (degrees[one] * degrees[other]) ** 0.5, one, other)
            for one in members
            for other, weight in weights[one].items()
            if one < other and sizes[one] + sizes[other] <= capacity
        )
        if not pairs:
            return list(members.values())
        leaders: dict[str, str] = {}
        for _, *pair in pairs:
            one, other = sorted(pair, key=lambda path: path not in leaders)
            # A cluster merges once in a round, except that a hub takes in all those that have no
            # other edge. Otherwise a star would need a round for each of its points.
            if other in leaders or (one in leaders and len(weights[other]) > 1):
                continue
            leader = leaders.get(one, one)
            if sizes[leader] + sizes[other] <= capacity:
                leaders[one] = leaders[other] = leader
                members[leader] += members.pop(other)
                sizes[leader] += sizes[other]
        merged: Weights = {one: defaultdict(float) for one in members}
        for one in degrees:
            for other, weight in weights[one].items():
                if (here := leaders.get(one, one)) != (there := leaders.get(other, other)):
                    merged[here][there] += weight
        weights = merged


def _assign(
    clusters: list[list[str]], sizes: Mapping[str, int], weights: Weights, count: int, share: float
) -> dict[str, int]:
    """Put each cluster in the part that it depends on most and fits in, or else in the smallest."""
    part_of: dict[str, int] = {}
    loads = [0] * count
    sized = [(sum(sizes[path] for path in cluster), cluster) for cluster in clusters]
    sized.sort(key=lambda item: (-item[0], item[1]))
    for position, (size, cluster) in enumerate(sized):
        if position < count:  # The largest go one to each part, so that none is empty.
            chosen = position
        else:
            to_parts = _weights_to_parts(cluster, weights, part_of)
            # Only a real dependency, which weighs 1 or more, may take a part over its share.
            fitting = [
                part
                for part, weight in to_parts.items()
                if loads[part] + size <= share * (SLACK if weight >= 1 else 1)
            ]
            chosen = max(fitting, key=to_parts.__getitem__, default=loads.index(min(loads)))
        loads[chosen] += size
        part_of.update(dict.fromkeys(cluster, chosen))
    return part_of


def _refine(
    part_of: dict[str, int], sizes: Mapping[str, int], weights: Weights, count: int, share: float
) -> None:
    """Move single files to where they cut less, unless that makes a part too large or too small."""
    loads = [0] * count
    for path, part in part_of.items():
        loads[part] += sizes[path]
    for _ in range(_REFINING_PASSES):
        for path, size in sizes.items():
            current, to_parts = part_of[path], _weights_to_parts([path], weights, part_of)
            fitting = [part for part in to_parts if loads[part] + size <= share * SLACK]
            best = max(fitting, key=to_parts.__getitem__, default=current)
            if to_parts[best] > to_parts[current] + 0.1 and loads[current] - size >= share / 2:
                part_of[path] = best
                loads[current] -= size
                loads[best] += size


def _weights_to_parts(
    paths: list[str], weights: Weights, part_of: Mapping[str, int]
) -> dict[int, float]:
    to_parts: dict[int, float] = defaultdict(float)
    for path in paths:
        for other, weight in weights[path].items():
            if other in part_of:
                to_parts[part_of[other]] += weight
    return to_parts
