"""Choosing, among the keys of JSON, logfmt or a table, those that fill the standard columns."""

import re
from collections.abc import Callable, Mapping
from itertools import islice, pairwise

from msgspec.structs import replace

from ipyrlm.sources.logs.formats import levels, time_patterns
from ipyrlm.sources.logs.formats.layout import RESERVED, Layout, field_names

MAX_LISTED = 100
MAX_FIELDS = 2000

# The usual keys for each standard column, best first, in lower case and without punctuation.
USUAL_KEYS = {
    role: names.split()
    for role, names in {
        "time": "timestamp time ts t datetime realtimetimestamp eventtime timecreated "
        "timegenerated asctime logtime timeiso8601 timelocal timemillis timeunixnano tdate "
        "createdat created starttime startutc instantepochsecond recordtimetimestamp date",
        "level": "level loglevel severity severitytext levelname lvl leveldisplayname priority l s "
        "levelno severitynumber recordlevelname entrytype",
        "component": "component logger loggername loglogger syslogidentifier sourcecontext "
        "category channel target module program providername name service servicename app "
        "application comm tag source c caller",
        "message": "message msg m mt renderedmessage messagetemplate shortmessage fieldsmessage "
        "textpayload body content event log text description request",
    }.items()
}
# Failing those: how the name of a key may end, at any depth. Such a key also stays a field.
_ENDINGS = {
    "time": r"(?i:time|date|stamp|when|epoch|logged|received)"
    r"|[_.]at$|[a-z]At$|(?:^|[_.])(?:ts|start|started)$",
    "level": r"(?i)(?:level|severity|lvl)(?:_?(?:name|text|label))?$|(?:^|\.)(?:status|type)$",
    "component": r"(?i)\.logger(?:_?name)?$|^resource\.service\.name$",
    "message": r"(?i)(?<!error)(?<!err)(?<!exception)\.(?:message|msg)$|^body\.stringValue$",
}
_OTHER_TIME = re.compile("(?i)expir|deadline|until|valid|birth|due_|schedul|next")
_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d\S*)?(?: [AP]M)?")
_DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}")

Values = Mapping[int, object]
"""A key's values, by the position of each record that has one."""


def with_keys(
    layout: Layout,
    names: Mapping[str, str],
    values: Mapping[str, Values],
    records: int,
    type_of: Callable[[Values], str],
) -> Layout:
    """The layout with a column for each of these keys that is new. `names` are as written."""
    before = layout.all_keys()
    if "time" not in layout.keys:
        layout = _with_date_and_clock(layout, values)
    for role in USUAL_KEYS:
        layout = _with_role(layout, role, names, values, records)
    new = {key: name for key, name in names.items() if key not in before}
    layout = with_fields(layout, new, values, type_of)
    return replace(layout, level_doubt=_level_doubt(layout, names, values))


def with_fields(
    layout: Layout,
    names: Mapping[str, str],
    values: Mapping[str, Values],
    type_of: Callable[[Values], str],
) -> Layout:
    """The layout with a field for each of these keys, which are new to it."""
    in_roles = {key: role for role in USUAL_KEYS for key in layout.keys.get(role, ())}
    in_roles |= {layout.clock: "time"} if layout.clock else {}
    new = list(names)
    plain = [
        key for key in new if not (key in in_roles and _was_taken_up(names[key], in_roles[key]))
    ]
    commonest = sorted(plain, key=lambda key: -len(values[key]))
    listed = set(commonest[: max(MAX_LISTED - len(layout.fields) + len(layout.unlisted), 0)])
    # The keys of the standard columns are named last, so that they take no other key's name.
    own = [key for key in new if key not in plain and _normalised(names[key]) not in RESERVED]
    # So is a key whose name must be altered: user_id is then the same key in every file.
    plain.sort(key=lambda key: not names[key].isidentifier())
    chosen = [*plain, *own][: max(MAX_FIELDS - len(layout.fields), 0)]
    named = dict(zip(chosen, field_names((names[k] for k in chosen), layout.fields), strict=True))
    if layout.syntax == "table":
        listed |= set(own)
    notes = layout.assumptions
    if len(plain) > MAX_LISTED and not layout.fields:
        notes += (
            f"Of {len(plain)} fields, the {MAX_LISTED} commonest are listed. SQL may name any.",
        )
    return replace(
        layout,
        keys=layout.keys | {name: (key,) for key, name in named.items()},
        fields=layout.fields | {named[key]: type_of(values[key]) for key in new if key in named},
        unlisted=(*layout.unlisted, *(name for key, name in named.items() if key not in listed)),
        assumptions=notes,
    )


def roles_among(names: list[str]) -> int:
    """How many of the standard columns have one of their usual keys among these."""
    return sum(any(_normalised(n) in usual for n in names) for usual in USUAL_KEYS.values())


def _with_role(
    layout: Layout, role: str, names: Mapping[str, str], values: Mapping[str, Values], records: int
) -> Layout:
    for key in _candidates(role, names, values):
        taken = {key for other in USUAL_KEYS for key in layout.keys.get(other, ())}
        covered = {row for own in layout.keys.get(role, ()) for row in values.get(own, ())}
        is_usual = _normalised(names[key]) in USUAL_KEYS[role]
        # Two keys can stand for one column only if no record has both.
        if key in taken or key == layout.clock or not covered.isdisjoint(values[key]):
            continue
        texts = [str(value) for value in values[key].values()]
        if not _suits(role, texts[:30], is_usual, names[key]):
            continue
        if role == "component" and len(texts) < records / 10:
            continue
        if role == "level" and (numbers := [text for text in texts if text.isdecimal()]):
            scale = levels.scale(numbers, [_normalised(name) for name in names.values()])
            if scale is None and 2 * len(numbers) > len(texts):
                continue
            layout = replace(layout, levels=layout.levels or scale or {})
        elif role == "level" and "ok" in texts:
            layout = replace(layout, levels=layout.levels | {"ok": "INFO"})
        layout = replace(layout, keys=layout.keys | {role: (*layout.keys.get(role, ()), key)})
    return layout


def _candidates(role: str, names: Mapping[str, str], values: Mapping[str, Values]) -> list[str]:
    """The keys that may fill a standard column, the best first."""
    usual = USUAL_KEYS[role]
    ranked = [key for key in names if _normalised(names[key]) in usual]
    ranked.sort(key=lambda key: usual.index(_normalised(names[key])))
    others = [key for key in names if re.search(_ENDINGS[role], names[key])]
    if role == "time":
        others = [key for key in [*others, *list(names)[:20]] if not _OTHER_TIME.search(names[key])]
        others.sort(key=lambda key: (not _advances(values[key]), "." in names[key]))
    return list(dict.fromkeys([*ranked, *others]))


def _advances(values: Values) -> bool:
    """Whether they nearly always rise, or nearly always fall, as the times of records do."""
    steps = [a < b for a, b in pairwise(map(str, islice(values.values(), 100))) if a != b]
    return bool(steps) and not 0.1 < sum(steps) / len(steps) < 0.9


def _suits(role: str, texts: list[str], is_usual: bool, name: str) -> bool:
    """Whether most of the values look like those of this column. An unusual key must show more."""
    if role == "time":
        is_named = is_usual or re.search(_ENDINGS[role], name)
        patterns = time_patterns.OF_VALUES if is_named else time_patterns.DATED
        good = [any(time_patterns.match(pattern, text) for pattern in patterns) for text in texts]
    elif role == "level" and (is_usual or _normalised(name) == "severitylevel"):
        good = [bool(text.isdecimal() or levels.named(text)) for text in texts]
    elif role == "level":
        # "success" and "failure" are outcomes, and one letter may be anything.
        words = [text for text in texts if len(text) > 2 and levels.named(text)]
        is_level = any(re.match("(?i)info|warn|debug", word) for word in words)
        good = [is_level and (text in words or text == "ok") for text in texts]
    else:
        good = [not re.fullmatch(r"\d+|\w+=\S*", text) for text in texts]
    return sum(good) >= len(good) / 2 if is_usual else sum(good) > len(good) * 0.8


def _was_taken_up(name: str, role: str) -> bool:
    """Whether a key says so plainly what it holds that it need not be listed as a field too."""
    is_time = role == "time" and re.search("time|date", name.lower()) is not None
    return is_time or _normalised(name) in USUAL_KEYS[role]


def _with_date_and_clock(layout: Layout, values: Mapping[str, Values]) -> Layout:
    """A date and a time of day under keys side by side are read as one."""

    def holds(key: str, pattern: re.Pattern[str]) -> bool:
        texts = list(map(str, islice(values[key].values(), 30)))
        return sum(map(bool, map(pattern.fullmatch, texts))) > len(texts) / 2

    keys = list(values)[:20]
    dates = [position for position, key in enumerate(keys) if holds(key, _DATE)]
    clocks = [position for position, key in enumerate(keys) if holds(key, _CLOCK)]
    if not dates or not clocks:
        return layout
    clock = min(clocks, key=lambda position: abs(position - dates[0] - 0.5))
    return replace(layout, keys=layout.keys | {"time": (keys[dates[0]],)}, clock=keys[clock])


def _level_doubt(layout: Layout, names: Mapping[str, str], values: Mapping[str, Values]) -> str:
    if "level" in layout.keys:
        return ""
    for column, (key, *_) in layout.keys.items():
        if key in names and re.search("level|severity|lvl|priority", _normalised(names[key])):
            numbers = [str(value) for value in values[key].values()]
            is_usual = _normalised(names[key]) in USUAL_KEYS["level"]
            if is_usual and numbers and all(map(str.isdecimal, numbers)):
                return levels.doubt(column, numbers)
    return layout.level_doubt


def _normalised(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())
