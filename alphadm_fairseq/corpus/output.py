"""Makes a data folder appear atomically, and keeps what models of the one before need."""

import itertools
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..common.atomic import replacing_folder
from ..common.errors import UserError
from ..text.manifest import MANIFEST, Manifest
from ..text.stored import vocabulary_files

logger = logging.getLogger(__name__)


def refuse_path_separator(out: Path) -> None:
    if os.pathsep in str(out):
        raise UserError(f"--out {out}: fairseq splits a path at '{os.pathsep}'; name another")


def check_destination(out: Path, overwrite: bool) -> None:
    """Even with `overwrite`, only files that were prepared are ever replaced."""
    refuse_path_separator(out)
    if out.resolve() == Path.cwd() or out.is_mount():  # Neither can be swapped for a new folder.
        raise UserError(
            f"--out {out} is the current folder or a mount point; give one inside it, "
            f"such as {out / 'data'}"
        )
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not (out / MANIFEST).is_file():
        raise UserError(f"{out} exists and is not prepared data; give another --out")
    if not overwrite:
        raise UserError(f"{out} exists; give another --out, or --overwrite to replace it")
    foreign = sorted(set(files_in(out)) - {MANIFEST, *Manifest.load(out).files})
    if foreign:
        raise UserError(
            f"--overwrite would delete {out / foreign[0]}, which is not prepared data; "
            "move it, or give another --out"
        )


def files_in(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


@contextmanager
def atomic_folder(out: Path, overwrite: bool) -> Iterator[Path]:
    """An empty folder that becomes `out` if the block ends well."""
    check_destination(out, overwrite)
    with replacing_folder(out) as new:
        yield new
        check_destination(out, overwrite)  # Much time may have passed.
        if (out / MANIFEST).exists():
            _keep_vocabulary(out.resolve(), new)


def _vocabulary(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in vocabulary_files(folder)}


def _keep_vocabulary(old: Path, new: Path) -> None:
    """Copy what a model trained on `old` needs to a folder beside it, unless `new` has the same."""
    before, after = ((Manifest.load(x).processing, _vocabulary(x)) for x in (old, new))
    if before == after:
        return
    copy = new.with_name("vocabulary")
    copy.mkdir()
    for name in (MANIFEST, *before[1]):
        shutil.copy2(old / name, copy)
    names = (old.with_name(f"{old.name}.old-{number}") for number in itertools.count(1))
    kept = copy.rename(next(path for path in names if not os.path.lexists(path)))
    logger.warning("for a model that was trained on the replaced data, give --data %s", kept)
