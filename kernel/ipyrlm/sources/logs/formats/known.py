"""Well-known log formats, whose fields have names that could not be inferred from the lines.

Each is a header's regular expression, in pieces. A line starts a record if it matches the first.
"""

from ipyrlm.sources.logs.formats import levels
from ipyrlm.sources.logs.formats.fields import REST
from ipyrlm.sources.logs.formats.layout import WHOLE_RECORD, Layout

_TEXT = r'(?:[^"\\]|\\.)*'
_CLOCK = r"\d\d:\d\d:\d\d(?:\.\d+)?"
_RFC3339 = rf"\d{{4}}-\d\d-\d\dT{_CLOCK}(?:Z|[+-]\d\d:?\d\d)"
_LOGCAT = rf"(?P<time>(?:\d{{4}}-)?\d\d-\d\d {_CLOCK}(?: [+-]\d{{4}})?)"
# A program's name, of up to three words, and an optional process id.
SYSLOG_TAG = (
    r"(?:(?P<component>[^ :\[]+(?::[^ :\[]+)*?(?: [^ :\[]+){0,2}?)"
    r"(?:\[(?P<pid>\d+)\](?: ?\([^)]*\))?:?|:)(?: +|$))?"
)


def _format(
    name: str, *pieces: str, levels: dict[str, str] | None = None, time_at: int | None = None
) -> Layout:
    return Layout(name, pieces=pieces, levels=levels or {}, time_at=time_at)


FORMATS = (
    _format(
        "access",
        r"(?:(?P<vhost>[^ ]+:\d+) )?(?P<client>[^ ,]+)(?:, [^ ,]+)* [^ ]+ (?P<remote_user>[^\[]+) "
        r"\[(?P<time>\d\d/\w{3}/\d{4}:[^\]]+)\] ",
        rf'"(?P<message>(?:(?P<method>[A-Z]+) (?P<path>(?:[^ "\\]|\\.)+)'
        rf'(?: (?P<protocol>[A-Z]+/[\d.]+))?)?{_TEXT})" ',
        r"(?P<status>[\d-]+) (?P<bytes>[\d-]+)",
        rf'(?: "(?P<referer>{_TEXT})" "(?P<user_agent>{_TEXT})")?',
        r"(?: +(?P<extra>.+))?",
    ),
    _format(
        "apache-error",
        rf"\[(?P<time>\w{{3}} \w{{3}} [ \d]\d {_CLOCK} \d{{4}})\] "
        r"\[(?:(?P<component>[\w-]*):)?(?P<level>[a-z]+)\d?\] ",
        r"(?:\[pid (?P<pid>\d+)(?::tid (?P<tid>\d+))?\] )?",
        REST,
        time_at=1,
    ),
    _format(
        "nginx-error",
        rf"(?P<time>\d{{4}}/\d\d/\d\d {_CLOCK}) \[(?P<level>[a-z]+)\] (?P<pid>\d+)#(?P<tid>\d+): ",
        r"(?:\*(?P<connection>\d+) )?",
        REST,
        time_at=0,
    ),
    _format(
        "glog",
        rf"(?P<level>[IWEF])(?P<time>(?:\d{{4}})?\d{{4}} {_CLOCK}) ",
        r"(?: *(?P<thread>\w+) +(?P<component>[^ :\]]+):(?P<source_line>\d+)\] ?)?",
        REST,
        time_at=1,
    ),
    _format(
        "logcat",
        rf"{_LOGCAT} +(?P<pid>\d+) +(?P<tid>\d+) (?P<level>[VDIWEFA]) ",
        r"(?:(?P<component>.*?) *:(?: |$))?",
        REST,
        time_at=0,
    ),
    _format(
        "logcat",
        rf"(?:{_LOGCAT}:? )?(?P<level>[VDIWEFA])/(?P<component>[^(]*?) *\( *(?P<pid>\d+)\): ?",
        REST,
    ),
    _format(
        "syslog",
        rf"<(?P<level>\d+)>1 (?P<time>{_RFC3339}|-) (?P<host>[^ ]+) (?P<component>[^ ]+) ",
        r"(?:(?P<pid>[^ ]+) (?P<msgid>[^ ]+) (?P<data>-|(?:\[(?:[^\]\\]|\\.)*\])+) ?)?",
        REST,
        levels=levels.PRIORITY,
    ),
    _format(
        "syslog",
        rf"<(?P<level>\d+)>(?P<time>\w{{3}} [ \d]?\d {_CLOCK}|{_RFC3339}) (?P<host>[^ ]+) +",
        SYSLOG_TAG,
        REST,
        levels=levels.PRIORITY,
    ),
    _format(
        "redis",
        rf"(?P<pid>\d+):(?P<role>[XCSM]) (?P<time>\d\d \w{{3}} (?:\d{{4}} )?{_CLOCK}) "
        r"(?P<level>[.*#-]) ",
        REST,
        levels={".": "DEBUG", "-": "DEBUG", "*": "INFO", "#": "WARN"},
    ),
    _format(
        "dmesg",
        r"(?:<(?P<level>\d+)>)?\[ *(?P<uptime>\d{1,8}\.\d{6})\] ?",
        REST,
        levels=levels.PRIORITY,
    ),
    _format(
        "auditd",
        r"(?:node=(?P<host>[^ ]+) )?type=(?P<component>[^ ]+) "
        r"msg=audit\((?P<time>[^)]+):(?P<event>\d+)\) ?: ?",
        REST,
    ),
    Layout(
        "java-logging",
        header_lines=2,
        pieces=(
            r"(?P<time>[A-Z][a-z]{2} \d\d?, \d{4} \d\d?:\d\d:\d\d [AP]M) "
            r"(?P<component>\w+\.[\w$.]+)(?: (?P<method>[\w$<>]+))?(?:\n|$)",
            r"(?:(?P<level>[A-Z]+): )?",
            REST,
        ),
    ),
    Layout(
        "dotnet",
        header_lines=2,
        pieces=(
            r"(?:\[?(?P<time>\d[0-9TZ:.,/+ -]*?)\]? ?)?(?P<level>trce|dbug|info|warn|fail|crit): "
            r"(?P<component>[^ \[]+)\[(?P<event>-?\d+)\]\n? *",
            REST,
        ),
    ),
    Layout(
        "mysql-slow",
        header_lines=WHOLE_RECORD,
        unfinished="^# Time: ",
        pieces=(
            r"# (?:Time: (?P<time>.+)(?:\n# User@Host: )?|User@Host: )",
            r"(?:(?P<user>[^\[\n]*)\[.*?\] @ +(?P<host>[^ \n]*).*\n?)?",
            r"(?:(?:# [^Q].*\n)*# Query_time: (?P<query_time>[\d.]+) +Lock_time: "
            r"(?P<lock_time>[\d.]+) +Rows_sent: (?P<rows_sent>\d+) +Rows_examined: "
            r"(?P<rows_examined>\d+).*\n?)?",
            r"(?:(?:#.*|use \S+;|SET timestamp=[\d.]+;)\n)*",
            REST,
        ),
    ),
    _format("python", r"(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL):(?P<component>[^ :]+):", REST),
)
