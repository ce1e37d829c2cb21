"""Take a key that was typed on a `%rlm key` line out of IPython's history."""

import re
from contextlib import closing
from typing import Any

_TYPED_KEY = re.compile(r"^([ \t]*%{0,2}rlm[ \t]+key)[ \t=]+[^\s#].*", re.MULTILINE)


def without_typed_keys(code: str) -> str:
    return _TYPED_KEY.sub(r"\1", code)


def forget_typed_keys(shell: Any, cell: str) -> None:
    """Call this after a cell has run: IPython has stored it before any magic can step in."""
    cell = cell.rstrip("\n")
    if (raw := without_typed_keys(cell)) == cell:
        return
    history, parsed = shell.history_manager, shell.transform_cell(raw).rstrip("\n")
    for number, entry in enumerate(history.input_hist_raw):
        if entry == cell:
            history.input_hist_raw[number], history.input_hist_parsed[number] = raw, parsed
    history._i00 = raw  # The next cell's `_i`.
    for names in (shell.user_ns, shell.user_ns_hidden):  # This cell's `_i7`.
        names.update({n: raw for n, value in names.items() if type(value) is str and value == cell})
    if history.enabled:
        history.writeout_cache()
        with history.db, closing(history.db.cursor()) as cursor:
            cursor.execute("PRAGMA secure_delete = ON")  # Or the old bytes would stay in the file.
            update = "UPDATE history SET source = ?, source_raw = ? WHERE source_raw = ?"
            cursor.execute(update, (parsed, raw, cell))
