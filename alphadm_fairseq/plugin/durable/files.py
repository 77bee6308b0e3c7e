"""One checkpoint file: reading it with care, and writing it whole or not at all."""

import pickle
import re
import shutil
import warnings
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import torch

from ...atomic import replacing
from ...compat.expressions import code_in
from ...compat.record import RecordError, record_in

PARTIAL = ".tmp"
_CHUNK = 1 << 20


class CheckpointError(Exception):
    """The message names the file or flag, and the remedy."""


class DamagedError(CheckpointError):
    """The file is not a whole checkpoint, so an earlier one may take its place."""

    def __init__(self, path: Path, cause: str) -> None:
        self.finding = f"{path} is not a whole checkpoint ({cause})"
        super().__init__(f"{self.finding}; name another, or restore it from a copy")


def non_finite(weights: Mapping[str, Any]) -> str | None:
    """The name of the first tensor that holds a NaN or an infinity."""
    for name, tensor in weights.items():
        # A _float_tensor only marks a device, and holds whatever was in its memory.
        is_weight = torch.is_tensor(tensor) and not name.endswith("_float_tensor")
        if is_weight and not tensor.isfinite().all():
            return name
    return None


def peek(path: Path) -> dict[str, Any]:
    """A checkpoint's contents. The tensors are mapped and not read, so this is quick."""
    if not path.is_file():
        raise CheckpointError(
            f"{path} is not a file; name a checkpoint, such as checkpoint_best.pt"
        )
    path.open("rb").close()  # Lack of permission is not damage.
    is_archive = zipfile.is_zipfile(path)
    if is_archive:
        _check_sums(path, ending=".pkl")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the pickle protocol of what is no pickle
            state = torch.load(str(path), map_location="cpu", weights_only=True, mmap=is_archive)
    except Exception as error:  # Unpickling a broken file can raise anything.
        needed = re.search(r"GLOBAL ([\w.]+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and needed:
            raise CheckpointError(
                f"{path} needs {needed[1]} to load, which could run code; ask its author for a "
                "checkpoint of plain data, as `alphadm export` writes"
            ) from error
        cause = "cut short, or another kind of file" if path.stat().st_size else "it is empty"
        raise DamagedError(path, cause) from error
    if not isinstance(state, dict) or not {"model", "optimizer_history"} <= state.keys():
        raise DamagedError(path, "fairseq did not write it")
    try:
        record_in(state.get("task_state"))
    except RecordError as error:
        raise CheckpointError(f"{path} {error}") from None
    if reason := code_in(state):
        raise CheckpointError(f"{path} {reason}")
    return state


def read(path: Path) -> dict[str, Any]:
    """:func:`peek`, and a check of every byte: torch does not verify its own checksums."""
    state = peek(path)
    if zipfile.is_zipfile(path):
        _check_sums(path)
    if name := non_finite(state["model"]):
        raise DamagedError(path, f"{name} is not finite")
    return state


def _check_sums(path: Path, ending: str = "") -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            for name in (name for name in archive.namelist() if name.endswith(ending)):
                with archive.open(name) as member:
                    while member.read(_CHUNK):  # The last read compares the checksum.
                        pass
    except Exception as error:  # A damaged header can claim any compression or encoding.
        raise DamagedError(path, "its bytes are not those that were written") from error


def write(state: Any, path: Path) -> None:
    _publish(path, lambda file: torch.save(state, file))


def copy(source: Path, path: Path) -> None:
    if source != path:
        with source.open("rb") as original:
            _publish(path, lambda file: shutil.copyfileobj(original, file, _CHUNK))


def _publish(path: Path, fill: Callable[[BinaryIO], None]) -> None:
    try:
        with replacing(path, path.with_name(path.name + PARTIAL)) as file:
            fill(file)
    except (OSError, RuntimeError) as error:  # torch's writer raises its own on top of an OSError.
        cause = error.__context__ if isinstance(error.__context__, OSError) else error
        raise CheckpointError(
            f"cannot write {path} ({getattr(cause, 'strerror', None) or cause}), and no earlier "
            "file was harmed; check that folder and its free space, and run the same command again"
        ) from error
