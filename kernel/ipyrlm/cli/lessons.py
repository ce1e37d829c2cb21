"""Copy the lessons out of the package. A file that is already there is the user's, and stays."""

import hashlib
import re
import shutil
from itertools import chain, count
from pathlib import Path

import nbformat
from nbformat.sign import NotebookNotary

from ipyrlm.core.errors import RlmError

FOLDER = "ipyrlm-lessons"
_PACKAGE = Path(__file__).parents[1]
_PLACES = (_PACKAGE / "lessons", _PACKAGE.parents[1] / "notebooks")
"""Where the lessons are in a wheel, and in a checkout."""
_PATTERNS = ("*.ipynb", "*.py", "*.json", "*.md", "recordings/*.jsonl")
_EDITION = ".edition"


def copy_lessons(here: Path) -> Path:
    """Returns the path of the first lesson."""
    shipped = next((place for place in _PLACES if any(place.glob("01-*.ipynb"))), None)
    if shipped is None:
        raise RlmError("This installation has no lessons. Install ipyrlm again.")
    files = sorted(path.relative_to(shipped) for each in _PATTERNS for path in shipped.glob(each))
    edition = hashlib.sha256(b"".join((shipped / file).read_bytes() for file in files)).hexdigest()
    is_ours = re.fullmatch(rf"{FOLDER}(-\d+)?", here.name)
    folder = _folder_for(edition, here.parent if is_ours else here)
    missing = [file for file in files if not (folder / file).exists()]
    for file in missing:
        (folder / file).parent.mkdir(exist_ok=True)
        shutil.copyfile(shipped / file, folder / file)
    _trust([folder / file for file in missing if file.suffix == ".ipynb"])
    print(f"The lessons are in {folder}.")
    changed = [str(f) for f in files if (folder / f).read_bytes() != (shipped / f).read_bytes()]
    if changed:
        print(f"Kept your own {', '.join(changed)}. Delete a file to get a new copy of it.")
    return folder / next(shipped.glob("01-*.ipynb")).name


def _folder_for(edition: str, parent: Path) -> Path:
    """A lesson works only beside the scripts and recordings of its own release."""
    for name in chain([FOLDER], (f"{FOLDER}-{number}" for number in count(2))):
        folder, mark = parent / name, parent / name / _EDITION
        folder.mkdir(exist_ok=True)
        if not any(folder.glob("*.py")):
            mark.write_text(edition)
        if mark.exists() and mark.read_text() == edition:
            break
        print(f"The lessons of another version of ipyrlm stay in {folder}.")
    return folder


def _trust(notebooks: list[Path]) -> None:
    """Jupyter strips the styles from the outputs of a notebook that it has not signed."""
    notary = NotebookNotary()
    for path in notebooks:
        notary.sign(nbformat.read(path, as_version=nbformat.NO_CONVERT))
    notary.store.close()
