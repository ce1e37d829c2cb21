"""What to tell someone who treats a log as a string or a DataFrame."""

from abc import ABCMeta
from typing import Any

_ADVICE = {
    "find rfind index search match findall finditer startswith endswith contains filter": (
        "To search, use .grep(pattern), or .count(pattern) for the number of matching lines."
    ),
    "lower upper casefold": "To ignore case, use .grep(pattern, ignore_case=True).",
    "read text content decode encode strip lstrip rstrip replace format": (
        "For a small view's text, use '\\n'.join(view). To cut a large one, .chunks(max_chars)."
    ),
    "columns schema dtypes shape groupby group_by query select loc iloc value_counts describe": (
        "For columns, use .sql('SELECT level, count(*) FROM log GROUP BY level')."
    ),
    "to_pandas to_polars to_frame df": "For a frame, use .frame() or .sql(query).",
    "append extend write": "It is read-only.",
}
_CALLS = (
    "It has lines, head, tail, sample, grep, count, records, between, chunks, frame, sql, "
    "templates, timeline, diff, label and refresh."
)


class NamesTheCall(ABCMeta):
    """Puts advice into errors that Python words itself, such as that of `re.findall(p, log)`.

    Those name only the argument's type, and take the name from a slot that no other code reads.
    """

    def __init__(cls, *arguments: Any) -> None:
        super().__init__(*arguments)
        name = "Log (not a string: use .grep(pattern), or iterate over its lines)"
        vars(type)["__name__"].__set__(cls, name)

    @property
    def __name__(cls) -> str:  # type: ignore[override]
        return "Log"


def advice(attribute: str) -> str:
    known = (text for names, text in _ADVICE.items() if attribute in names.split())
    return f"A log has no {attribute!r}: it is a lazy view of lines. {next(known, _CALLS)}"
