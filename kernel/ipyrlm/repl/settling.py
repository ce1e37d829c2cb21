"""The `settled` argument of FINAL, from a cell's side."""

from collections.abc import Mapping
from typing import Any

from ipyrlm.core.errors import UsageError
from ipyrlm.core.evidence import Assertion
from ipyrlm.repl.citing import assertions

_FORM = (
    """`settled` maps a name to the claim that covers it: {"0.1": claim(statement, evidence)}."""
)


def with_settlements(
    made: tuple[Assertion, ...], settled: Mapping[str, Any]
) -> tuple[tuple[Assertion, ...], dict[str, int]]:
    """All the claims, and for each name the place among them of the one that covers it."""
    if not isinstance(settled, Mapping) or any(isinstance(c, str) for c in settled.values()):
        raise UsageError(_FORM)
    found, places = list(made), {}
    for name, claims in settled.items():
        if not (covering := assertions(claims, None, "")):
            raise UsageError(_FORM)
        found += [assertion for assertion in covering if assertion not in found]
        places[str(name)] = found.index(covering[0])
    return assertions(found, None, ""), places
