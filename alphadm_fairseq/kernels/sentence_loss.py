"""From a model's distribution at each position to the weighted loss: the plain path."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


@dataclass(frozen=True)
class Targets:
    """What a batch is to learn."""

    tokens: Tensor  # (rows, width)
    mask: Tensor  # (rows, width), the positions that count
    # (some rows, their log p) -> (their coefficients, the log of the unit that those are in)
    weigh: Callable[[slice, Tensor], tuple[Tensor, Tensor]]
    group: int = 1  # `weigh` needs runs of this many rows together
    smoothing: float = 0.0  # ε as in fairseq: the label keeps 1 − ε, and the other symbols share ε
    # (log-probabilities (n, symbols), tokens (n,)) -> a distribution to learn in each token's place
    relabel: Callable[[Tensor, Tensor], Tensor] | None = None

    def label_shares(self, symbols: int) -> tuple[float, float]:
        """Smoothing as a mixture: the label's share, and the share added to every symbol."""
        each = self.smoothing / (symbols - 1)
        return 1 - self.smoothing - each, each


class Loss(NamedTuple):
    total: Tensor  # (), Σ coefficient · cross-entropy, in the unit that `weigh` gives for all rows
    nll: Tensor  # (rows,), −log p of each row's tokens, without smoothing; detached


def equal_weights(rows: slice, logp: Tensor) -> tuple[Tensor, Tensor]:
    return torch.ones_like(logp), logp.new_zeros(())


def plain_loss(log_probs: Tensor, targets: Targets) -> Loss:
    """The loss from `log_probs` (rows, width, symbols), left to autograd."""

    def by_sentence(by_position: Tensor) -> Tensor:
        return -by_position.view_as(targets.mask).masked_fill(~targets.mask, 0).sum(1)

    log_probs, tokens = log_probs.flatten(0, 1), targets.tokens.flatten()
    losses = nll = by_sentence(log_probs.gather(1, tokens[:, None]))
    if targets.relabel is not None:
        losses = by_sentence((targets.relabel(log_probs.detach(), tokens) * log_probs).sum(1))
    if targets.smoothing > 0:
        label, each = targets.label_shares(log_probs.size(1))
        losses = label * losses + each * by_sentence(log_probs.sum(1))
    coefficients, _ = targets.weigh(slice(None), -nll.detach())
    return Loss((coefficients.to(losses.dtype) * losses).sum(), nll.detach())
