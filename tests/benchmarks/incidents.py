"""Generated logs with one planted incident each, and quiet logs of the same systems.

The systems and their incidents are data: incident_sets/README.md describes the notation.
"""

import os
import re
import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import polars as pl

SETS = Path(__file__).with_name("incident_sets")
QUIET_LOGS = 20
HOUR, DAY = 3_600, 86_400


@dataclass(frozen=True)
class Case:
    """One log. Within it, times are seconds from `start`."""

    name: str
    system: dict
    incident: dict | None
    seed: tuple[int, ...]
    start: datetime
    span: float
    onset: float


def cases(set_name, seed):
    systems = tomllib.loads((SETS / f"{set_name}.toml").read_text())
    plans = [(name, incident) for name in systems for incident in systems[name]["incidents"]]
    entropy = (seed, *set_name.encode())
    random = np.random.default_rng(entropy)
    onsets = cycle(random.permutation(np.linspace(0.1, 0.9, len(plans))))
    plans += [(name, None) for name in islice(cycle(systems), QUIET_LOGS)]
    for number, (name, incident) in enumerate(plans, 1):
        start = datetime(2025, 4, 1) + timedelta(seconds=int(random.integers(180 * DAY)))
        span = HOUR * float(random.choice([6, 9, 14, 24, 48]))
        onset = span * next(onsets)
        yield Case(
            f"{number:02}-{name}", systems[name], incident, (*entropy, number), start, span, onset
        )


def generate(case, folder):
    """Writes the log's files. Returns `file`, `line` and `end_line` of the affected records."""
    random = np.random.default_rng(case.seed)
    records = with_values(arrivals(case, random), case, random).with_columns(affected=False)
    if case.incident:
        records = with_incident(records, case, random)
    records = records.filter(pl.col("at") < case.span).sort("at", maintain_order=True)
    records = rendered(with_identifiers(records, case, random), case)
    folder.mkdir(parents=True, exist_ok=True)
    modified = (case.start.replace(tzinfo=UTC) + timedelta(seconds=case.span)).timestamp()
    for (name,), part in records.group_by("file"):
        (folder / name).write_text("\n".join(part["text"]) + "\n")
        os.utime(folder / name, (modified, modified))  # Syslog takes its year from this.
    more_lines = pl.col("text").str.count_matches("\n")
    end_line = (more_lines + 1).cum_sum().over("file")
    records = records.with_columns(line=end_line - more_lines, end_line=end_line)
    return records.filter("affected").select("file", "line", "end_line")


def statements(system):
    rows = [line.split(maxsplit=4) for line in system["statements"].strip().splitlines()]
    return pl.DataFrame(rows, ["statement", "rate", "level", "logger", "message"], orient="row")


def arrivals(case, random):
    """When each statement is logged, under what load, and in which client's burst."""
    grid = np.linspace(0, case.span, 2_000)
    daily = random.uniform(0.2, 0.6) * np.sin(2 * np.pi * (grid / DAY + random.random()))
    slow = random.uniform(0.05, 0.15) * np.sin(grid / case.span * random.uniform(6, 20))
    load = (1 + daily) * (1 + slow)
    load /= load.mean()
    rates = dict(statements(case.system).select("statement", "rate").iter_rows())
    weights = {name: float(rate) for name, rate in rates.items() if rate[-1].isdigit()}
    size = random.integers(24_000, 56_000)

    def times(name):
        if name in weights:
            count = random.poisson(size * weights[name] / sum(weights.values()))
            return np.interp(random.random(count), load.cumsum() / load.sum(), grid)
        if rates[name] == "start":
            return random.uniform(0, 3, random.integers(1, 5))
        if rates[name] == "rare":
            return random.uniform(0, case.span, random.integers(0, 4))
        count, period = map(int, re.fullmatch(r"(\d+)/(\d+)s", rates[name]).groups())
        runs = np.arange(random.uniform(0, period), case.span, period)
        return runs.repeat(count) + random.uniform(0, count / 2, len(runs) * count)

    parts = [(name, times(name), 0) for name in rates]
    for burst in range(1, random.integers(6, 16)):
        during = random.uniform(0, random.uniform(20, 120), random.integers(30, 200))
        parts.append((max(weights, key=weights.get), random.uniform(0, case.span) + during, burst))
    records = pl.concat(
        pl.DataFrame({"at": at}).with_columns(statement=pl.lit(name), burst=burst)
        for name, at, burst in parts
    )
    return records.with_columns(load=np.interp(records["at"], grid, load))


def with_values(records, case, random):
    """Draws every variable for every record, so that an incident may change any statement."""
    size = len(records)
    clients = [".".join(map(str, random.integers(11, 220, 4))) for _ in range(600)]
    for name, values in ({"client": clients} | case.system["values"]).items():
        if isinstance(values, list):
            values = {value: 1 / (rank + 3) for rank, value in enumerate(values)}
        shares = np.array(list(values.values()))
        drawn = random.choice(len(values), size, p=shares / shares.sum())
        records = records.with_columns(pl.Series(name, list(values)).gather(drawn))
    for name in ["client", *case.system.get("bursty", [])]:
        burst_value = pl.col(name).first().over("burst")
        records = records.with_columns(
            pl.when(pl.col("burst") > 0).then(burst_value).otherwise(name)
        )
    for name, (median, spread, *depends_on) in case.system["numbers"].items():
        number = random.lognormal(np.log(median), spread, size)
        if spread >= 0.4:  # A latency or a size, as against a gauge.
            outliers = np.where(random.random(size) < 0.02, 1 + 4 * random.pareto(1.5, size), 1)
            number *= outliers.clip(max=200) * records["load"].to_numpy() ** 0.1
        for field in depends_on:
            ranks = records[field].rank("dense").to_numpy()
            number *= random.lognormal(0, 0.5, ranks.max() + 1)[ranks]
        records = records.with_columns(pl.Series(name, number))
    return records


def with_incident(records, case, random):
    incident = case.incident
    end = case.onset + case.span * incident.get("lasts", 1)
    for effect in incident["cause"]:
        sliced = effect.replace(" ->", f" {incident.get('only', '')} ->")
        records, shows = with_effect(records, sliced, case, case.onset, end, random)
        records = records.with_columns(affected=pl.col("affected") | shows)
    for effect in incident.get("symptoms", []):
        lag = case.span * random.uniform(0.002, 0.015)
        records, _ = with_effect(records, effect, case, case.onset + lag, end + lag, random)
    return records


def with_effect(records, effect, case, start, end, random):
    """The records after one effect, and the condition that those which show it meet."""
    selection, outcome = effect.split("->")
    verb, share, *terms = selection.split()
    where = assignments(terms)
    values = assignments(term for term in outcome.split() if "*" not in term)
    factors = dict(term.split("*") for term in outcome.split() if "*" in term)

    during = pl.col("at").is_between(start, end)
    ramp = case.span * case.incident.get("ramp", 0) or 1e-3
    progress = ((pl.col("at") - start) / ramp).clip(0, 1)
    changes = {name: pl.lit(value) for name, value in values.items()}
    changes |= {
        name: pl.col(name) * (1 + (float(by) - 1) * progress) for name, by in factors.items()
    }
    chosen = (
        during & matching(where) & pl.lit(pl.Series(random.random(len(records)) < float(share)))
    )
    if verb == "drop":  # What is gone can only be shown by a record from another time.
        return records.filter(~chosen), matching(where)
    others = records if verb == "add" else records.filter(~chosen)
    changed = records.filter(chosen).with_columns(**changes)
    if verb == "add":
        changed = changed.with_columns(pl.col("at") + random.exponential(1, len(changed)))
    return pl.concat([others, changed]), during & matching(where | values)


def assignments(terms):
    return dict(term.split("=") if "=" in term else ("statement", term) for term in terms)


def matching(values):
    return pl.all_horizontal(True, *(pl.col(name) == value for name, value in values.items()))


def with_identifiers(records, case, random):
    size = len(records)
    return records.with_columns(
        id=pl.Series([f"{number:016x}" for number in random.integers(2**63, size=size).tolist()]),
        n=random.integers(1_000, 60_000, size),
        serial=random.integers(10**5, 10**7) + random.integers(1, 9, size).cumsum(),
        uptime=pl.col("at").cast(int),
        sawtooth=(300 + pl.col("at") % 1_100 / 2).cast(int),
        moment=pl.lit(case.start) + pl.duration(milliseconds=(1_000 * pl.col("at")).cast(int)),
    ).with_columns(
        pl.col(name).round(3) if isinstance(median, float) else pl.col(name).ceil().cast(int)
        for name, (median, *_) in case.system["numbers"].items()
    )


def rendered(records, case):
    """Each record's `file` and `text`, in the same order."""
    system, parts = case.system, []
    by_name = {row["statement"]: row for row in statements(system).to_dicts()}
    if "service" not in records.columns:
        records = records.with_columns(service=pl.lit(next(iter(system["files"]))))
    for (name, service), part in records.with_row_index().group_by("statement", "service"):
        row = by_name[name]
        file, clock, layout = system["files"].get(row["logger"]) or system["files"][service]
        for key in ("level", "logger", "message"):
            layout = layout.replace(f"${key}", row[key])
        pieces = re.split(r"\$([a-z]+);?", layout.replace("$trace", system.get("trace", "")))
        text = pl.concat_str(pl.col(p) if i % 2 else pl.lit(p) for i, p in enumerate(pieces))
        text = text.str.replace("$n", pl.col("n").cast(str), literal=True)  # Within a value.
        part = part.with_columns(time=pl.col("moment").dt.strftime(clock))
        parts.append(part.select("index", "affected", file=pl.lit(file), text=text))
    return pl.concat(parts).sort("index")
