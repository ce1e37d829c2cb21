"""Files that are not read here, such as Excel's. The refusal gives the line that loads one."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from ipyrlm.core.errors import SourceError
from ipyrlm.core.text import one_line
from ipyrlm.sources.bundles.recognition import is_named_as_bundle
from ipyrlm.sources.locations import Found
from ipyrlm.sources.origin import is_url, pin

_ZIP, _OLD_OFFICE = b"PK\3\4", b"\xd0\xcf\x11\xe0"


def refuse_unread_formats(found: Found) -> None:
    """A folder or a glob is refused only if it has nothing else."""
    refusals = (_refusal(name, location) for name, location in found.files.items())
    if found.gathered:
        first = next(refusals)
        refusal = first if first and all(refusals) else None
    else:
        refusal = next(filter(None, refusals), None)
    if refusal:
        raise SourceError(refusal)


def _refusal(name: str, location: str) -> str | None:
    if is_url(location):
        is_bundle = is_named_as_bundle(name)
        return f"{name} is a bundle. Download it, and open the file." if is_bundle else None
    with suppress(SourceError, OSError):  # Opening it will report the fault.
        path = Path(location if Path(location).is_file() else pin(location, name).path)
        with path.open("rb") as file:
            head = file.read(16)
        if advice := _advice_for(head, Path(name).suffix.lower()):
            return f"{name} is {advice(path)}"
    return None


def _advice_for(head: bytes, suffix: str) -> Callable[[Path], str] | None:
    if head == b"SQLite format 3\0":
        return _sqlite
    if head.startswith(b"%PDF-"):
        return _pdf
    if head.startswith((_ZIP, _OLD_OFFICE)) and suffix.startswith((".xls", ".ods")):
        return _workbook
    return _word if head.startswith(_ZIP) and suffix == ".docx" else None


def _workbook(path: Path) -> str:
    return (
        "a workbook. After `pip install fastexcel`, this line loads its first sheet, or with "
        "sheet_name= another:\n"
        f"import polars as pl; table = rlm_open(pl.read_excel({str(path)!r}, "
        "infer_schema_length=None))"
    )


def _sqlite(path: Path) -> str:
    tables = _tables_in(path)
    first = tables[0] if tables else "sqlite_master"
    query = 'SELECT * FROM "{}"'.format(first.replace('"', '""'))
    others = f" (the others are {one_line(', '.join(tables[1:]), 200)})" if tables[1:] else ""
    return (
        f"a SQLite database. This line loads one of its tables{others}:\n"
        f"import polars as pl, sqlite3; table = rlm_open(pl.read_database({query!r}, "
        f"sqlite3.connect({str(path)!r}), infer_schema_length=None))"
    )


def _tables_in(path: Path) -> list[str]:
    import sqlite3

    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    # As immutable, so that no journal is made beside the user's file.
    address = f"{path.as_uri()}?immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as connection:
        return [name for (name,) in connection.execute(query)]
    return []


def _pdf(path: Path) -> str:
    return (
        "a PDF. After `pip install pypdf`, this line loads its text, to name in a question as "
        "@text:\n"
        "import pypdf; text = '\\n'.join(page.extract_text() for page in "
        f"pypdf.PdfReader({str(path)!r}).pages)"
    )


def _word(path: Path) -> str:
    return (
        "a Word document. After `pip install mammoth`, this line loads its text, to name in a "
        "question as @text:\n"
        f"import mammoth; text = mammoth.extract_raw_text({str(path)!r}).value"
    )
