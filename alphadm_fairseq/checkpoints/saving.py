"""fairseq's naming and pruning of checkpoints, over writes that a kill cannot tear."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fairseq import checkpoint_utils
from fairseq.file_io import PathManager

from ..common.patching import replaced
from . import files


class _AtomicCopies(PathManager):
    """fairseq copies onto checkpoint_last.pt and checkpoint_best.pt in place."""

    @staticmethod
    def copy(src_path: str, dst_path: str, overwrite: bool = False) -> bool:
        files.copy(Path(src_path), Path(dst_path))
        return True


def _write(state: Any, filename: str, async_write: bool = False) -> None:
    """fairseq's own does not sync, and retries a failed write at the end of the same file."""
    files.write(state, Path(filename))


def save(
    stock_save: Callable[..., None], cfg: Any, trainer: Any, epoch_itr: Any, score: float | None
) -> None:
    # Asked to write in the background, fairseq would make neither the last nor the best copy.
    with (
        replaced(checkpoint_utils, PathManager=_AtomicCopies, torch_persistent_save=_write),
        replaced(cfg, write_checkpoints_asynchronously=False),
    ):
        stock_save(cfg, trainer, epoch_itr, score)


def finish_save(cfg: Any, trainer: Any, path: Path, extra_state: dict[str, Any]) -> None:
    """Do the save that wrote `path` again, for the copies that a kill may have prevented.

    fairseq is shown the run as it was at that moment, so the names are those that it chose then.
    """
    position = extra_state["train_iterator"]
    ended = position["iterations_in_epoch"] == 0
    epoch_itr = SimpleNamespace(
        epoch=position["epoch"] - ended, end_of_epoch=lambda: ended, state_dict=lambda: position
    )
    updates = files.peek(path)["optimizer_history"][-1]["num_updates"]
    as_then = SimpleNamespace(
        data_parallel_rank=0,
        should_save_checkpoint_on_current_rank=True,
        checkpoint_suffix=trainer.checkpoint_suffix,
        consolidate_optimizer=lambda: None,
        get_num_updates=lambda: updates,
        save_checkpoint=lambda name, _: files.copy(path, Path(name)),
    )
    save(checkpoint_utils.save_checkpoint, cfg, as_then, epoch_itr, extra_state.get("val_loss"))
