"""From a model's distribution at each position to the weighted loss: the plain path."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from .labels import Distribution, Label, Smoothed, Token
from .weights import Weights, equal_weights


@dataclass(frozen=True)
class Targets:
    """What a batch is to learn."""

    tokens: Tensor  # (rows, width)
    mask: Tensor  # (rows, width), the positions that count
    weigh: Callable[[slice, Tensor], Weights] = equal_weights  # of some rows, from their log p
    group: int = 1  # `weigh` needs runs of this many rows together
    smoothing: float = 0.0
    # (log-probabilities (n, symbols), tokens (n,)) -> a distribution to learn in each token's place
    relabel: Callable[[Tensor, Tensor], Tensor] | None = None

    def label(self, log_probs: Tensor, tokens: Tensor) -> Label:
        """For any n positions, given the model's `log_probs` (n, symbols) and their `tokens`."""
        label: Label = Token(tokens)
        if self.relabel is not None:
            label = Distribution(self.relabel(log_probs.detach(), tokens))
        return Smoothed(label, self.smoothing) if self.smoothing else label

    def decoder_input(self, pad: int, eos: int) -> Tensor:
        """Each position's previous token, and eos at the first, whichever side is padded."""
        first = self.mask.cumsum(1) == 1
        return self.tokens.roll(1, dims=1).masked_fill(first, eos).masked_fill(~self.mask, pad)


class Loss(NamedTuple):
    """`total` and `weights` are in units of ``exp(log_unit)``, which may be too small to hold."""

    total: Tensor  # (), Σ coefficient · cross-entropy; the only field with a gradient
    nll: Tensor  # (rows,), −log p of each row's tokens, without smoothing
    weights: Tensor  # (rows,), float64
    log_unit: Tensor  # (), float64


def plain_loss(log_probs: Tensor, targets: Targets) -> Loss:
    """The loss from `log_probs` (rows, width, symbols), left to autograd."""

    def by_sentence(label: Label) -> Tensor:
        by_position = label.cross_entropy(log_probs).view_as(targets.mask)
        return by_position.masked_fill(~targets.mask, 0).sum(1)

    log_probs, tokens = log_probs.flatten(0, 1), targets.tokens.flatten()
    losses, nll = by_sentence(targets.label(log_probs, tokens)), by_sentence(Token(tokens)).detach()
    coefficients, weights, log_unit = targets.weigh(slice(None), -nll)
    return Loss((coefficients.to(losses.dtype) * losses).sum(), nll, weights, log_unit)
