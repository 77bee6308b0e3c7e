"""Hooks that fairseq's training loop lacks: it loads, saves and fails without asking anybody."""

from collections.abc import Callable
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from ..common.patching import patch


class Supervisor(Protocol):
    """Watches one trainer. `stock` is the function of fairseq's that a method stands in for."""

    def load(self, stock: Callable[..., Any], cfg: Any, trainer: Any, **options: Any) -> Any:
        """In place of ``checkpoint_utils.load_checkpoint``."""

    def save(
        self, stock: Callable[..., None], cfg: Any, trainer: Any, epoch_itr: Any, val_loss: Any
    ) -> None:
        """In place of ``checkpoint_utils.save_checkpoint``."""

    def update_failed(self, trainer: Any, error: Exception) -> None:
        """May raise a better error than the trainer's."""


def supervise(task_type: type, new_supervisor: Callable[[], Supervisor]) -> None:
    """Give each run of a `task_type` a supervisor, from the moment that it loads a checkpoint."""
    from fairseq import checkpoint_utils
    from fairseq.trainer import Trainer

    supervisors: WeakKeyDictionary[Any, Supervisor] = WeakKeyDictionary()

    @patch(checkpoint_utils, "load_checkpoint")
    def _(stock: Any, cfg: Any, trainer: Any, **options: Any) -> Any:
        if not isinstance(trainer.task, task_type):
            return stock(cfg, trainer, **options)
        supervisors[trainer] = new_supervisor()
        return supervisors[trainer].load(stock, cfg, trainer, **options)

    @patch(checkpoint_utils, "save_checkpoint")
    def _(stock: Any, cfg: Any, trainer: Any, epoch_itr: Any, val_loss: Any) -> None:
        if trainer not in supervisors:
            return stock(cfg, trainer, epoch_itr, val_loss)
        return supervisors[trainer].save(stock, cfg, trainer, epoch_itr, val_loss)

    @patch(Trainer, "train_step")
    def _(stock: Any, trainer: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return stock(trainer, *args, **kwargs)
        except Exception as error:
            if trainer in supervisors:
                supervisors[trainer].update_failed(trainer, error)
            raise
