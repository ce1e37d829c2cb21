"""Well-known log formats, whose fields have names that could not be inferred from the lines.

Each is a header's regular expression, in pieces. A line starts a record if it matches the first.
"""

from ipyrlm.sources.logs.formats import levels
from ipyrlm.sources.logs.formats.fields import REST
from ipyrlm.sources.logs.formats.layout import WHOLE_RECORD, Layout
from ipyrlm.sources.logs.formats.time_patterns import AM_OR_PM, SPACE

_TEXT = r'(?:[^"\\]|\\.)*'
_CLOCK = r"\d\d:\d\d:\d\d(?:\.\d+)?"
_RFC3339 = rf"\d{{4}}-\d\d-\d\dT{_CLOCK}(?:Z|[+-]\d\d:?\d\d)"
_LOGCAT = rf"(?P<time>(?:\d{{4}}-)?\d\d-\d\d{SPACE}{_CLOCK}(?: [+-]\d{{4}})?)"
# Over TCP, a syslog message may be preceded by its length.
PRIORITY_NUMBER = r"(?:\d+ )?<(?P<level>\d+)>"
_UPTIME = r"\[ *(?P<uptime>\d{1,8}\.\d{6})(?: <[ \d.]+>)?\](?:\[ *[TC]\d+\])? ?"
_REQUEST = (
    rf'"(?P<message>(?:(?P<method>[A-Z]+) (?P<path>(?:[^ "\\]|\\.)+)'
    rf'(?: (?P<protocol>[A-Z]+/[\d.]+))?)?{_TEXT})"'
)
_STATUS = r"\d{3}|-"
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
    Layout(
        "access",
        trailer="extra",
        pieces=(
            r"(?:(?P<vhost>[^ ]+:\d+) )?(?P<client>[^ ,]+)(?:, [^ ,]+)* [^ ]+ "
            r"(?P<remote_user>[^\[]+) \[(?P<time>\d\d/\w{3}/\d{4}:[^\]]+)\] ",
            f"{_REQUEST} ",
            r"(?P<status>[\d-]+) (?P<bytes>[\d-]+)",
            rf'(?: "(?P<referer>{_TEXT})" "(?P<user_agent>{_TEXT})")?',
            r"(?:[ \t]+(?P<extra>.+))?",
        ),
    ),
    _format(
        "aws-elb",
        rf"(?:(?P<type>[a-z2]+) )?(?P<time>{_RFC3339}) (?P<balancer>[^ ]+) "
        r"(?P<client>[^ ]+):(?P<client_port>\d+) (?P<target>[^ ]+) (?P<request_seconds>[\d.-]+) "
        rf"(?P<target_seconds>[\d.-]+) (?P<response_seconds>[\d.-]+) (?P<status>{_STATUS}) ",
        r"(?P<target_status>[\d-]+) (?P<received_bytes>\d+) (?P<bytes>\d+) ",
        _REQUEST,
        rf'(?: "(?P<user_agent>{_TEXT})")?',
        r"(?: +(?P<extra>.+))?",
    ),
    _format(
        "aws-s3",
        r"(?P<owner>[^ ]+) (?P<bucket>[^ ]+) \[(?P<time>\d\d/\w{3}/\d{4}:[^\]]+)\] "
        r"(?P<client>[^ ]+) (?P<requester>[^ ]+) (?P<request_id>[^ ]+) "
        r"(?P<operation>[A-Z][A-Z0-9]+\.[^ ]+) (?P<key>[^ ]+) ",
        rf"(?:{_REQUEST}|-) ",
        rf"(?P<status>{_STATUS}) (?P<error_code>[^ ]+) (?P<bytes>[\d-]+) (?P<object_bytes>[\d-]+) ",
        r"(?P<total_ms>[\d-]+) (?P<turnaround_ms>[\d-]+)",
        rf'(?: (?:"(?P<referer>{_TEXT})"|-) (?:"(?P<user_agent>{_TEXT})"|-))?',
        r"(?: +(?P<extra>.+))?",
    ),
    _format(
        "uwsgi",
        r"(?:\{[^\[]*\} )?\[pid: (?P<pid>\d+)\|app: [^\]]*\] (?P<client>[^ ]*) "
        r"\((?P<remote_user>[^)]*)\) \{[^}]*\} \[(?P<time>[^\]]+)\] ",
        r"(?P<message>(?:(?P<method>[^ ]+) (?P<path>.*?) => generated (?P<bytes>\d+) bytes in "
        r"(?P<duration_ms>\d+) msecs .*?\((?P<protocol>[^ ]+) (?P<status>\d+)\))?.*)",
    ),
    _format(
        "apache-error",
        rf"\[(?P<time>\w{{3}} \w{{3}} [ \d]\d{SPACE}{_CLOCK} \d{{4}})\]{SPACE}"
        r"\[(?:(?P<component>[\w-]*):)?(?P<level>[a-z]+)\d?\] ",
        r"(?:\[pid (?P<pid>\d+)(?::tid (?P<tid>\d+))?\] )?",
        REST,
        time_at=1,
    ),
    _format(
        "nginx-error",
        rf"(?P<time>\d{{4}}/\d\d/\d\d{SPACE}{_CLOCK}){SPACE}"
        r"\[(?P<level>[a-z]+)\] (?P<pid>\d+)#(?P<tid>\d+): ",
        r"(?:\*(?P<connection>\d+) )?",
        REST,
        time_at=0,
    ),
    _format(
        "glog",
        rf"(?P<level>[IWEF])(?P<time>(?:\d\d){{2,4}}{SPACE}{_CLOCK}){SPACE}",
        r"(?: *(?P<thread>\w+) +(?P<component>[^ :\]]+):(?P<source_line>\d+)\] ?)?",
        REST,
        time_at=1,
    ),
    _format(
        "logcat",
        rf"{_LOGCAT}{SPACE}+(?P<pid>\d+) +(?P<tid>\d+) (?P<level>[VDIWEFA]) ",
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
        rf"{PRIORITY_NUMBER}1 (?P<time>{_RFC3339}|-){SPACE}(?P<host>[^ ]+) (?P<component>[^ ]+) ",
        r"(?:(?P<pid>[^ ]+) (?P<msgid>[^ ]+) (?P<data>-|(?:\[(?:[^\]\\]|\\.)*\])+) ?)?",
        REST,
        levels=levels.PRIORITY,
    ),
    _format(
        "syslog",
        rf"{PRIORITY_NUMBER} ?(?P<time>[^ \d*]+ [ \d]?\d(?: \d{{4}})?{SPACE}{_CLOCK}|"
        rf"{_RFC3339}){SPACE}"
        r"(?P<host>[^ ]+) +",
        SYSLOG_TAG,
        REST,
        levels=levels.PRIORITY,
    ),
    _format(
        "redis",
        r"\[?(?P<pid>\d+)(?::(?P<role>[XCSM])|\]) "
        rf"(?P<time>\d\d [^ ]+{SPACE}(?:\d{{4}}{SPACE})?{_CLOCK})"
        rf"{SPACE}(?P<level>[.*#-]) ",
        REST,
        levels={".": "DEBUG", "-": "DEBUG", "*": "INFO", "#": "WARN"},
    ),
    _format("dmesg", rf"(?:<(?P<level>\d+)>)?{_UPTIME}", REST, levels=levels.PRIORITY),
    _format(
        "dmesg",
        r"(?P<facility>[a-z]+\d?) *:(?P<level>emerg|alert|crit|err|warn|notice|info|debug) *: ",
        rf"(?:{_UPTIME}|\[?(?P<time>\d{{4}}-[\d-]+T[\d:,.+-]+|"
        rf"(?:[^ \]]+ +){{3}}{_CLOCK} \d{{4}})(?: <[ \d.]+>)?\]? ?)?",
        REST,
    ),
    _format(
        "chromium",
        r"\[(?:(?P<pid>\d+):)?(?:(?P<tid>\d+):)?(?P<time>\d{4}/\d{6}(?:\.\d+)?):(?:\d+:)?"
        r"(?P<level>[A-Z]+)\d*:",
        r"(?:(?P<component>[^ (:\]]+)[(:](?P<source_line>\d+)\)?\] ?)?",
        REST,
    ),
    _format(
        "weblogic",
        r"(?:####)?<(?P<time>[^<>]*\d[:.]\d\d[:.]\d\d[^<>]*)> <(?P<level>[A-Za-z]+)> "
        r"<(?P<component>[^<>]*)> <",
        # The server's own file has these fields, and its standard output does not.
        r"(?:(?P<host>[^<>]*)> <(?P<server>[^<>]*)> <(?P<thread>.*?)> <<?(?P<user>[^<>]*)>?> <)?",
        r"(?:(?:.*?> <)??(?P<message_id>(?:[A-Z]+-)?\d{6})> <)?",
        r"(?P<message>.*?)>? *$",
    ),
    _format(
        "websphere",
        r"\[(?P<time>\d[^\]]*\d:\d\d:\d\d:\d{3}[^\]]*)\] (?P<thread>[0-9a-f]{8}) "
        r"(?:id=[^ ]* +)?(?P<component>[^ ]+) +(?P<level>[A-Z1-3<>])(?: +|$)",
        REST,
        # A is audit and C configuration. O and R, a program's own output, have no level.
        levels={"A": "INFO", "C": "INFO", "1": "DEBUG"} | dict.fromkeys("23<>", "TRACE"),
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
            rf"(?P<time>[^ ]+ \d\d?, \d{{4}} \d\d?:\d\d:\d\d{SPACE}(?:{AM_OR_PM})) "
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
        keys={"time": ("time", "timestamp")},
        pieces=(
            r"# (?:Time: (?P<time>.+)(?:\n# User@Host: )?|User@Host: )",
            r"(?:(?P<user>[^\[\n]*)\[.*?\] @ +(?P<host>[^ \n]*).*\n?)?",
            r"(?:(?:# [^Q].*\n)*# Query_time: (?P<query_time>[\d.]+) +Lock_time: "
            r"(?P<lock_time>[\d.]+) +Rows_sent: (?P<rows_sent>\d+) +Rows_examined: "
            r"(?P<rows_examined>\d+).*\n?)?",
            r"(?:(?:#.*|use \S+;)\n)*(?:SET .*?timestamp=(?P<timestamp>\d+)[\d.]*;\n)?",
            REST,
        ),
    ),
    _format(
        "postgres",
        r"(?P<level>LOG|ERROR|FATAL|PANIC|WARNING|NOTICE|DETAIL|HINT|CONTEXT|STATEMENT):  \b",
        REST,
    ),
    _format("python", r"(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL):(?P<component>[^ :]+):", REST),
)
