"""A project's remembered findings: one plain JSON file each, written atomically.

There is no index to damage. A file is named after its claim, so two kernels write to the same file
only to save the same finding.
"""

import os
from pathlib import Path

import msgspec

from ipyrlm.core.evidence import Claim
from ipyrlm.core.folders import state_folder
from ipyrlm.core.source import Anchor
from ipyrlm.store.private_files import write_atomically
from ipyrlm.store.reply_cache import fingerprint


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 1
    question: str
    claim: Claim
    status: str
    """The status of the answer that the claim was part of."""
    unresolved: list[str]
    anchors: list[Anchor]

    @property
    def id(self) -> str:
        places = [(e.document_id, e.start_line, e.content_hash) for e in self.claim.evidence]
        return fingerprint(self.claim.statement, places)[:8]


class Memory:
    def __init__(self, project: Path) -> None:
        key = fingerprint(os.fsencode(project.resolve()))[:16]
        self.folder = state_folder() / "memory" / key

    def save(self, finding: Finding) -> None:
        content = msgspec.json.format(msgspec.json.encode(finding))
        write_atomically(self.folder / f"{finding.id}.json", content)

    def load(self) -> tuple[list[Finding], list[Path]]:
        """The findings, and the files that could not be read, which are left as they are."""
        findings, unreadable = [], []
        for path in sorted(self.folder.glob("*.json")):
            try:
                finding = msgspec.json.decode(path.read_bytes(), type=Finding)
            except FileNotFoundError:
                continue
            except (OSError, ValueError):
                finding = None
            if finding is not None and finding.version == 1:
                findings.append(finding)
            else:
                unreadable.append(path)
        return findings, unreadable

    def forget(self, id: str) -> int:
        matching = [path for path in self.folder.glob("*.json") if id in ("all", path.stem)]
        for path in matching:
            path.unlink(missing_ok=True)
        return len(matching)
