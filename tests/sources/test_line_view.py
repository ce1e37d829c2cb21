"""The verbs of `LineView` on its two stores, and on a third that supplies only the primitives."""

import re
import subprocess
import sys
from random import Random

import polars as pl
import pytest

from ipyrlm.core.errors import SourceError
from ipyrlm.core.source import Card, Line
from ipyrlm.sources import as_source, open_source
from ipyrlm.sources.line_view import LineView, merged
from ipyrlm.sources.logs.io import file as log_file


class InMemory(LineView):
    """A list of (file, line, text)."""

    def __init__(self, rows):
        self._rows = list(rows)

    def __len__(self):
        return len(self._rows)

    def __iter__(self):
        return (text for _, _, text in self._rows)

    def _ranges_(self):
        runs = merged((file, line, line) for file, line, _ in self._rows)
        return ((file, *run) for file in runs for run in runs[file])

    def _frames(self):
        schema = {"file": pl.String, "line": pl.Int64, "text": pl.String}
        yield pl.DataFrame(self._rows, schema, orient="row")

    def _files(self):
        return sorted({file for file, _, _ in self._rows})

    def _slice(self, start, stop):
        return InMemory(self._rows[start:stop])

    def _take(self, positions):
        return InMemory(self._rows[position] for position in positions)

    def _within(self, runs):
        return InMemory(
            (file, line, text)
            for file, line, text in self._rows
            if any(first <= line <= last for first, last in runs.get(file, ()))
        )

    def _grep(self, grep):
        pattern = re.escape(grep.pattern) if grep.literal else grep.pattern
        flags = re.IGNORECASE if grep.ignore_case else 0
        hits = [
            (file, line)
            for file, line, text in self._rows
            if bool(re.search(pattern, text, flags)) != grep.invert
        ]
        return self._within(merged((file, n - grep.around, n + grep.around) for file, n in hits))

    def _card_(self):
        return Card(kind="rows", title="rows", size_bytes=0)

    def _pack_(self, folder):
        raise NotImplementedError


def rows_of(files):
    return [(name, n, text) for name, texts in files.items() for n, text in enumerate(texts, 1)]


@pytest.fixture
def stores_of(write, services, tmp_path):
    def stores_of(files):
        paths = [write(texts, f"data/{name}") for name, texts in files.items()]
        repo = open_source(tmp_path / "data", services, kind="repo")
        return InMemory(rows_of(files)), open_source(paths, services), repo.grep("")

    return stores_of


def test_a_store_with_only_the_primitives_has_every_verb():
    own = {name for name, value in vars(InMemory).items() if callable(value)} - {"__init__"}
    assert own == LineView.__abstractmethods__

    rows = rows_of({"a": ["one", "Two", "three"], "b": ["four", "f.ve"]})
    view = InMemory(rows)
    assert (list(view.head(2)), list(view.tail(1))) == (["one", "Two"], ["f.ve"])
    assert (view[-2], list(view[1:3]), list(view[::4])) == (
        "four",
        ["Two", "three"],
        ["one", "f.ve"],
    )
    assert list(view.sample(3)) == list(view.sample(3)) and len(view.sample(3)) == 3
    assert list(view.lines(2, 9, "a")) == ["Two", "three"]
    assert list(view.lines([("b", 1, 1), ("a", 1, 1)])) == ["one", "four"]
    assert list(view.grep("four", around=1)) == ["four", "f.ve"]
    assert (view.count("^t", ignore_case=True), view.count(".", literal=True)) == (2, 1)
    assert "hre" in view and "t.o" not in view
    assert [chunk._text_(10) for chunk in view.chunks(10)] == ["one\nTwo", "three\nfour", "f.ve"]
    assert view.frame().rows() == rows
    assert view.splitlines() == [text for _, _, text in rows]
    assert view._page_(2, 2) == [Line("a", 3, "three"), Line("b", 1, "four")]
    assert view._read_("a", 2, 3) == ["Two", "three"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda view: view.head(-1), SourceError, "n must be a whole number"),
        (lambda view: view.tail("2"), SourceError, "n must be a whole number"),
        (lambda view: view.sample(1.5), SourceError, "n must be a whole number"),
        (lambda view: view.chunks(0), SourceError, "max_chars must be a whole number, 1 or more"),
        (lambda view: view.grep("a", around=-1), SourceError, "around must be"),
        (lambda view: view.lines(0, 1, "a.txt"), SourceError, "first must be"),
        (lambda view: view.lines(2, 1, "a.txt"), SourceError, "1 is before 2"),
        (lambda view: view.lines(1, 2), SourceError, "`file` must be one of 'a.txt', 'b.txt'"),
        (lambda view: view.lines(1, 2, "c.txt"), SourceError, "c.txt"),
        (lambda view: view.lines([("a.txt", 1)]), SourceError, r"\(file, first, last\)"),
        (lambda view: view[::-1], SourceError, "keeps the order"),
        (lambda view: view["text"], TypeError, "indexed by the positions"),
        (lambda view: view[3], IndexError, "no position 3 among 3 lines"),
        (lambda view: view._text_(5), SourceError, r"chunks\(5\)"),
        (lambda view: view._read_("a.txt", 2, 3), SourceError, "a.txt"),
    ],
)
def test_every_store_refuses_the_same_mistakes(stores_of, call, error, message):
    for view in stores_of({"a.txt": ["one", "two"], "b.txt": ["three"]}):
        with pytest.raises(error, match=message):
            call(view)


def random_step(random, rows):
    """The name of a verb that gives a view, and its arguments."""

    def position():
        return random.choice([None, random.randint(-60, 60), 10**30])

    def random_range():
        file, line, _ = random.choice(rows)
        first = max(line - random.randint(0, 9), 1)
        return file, first, random.choice([line, line + random.randint(0, 20), 10**30])

    file, first, last = random_range()
    pattern = random.choice(["a", "^b", "a$", "^$", "A.", "é|x", ""])
    flags = {name: random.random() < 0.3 for name in ("ignore_case", "literal", "invert")}
    return random.choice(
        [
            ("head", [random.randint(0, 60)], {}),
            ("tail", [random.randint(0, 60)], {}),
            ("sample", [random.randint(0, 40)], {"seed": random.randint(0, 9)}),
            ("__getitem__", [slice(position(), position(), random.choice([None, 1, 3]))], {}),
            ("lines", [first, last, file], {}),
            ("lines", [[random_range() for _ in range(random.randint(0, 4))]], {}),
            ("grep", [pattern], {"around": random.randint(0, 2), **flags}),
        ]
    )


def observed(view, seed):
    random = Random(seed)
    ranges = list(view._ranges_())
    return {
        "size": (len(view), bool(view)),
        "texts": (list(view), view.splitlines()),
        "frame": (view.frame().schema, view.frame().rows()),
        "ranges": ranges,
        "search": (view.count("a"), view.count("a", invert=True), "a." in view),
        "one": view[random.randrange(-len(view), len(view))] if view else None,
        "page": view._page_(random.randint(0, 20), 7),
        "cited": [view._read_(*run) for run in ranges[:3]],
        # Where chunks are cut differs by store: at records, or allowing for headings.
        "chunked": [row for chunk in view.chunks(90) for row in chunk.frame().rows()],
    }


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("seed", range(15))
def test_the_three_stores_agree(stores_of, seed):
    random = Random(seed)

    def texts():
        lengths = (random.randint(0, 8) for _ in range(random.randint(0, 30)))
        return ["first", *("".join(random.choices("aAb .éx", k=length)) for length in lengths)]

    stores = stores_of({f"{name}.txt": texts() for name in "abc"[: random.randint(1, 3)]})
    for _ in range(5):
        views, steps = stores, []
        while views[0] and len(steps) < 3:
            name, arguments, options = random_step(random, views[0].frame().rows())
            steps.append((name, arguments, options))
            views = [getattr(view, name)(*arguments, **options) for view in views]
            in_memory, log, code = (observed(view, seed) for view in views)
            assert in_memory == log == code, steps


def test_invert_gives_the_other_lines_of_a_repository_and_a_table(write, services, tmp_path):
    write(["import os", "x = 1"], "data/a.py")
    write(["y = 2"], "data/b.py")
    repo = open_source(tmp_path / "data", services, kind="repo")
    assert list(repo.grep("import", invert=True)) == ["x = 1", "y = 2"]
    assert repo.count("import", "b.py", invert=True) == 1
    table = as_source(pl.DataFrame({"plan": ["pro", "free", None]}), services)
    assert table.grep("pro", invert=True).frame()["plan"].to_list() == ["free", None]


def test_the_start_of_a_log_is_read_without_indexing_it(log_of, shop, monkeypatch):
    monkeypatch.setattr(log_file, "build_index", lambda *_: pytest.fail("the file was scanned"))
    log = log_of(shop * 400)
    for view in (log.head(5)[2:], log[2:5], log.lines(3, 5)):
        assert list(view) == shop[2:5] and repr(view).startswith("3 lines")
    assert log._read_("app.log", 3, 5) == [line.text for line in log._page_(2, 3)] == shop[2:5]


def test_opening_and_slicing_a_log_imports_no_polars(write, shop):
    script = (
        "import sys; from ipyrlm.core.source import READING_ONLY;"
        "from ipyrlm.sources import open_source; log = open_source(sys.argv[1], READING_ONLY);"
        "views = log[2:9], log[::2], log.tail(), log.sample(), log.lines(3, 4), log.head(0);"
        "[(repr(view), list(view), view._text_(9999)) for view in views], log[-1];"
        "assert 'polars' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, write(shop)], check=True)
