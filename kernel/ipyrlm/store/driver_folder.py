"""What a program that drives a kernel shares with its harness, out of a confined kernel's reach.

In a notebook, the user's cells may change settings. A driven kernel has no user, so its settings
are the driver's, and are fixed.
"""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import msgspec

VARIABLE = "IPYRLM_DRIVER_FOLDER"
_SECONDS_FOR_A_HARNESS_TO_END = 3


@dataclass(frozen=True)
class DriverFolder:
    path: Path

    @classmethod
    def named_in(cls, environment: Mapping[str, str]) -> Self | None:
        return cls(Path(name)) if (name := environment.get(VARIABLE)) else None

    def fill(self, settings: Mapping[str, Any]) -> None:
        (self.path / "settings.json").write_bytes(msgspec.json.encode(settings))
        (self.path / "spent").write_text("0")

    def settings(self) -> dict[str, Any]:
        return dict(json.loads((self.path / "settings.json").read_bytes()))

    def report_spent(self, dollars: float | None) -> None:
        """None while the harness may still spend."""
        # It makes no new file, since the driver may be deleting the folder.
        with suppress(OSError), (self.path / "spent").open("r+") as file:
            file.truncate()
            file.write("" if dollars is None else repr(dollars))

    def spent(self) -> float | None:
        """What the harness of a dead kernel spent, or None if it ended without saying."""
        give_up = time.monotonic() + _SECONDS_FOR_A_HARNESS_TO_END
        while not (text := (self.path / "spent").read_text()) and time.monotonic() < give_up:
            time.sleep(0.05)
        return float(text) if text else None
