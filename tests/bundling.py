"""Making zip and tar files for tests."""

import io
import tarfile
import zipfile
from datetime import UTC, datetime

WRITTEN = datetime(2019, 6, 15, 12, tzinfo=UTC)


def as_bytes(content):
    if isinstance(content, list):
        content = "".join(f"{line}\n" for line in content)
    return content.encode() if isinstance(content, str) else content


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            info = zipfile.ZipInfo(name, WRITTEN.timetuple()[:6])
            archive.writestr(info, as_bytes(content), method)
    return buffer.getvalue()


def tarred(files, compression="", links=()):
    """Each link is its name, its type and its target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, kind, target in links:
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, target
            archive.addfile(info)
        for name, content in files.items():
            info, data = tarfile.TarInfo(name), as_bytes(content)
            info.size, info.mtime = len(data), int(WRITTEN.timestamp())
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()
