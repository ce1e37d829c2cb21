"""Describing a repository from its paths and a sample of its files."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from ipyrlm.core.source import Card
from ipyrlm.core.text import counted, one_line
from ipyrlm.sources import wording
from ipyrlm.sources.repos.file_text import FileText
from ipyrlm.sources.repos.syntax.languages import language_of

SAMPLE_FILES = 1000
TABLES = (
    "files(file, language, lines, bytes, skipped), "
    "symbols(file, line, end_line, kind, name, parent, signature), lines(file, line, text), "
    "calls(file, line, caller, callee, certain, callee_file, callee_line)"
)
_HISTORY_TABLES = (
    "commits(commit, time, author, email, subject, body, tags, parents), "
    "changes(commit, time, author, email, file, path, change, added, removed)"
)


def describe(
    title: str,
    revision: str,
    paths: Sequence[str],
    read: Callable[[Sequence[str]], Iterable[FileText]],
    notes: Sequence[str],
    has_history: bool,
) -> Card:
    sampled = len(paths) > SAMPLE_FILES
    sample = list(read(paths[:: 4 * len(paths) // SAMPLE_FILES] if sampled else paths))
    texts = [document for document in sample if document.text is not None]
    scale = len(paths) / max(len(sample), 1)
    size = round(scale * sum(len(document.text or "") for document in texts))
    lines = round(scale * sum(document.lines or 0 for document in texts))
    line_count = counted(lines, "line")
    if sampled:  # An estimate gets two significant figures.
        line_count = "about " + counted(round(lines, 2 - len(str(lines))), "line")
    tallies = {
        "languages": Counter(filter(None, map(language_of, paths))),
        "folders": Counter(_folders(paths)),
    }
    facts = {
        "revision": revision,
        "size": f"{counted(len(paths), 'file')}, {line_count}, {wording.size(size)} of text",
        **{name: _tally(counts) for name, counts in tallies.items()},
        "top files": ", ".join([path for path in paths if "/" not in path and path[0] != "."][:12]),
        "skipped in a sample" if sampled else "skipped": _tally(
            "link" if reason.startswith("link to ") else reason
            for document in sample
            if (reason := document.skipped)
        ),
        "tables": TABLES,
        "history tables": _HISTORY_TABLES if has_history else "",
    }
    if any(path.endswith(".ipynb") for path in paths):
        notes = [*notes, "A notebook reads as its cells, without outputs, and is numbered as read."]
    return Card(
        kind="repo",
        title=title,
        size_bytes=size,
        facts={name: fact for name, fact in facts.items() if fact},
        assumptions=(*_doubts(sample, sampled), *notes),
        sampled=sampled,
        tallies={name: dict(counts.most_common(6)) for name, counts in tallies.items() if counts},
    )


def _doubts(sample: Sequence[FileText], sampled: bool) -> Iterator[str]:
    for doubt in sorted({document.doubt for document in sample if document.doubt}):
        names = [document.file for document in sample if document.doubt == doubt]
        yield (
            f"{counted(len(names), 'file')}{' in a sample' if sampled else ''} may be misread, "
            f"being {doubt}: {one_line(', '.join(names), 60)}. Searches and symbols may miss text "
            "there. Open the repository with the right encoding=."
        )


def _folders(paths: Sequence[str]) -> list[str]:
    """Each file's top folder, or a deeper one if that holds 40% of all files, as src/ may."""
    folders = [path.rpartition("/")[0] + "/" for path in paths if "/" in path]
    split: set[str] = set()
    shown = [folder[: folder.index("/") + 1] for folder in folders]
    while shown:
        [(largest, count)] = Counter(shown).most_common(1)
        if 5 * count < 2 * len(paths) or largest in split:
            break
        split.add(largest)
        shown = [
            _one_deeper(name, folder) if name == largest else name
            for folder, name in zip(folders, shown, strict=True)
        ]
    return shown


def _one_deeper(ancestor: str, folder: str) -> str:
    """The next folder on the way from `ancestor` down to `folder`. Both end in a slash."""
    return folder if folder == ancestor else folder[: folder.index("/", len(ancestor)) + 1]


def _tally(items: Iterable[str]) -> str:
    """As many of the commonest as a card has room for."""
    counts = [f"{item} {count:,}" for item, count in Counter(items).most_common()]
    shown = counts[:10]
    while len(shown) > 1 and len(", ".join(shown)) > 180:
        shown.pop()
    rest = len(counts) - len(shown)
    return ", ".join(shown) + (f", and {rest:,} more" if rest else "")
