import asyncio
import re
from dataclasses import dataclass, field

import pytest

from in_process import ExecRepl, ExecWorkers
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
from ipyrlm.core.events import ROOT, StepFinished, StepStarted
from ipyrlm.core.settings import Settings
from ipyrlm.core.source import Source
from ipyrlm.prompt.masking import Masker
from ipyrlm.prompt.transcript import Transcript
from ipyrlm.repl.contexts import card_of
from ipyrlm.repl.functions import rlm_open, services
from ipyrlm.repl.namespace import describe_namespace

LOG = """\
2026-03-01 10:00:00,000 INFO pump: valve opened by user=ana at 10.0.0.1
2026-03-01 10:00:01,000 ERROR tank: pressure lost in line 4
2026-03-01 10:00:02,000 WARN pump: valve is slow
2026-03-01 10:01:03,000 ERROR tank: pressure lost in line 7
2026-03-01 10:01:04,000 ERROR pump: seal isn't tight, 100% "wet" C:\\tmp
2026-03-01 10:01:05,000 INFO tank: valve opened by user=bo at 10.0.0.12
2026-03-01 11:00:06,000 INFO tank: valve opened by user=bo at 10.0.0.12
"""
_GBNF_PART = re.compile(r'"([^"]*)"|([a-z][a-z0-9-]*)|(\{\d,\d\}|[()|?])| ')


def as_pattern(grammar):
    """Our grammars have no recursion, so each is a regular expression."""
    rules = dict(line.split(" ::= ") for line in grammar.split("\n"))

    def part(match):
        if match[1] is not None:
            text = re.sub(r"\\U(\w{8})", lambda code: chr(int(code[1], 16)), match[1])
            return f"(?:{re.escape(text)})"
        return expand(match[2]) if match[2] else match[3] or ""

    def expand(name):
        assert not _GBNF_PART.sub("", rules[name]), rules[name]
        return f"(?:{_GBNF_PART.sub(part, rules[name])})"

    for name in rules:
        expand(name)
    return re.compile(expand("root"))


@dataclass
class Asked:
    """A scripted small model, and all that came of putting one question to it."""

    replies: tuple
    obedient: bool
    history: Transcript
    requests: list = field(default_factory=list)
    events: list = field(default_factory=list)
    final: object = None

    async def complete(self, request, on_text):
        reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append(request)
        assert not (self.obedient and request.grammar) or self.allows(reply), request.grammar
        return Reply(text=reply, tokens=Tokens(input=10, output=10))

    def allows(self, reply, turn=-1):
        return bool(as_pattern(self.requests[turn].grammar).fullmatch(reply))

    @property
    def cells(self):
        return [event.code for event in self.events if isinstance(event, StepStarted)]

    @property
    def notes(self):
        return " ".join(n for e in self.events if isinstance(e, StepFinished) for n in e.notes)

    @property
    def outcome(self):
        return self.final.status, self.final.text


@pytest.fixture
def log(tmp_path):
    (tmp_path / "plant.log").write_text(LOG)
    return rlm_open(str(tmp_path / "plant.log"))


@pytest.fixture
def ask(log):
    """Unless `obedient` is off, each reply must be one that the request's grammar allows.

    Nobody is there to approve a cell, so one that is off the allow-list does not run.
    """

    def put(text, *replies, data=None, cards=None, schema=None, obedient=True, after=None, off=()):
        data = {"log": log} if data is None else data
        asked = Asked(replies, obedient, after.history if after else Transcript())
        info = ModelInfo(name="scripted/small", window=8192, small=True, scripted=True)
        settings = Settings(off=off)
        question = Question(
            text=text,
            cards=cards or {name: card_of(value, services()) for name, value in data.items()},
            variables=describe_namespace(data),
            schema=schema,
        )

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
            )
            task = Task(run, ROOT, Account.for_lifetime().for_run(settings), 0, metered)
            sources = (value for value in data.values() if isinstance(value, Source))
            task.corpus = Corpus(tuple(filter(None, (source._anchor_() for source in sources))))
            task.history = asked.history
            repl = ExecRepl(task, False)
            repl.namespace |= data
            repl.namespace["__builtins__"]["rlm_open"] = rlm_open
            return await solve(task, repl, question, User())

        asked.final = asyncio.run(main())
        return asked

    return put
