"""Normalises the weights over an entire update: all its micro-batches, on all workers.

The trainer divides the summed gradients by the summed `size`, which normalises the weights as long
as every micro-batch measures them in the same unit. The true weights can be too small for any
float, so the unit is the largest weight of the update so far. When that rises, what has been
summed is rescaled.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from .sentence_loss import Loss

_LOWEST = torch.finfo(torch.float64).min  # and not −∞, whose difference from itself is NaN


class Sums(NamedTuple):
    """What a micro-batch adds to the update's totals, in float64."""

    loss: Tensor
    sample_size: Tensor  # the gradient's divisor
    weight: Tensor
    squared_weight: Tensor

    @classmethod
    def of(cls, loss: Loss, size: Tensor) -> "Sums":
        return cls(
            loss.total.detach().double(), size, loss.weights.sum(), loss.weights @ loss.weights
        )


class Update:
    """This worker's part of the update that is being accumulated."""

    def __init__(self, parameters: Iterable[Tensor], agree: Callable[[Tensor], object]) -> None:
        """`agree` replaces a number, in place, by the largest of all the workers'."""
        self._parameters, self._agree = list(parameters), agree
        self._lowest = self._parameters[0].new_full((), _LOWEST, dtype=torch.float64)
        self._log_unit = self._lowest
        self._totals: Tensor | None = None

    def is_over(self) -> bool:
        """Whether the trainer has cleared the gradients: after a step, an overflow or an OOM."""
        return all(parameter.grad is None for parameter in self._parameters)

    def add(self, loss: Loss, size: Tensor, counts: bool = True) -> tuple[Tensor, Sums]:
        """The loss to backpropagate, in the update's unit, and the change in the update's totals.

        A micro-batch that does not count only keeps this worker in step with the others.
        """
        earlier = self._raise_unit(loss.log_unit if counts else self._lowest)
        own = (loss.log_unit - self._log_unit).exp() if counts else torch.zeros_like(earlier)
        change = torch.stack(Sums.of(loss, size)) * _factors(own)
        if self._totals is None:
            self._totals = change
        else:
            before, self._totals = self._totals, self._totals * _factors(earlier) + change
            change = self._totals - before
        return loss.total * own.to(loss.total.dtype), Sums(*change)

    def _raise_unit(self, log_unit: Tensor) -> Tensor:
        """Raise the unit on all workers, rescale the gradients so far, and return their factor."""
        log_unit = torch.maximum(self._log_unit, log_unit)
        self._agree(log_unit)
        factor = (self._log_unit - log_unit).exp()
        self._log_unit = log_unit
        if gradients := [x.grad for x in self._parameters if x.grad is not None]:
            torch._foreach_mul_(gradients, factor.float())
        return factor


def _factors(factor: Tensor) -> Tensor:
    """How each of the `Sums` changes when the weights are multiplied by `factor`."""
    return torch.stack([factor, factor, factor, factor * factor])
