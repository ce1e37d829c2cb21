"""The functions that cells call. They ask the harness; none of them talks to a provider."""

import builtins
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from msgspec.structs import replace

from ipyrlm.core.answer import Answer, Failure, Status
from ipyrlm.core.cells import FUNCTIONS, READ_CHARS, Final, UserQuestion
from ipyrlm.core.errors import LimitReached, ModelError, RlmError, UsageError
from ipyrlm.core.source import Card, Definitions, Services, Source, Uses
from ipyrlm.core.text import one_line, quoted
from ipyrlm.repl.assignments import assignments
from ipyrlm.repl.cell_runner import Cell
from ipyrlm.repl.citing import assertions
from ipyrlm.repl.citing import cite as cite
from ipyrlm.repl.citing import claim as claim
from ipyrlm.repl.contexts import Packer, Parts, given, text_of
from ipyrlm.repl.handles import handles
from ipyrlm.repl.json_values import MAX_VALUE_CHARS, in_words, plain
from ipyrlm.repl.namespace import is_frame
from ipyrlm.rpc.link import link
from ipyrlm.rpc.protocol import (
    AskSpawnInfo,
    Child,
    FindUses,
    OpenAddress,
    Query,
    ReadSession,
    Spawn,
    SpawnInfo,
)
from ipyrlm.sources import addresses_in, as_source, open_source
from ipyrlm.sources.read_versions import note_opened

on_open: list[Callable[[Source], None]] = []
"""Listeners, which are called with each source that `rlm_open` opens."""


def provide(parts: Mapping[str, Any]) -> None:
    """Make the functions, the context and `pl` builtins, so that a user's own names always win."""
    given.parts, given.cited = Parts(parts), []
    assignments.clear()
    first = next(iter(parts.values()), None)
    vars(builtins).update({name: globals()[name] for name in FUNCTIONS})
    vars(builtins).update(context=first, ctx=first, contexts=dict(parts))
    vars(builtins).setdefault("pl", _imported_on_first_use("polars"))


def _imported_on_first_use(name: str) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(
        __getattr__=lambda attribute: getattr(import_module(name), attribute),
        __dir__=lambda: dir(import_module(name)),
    )
    return module


def services() -> Services:
    return Services(link.call, link.reporter, _find_uses)


def rlm_open(
    location: Any,
    *,
    kind: str | None = None,
    rev: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    tz: str | None = None,
    year: int | None = None,
    dayfirst: bool | None = None,
) -> Any:
    """Open data as a log, a repository, a text or a table.

    `location` is a path, a glob, a list of those, a folder, a URL or a DataFrame. A zip or a tar
    counts as a folder, as in "logs.zip/var/*.log". It may also be a `session://active/NAME` from
    `rlm_session_objects`. The other arguments override what would be inferred:

    - `kind`: "log", "repo", "text", "table", or the name of a plug-in's kind.
    - `rev`: a Git revision, which pins a repository to that commit.
    - `format`: a log format's name, or a regular expression with named groups.
    - `encoding`: the files' text encoding.
    - `tz`: the time zone of a log's times, such as "Europe/Paris" or "+02:00".
    - `year`: the year of a log's first record, if its times have none.
    - `dayfirst`: whether 03/04/2024 in a log is 3 April, if its other dates do not tell.
    """
    source = None if isinstance(location, str) else as_source(location, services())
    if source is not None:
        return source
    if isinstance(location, str) and location.startswith("session://"):
        return open_source(_saved_copy(location), services(), kind=kind or "log", format=format)
    if Cell.current:
        for address in addresses_in(location):
            link.call(OpenAddress(address=address), None)
    source = open_source(
        location,
        services(),
        kind=kind,
        rev=rev,
        format=format,
        encoding=encoding,
        tz=tz,
        year=year,
        dayfirst=dayfirst,
    )
    given.opened[id(source)] = source
    note_opened(location)
    for listener in on_open:
        listener(source)
    return source


def llm_query(prompt: str, context: Any = None, *, schema: Any = None) -> Any:
    """Make one plain model call, and return the reply as text.

    The model sees only `prompt` and `context`, and cannot run code. `context` may be a string, a
    view, a frame or other data. Together they may have 200,000 characters, or fewer if the
    model's window is small.

    With a `schema` (a pydantic model or a JSON Schema), this returns a value that fits it. A reply
    that does not fit goes back to the model once. If the call fails, this raises `RlmError`.
    """
    prompt = _words(prompt, "prompt")
    if context is not None:
        # The data goes first, so that further questions about it are served from cache.
        prompt = f"{quoted(text_of(context, services()), 'context')}\n\n{prompt}"
    return _or_raise(llm_query_batched([prompt], schema=schema)[0])


def llm_query_batched(prompts: Iterable[str], *, schema: Any = None) -> list[Any]:
    """Make many plain model calls at once, and return their results in order.

    Each result is what `llm_query` would return, or a falsy `Failure` if that call failed. A batch
    that cannot fit in the limits raises `RlmError` before anything is spent.
    """
    if isinstance(prompts, str):
        raise UsageError("llm_query_batched takes a list of prompts. For one, use llm_query.")
    query = Query(prompts=[_words(p, "prompt") for p in prompts], schema=_json_schema(schema))
    results = _call_batch(query, Any) if query.prompts else []
    return [item if isinstance(item, Failure) else _typed(item, schema) for item in results]


def sub_RLM(
    question: str,
    context: Any = None,
    *,
    schema: Any = None,
    fork_context: bool = False,
    agent: str | None = None,
    expect: str = "",
    stop_when: str = "",
) -> Answer:
    """Have a child agent answer `question`, and return its `Answer`.

    The child writes and runs its own cells, in a confined process that holds only `context`. If
    `depth` allows no more children, this makes one plain call instead. A child that crashes or
    loops gives a `blocked` answer, which is falsy. An answer over 8,000 characters is cut, and is
    `partial`.

    - `context`: a source, a view, a string, a frame, plain data, or a list or dict of those.
    - `schema`: a pydantic model or a JSON Schema that the answer's `value` must fit.
    - `fork_context`: let the child see the conversation so far. With no `context`, it also gets
      this question's data.
    - `agent`: a kind of child, such as "explorer" or "reviewer".
    - `expect`, `stop_when`: tell the child what it should learn, and when to stop.
    """
    if context is None and fork_context:
        context = given.parts
    order = Spawn(children=[], fork=fork_context, agent=agent, expect=expect, stop_when=stop_when)
    answer: Answer = _or_raise(_spawn(order, [question], [context], schema)[0])
    return answer


rlm_query = sub_RLM


def sub_RLM_batched(
    questions: str | Iterable[str],
    contexts: Any,
    *,
    schema: Any = None,
    agent: str | None = None,
    expect: str = "",
    stop_when: str = "",
) -> list[Answer | Failure]:
    """Run many child agents at once, and return their answers in order.

    Each child gets one of the `questions` and the matching item of `contexts`. You can also give
    one question for many contexts, or one context for many questions. The other arguments are
    those of `sub_RLM`.

    A child that failed gives a falsy result: a `Failure`, or an `Answer` that is `blocked`. A batch
    that cannot fit in the limits raises `RlmError` before anything is spent.
    """
    single = contexts is None or isinstance(contexts, str | dict | Source) or is_frame(contexts)
    asked = [questions] if isinstance(questions, str) else list(questions)
    data = [contexts] * len(asked) if single else list(contexts)
    if isinstance(questions, str):
        asked *= len(data)
    if len(asked) != len(data):
        raise UsageError(f"{len(asked)} questions and {len(data)} contexts do not pair up.")
    order = Spawn(children=[], agent=agent, expect=expect, stop_when=stop_when)
    return _spawn(order, asked, data, schema) if asked else []


def handle_read(handle: Any, start: int = 0, length: int = READ_CHARS) -> str:
    """Return `length` characters of a long output, from `start`.

    When a model's cell prints over 1,000 characters, the output is kept under a name: a handle, of
    type `var_handle`. The model sees only as much as the `output_chars` setting allows, though it
    always sees an exception. It reads the rest with this function.

    `handle` is such a handle or its name. A negative `start` counts from the end.
    """
    text = handles.find(handle).text
    if start >= len(text):
        raise UsageError(f"That output ends at {len(text):,} characters.")
    if Cell.current:
        Cell.current.reads_deliberately = True
    return _Excerpt(text[start:][: max(length, 0)])


def FINAL(
    value: Any,
    *,
    claims: Any = (),
    status: Status = "complete",
    unresolved: Iterable[str] = (),
    settled: Mapping[str, Any] | None = None,
) -> None:
    """Give `value` as the answer, which ends the run after this cell. Outside a run, print it.

    `value` may be text, a number, a list, a dict, a view or a frame, and becomes JSON data. Only
    a cell's first call counts, and only if the cell then ends without an error.

    - `claims`: up to 50 results of `claim(…)`, or children's answers. If you give none, and `value`
      is a view, a frame or a computed number, it becomes the claim. A count cites the lines it
      counted.
    - `status`: "complete", "partial" if something is left open, or "blocked" if there is no result.
    - `unresolved`: the questions that are still open.
    - `settled`: claims that resolve what sub-calls left open, so that the answer can be complete.
      Each key is a child's id, one of its open questions, or a step such as "step 2".
    """
    if status not in ("complete", "partial", "blocked"):
        raise UsageError(f"status is complete, partial or blocked, not {status!r}.")
    open_questions = [unresolved] if isinstance(unresolved, str) else list(map(str, unresolved))
    data = plain(value)
    text = in_words(data)
    made, settling = assertions(claims, settled or {}, value, text, sys._getframe(1))
    final = Final(
        value=data,
        text=text,
        status=status,
        unresolved=tuple(open_questions),
        assertions=made,
        settled=settling,
    )
    if final.size > MAX_VALUE_CHARS:
        raise UsageError(f"An answer may have {MAX_VALUE_CHARS:,} characters. Summarise it.")
    if Cell.current is None:
        print(final.text)
    elif Cell.current.final is None:
        Cell.current.final = final


def ask_user(question: str, options: Iterable[str] = ()) -> None:
    """Ask the user a question when this cell ends, with up to nine `options` to choose from.

    The model gets the reply in its next message. Outside a run, this does nothing.
    """
    choices = (options,) if isinstance(options, str) else tuple(map(str, options))
    if Cell.current:
        Cell.current.ask = UserQuestion(_words(question, "question"), choices)


def task_list(tasks: Mapping[str, bool] | Iterable[str]) -> None:
    """Add to the model's list of tasks, or mark some as done with `{"name": True}`.

    If the model answers while a task is still open, it is reminded once. If it does so again, the
    answer is `partial`. Outside a run, this does nothing.
    """
    if not isinstance(tasks, Mapping):
        tasks = dict.fromkeys([tasks] if isinstance(tasks, str) else tasks, False)
    if Cell.current:
        changes = {str(name): bool(done) for name, done in tasks.items()}
        Cell.current.tasks = (Cell.current.tasks or {}) | changes


def rlm_session_objects() -> list[Card]:
    """List the parts of the calling agent's own conversation, such as its transcript, as cards.

    `rlm_open(card.title)` opens one as a log, as it is at that moment. Each title is
    `session://active/` and then one of these:

    - `system_prompt`: the model's standing instructions.
    - `transcript`: every message, as JSON Lines.
    - `messages/0`, `messages/1` and so on: one message.
    - `latest_user`: the last question.
    - `cells`: the model's cells.
    - `session`: a summary of the conversation.
    """
    texts: dict[str, str] = link.call(ReadSession(), dict[str, str])
    return [
        Card(
            kind="log",
            title=name,
            size_bytes=len(text.encode()),
            facts={"size": f"{len(text):,} characters, {len(text.splitlines()):,} lines"},
            preview=(one_line(text[:200], 60),),
        )
        for name, text in texts.items()
    ]


class _Excerpt(str):
    """Text whose repr is itself: quotes and escapes would make it longer than was asked for."""

    __repr__ = str.__str__


def _saved_copy(name: str) -> Path:
    """Write a `session://` object to a file, which the harness deletes when it ends."""
    texts: dict[str, str] = link.call(ReadSession(name=name), dict[str, str])
    info: SpawnInfo = link.call(AskSpawnInfo(), SpawnInfo)
    path = Path(tempfile.mkdtemp(dir=info.folder), name.rpartition("active/")[2].replace("/", "-"))
    path.write_bytes(texts[name].encode())
    return path


def _spawn(
    order: Spawn, questions: Sequence[str], contexts: Sequence[Any], schema: Any
) -> list[Any]:
    order = replace(order, schema=_json_schema(schema))
    info: SpawnInfo = link.call(AskSpawnInfo(), SpawnInfo)
    with tempfile.TemporaryDirectory(dir=info.folder) as folder:
        packer = Packer(Path(folder), services())
        items = [
            _child(_words(question, "question"), context, packer if info.depth else None)
            for question, context in zip(questions, contexts, strict=True)
        ]
        order = replace(order, children=[item for item in items if isinstance(item, Child)])
        results = iter(_call_batch(order, Answer | None) if order.children else [])
    return [_typed_answer(next(results), schema) if isinstance(i, Child) else i for i in items]


def _call_batch(order: Query | Spawn, kind: Any) -> list[Any]:
    pairs = link.call(order, list[tuple[kind, Failure | None]])
    return [value if failure is None else failure for value, failure in pairs]


def _child(question: str, context: Any, packer: Packer | None) -> Child | Failure:
    try:
        if packer is not None:
            return Child(question=question, parcels=packer.pack(context))
        return Child(
            question=question, text="" if context is None else text_of(context, services())
        )
    except RlmError as error:
        return _rejected(Failure("input", str(error)))


def _typed_answer(answer: Answer | Failure, schema: Any) -> Answer | Failure:
    if isinstance(answer, Failure) or answer.value is None or answer.status == "blocked":
        return answer
    value = _typed(answer.value, schema)
    if isinstance(value, Failure):
        return replace(
            answer, status="blocked", stop_reason="schema", value=None, text=value.reason
        )
    return replace(answer, value=value)


def _words(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise UsageError(f"A {what} is a string, not a {type(text).__name__}.")
    if not text.strip():
        raise UsageError(f"A {what} cannot be empty.")
    return str(text)


def _json_schema(schema: Any) -> dict[str, Any] | None:
    if schema is None or isinstance(schema, dict):
        return schema
    import pydantic

    try:
        return pydantic.TypeAdapter(schema).json_schema()
    except Exception:
        raise UsageError("`schema` is a pydantic model or a JSON Schema as a dict.") from None


def _typed(value: Any, schema: Any) -> Any:
    if schema is None or isinstance(schema, dict):
        return value
    import pydantic

    try:
        return pydantic.TypeAdapter(schema).validate_python(value)
    except pydantic.ValidationError as error:
        return _rejected(Failure("schema", str(error)))


def _rejected(failure: Failure) -> Failure:
    """Note a failure that arose in the REPL, so that the harness can count it too."""
    if Cell.current:
        Cell.current.rejected.append(failure)
    return failure


def _or_raise(result: Any) -> Any:
    if not isinstance(result, Failure):
        return result
    if result.kind == "limit":
        raise LimitReached(result.reason, result.limit)
    raise (UsageError if result.kind == "input" else ModelError)(result.reason)


def _find_uses(root: str, definitions: Callable[[], Definitions]) -> Uses:
    """Ask the harness's language servers where a name is used."""
    if not (link.started or _names_a_language_server()):
        return {}
    try:
        uses: Uses | None = link.call(FindUses(root=root, definitions=definitions()), Uses | None)
    except RlmError as error:
        _go_by_spelling(str(error))
        return {}
    return uses or {}


def _names_a_language_server() -> bool:
    """Only whether a harness is worth starting. It reads the settings for itself."""
    from ipyrlm.store.settings_layers import resolve

    resolved = resolve(Path.cwd(), os.environ)
    for warning in resolved.warnings:
        if "language_servers" in warning:
            _go_by_spelling(warning)
    return bool(resolved.settings.language_servers)


def _go_by_spelling(reason: str) -> None:
    from ipyrlm.core.events import Notice

    link.on_event(Notice(text=f"These references go by spelling. {reason}"))
