"""Choosing a layout from a sample."""

import re
from collections.abc import Sequence
from datetime import datetime

from ipyrlm.sources.parsing.layout import Layout

ISO = r"^(?P<time>\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d)\S* +(?:(?P<level>TRACE|DEBUG|INFO|WARN|ERROR|FATAL)\w* +)?(?:\[[^\]]*\] )?(?:(?P<component>[\w.$]+): )?(?P<message>.*)"  # noqa: E501


def detect(
    sample: Sequence[str],
    *,
    format: str | None = None,
    tz: str | None = None,
    year: int | None = None,
    modified: datetime | None = None,
) -> Layout:
    if any(re.match(ISO, line) for line in sample):
        return Layout("timestamped text", zone=tz, pattern=ISO)
    return Layout("plain text", zone=tz)
