"""Hooks that fairseq's training loop lacks. Each does nothing for a task without its method.

``Trainer.load_checkpoint`` never shows the task its saved state, and neither the choice of a
checkpoint nor the writing of one passes through the task at all.
"""

import functools
from typing import Any


def let_task_load_and_save(checkpoint_utils: Any) -> None:
    """Call ``task.resume_run`` and ``task.save_run``, with fairseq's function as first argument."""

    def hook(original: Any, method: str) -> Any:
        @functools.wraps(original)  # which also carries over save_checkpoint.best
        def hooked(cfg: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
            own = getattr(getattr(trainer, "task", None), method, None)
            call = original if own is None else functools.partial(own, original)
            return call(cfg, trainer, *args, **kwargs)

        return hooked

    checkpoint_utils.load_checkpoint = hook(checkpoint_utils.load_checkpoint, "resume_run")
    checkpoint_utils.save_checkpoint = hook(checkpoint_utils.save_checkpoint, "save_run")


def let_task_explain_failed_update(trainer_module: Any) -> None:
    """Call ``task.explain_failed_update``, which may raise a better error than the trainer's."""
    original = trainer_module.Trainer.train_step

    @functools.wraps(original)
    def train_step(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return original(self, *args, **kwargs)
        except Exception as error:
            if hasattr(self.task, "explain_failed_update"):
                self.task.explain_failed_update(self, error)
            raise

    trainer_module.Trainer.train_step = train_step
