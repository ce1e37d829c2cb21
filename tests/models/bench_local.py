"""Speed of local models: python tests/models/bench_local.py local/NAME ...

Rates are given by the clock and by CPU time; the second holds up better on a busy machine.
"""

import asyncio
import secrets
import sys
import time

from ipyrlm.core.chat import Message, Request
from ipyrlm.core.progress import Silent
from ipyrlm.models import open_model


def now():
    return time.perf_counter(), time.process_time()


def rate(tokens, start, end):
    return f"{tokens / (end[0] - start[0]):.1f}/s ({tokens / (end[1] - start[1]):.1f}/CPU s)"


async def timed(name, request):
    model = open_model(name)
    await model.prepare(Silent())
    stamps = [now()]
    reply = await model.complete(request, lambda _: stamps.append(now()))
    await model.close()
    return reply.tokens, stamps


async def measure(name):
    notes = " ".join(f"Server {number} stands in rack {number * 7}." for number in range(30))
    system = Message("system", f"{secrets.token_hex(4)} {notes}")
    messages = (system, Message("user", "Write a long story about Paris."))
    request = Request(messages=messages, max_output_tokens=32, temperature=0)
    tokens, (start, first, *_, last) = await timed(name, request)
    _, (restart, again, *_) = await timed(name, request)
    print(
        f"{name}: prompt {rate(tokens.input, start, first)}, "
        f"output {rate(tokens.output - 1, first, last)}; first token after {tokens.input} tokens "
        f"{first[0] - start[0]:.2f} s, in a new engine {again[0] - restart[0]:.2f} s"
    )


if __name__ == "__main__":
    for name in sys.argv[1:]:
        asyncio.run(measure(name))
