"""What the records of a log are known to hold. `sources/logs` imports the verbs, so they cannot
import these from there. A test checks that the two agree.
"""

COLUMNS = ("file", "line", "end_line", "time", "level", "component", "message", "template", "text")
LEVELS = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")
KEY = "_key"
"""A column with the start of a message's first line, and `VARIABLE` for its numbers."""
KEY_CHARS = 500
VARIABLE = "<*>"
OTHER = "<other: too many distinct messages to group>"
