"""Seeded logs with a planted question, whose answer and evidence follow from what was planted.

Every task has rivals: lines that look like the evidence and lead to another answer.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from ipyrlm.evals.tasks import Expected, Problem, Recipe

_CUSTOMERS = ("alder", "birch", "cedar", "hazel", "larch", "maple", "rowan", "spruce", "willow")
_SERVICES = ("cart", "ledger", "mailer", "pricing", "search", "stock", "tax")
_SETTINGS = ("max_sockets", "pool_size", "queue_depth", "thread_cap")
_ROUTINE = (
    "INFO {service}: served page in {n} ms",
    "INFO {service}: cache warmed for {customer}",
    "INFO {service}: health check passed",
    "INFO {service}: {customer} signed in",
    "DEBUG {service}: flushed {n} metrics",
    "WARN {service}: slow query took {n} ms",
    "ERROR {service}: client closed the connection",
)
_NO_MONEY = ("insufficient funds", "balance too low", "account is empty", "would be overdrawn")
_OTHER_REASONS = ("card expired", "wrong PIN", "funds frozen by a court", "bank did not answer")


@dataclass
class _Scene:
    random: Random
    lines: int
    planted: list[tuple[str, str, bool]] = field(default_factory=list)

    def plant(self, file: str, text: str, evidence: bool = False) -> None:
        """Lines appear in the order in which they were planted."""
        self.planted.append((file, text, evidence))

    def ids(self, prefix: str, count: int) -> list[str]:
        return [f"{prefix}{number}" for number in self.random.sample(range(100, 1_000), count)]

    @property
    def rivals(self) -> int:
        return min(max(self.lines // 20, 2), 6)


@dataclass(frozen=True)
class _Puzzle:
    question: str
    answer: Expected
    wrong: list[str] = field(default_factory=list)


def _needle(scene: _Scene, number: int) -> _Puzzle:
    """One line has the answer. Every other task asks for it in words that the line lacks."""
    customers = scene.random.sample(_CUSTOMERS, scene.rivals + 1)
    keys, wanted = scene.ids("K", len(customers)), scene.random.randrange(len(customers))
    for place, (customer, key) in enumerate(zip(customers, keys, strict=True)):
        scene.plant("app.log", f"INFO vault: issued key {key} to {customer}", place == wanted)
    question = ("Which key was issued to {}?", "Which credential did {} receive?")[number % 2]
    answer = keys.pop(wanted)
    return _Puzzle(question.format(customers[wanted]), answer, keys)


def _aggregation(scene: _Scene, number: int) -> _Puzzle:
    """Half the log is payments. Every other task counts by meaning, which no one phrase finds."""
    random, by_meaning = scene.random, number % 2
    customers = random.sample(_CUSTOMERS, 3)
    # The first is one that counts, so that the answer is never zero.
    payments = [(customers[0], random.choice(_NO_MONEY))]
    reasons = ("",) * 4 + _NO_MONEY + _OTHER_REASONS
    payments += [
        (random.choice(customers), random.choice(reasons)) for _ in range(scene.lines // 2)
    ]
    random.shuffle(payments)
    for customer, reason in payments:
        counts = reason in _NO_MONEY if by_meaning else bool(reason) and customer == customers[0]
        level, ending = ("WARN", f"declined: {reason}") if reason else ("INFO", "accepted")
        scene.plant("app.log", f"{level} billing: payment by {customer} {ending}", counts)
    question = (
        "How many payments were declined because the customer had too little money?"
        if by_meaning
        else f"How many payments by {customers[0]} were declined?"
    )
    return _Puzzle(question, sum(counts for _, _, counts in scene.planted))


def _links(scene: _Scene, number: int) -> _Puzzle:
    """Three files, each of which knows only the identifier that the one before it gave."""
    count = scene.rivals + 1
    customers = scene.random.sample(_CUSTOMERS, count)
    requests, jobs, volumes = (scene.ids(prefix, count) for prefix in "RJV")
    stages = (
        ("gateway.log", "INFO gateway: {0} asked for an export, request {1}"),
        ("queue.log", "INFO queue: request {1} became job {2}"),
        ("storage.log", "INFO storage: job {2} wrote to volume {3}"),
    )
    for file, text in stages:
        for n in scene.random.sample(range(count), count):
            scene.plant(file, text.format(customers[n], requests[n], jobs[n], volumes[n]), n == 0)
    question = f"Which volume holds the export that {customers[0]} asked for?"
    return _Puzzle(question, volumes[0], volumes[1:])


def _discovery(scene: _Scene, number: int) -> _Puzzle:
    """A chain in which each line names only the next: two services, a setting, then a change."""
    random = scene.random
    near, far, bystander = random.sample(_SERVICES, 3)
    setting, other = random.sample(_SETTINGS, 2)
    changed = [(far, setting), (far, other), (bystander, setting), (near, other)]
    changed += [(bystander, other)] * (scene.rivals - 3)
    changes = scene.ids("CHG", len(changed))
    for n in random.sample(range(len(changed)), len(changed)):
        service, name = changed[n]
        text = f"INFO deploy: {changes[n]} set {name} to {random.randint(2, 9)} on {service}"
        scene.plant("deploy.log", text, n == 0)
    scene.plant("services.log", f"ERROR {far}: refusing work, {setting} reached", True)
    scene.plant("services.log", f"WARN {bystander}: close to {setting}, still serving")
    scene.plant("services.log", f"ERROR {near}: stuck waiting for {far}", True)
    scene.plant("web.log", f"ERROR checkout: failed, no reply from {near}", True)
    return _Puzzle(
        "Which change is the root cause of the checkout failure?", changes[0], changes[1:]
    )


_GENERATORS: dict[str, Callable[[_Scene, int], _Puzzle]] = {
    "needle": _needle,
    "aggregation": _aggregation,
    "links": _links,
    "discovery": _discovery,
}


def generate(recipe: Recipe, folder: Path) -> Iterator[tuple[Problem, dict[Path, bytes]]]:
    """Each task, and the files that it needs in `folder`."""
    for number in range(recipe.count):
        name = f"{recipe.generate}-{recipe.seeds}-{recipe.lines}-{number + 1}"
        scene = _Scene(Random(name), recipe.lines)
        asked = _GENERATORS[recipe.generate](scene, number)
        files, evidence = _write_out(scene)
        problem = Problem(
            id=name,
            kind=recipe.generate,
            question=asked.question,
            corpus=str(folder / name),
            answer=asked.answer,
            evidence=evidence,
            wrong=asked.wrong,
        )
        yield (
            problem,
            {folder / name / file: "".join(rows).encode() for file, rows in files.items()},
        )


def _write_out(scene: _Scene) -> tuple[dict[str, list[str]], list[str]]:
    random = scene.random
    names = sorted({file for file, _, _ in scene.planted})
    places = sorted(random.sample(range(scene.lines), len(scene.planted)))
    planted = dict(zip(places, scene.planted, strict=True))
    files: defaultdict[str, list[str]] = defaultdict(list)
    evidence, time = [], datetime(2026, 3, 2, 9)
    for place in range(scene.lines):
        file, text, counts = planted.get(place) or (random.choice(names), _routine(random), False)
        time += timedelta(seconds=random.randint(1, 5))
        files[file].append(f"{time} {text}\n")
        if counts:
            evidence.append(f"{file}:{len(files[file])}")
    return files, evidence


def _routine(random: Random) -> str:
    service, customer = random.choice(_SERVICES), random.choice(_CUSTOMERS)
    return random.choice(_ROUTINE).format(
        service=service, customer=customer, n=random.randint(2, 99)
    )
