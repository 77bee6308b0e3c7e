"""From a model's distribution at each position to the weighted loss: the plain path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from .divergence import Divergence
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
    views: int = 1  # predictions of each position; the first gives the weights their log p
    learners: int = 1  # the first this many views learn the tokens
    divergences: Sequence[Divergence] = ()  # among the views and, after them, the teacher
    teacher: Callable[[Tensor], Tensor] | None = None  # places in `tokens`, flat -> (n, symbols)

    def labels(self, views: Sequence[Tensor], tokens: Tensor) -> list[Label]:
        """Each learner's, at any n positions, given the views' log-probabilities (n, symbols)."""
        labels: list[Label] = [
            Token(tokens)
            if self.relabel is None
            else Distribution(self.relabel(x.detach(), tokens))
            for x in views[: self.learners]
        ]
        return [Smoothed(label, self.smoothing) for label in labels] if self.smoothing else labels

    def decoder_input(self, pad: int, eos: int) -> Tensor:
        """Each position's previous token, and eos at the first, whichever side is padded."""
        first = self.mask.cumsum(1) == 1
        return self.tokens.roll(1, dims=1).masked_fill(first, eos).masked_fill(~self.mask, pad)


class Loss(NamedTuple):
    """`total` and `weights` are in units of ``exp(log_unit)``, which may be too small to hold."""

    total: Tensor  # (), Σ coefficient · the sentence's loss; the only field with a gradient
    nll: Tensor  # (rows,), −log p of each row's tokens, without smoothing
    weights: Tensor  # (rows,), float64
    log_unit: Tensor  # (), float64


def plain_loss(views: Sequence[Tensor], targets: Targets) -> Loss:
    """The loss from each view's log-probabilities (rows, width, symbols), left to autograd."""

    def by_sentence(by_position: Tensor) -> Tensor:
        return by_position.view_as(targets.mask).masked_fill(~targets.mask, 0).sum(1)

    predictions, tokens = [view.flatten(0, 1) for view in views], targets.tokens.flatten()
    if targets.teacher is not None:
        predictions.append(targets.teacher(torch.arange(len(tokens), device=tokens.device)))
    labels = targets.labels(predictions, tokens)
    terms = [label.cross_entropy(x) for label, x in zip(labels, predictions, strict=False)]
    terms += [divergence.value(predictions) for divergence in targets.divergences]
    losses = by_sentence(sum(terms[1:], terms[0]))
    nll = by_sentence(Token(tokens).cross_entropy(predictions[0])).detach()
    coefficients, weights, log_unit = targets.weigh(slice(None), -nll)
    return Loss((coefficients.to(losses.dtype) * losses).sum(), nll, weights, log_unit)
