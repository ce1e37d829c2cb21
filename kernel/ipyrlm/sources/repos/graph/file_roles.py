"""What a path says of a file: that it is the product's own code, or a test of another file."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import lru_cache

from ipyrlm.sources.repos.syntax.languages import is_code

_TEST_NAME = re.compile(r"^test_|(?:[_.-](?:test|spec)|(?<=\w)Tests?)(?=\.\w+$)")
_TESTS = re.compile(r"(^|[_.-])(tests?|specs?|e2e)([_.-]|$)|^test(data|suite)$", re.IGNORECASE)
_BESIDE = re.compile(
    r"_?(examples?|samples?|demos?|docs?|bench(es|marks?)?|scripts|fixtures|"
    r"vendor(ed)?|third[_-]?party|node_modules|dist|generated)"
)
_GENERATED = (".min.js", ".pb.go", "_pb2.py")


def is_product(path: str) -> bool:
    """Code that is no test, example or benchmark, and that was not vendored or generated."""
    is_beside = path.endswith(_GENERATED) or _is_under(_BESIDE.fullmatch, path.rpartition("/")[0])
    return not is_beside and not is_test(path) and is_code(path)


def is_test(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    is_named_so = name == "conftest.py" or bool(_TEST_NAME.search(name))
    return is_named_so or _is_under(_TESTS.search, folder)


@lru_cache(2048)
def _is_under(matches: Callable[[str], object], folder: str) -> bool:
    # What follows is the name of a package, such as com/example.
    return any(map(matches, f"/{folder}/".partition("/src/main/")[0].split("/")))


def tests_of(paths: Collection[str]) -> dict[str, list[str]]:
    """The tests that are named after each file, as test_store.py is after store.py."""
    named = defaultdict(list)
    for path in filter(is_product, paths):
        named[path.rpartition("/")[2]].append(path)
    found = defaultdict(list)
    for path in paths:
        folder, _, name = path.rpartition("/")
        subject = _TEST_NAME.sub("", name, count=1)
        # The subject is never itself a test, so that no file is in two groups.
        if subject == name or _TEST_NAME.search(subject):
            continue
        if (beside := path.removesuffix(name) + subject) in paths:
            found[beside].append(path)
        elif namesakes := named.get(subject):
            found[max(namesakes[:50], key=lambda other: _likeness(folder, other))].append(path)
    return dict(found)


def _likeness(folder: str, path: str) -> int:
    """Tests mirror the folders of the code that they test."""
    return len(set(folder.split("/")).intersection(path.split("/")))
