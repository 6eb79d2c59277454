"""Reads files out of a tar archive, and stops as soon as it unpacks to more than is believable."""

import bz2
import gzip
import io
import lzma
import tarfile
import zlib
from collections.abc import Callable, Container, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from policy_core.errors import InputError

LARGEST_MEMBER = 20_000_000
ALWAYS_UNPACKED = 100_000_000
MOST_GROWTH = 100  # Times its own size, for an archive that unpacks to more than that.

# Not left to tarfile, which unpacks a block, or a header of any size, before it can be stopped.
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def is_tar(path: Path) -> bool:
    return path.is_file() and _opener(path) is not None


def files_in_tar(path: Path, names: Container[str]) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Those with one of these names, in whatever folder."""
    try:
        with (_opener(path) or open)(path, "rb") as stream:
            metered = _Metered(path, stream)
            with tarfile.open(fileobj=metered, mode="r|") as archive:
                claimed = 0  # A sparse file is larger than its part of the stream.
                for member in archive:
                    claimed += member.size
                    metered.check(claimed)
                    inside = PurePosixPath(member.name)
                    if inside.name not in names or not member.isfile():
                        continue
                    if member.size > LARGEST_MEMBER:
                        limit = f"the limit of {LARGEST_MEMBER // 10**6} MB"
                        raise InputError(f"{path}, {inside}: the file is over {limit}")
                    if content := archive.extractfile(member):
                        yield inside, content.read()
    except (OSError, EOFError, tarfile.TarError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from error


def _opener(path: Path) -> Callable[..., Any] | None:
    with path.open("rb") as file:
        head = file.read(tarfile.BLOCKSIZE)
    if head[257:].startswith((tarfile.POSIX_MAGIC, tarfile.GNU_MAGIC)):
        return open
    return next((opener for start, opener in _OPENERS.items() if head.startswith(start)), None)


class _Metered(io.RawIOBase):
    def __init__(self, path: Path, stream: io.BufferedIOBase) -> None:
        self._path = path
        self._stream = stream
        self._most = max(ALWAYS_UNPACKED, MOST_GROWTH * path.stat().st_size)

    def read(self, size: int = -1, /) -> bytes:
        self.check(self._stream.tell())
        return self._stream.read(size)

    def check(self, unpacked: int) -> None:
        if unpacked > self._most:
            raise InputError(
                f"{self._path}: unpacked, it is over the limit of {ALWAYS_UNPACKED // 10**6} MB and"
                f" {MOST_GROWTH} times its size; if it is sound, unpack it and give the folder"
            )
