"""Find, download or convert a model's files. No file in the models folder is ever partial."""

import io
import os
import re
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ipyrlm.core.chat import Tokens
from ipyrlm.core.errors import ModelError, UsageError
from ipyrlm.core.folders import cache_folder
from ipyrlm.core.progress import Reporter
from ipyrlm.models.threads import in_thread

T = TypeVar("T")

QUANTISATIONS = ("Q4_0", "Q8_0")
DEFAULT_QUANTISATION = "Q4_0"
"""It is the faster and the smaller."""
_FORMAT = "v1"
_EMBEDDING_REPO = "Xenova/all-MiniLM-L6-v2"
_EMBEDDING_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")


class Checkpoint(NamedTuple):
    revision: str
    size: str
    shards: tuple[str, ...] = ("model.safetensors",)


CHECKPOINTS = {
    "HuggingFaceTB/SmolLM3-3B": Checkpoint(
        "fcdab600285a1a9288ed2b08a38e2499bb9cca79",
        "6.2 GB",
        ("model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"),
    ),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": Checkpoint(
        "31b70e2e869a7173562077fd711b654946d38674", "3.4 GB"
    ),
    "HuggingFaceTB/SmolLM2-135M-Instruct": Checkpoint(
        "12fd25f77366fa6b3b4b768ec3050bf629380bac", "270 MB"
    ),
}


def models_folder() -> Path:
    chosen = os.environ.get("IPYRLM_MODELS")
    return Path(chosen).expanduser().absolute() if chosen else cache_folder() / "models"


class Abandoned(Exception):
    """Whoever asked for the work has stopped waiting."""


@dataclass(frozen=True)
class Preparation:
    """One piece of slow work on a model: where it reports progress, and how it is told to stop."""

    reporter: Reporter
    abandoned: threading.Event

    def raise_if_abandoned(self) -> None:
        if self.abandoned.is_set():
            raise Abandoned

    def progress_callback(self, label: str) -> Callable[[int, int], None]:
        def on_progress(done: int, total: int) -> None:
            self.raise_if_abandoned()
            self.reporter.progress(label, done, total)

        return on_progress


async def in_background(work: Callable[[Preparation], T], reporter: Reporter) -> T:
    """Do the work in a thread, which is told to stop if the caller is cancelled."""
    preparation = Preparation(reporter, threading.Event())
    try:
        return await in_thread(lambda: work(preparation))
    finally:
        preparation.abandoned.set()


def embedding_files(preparation: Preparation) -> tuple[Path, Path]:
    """The embedding model's network and its tokenizer."""
    repo, revision = _EMBEDDING_REPO, _EMBEDDING_REVISION
    # Not the int8 file: there a text's vector depends on its batch, which would spoil replays.
    # llama.cpp could run this model too, but takes three times as long as ONNX Runtime.
    files = "onnx/model.onnx", "tokenizer.json"
    title = repo.partition("/")[2]

    def fetch(work: Path) -> Path:
        preparation.reporter.say(
            f"Downloading the embedding model {title} (91 MB) from Hugging Face, once. "
            "It runs on this machine."
        )
        for file in files:
            _download(repo, file, revision, work / title, preparation)
        return work / title

    network, tokenizer = (_in_hub_cache(repo, file, revision) for file in files)
    if network and tokenizer:
        return network, tokenizer
    advice = "copy that model's folder there from another machine"
    folder = _make_once(models_folder() / _FORMAT / title, fetch, preparation, advice)
    return folder / files[0], folder / files[1]


def locate(spec: str) -> Callable[[Preparation], Path]:
    """Check the name at once, and return a function that gets the file, which may take minutes."""
    if spec.lower().endswith(".gguf"):
        return lambda preparation: _gguf(spec, preparation)
    repo, _, quantisation = spec.partition(":")
    quantisation = quantisation.upper() or DEFAULT_QUANTISATION
    if repo not in CHECKPOINTS:
        raise UsageError(
            f"local/{spec} is not a model that can run here. Write local/PATH.gguf, "
            f"local/OWNER/REPO/FILE.gguf, or one of local/{', local/'.join(CHECKPOINTS)}."
        )
    if quantisation not in QUANTISATIONS:
        raise UsageError(
            f"{quantisation} is not supported. Choose from {', '.join(QUANTISATIONS)}."
        )
    return lambda preparation: _converted(repo, quantisation, preparation)


def describe_weights(spec: str) -> str | None:
    """For one of `CHECKPOINTS`: where its file is, or what getting it takes."""
    repo, _, quantisation = spec.partition(":")
    if repo not in CHECKPOINTS:
        return None
    file = _converted_file(repo, quantisation.upper() or DEFAULT_QUANTISATION)
    missing = f"not here yet: the first question downloads up to {CHECKPOINTS[repo].size}"
    return str(file) if file.exists() else missing


def _gguf(spec: str, preparation: Preparation) -> Path:
    if (path := Path(spec).expanduser()).is_file():
        return path.absolute()
    on_hub = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)/(\w[\w.+-]*(?:/\w[\w.+-]*)*)", spec)
    # A mistyped file in a folder that exists must not become a request to the hub.
    if not on_hub or path.parent.is_dir():
        raise ModelError(
            f"There is no file {path.absolute()}. Correct the path; an absolute one is written "
            "local//home/me/model.gguf.",
            "unknown_model",
            tokens=Tokens(),
        )
    repo, file = on_hub.groups()
    target = models_folder() / _FORMAT / spec
    if target.exists():
        return target

    def fetch(work: Path) -> Path:
        preparation.reporter.say(
            f"Downloading {file} from {repo} on Hugging Face, once, to {target}."
        )
        return _download(repo, file, None, work, preparation)

    return _in_hub_cache(repo, file, None) or _make_once(target, fetch, preparation)


def _converted(repo: str, quantisation: str, preparation: Preparation) -> Path:
    title = repo.partition("/")[2]
    revision, size, shards = CHECKPOINTS[repo]
    files = (*_DESCRIPTION_FILES, *shards)

    def make(work: Path) -> Path:
        from ipyrlm.models.local.convert import convert

        found = [path for file in files if (path := _in_hub_cache(repo, file, revision))]
        if len(found) < len(files):
            preparation.reporter.say(
                f"Downloading {title} ({size}) from Hugging Face, once; after that it works "
                "offline. To use another model, interrupt and set IPYRLM_MODEL (or run "
                "`%rlm model`) to deepseek/deepseek-flash, ollama/MODEL or local/PATH.gguf."
            )
            found = [_download(repo, file, revision, work, preparation) for file in files]
        preparation.reporter.say(
            f"Converting {title} to {quantisation}, once, in {models_folder()}."
        )
        out = work / "model.gguf"
        convert(
            found[0].parent, out, quantisation, preparation.progress_callback(f"Converting {title}")
        )
        return out

    return _make_once(_converted_file(repo, quantisation), make, preparation)


def _converted_file(repo: str, quantisation: str) -> Path:
    return models_folder() / _FORMAT / f"{repo.partition('/')[2]}-{quantisation}.gguf"


def _make_once(
    target: Path,
    make: Callable[[Path], Path],
    preparation: Preparation,
    advice: str = "name a file that you have, as local/PATH.gguf",
) -> Path:
    """Make a file or a folder unless it exists. A lock keeps two processes from both doing so."""
    if target.exists():
        return target
    import filelock

    work = target.with_name(f"{target.name}.partial")
    lock = filelock.FileLock(target.with_name(f"{target.name}.lock"))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        waited = False
        while not lock.is_locked:
            preparation.raise_if_abandoned()
            with suppress(filelock.Timeout):
                lock.acquire(timeout=0.2)
            if not lock.is_locked and not waited:
                preparation.reporter.say(f"Waiting for another process to prepare {target.name}.")
                waited = True
        try:
            if not target.exists():
                shutil.rmtree(work, ignore_errors=True)  # A killed process may have left it.
                work.mkdir()
                made = make(work)
                for path in filter(Path.is_file, (made, *made.rglob("*"))):
                    with path.open("rb+") as file:
                        os.fsync(file.fileno())
                made.replace(target)
        finally:
            shutil.rmtree(work, ignore_errors=True)
            lock.release()
    except Abandoned:
        raise
    except Exception as error:  # The hub's client lets its own dependencies' errors through.
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise ModelError(
            f"Cannot prepare {target.name} ({cause}). Check its name, the network, and the room "
            f"in {target.parent}; or {advice}.",
            "unreachable",
            tokens=Tokens(),
        ) from error
    return target


def _in_hub_cache(repo: str, file: str, revision: str | None) -> Path | None:
    """The copy that the user already has in Hugging Face's own cache. It makes no request."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repo, file, revision=revision)
    return Path(found) if isinstance(found, str) else None


def _download(
    repo: str, file: str, revision: str | None, folder: Path, preparation: Preparation
) -> Path:
    """Download from Hugging Face, with progress going to the reporter and not to a terminal."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils.tqdm import tqdm

    on_progress = preparation.progress_callback(f"Downloading {file}")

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
                on_progress(min(self._done, self._size), self._size)

    # This fails at once if the hub cannot be reached, where the download retries for 23 seconds.
    get_hf_file_metadata(hf_hub_url(repo, file, revision=revision))
    return Path(hf_hub_download(repo, file, revision=revision, local_dir=folder, tqdm_class=Bar))
