"""Atomic writes."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import UserError, writing


@contextmanager
def replacing(path: Path, partial: Path) -> Iterator[BinaryIO]:
    """`path` keeps its old contents until the new ones are on the disk, in `partial`."""
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()
    with suppress(OSError):  # Not every file system can sync a folder.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def write_atomically(path: Path, text: str) -> None:
    """As UTF-8, making the folder. Any number of threads and machines may write one path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")) as file:
        file.write(text.encode())


@contextmanager
def replacing_folder(out: Path) -> Iterator[Path]:
    """An empty folder that becomes `out` if the block ends well. Its parent is for scratch."""
    place = out.resolve()
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        partial = tempfile.TemporaryDirectory(prefix=f".{place.name}.partial-", dir=place.parent)
    except OSError as error:
        raise UserError(
            f"cannot make a folder in {place.parent} ({error.strerror}); name another than {out}"
        ) from error
    with writing(out), partial as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        yield new
        try:
            if place.exists():
                place.rename(old)
            new.rename(place)
        finally:
            if old.exists() and not place.exists():
                old.rename(place)
