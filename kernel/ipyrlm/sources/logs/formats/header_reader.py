"""Reading the header that a sample's lines share, one piece at a time.

A piece is a small regular expression, accepted when nearly every line continues with it. Levels,
brackets, tags and delimited fields are recognised by their form. A bare word or number could also
be the start of the message, so it is accepted only when one of those follows it.
"""

import re
from collections.abc import Sequence
from itertools import count

from ipyrlm.sources.logs.formats.known import PRIORITY_NUMBER, SYSLOG_TAG
from ipyrlm.sources.logs.formats.levels import NAMES, PRIORITY, SYSLOG
from ipyrlm.sources.logs.formats.regexes import capturing, for_python
from ipyrlm.sources.logs.formats.time_patterns import SPACE
from ipyrlm.sources.logs.formats.time_words import ZONES

_NEARLY_ALL = 0.93
MOST = 0.75
_MAX_PIECES = 16

_WORDS = sorted((word for word in NAMES if len(word) > 1), key=lambda word: (-len(word), word))
CAPITALS = "|".join(word.upper() for word in _WORDS if word != "system")
ANY_CASE = f"(?i:{'|'.join(_WORDS)})"
_LEVEL_NEARBY = rf".{{0,80}}?\b(?:{CAPITALS})\b"
# PostgreSQL writes these where the level goes, on the lines that explain the one above.
_REMARKS = "DETAIL|HINT|CONTEXT|STATEMENT|QUERY|LOCATION|BACKTRACE"
_POSTGRES_LEVEL = rf"(?P<level>DEBUG[1-5]?|LOG|INFO|NOTICE|WARNING|ERROR|FATAL|PANIC|{_REMARKS}):  "
_POSTGRES_ONLY = rf".*?(?:(?:LOG|{_REMARKS}):  |\[\d+-\d+\] )"
# Network devices write syslog's severity inside a code, as in %LINK-3-UPDOWN.
_DEVICE_CODE = r"%+\d*(?P<logger>[A-Z][\w-]*?)[-/](?P<level>[0-7])[-/](?P<code>\w+)[^ :]* ?: *"

# The groups `field` (anything) and `logger` (a logger's name) are renamed by `name_fields`.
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
_PUNCTUATION = (r"\] *", "> *", r"[-:]+(?: +|$)", r"[,;>–—] +", "/")
_PLACE = r"(?:Africa|America|Asia|Atlantic|Australia|Etc|Europe|Indian|Pacific)/[\w/+-]+"
# A zone that is not converted, or that names the offset before it, is not part of the message.
_ZONE_NAME = (
    rf"(?:(?:(?:A|AC|AK|AW|B|C|H|I|N|NZ|SA)[SD]T|BRT|HKT|ICT|SGT|{'|'.join(ZONES)})\b"
    rf"|\[(?:UTC|GMT|{_PLACE})\]|{_PLACE}"
    r"|\([A-Z][A-Za-z ]+ Time\))(?: m=[+-][\d.]+)? *"
)
_PREFIX_PUNCTUATION = (r"[\]|] *", r"[A-Z], ", r"\t+", r'["*<]', "#+", " +")
_NAMES = (
    r"(?P<logger>[A-Za-z_][^ \t:\[]*(?:::?[A-Za-z_<][^ \t:\[]*)*)"
    r"(?::\d+|\[(?P<pid>\d+)\])? *:(?: +|$)",
    r"(?P<logger>[\w$<][^ \t]*?)(?::\d+)? +-{1,2}(?: +|$)",
)
_LOOSE_NAME = r"(?P<logger>[^ ]+(?: [^ ]+){0,2}?) +-(?: +|$)"
_DOTTED = r"(?P<logger>[A-Za-z_][\w$-]*(?:(?:\.|::)[A-Za-z_<][\w$<>-]*)+)(?::\d+)?(?: +|\] *)"
_PADDED = r"(?P<logger>[A-Za-z][^ ]*)  +"


class HeaderReader:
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
        self.levels: dict[str, str] = {}
        self.numbers = count()

    def read_prefix(self) -> str:
        """A pattern for the whole of each text, which is what comes before the timestamp."""
        while len(self.pieces) < _MAX_PIECES and self.share("$") < _NEARLY_ALL:
            if not (
                self._priority()
                or self._take_first(_PREFIX_PUNCTUATION)
                or self._level()
                or self._take_first((*_BRACKETS, r"\[ *", _WORD, r"(?P<field>[^|,;]*)[|,;] *"))
            ):
                self.take(r"(?:[^ ].*?[ \[|=\"<(])??")
                break
        prefix, self.pieces = "".join(self.pieces), []
        return prefix

    def read_any_level(self) -> str:
        """A pattern for each text up to its level, if they have one."""
        if not self._level():
            self._level_further_on()
        prefix, self.pieces = "".join(f"(?:{piece})?" for piece in self.pieces), []
        return prefix

    def read_after(self, timestamps: Sequence[re.Match[str]]) -> list[str]:
        """The pieces from the end of these timestamps up to the message."""
        self.rests = [timestamp.string[timestamp.end() :] for timestamp in timestamps]
        named = self.share(f"{SPACE}*{_ZONE_NAME}") >= _NEARLY_ALL
        self.take(f"{SPACE}*(?:{_ZONE_NAME})?" if named else f"{SPACE}*")
        return [self.pieces[0], *self.read_to_message()[1:]]

    def read_to_message(self) -> list[str]:
        """The pieces from here up to the message, each made optional."""
        if not (self._postgres() or self._device_code()):
            while len(self.pieces) < _MAX_PIECES and self._take_next():
                pass
        if not self.has_level:
            self._occasional_level()
        return [p if p == SYSLOG_TAG else f"(?:{p})?" for p in self.pieces]

    def _postgres(self) -> bool:
        """PostgreSQL's level, after a log_line_prefix that may hold anything or vary by line."""
        if self.has_level or not any(":  " in rest for rest in self.rests[:50]):
            return False
        if self.share(f".*?{_POSTGRES_LEVEL}") < MOST or not self.share(_POSTGRES_ONLY):
            return False
        if self.share(r"[^ ]+ [\w.-]+\[\d+\]: ") >= _NEARLY_ALL:
            self._host_and_tag()
        else:
            self._take_first([r":?(?P<field>[^\[]*?)[ :]*\[(?P<pid>\d+)\]:? *"])
        # A gap with no colon cannot reach into the message, which allows a faster reading.
        plain = self.share(f"[^:]*?{_POSTGRES_LEVEL}") == self.share(f".*?{_POSTGRES_LEVEL}")
        return self.take(f"(?P<field>{'[^:]' if plain else '.'}*?) *{_POSTGRES_LEVEL} *")

    def _priority(self) -> bool:
        """Syslog's facility and severity, as one number at the very start."""
        if self.pieces or not self._take_first([PRIORITY_NUMBER]):
            return False
        self.levels = PRIORITY
        return True

    def _device_code(self) -> bool:
        code = _DEVICE_CODE.replace("?P<level>", "?:") if self.has_level else _DEVICE_CODE
        marked = sum("%" in rest for rest in self.rests) >= len(self.rests) * MOST
        if not (marked and self._take_first([rf"[: ]*(?P<field>[^%]*?)[: ]*{code}"], MOST)):
            return False
        self.levels = self.levels or SYSLOG
        return True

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
        return self._take_first(_PUNCTUATION)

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
        if self.share(host + tag) < MOST or self.share(rf"{host}(?:{CAPITALS}):") > 0.5:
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
        if self._take_first(_NAMES[:1], MOST + 0.1) or self._take_first(_NAMES[1:]):
            return True
        if self.share(_NAMES[1]) > 0.3 and self._take_first([_LOOSE_NAME]):
            return True
        return self.has_level and (
            self._take_first([_DOTTED], MOST + 0.1) or self._take_first([_PADDED])
        )

    def _number_before_more(self) -> bool:
        more = (r"\]", r"-+ ", r"\[[^\]]*\] ", r"\|", *_NAMES)
        ahead = (rf"(?:#?\d+\b *){{1,3}}{capturing(piece)}" for piece in more)
        return any(self.share(piece) >= _NEARLY_ALL for piece in ahead) and self.take(_NUMBER)

    def _level_further_on(self) -> bool:
        """A level in capitals after a varying number of words, such as a thread's name."""
        piece = rf"(?P<field>.*?) *\b(?P<level>{CAPITALS})\b:? *"
        return not self.has_level and self.share(_LEVEL_NEARBY) >= MOST and self.take(piece)

    def _occasional_level(self) -> None:
        """Programs that have no levels often mark some of their messages with one."""
        tagged = SYSLOG_TAG in self.pieces
        bracketed = rf"(?:##)?[\[<](?P<level>{ANY_CASE})[\]>]:? *"
        bare = rf"(?P<level>{CAPITALS})(?::| -)? +"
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
        r"\[(?P<level>{}):\d+\] *",
        r"\[(?P<field>[^\[\]]+)[/:](?P<level>{})\]:? *",
        r"[<(](?P<level>{})[>)]:? *",
        r"(?P<level>{})\b(?:: +| *)",
        r"(?P<field>[a-z]\w*)\.(?P<level>{}):? +",
        r"(?P<field>[a-z]\w*),(?P<level>{})(?:,[a-z,]+)? +",
    )
    for form in forms:
        any_word = form.format("[A-Za-z]+[1-5]?")
        words = [found["level"] for text in texts if (found := for_python(any_word).match(text))]
        known = [word for word in words if word.lower() in NAMES]
        in_capitals = sum(map(str.isupper, words)) >= len(texts) * _NEARLY_ALL
        if len(known) < len(texts) * (MOST if strict else 0.3 if in_capitals else 0.6):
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
        return form.format(ANY_CASE)
    return None


def _reads_as_level(words: list[str]) -> bool:
    """Whether bare words are levels, and not messages that begin with "System" or "Log"."""
    plain = ("info", "debug", "warn", "warning", "error", "information", "notice", "trace")
    return sum(word.isupper() or word.lower() in plain for word in words) > len(words) / 2
