"""Makes a data folder appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError
from .manifest import MANIFEST, Manifest


def refuse_path_separator(out: Path) -> None:
    if os.pathsep in str(out):
        raise InputError(f"--out {out}: fairseq splits a path at '{os.pathsep}'; name another")


def check_destination(out: Path, overwrite: bool) -> None:
    """Even with `overwrite`, only files that were prepared are ever replaced."""
    refuse_path_separator(out)
    if out.resolve() == Path.cwd() or out.is_mount():  # Neither can be swapped for a new folder.
        raise InputError(
            f"--out {out} is the current folder or a mount point; give one inside it, "
            f"such as {out / 'data'}"
        )
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not (out / MANIFEST).is_file():
        raise InputError(f"{out} exists and is not prepared data; give another --out")
    if not overwrite:
        raise InputError(f"{out} exists; give another --out, or --overwrite to replace it")
    foreign = sorted(set(files_in(out)) - {MANIFEST, *Manifest.load(out).files})
    if foreign:
        raise InputError(
            f"--overwrite would delete {out / foreign[0]}, which is not prepared data; "
            "move it, or give another --out"
        )


def files_in(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


@contextmanager
def whole_folder(out: Path, overwrite: bool) -> Iterator[Path]:
    """An empty folder that becomes `out` if the block ends well. Its parent is for scratch."""
    check_destination(out, overwrite)
    place = out.resolve()
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        partial = tempfile.TemporaryDirectory(prefix=f".{place.name}.partial-", dir=place.parent)
    except OSError as error:
        raise InputError(
            f"cannot make a folder in {place.parent} ({error.strerror}); give another --out"
        ) from error
    with partial as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        yield new
        check_destination(out, overwrite)  # Much time may have passed.
        try:
            if place.exists():
                place.rename(old)
            new.rename(place)
        finally:
            if old.exists() and not place.exists():
                old.rename(place)
