"""A REPL's connection to the harness. It starts the harness when one is first needed."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import IO, TYPE_CHECKING, Any
from weakref import WeakSet

import msgspec

from ipyrlm.core.errors import RlmError
from ipyrlm.core.progress import Reporter, Silent
from ipyrlm.rpc.pipe import POLL_SECONDS, Frame, Pipe
from ipyrlm.rpc.protocol import Choose, NextCell, PlayModel, Stop, Surroundings

if TYPE_CHECKING:
    import subprocess

    from ipyrlm.core.events import Event

IN_RUN = "IPYRLM_IN_RUN"
"""Set while the model's cell runs, so that a process it starts cannot open a budget of its own."""


def refuse_a_second_allowance() -> None:
    if os.environ.get(IN_RUN):
        raise RlmError("A new allowance cannot be opened from inside a run.")


def start_harness(*arguments: str) -> "subprocess.Popen[bytes]":
    import subprocess

    # -P keeps the notebook's folder off the path of the process that holds the keys. A session of
    # its own keeps Jupyter's interrupt, which goes to the kernel's whole group, from killing it.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "ipyrlm.harness", str(os.getpid()), *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )


class _SpareHarness:
    """A harness that was started ahead of need, so that its imports overlap other work."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._owner = os.getpid()
        self._environment: dict[str, str] = {}

    def start(self) -> None:
        if self._process is None:
            self._process, self._environment = start_harness(), _inherited_environment()

    def take(self) -> "subprocess.Popen[bytes]":
        """The spare, or a new harness if the environment has changed since, as by a new proxy."""
        spare, self._process = self._process, None
        if spare is None or self._owner != os.getpid():  # A fork must not take its parent's.
            return start_harness()
        if self._environment == _inherited_environment() and spare.poll() is None:
            return spare
        # Closing its input ends it.
        threading.Thread(target=spare.communicate, daemon=True).start()
        return start_harness()


def _inherited_environment() -> dict[str, str]:
    # Polars sets a private variable as it is imported.
    return {name: value for name, value in os.environ.items() if name[0] != "_"}


class Link:
    def __init__(self) -> None:
        self.calls: SimpleQueue[Frame] = SimpleQueue()
        """What the harness asks of this REPL, for the thread that runs cells."""
        self.on_event: Callable[[Event], None] = _print_notice
        self.on_turn: Callable[[PlayModel], str | None] = lambda turn: None
        """Asks the user for the next reply, when they stand in for the model."""
        self.on_choice: Callable[[Choose], str | None] = lambda order: None
        self.is_asking_person = False
        self._turns: SimpleQueue[Frame] = SimpleQueue()
        self.reporter: Reporter = Silent()
        self._pipe: Pipe | None = None
        self._spare = _SpareHarness()
        self._owner = os.getpid()
        self._adopted = False
        self._last_surroundings: Surroundings | None = None
        self._abandoned_answer: list[Frame] | None = None
        self._threads_of_past_runs: WeakSet[threading.Thread] = WeakSet()
        self._lock = threading.Lock()

    def adopt(self, reader: IO[bytes], writer: IO[bytes], on_close: Callable[[], object]) -> None:
        """Use a pipe that was there before this process was confined."""
        self._adopted, self._owner = True, os.getpid()
        self._pipe = Pipe(reader, writer, self._receive, on_close)

    @property
    def pipe(self) -> Pipe:
        if self._pipe is not None and os.getpid() != self._owner:
            raise RlmError("A forked process cannot call a model. Use llm_query_batched instead.")
        while self._is_stopping:
            time.sleep(POLL_SECONDS)
        with self._lock:
            if self._adopted and self._pipe is not None:
                if self._pipe.closed:
                    raise RlmError("The ipyrlm harness has stopped. Restart the kernel.")
                return self._pipe
            if self._pipe is None or self._pipe.closed:
                self._pipe, self._last_surroundings, self._owner = self._start(), None, os.getpid()
            if (now := _surroundings(self.working_folder())) != self._last_surroundings:
                self._pipe.tell(now)
                self._last_surroundings = now
            return self._pipe

    @property
    def started(self) -> bool:
        return self._pipe is not None

    def working_folder(self) -> str:
        """If the folder was deleted, give its last known name, and enter it again if it is back."""
        try:
            return os.getcwd()  # noqa: PTH109
        except FileNotFoundError:
            folder = self._last_surroundings.folder if self._last_surroundings else ""
            with suppress(OSError):
                os.chdir(folder)
            return folder

    def call(self, body: object, returns: Any) -> Any:
        return self.pipe.call(body, returns, self.serve_turn, self._unless_left_over)

    @contextmanager
    def _unless_left_over(self) -> Iterator[None]:
        """Refuse a call from a thread that has outlived its question.

        The lock ensures that a call which passes reaches the harness before the question ends.
        """
        with self._lock:
            if threading.current_thread() in self._threads_of_past_runs:
                raise RlmError(
                    "The question that started this thread has ended, and so has its budget."
                )
            yield

    @contextmanager
    def confining_threads_to_the_run(self) -> Iterator[None]:
        """Bar threads started within from calling later: each call would get a fresh budget."""
        before = set(threading.enumerate())
        try:
            yield
        finally:
            with self._lock:
                self._threads_of_past_runs |= set(threading.enumerate()) - before
            self.next_cell()

    def expect_a_question(self) -> None:
        """Start the harness early. If that fails, the question itself will report it."""
        with self._lock, suppress(OSError):
            if self._pipe is None:
                self._spare.start()

    def next_cell(self) -> None:
        if self._pipe is not None and not self._pipe.closed:
            self._pipe.tell(NextCell())

    def walk_away(self, ending: list[Frame]) -> None:
        """Stop a question without waiting for its answer, which will be put into `ending`.

        Until then the harness's messages are ignored, and new calls wait.
        """
        assert self._pipe is not None
        self._abandoned_answer = ending
        self._pipe.tell(Stop())
        self.refuse_what_is_owed()

    def refuse_what_is_owed(self) -> None:
        assert self._pipe is not None
        for call in list(self._pipe.owed):
            self._pipe.fail(call, RlmError("The kernel did not finish the cell."))

    @property
    def _is_stopping(self) -> bool:
        return self._abandoned_answer is not None and not self._abandoned_answer

    def serve_turn(self) -> None:
        """Put a pending question to the user. Any waiting thread does this, even in mid-cell."""
        try:
            frame = self._turns.get_nowait()
        except Empty:
            return
        pipe, order = self.pipe, msgspec.convert(frame.body, PlayModel | Choose)
        if frame.call not in pipe.owed:
            return
        self.is_asking_person, reply = isinstance(order, PlayModel), None
        try:
            reply = self.on_turn(order) if isinstance(order, PlayModel) else self.on_choice(order)
        except KeyboardInterrupt:
            pipe.tell(Stop())
            raise
        finally:
            self.is_asking_person = False
            pipe.reply(frame.call, reply)

    def _start(self) -> Pipe:
        refuse_a_second_allowance()
        harness = self._spare.take()
        assert harness.stdout and harness.stdin
        return Pipe(harness.stdout, harness.stdin, self._receive, harness.wait)

    def _receive(self, frame: Frame) -> None:
        if self._is_stopping:
            self.refuse_what_is_owed()
        elif frame.call is not None:
            asks_the_user = frame.body["type"] in ("PlayModel", "Choose")
            (self._turns if asks_the_user else self.calls).put(frame)
        elif frame.body == {"type": "Interrupt"}:
            if self._pipe is not None and self._pipe.owed:  # Or else the cell has ended by now.
                signal.raise_signal(signal.SIGINT)  # `interrupt_main` would not end a sleep.
        elif frame.body is not None:
            from ipyrlm.core.events import Event

            try:
                self.on_event(msgspec.convert(frame.body, Event))
            except Exception:  # A fault in a view must not end the run that it shows.
                sys.excepthook(*sys.exc_info())


def _surroundings(folder: str) -> Surroundings:
    environment = {
        name: value
        for name, value in os.environ.items()
        if (name.startswith("IPYRLM_") and name != IN_RUN) or name.endswith("_API_KEY")
    }
    return Surroundings(folder=folder, environment=environment)


def _print_notice(event: "Event") -> None:
    from ipyrlm.core.events import Notice

    if isinstance(event, Notice):
        print(event.text, file=sys.stderr)


link = Link()
