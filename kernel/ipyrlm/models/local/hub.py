"""Downloads from the Hugging Face hub, with progress going to the caller and not to a terminal."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.utils.tqdm import tqdm


def cached(repo: str, file: str, revision: str | None) -> Path | None:
    """The copy that the user already has in the hub's own cache, found with no request."""
    found = try_to_load_from_cache(repo, file, revision=revision)
    return Path(found) if isinstance(found, str) else None


def download(
    repo: str, file: str, revision: str | None, folder: Path, tick: Callable[[int, int], None]
) -> Path:
    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            self._done = options.get("initial", 0)
            # A Xet download has a second bar, which counts compressed bytes.
            self._counts = "downloading bytes" not in options.get("desc", "")
            super().__init__(**options | {"disable": True, "file": io.StringIO()})  # type: ignore[no-untyped-call]
            self._size = options.get("total") or 0

        def update(self, n: float | None = 1) -> None:
            self._done += int(n or 0)
            if self._counts and self._size:
                tick(min(self._done, self._size), self._size)

    return Path(hf_hub_download(repo, file, revision=revision, local_dir=folder, tqdm_class=Bar))
