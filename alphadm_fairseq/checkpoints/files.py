"""One checkpoint file: reading it with every check, and writing it atomically."""

import shutil
import warnings
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import torch

from ..common.atomic import replacing
from ..common.errors import UserError
from ..compat.loading import DamagedError, checked

PARTIAL = ".tmp"
_CHUNK = 1 << 20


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

    def load() -> Any:
        is_archive = zipfile.is_zipfile(path)
        if is_archive:
            _check_sums(path, ending=".pkl")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the pickle protocol of what is no pickle
            return torch.load(str(path), map_location="cpu", weights_only=True, mmap=is_archive)

    return checked(path, load)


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
        raise UserError(
            f"cannot write {path} ({getattr(cause, 'strerror', None) or cause}), and no earlier "
            "file was harmed; check that folder and its free space, and run the same command again"
        ) from error
