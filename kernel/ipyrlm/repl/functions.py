"""The functions that cells call. They ask the harness; none of them talks to a provider."""

import builtins
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ipyrlm.core.answer import Answer, Failure, Status
from ipyrlm.core.cells import FUNCTIONS, READ_CHARS, Final, UserQuestion
from ipyrlm.core.errors import LimitReached, ModelError, RlmError, UsageError
from ipyrlm.core.source import Services, Source
from ipyrlm.core.text import quoted
from ipyrlm.repl.cell_runner import Cell
from ipyrlm.repl.citing import assertions
from ipyrlm.repl.citing import cite as cite
from ipyrlm.repl.citing import claim as claim
from ipyrlm.repl.contexts import Packer, Parts, given, text_of
from ipyrlm.repl.handles import handles
from ipyrlm.repl.json_values import MAX_VALUE_CHARS, in_words, plain
from ipyrlm.repl.namespace import is_frame
from ipyrlm.repl.objects import rlm_session_objects as rlm_session_objects
from ipyrlm.repl.objects import saved_copy
from ipyrlm.repl.settling import with_settlements
from ipyrlm.repl.uses import find_uses
from ipyrlm.rpc.link import link
from ipyrlm.rpc.protocol import AskTerms, Child, OpenAddress, Outcome, Query, Spawn, Terms
from ipyrlm.sources import addresses_in, as_source, open_source
from ipyrlm.sources.read_versions import note_opened

on_open: list[Callable[[Source], None]] = []
"""Told of every source that `rlm_open` returns."""


def provide(parts: Mapping[str, Any]) -> None:
    """Make the functions and the context builtins, so that a user's own names always win."""
    given.parts, given.cited = Parts(parts), []
    first = next(iter(parts.values()), None)
    vars(builtins).update({name: globals()[name] for name in FUNCTIONS})
    vars(builtins).update(context=first, ctx=first, contexts=dict(parts))


def services() -> Services:
    return Services(llm_query_batched, link.reporter, find_uses)


def rlm_open(
    location: Any,
    *,
    kind: str | None = None,
    rev: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    tz: str | None = None,
    year: int | None = None,
) -> Any:
    """Open a log, repository, text or table: a path, glob, list, folder, URL or DataFrame.

    `kind`, `format` (a name, or a pattern with named groups), `encoding`, `tz` and `year`
    override what would be inferred. `rev` pins a repository to a commit.
    """
    source = None if isinstance(location, str) else as_source(location, services())
    if source is not None:
        return source
    if isinstance(location, str) and location.startswith("session://"):
        return open_source(saved_copy(location), services(), kind=kind or "log", format=format)
    if Cell.current:
        for address in addresses_in(location):
            link.call(OpenAddress(address=address), None)
    source = open_source(
        location, services(), kind=kind, rev=rev, format=format, encoding=encoding, tz=tz, year=year
    )
    given.opened[id(source)] = source
    note_opened(location)
    for listener in on_open:
        listener(source)
    return source


def llm_query(prompt: str, context: Any = None, *, schema: Any = None) -> Any:
    """Make one plain model call, on `context` (a string, view or frame) if it is given.

    Returns text or, with a `schema` (a pydantic model or JSON Schema), a value that fits it.
    """
    prompt = _words(prompt, "prompt")
    if context is not None:
        # The data goes first, so that further questions about it are served from cache.
        prompt = f"{quoted(text_of(context, services()), 'context')}\n\n{prompt}"
    return _or_raise(llm_query_batched([prompt], schema=schema)[0])


def llm_query_batched(prompts: Iterable[str], *, schema: Any = None) -> list[Any]:
    """Make many plain calls at once. Results are in order; one that failed is a falsy `Failure`.

    A batch that cannot fit in the limits is refused whole, before anything is spent.
    """
    if isinstance(prompts, str):
        raise UsageError("llm_query_batched takes a list of prompts. For one, use llm_query.")
    query = Query(prompts=[_words(p, "prompt") for p in prompts], schema=_json_schema(schema))
    outcomes: list[Outcome] = link.call(query, list[Outcome]) if query.prompts else []
    return [_typed(o.value, schema) if o.failure is None else o.failure for o in outcomes]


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
    """Have a child agent answer `question`, in a REPL of its own that holds only `context`.

    `fork_context` starts it from this conversation, and on this question's data unless `context`
    is given. `expect` and `stop_when` tell it what to learn and when to stop, and `agent`
    names a kind of child, such as "explorer" or "reviewer".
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
    """Run many children at once: one for each pair, or one question or context for them all.

    Results are in order. One that failed is falsy: a `Failure`, or an `Answer` that is blocked.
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
    """Read `length` characters of a long output from `start`, which may be negative."""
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
    """End the run with `value` as its answer, backed by `claims`. Outside a run, only show it.

    `settled` maps what a child or a step left open, by name, to the claim that covers it.
    """
    if status not in ("complete", "partial", "blocked"):
        raise UsageError(f"status is complete, partial or blocked, not {status!r}.")
    open_questions = [unresolved] if isinstance(unresolved, str) else list(map(str, unresolved))
    data = plain(value)
    text = in_words(data)
    made, places = with_settlements(assertions(claims, value, text), settled or {})
    final = Final(
        value=data,
        text=text,
        status=status,
        unresolved=tuple(open_questions),
        assertions=made,
        settled=places,
    )
    if final.size > MAX_VALUE_CHARS:
        raise UsageError(f"An answer may have {MAX_VALUE_CHARS:,} characters. Summarise it.")
    if Cell.current is None:
        print(final.text)
    elif Cell.current.final is None:
        Cell.current.final = final


def ask_user(question: str, options: Iterable[str] = ()) -> None:
    """Put a question to the user when this cell ends. Outside a run, do nothing."""
    choices = (options,) if isinstance(options, str) else tuple(map(str, options))
    if Cell.current:
        Cell.current.ask = UserQuestion(_words(question, "question"), choices)


def task_list(tasks: Mapping[str, bool] | Iterable[str]) -> None:
    """Add tasks, or say which are done. Outside a run, do nothing."""
    if not isinstance(tasks, Mapping):
        tasks = dict.fromkeys([tasks] if isinstance(tasks, str) else tasks, False)
    if Cell.current:
        changes = {str(name): bool(done) for name, done in tasks.items()}
        Cell.current.tasks = (Cell.current.tasks or {}) | changes


class _Excerpt(str):
    """Shown as it is: quotes and escapes would make it longer than was asked for."""

    __repr__ = str.__str__


def _spawn(
    order: Spawn, questions: Sequence[str], contexts: Sequence[Any], schema: Any
) -> list[Any]:
    order = replace(order, schema=_json_schema(schema))
    terms: Terms = link.call(AskTerms(), Terms)
    with tempfile.TemporaryDirectory(dir=terms.folder) as folder:
        packer = Packer(Path(folder), services())
        items = [
            _child(_words(question, "question"), context, packer if terms.depth else None)
            for question, context in zip(questions, contexts, strict=True)
        ]
        order = replace(order, children=[item for item in items if isinstance(item, Child)])
        outcomes = iter(link.call(order, list[Outcome]) if order.children else [])
    return [_answer(next(outcomes), schema) if isinstance(i, Child) else i for i in items]


def _child(question: str, context: Any, packer: Packer | None) -> Child | Failure:
    try:
        if packer is not None:
            return Child(question=question, parcels=packer.pack(context))
        return Child(
            question=question, text="" if context is None else text_of(context, services())
        )
    except RlmError as error:
        return _rejected(Failure("input", str(error)))


def _answer(outcome: Outcome, schema: Any) -> Answer | Failure | None:
    answer = outcome.answer
    if answer is None or answer.value is None or answer.status == "blocked":
        return outcome.failure if answer is None else answer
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
    if Cell.current:
        Cell.current.rejected.append(failure)
    return failure


def _or_raise(result: Any) -> Any:
    if not isinstance(result, Failure):
        return result
    if result.kind == "limit":
        raise LimitReached(result.reason, result.limit)
    raise (UsageError if result.kind == "input" else ModelError)(result.reason)
