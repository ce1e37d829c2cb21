"""An interrupt that lands in one of our functions shows the user's line, and none of ours."""

import linecache
import sys
import traceback
from typing import Any


def shorten_interrupts(shell: Any) -> None:
    show = shell.showtraceback

    def showtraceback(*arguments: Any, **options: Any) -> None:
        error = sys.exception()
        if isinstance(error, KeyboardInterrupt) and (line := _line_that_called_us(shell, error)):
            vars(error)["_render_traceback_"] = lambda: [f"Interrupted in: {line}"]
        show(*arguments, **options)

    shell.showtraceback = showtraceback


def _line_that_called_us(shell: Any, error: BaseException) -> str:
    line = ""
    for frame, number in traceback.walk_tb(error.__traceback__):
        if frame.f_globals is shell.user_global_ns:
            line = linecache.getline(frame.f_code.co_filename, number).strip()
        elif line and str(frame.f_globals.get("__name__")).startswith("ipyrlm."):
            return line
    return ""
