"""Finds what translating needs: the checkpoints, their data folder, and how its text was made."""

import os
from pathlib import Path
from typing import NamedTuple

from fairseq.data.data_utils import infer_language_pair

from ..checkpoints import files
from ..checkpoints.flags import language_pair, saved_section
from ..common.errors import require
from ..text.manifest import Processing, manifest_in, processing_of

WEIGHTS = "model.pt"  # in an exported folder


class Sources(NamedTuple):
    checkpoints: list[Path]
    data: Path
    processing: Processing  # in the direction that the model translates


def locate(path: Path, data: Path | None) -> Sources:
    """`path` is an exported folder, a checkpoint, or several of either, joined as in fairseq.

    By default the data is the first checkpoint's folder, or else the one that it was trained on.
    """
    parts = [path] if path.exists() else map(Path, str(path).split(os.pathsep))
    checkpoints = [part / WEIGHTS if part.is_dir() else part for part in parts]
    first = checkpoints[0]
    state = files.peek(first)
    task = saved_section(state, "task")
    if data is None:
        folders = [first.parent, *map(Path, (task.get("data") or "").split(os.pathsep)[:1])]
        data = next((x for x in folders if any(x.glob("dict.*.txt"))), None)
    require(data, f"{first} needs its dictionaries; give as --data the folder it was trained on")
    assert data is not None
    require(data.is_dir(), f"--data {data} is not a folder; name the one {first} was trained on")
    manifest = manifest_in(data)
    prepared = manifest.processing.languages if manifest else None
    source, target = language_pair(state) or prepared or infer_language_pair(str(data))
    require(source, f"neither {first} nor {data} names the languages; give its binarised --data")
    return Sources(checkpoints, data, processing_of(data, (source, target)))
