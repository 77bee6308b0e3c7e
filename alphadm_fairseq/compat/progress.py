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


def counters(trainer: Any) -> dict[str, Any]:
    """The counts behind --patience and --lr-patience."""
    stopping, plateau = _early_stopping(), _plateau(trainer)
    return {
        "patience_best": getattr(stopping, "best", None),
        "patience_runs": getattr(stopping, "num_runs", 0),
        "plateau_epochs": getattr(plateau, "num_bad_epochs", 0),
    }


def restore_patience(saved: dict[str, Any]) -> None:
    stopping = _early_stopping()
    if stopping is not None:
        stopping.best, stopping.num_runs = saved["patience_best"], saved["patience_runs"]


def restore_plateau(trainer: Any, saved: dict[str, Any]) -> None:
    plateau = _plateau(trainer)
    if plateau is not None:
        plateau.num_bad_epochs = saved["plateau_epochs"]


def restore_epoch_length(epoch_itr: Any, position: dict[str, Any]) -> None:
    """--skip-remainder-batch takes the batches that are left for the whole of a resumed epoch."""
    if getattr(epoch_itr, "skip_remainder_batch", False) and position["iterations_in_epoch"]:
        epoch_itr.skip_remainder_batch = False
        epoch_itr.load_state_dict(position)
        epoch_itr.skip_remainder_batch = True
        epoch_itr._next_epoch_itr.take(len(epoch_itr) - 1)


def limit_reached(trainer: Any, extra_state: dict[str, Any]) -> str | None:
    """The flag that ended the run which has just been loaded, if one did.

    fairseq looks at these limits only after an update, so each restart of a finished run would
    change its weights.
    """
    limits, patience = trainer.cfg.optimization, trainer.cfg.checkpoint.patience
    reached = {
        "--max-update": 0 < limits.max_update <= trainer.get_num_updates(),
        "--patience": 0 < patience <= counters(trainer)["patience_runs"],
        "--stop-time-hours": (
            0 < limits.stop_time_hours * 3600 < extra_state.get("previous_training_time", 0)
        ),
    }
    return next((flag for flag, is_reached in reached.items() if is_reached), None)


def skip_training(trainer: Any) -> None:
    """Let fairseq-train end in its usual way, without entering an epoch."""
    trainer.cfg.optimization.max_epoch = -1  # 0 is no limit
