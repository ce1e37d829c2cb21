"""A model server on 127.0.0.1 that speaks the OpenAI, Anthropic and Ollama wire formats.

    with Loopback(lambda call: f"You said {call.prompt}") as server:
        model = open_model("deepseek/deepseek-flash", base_url=server.url)

The function gets a `Call` and returns a str or a `Send`. It runs in the connection's own thread.
Run as a script, `loopback.py DELAY` prints its URL and answers "ok" until its stdin closes.
"""

import json
import select
import socket
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from socketserver import StreamRequestHandler, ThreadingTCPServer

WIRES = {"/chat/completions": "openai", "/messages": "anthropic", "/api/chat": "ollama"}


@dataclass(frozen=True)
class Usage:
    input: int = 0
    output: int = 0
    cached: int = 0

    @property
    def total(self):
        return self.input + self.output


@dataclass
class Send:
    text: str = "ok"
    """Cut, with the finish reason for length, at the request's output limit."""
    reasoning: str = ""
    usage: Usage | None = None
    """What is billed. By default a token is four characters."""
    report_usage: bool = True
    finish: str | None = None
    """In the wire format's own words."""
    delay: float = 0
    """Seconds before the reply. The request is billed even if the client hangs up meanwhile."""
    status: int = 200
    """Any other is sent with `body`, and is not billed."""
    body: object = None
    """JSON, or a str, to send in place of a stream."""
    headers: dict = field(default_factory=dict)
    keep_alives: int = 0
    error: object = None
    """Sent after the text, as an error event inside the 200."""
    cut: str | None = None
    """After the text: "drop" the connection, "end" the body with no terminator, or "hang"."""
    events: list | None = None
    """Exact events (JSON, or str) in place of the generated ones; bytes go out unframed."""
    piece: int = 1 << 20
    """Characters of text in each event."""


@dataclass
class Call:
    path: str
    headers: dict
    raw: bytes
    wire: str | None
    hung_up: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self):
        self.json = json.loads(self.raw or "{}")

    @property
    def messages(self):
        """(role, text) pairs, whatever the wire format."""
        system = [("system", _text(self.json["system"]))] if "system" in self.json else []
        return system + [(m["role"], _text(m["content"])) for m in self.json["messages"]]

    @property
    def prompt(self):
        return self.messages[-1][1]

    @property
    def news(self):
        """The prompt, without the figures of what is left that end an agent's."""
        return self.prompt.partition("\n\nLeft after this reply")[0]

    @property
    def max_tokens(self):
        limits = self.json | self.json.get("options", {})
        names = ("max_tokens", "max_completion_tokens", "num_predict")
        return next((limits[name] for name in names if name in limits), 1 << 30)


def _text(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def _tokens(chars):
    return -(-chars // 4)


class Loopback:
    """`calls` holds each chat request, `billed` their usage, and `peak` the most at once.

    `pages` maps any other path, such as /props, to its JSON or to a `Send`.
    """

    def __init__(self, respond=lambda call: "ok", pages=None):
        self.respond = respond
        self.pages = pages or {}
        self.calls = []
        self.billed = Usage()
        self.connections = self.active = self.peak = 0
        self.lock = threading.Lock()
        self.sockets = set()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.loopback = self
        self.url = f"http://127.0.0.1:{self._server.server_address[1]}"

    @property
    def bodies(self):
        return [call.raw for call in self.calls]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self.sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def bill(self, usage):
        with self.lock:
            old = self.billed
            self.billed = Usage(
                old.input + usage.input, old.output + usage.output, old.cached + usage.cached
            )


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024


class _Handler(StreamRequestHandler):
    """HTTP/1.1 by hand: http.server's header parsing would be the slowest part of a benchmark."""

    disable_nagle_algorithm = True

    def handle(self):
        self.loopback = owner = self.server.loopback
        with owner.lock:
            owner.connections += 1
            owner.sockets.add(self.connection)
        with suppress(ConnectionError):
            while call := self.receive():
                self.answer(call)
        owner.sockets.discard(self.connection)

    def receive(self):
        if not (line := self.rfile.readline()):
            return None
        path, headers = line.split()[1].decode(), {}
        while header := self.rfile.readline().strip():
            name, _, value = header.decode().partition(":")
            headers[name.lower()] = value.strip()
        size = int(headers.get("content-length", 0))
        if len(raw := self.rfile.read(size)) < size:
            return None
        wire = next((wire for end, wire in WIRES.items() if path.endswith(end)), None)
        return Call(path, headers, raw, wire)

    def answer(self, call):
        owner = self.loopback
        if not call.wire:
            page = owner.pages.get(call.path, Send(status=404, body="404 page not found"))
            self.wfile.write(_whole(page if isinstance(page, Send) else Send(body=page)))
            return
        with owner.lock:
            owner.calls.append(call)
            owner.active += 1
            owner.peak = max(owner.peak, owner.active)
        try:
            send = owner.respond(call)
            send = Send(send) if isinstance(send, str) else send
            streams = send.status == 200 and send.body is None
            response = self.generate(call, send) if streams else _whole(send)
            self.wait(call, send.delay)
        finally:
            with owner.lock:
                owner.active -= 1
        self.wfile.write(response)
        if send.cut == "hang":
            self.wait(call, 600)
        if send.cut == "drop":
            raise ConnectionAbortedError

    def wait(self, call, seconds):
        if seconds and select.select([self.connection], [], [], seconds)[0]:
            call.hung_up.set()
            raise ConnectionAbortedError

    def generate(self, call, send):
        text = send.text[: call.max_tokens * 4]
        size = sum(len(content) for _, content in call.messages)
        usage = send.usage or Usage(_tokens(size), _tokens(len(text)))
        self.loopback.bill(usage)
        pieces = [text[start : start + send.piece] for start in range(0, len(text), send.piece)]
        reported = usage if send.report_usage else None
        if call.wire == "openai" and not call.json.get("stream"):
            return _whole(Send(body=_openai_whole(text, usage)))
        opening, closing = FORMATS[call.wire](send, pieces, reported, text != send.text)
        if send.error is not None:
            closing = [{"type": "error", "error": send.error}]
        events = opening + ([] if send.cut else closing) if send.events is None else send.events
        idle = b"\n" if call.wire == "ollama" else b": keep-alive\n\n"
        frames = [idle] * send.keep_alives + [_frame(call.wire, event) for event in events]
        kind = "application/x-ndjson" if call.wire == "ollama" else "text/event-stream"
        head = _head(send, {"content-type": kind, "transfer-encoding": "chunked"})
        chunks = b"".join(b"%x\r\n%s\r\n" % (len(frame), frame) for frame in frames)
        return head + chunks + (b"" if send.cut in ("drop", "hang") else b"0\r\n\r\n")


def _head(send, headers):
    lines = "".join(f"{name}: {value}\r\n" for name, value in (headers | send.headers).items())
    return f"HTTP/1.1 {send.status} Status\r\n{lines}\r\n".encode()


def _whole(send):
    body = {"error": {"message": f"Error {send.status}"}} if send.body is None else send.body
    kind = "text/plain" if isinstance(body, str) else "application/json"
    content = (body if isinstance(body, str) else json.dumps(body)).encode()
    return _head(send, {"content-type": kind, "content-length": len(content)}) + content


def _frame(wire, event):
    if isinstance(event, bytes):
        return event
    data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
    if wire == "ollama":
        return f"{data}\n".encode()
    name = f"event: {event['type']}\n" if wire == "anthropic" and isinstance(event, dict) else ""
    return f"{name}data: {data}\n\n".encode()


def _openai_usage(usage):
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.total,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
    }


def _openai_whole(text, usage):
    """For peers that do not stream."""
    choice = {"index": 0, "message": {"role": "assistant", "content": text}}
    return {
        "id": "loopback",
        "object": "chat.completion",
        "created": 0,
        "model": "loopback",
        "choices": [choice | {"finish_reason": "stop"}],
        "usage": _openai_usage(usage),
    }


def _openai(send, pieces, usage, truncated):
    def chunk(delta, finish=None):
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    opening = [chunk({"role": "assistant", "content": None, "reasoning_content": send.reasoning})]
    opening += [chunk({"content": piece}) for piece in pieces]
    closing = [chunk({}, send.finish or ("length" if truncated else "stop"))]
    if usage:
        closing.append({"choices": [], "usage": _openai_usage(usage)})
    return opening, [*closing, "[DONE]"]


def _anthropic(send, pieces, usage, truncated):
    def delta(**fields):
        return {"type": "content_block_delta", "index": 0, "delta": fields}

    start = {"type": "message_start", "message": {"role": "assistant", "content": []}}
    reason = send.finish or ("max_tokens" if truncated else "end_turn")
    end = {"type": "message_delta", "delta": {"stop_reason": reason}}
    if usage:
        start["message"]["usage"] = {
            "input_tokens": usage.input - usage.cached,
            "cache_read_input_tokens": usage.cached,
            "output_tokens": 1,
        }
        end["usage"] = {"output_tokens": usage.output}
    block = {"type": "content_block_start", "index": 0, "content_block": {"type": "text"}}
    opening = [start, block, {"type": "ping"}]
    opening += [delta(type="thinking_delta", thinking=send.reasoning)] * bool(send.reasoning)
    opening += [delta(type="text_delta", text=piece) for piece in pieces]
    return opening, [{"type": "content_block_stop", "index": 0}, end, {"type": "message_stop"}]


def _ollama(send, pieces, usage, truncated):
    opening = [{"message": {"content": "", "thinking": send.reasoning}, "done": False}]
    opening += [{"message": {"content": piece}, "done": False} for piece in pieces]
    end = {"done": True, "done_reason": send.finish or ("length" if truncated else "stop")}
    if usage:
        end |= {"prompt_eval_count": usage.input, "eval_count": usage.output}
        end |= {"prompt_eval_cached_count": usage.cached}
    return opening, [end]


FORMATS = {"openai": _openai, "anthropic": _anthropic, "ollama": _ollama}

if __name__ == "__main__":
    with Loopback(lambda call: Send(delay=float(sys.argv[1]))) as server:
        print(server.url, flush=True)
        sys.stdin.read()
