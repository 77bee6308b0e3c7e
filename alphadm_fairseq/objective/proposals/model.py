"""The reinforcement-learning end of the dial: samples of the model itself."""

import torch
from torch import Tensor

from ...common.errors import require
from ..settings import Settings
from .base import Batch, Proposal, Samples
from .stepwise import draw_stepwise

_EXTRA_TOKENS = 10


class Model(Proposal):
    """q0 = p. For a reference of m words, a sample is cut at --max-sample-ratio · m + 10 tokens."""

    defaults = {
        "alpha": 1.0,
        "tau": 0.001,
        "reward": "bleu",
        "max_sample_ratio": Settings.max_sample_ratio,
    }
    weightings = ("source",)
    on_policy = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.ratio = settings.max_sample_ratio or 1.0
        require(
            settings.tau != 0 or settings.alpha_at(1) == 1,
            "--tau 0 has a meaning only at --alpha 1, with no --alpha-anneal-step; "
            "give a small --tau above 0",
        )
        require(
            settings.label_smoothing == 0,
            "--proposal model pushes some samples down, and would push their smoothing down too; "
            "leave --label-smoothing out",
        )

    def draw(self, batch: Batch, alpha: float, tau: float) -> Samples:
        return draw_stepwise(batch, self._limits(batch), lambda log_probs, *_: log_probs.exp())

    def greedy(self, batch: Batch) -> Samples:
        def likeliest(log_probs: Tensor, *_: object) -> Tensor:
            return torch.zeros_like(log_probs).scatter_(1, log_probs.argmax(1, keepdim=True), 1)

        return draw_stepwise(batch, self._limits(batch), likeliest)

    def _limits(self, batch: Batch) -> Tensor:
        words = (batch.references != batch.vocabulary.pad).sum(1) - 1
        return ((words * self.ratio).long() + _EXTRA_TOKENS).clamp(max=batch.max_length)
