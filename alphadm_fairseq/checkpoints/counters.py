"""The parts of a run's progress that fairseq does not save, or does not heed when it resumes."""

import sys
from typing import Any


def _early_stopping() -> Any:
    """The function on which --patience keeps its count; None outside fairseq's training loop."""
    for home in ("__main__", "fairseq_cli.train"):
        if function := getattr(sys.modules.get(home), "should_stop_early", None):
            return function
    return None


def _plateau(trainer: Any) -> Any:
    """torch's scheduler inside reduce_lr_on_plateau; None for the other schedules."""
    inner = getattr(trainer.lr_scheduler, "lr_scheduler", None)
    return inner if hasattr(inner, "num_bad_epochs") else None


def current(trainer: Any) -> dict[str, Any]:
    """The counts behind --patience and --lr-patience."""
    stopping, plateau = _early_stopping(), _plateau(trainer)
    return {
        "patience_best": getattr(stopping, "best", None),
        "patience_runs": getattr(stopping, "num_runs", 0),
        "plateau_epochs": getattr(plateau, "num_bad_epochs", 0),
    }


def restore(saved: dict[str, Any] | None, cfg: Any, trainer: Any, extra_state: Any) -> None:
    """Put back what `current` gave, and the rate decision that was due after the checkpoint."""
    stopping, plateau = _early_stopping(), _plateau(trainer)
    if saved and stopping is not None and not cfg.reset_meters:
        stopping.best, stopping.num_runs = saved["patience_best"], saved["patience_runs"]
    if cfg.reset_lr_scheduler:
        return
    if saved and plateau is not None:
        plateau.num_bad_epochs = saved["plateau_epochs"]
    # fairseq saves an epoch's checkpoint before it steps the schedule.
    position = extra_state["train_iterator"]
    epoch = position["epoch"] - 1
    if position["iterations_in_epoch"] == 0 and _validation_was_due(trainer, epoch):
        trainer.lr_step(epoch, extra_state.get("val_loss"))


def _validation_was_due(trainer: Any, epoch: int) -> bool:
    """A run also validates when it stops, where one that goes on would decide nothing."""
    dataset = trainer.cfg.dataset
    every = dataset.validate_interval_updates
    by_updates = every > 0 and trainer.get_num_updates() % every == 0
    return by_updates or epoch % dataset.validate_interval == 0


def restore_epoch_length(epoch_itr: Any, position: dict[str, Any]) -> None:
    """--skip-remainder-batch takes the batches that are left for the whole of a resumed epoch."""
    if getattr(epoch_itr, "skip_remainder_batch", False) and position["iterations_in_epoch"]:
        epoch_itr.skip_remainder_batch = False
        epoch_itr.load_state_dict(position)
        epoch_itr.skip_remainder_batch = True
        epoch_itr._next_epoch_itr.take(len(epoch_itr) - 1)


def limit_reached(cfg: Any, trainer: Any, extra_state: Any, epoch_itr: Any) -> str | None:
    """The flag that ended the run which has just been loaded, if one did.

    fairseq looks at most of these only after an update, so each restart of a finished run would
    change its weights.
    """
    limits = trainer.cfg.optimization
    hours = 0 if cfg.reset_optimizer else extra_state.get("previous_training_time", 0) / 3600
    reached = {
        "--max-update": 0 < limits.max_update <= trainer.get_num_updates(),
        "--patience": 0 < cfg.patience <= current(trainer)["patience_runs"],
        "--stop-time-hours": 0 < limits.stop_time_hours < hours,
        "--max-epoch": 0 < limits.max_epoch < epoch_itr.next_epoch_idx,
        "--stop-min-lr": trainer.get_lr() <= limits.stop_min_lr,
    }
    return next((flag for flag, is_reached in reached.items() if is_reached), None)
