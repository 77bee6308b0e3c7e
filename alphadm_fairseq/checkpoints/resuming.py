"""Loads the chosen start on every worker, and puts the folder in order."""

import ast
import atexit
import copy
import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils
from fairseq.distributed import utils as distributed_utils

from ..common.errors import UserError, require
from ..common.lock import exclusive
from ..common.patching import replaced
from . import counters, files, saving
from .flags import Change
from .folder import Folder
from .start import Start, choose_start, other_model

logger = logging.getLogger(__name__)

# fairseq does not say when a run ends, so its folder is held until the next run or the exit.
held = ExitStack()
atexit.register(held.close)


def agree_on_start(cfg: Any, trainer: Any, objective: Any) -> tuple[Start, Folder | None]:
    """The start, and on the first worker the folder. An error is raised on every worker."""
    outcome: Start | str = ""
    folder = None
    if trainer.is_data_parallel_master:
        try:
            held.close()
            if not cfg.no_save:
                held.enter_context(
                    exclusive(Path(cfg.save_dir), f".lock{trainer.checkpoint_suffix}")
                )
            folder = Folder(cfg, trainer.checkpoint_suffix)
            outcome = choose_start(cfg, trainer, objective, folder)
        except (UserError, OSError) as error:
            outcome = str(error)
    if trainer.data_parallel_world_size > 1:
        group = trainer.data_parallel_process_group
        outcome = distributed_utils.broadcast_object(outcome, 0, group, trainer.device)
        if not isinstance(outcome, str) and outcome["path"] is not None:
            _require_on_every_worker(Path(outcome["path"]), trainer)
    if isinstance(outcome, str):
        raise UserError(outcome)
    return outcome, folder


def _require_on_every_worker(path: Path, trainer: Any) -> None:
    """In fairseq, a worker that cannot see the file starts from zero while the others resume."""
    blind = torch.tensor(int(not path.is_file()), device=trainer.device)
    distributed_utils.all_reduce(blind, trainer.data_parallel_process_group)
    require(
        not blind,
        f"{int(blind)} of the {trainer.data_parallel_world_size} workers cannot see {path}; "
        "keep checkpoints on a file system that all machines share, under the same path",
    )


def load(
    stock_load: Callable[..., Any], cfg: Any, trainer: Any, start: Start, **options: Any
) -> tuple[Any, Any]:
    """fairseq's load of `start`, and then what that leaves out."""
    if start["path"] is None:
        return stock_load(cfg, trainer, **options)
    changed, resets = [Change(*entry) for entry in start["changes"]], dict(start["resets"])
    # The checkpoint holds the rate, which would otherwise win over the flags.
    resets["reset_lr_scheduler"] |= any(x.name in ("lr", "lr_scheduler") for x in changed)
    chosen = copy.deepcopy(cfg)  # `cfg` stays as it was given, since it goes into checkpoints.
    chosen.update(restore_file=start["path"], finetune_from_model=None, **resets)
    try:
        with replaced(trainer.cfg.checkpoint, checkpoint_suffix=""):  # The path has it.
            extra_state, epoch_itr = stock_load(chosen, trainer, **options)
    except Exception as error:
        require("the architectures match" not in str(error), other_model(start["path"], changed))
        raise
    if not chosen.reset_dataloader:
        counters.restore_epoch_length(epoch_itr, extra_state["train_iterator"])
    if not chosen.reset_optimizer:
        if chosen.reset_lr_scheduler or any(x.section == "optimizer" for x in changed):
            with suppress(NotImplementedError):  # by an optimizer that is made of others
                _apply_optimizer_flags(chosen, trainer)
        counters.restore(start["record"].get("counters"), chosen, trainer, extra_state)
    if limit := counters.limit_reached(chosen, trainer, extra_state, epoch_itr):
        _end_finished_run(limit, trainer, start, [change.text for change in changed])
    return extra_state, epoch_itr


def _apply_optimizer_flags(cfg: Any, trainer: Any) -> None:
    """torch restores the momentum, the weight decay and the rate along with its running state."""
    wanted = dict(trainer.optimizer.optimizer_config)
    if not cfg.reset_lr_scheduler:
        wanted.pop("lr", None)
    for group in trainer.optimizer.param_groups:
        group.update(wanted | ast.literal_eval(cfg.optimizer_overrides))
    trainer.lr_step_update()


def training_size(trainer: Any) -> list[int] | None:
    """Pairs and tokens, which tell one training set from another wherever it is kept."""
    if trainer.task.has_sharded_data("train"):
        return None
    dataset = trainer.task.dataset(trainer.cfg.dataset.train_subset)
    return [len(dataset), int(dataset.sizes.sum())]


def _end_finished_run(limit: str, trainer: Any, start: Start, changed: list[str]) -> None:
    if start["record"].get("training_size") not in (None, training_size(trainer)):
        changed = [*changed, "the training data"]
    require(
        not changed,
        f"{start['path']} has already reached its {limit}, so nothing would be trained with what "
        f"has changed ({', '.join(changed)}); raise that limit, or give a new --save-dir",
    )
    logger.info("this run has already reached its %s; raise that to train on", limit)
    trainer.cfg.optimization.max_epoch = -1  # so that fairseq-train enters no epoch; 0 is no limit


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
