"""The Python cell that runs a query. Text from the data or the question stays in a string."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from ipyrlm.agent.styles.small import english
from ipyrlm.agent.styles.small.flat_table import FlatTable
from ipyrlm.agent.styles.small.rewriting import Rewritten
from ipyrlm.agent.styles.small.select_parser import literal

_WORDS_LOOKED_UP = 8


@dataclass(frozen=True)
class Sighting:
    """How many lines have exactly this subset of the question's words, with an example."""

    words: tuple[str, ...]
    lines: int
    example: str


def answering(table: FlatTable, query: Rewritten, look_up: Sequence[str]) -> str:
    parts = [table.imports] if table.imports else []
    if look_up:
        parts.append("# The lines that have most of the question's words")
        parts.append(f"print({_call(table, _lookup(table, look_up, query.filters))}.rows())")
    result = _call(table, query.clauses)
    parts.append(f"FINAL({result}.item())" if query.scalar else f"FINAL({result})")
    return "\n".join(parts)


def sightings(output: str, words: Sequence[str]) -> list[Sighting]:
    """Read back what the lookup printed, best first."""
    try:
        rows = ast.literal_eval(output.partition("\n")[0])
        found = [
            Sighting(tuple(w for w, has in zip(words, flags, strict=False) if has), lines, example)
            for flags, lines, example in rows
        ]
    except (SyntaxError, ValueError, TypeError):
        return []
    neighbours = set(pairwise(words))

    def relevance(sighting: Sighting) -> tuple[int, int]:
        """Words that stand together in the question are likelier to be what it is about."""
        specific = [word for word in sighting.words if not english.is_vague(word)]
        return len(specific), len(neighbours.intersection(pairwise(sighting.words)))

    return sorted((sighting for sighting in found if sighting.words), key=relevance, reverse=True)


def _lookup(table: FlatTable, words: Sequence[str], filters: Sequence[str]) -> list[str]:
    patterns = ", ".join(literal(english.forms(word)) for word in words[:_WORDS_LOOKED_UP])
    shown = "message" if table.card.kind == "log" else "text"
    return [
        f"SELECT [regexp_matches(text, word, 'i')::INT FOR word IN [{patterns}]] AS has,",
        f"       count(*) AS lines, min(left({shown}, 80)) AS example",
        f"FROM {table.real_name}" + (f" WHERE {' AND '.join(filters)}" if filters else ""),
        "GROUP BY has ORDER BY list_sum(has) DESC, lines, has LIMIT 4",
    ]


def _call(table: FlatTable, clauses: Sequence[str]) -> str:
    sql = "".join(f"\n    {clause}" for clause in clauses) + "\n"
    if '"""' in sql or not all(map(str.isprintable, clauses)):
        return f"{table.opened}.sql({sql!r})"
    prefix = "r" if "\\" in sql else ""
    return f'{table.opened}.sql({prefix}"""{sql}""")'
