"""The files of one log. How they are read is settled once, for all of them together."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from ipyrlm.sources.logs.io.file import SMALL_BYTES, LogFile, Reading

if TYPE_CHECKING:
    from ipyrlm.sources.logs.io.settling import Settled


class Siblings:
    def __init__(self, files: Sequence[LogFile]) -> None:
        self._files = files

    @cached_property
    def is_small(self) -> bool:
        """Whether even a card can afford a survey."""
        return sum(file.likely_size for file in self._files) <= 6 * SMALL_BYTES

    def sampled(self, file: LogFile) -> Reading:
        return self._settled.readings[file]

    def surveyed(self, file: LogFile) -> Reading:
        return self._surveyed[file]

    def first_times(self) -> list[datetime]:
        """For each file in the order given. One with no times has that of the file before it."""
        times = [datetime.min]
        for file in self._files:
            times.append(self._settled.first_times.get(file) or times[-1])
        return times[1:]

    @cached_property
    def _settled(self) -> "Settled":
        from ipyrlm.sources.logs.io.settling import settle

        return settle(self._files, {})

    @cached_property
    def _surveyed(self) -> dict[LogFile, Reading]:
        from ipyrlm.sources.logs.io.survey import survey

        return survey(self._files, self._settled.readings)
