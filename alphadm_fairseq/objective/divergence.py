"""The α-divergence between two predictions for one position, exact over the vocabulary.

    D(p, q) = −log Σ p^α q^(1−α) / (α(1−α))

It is KL(p ‖ q) at α = 1, KL(q ‖ p) at α = 0, and symmetric at α = ½. docs/method.md has more.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .labels import Distribution, Label


class Pull(NamedTuple):
    """The gradient of a prediction's logits has the term ``share · (its probs − label)``."""

    label: Label
    share: float


class Divergence(NamedTuple):
    """`weight` · D(p, q), where `p` and `q` are places in a list of predictions."""

    p: int
    q: int
    alpha: float  # above 0: :func:`divergences` turns the other end round
    weight: float

    def value(self, log_probs: Sequence[Tensor]) -> Tensor:
        """(n,), from predictions of (n, symbols) each."""
        log_p, log_q, alpha = log_probs[self.p], log_probs[self.q], self.alpha
        if alpha == 1:
            return self.weight * torch.linalg.vecdot(log_p.exp(), log_p - log_q)
        log_sum = torch.lerp(log_q, log_p, alpha).logsumexp(1)
        return -self.weight / (alpha * (1 - alpha)) * log_sum

    def value_and_pulls(self, log_probs: Sequence[Tensor]) -> tuple[Tensor, Pull, Pull]:
        """The same, with the gradients of p and of q in closed form, and not for autograd."""
        log_p, log_q, alpha, weight = log_probs[self.p], log_probs[self.q], self.alpha, self.weight
        if alpha == 1:
            p, log_ratio = log_p.exp(), log_p - log_q
            value = torch.linalg.vecdot(p, log_ratio)
            rest = torch.sub(1 + value[:, None], log_ratio, out=log_ratio).mul_(p)
            return weight * value, Pull(Distribution(rest), weight), Pull(Distribution(p), weight)
        mixture = torch.lerp(log_q, log_p, alpha)
        first = mixture[:, 0].clone()
        log_sum = first - torch.log_softmax(mixture, 1, out=mixture)[:, 0]
        label = Distribution(mixture.exp_())
        value = -weight / (alpha * (1 - alpha)) * log_sum
        return value, Pull(label, weight / (1 - alpha)), Pull(label, weight / alpha)


def divergences(p: int, q: int, alpha: float, weight: float, symmetric: bool) -> list[Divergence]:
    """`weight` · D(p, q), or if `symmetric` its mean with D(q, p)."""
    pairs = [(p, q), (q, p)] if symmetric and alpha != 0.5 else [(p, q)]
    each = weight / len(pairs)
    return [Divergence(a, b, alpha, each) if alpha else Divergence(b, a, 1, each) for a, b in pairs]
