"""Templates: the statements that wrote a log, and how often each did."""

from collections.abc import Iterator, Sequence
from itertools import islice

import polars as pl
from msgspec import Struct

from ipyrlm.sources.database import Database
from ipyrlm.sources.lineset import LineSet
from ipyrlm.sources.log_schema import KEY, LEVELS, OTHER
from ipyrlm.sources.logs.analysis.columns import StoredRows
from ipyrlm.sources.logs.analysis.log_gaps import in_lines
from ipyrlm.sources.logs.formats.templates import cluster, free_text_patterns
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.records import LINE_BITS, located
from ipyrlm.sources.wording import shortened

MAX_SHAPES = 2_000_000
"""Distinct masked messages that get a template. The rarest beyond these count as `OTHER`."""
MAX_TEMPLATES = 50_000
BATCH_KEYS = 25_000
"""Clustering takes about a kilobyte for each key."""
MAX_FREE_TEXT_PATTERNS = 50
EXAMPLE_CHARS = 1000

PLACE = f"(_part << {LINE_BITS}) + line"


class Grouping(Struct, frozen=True):
    by_key: pl.DataFrame
    """The `template` for each `hash` of a key."""
    summary: pl.DataFrame
    """A row for each template, in the window or its `baseline`."""
    gaps: list[str]


def group(parts: Sequence[Part], baseline: Sequence[Part] = ()) -> Grouping:
    """A window and its baseline are grouped together, so that their templates can be compared."""
    both = [*parts, *baseline]
    rows = StoredRows(both, [KEY])
    with rows.counts_by_key() as database:
        by_key = _cluster_keys(database)
        # Templates are joined by number, because their texts would take too much memory.
        database.register("_numbers", by_key.with_columns(pl.col("template").to_physical()))
        database.keep("_templates", "FROM _numbers")
        summary = database.fetch(
            f"""WITH _levels AS (
                    SELECT template, level, _part >= {len(parts)} AS baseline, sum(count) AS count,
                    min(first_seen) AS first_seen, max(last_seen) AS last_seen,
                    min({PLACE}) AS place
                    FROM _counts LEFT JOIN _templates ON hash({KEY}) = hash GROUP BY ALL)
                SELECT template, sum(count) AS count,
                {list(LEVELS)}[max(list_position({list(LEVELS)}, level))] AS level,
                min(first_seen) AS first_seen, max(last_seen) AS last_seen, min(place) AS _place,
                baseline
                FROM _levels GROUP BY ALL ORDER BY count DESC, _place"""
        )
    texts = summary["template"].cat.to(by_key["template"].dtype).cast(pl.String)
    summary = summary.with_columns(texts.fill_null(OTHER))
    return Grouping(by_key, with_examples(summary, both), list(in_lines(rows)))


def with_examples(frame: pl.DataFrame, parts: Sequence[Part]) -> pl.DataFrame:
    """The frame with the `file`, `line` and text (`example`) of each `_place`."""
    places = [divmod(place, 2**LINE_BITS) for place in frame["_place"]]
    numbers: dict[int, list[int]] = {}
    for index, number in places:
        numbers.setdefault(index, []).append(number)
    examples = {
        (index, line.number): shortened(line.text, EXAMPLE_CHARS)
        for index, wanted in numbers.items()
        for line in parts[index].only(LineSet(wanted)).read()
    }
    example = pl.Series("example", [examples[place] for place in places], pl.String)
    return located(frame, [part.file.name for part in parts]).with_columns(example)


def _cluster_keys(database: Database) -> pl.DataFrame:
    """Cluster the keys a batch at a time, the commonest first; then the batches' templates.

    Once a template is found to hold free text, later keys are matched to it by a pattern instead.
    """
    numbered: dict[str, int] = {}
    free_text: dict[str, int] = {}
    batches, waiting = [], pl.DataFrame()
    for keys, last in _ranked(database):
        matched = (pl.when(pl.col("key").str.contains(p)).then(n) for p, n in free_text.items())
        keys = keys.with_columns(number=pl.coalesce(*matched, None).cast(pl.UInt32))
        batches.append(keys.drop("key").drop_nulls())
        # Adding "" copies the keys. Otherwise a few would keep their whole batch in memory.
        missed = keys.filter(pl.col("number").is_null()).with_columns(pl.col("key") + "")
        waiting = pl.concat([waiting, missed])
        if len(waiting) >= BATCH_KEYS or (last and len(waiting)):
            found = cluster(waiting["key"], waiting["count"])
            for template in found.unique(maintain_order=True):
                if len(numbered) < MAX_TEMPLATES:
                    numbered.setdefault(template, len(numbered))
            if (
                len(numbered) < MAX_TEMPLATES
                and len(free_text) < MAX_FREE_TEXT_PATTERNS
                and not last
            ):
                patterns = free_text_patterns(waiting["key"], found)
                for template, pattern in islice(
                    patterns.items(), MAX_FREE_TEXT_PATTERNS - len(free_text)
                ):
                    free_text.setdefault(pattern, numbered[template])
            number = found.replace_strict(numbered, default=None, return_dtype=pl.UInt32)
            batches.append(waiting.select("hash", "count", number=number).drop_nulls())
            waiting = waiting.clear()
        if len(numbered) == MAX_TEMPLATES:
            break
    assigned = pl.concat(batches)
    templates = pl.Series("template", list(numbered), pl.String)
    if len(assigned) > BATCH_KEYS:
        counts = assigned.group_by("number").agg(pl.col("count").sum()).sort("number")["count"]
        templates = cluster(templates, counts)
    compact = templates.cast(pl.Enum(templates.unique(maintain_order=True)))
    return assigned.select("hash", template=compact.gather(assigned["number"]))


def _ranked(database: Database) -> Iterator[tuple[pl.DataFrame, bool]]:
    """Each batch of keys, and whether it is the last."""
    database.keep(
        "_ranked",
        f"""SELECT {KEY} AS key, hash(key) AS hash, sum(count)::BIGINT AS count FROM _counts
            GROUP BY key ORDER BY 3 DESC, hash""",
    )
    for start in range(0, MAX_SHAPES, BATCH_KEYS):
        stop = start + BATCH_KEYS
        keys = database.fetch(f"FROM _ranked WHERE rowid >= {start} AND rowid < {stop}")
        yield keys, (last := len(keys) < BATCH_KEYS or stop >= MAX_SHAPES)
        if last:
            database.drop("_ranked")
            return
