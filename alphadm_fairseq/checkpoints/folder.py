"""The checkpoints in --save-dir: which are intact, which is the newest, and which is the best."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ..compat.loading import DamagedError
from ..compat.record import record_in
from . import files
from .flags import saved_section

logger = logging.getLogger(__name__)

NAMES = re.compile(r"checkpoint(\d+|_\d+_\d+|_best|_last|\.best_.+_-?\d+\.\d+)")  # fairseq's


class Saved(NamedTuple):
    path: Path
    serial: int  # Saves are counted, since epochs and updates go back when a run is rewound.
    updates: int
    metric: str | None
    score: float | None

    @classmethod
    def at(cls, path: Path) -> "Saved":
        state = files.peek(path)
        saving = saved_section(state, "checkpoint")
        return cls(
            path,
            record_in(state).get("serial", 0),
            state["optimizer_history"][-1].get("num_updates", 0),
            saving.get("best_checkpoint_metric"),
            state.get("extra_state", {}).get("val_loss"),
        )


class Folder:
    """The folder as a run finds it at its start."""

    def __init__(self, cfg: Any, suffix: str) -> None:
        self._cfg, self.path = cfg, Path(cfg.save_dir)
        self.last = self.path / f"checkpoint_last{suffix}.pt"
        self.best = self.path / f"checkpoint_best{suffix}.pt"
        self._names = re.compile(NAMES.pattern + re.escape(f"{suffix}.pt"))
        self.saved: list[Saved] = []
        self.damaged: dict[Path, DamagedError] = {}
        for path in self._ending_in(""):
            try:
                if not path.is_file():
                    raise DamagedError(path, "it is a folder or a broken link")
                self.saved.append(Saved.at(path))
            except DamagedError as error:
                self._note(path, error)
        self.serial = max((saved.serial for saved in self.saved), default=0)

    def _ending_in(self, ending: str) -> list[Path]:
        paths = sorted(self.path.glob(f"checkpoint*.pt{ending}"))
        return [path for path in paths if self._names.fullmatch(path.name.removesuffix(ending))]

    def _note(self, path: Path, error: DamagedError) -> None:
        self.damaged[path] = error
        logger.warning(error.finding)

    def _first_intact(self, candidates: Iterable[Saved]) -> Saved | None:
        for saved in candidates:
            try:
                if saved.path not in self.damaged:
                    files.read(saved.path)
                    return saved
            except DamagedError as error:
                self._note(saved.path, error)
        return None

    def newest(self) -> Saved | None:
        def age(saved: Saved) -> tuple[int, bool, int]:
            return saved.serial, saved.path == self.last, saved.updates

        return self._first_intact(sorted(self.saved, key=age, reverse=True))

    def best_scoring(self) -> Saved | None:
        """checkpoint_best.pt if it is intact, or else the best of the others."""
        sign = -1 if self._cfg.maximize_best_checkpoint_metric else 1
        metric = self._cfg.best_checkpoint_metric
        ranks = {
            saved: (saved.path != self.best, sign * saved.score, -saved.serial)
            for saved in self.saved
            if saved.score is not None and saved.metric == metric
        }
        return self._first_intact(sorted(ranks, key=ranks.__getitem__))

    def tidy(self) -> None:
        """Remove what a kill left half written, and move damaged files out of the way."""
        for path in self._ending_in(files.PARTIAL):
            path.unlink()
        for path in self.damaged:
            aside = path.replace(path.with_name(f"{path.name}.damaged"))
            logger.warning("%s is kept as %s", path, aside.name)
