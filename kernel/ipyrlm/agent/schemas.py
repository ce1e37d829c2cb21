"""Checking values against JSON Schemas that a model may have written."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from ipyrlm.core.errors import UsageError
from ipyrlm.core.text import one_line

_FENCED = re.compile(r"```(?:json)?\s*(.*?)```", re.DOTALL)


def check_schema(schema: dict[str, Any]) -> None:
    import jsonschema

    try:
        _validator().check_schema(schema)
    except jsonschema.SchemaError as error:
        raise UsageError(f"`schema` is not a valid JSON Schema: {error.message}") from None


def misfit(value: object, schema: dict[str, Any]) -> str | None:
    """Why the value does not fit the schema, or None if it does."""
    import jsonschema
    import pydantic_core
    import referencing.exceptions

    try:
        # An empty registry keeps a remote $ref from making the harness fetch it.
        errors = _validator()(schema, registry=referencing.Registry()).iter_errors(value)
        error = jsonschema.exceptions.best_match(errors)
    except (referencing.exceptions.Unresolvable, pydantic_core.SchemaError, RecursionError) as bad:
        raise UsageError(f"`schema` cannot be used: {one_line(str(bad), 300)}") from None
    return None if error is None else one_line(f"at {error.json_path}, {error.message}", 300)


def read_json(text: str, schema: dict[str, Any]) -> tuple[Any, str | None]:
    """The JSON value in a reply, and what is wrong with it, if anything is."""
    fenced = _FENCED.search(text)
    for candidate in (text, fenced[1]) if fenced else (text,):
        try:
            value = json.loads(candidate)
        except (ValueError, RecursionError):
            continue
        return value, misfit(value, schema)
    if text.strip() in schema.get("enum", ()):
        return text.strip(), None
    return None, "it is not JSON"


@cache
def _validator() -> Any:
    import jsonschema
    from pydantic_core import SchemaValidator, core_schema

    def pattern(_: object, regex: str, value: object, __: object) -> Iterator[Exception]:
        # Python's `re` can take minutes on a short string, and would stall the deadline.
        linear = SchemaValidator(core_schema.str_schema(pattern=regex))
        if isinstance(value, str) and not linear.isinstance_python(value):
            yield jsonschema.ValidationError(f"{value!r} does not match {regex!r}")

    validators: Any = jsonschema.validators
    return validators.extend(jsonschema.Draft202012Validator, {"pattern": pattern})


def grammar_of(choices: Iterable[str]) -> str:
    return "root ::= " + " | ".join(json.dumps(each, ensure_ascii=False) for each in choices)
