"""Templates: the statements that wrote a log, how often each did, and how two windows differ."""

from collections.abc import Sequence

import polars as pl
from msgspec import Struct

from ipyrlm.sources import parsing
from ipyrlm.sources.database import Database, literal
from ipyrlm.sources.logs.columns import rows
from ipyrlm.sources.logs.lineset import LineSet
from ipyrlm.sources.logs.parts import Part
from ipyrlm.sources.logs.rows import KEY, LEVELS
from ipyrlm.sources.wording import shortened

MAX_SHAPES = 2_000_000
"""Distinct masked messages that get a template. The rarest beyond these count as `OTHER`."""
MAX_TEMPLATES = 50_000
BATCH_KEYS = 25_000
"""Clustering takes about a kilobyte for each key."""
OTHER = "<other: too many distinct messages to group>"
EXAMPLE_CHARS = 1000
SURGE = 3
SURGE_FLOOR = 5

PLACE = "(_part << 40) + line"
"""A record's file and line as one number that sorts."""


class Grouping(Struct, frozen=True):
    by_key: pl.DataFrame
    """The `template` for each `hash` of a key."""
    summary: pl.DataFrame
    """A row for each template, in the window or its `baseline`."""


def group(parts: Sequence[Part], baseline: Sequence[Part] = ()) -> Grouping:
    """A window and its baseline are grouped together, so that their templates can be compared."""
    both = [*parts, *baseline]
    with rows(both, [KEY]) as database:
        database.keep(
            "_keys",
            f"""SELECT {KEY} AS key, level, _part >= {len(parts)} AS baseline, count(*) AS count,
                min(time) AS first_seen, max(time) AS last_seen, min({PLACE}) AS place
                FROM _rows GROUP BY ALL""",
        )
        by_key = _cluster(database)
        database.register("_templates", by_key)
        summary = database.fetch(
            f"""SELECT coalesce(template::VARCHAR, {literal(OTHER)}) AS template,
                sum(count) AS count,
                {list(LEVELS)}[max(list_position({list(LEVELS)}, level))] AS level,
                min(first_seen) AS first_seen, max(last_seen) AS last_seen, min(place) AS place,
                baseline
                FROM _keys LEFT JOIN _templates ON hash(key) = hash
                GROUP BY ALL ORDER BY count DESC, place"""
        )
    return Grouping(by_key, with_examples(summary, both))


def difference(parts: Sequence[Part], baseline: Sequence[Part]) -> pl.DataFrame:
    summary = group(parts, baseline).summary
    now, before = summary.filter(~pl.col("baseline")), summary.filter("baseline")
    spans = _seconds(now), _seconds(before)
    # Windows differ in length, so counts are compared by the second, or else by the record.
    sizes = spans if all(spans) else (now["count"].sum(), before["count"].sum())
    count, was = pl.col("count"), pl.col("baseline_count")
    ratio = (count * float(sizes[1])) / (was * float(sizes[0]))
    change = (
        pl.when(was == 0)
        .then(pl.lit("new"))
        .when(count == 0)
        .then(pl.lit("gone"))
        .when((ratio >= SURGE) & (count >= SURGE_FLOOR))
        .then(pl.lit("more"))
    )
    return (
        now.join(before, on="template", how="full", coalesce=True, suffix="_before")
        .with_columns(count.fill_null(0), baseline_count=pl.col("count_before").fill_null(0))
        .select(
            change.alias("change"),
            "template",
            count,
            was,
            pl.when((count > 0) & (was > 0)).then(ratio.round(1)).alias("ratio"),
            *(pl.coalesce(name, f"{name}_before") for name in ("level", "file", "line", "example")),
        )
        .drop_nulls("change")
        # Reversed, the alphabet gives new, more, gone.
        .sort("change", count, was, "template", descending=[True, True, True, False])
    )


def located(frame: pl.DataFrame, parts: Sequence[Part]) -> pl.DataFrame:
    """With `file` and `line` in place of `place`."""
    names = pl.Series("file", [part.file.name for part in parts])
    place = frame["place"]
    return frame.drop("place").with_columns(names.gather(place // 2**40), line=place % 2**40)


def with_examples(frame: pl.DataFrame, parts: Sequence[Part]) -> pl.DataFrame:
    places = frame["place"].to_list()
    numbers: dict[int, list[int]] = {}
    for place in sorted(set(places)):
        numbers.setdefault(place >> 40, []).append(place % 2**40)
    examples = {
        (index << 40) + line.number: shortened(line.text, EXAMPLE_CHARS)
        for index, wanted in numbers.items()
        for line in parts[index].only(LineSet.of(wanted)).read()
    }
    example = pl.Series("example", [examples[place] for place in places], pl.String)
    return located(frame, parts).with_columns(example)


def _cluster(database: Database) -> pl.DataFrame:
    """Cluster the keys a batch at a time, the commonest first; then the batches' templates."""
    batch = min(BATCH_KEYS, parsing.templates.MAX_KEYS)
    database.keep(
        "_ranked",
        """SELECT key, sum(count)::BIGINT AS count FROM _keys
           GROUP BY key ORDER BY count DESC, hash(key)""",
    )
    numbered: dict[str, int] = {}
    batches = []
    for start in range(0, MAX_SHAPES, batch):
        keys = database.fetch(
            f"""SELECT *, hash(key) AS hash FROM _ranked
                WHERE rowid >= {start} AND rowid < {start + batch}"""
        )
        found = parsing.templates.cluster(keys["key"], keys["count"]) if len(keys) else keys["key"]
        for template in found.unique(maintain_order=True):
            if len(numbered) < MAX_TEMPLATES:
                numbered.setdefault(template, len(numbered))
        number = found.replace_strict(numbered, default=None, return_dtype=pl.UInt32)
        batches.append(keys.select("hash", "count", number=number).drop_nulls())
        if len(keys) < batch or len(numbered) == MAX_TEMPLATES:
            break
    shapes = pl.concat(batches)
    templates = pl.Series("template", list(numbered), pl.String)
    if len(batches) > 1:
        counts = shapes.group_by("number").agg(pl.col("count").sum()).sort("number")["count"]
        templates = parsing.templates.cluster(templates, counts)
    compact = templates.cast(pl.Enum(templates.unique(maintain_order=True)))
    return shapes.select("hash", template=compact.gather(shapes["number"]))


def _seconds(summary: pl.DataFrame) -> float:
    span = summary.select(pl.col("last_seen").max() - pl.col("first_seen").min()).item()
    return span.total_seconds() if span else 0.0
