"""The files that a run reads: which they are, their digest, and whether they have changed."""

import hashlib
import importlib.util
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ..common.atomic import write_atomically
from ..common.errors import UserError

_PACKAGE = Path(__file__).resolve().parent.parent
_SKIPPED = re.compile(r"\..*|.*[~#]|__pycache__")  # hidden, an editor's backup, or compiled

File = tuple[Path, str]  # with the name that it has in a digest


def named_paths(flag: str, value: str) -> Iterator[Path]:
    """The files and folders in a flag's value: itself, the parts of a list, or a dict's values."""
    if flag == "--user-dir" and not Path(value).exists():  # an installed package
        spec = importlib.util.find_spec(Path(value).name)
        names = list(spec.submodule_search_locations or []) if spec else []
    else:
        names = [value, *re.split("[:,]", value), *re.findall(r""":\s*["']([^"']+)["']""", value)]
    for name in dict.fromkeys(names):
        is_number = re.fullmatch(r"\d[\d.e-]*", name)
        # Unlike Path.exists, this is False for a value that is empty, or too long for a name.
        if os.path.exists(name) and not is_number and Path(name).resolve() != _PACKAGE:  # noqa: PTH110
            yield Path(name)


def files_matching(folder: Path, patterns: Sequence[str]) -> Iterator[File]:
    return ((path, path.name) for pattern in patterns for path in folder.glob(pattern))


def files_under(paths: Sequence[Path], own: Sequence[Path]) -> Iterator[File]:
    """A folder that holds one of the sweep's `own` paths has outputs too, so only code counts."""
    for path in paths:
        if path.is_file():
            yield path, path.name
        only_code = any(x.resolve().is_relative_to(path.resolve()) for x in own)
        for folder, folders, names in os.walk(path, followlinks=True):
            folders[:] = [x for x in folders if not _SKIPPED.fullmatch(x)]
            for file in (Path(folder, x) for x in names if not _SKIPPED.fullmatch(x)):
                if (file.suffix == ".py" or not only_code) and file.is_file():
                    yield file, str(file.relative_to(path))


class Snapshot:
    """The files that `find` yields, as they were when the sweep was planned."""

    def __init__(self, find: Callable[[], Iterable[File]]) -> None:
        self._find = find
        self.stamps = self._current_stamps()
        self.digest = self._current_digest()

    def _current_stamps(self) -> dict[str, list[int]]:
        """Quick to get, and changed by any write."""
        stats = {str(path): path.stat() for path, _ in sorted(self._find())}
        return {path: [x.st_size, x.st_mtime_ns, x.st_ctime_ns] for path, x in stats.items()}

    def _current_digest(self) -> str:
        digest = hashlib.sha256()
        for path, name in sorted(self._find()):
            digest.update(os.fsencode(f"{name} {path.stat().st_size} "))
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
        return digest.hexdigest()

    def check(self) -> None:
        """Raises if the contents differ. They are read only if a file has been written to."""
        old, new = self.stamps, self._current_stamps()
        if new != old and self._current_digest() != self.digest:
            first, *others = sorted(x for x in {*old, *new} if old.get(x) != new.get(x))
            raise UserError(
                f"{first}{f' and {len(others)} more' if others else ''} changed during the sweep; "
                "run it again to use the new contents, or restore the old ones first to resume"
            )
        self.stamps = new


def check_all(snapshots: Iterable[Snapshot]) -> None:
    for snapshot in snapshots:
        snapshot.check()


class TrainingGuard:
    """Keeps a run from resuming from weights that may have been trained on other files.

    A checkpoint can be written between a change and the check that finds it, or by a command that
    outlived its sweep. So each check that passes is recorded in the run's folder.
    """

    def __init__(self, snapshots: Sequence[Snapshot], folder: Path) -> None:
        self._snapshots, self._folder, self._record = snapshots, folder, folder / "inputs.json"

    def _checked_stamps(self) -> str:
        check_all(self._snapshots)
        return json.dumps([snapshot.stamps for snapshot in self._snapshots])

    def start(self) -> None:
        """Sets the run's training aside if both its inputs and its weights are newer than the last
        check, so that it starts again."""
        stamps, checkpoints = self._checked_stamps(), list(self._folder.glob("*.pt"))
        if self._record.exists() and self._record.read_text("utf-8") != stamps:
            last_check = self._record.stat().st_mtime_ns
            if any(path.stat().st_mtime_ns >= last_check for path in checkpoints):
                aside = Path(tempfile.mkdtemp(prefix="unverified-", dir=self._folder))
                for path in (*checkpoints, *self._folder.glob("train.log")):
                    path.replace(aside / path.name)
        write_atomically(self._record, stamps)

    def check(self) -> None:
        write_atomically(self._record, self._checked_stamps())
