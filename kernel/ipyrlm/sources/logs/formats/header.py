"""Inferring the header of a text log (all that comes before the message) from its lines.

The timestamp is found first. What lies before it and after it is then read one piece at a time: a
piece is a small regular expression, accepted when nearly every line continues with it. Levels,
brackets, tags and delimited fields are recognised by their form. A bare word or number could also
be the start of the message, so it is accepted only when one of those follows it. Last, each field
is named after the values that it holds.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from ipyrlm.sources.logs.formats import time_patterns
from ipyrlm.sources.logs.formats.fields import REST
from ipyrlm.sources.logs.formats.known import SYSLOG_TAG
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.levels import NAMES
from ipyrlm.sources.logs.formats.regexes import capturing, for_python, groups

_NEARLY_ALL = 0.93
_MOST = 0.75
_MAX_PIECES = 16

_WORDS = sorted((word for word in NAMES if len(word) > 1), key=lambda word: (-len(word), word))
_CAPITALS = "|".join(word.upper() for word in _WORDS if word != "system")
_ANY_CASE = f"(?i:{'|'.join(_WORDS)})"
_LEVEL_NEARBY = rf".{{0,80}}?\b(?:{_CAPITALS})\b"
_TOKEN_START = re.compile(r"(?:^|(?<=[\s\[(|,;<=\"*]))\w")

# The groups `field` (anything) and `logger` (a logger's name) are renamed by `_name_fields`.
_NUMBER = r"#?(?P<field>\d+)\b *"
_WORD = r"(?P<field>[^ \t]+)[ \t]+"
_NESTED = r"(?:[^\[\]]|\[[^\]]*\])"
_BRACKETS = (
    rf"\[(?P<thread>{_NESTED}*):(?P<logger>[A-Za-z][\w$]*)@\d+\] *",
    rf"\[ *(?P<field>{_NESTED}*?) *\] *",
    r"\( *(?P<field>[^()]*?) *\):? +",
    r'\{(?P<field>[^{}" ]*?)(?::\d+)?\} +',
    r"<(?P<field>[^<> ]*)>:? +",
)
_PUNCTUATION = (r"\] *", r"[-:]+(?: +|$)", r"[,;>–—] +", "/")
# Time zones that are not converted still belong to neither the message nor the component.
_OTHER_ZONE = r"(?:(?:A|AC|AK|AW|B|C|H|I|N|NZ|SA)[SD]T|BRT|HKT|ICT|SGT)\b *"
_PREFIX_PUNCTUATION = (r"[\]|] *", r"[A-Z], ", r"\t+", r'["*]', " +")
_NAMES = (
    r"(?P<logger>[A-Za-z_][^ \t:\[]*(?:::?[A-Za-z_<][^ \t:\[]*)*)"
    r"(?::\d+|\[(?P<pid>\d+)\])? *:(?: +|$)",
    r"(?P<logger>[\w$<][^ \t]*?)(?::\d+)? +-{1,2}(?: +|$)",
)
_LOOSE_NAME = r"(?P<logger>[^ ]+(?: [^ ]+){0,2}?) +-(?: +|$)"
_DOTTED = r"(?P<logger>[A-Za-z_][\w$-]*(?:(?:\.|::)[A-Za-z_<][\w$<>-]*)+)(?::\d+)?(?: +|\] *)"
_PADDED = r"(?P<logger>[A-Za-z][^ ]*)  +"

# What the values of a field may look like.
_THREAD = re.compile(r"(?i)^main$|thread|pool|worker|exec-|process|[# ]\d+$")
_NAME = re.compile(r"[A-Za-z_][\w$./:<>-]*")
_ID = re.compile(r"\d{3}|\d.*\d.*\d|-\d+$")
_HAS_DOTS = re.compile(r"[A-Za-z](?:\.|::)[A-Za-z]")


class _Candidate(NamedTuple):
    """A timestamp pattern that many lines match."""

    pattern: str
    hits: int
    token: int
    """Which token of a line it most often starts at."""

    @property
    def dated(self) -> bool:
        return self.pattern in time_patterns.DATED


def infer(lines: Sequence[str]) -> Layout | None:
    """The header that these lines share, or None if they have neither times nor levels."""
    pattern, found = _find_timestamps(lines)
    if not found:
        return _without_time(lines)
    pattern = time_patterns.narrowed(pattern, found)
    found = [
        again for old in found if (again := time_patterns.match(pattern, old.string, old.start()))
    ]
    reader, prefix, found = _find_prefix(pattern, found)
    reader.rests = [timestamp.string[timestamp.end() :] for timestamp in found]
    reader.take(" *")
    pieces = [f"{prefix}(?P<time>{capturing(pattern)})", *reader.read_to_message()]
    starts = {timestamp.start() for timestamp in found}
    fixed = prefix in ("", r"\[ *") and len(starts) == 1
    return Layout(
        "syslog" if SYSLOG_TAG in pieces else "timestamped text",
        pieces=(*_name_fields(pieces, reader.values), REST),
        time_at=starts.pop() if fixed else None,
    )


def _find_prefix(
    pattern: str, found: list[re.Match[str]]
) -> tuple["_HeaderReader", str, list[re.Match[str]]]:
    """The pattern for what precedes the timestamp, and the timestamps in lines that match it."""
    prefixes = [timestamp.string[: timestamp.start()] for timestamp in found]
    usual, _ = Counter(len(prefix.split()) for prefix in prefixes).most_common(1)[0]
    # Some of these lines may be continuations that quote a time, so try the usual ones first.
    for texts in ([prefix for prefix in prefixes if len(prefix.split()) == usual], prefixes):
        reader = _HeaderReader([text.removeprefix(" ") for text in texts])
        prefix = reader.read_prefix()
        if any(text.startswith(" ") for text in prefixes):
            prefix = " ?" + prefix  # A first column that is aligned to the right.
        fitting = [
            timestamp for timestamp in found if for_python(prefix + pattern).match(timestamp.string)
        ]
        if len(fitting) >= _MOST * len(found):
            break
    return reader, prefix, fitting or found


def _without_time(lines: Sequence[str]) -> Layout | None:
    level = rf"(?:[\[<(] *|\b)(?P<level>{_ANY_CASE})(?: *[\]>)]:?|:|\[\d+\]| +[|-]) *"
    capitals = rf"(?P<level>{_CAPITALS}) +"
    elapsed = r"(?P<elapsed>\d+) +\[(?P<thread>[^\]]*)\] +"
    for first in (level, " ?" + capitals, elapsed + capitals):
        heads = [head for line in lines if (head := for_python(first).match(line))]
        if len(heads) > len(lines) / 2:
            reader = _HeaderReader([head.string[head.end() :] for head in heads], has_level=True)
            pieces = _name_fields([first, *reader.read_to_message()], reader.values)
            return Layout("text with levels", pieces=(*pieces, REST))
    return None


def _find_timestamps(lines: Sequence[str]) -> tuple[str, list[re.Match[str]]]:
    """The timestamp that the most lines have in the same place, as found in each of them."""
    few = lines[:: len(lines) // 60 + 1]
    places = [[token.start() for token in _TOKEN_START.finditer(line, 0, 120)][:9] for line in few]
    candidates = []
    for pattern in time_patterns.PATTERNS:
        seen: Counter[int] = Counter()
        for line, starts in zip(few, places, strict=True):
            hits = (i for i, at in enumerate(starts) if time_patterns.match(pattern, line, at))
            seen.update([next(hits, -1)])
        seen.pop(-1, None)
        if not seen:
            continue
        place, hits_there = seen.most_common(1)[0]
        # Further along the line, a timestamp may be no more than part of a message.
        if place == 0 and (pattern in time_patterns.DATED or hits_there > len(few) / 5):
            candidates.append(_Candidate(pattern, hits_there, place))
        elif place and seen.total() > len(few) / (3 if pattern in time_patterns.DATED else 1.5):
            candidates.append(_Candidate(pattern, seen.total(), place))
    if not candidates:
        return "", []
    # A date at the start of the line wins, however many messages quote another.
    most = max(candidate.hits for candidate in candidates)
    good = [c for c in candidates if c.hits >= most * 0.9 or (c.token == 0 and c.dated)]
    pattern, _, place = min(good, key=lambda c: (not c.dated, c.token, -c.hits))
    found = []
    for line in lines:
        tokens = list(_TOKEN_START.finditer(line, 0, 120))[: 12 if place else 1]
        hit = next(
            (s for token in tokens if (s := time_patterns.match(pattern, line, token.start()))),
            None,
        )
        if hit and (place or hit.start() < 3):
            found.append(hit)
    return (pattern, found) if len(found) >= len(lines) / 50 else ("", [])


class _HeaderReader:
    """Reads all the sample's lines in step, taking one piece at a time off the front of each.

    A method that returns a bool tries one kind of piece, and says whether it took one.
    """

    def __init__(self, rests: list[str], has_level: bool = False) -> None:
        self.rests = rests
        self.pieces: list[str] = []
        self.values: dict[str, list[str]] = {}
        self.has_level = has_level
        self.has_name = False
        self.delimiter = ""
        self.numbers = count()

    def read_prefix(self) -> str:
        """A pattern for the whole of each text, which is what comes before the timestamp."""
        while len(self.pieces) < _MAX_PIECES and self.share("$") < _NEARLY_ALL:
            if not (
                self._take_first(_PREFIX_PUNCTUATION)
                or self._level()
                or self._take_first((*_BRACKETS, r"\[ *", _WORD, r"(?P<field>[^|,;]*)[|,;] *"))
            ):
                self.take(r"(?:[^ ].*?[ \[|=\"])??")
                break
        prefix, self.pieces = "".join(self.pieces), []
        return prefix

    def read_to_message(self) -> list[str]:
        """The pieces from here up to the message, each made optional."""
        while len(self.pieces) < _MAX_PIECES and self._take_next():
            pass
        if not self.has_level:
            self._occasional_level()
        return [p if p == SYSLOG_TAG or p == " *" else f"(?:{p})?" for p in self.pieces]

    def _take_next(self) -> bool:
        last = self.pieces[-1] if self.pieces else ""
        if self._level():
            return True
        if last == SYSLOG_TAG or (self.has_name and self.has_level and last.endswith("|$)")):
            return False
        return (
            self._punctuation()
            or self._delimited()
            or self._take_first(_BRACKETS)
            or self._host_and_tag()
            or self._words_before_level()
            or self._rest_of_bracket()
            or self._name()
            or self._number_before_more()
            or self._level_further_on()
        )

    def _level(self) -> bool:
        piece = None if self.has_level else _level_piece(self.rests)
        if piece and self.share(piece) < _NEARLY_ALL <= self.share(_LEVEL_NEARBY):
            return self._level_further_on()
        return piece is not None and self.take(piece)

    def _delimited(self) -> bool:
        """Once a delimiter such as a bar or a tab has been seen, it ends every later field."""
        delimiter = self.delimiter
        if not delimiter or (delimiter in ",;:" and self.has_level and self.has_name):
            return False
        if delimiter in ",;:":
            name = "logger" if self.has_level else "field"
            return self._take_first([rf"(?P<{name}>[^{delimiter} ]*){delimiter}"])
        # Several words are the message, even when more fields follow them.
        prose = self.share(f"[^{delimiter} ]+ [^{delimiter} ][^{delimiter}]*[{delimiter}]") > 0.5
        return not prose and self._take_first([f"(?P<field>[^{delimiter}]*?) *[{delimiter}] *"])

    def _punctuation(self) -> bool:
        for delimiter in "|\t,;:":
            tight = "" if delimiter in "|\t" else "[^ ]"
            if self.share(f"[{delimiter}]{tight}") >= _NEARLY_ALL:
                self.delimiter = delimiter
                return self.take(f"[{delimiter}]+ *")
        return self._take_first(
            (*_PUNCTUATION, _OTHER_ZONE) if len(self.pieces) == 1 else _PUNCTUATION
        )

    def _words_before_level(self) -> bool:
        if self.has_level:
            return False
        rests = self.rests
        for _ in range(1, 7):
            rests = [rest.partition(" ")[2].lstrip(" ") for rest in rests]
            if _level_piece(rests, strict=True):
                return self._name() or self._take_first((_NUMBER + r"\] *", _NUMBER + " ", _WORD))
        return False

    def _host_and_tag(self) -> bool:
        if self.has_level or self.has_name or len(self.pieces) > 1:
            return False
        host = r"\w[\w.@/-]* +"
        tag = r"[A-Za-z/(][^ ]*?(?:(?: [^ ]+)?\[\d+\]:?|:)(?: |$)"
        if self.share(host + tag) < _MOST or self.share(rf"{host}(?:{_CAPITALS}):") > 0.5:
            return False
        hosts = {rest.partition(" ")[0] for rest in self.rests}
        prose = len(hosts) > 1 + len(self.rests) / 10 or self.share("[A-Z][a-z]+ ") > 0.5
        if prose and self.share(host + r"[^ ]+\[\d+\]") < 0.1:
            return False
        self.take(r"(?P<host>[^ ]+) +")
        self._level()
        return self.take(SYSLOG_TAG)

    def _rest_of_bracket(self) -> bool:
        """What is inside the same brackets as the time, as in [12:00:00 INFO name]."""
        return self._take_first([r"(?P<field>[^\[\]]+)\] +"])

    def _name(self) -> bool:
        if self.has_name:
            return False
        if self._take_first(_NAMES[:1], _MOST + 0.1) or self._take_first(_NAMES[1:]):
            return True
        if self.share(_NAMES[1]) > 0.3 and self._take_first([_LOOSE_NAME]):
            return True
        return self.has_level and (
            self._take_first([_DOTTED], _MOST + 0.1) or self._take_first([_PADDED])
        )

    def _number_before_more(self) -> bool:
        more = (r"\]", r"-+ ", r"\[[^\]]*\] ", r"\|", *_NAMES)
        ahead = (rf"(?:#?\d+\b *){{1,3}}{capturing(piece)}" for piece in more)
        return any(self.share(piece) >= _NEARLY_ALL for piece in ahead) and self.take(_NUMBER)

    def _level_further_on(self) -> bool:
        """A level in capitals after a varying number of words, such as a thread's name."""
        piece = rf"(?P<field>.*?) *\b(?P<level>{_CAPITALS})\b:? *"
        return not self.has_level and self.share(_LEVEL_NEARBY) >= _MOST and self.take(piece)

    def _occasional_level(self) -> None:
        """Programs that have no levels often mark some of their messages with one."""
        tagged = SYSLOG_TAG in self.pieces
        bracketed = rf"[\[<](?P<level>{_ANY_CASE})[\]>]:? *"
        bare = rf"(?P<level>{_CAPITALS})(?::| -)? +"
        self._take_first((bracketed, bare), 0.3 if tagged else 0.01)

    def _take_first(self, pieces: Sequence[str], share: float = _NEARLY_ALL) -> bool:
        return any(self.share(piece) >= share and self.take(piece) for piece in pieces)

    def share(self, piece: str) -> float:
        """The fraction of the lines that continue with this piece."""
        return _share(piece, self.rests)

    def take(self, piece: str) -> bool:
        for group in ("field", "logger", "pid", "thread"):
            if piece != SYSLOG_TAG:
                piece = piece.replace(f"<{group}>", f"<{group}_{next(self.numbers)}>")
        pattern = for_python(piece)
        matches = [pattern.match(rest) for rest in self.rests]
        for group in pattern.groupindex:
            self.values[group] = [match[group] for match in matches if match and match[group]]
        self.rests = [r[m.end() :] if m else r for r, m in zip(self.rests, matches, strict=True)]
        self.pieces.append(piece)
        self.has_level |= "<level>" in piece
        self.has_name |= "<logger_" in piece or "<component>" in piece
        return True


def _share(piece: str, texts: Sequence[str]) -> float:
    return sum(map(bool, map(for_python(piece).match, texts))) / len(texts)


def _level_piece(texts: Sequence[str], strict: bool = False) -> str | None:
    """The piece that reads a level at the start of these texts, if that is what they have."""
    forms = (
        r"\[ *(?P<level>{}) *\]:? *",
        r"\[(?P<field>[^\[\]]+)[/:](?P<level>{})\]:? *",
        r"[<(](?P<level>{})[>)]:? *",
        r"(?P<level>{})\b(?:: +| *)",
        r"(?P<field>[a-z]\w*)\.(?P<level>{}):? +",
    )
    for form in forms:
        any_word = form.format("[A-Za-z]+[1-5]?")
        words = [found["level"] for text in texts if (found := for_python(any_word).match(text))]
        known = [word for word in words if word.lower() in NAMES]
        in_capitals = sum(map(str.isupper, words)) >= len(texts) * _NEARLY_ALL
        if len(known) < len(texts) * (_MOST if strict else 0.3 if in_capitals else 0.6):
            continue
        letters = {word for word in known if len(word) == 1}
        if letters and not (letters <= set("TVDIWEFC") and letters & set("DIWE")):
            continue
        if form.startswith("(?P<") and not _reads_as_level(known):
            continue
        # Unknown words in capitals are the log's own levels. Other words start the message.
        others = [word for word in words if word.lower() not in NAMES]
        if letters or all(word.isupper() for word in others):
            return any_word
        return form.format(_ANY_CASE)
    return None


def _reads_as_level(words: list[str]) -> bool:
    """Whether bare words are levels, and not messages that begin with "System" or "Log"."""
    plain = ("info", "debug", "warn", "warning", "error", "information", "notice", "trace")
    return sum(word.isupper() or word.lower() in plain for word in words) > len(words) / 2


def _name_fields(pieces: Sequence[str], values: Mapping[str, list[str]]) -> list[str]:
    """The pieces, with a column's name in place of each temporary name such as `field_3`."""
    order = groups("".join(pieces))
    fields = [group for group in order if group[-1].isdigit() and values.get(group)]
    names = {group: group for group in order if not group[-1].isdigit()}
    if "component" not in names:
        scores = {field: _component_score(field, values[field], order) for field in fields}
        if scores and max(scores.values()) > 0:
            names[max(scores, key=scores.__getitem__)] = "component"
    unknown = 0
    for field in fields:
        if field not in names:
            guesses = _likely_names(field, values[field], after_time=_follows(order, field, "time"))
            name = next((guess for guess in guesses if guess not in names.values()), None)
            unknown += name is None
            names[field] = name or f"field_{unknown}"
    return [
        re.sub(r"(?<=\(\?P<)\w+", lambda group: names[group[0]], capturing(piece, names))
        for piece in pieces
    ]


def _component_score(field: str, values: list[str], order: list[str]) -> float:
    """How likely the field is to be the component; 0 if it cannot be."""
    if field.startswith("logger"):
        return 10
    name_like = _share_passing(
        values, lambda value: _NAME.fullmatch(value) and not _ID.search(value)
    )
    dotted = _share_passing(values, _HAS_DOTS.search)
    if not field.startswith("field") or name_like < 0.7:
        return 0
    if dotted < 0.5 and _are_threads(values):
        return 0
    beside_level = "level" in order and abs(order.index(field) - order.index("level")) == 1
    class_like = dotted > 0.5 and _follows(order, field, "time")
    signs = ((class_like, 2), (len(set(values)) > 1, 1), (beside_level, 0.5))
    return 1 + sum(weight for holds, weight in signs if holds)


def _likely_names(field: str, values: list[str], after_time: bool) -> tuple[str, ...]:
    if field.startswith("pid"):
        return ("pid",)
    if after_time and all(value.isdigit() and len(value) < 8 for value in values):
        return ("pid", "tid")
    if field.startswith("thread") or _are_threads(values):
        return ("thread",)
    return ()


def _are_threads(values: list[str]) -> bool:
    return "main" in values or _share_passing(values, _THREAD.search) > 0.5


def _follows(order: list[str], field: str, other: str) -> bool:
    return other not in order or order.index(field) > order.index(other)


def _share_passing(values: list[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(value)) for value in values) / len(values)
