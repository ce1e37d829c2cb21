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
    "sort sort_by sort_values order_by merge": "To merge its files in time order, use .by_time().",
    "join": "To join, use .sql('SELECT … FROM log JOIN users USING (id)', users=frame).",
    "summarize summary": "Use .summarise(question).",
    "append extend": "It is read-only.",
    "save export to_csv to_parquet write_csv write_parquet": "To save it, use .write(path).",
}
_CALLS = (
    "It has lines, head, tail, sample, grep, count, records, between, by_time, chunks, frame, sql, "
    "where, extract, templates, timeline, changes, diff, about, values, label, estimate, "
    "summarise, write and refresh."
)


class HintInTypeErrors(ABCMeta):
    """Gives the class `Log` two names, so that `re.findall(pattern, log)` fails with advice.

    That error, "expected string or bytes-like object, got 'Log'", is raised in C and calls no
    method of ours. The only part that we control is the type's name, so the advice goes there.
    Python code must still get "Log" from `type(log).__name__`, because variables are described to
    a model by that name. C reads the name stored in the type, while Python code asks the metaclass
    first: only a metaclass can make the two differ.
    """

    def __init__(cls, *arguments: Any) -> None:
        super().__init__(*arguments)
        name = "Log (not a string: use .grep(pattern), or iterate over its lines)"
        # This is `cls.__name__ = name`, which the property below would refuse.
        vars(type)["__name__"].__set__(cls, name)

    @property
    def __name__(cls) -> str:  # type: ignore[override]
        return "Log"


def advice(attribute: str) -> str:
    """The message of the `AttributeError` for an attribute that a log does not have."""
    known = (text for names, text in _ADVICE.items() if attribute in names.split())
    return f"A log has no {attribute!r}: it is a lazy view of lines. {next(known, _CALLS)}"
