"""From a model's name to a GGUF file. A file in the models folder is always a whole one."""

import os
import re
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ipyrlm.core.chat import Tokens
from ipyrlm.core.errors import ModelError, UsageError
from ipyrlm.core.folders import cache_folder
from ipyrlm.core.progress import Reporter

QUANTISATIONS = ("Q4_0", "Q8_0")
DEFAULT_QUANTISATION = "Q4_0"
_FORMAT = "v1"
_CHECKPOINT_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


class Checkpoint(NamedTuple):
    revision: str
    size: str


CHECKPOINTS = {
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
class Job:
    reporter: Reporter
    abandoned: threading.Event

    def check(self) -> None:
        if self.abandoned.is_set():
            raise Abandoned

    def ticker(self, label: str) -> Callable[[int, int], None]:
        def tick(done: int, total: int) -> None:
            self.check()
            self.reporter.progress(label, done, total)

        return tick


def locate(spec: str) -> Callable[[Job], Path]:
    """Check the name now; what is returned fetches the file, and may block for minutes."""
    if spec.lower().endswith(".gguf"):
        return lambda job: _gguf(spec, job)
    repo, _, quantisation = spec.partition(":")
    quantisation = quantisation.upper() or DEFAULT_QUANTISATION
    if repo not in CHECKPOINTS:
        raise UsageError(
            f"local/{spec} is not a model that can run here. Write local/PATH.gguf, "
            f"local/OWNER/REPO/FILE.gguf, or one of local/{', local/'.join(CHECKPOINTS)}."
        )
    if quantisation not in QUANTISATIONS:
        raise UsageError(f"{quantisation} is not on offer. Choose from {', '.join(QUANTISATIONS)}.")
    return lambda job: _converted(repo, quantisation, job)


def _gguf(spec: str, job: Job) -> Path:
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

    from ipyrlm.models.local import hub

    def fetch(work: Path) -> Path:
        job.reporter.say(f"Downloading {file} from {repo} on Hugging Face, once, to {target}.")
        return hub.download(repo, file, None, work, job.ticker(f"Downloading {file}"))

    return hub.cached(repo, file, None) or _make_once(target, fetch, job)


def _converted(repo: str, quantisation: str, job: Job) -> Path:
    title = repo.partition("/")[2]
    revision, size = CHECKPOINTS[repo]

    def make(work: Path) -> Path:
        from ipyrlm.models.local import hub
        from ipyrlm.models.local.convert import convert

        found = [path for file in _CHECKPOINT_FILES if (path := hub.cached(repo, file, revision))]
        if len(found) < len(_CHECKPOINT_FILES):
            job.reporter.say(
                f"Downloading {title} ({size}) from Hugging Face, once; after that it works "
                "offline. To use another model, interrupt and set IPYRLM_MODEL (or run "
                "`%rlm model`) to deepseek/deepseek-flash, ollama/MODEL or local/PATH.gguf."
            )
            found = [
                hub.download(repo, file, revision, work, job.ticker(f"Downloading {file}"))
                for file in _CHECKPOINT_FILES
            ]
        job.reporter.say(f"Converting {title} to {quantisation}, once, in {models_folder()}.")
        out = work / "model.gguf"
        convert(found[0].parent, out, quantisation, job.ticker(f"Converting {title}"))
        return out

    return _make_once(models_folder() / _FORMAT / f"{title}-{quantisation}.gguf", make, job)


def _make_once(target: Path, make: Callable[[Path], Path], job: Job) -> Path:
    if target.exists():
        return target
    import filelock

    work = target.with_name(f"{target.name}.partial")
    lock = filelock.FileLock(target.with_name(f"{target.name}.lock"))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        waited = False
        while not lock.is_locked:
            job.check()
            with suppress(filelock.Timeout):
                lock.acquire(timeout=0.2)
            if not lock.is_locked and not waited:
                job.reporter.say(f"Waiting for another process to prepare {target.name}.")
                waited = True
        try:
            if not target.exists():
                shutil.rmtree(work, ignore_errors=True)  # A killed process left it.
                work.mkdir()
                made = make(work)
                with made.open("rb+") as file:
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
            f"in {target.parent}; or name a file that you have, as local/PATH.gguf.",
            "unreachable",
            tokens=Tokens(),
        ) from error
    return target
