"""The life of one run: its model, account, deadline and journal, and how it is stopped."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, TypeVar, get_args

from ipyrlm.agent.model_calls import MeteredModel
from ipyrlm.agent.replays import Replays
from ipyrlm.agent.task import Run, Task, Workers
from ipyrlm.budget.deadline import Deadline
from ipyrlm.budget.meter import Meter
from ipyrlm.budget.waits import PATIENCE, Waits
from ipyrlm.core.call_tree import CallTree
from ipyrlm.core.chat import Model
from ipyrlm.core.errors import LimitReached, ModelError, RlmError
from ipyrlm.core.events import ROOT, Emit, Event, Notice, Progress, RunStarted, Waiting
from ipyrlm.core.folders import expanded
from ipyrlm.core.settings import Role, how_to_raise, limits_of
from ipyrlm.effects.hooks import Hooks
from ipyrlm.harness.model_choice import for_another_model, model_name, most_output, own_url
from ipyrlm.harness.recorded_embeddings import recorded
from ipyrlm.harness.state import State
from ipyrlm.prompt.masking import Masker
from ipyrlm.rpc.channel import cancel_and_wait
from ipyrlm.rpc.protocol import Person, PlayModel
from ipyrlm.store.journal import Journal
from ipyrlm.store.recording_file import RecordingFile
from ipyrlm.store.settings_layers import Resolved

T = TypeVar("T")


class LiveRun:
    def __init__(
        self, state: State, workers: Workers, show: Emit, person: Person | None = None
    ) -> None:
        self.root: Task | None = None
        self.clean_up: Callable[[], Awaitable[None]] | None = None
        """Awaited once the calls have ended, and before the answer is given."""
        self._state = state
        self._workers = workers
        self._show = show
        self._person = person
        self._tree = CallTree()
        self._waits = Waits(lambda text: show(Waiting(text=text)))
        self._journal: Journal | None = None
        self._recording: RecordingFile | None = None
        self._stopped: tuple[str, str] | None = None
        self._main: asyncio.Task[Any] | None = None
        self._calls: set[asyncio.Task[Any]] = set()

    async def carry_out(
        self, options: Mapping[str, str] | None, work: Callable[[Task], Awaitable[T]]
    ) -> T:
        """Open the run and do `work` as its root. `options` is None for the user's own call."""

        async def main() -> T:
            self.root = await self._open(options)
            with self.root.run.deadline:
                return await work(self.root)

        self._main = asyncio.create_task(main())
        try:
            result: T = await self._main
            return result
        except asyncio.CancelledError:
            raise self._why_stopped() from None
        finally:
            masker = self.root and self.root.run.masker
            if masker and masker.secrets:
                count = len(masker.secrets)
                self._emit(Notice(text=f"Masked before sending: {count:,} likely secret(s)."))
            if self._journal:
                self._journal.close()
                for trouble in filter(None, [self._journal.trouble, self._state.replies.trouble]):
                    self.say(f"{trouble} Free some space there, or set IPYRLM_HOME.")
            if self._recording and self._recording.trouble:
                self.say(self._recording.trouble)
            self._state.replies.trouble = None

    async def on_behalf(self, work: Callable[[Task], Awaitable[T]]) -> T:
        """Do a root cell's call, so that it is charged to this run and ends with it."""
        if self._stopped or self.root is None:
            raise self._why_stopped()
        call = asyncio.ensure_future(work(self.root))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        try:
            return await call
        except asyncio.CancelledError:
            raise self._why_stopped() from None

    async def wind_up(self) -> None:
        """Cancel calls that a cell left running in a thread, so that the usage is final."""
        self._stopped = self._stopped or ("final", "The run has ended.")
        await cancel_and_wait(list(self._calls))
        if self.clean_up:
            await self.clean_up()

    def stop(self, reason: str, why: str) -> None:
        if self._stopped is None and self._main is not None:
            self._stopped = reason, why
            if self.root:
                self.root.run.stopped = self._stopped
            for task in (self._main, *self._calls):
                task.cancel()

    def say(self, text: str) -> None:
        self._show(Notice(text=text))

    def progress(self, label: str, done: int, total: int) -> None:
        self._show(Progress(label=label, done=done, total=total))

    def _emit(self, event: Event) -> None:
        self._tree.apply(event)
        if self._journal:
            self._journal.append(event)
        self._show(event)

    async def _ask_person(self, turn: PlayModel) -> str | None:
        if self._person is None or self.root is None:
            return None
        with self.root.run.deadline.paused():
            return await self._person(turn)

    def _why_stopped(self) -> RlmError:
        reason, why = self._stopped or ("", "The call was cancelled.")
        return LimitReached(why, reason) if reason == "timeout" else RlmError(why)

    def _time_out(self, seconds: float, takes_options: bool) -> None:
        why = f"Reached the deadline of {seconds:g} s."
        if wait := self._waits.blame(seconds):
            why += (
                f" It had spent the last {wait.seconds:.0f} s waiting {wait.what}. Check that "
                "server first, and the deadline only if the server is merely slow."
            )
        self.stop("timeout", f"{why} {how_to_raise('timeout', takes_options=takes_options)}")

    async def _open(self, options: Mapping[str, str] | None) -> Task:
        state, takes_options = self._state, options is not None
        resolved = state.resolve(options or {})
        settings = resolved.settings
        if settings.recording:
            self._recording = RecordingFile(state.folder / expanded(settings.recording))
            if self._recording.is_new:  # Its name may be mistyped.
                self.say(f"There is no recording at {self._recording.path}, so one is started.")
        recording, embed = self._recording, state.embedder.embed
        names = {"root": model_name(settings)}
        for role in get_args(Role):
            if name := getattr(settings, f"{role}_model", None):
                names[role] = name
        await state.models.close_local_models_but(names.values())
        open_model = partial(self._open_model, resolved, asyncio.Semaphore(settings.concurrency))
        models = {role: await open_model(name) for role, name in names.items()}
        state.lifetime_limit = settings.lifetime_cost
        state.last_tree = self._tree
        self._journal = Journal(state.models.keys)
        late = partial(self._time_out, settings.timeout, takes_options)
        # The user's own call has no turns to repeat, so its replays take nothing from its limits.
        replays = Replays(
            recording or state.replies,
            settings.fresh,
            state.asked_in_this_cell,
            use_up_limits=takes_options,
        )
        run = Run(
            settings=settings,
            models=models,
            open_model=open_model,
            replays=replays,
            deadline=Deadline(settings.timeout, late),
            emit=self._emit,
            workers=self._workers,
            reporter=self,
            embed=recorded(embed, recording) if recording else embed,
            keys=state.models.keys,
            hooks=Hooks(settings, state.folder, state.models.keys, self.say),
            masker=Masker(settings.mask_patterns),
            denies_address=state.denies_address,
        )
        limits = limits_of(settings)
        self._emit(
            RunStarted(
                model=models["root"].info,
                limits=limits,
                folder=str(state.folder),
                recording=recording.path.name if recording else "",
            )
        )
        account = state.lifetime.for_run(settings, takes_options=takes_options)
        return Task(run, ROOT, account, settings.depth, models["root"])

    async def _open_model(
        self, resolved: Resolved, slots: asyncio.Semaphore, name: str
    ) -> MeteredModel:
        state, own = self._state, for_another_model(resolved, name)
        # IPYRLM_API_KEY is for the root model's server, and for no other provider.
        environment = dict(state.environment)
        if name.partition("/")[0] != model_name(resolved.settings).partition("/")[0]:
            environment.pop("IPYRLM_API_KEY", None)
        with self._loading(name):
            choice = await state.models.choose(
                own, environment, self, self._ask_person, self._recording
            )
        settings, info = own.settings, choice.info
        if info.scripted and own is not resolved:
            self.say(f"This run also uses {info.label}.")
        waits = None if info.human else self._waits
        load = None if choice.is_loaded else self._loader(name, choice.model)
        return MeteredModel(
            info=info,
            meter=Meter(choice.model, choice.price, slots, name, waits, load),
            max_output_tokens=most_output(settings, info),
            lanes=min(settings.concurrency, info.parallel or settings.concurrency),
            base_url=own_url(settings),
            problem=choice.problem,
        )

    def _loader(self, name: str, model: Model) -> Callable[[], Awaitable[None]]:
        """Loads the model at its first use. If that fails, the run's other calls fail at once."""
        turn, is_loaded, failure = asyncio.Lock(), False, None

        async def load() -> None:
            nonlocal is_loaded, failure
            async with turn:
                if not (is_loaded or failure):
                    text = f"What is not replayed from the recording goes to {name}, live."
                    self._state.models.say_once(text, self)
                    try:
                        with self._loading(name):
                            is_loaded = bool(await self._state.models.load(model, self))
                    except ModelError as error:
                        failure = error
            if failure:
                raise failure

        return load

    @contextmanager
    def _loading(self, name: str) -> Iterator[None]:
        # Loading a local model blocks this process, so the wait is announced at once.
        is_local = name.startswith("local/")
        # One that is loaded in mid-run may take longer to download than the deadline allows.
        untimed = self.root.run.deadline.paused() if is_local and self.root else nullcontext()
        with untimed, self._waits.waiting(f"for {name} to load", 0 if is_local else PATIENCE):
            yield
