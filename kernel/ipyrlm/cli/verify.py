"""`ipyrlm verify`: are the lines that a saved answer cites still there, and still the same?"""

import json
import re
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ipyrlm.agent.evidence.checker import Checker, Corpus
from ipyrlm.cli.piped_input import piped_input
from ipyrlm.cli.terminal import EXIT_INCOMPLETE
from ipyrlm.core.answer import Answer
from ipyrlm.core.errors import SourceError, UsageError
from ipyrlm.core.source import Anchor
from ipyrlm.core.text import one_line, printable
from ipyrlm.headless.opening_cell import grouped, likeliest_kind, locate
from ipyrlm.headless.revisions import pinned
from ipyrlm.repl.functions import rlm_open
from ipyrlm.sources.repos.git.recognition import is_repository


def verify(options: Namespace) -> int:
    answer = _read(Path(options.answer))
    with piped_input() as piped:
        return _verify(answer, piped.files_for(options.paths), options)


def _verify(answer: Answer, paths: list[str], options: Namespace) -> int:
    locations, then = locate(paths), answer.corpus_revision or ""
    revs = pinned(locations, options.rev, options.kind)
    readings = [
        _readings(group, rev, options.kind, then)
        for stem, group in grouped(locations).items()
        for rev in revs.get(stem) or (None,)
    ]
    anchors = tuple(anchor for each in readings for anchor in each[:1])
    others = tuple(anchor for each in readings for anchor in each[1:])
    commits = re.findall(r"\b[0-9a-f]{40,64}\b", then)
    corpus = Corpus(anchors, others + _other_commits(answer, commits[:1], anchors))
    checker, verdicts = Checker(corpus), []
    for claim in answer.claims:
        print(printable(one_line(claim.statement, 300)))
        for evidence in map(checker.check_again, claim.references):
            verdicts.append(evidence.reference_ok)
            mark = "ok " if evidence.reference_ok else "BAD"
            detail = evidence.problem or one_line(evidence.excerpt, 100)
            print(printable(f"  {mark} {evidence.citation!r}\n      {detail}"))
        if claim.omitted:
            print(f"      and {claim.omitted:,} more that the answer does not list")
    if corpus.revision != answer.corpus_revision:
        print("The data is at another revision than when the answer was given.")
        is_one_repository = len({anchor.root for anchor in anchors if anchor.root}) == 1
        if is_one_repository and not set(commits) <= {anchor.revision for anchor in anchors}:
            own = "..".join(commit[:12] for commit in reversed(commits))
            print(f"To check it at its own commit, add --rev {own}")
    if not verdicts:
        print("This answer cites no lines, so nothing could be verified.")
        return EXIT_INCOMPLETE
    print(f"{sum(verdicts)} of {len(verdicts)} references hold. That does not show support.")
    return 0 if all(verdicts) else EXIT_INCOMPLETE


def _readings(group: list[str], rev: str | None, asked: str | None, revision: str) -> list[Anchor]:
    """A CSV or JSON file may have been cited as a log or as a table. The answer's own is first."""
    location = group if len(group) > 1 else group[0]
    kind = None if rev or is_repository(group[0]) else asked
    opened = [rlm_open(location, rev=rev, kind=kind)]
    if not kind and not rev and likeliest_kind(group):
        with suppress(SourceError):
            opened.append(rlm_open(location, kind="table"))
    anchors = filter(None, (source._anchor_() for source in opened))
    return sorted(anchors, key=lambda anchor: anchor.revision not in revision)


def _other_commits(
    answer: Answer, own: list[str], anchors: tuple[Anchor, ...]
) -> tuple[Anchor, ...]:
    """An anchor for each other commit that the answer cites, to check those lines there."""
    cited = {evidence.commit for claim in answer.claims for evidence in claim.references}
    return tuple(
        replace(anchor, revision=commit, options={"rev": commit})
        for commit in sorted(filter(None, cited.difference(own)))
        for anchor in anchors
        if anchor.root
    )


def _read(path: Path) -> Answer:
    try:
        answer = msgspec.convert(json.loads(path.read_bytes()), Answer)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not an answer from `ipyrlm ask --json`: {error}.") from None
    if answer.schema_version != 1:
        raise UsageError(f"{path} was written by a newer ipyrlm. Upgrade to verify it.")
    return answer
