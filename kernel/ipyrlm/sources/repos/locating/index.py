"""The formats that might have written some messages, found without parsing every file.

Only the files that hold a message's rarest phrases are parsed. Each format in them is then filed
under its rarest run of words, so that a message meets few formats.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import PurePosixPath

import polars as pl

from ipyrlm.sources.repos.graph.imports import family_of
from ipyrlm.sources.repos.locating.formats import HOLE, Format, Strings, lines_of
from ipyrlm.sources.repos.locating.messages import Message
from ipyrlm.sources.repos.shards import FileTexts
from ipyrlm.sources.repos.syntax.languages import grammar_of

WORD = re.compile(r"[^\W\d_]+")
_AT_A_HOLE = re.compile(rf"(?:(?<![^\W\d_])[^\W\d_]+)?{HOLE}[^\W\d_]*")
FILES_PER_MESSAGE = 30
"""A message's phrases are looked up, the rarest first, until they lead to this many files."""
COMMON_PHRASE_FILES = 500
"""A phrase that is in more files than this leads nowhere."""
MAX_CONSTANTS = 1000
"""Following one takes a search of every file."""
_MINIFIED_LINE_CHARS = 1000


class FormatIndex:
    def __init__(
        self, texts: FileTexts, paths: Sequence[str], messages: Collection[Message]
    ) -> None:
        self._texts = texts
        self._paths = [path for path in paths if grammar_of(path)]
        self._by_stem: dict[str, list[PurePosixPath]] = defaultdict(list)
        for path in map(PurePosixPath, self._paths):
            self._by_stem[path.stem].append(path)
        lines = {message.line for message in messages}
        self._frequency = Counter(run for text in lines for run in _runs(WORD.findall(text)))
        self._by_words: dict[str, list[Format]] = defaultdict(list)
        self._by_file: dict[str, list[Format]] = defaultdict(list)
        self._uses: dict[tuple[str, str, str], list[Format]] = {}
        self.strings = lru_cache(64)(self._parsed)
        named = {path for message in messages for path in self.named_by(message)}
        for file in texts.documents(sorted(self._likely_files(lines) | named), "Parsing"):
            if len(text := file.text or "") <= _MINIFIED_LINE_CHARS * (file.lines or 0):
                self._add(file.file, text, is_named=file.file in named)

    def candidates(self, text: str, files: Iterable[str] = ()) -> list[Format]:
        """The formats that share words with a text, and all that these files write to the log."""
        groups = [self._by_words.get(run, ()) for run in _runs(WORD.findall(text))]
        return list(dict.fromkeys(chain(*groups, *(self._by_file[path] for path in files))))

    def named_by(self, message: Message) -> dict[str, int | None]:
        """The files that a record's component or caller names, each with any line that it gives."""
        named: dict[str, int | None] = {}
        for folder, stem, line in message.origins:
            paths = self._by_stem.get(stem, [])
            # A logger's name may have only the first letter of each package.
            within = [path for path in paths if path.parent.name.startswith(folder)]
            paths = within or [path for path in paths if line or not stem.islower()]
            for path in map(str, paths if len(paths) <= FILES_PER_MESSAGE else ()):
                named[path] = line or named.get(path)
        return named

    def uses(self, constant: Format) -> list[Format]:
        """A constant, as each call that is given it writes it."""
        key = constant.file, constant.name or "", constant.text
        if key not in self._uses and len(self._uses) < MAX_CONSTANTS:
            self._uses[key] = list(self._find_uses(constant, key[1]))
        return self._uses.get(key, [])

    def _add(self, path: str, text: str, *, is_named: bool) -> None:
        strings = Strings(path, text, grammar_of(path) or "")
        for found in strings.formats(lambda line: is_named or bool(self._keys(line))):
            for word in self._keys(found.text):
                self._by_words[word].append(found)
            if is_named and found.call.role == "log":
                self._by_file[path].append(found)

    def _find_uses(self, constant: Format, name: str) -> Iterator[Format]:
        # Elsewhere, a plain word such as `message` is likelier to be another variable.
        holders = [] if name.isalpha() and name.islower() else self._files_with({name})[name]
        for path in holders if 0 < len(holders) <= FILES_PER_MESSAGE else [constant.file]:
            is_ours = path == constant.file
            if is_ours or (
                family_of(path) == family_of(constant.file) and not self.strings(path).defines(name)
            ):
                for text, call in self.strings(path).uses(name, constant.text):
                    yield from (Format(line, path, call) for line in lines_of(text))

    def _parsed(self, path: str) -> Strings:
        [file] = self._texts.documents([path])
        return Strings(path, file.text or "", grammar_of(path) or "")

    def _keys(self, text: str) -> list[str]:
        """The words to file a format under: none, if it can have written none of the messages."""
        # A word that touches a hole may be only part of a word in the message.
        pieces = [WORD.findall(piece) for piece in _AT_A_HOLE.split(text)]
        runs = [run for words in pieces for run in _runs(words)]
        keys = [min(runs, key=self._frequency.__getitem__)] if runs else WORD.findall(text)
        return [key for key in keys if self._frequency[key]]

    def _likely_files(self, messages: Collection[str]) -> set[str]:
        phrases = {frozenset(_phrases(message)) for message in messages}
        files = self._files_with(set().union(*phrases))
        chosen: set[str] = set()
        for own in phrases:
            found: set[str] = set()
            for phrase in sorted(own, key=lambda phrase: (len(files[phrase]), phrase)):
                most = 3 * FILES_PER_MESSAGE if found else COMMON_PHRASE_FILES
                if len(found) >= FILES_PER_MESSAGE or len(files[phrase]) > most:
                    break
                found.update(files[phrase])
            chosen |= found
        return chosen

    def _files_with(self, phrases: set[str]) -> dict[str, list[str]]:
        """All the phrases are looked for in one pass."""
        files: dict[str, list[str]] = defaultdict(list)
        found = pl.col("text").str.extract_many(list(phrases), overlapping=True).list.unique()
        for batch in self._texts.batches(self._paths, "Searching") if phrases else ():
            pairs = batch.select("file", found).explode("text").drop_nulls()
            holders = pairs.group_by("text").agg(pl.col("file").head(COMMON_PHRASE_FILES + 1))
            for phrase, paths in holders.iter_rows():
                files[phrase] += paths
        return files


def _runs(words: list[str]) -> list[str]:
    return [" ".join(words[at : at + n]) for n in (3, 2, 1) for at in range(len(words) - n + 1)]


def _phrases(message: str) -> Iterator[str]:
    """Its runs of up to three words, and each word as it would open a string."""
    words = list(WORD.finditer(message))
    for first, word in enumerate(words):
        for last in words[first : first + 3]:
            phrase = message[word.start() : last.end()]
            if any(map(str.isdigit, phrase)):
                break
            if len(phrase.encode()) >= 5:
                yield phrase
        start = word.start() - message.endswith("[", 0, word.start())
        yield from (quote + message[start : word.end() + 1] for quote in "\"'`")
