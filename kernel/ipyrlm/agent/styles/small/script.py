"""A cell's Python, laid out for a person to read. The question's and the data's text stays text."""

import re
from collections.abc import Collection

from ipyrlm.sources.meaning.code import python_string

_LINE_WIDTH = 88


class Script:
    def __init__(self, taken: Collection[str], *, can_cite: bool) -> None:
        """`taken` are the user's variables, which the cell must leave alone."""
        self.lines: list[str] = []
        self._taken, self._can_cite = set(taken), can_cite
        self._claims: list[str] = []

    def assign(self, name: str, code: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self.lines.append(f"{name} = {code}")
        return name

    def named(self, name: str, code: str) -> str:
        return code if code.isidentifier() else self.assign(name, code)

    def sql(self, holder: str, *clauses: str, **tables: str) -> str:
        if len(query := " ".join(clauses)) + len(holder) < _LINE_WIDTH - 20:
            text = python_string(query)
        elif re.search(r'"""|\\', query) or not query.isprintable():
            text = repr(query)
        else:
            text = '"""' + "".join(f"\n    {clause}" for clause in clauses) + '\n"""'
        return f"{holder}.sql({text}{''.join(f', {name}={v}' for name, v in tables.items())})"

    def cite(self, statement: str, evidence: str, *, first: bool = False) -> None:
        """The first claim is the one that the answer's sentence will stand for."""
        if self._can_cite:
            place = 0 if first else len(self._claims)
            self._claims.insert(place, f"claim({statement!r}, {evidence})")

    def cite_each(self, arguments: str, clauses: str) -> None:
        """Cite nothing else, and make a claim for each turn of a comprehension."""
        if self._can_cite:
            self._claims = [f"\n    claim({arguments})\n    {clauses}\n"]

    def finish(self, result: str) -> None:
        claims = f", claims=[{', '.join(self._claims)}]" if self._claims else ""
        if len(result + claims) > _LINE_WIDTH - len("FINAL()") and claims and "\n" not in claims:
            result, claims = f"\n    {result},", f"\n    {claims.removeprefix(', ')},\n"
        self.lines.append(f"FINAL({result}{claims})")
