"""One folder with all that a model needs to translate raw text."""

import shutil
from dataclasses import replace
from pathlib import Path

from ..checkpoints.export import export
from ..common.atomic import replacing_folder
from ..common.errors import require
from ..text.manifest import MANIFEST, manifest_in
from ..text.stored import vocabulary_files
from .sources import WEIGHTS, locate
from .translator import Translator


def export_folder(checkpoint: Path, data: Path | None, out: Path, overwrite: bool) -> None:
    (checkpoint, *others), data, _ = locate(checkpoint, data)
    require(not others, "an export holds one model; export each, and name them as in a:b")
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        own = {out / WEIGHTS, out / MANIFEST, *vocabulary_files(out)}
        is_export = (out / WEIGHTS).is_file() and set(out.iterdir()) <= own
        require(is_export, f"{out} exists and is not an export; name another folder")
        require(overwrite, f"{out} exists; name another folder, or give --overwrite to replace it")
    with replacing_folder(out) as folder:
        export(checkpoint, folder / WEIGHTS)
        Translator.load(checkpoint, data, cpu=True)  # which checks that the two belong together
        for path in vocabulary_files(data):
            shutil.copyfile(path, folder / path.name)
        if manifest := manifest_in(data):
            names = sorted(path.name for path in folder.iterdir())
            replace(manifest, files=names).save(folder)
