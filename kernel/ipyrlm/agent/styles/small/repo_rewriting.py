"""Rewriting a query of a repository, which the model sees as one table, for its real three."""

import re
from dataclasses import replace

from ipyrlm.agent.styles.small.rewriting import Rewriter, Rewritten
from ipyrlm.agent.styles.small.select_parser import LITERAL, Query, literal, unquoted

_EQUALITY = re.compile(rf"(file|defines|kind) = ({LITERAL})", re.IGNORECASE)


class RepositoryRewriter(Rewriter):
    _reads: set[str]

    def rewrite(self, query: Query) -> Rewritten:
        words = re.findall(r"\w+", query.skeleton.lower())
        self._reads = {self._names[word].sql for word in words if word in self._names}
        if query.select == "file" and not query.group and self._real_table() == "files":
            query = replace(query, group="file")
        return super().rewrite(query)

    def _real_table(self) -> str:
        """The cheapest table that has the columns. Only `files` lists empty and binary files."""
        if self._reads & {"name", "kind"}:
            return "symbols"
        return "lines" if self._reads & {"text", "line"} else "files"

    def _source(self) -> str:
        table = self._real_table()
        joins = {
            "lines USING (file, line)": table == "symbols" and "text" in self._reads,
            "files USING (file)": table != "files" and "language" in self._reads,
        }
        return " JOIN ".join([table, *(join for join, needed in joins.items() if needed)])

    def _unit(self) -> str:
        return "definitions" if self._real_table() == "symbols" else "lines"

    def _locating_columns(self) -> list[str]:
        shown = {"symbols": ["file", "line", "kind"], "lines": ["file", "line"], "files": []}
        return shown[self._real_table()]

    def _expression(self, sql: str) -> str:
        if sql.lower() == "count(*)" and self._real_table() == "files":
            return "sum(lines)::BIGINT"
        return super()._expression(sql)

    def _condition(self, condition: str) -> str:
        match = _EQUALITY.fullmatch(condition)
        if match is None:
            return super()._condition(condition)
        column, text = match[1].lower(), unquoted(match[2])
        if column == "file":
            self._note(f"`{text}` may be a file, a folder or a suffix.")
            part = re.escape(text.strip("/.*"))
            return f"regexp_matches(file, {literal(f'(^|[/.]){part}($|/)')}, 'i')"
        if column == "kind":
            if text != "function":
                return condition
            self._note("Methods count as functions.")
            return "kind IN ('function', 'method')"
        name = "concat_ws('.', parent, name)" if "." in text else "name"
        text = text.removesuffix("()")
        if self._loose:
            return f"lower({name}) = {literal(text.lower())}"
        return f"{name} = {literal(text)}"
