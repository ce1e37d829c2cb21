"""Making a log from files, for `rlm_open`, or from a parcel, for a child agent."""

from collections.abc import Sequence
from functools import cached_property
from operator import itemgetter

from msgspec.structs import replace

from ipyrlm.core.errors import SourceError
from ipyrlm.core.progress import Reporter
from ipyrlm.core.source import Card, Parcel, Services
from ipyrlm.sources.locations import Found, find
from ipyrlm.sources.logs import log_packing
from ipyrlm.sources.logs.io.file import LogFile, Options
from ipyrlm.sources.logs.io.parts import Part
from ipyrlm.sources.logs.io.siblings import Siblings
from ipyrlm.sources.logs.log import Log
from ipyrlm.sources.origin import pin


class OpenedLog(Log):
    """All the lines of some files, as they were on opening or at the last `refresh`."""

    _is_view_ = False

    def __init__(self, found: Found, options: Options, services: Services) -> None:
        self._title = found.title
        self._services = services
        self._options = options
        self._pin(found)

    def refresh(self) -> Log:
        self._pin(find(self._found.asked, self._services.reporter))
        return self

    def __repr__(self) -> str:
        return self._card.describe()

    @cached_property
    def _parts(self) -> Sequence[Part]:  # type: ignore[override]
        # Sorting reads the head of every file, so it waits until the order is needed.
        if not self._found.gathered or len(self._whole) < 2:
            return self._whole
        times = self._siblings.first_times()
        return [part for _, part in sorted(zip(times, self._whole, strict=True), key=itemgetter(0))]

    @cached_property
    def _card(self) -> Card:
        from ipyrlm.sources.logs.analysis.log_card import MAX_FILES, describe

        few_files = len(self._whole) <= MAX_FILES
        card = describe(self._title, self._parts if few_files else self._whole)
        notes = [f"Left out: {reason}" for reason in self._skipped[:3]]
        if len(self._skipped) > 3:
            notes.append(f"Left out: {len(self._skipped) - 3:,} more that could not be read.")
        if card.facts["format"] in ("csv", "tsv"):
            notes.append('To have its rows alone, with no columns of a log, pass kind="table".')
        return replace(card, assumptions=(*self._found.notes, *notes, *card.assumptions))

    def _pin(self, found: Found) -> None:
        """Open the files at their present sizes, and forget what was worked out before."""
        whole, skipped = _open_files(found, self._options, self._services.reporter)
        siblings = Siblings([part.file for part in whole])
        for part in whole:
            part.file.siblings = siblings
        if replace(self._options, encoding=None) != Options():
            siblings.sampled(whole[0].file)  # A wrong option is refused now, not at a query.
        self._whole, self._skipped, self._siblings, self._found = whole, skipped, siblings, found
        for stale in ("_parts", "_card", "_grouping"):
            vars(self).pop(stale, None)


def unpack_log(parcel: Parcel, services: Services) -> Log:
    parts, card = log_packing.unpack(parcel, services.reporter)
    log = Log(card.title.removeprefix("part of "), parts, services, parts)
    log._card = card
    return log


def _open_files(found: Found, options: Options, reporter: Reporter) -> tuple[list[Part], list[str]]:
    """The files that can be read and, for a folder or a glob, why each of the others cannot."""
    parts, skipped = [], []
    for name, location in found.files.items():
        try:
            parts.append(Part(LogFile.open(name, pin(location, name), options, reporter)))
        except SourceError as error:
            if not found.gathered:
                raise
            skipped.append(str(error))
    if not parts:
        raise SourceError(skipped[0])
    return parts, skipped
