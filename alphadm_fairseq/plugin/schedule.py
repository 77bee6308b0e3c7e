"""The paper's learning-rate schedule."""

import logging
import math
from dataclasses import dataclass, field
from typing import Any, List  # noqa: UP035 (fairseq builds its flags from these spellings)

from fairseq.dataclass import FairseqDataclass
from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler
from omegaconf import II

from ..common.errors import require

logger = logging.getLogger(__name__)


@dataclass
class DevDecayConfig(FairseqDataclass):
    lr_floor: float = field(
        default=0.05, metadata={"help": "the rate never falls below this, and training goes on"}
    )
    lr_shrink: float = field(
        default=0.5, metadata={"help": "the rate's factor after an epoch without a new best score"}
    )
    lr: List[float] = II("optimization.lr")  # noqa: UP006
    maximize_best_checkpoint_metric: bool = II("checkpoint.maximize_best_checkpoint_metric")


def check_schedule(cfg: Any) -> None:
    rates = list(cfg.lr)
    require(len(rates) == 1, f"--lr-scheduler dev_decay takes one --lr, but got {rates}")
    require(0 < rates[0] < math.inf, f"--lr must be finite and above 0, but is {rates[0]}")
    require(0 < cfg.lr_shrink < 1, f"--lr-shrink must be between 0 and 1, but is {cfg.lr_shrink}")
    require(
        0 <= cfg.lr_floor <= rates[0],
        f"--lr-floor must be between 0 and --lr ({rates[0]}), but is {cfg.lr_floor}; "
        f"for the paper's tenfold decay, give --lr-floor {rates[0] / 10:g}",
    )


@register_lr_scheduler("dev_decay", dataclass=DevDecayConfig)
class DevDecay(FairseqLRScheduler):
    """Shrinks the rate after each epoch whose --best-checkpoint-metric is not the best so far."""

    best: float | None

    def __init__(self, cfg: DevDecayConfig, optimizer: Any) -> None:
        super().__init__(cfg, optimizer)
        check_schedule(cfg)
        self.lr = cfg.lr[0]
        self.optimizer.set_lr(self.lr)

    def state_dict(self) -> dict[str, Any]:
        return {"version": 1, "best": self.best, "lr": self.lr}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best, self.lr = state_dict.get("best"), state_dict.get("lr", self.lr)

    def step(self, epoch: int, val_loss: float | None = None) -> float:
        if val_loss is None:  # no validation in this epoch
            return self.lr
        sign = -1 if self.cfg.maximize_best_checkpoint_metric else 1
        if self.best is None or sign * val_loss < sign * self.best:
            self.best = val_loss
        elif self.lr > self.cfg.lr_floor:
            self.lr = max(self.lr * self.cfg.lr_shrink, self.cfg.lr_floor)
            logger.info("no new best validation score in epoch %d: lr is now %g", epoch, self.lr)
        return self.lr

    def step_update(self, num_updates: int) -> float:
        self.optimizer.set_lr(self.lr)
        return self.lr
