"""Normalises the weights over a whole update: all its micro-batches, on all workers.

fairseq divides the summed gradients by the summed ``sample_size``, which normalises the weights
as long as every micro-batch measures them in the same unit. The true weights can be too small for
any float, so the unit is the largest weight of the update so far. When that rises, what has been
summed is rescaled.
"""

from collections.abc import Iterable
from typing import Any

import torch
from fairseq.distributed import utils as distributed_utils
from torch import Tensor

# The logged sums that depend on the unit, and the power of the weights that each holds.
_POWERS = {"loss": 1, "sample_size": 1, "weight": 1, "squared_weight": 2}
_LOWEST = torch.finfo(torch.float64).min  # and not −∞, whose difference from itself is NaN


class Update:
    """This worker's part of the update that is being accumulated."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._parameters = list(parameters)
        device = self._parameters[0].device
        self._log_unit = torch.full((), _LOWEST, dtype=torch.float64, device=device)
        self._totals: dict[str, Tensor] = {}

    def is_over(self) -> bool:
        """Whether the trainer has cleared the gradients: after a step, an overflow or an OOM."""
        return all(parameter.grad is None for parameter in self._parameters)

    def add(self, loss: Tensor, log: dict[str, Any], log_scale: Tensor) -> Tensor:
        """Bring a micro-batch whose unit is ``exp(log_scale)`` into the update's unit.

        Returns the loss to backpropagate. fairseq can only add to what earlier micro-batches
        reported, so each sum in `log` is replaced by the change in the update's total.
        """
        earlier = self._agree(log_scale)
        own = (log_scale - self._log_unit).exp()
        for name, power in _POWERS.items():
            before = self._totals.get(name, 0)
            self._totals[name] = before * earlier**power + log[name] * own**power
            log[name] = self._totals[name] - before
        return loss * own.to(loss.dtype)

    def add_nothing(self, loss: Tensor, log: dict[str, Any]) -> Tensor:
        """:meth:`add` for a dummy batch, which only keeps this worker in step with the others."""
        log.update({name: value * 0 for name, value in log.items()})
        return self.add(loss * 0, log, torch.full_like(self._log_unit, _LOWEST))

    def abstain(self) -> None:
        """Answer the other workers for a micro-batch that failed, so that they do not hang."""
        self._agree(self._log_unit)

    def _agree(self, log_scale: Tensor) -> Tensor:
        """Raise the unit on all workers, rescale the gradients so far, and return their factor."""
        log_unit = torch.maximum(self._log_unit, log_scale)
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            group = distributed_utils.get_data_parallel_group()
            distributed_utils.all_reduce(log_unit, group, op="max")
        factor = (self._log_unit - log_unit).exp()
        self._log_unit = log_unit
        for parameter in self._parameters:
            if parameter.grad is not None:
                parameter.grad.mul_(factor)
        return factor
