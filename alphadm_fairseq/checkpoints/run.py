"""One training run, as fairseq's training loop meets it: see compat/hooks.py."""

import logging
from collections.abc import Callable
from typing import Any

from fairseq.file_io import PathManager

from ..compat import record
from . import counters, divergence, resuming, saving

logger = logging.getLogger(__name__)


def _has_one_local_folder(cfg: Any, trainer: Any) -> bool:
    """Otherwise fairseq writes to a remote store, or a file for each worker, in its own way."""
    is_split = trainer.is_fsdp or getattr(trainer.cfg.model, "base_layers", 0)
    return not is_split and not PathManager.path_requires_pathmanager(cfg.save_dir)


class Run:
    """Loses nothing to a fault, and never passes one command's result off as another's."""

    def __init__(self, objective_of: Callable[[Any], dict[str, Any]]) -> None:
        """`objective_of` gives a criterion's settings in force, with every default filled in."""
        self._objective_of = objective_of
        self._record: dict[str, Any] = {}

    def load(self, stock: Callable[..., Any], cfg: Any, trainer: Any, **options: Any) -> Any:
        objective = self._objective_of(trainer.get_criterion())
        self._record = record.new_record(trainer.task) | {"objective": objective}
        trainer.task.state.merge_state_dict({record.KEY: self._record})
        trainer.task.post_validate = lambda _, stats, __: divergence.check_validation(
            stats, trainer
        )
        if not _has_one_local_folder(cfg, trainer):
            logger.warning("these checkpoints are left to fairseq: a kill can damage them")
            return stock(cfg, trainer, **options)
        if cfg.write_checkpoints_asynchronously:
            logger.warning("--write-checkpoints-asynchronously is ignored: it can lose checkpoints")

        start, folder = resuming.agree_on_start(cfg, trainer, objective)
        extra_state, epoch_itr = resuming.load(stock, cfg, trainer, start, **options)
        if folder is not None:
            resuming.repair(cfg, trainer, start, folder, extra_state)
        self._record |= {
            "serial": start["serial"],
            "training_size": resuming.training_size(trainer),
        }
        return extra_state, epoch_itr

    def save(
        self, stock: Callable[..., None], cfg: Any, trainer: Any, epoch_itr: Any, val_loss: Any
    ) -> None:
        divergence.check_weights(trainer)
        self._record["serial"] += 1
        self._record["counters"] = counters.current(trainer)
        if _has_one_local_folder(cfg, trainer):
            saving.save(stock, cfg, trainer, epoch_itr, val_loss)
        else:
            stock(cfg, trainer, epoch_itr, val_loss)

    def update_failed(self, trainer: Any, error: Exception) -> None:
        divergence.check_failed_update(error, trainer)
