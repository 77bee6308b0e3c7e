"""A correction to fairseq's trainer that needs the task's help."""

from typing import Any

from ..common.patching import patch


def count_work_before_dummy(task_type: type) -> None:
    """Keep a worker's ``sample_size`` and logs when only its last micro-batch is a dummy.

    At the end of an epoch, a worker with too few batches repeats one with a zero loss. The trainer
    then zeroes that worker's size for the whole update but keeps its real gradients, so with
    --update-freq above 1 the update is too large.

    A `task_type` logs each micro-batch's ``sample_size``, and zeros for a dummy.
    """
    from fairseq.trainer import Trainer

    @patch(Trainer, "_aggregate_logging_outputs")
    def _(stock: Any, trainer: Any, logs: Any, size: Any, *rest: Any, ignore: bool = False) -> Any:
        if ignore and logs and isinstance(trainer.task, task_type) and trainer.model.training:
            size, ignore = sum(log["sample_size"] for log in logs), False
        return stock(trainer, logs, size, *rest, ignore=ignore)
