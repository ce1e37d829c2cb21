"""What a log's records hold. Both the readers of logs and the verbs about meaning rely on it."""

COLUMNS = {
    "file": "VARCHAR",
    "line": "BIGINT",
    "end_line": "BIGINT",
    "time": "TIMESTAMP",
    "level": "VARCHAR",
    "component": "VARCHAR",
    "message": "VARCHAR",
    "template": "VARCHAR",
    "text": "VARCHAR",
}
LEVELS = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")
KEY = "_key"
"""The column of masked messages, from which templates are made."""
KEY_CHARS = 500
"""Only this much of a message's first line is in its key, and so decides its template."""
VARIABLE = "<*>"
"""What stands for a value in a key or a template."""
OTHER = "<other: too many distinct messages to group>"
