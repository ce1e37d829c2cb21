"""Drive a real kernel as a front end does, against a model on the loopback server."""

import json
import os
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty

import psutil
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager

from ipyrlm.headless.kernel_client import kernel_spec
from ipyrlm.jupyter.render import bundles

MODEL = "deepseek/deepseek-flash"
END_OF_INPUT = "\x04"
"""For a prompt that a test did not expect, which would otherwise block the tests after it."""
LOG = """\
2026-03-01 10:00:00,000 INFO api: started
2026-03-01 10:00:01,000 ERROR db: connection lost
2026-03-01 10:00:02,000 WARN api: slow request
2026-03-01 10:00:03,000 ERROR db: connection lost
2026-03-01 10:00:04,000 ERROR api: request failed
2026-03-01 10:00:05,000 INFO db: reconnected
"""


def cell(code, reason="A step."):
    return f"{reason}\n```repl\n{code}\n```"


def in_turn(*replies):
    """A model that gives each agent these replies in order, starting over for each question."""

    def respond(call):
        if call.messages[0][0] != "system":
            return f"echo {call.prompt}"
        asked = max(i for i, (_, text) in enumerate(call.messages) if "Question: " in text)
        return replies[min((len(call.messages) - 1 - asked) // 2, len(replies) - 1)]

    return respond


def held_at(turn, *replies):
    """A model that waits before one of its replies, and the event that lets it go on."""
    go, script = threading.Event(), in_turn(*replies)

    def respond(call):
        reply = script(call)
        assert reply is not replies[turn - 1] or go.wait(100)
        return reply

    return respond, go


def by_question(**scripts):
    """`in_turn` for several agents, each told apart by the first word of its question."""

    def respond(call):
        if call.messages[0][0] != "system":
            return f"echo {call.prompt}"
        text = next(text for _, text in reversed(call.messages) if "Question: " in text)
        return in_turn(*scripts[text.rpartition("Question: ")[2].split()[0]])(call)

    return respond


@dataclass
class Ran:
    reply: dict = field(default_factory=dict)
    messages: list = field(default_factory=list)
    prompts: list = field(default_factory=list)

    def bundles(self, mime):
        found = (message["content"].get("data", {}) for message in self.messages)
        return [data[mime] for data in found if mime in data]

    @property
    def steps(self):
        return list({step["step"]: step for step in self.bundles(bundles.STEP)}.values())

    @property
    def answer(self):
        assert self.bundles(bundles.ANSWER), self.reply
        return self.bundles(bundles.ANSWER)[-1]["answer"]

    @property
    def notices(self):
        return [notice["text"] for notice in self.bundles(bundles.NOTICE)]

    @property
    def stdout(self):
        return "".join(m["content"]["text"] for m in self.messages if m["msg_type"] == "stream")

    @property
    def error(self):
        return self.reply.get("evalue")

    @property
    def everything(self):
        return json.dumps([message["content"] for message in self.messages], default=str)


class Driver:
    def __init__(self, manager, client):
        self.manager, self.client = manager, client
        self.process = psutil.Process(manager.provisioner.pid)
        self.naming = lambda cell_id: {"cellId": cell_id}
        """The metadata by which the front end names a request's cell."""

    def start(self, code, *, cell_id=None, stdin=False):
        content = {"code": code, "silent": False, "allow_stdin": stdin, "stop_on_error": False}
        metadata = self.naming(cell_id) if cell_id else {}
        message = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(message)
        return message["header"]["msg_id"]

    def finish(self, request, typed=(), seconds=90):
        ran, typed, give_up = Ran(), list(typed), time.monotonic() + seconds
        while time.monotonic() < give_up:
            with suppress(Empty):  # Not `msg_ready`, which is a coroutine in jupyter_client 7.
                ran.prompts.append(self.client.get_stdin_msg(timeout=0)["content"])
                self.client.input(typed.pop(0) if typed else END_OF_INPUT)
            try:
                message = self.client.get_iopub_msg(timeout=0.02)
            except Empty:
                continue
            if message["parent_header"].get("msg_id") != request:
                continue
            if message["content"].get("execution_state") == "idle":
                while (reply := self.client.get_shell_msg(timeout=10))["parent_header"][
                    "msg_id"
                ] != request:
                    pass
                ran.reply = reply["content"]
                return ran
            ran.messages.append(message)
        raise TimeoutError(ran.everything)

    def run(self, code, *, cell_id=None, typed=()):
        return self.finish(self.start(code, cell_id=cell_id, stdin=bool(typed)), typed)

    def ok(self, code, **options):
        ran = self.run(code, **options)
        assert ran.reply["status"] == "ok", ran.reply
        return ran

    def value(self, expression):
        printed = self.ok(f"print(__import__('json').dumps({expression}))").stdout
        return json.loads(printed)

    def descendants(self):
        return self.process.children(recursive=True)


@contextmanager
def kernel(folder, name="rlm", *, spec=None, **environment):
    class Specs(KernelSpecManager):
        def get_kernel_spec(self, kernel_name):
            if spec is not None:
                return KernelSpec(**spec)
            if kernel_name == "python3":
                return super().get_kernel_spec(kernel_name)
            return KernelSpec(**kernel_spec(kernel_name))

    Path(folder, "app.log").write_text(LOG)
    home = {"IPYRLM_HOME": f"{folder}-home", "IPYTHONDIR": f"{folder}-ipython"}
    manager = KernelManager(kernel_name=name, kernel_spec_manager=Specs())
    manager.transport_encryption = "auto"
    manager.start_kernel(cwd=str(folder), env=os.environ | home | environment)
    client = manager.client()
    try:
        client.start_channels(hb=False)
        client.wait_for_ready(timeout=60)
        yield Driver(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def pointed_at(server):
    return {"IPYRLM_MODEL": MODEL, "IPYRLM_BASE_URL": server.url}


def wait_until(condition, seconds=30):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "the condition never came true"
        time.sleep(0.01)


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]


def contents(folder):
    """All that a folder holds, to the byte."""

    def entry(path):
        held = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        return path.lstat().st_mode, held

    return {path.relative_to(folder): entry(path) for path in folder.rglob("*")}
