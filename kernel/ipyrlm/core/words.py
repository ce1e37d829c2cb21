"""Split a line that the user typed into words."""

import shlex
import sys
from io import StringIO


def split_words(line: str, *, comments: bool = False) -> list[str]:
    """As a shell does, but on Windows a backslash is itself. An open quote is a ValueError."""
    unread = StringIO(line)
    lexer = shlex.shlex(unread, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""  # shlex would also start a comment inside a word, such as `C#`.
    if sys.platform == "win32":
        lexer.escape = ""
    words = []
    while not (comments and line[unread.tell() :].lstrip().startswith("#")):
        if (word := lexer.get_token()) is None:
            break
        words.append(word)
    return words
