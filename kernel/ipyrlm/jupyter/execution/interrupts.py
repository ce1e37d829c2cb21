"""Interrupts: one always ends a model's cell and its run, and never shows our own frames."""

import ast
import asyncio
import linecache
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from ipyrlm.rpc.pipe import POLL_SECONDS


@contextmanager
def interruptible(shell: Any, stop_the_run: Callable[[], object]) -> Iterator[None]:
    """Make sure that an interrupt ends the model's cell, however that was written."""
    reraising = _ReraiseInterrupts()
    shell.ast_transformers.append(reraising)
    waking = asyncio.ensure_future(_keep_the_loop_awake())
    try:
        with _noticing_interrupts(shell.user_global_ns, stop_the_run):
            yield
    finally:
        waking.cancel()
        shell.ast_transformers.remove(reraising)


class _ReraiseInterrupts(ast.NodeTransformer):
    """Adds `except KeyboardInterrupt: raise`, or a loop around `except: pass` could never end."""

    def visit(self, node: ast.AST) -> Any:
        return node if isinstance(node, ast.expr) else super().visit(node)

    def visit_Try(self, node: ast.Try) -> ast.AST:
        if node.handlers:
            interrupt = ast.Name("KeyboardInterrupt", ast.Load())
            node.handlers.insert(0, ast.ExceptHandler(interrupt, None, [ast.Raise()]))
        return self.generic_visit(node)


async def _keep_the_loop_awake() -> None:
    """ipykernel cancels a cell that awaits only when something else wakes the event loop."""
    while True:
        await asyncio.sleep(POLL_SECONDS)


@contextmanager
def _noticing_interrupts(namespace: object, stop_the_run: Callable[[], object]) -> Iterator[None]:
    """Stop the run as the signal arrives: the cell may catch it, or be waiting for its threads."""
    if threading.current_thread() is not threading.main_thread():  # A subshell gets no signals.
        yield
        return
    is_first = True

    def on_interrupt(_: int, frame: FrameType | None) -> None:
        nonlocal is_first
        if is_first:
            is_first = False
            stop_the_run()
        # The harness repeats the signal until the cell ends. Repeats interrupt only the cell's own
        # code, and not IPython as it cleans up.
        elif not any(caller.f_globals is namespace for caller, _ in traceback.walk_stack(frame)):
            return
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def shorten_interrupt_tracebacks(shell: Any) -> None:
    """When one of our functions is interrupted, show only the user's line that called it."""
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
