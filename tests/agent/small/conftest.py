import asyncio
import re
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest

from choosing_model import choosing
from in_process import ExecRepl, ExecWorkers, over_the_pipe, word_vectors
from ipyrlm.agent.assemble import solve
from ipyrlm.agent.evidence.checker import Corpus
from ipyrlm.agent.interfaces import User
from ipyrlm.agent.model_calls import MeteredModel
from ipyrlm.agent.replays import Replays
from ipyrlm.agent.task import Run, Task
from ipyrlm.budget.deadline import Deadline
from ipyrlm.budget.ledger import Account
from ipyrlm.budget.meter import Meter
from ipyrlm.budget.prices import find_price
from ipyrlm.core.cells import Question
from ipyrlm.core.chat import ModelInfo, Reply, Tokens
from ipyrlm.core.events import ROOT, StepStarted, TaskStarted
from ipyrlm.core.progress import Silent
from ipyrlm.core.settings import Settings
from ipyrlm.core.source import Services
from ipyrlm.harness.cell_calls import serve_cell
from ipyrlm.prompt.masking import Masker
from ipyrlm.prompt.transcript import Transcript
from ipyrlm.repl import functions
from ipyrlm.repl.contexts import Parts, card_of, given
from ipyrlm.repl.namespace import describe_namespace
from ipyrlm.rpc.protocol import Body
from ipyrlm.sources import as_source

LOG = """\
2026-03-01 10:00:00,000 INFO pump: valve opened by user=ana at 10.0.0.1
2026-03-01 10:00:01,000 INFO pump: moved 30 litres in 1500 ms
2026-03-01 10:00:02,000 WARN pump: filter is clogged
2026-03-01 10:01:03,000 ERROR tank: pressure lost in pipe 4
    at gauge.read(gauge.c:12)
2026-03-01 10:01:04,000 ERROR pump: seal isn't tight, 100% "wet" C:\\tmp
2026-03-01 10:01:05,000 INFO tank: valve opened by user=bo at 10.0.0.12
2026-03-01 10:02:00,000 INFO pump: moved 50 litres in 2500 ms
2026-03-01 10:03:03,000 ERROR tank: pressure lost in pipe 7
2026-03-01 10:04:00,000 INFO tank: valve closed by user=bo
2026-03-01 11:00:06,000 INFO tank: valve opened by user=bo at 10.0.0.12
2026-03-01 11:00:07,000 INFO pump: moved 100 litres in 800 ms
"""
_GBNF_PART = re.compile(
    r'"((?:[^"\\]|\\.)*)"|([a-z][a-z-]*)|(\[(?:[^\]\\]|\\.)+\]|\{\d+,\d+\}|[()|?])| '
)


def as_pattern(grammar):
    """Our grammars have no recursion, so each is a regular expression."""
    rules = dict(line.split(" ::= ") for line in grammar.split("\n"))

    def part(match):
        if match[1] is not None:
            text = re.sub(r"\\(.)", r"\1", match[1])
            return f"(?:{re.escape(text)})"
        return expand(match[2]) if match[2] else match[3] or ""

    def expand(name):
        assert not _GBNF_PART.sub("", rules[name]), rules[name]
        return f"(?:{_GBNF_PART.sub(part, rules[name])})"

    return re.compile(expand("root"))


@dataclass
class Asked:
    """A scripted small model, and all that came of putting one question to it."""

    plans: tuple
    in_sub_calls: object
    obedient: bool
    history: Transcript
    requests: list = field(default_factory=list)
    """Those for a plan."""
    events: list = field(default_factory=list)
    final: object = None

    async def complete(self, request, on_text):
        if any(word in request.messages[0].content for word in ("into one call", "is no data")):
            reply = self.plans[min(len(self.requests), len(self.plans) - 1)]
            self.requests.append(request)
            assert not (self.obedient and request.grammar) or self.allows(reply), request.grammar
        elif "three ways" in request.messages[0].content:
            reply = "none; at; all"
        else:
            reply = self.in_sub_calls(SimpleNamespace(prompt=request.messages[-1].content))
        return Reply(text=reply, tokens=Tokens(input=10, output=10))

    def allows(self, reply, turn=-1):
        return bool(as_pattern(self.requests[turn].grammar).fullmatch(reply))

    @property
    def cells(self):
        return [event.code for event in self.events if isinstance(event, StepStarted)]

    @property
    def sub_calls(self):
        return [event.question for event in self.events if isinstance(event, TaskStarted)]

    @property
    def outcome(self):
        return self.final.status, self.final.value

    @property
    def cited(self):
        """The first claim's lines."""
        evidence = self.final.claims[0].evidence
        assert all(each.reference_ok for each in evidence), evidence
        return [n for each in evidence for n in range(each.start_line, each.end_line + 1)]


class ThreadRepl(ExecRepl):
    """Its cells run beside the event loop, which can then serve their verbs."""

    async def run(self, code, step):
        return await asyncio.to_thread(asyncio.run, super().run(code, step))


@pytest.fixture
def running(monkeypatch):
    """The task and the loop that serve the verbs of every source that is opened."""
    now = SimpleNamespace(task=None, loop=None)

    def serve(request, returns):
        served = serve_cell(now.task, over_the_pipe(request, Body), None)
        return over_the_pipe(asyncio.run_coroutine_threadsafe(served, now.loop).result(), returns)

    monkeypatch.setattr(functions, "services", lambda: Services(serve, Silent()))
    return now


@pytest.fixture
def log_of(tmp_path, running):
    def opened(text, name="plant.log"):
        (tmp_path / name).write_text(text)
        return functions.rlm_open(str(tmp_path / name))

    return opened


@pytest.fixture
def log(log_of):
    return log_of(LOG)


@pytest.fixture
def ask(log, running, monkeypatch):
    """Unless `obedient` is off, each plan must be one that the request's grammar allows.

    In sub-calls the model picks the first line that has `picks`, and the value that `points` finds.
    Nobody is there to approve a cell, so one that is off the allow-list does not run.
    """

    def put(text, *plans, data=None, picks="$^", points="($^)", labels=None, **options):
        data = {"log": log} if data is None else data
        in_sub_calls = labels or choosing(lambda line: re.search(picks, line), points)
        history = options["after"].history if "after" in options else Transcript()
        asked = Asked(plans, in_sub_calls, options.get("obedient", True), history)
        info = ModelInfo(
            name="scripted/x", window=8192, profile="small", scripted=True, grammars=True
        )
        settings, services = Settings(off=options.get("off", ())), functions.services()
        question = Question(
            text=text,
            cards={name: card_of(value, services) for name, value in data.items()},
            variables=describe_namespace(data | options.get("variables", {})),
            schema=options.get("schema"),
        )
        monkeypatch.setattr(given, "parts", Parts(data))

        async def main():
            meter = Meter(asked, find_price(info, settings), asyncio.Semaphore(1))
            metered = MeteredModel(info=info, meter=meter, max_output_tokens=1_024, lanes=1)
            run = Run(
                settings=settings,
                models={"root": metered},
                open_model=None,
                masker=Masker([]),
                replays=Replays(None, fresh=True),
                deadline=Deadline(settings.timeout, lambda: None),
                emit=asked.events.append,
                workers=ExecWorkers(False),
                embed=word_vectors,
            )
            task = Task(run, ROOT, Account.for_lifetime().for_run(settings), 0, metered)
            sources = filter(None, (as_source(value, services) for value in data.values()))
            task.corpus = Corpus(tuple(filter(None, (source._anchor_() for source in sources))))
            task.history = asked.history
            running.task, running.loop = task, asyncio.get_running_loop()
            repl = ThreadRepl(task, False)
            repl.namespace |= data
            lent = {"rlm_open": functions.rlm_open, "claim": functions.claim}
            repl.namespace["__builtins__"] |= lent
            return await solve(task, repl, question, User())

        asked.final = asyncio.run(main())
        return asked

    return put
