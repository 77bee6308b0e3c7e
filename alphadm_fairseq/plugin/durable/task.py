"""The task's side of the hooks in compat/hooks.py, and its record in each checkpoint."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairseq.file_io import PathManager
from fairseq.tasks.translation import TranslationTask

from ...compat import progress, record
from ...compat.refusals import refusal
from . import divergence, files, resuming, saving

logger = logging.getLogger(__name__)


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except files.CheckpointError as error:
        raise refusal(str(error)) from None


def _has_one_local_folder(cfg: Any, trainer: Any) -> bool:
    """Otherwise fairseq writes to a remote store, or a file for each worker, in its own way."""
    has_experts = getattr(trainer.cfg.model, "base_layers", 0)
    return not has_experts and not PathManager.path_requires_pathmanager(cfg.save_dir)


class DurableTask(TranslationTask):
    """fairseq's translation task, with runs that lose nothing to a fault and hide nothing."""

    def __init__(self, cfg: Any, src_dict: Any, tgt_dict: Any) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        self.loaded_dictionaries = {  # see compat/record.py
            "source": {"lang": cfg.source_lang, **record.fingerprint(src_dict)},
            "target": {"lang": cfg.target_lang, **record.fingerprint(tgt_dict)},
        }
        self._criterion: Any = None
        self._trainer: Any = None  # known only inside fairseq's training loop
        self._serial = 0
        self._counters: dict[str, Any] | None = None

    def build_criterion(self, cfg: Any) -> Any:
        self._criterion = super().build_criterion(cfg)
        return self._criterion

    def objective(self) -> dict[str, Any]:
        """The objective's settings in force, with every default filled in."""
        return {} if self._criterion is None else asdict(self._criterion.sampler.settings)

    def state_dict(self) -> dict[str, Any]:
        ours = {
            "version": record.VERSION,
            "dictionaries": self.loaded_dictionaries,
            "objective": self.objective(),
            "serial": self._serial,
            "counters": self._counters,
        }
        return {**super().state_dict(), record.KEY: ours}

    def check_checkpoint_file(self, path: str) -> None:
        with _reported():
            files.read(Path(path))

    def resume_run(
        self, stock_load: Callable[..., Any], cfg: Any, trainer: Any, **options: Any
    ) -> tuple[Any, Any]:
        self._trainer = trainer
        if not _has_one_local_folder(cfg, trainer):
            logger.warning("these checkpoints are left to fairseq: a kill can damage them")
            return stock_load(cfg, trainer, **options)
        if cfg.write_checkpoints_asynchronously:
            logger.warning("--write-checkpoints-asynchronously is ignored: it can lose checkpoints")
        with _reported():
            start, folder = resuming.agree_on_start(cfg, trainer)
            self._serial, self._counters = start["serial"], start["counters"]
            extra_state, epoch_itr = resuming.load(stock_load, cfg, trainer, start, **options)
            if folder is not None:
                resuming.repair(cfg, trainer, start, folder, extra_state)
        return extra_state, epoch_itr

    def restore_schedule(self, trainer: Any) -> None:
        if self._counters:
            progress.restore_plateau(trainer, self._counters)

    def save_run(
        self,
        stock_save: Callable[..., None],
        cfg: Any,
        trainer: Any,
        epoch_itr: Any,
        val_loss: float | None,
    ) -> None:
        _stop_if_diverged(divergence.in_weights(trainer.get_model()), trainer)
        self._serial, self._counters = self._serial + 1, progress.counters(trainer)
        with _reported():
            if _has_one_local_folder(cfg, trainer):
                saving.save(stock_save, cfg, trainer, epoch_itr, val_loss)
            else:
                stock_save(cfg, trainer, epoch_itr, val_loss)

    def post_validate(self, model: Any, stats: dict[str, Any], meters: Any) -> None:
        if self._trainer is not None:
            _stop_if_diverged(divergence.in_validation(stats), self._trainer)

    def explain_failed_update(self, trainer: Any, error: Exception) -> None:
        _stop_if_diverged(divergence.in_failed_update(error, trainer.get_model()), trainer)


def _stop_if_diverged(symptom: str | None, trainer: Any) -> None:
    if symptom is not None:
        raise refusal(divergence.advice(symptom, trainer))
