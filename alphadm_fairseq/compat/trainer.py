"""Two corrections to fairseq's trainer. Each applies only to a task or schedule that opts in."""

import functools
from typing import Any


def count_work_before_dummy(trainer_module: Any) -> None:
    """Keep a worker's ``sample_size`` and logs when only its last micro-batch is a dummy.

    At the end of an epoch, a worker with too few batches repeats one with a zero loss. The trainer
    then zeroes that worker's size for the whole update but keeps its real gradients, so with
    --update-freq above 1 the update is too large.

    A task opts in with ``logs_nothing_for_dummy_batches``: its ``train_step`` logs each
    micro-batch's ``sample_size``, and logs zeros for a dummy.
    """
    trainer = trainer_module.Trainer
    original = trainer._aggregate_logging_outputs

    @functools.wraps(original)
    def aggregate(self: Any, logs: Any, sample_size: Any, *rest: Any, ignore: bool = False) -> Any:
        opted_in = getattr(self.task, "logs_nothing_for_dummy_batches", False)
        if ignore and opted_in and self.model.training and logs:
            sample_size, ignore = sum(log["sample_size"] for log in logs), False
        return original(self, logs, sample_size, *rest, ignore=ignore)

    trainer._aggregate_logging_outputs = aggregate


def replay_rate_decision(trainer_module: Any) -> None:
    """Show a resumed schedule the validation score of the epoch that ended with the checkpoint.

    fairseq saves before it steps the schedule, so a resume would lose that epoch's decision.
    A schedule opts in with ``needs_every_validation``. A task opts in for every schedule with
    ``restore_schedule``, which is called first.
    """
    trainer = trainer_module.Trainer
    original = trainer.load_checkpoint

    @functools.wraps(original)
    def load_checkpoint(
        self: Any,
        filename: str,
        reset_optimizer: bool = False,
        reset_lr_scheduler: bool = False,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        extra = original(self, filename, reset_optimizer, reset_lr_scheduler, *args, **kwargs)
        if extra is None or reset_optimizer or reset_lr_scheduler:
            return extra
        if hasattr(self.task, "restore_schedule"):
            self.task.restore_schedule(self)
        elif not getattr(self.lr_scheduler, "needs_every_validation", False):
            return extra
        position = extra["train_iterator"]
        epoch = position["epoch"] - 1
        if position["iterations_in_epoch"] == 0 and _validation_was_due(self, epoch):
            self.lr_step(epoch, extra.get("val_loss"))
        return extra

    trainer.load_checkpoint = load_checkpoint


def _validation_was_due(trainer: Any, epoch: int) -> bool:
    """A run also validates when it stops, where one that goes on would decide nothing."""
    dataset = trainer.cfg.dataset
    every = dataset.validate_interval_updates
    by_updates = every > 0 and trainer.get_num_updates() % every == 0
    return by_updates or epoch % dataset.validate_interval == 0
