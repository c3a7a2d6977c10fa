"""Writing files so that a reader sees the old one or the new one, never half of either."""

import hashlib
import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .findings import DataError, UsageError

PathLike = str | os.PathLike[str]
UNFINISHED = ".unfinished"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and move it there once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(8)}{UNFINISHED}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.filename in (None, str(scratch)):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


def check_output(path: PathLike, is_ours: Callable[[bytes], bool], kind: str) -> None:
    """Refuse a place that cannot be written, or a file whose two ends are not those of an earlier output.

    Called before the work too, so that a wrong destination does not cost an hour of it.
    """
    path = Path(path)
    place = next(folder for folder in path.absolute().parents if folder.exists())
    if not (place.is_dir() and os.access(place, os.W_OK)):
        raise UsageError(f"{place} is {'read-only' if place.is_dir() else 'not a folder'}; choose another place")
    if path.is_file():
        size = path.stat().st_size
        if not size or is_ours(read_span(path, 0, 2**16) + read_span(path, max(size - 2**16, 0), 2**16)):
            return
    if path.exists():
        raise UsageError(f"{path} exists and is not {kind}; choose another name, or remove it")


def read_span(path: PathLike, position: int, size: int) -> bytes:
    with open(path, "rb", buffering=0) as file:
        file.seek(position)
        return file.read(size)


def quick_digest(source: PathLike | bytes) -> str:
    """Many times quicker than SHA-256, for telling whether a file has changed."""
    import xxhash

    return xxhash.xxh3_128_hexdigest(source) if isinstance(source, bytes) else digests(source, xxhash.xxh3_128())[0]


def sha256(path: PathLike) -> str:
    return digests(path, hashlib.sha256())[0]


def digests(path: PathLike, *hashers: Any) -> list[str]:
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(2**18):
            for hasher in hashers:
                hasher.update(chunk)
    return [hasher.hexdigest() for hasher in hashers]


def uncache(path: PathLike) -> None:
    """Let the system reuse the memory that holds this file. What is not on disk yet is sent there, and stays."""
    if sys.platform == "linux":
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Refuse to share `folder` with another command. The lock ends with its process, however that ends."""
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise DataError.of("busy", f"{folder}: another realcomm command is writing here; wait for it to end") from None
    try:
        yield
    finally:
        lock.release()
