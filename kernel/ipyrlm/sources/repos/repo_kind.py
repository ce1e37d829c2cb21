"""Repositories as a kind of source. Every `rlm_open` loads this, so the reader is imported late."""

from collections.abc import Sequence
from typing import Any

from ipyrlm.core.source import READING_ONLY, Anchor, Parcel, Services, Source
from ipyrlm.sources.kind import KeepCopy, Kind, LinesHeld, OpenRequest, rlm_open_call_for
from ipyrlm.sources.repos.git.recognition import is_repository
from ipyrlm.sources.repos.spec import read_spec


class RepoKind(Kind):
    def recognises(self, request: OpenRequest) -> bool:
        if request.rev is not None:
            return True
        return not request.log_options and is_repository(request.location, request.reporter)

    def open(self, request: OpenRequest, services: Services) -> Source:
        from ipyrlm.sources.repos.opened_repo import OpenedRepo

        return OpenedRepo(request.location, request.rev, request.encoding, services)

    def unpack(self, parcel: Parcel, services: Services) -> Source:
        from ipyrlm.sources.repos.opened_repo import unpacked

        return unpacked(parcel, services)

    def code_for(
        self, name: str, parcel: Parcel, anchors: Sequence[Anchor], keep: KeepCopy
    ) -> str | None:
        spec = read_spec(parcel)
        for anchor in anchors:
            if anchor.revision == spec.revision:
                calls = (f".{m}({', '.join(map(repr, given))})" for m, given in spec.selection())
                return f"{name} = {rlm_open_call_for(anchor)}{''.join(calls)}"
        return None

    def lines_in(self, parcel: Parcel) -> LinesHeld:
        return read_spec(parcel).scope()

    def select(self, whole: Any, parcel: Parcel) -> Source:
        for method, arguments in read_spec(parcel).selection():
            whole = getattr(whole, method)(*arguments)
        return super().select(whole, parcel)

    def reopen(self, anchor: Anchor, document: str) -> Source:
        rev, encoding = (str(anchor.options.get(name, "")) or None for name in ("rev", "encoding"))
        return self.open(OpenRequest(anchor.root, rev, encoding=encoding), READING_ONLY)
