"""The loss at one position: the cross-entropy of the model's distribution p with a label.

Each kind of label gives that loss, for autograd, and its gradient p − label, for the fused path.
"""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor


class Label(Protocol):
    """A distribution over the symbols for each of n positions."""

    def cross_entropy(self, log_probs: Tensor) -> Tensor:
        """(n,), from (n, symbols)."""

    def subtract_from(self, probs: Tensor, share: float = 1.0) -> None:
        """``probs -= share * label``."""


class Token(NamedTuple):
    tokens: Tensor  # (n,)

    def cross_entropy(self, log_probs: Tensor) -> Tensor:
        return -log_probs.gather(1, self.tokens[:, None])[:, 0]

    def subtract_from(self, probs: Tensor, share: float = 1.0) -> None:
        probs.scatter_(1, self.tokens[:, None], -share, reduce="add")


class Distribution(NamedTuple):
    probs: Tensor  # (n, symbols)

    def cross_entropy(self, log_probs: Tensor) -> Tensor:
        return -torch.linalg.vecdot(self.probs, log_probs)

    def subtract_from(self, probs: Tensor, share: float = 1.0) -> None:
        probs.sub_(self.probs, alpha=share)


class Smoothed(NamedTuple):
    """As in fairseq: a token keeps 1 − ε, and the other symbols share ε."""

    label: Label
    epsilon: float

    def _shares(self, symbols: int) -> tuple[float, float]:
        """As a mixture: the label's share, and the share added to every symbol."""
        each = self.epsilon / (symbols - 1)
        return 1 - self.epsilon - each, each

    def cross_entropy(self, log_probs: Tensor) -> Tensor:
        own, each = self._shares(log_probs.size(1))
        return own * self.label.cross_entropy(log_probs) - each * log_probs.sum(1)

    def subtract_from(self, probs: Tensor, share: float = 1.0) -> None:
        own, each = self._shares(probs.size(1))
        self.label.subtract_from(probs, share * own)
        probs.sub_(share * each)
