"""Loads the chosen start on every worker, and puts the folder in order."""

import copy
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils
from fairseq.distributed import utils as distributed_utils

from ...compat import progress
from . import files, saving
from .files import CheckpointError
from .folder import Folder
from .start import Start, choose_start

logger = logging.getLogger(__name__)


def agree_on_start(cfg: Any, trainer: Any) -> tuple[Start, Folder | None]:
    """The start, and on the first worker the folder. A refusal is raised on every worker."""
    outcome: Start | str = ""
    folder = None
    if trainer.is_data_parallel_master:
        try:
            folder = Folder(cfg, trainer.checkpoint_suffix)
            outcome = choose_start(cfg, trainer, folder)
        except (CheckpointError, OSError) as error:
            outcome = str(error)
    if trainer.data_parallel_world_size > 1:
        group = trainer.data_parallel_process_group
        outcome = distributed_utils.broadcast_object(outcome, 0, group, trainer.device)
        if not isinstance(outcome, str) and outcome["path"] is not None:
            _require_on_every_worker(Path(outcome["path"]), trainer)
    if isinstance(outcome, str):
        raise CheckpointError(outcome)
    return outcome, folder


def _require_on_every_worker(path: Path, trainer: Any) -> None:
    """In fairseq, a worker that cannot see the file starts from zero while the others resume."""
    blind = torch.tensor(int(not path.is_file()), device=trainer.device)
    distributed_utils.all_reduce(blind, trainer.data_parallel_process_group)
    if blind:
        raise CheckpointError(
            f"{int(blind)} of the {trainer.data_parallel_world_size} workers cannot see {path}; "
            "keep checkpoints on a file system that all machines share, under the same path"
        )


def load(
    stock_load: Callable[..., Any], cfg: Any, trainer: Any, start: Start, **options: Any
) -> tuple[Any, Any]:
    """fairseq's load of `start`, and then what that leaves out."""
    if start["path"] is None:
        return stock_load(cfg, trainer, **options)
    chosen = copy.deepcopy(cfg)  # `cfg` stays as it was given, since it goes into checkpoints.
    chosen.update(restore_file=start["path"], finetune_from_model=None, **start["resets"])
    with saving.replaced(trainer.cfg.checkpoint, checkpoint_suffix=""):  # The path has it.
        extra_state, epoch_itr = stock_load(chosen, trainer, **options)
    if not chosen.reset_dataloader:
        progress.restore_epoch_length(epoch_itr, extra_state["train_iterator"])
    if not chosen.reset_optimizer:
        if start["counters"] and not chosen.reset_meters:
            progress.restore_patience(start["counters"])
        if limit := progress.limit_reached(trainer, extra_state):
            logger.info("this run has already reached its %s; raise that to train on", limit)
            progress.skip_training(trainer)
    return extra_state, epoch_itr


def repair(cfg: Any, trainer: Any, start: Start, folder: Folder, extra_state: Any) -> None:
    """Leave the folder as an unbroken run would have it, as far as its files allow."""
    resets = start["resets"]
    if start["path"] is None or resets["reset_optimizer"] or resets["reset_meters"]:
        return  # Scores start afresh.
    # The checkpoint's own score to beat is wrong if the best file is a later one, or is lost.
    best = folder.best_scoring() if "best" in extra_state else None
    if best is not None:
        checkpoint_utils.save_checkpoint.best = best.score
    if cfg.no_save:
        return
    folder.tidy()
    if best is not None and not folder.best.exists():
        files.copy(best.path, folder.best)
        logger.warning("%s is made anew from %s, the best that is left", folder.best, best.path)
    path = Path(start["path"])
    if start["is_newest"] and path != folder.last:  # which a save writes last
        saving.finish_save(cfg, trainer, path, extra_state)
