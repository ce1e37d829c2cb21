"""Copy the lessons out of the package. A file that is already there is the user's, and stays."""

import shutil
from pathlib import Path

import nbformat
from nbformat.sign import NotebookNotary

from ipyrlm.core.errors import RlmError

FOLDER = "ipyrlm-lessons"
_PACKAGE = Path(__file__).parents[1]
_PLACES = (_PACKAGE / "lessons", _PACKAGE.parents[1] / "notebooks")
"""Where the lessons are in a wheel, and in a checkout."""
_SUFFIXES = (".ipynb", ".py", ".json", ".md")


def copy_lessons(here: Path) -> Path:
    """Returns the path of the first lesson."""
    shipped = next((place for place in _PLACES if any(place.glob("01-*.ipynb"))), None)
    if shipped is None:
        raise RlmError("This installation has no lessons. Install ipyrlm again.")
    folder = here if here.name == FOLDER else here / FOLDER
    folder.mkdir(exist_ok=True)
    files = sorted(path for path in shipped.iterdir() if path.suffix in _SUFFIXES)
    missing = [path for path in files if not (folder / path.name).exists()]
    for path in missing:
        shutil.copyfile(path, folder / path.name)
    _trust([path for path in missing if path.suffix == ".ipynb"])
    print(f"The lessons are in {folder}.")
    changed = [p.name for p in files if (folder / p.name).read_bytes() != p.read_bytes()]
    if changed:
        print(f"Kept your own {', '.join(changed)}. Delete a file to get a new copy of it.")
    return folder / next(shipped.glob("01-*.ipynb")).name


def _trust(notebooks: list[Path]) -> None:
    """Jupyter strips the styles from the outputs of a notebook that it has not signed."""
    notary = NotebookNotary()
    for path in notebooks:
        notary.sign(nbformat.read(path, as_version=nbformat.NO_CONVERT))
    notary.store.close()
