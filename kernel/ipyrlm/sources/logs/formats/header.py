"""Inferring a header from the lines themselves.

The timestamp is found first. From the start of the line to it, and from it onward, the header is
then read one piece at a time: a piece is accepted when nearly every line goes on with it. Levels,
brackets, tags and delimited cells prove themselves by their form. A bare word or number could as
well begin the message, so it counts only when one of those follows it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count

from ipyrlm.sources.logs.formats import naming, time_detection
from ipyrlm.sources.logs.formats.fields import REST
from ipyrlm.sources.logs.formats.known import SYSLOG_TAG
from ipyrlm.sources.logs.formats.layout import Layout
from ipyrlm.sources.logs.formats.levels import NAMES
from ipyrlm.sources.logs.formats.regexes import capturing, for_python

_NEARLY_ALL = 0.93
_MOST = 0.75
_MAX_PIECES = 16

_WORDS = sorted((word for word in NAMES if len(word) > 1), key=lambda word: (-len(word), word))
_CAPITALS = "|".join(word.upper() for word in _WORDS if word != "system")
_ANY_CASE = f"(?i:{'|'.join(_WORDS)})"
_LEVEL_NEARBY = rf".{{0,80}}?\b(?:{_CAPITALS})\b"
_TOKEN_START = re.compile(r"(?:^|(?<=[\s\[(|,;<=\"*]))\w")

# In these, `cell` is renamed once its values have shown what it is.
_NUMBER = r"#?(?P<cell>\d+)\b *"
_WORD = r"(?P<cell>[^ \t]+)[ \t]+"
_NESTED = r"(?:[^\[\]]|\[[^\]]*\])"
_BRACKETS = (
    rf"\[(?P<thread>{_NESTED}*):(?P<named>[A-Za-z][\w$]*)@\d+\] *",
    rf"\[ *(?P<cell>{_NESTED}*?) *\] *",
    r"\( *(?P<cell>[^()]*?) *\):? +",
    r'\{(?P<cell>[^{}" ]*?)(?::\d+)?\} +',
    r"<(?P<cell>[^<> ]*)>:? +",
)
_MARKS = (r"\] *", r"[-:]+(?: +|$)", r"[,;>–—] +", "/")
# Zones that the clock does not convert are still no part of the message, nor a component.
_OTHER_ZONE = r"(?:(?:A|AC|AK|AW|B|C|H|I|N|NZ|SA)[SD]T|BRT|HKT|ICT|SGT)\b *"
_LEAD_MARKS = (r"[\]|] *", r"[A-Z], ", r"\t+", r'["*]', " +")
_NAMES = (
    r"(?P<named>[A-Za-z_][^ \t:\[]*(?:::?[A-Za-z_<][^ \t:\[]*)*)"
    r"(?::\d+|\[(?P<pid>\d+)\])? *:(?: +|$)",
    r"(?P<named>[\w$<][^ \t]*?)(?::\d+)? +-{1,2}(?: +|$)",
)
_LOOSE_NAME = r"(?P<named>[^ ]+(?: [^ ]+){0,2}?) +-(?: +|$)"
_DOTTED = r"(?P<named>[A-Za-z_][\w$-]*(?:(?:\.|::)[A-Za-z_<][\w$<>-]*)+)(?::\d+)?(?: +|\] *)"
_PADDED = r"(?P<named>[A-Za-z][^ ]*)  +"


def infer(lines: Sequence[str]) -> Layout | None:
    """The header that these lines share, or None if they have neither times nor levels."""
    shape, found = _find_stamps(lines)
    if not found:
        return _without_time(lines)
    shape = time_detection.narrowed(shape, found)
    found = [
        again for old in found if (again := time_detection.found(shape, old.string, old.start()))
    ]
    walk, lead, found = _lead(shape, found)
    walk.rests = [stamp.string[stamp.end() :] for stamp in found]
    walk.take(" *")
    pieces = [f"{lead}(?P<time>{capturing(shape)})", *walk.to_message()]
    starts = {stamp.start() for stamp in found}
    fixed = lead in ("", r"\[ *") and len(starts) == 1
    return Layout(
        "syslog" if SYSLOG_TAG in pieces else "timestamped text",
        pieces=(*naming.name_cells(pieces, walk.values), REST),
        time_at=starts.pop() if fixed else None,
    )


def _lead(shape: str, found: list[re.Match[str]]) -> tuple["_Walk", str, list[re.Match[str]]]:
    """What comes before the timestamp, and the stamps that it does come before."""
    leads = [stamp.string[: stamp.start()] for stamp in found]
    usual, _ = Counter(len(lead.split()) for lead in leads).most_common(1)[0]
    # Some of these lines may be continuations that quote a time, so try the usual ones first.
    for texts in ([lead for lead in leads if len(lead.split()) == usual], leads):
        walk = _Walk([text.removeprefix(" ") for text in texts])
        lead = walk.through_lead()
        if any(text.startswith(" ") for text in leads):
            lead = " ?" + lead  # A first column that is aligned to the right.
        fitting = [stamp for stamp in found if for_python(lead + shape).match(stamp.string)]
        if len(fitting) >= _MOST * len(found):
            break
    return walk, lead, fitting or found


def _without_time(lines: Sequence[str]) -> Layout | None:
    level = rf"(?:[\[<(] *|\b)(?P<level>{_ANY_CASE})(?: *[\]>)]:?|:|\[\d+\]| +[|-]) *"
    capitals = rf"(?P<level>{_CAPITALS}) +"
    elapsed = r"(?P<elapsed>\d+) +\[(?P<thread>[^\]]*)\] +"
    for first in (level, " ?" + capitals, elapsed + capitals):
        heads = [head for line in lines if (head := for_python(first).match(line))]
        if len(heads) > len(lines) / 2:
            walk = _Walk([head.string[head.end() :] for head in heads], has_level=True)
            pieces = naming.name_cells([first, *walk.to_message()], walk.values)
            return Layout("text with levels", pieces=(*pieces, REST))
    return None


def _find_stamps(lines: Sequence[str]) -> tuple[str, list[re.Match[str]]]:
    """The timestamp that the most lines have in the same place, as found in each of them."""
    few = lines[:: len(lines) // 60 + 1]
    places = [[token.start() for token in _TOKEN_START.finditer(line, 0, 120)][:9] for line in few]
    candidates = []
    for rank, shape in enumerate(time_detection.SHAPES):
        seen: Counter[int] = Counter()
        for line, starts in zip(few, places, strict=True):
            hits = (i for i, at in enumerate(starts) if time_detection.found(shape, line, at))
            seen.update([next(hits, -1)])
        seen.pop(-1, None)
        if not seen:
            continue
        place, hits_there = seen.most_common(1)[0]
        # Further along the line, a timestamp may be no more than part of a message.
        if place == 0 and (shape in time_detection.DATED or hits_there > len(few) / 5):
            candidates.append((hits_there, rank, place, shape))
        elif place and seen.total() > len(few) / (3 if shape in time_detection.DATED else 1.5):
            candidates.append((seen.total(), rank, place, shape))
    if not candidates:
        return "", []
    # A log that opens with a date keeps it, however many of its messages quote another.
    most = max(hits for hits, *_ in candidates)
    good = [
        c for c in candidates if c[0] >= most * 0.9 or (c[2] == 0 and c[3] in time_detection.DATED)
    ]
    _, _, place, shape = min(
        good, key=lambda c: (c[3] not in time_detection.DATED, c[2], -c[0], c[1])
    )
    found = []
    for line in lines:
        tokens = list(_TOKEN_START.finditer(line, 0, 120))[: 12 if place else 1]
        hit = next(
            (s for token in tokens if (s := time_detection.found(shape, line, token.start()))), None
        )
        if hit and (place or hit.start() < 3):
            found.append(hit)
    return (shape, found) if len(found) >= len(lines) / 50 else ("", [])


class _Walk:
    """What is left of each line, and the pieces that have been taken off its front."""

    def __init__(self, rests: list[str], has_level: bool = False) -> None:
        self.rests = rests
        self.pieces: list[str] = []
        self.values: dict[str, list[str]] = {}
        self.has_level = has_level
        self.has_name = False
        self.delimiter = ""
        self.numbers = count()

    def through_lead(self) -> str:
        """A pattern for the whole of each text, which is what comes before the timestamp."""
        while len(self.pieces) < _MAX_PIECES and self.share("$") < _NEARLY_ALL:
            if not (
                self._first(_LEAD_MARKS)
                or self._level()
                or self._first((*_BRACKETS, r"\[ *", _WORD, r"(?P<cell>[^|,;]*)[|,;] *"))
            ):
                self.take(r"(?:[^ ].*?[ \[|=\"])??")
                break
        lead, self.pieces = "".join(self.pieces), []
        return lead

    def to_message(self) -> list[str]:
        while len(self.pieces) < _MAX_PIECES and self._step():
            pass
        if not self.has_level:
            self._occasional_level()
        return [p if p == SYSLOG_TAG or p == " *" else f"(?:{p})?" for p in self.pieces]

    def _step(self) -> bool:
        last = self.pieces[-1] if self.pieces else ""
        if self._level():
            return True
        if last == SYSLOG_TAG or (self.has_name and self.has_level and last.endswith("|$)")):
            return False
        return (
            self._mark()
            or self._delimited()
            or self._first(_BRACKETS)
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
        """Once bars, tabs or the like have begun to cut a line, they cut all of its header."""
        mark = self.delimiter
        if not mark or (mark in ",;:" and self.has_level and self.has_name):
            return False
        if mark in ",;:":
            name = "named" if self.has_level else "cell"
            return self._first([rf"(?P<{name}>[^{mark} ]*){mark}"])
        # Prose is the message, even when more cells follow it.
        prose = self.share(f"[^{mark} ]+ [^{mark} ][^{mark}]*[{mark}]") > 0.5
        return not prose and self._first([f"(?P<cell>[^{mark}]*?) *[{mark}] *"])

    def _mark(self) -> bool:
        for mark in "|\t,;:":
            tight = "" if mark in "|\t" else "[^ ]"
            if self.share(f"[{mark}]{tight}") >= _NEARLY_ALL:
                self.delimiter = mark
                return self.take(f"[{mark}]+ *")
        return self._first((*_MARKS, _OTHER_ZONE) if len(self.pieces) == 1 else _MARKS)

    def _words_before_level(self) -> bool:
        if self.has_level:
            return False
        rests = self.rests
        for _ in range(1, 7):
            rests = [rest.partition(" ")[2].lstrip(" ") for rest in rests]
            if _level_piece(rests, strict=True):
                return self._name() or self._first((_NUMBER + r"\] *", _NUMBER + " ", _WORD))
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
        """What shares a bracket with the time, as in [12:00:00 INFO name]."""
        return self._first([r"(?P<cell>[^\[\]]+)\] +"])

    def _name(self) -> bool:
        if self.has_name:
            return False
        if self._first(_NAMES[:1], _MOST + 0.1) or self._first(_NAMES[1:]):
            return True
        if self.share(_NAMES[1]) > 0.3 and self._first([_LOOSE_NAME]):
            return True
        return self.has_level and (self._first([_DOTTED], _MOST + 0.1) or self._first([_PADDED]))

    def _number_before_more(self) -> bool:
        more = (r"\]", r"-+ ", r"\[[^\]]*\] ", r"\|", *_NAMES)
        ahead = (rf"(?:#?\d+\b *){{1,3}}{capturing(piece)}" for piece in more)
        return any(self.share(piece) >= _NEARLY_ALL for piece in ahead) and self.take(_NUMBER)

    def _level_further_on(self) -> bool:
        """A level in capitals after a varying number of words, such as a thread's name."""
        piece = rf"(?P<cell>.*?) *\b(?P<level>{_CAPITALS})\b:? *"
        return not self.has_level and self.share(_LEVEL_NEARBY) >= _MOST and self.take(piece)

    def _occasional_level(self) -> None:
        """Programs that have no levels often mark some of their messages with one."""
        tagged = SYSLOG_TAG in self.pieces
        bracketed = rf"[\[<](?P<level>{_ANY_CASE})[\]>]:? *"
        bare = rf"(?P<level>{_CAPITALS})(?::| -)? +"
        self._first((bracketed, bare), 0.3 if tagged else 0.01)

    def _first(self, pieces: Sequence[str], share: float = _NEARLY_ALL) -> bool:
        return any(self.share(piece) >= share and self.take(piece) for piece in pieces)

    def share(self, piece: str) -> float:
        return _share(piece, self.rests)

    def take(self, piece: str) -> bool:
        for group in ("cell", "named", "pid", "thread"):
            if piece != SYSLOG_TAG:
                piece = piece.replace(f"<{group}>", f"<{group}_{next(self.numbers)}>")
        pattern = for_python(piece)
        matches = [pattern.match(rest) for rest in self.rests]
        for group in pattern.groupindex:
            self.values[group] = [match[group] for match in matches if match and match[group]]
        self.rests = [r[m.end() :] if m else r for r, m in zip(self.rests, matches, strict=True)]
        self.pieces.append(piece)
        self.has_level |= "<level>" in piece
        self.has_name |= "<named_" in piece or "<component>" in piece
        return True


def _share(piece: str, texts: Sequence[str]) -> float:
    return sum(map(bool, map(for_python(piece).match, texts))) / len(texts)


def _level_piece(texts: Sequence[str], strict: bool = False) -> str | None:
    """The piece that reads a level at the start of these texts, if that is what they have."""
    forms = (
        r"\[ *(?P<level>{}) *\]:? *",
        r"\[(?P<cell>[^\[\]]+)[/:](?P<level>{})\]:? *",
        r"[<(](?P<level>{})[>)]:? *",
        r"(?P<level>{})\b(?:: +| *)",
        r"(?P<cell>[a-z]\w*)\.(?P<level>{}):? +",
    )
    for form in forms:
        any_word = form.format("[A-Za-z]+[1-5]?")
        words = [found["level"] for text in texts if (found := for_python(any_word).match(text))]
        known = [word for word in words if word.lower() in NAMES]
        shouted = sum(map(str.isupper, words)) >= len(texts) * _NEARLY_ALL
        if len(known) < len(texts) * (_MOST if strict else 0.3 if shouted else 0.6):
            continue
        letters = {word for word in known if len(word) == 1}
        if letters and not (letters <= set("TVDIWEFC") and letters & set("DIWE")):
            continue
        if form.startswith("(?P<") and not _reads_as_level(known):
            continue
        # A level of the log's own making is still header; the first word of a message is not.
        others = [word for word in words if word.lower() not in NAMES]
        if letters or all(word.isupper() for word in others):
            return any_word
        return form.format(_ANY_CASE)
    return None


def _reads_as_level(words: list[str]) -> bool:
    """Whether bare words are levels, and not messages that begin with "System" or "Log"."""
    plain = ("info", "debug", "warn", "warning", "error", "information", "notice", "trace")
    return sum(word.isupper() or word.lower() in plain for word in words) > len(words) / 2
