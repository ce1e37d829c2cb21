"""Logs as a kind of source in the registry."""

from collections.abc import Sequence

from ipyrlm.core.source import READING_ONLY, Anchor, Parcel, Services, Source
from ipyrlm.sources.kind import KeepCopy, Kind, LinesHeld, OpenRequest, rlm_open_call
from ipyrlm.sources.locations import Found
from ipyrlm.sources.logs import log_packing
from ipyrlm.sources.logs.io.file import Options
from ipyrlm.sources.logs.opened_log import OpenedLog, unpack_log

_ANY_LINE = range(1, 10**12)


class LogKind(Kind):
    def open(self, request: OpenRequest, services: Services) -> Source:
        options = Options(
            request.format, request.encoding, request.tz, request.year, request.dayfirst
        )
        return OpenedLog(request.found, options, services)

    def unpack(self, parcel: Parcel, services: Services) -> Source:
        return unpack_log(parcel, services)

    def code_for(
        self, name: str, parcel: Parcel, anchors: Sequence[Anchor], keep: KeepCopy
    ) -> str | None:
        lines = self.lines_in(parcel)
        anchor = next((a for a in anchors if a.files and all(map(a.may_hold, lines))), None)
        if anchor is None:
            return None
        files = list(anchor.files.values())
        opened = rlm_open_call(files[0] if len(files) == 1 else files, **anchor.options)
        if "by_time" in parcel.spec:
            opened += ".by_time()"
        if len(lines) == len(files) and all(held is None for held in lines.values()):
            return f"{name} = {opened}"
        runs = [
            (document, run.start, run.stop - 1)
            for document, held in lines.items()
            for run in ([_ANY_LINE] if held is None else held.runs())
        ]
        return f"{name} = {opened}.lines({runs!r})"

    def lines_in(self, parcel: Parcel) -> LinesHeld:
        return log_packing.lines_in(parcel)

    def select(self, whole: OpenedLog, parcel: Parcel) -> Source:
        # By location, since a file's name depends on which others were found beside it.
        assert parcel.anchor is not None
        opened = {part.file.origin.location: part for part in whole._parts}
        files, held = parcel.anchor.files, self.lines_in(parcel)
        parts = [(opened[files[name]], own) for name, own in held.items()]
        view = whole._view([part if own is None else part.only(own) for part, own in parts])
        return view.by_time() if "by_time" in parcel.spec else view

    def reopen(self, anchor: Anchor, document: str) -> Source:
        found = Found([], document, {document: anchor.files[document]}, gathered=False)
        # Only these two options bear on what the lines are.
        encoding = str(anchor.options.get("encoding", "")) or None
        as_text = Options(format=str(anchor.options.get("format", "")) or None).as_text
        return OpenedLog(found, Options("plain" if as_text else None, encoding), READING_ONLY)
