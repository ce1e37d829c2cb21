"""Make sure that an interrupt ends a model's cell and its run, however the cell was written."""

import ast
import asyncio
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from ipyrlm.rpc.pipe import POLL_SECONDS


@contextmanager
def interruptible(shell: Any, stop_the_run: Callable[[], object]) -> Iterator[None]:
    passing_it_on = _PassInterruptsOn()
    shell.ast_transformers.append(passing_it_on)
    waking = asyncio.ensure_future(_keep_the_loop_awake())
    try:
        with _noticing_interrupts(shell.user_global_ns, stop_the_run):
            yield
    finally:
        waking.cancel()
        shell.ast_transformers.remove(passing_it_on)


class _PassInterruptsOn(ast.NodeTransformer):
    """A loop around `try: … except: pass` would swallow every interrupt."""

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
    """The run is stopped at the signal: a cell may absorb it, or wait for its threads' calls."""
    if threading.current_thread() is not threading.main_thread():  # A subshell gets no signals.
        yield
        return
    is_first = True

    def on_interrupt(_: int, frame: FrameType | None) -> None:
        nonlocal is_first
        if is_first:
            is_first = False
            stop_the_run()
        # The harness repeats the signal until the cell has ended. IPython's tidying up is spared.
        elif not any(caller.f_globals is namespace for caller, _ in traceback.walk_stack(frame)):
            return
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
