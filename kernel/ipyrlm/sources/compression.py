"""The compressions that are read: gzip, bzip2, xz and zstd."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

_MAGIC = re.compile(rb"\x1f\x8b|BZh[1-9](1AY&SY|\x17rE8P)|\xfd7zXZ\x00|\x28\xb5\x2f\xfd")


def is_compressed(head: bytes) -> bool:
    return _MAGIC.match(head) is not None


def without_compression(name: str) -> str:
    return re.sub(r"\.(gz|zst|bz2|xz)$", "", name)


@contextmanager
def decompressed(file: IO[bytes], compressed: bool) -> Iterator[IO[bytes]]:
    if compressed:
        from xopen import xopen

        with xopen(file, "rb", threads=0) as stream:
            yield stream
    else:
        yield file
