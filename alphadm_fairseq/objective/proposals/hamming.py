"""The paper's proposal: replace a few of the reference's words by random ones."""

import torch
from torch import Tensor

from ...common.errors import require
from ..settings import Settings
from .base import Batch, Proposal, Samples


def log_binomial(n: Tensor, k: Tensor) -> Tensor:
    """log C(n, k) in float64, and −∞ where k is not in 0 .. n."""
    n, k = n.double(), k.double()
    value = (n + 1).lgamma() - (k + 1).lgamma() - (n - k + 1).lgamma()
    return value.masked_fill((k < 0) | (k > n), -torch.inf)


def edit_limit(words: Tensor, ratio: float) -> Tensor:
    """⌊ratio · words⌋ for the decimal that the user wrote: in binary, 0.29 · 100 is below 29."""
    return (words.double() * ratio + 1e-9).long()


def substitute(batch: Batch, edits: Tensor, log_p_edits: Tensor) -> Samples:
    """Draw uniformly from the sentences at Hamming distance `edits` from each reference.

    `log_p_edits` is the log-probability with which `edits` was drawn.
    """
    references, vocabulary = batch.references, batch.vocabulary
    editable = vocabulary.is_editable(references)
    chosen = batch.random.subset("positions", editable, edits)
    options = vocabulary.count_other_words(references).clamp(min=1)
    choice = batch.random.below("words", options, editable.cumsum(1))
    tokens = torch.where(chosen, vocabulary.other_word(references, choice), references)
    log_ways = log_binomial(editable.sum(1), edits) + (options.double().log() * chosen).sum(1)
    return Samples(tokens, reward=-edits.double(), log_q0=log_p_edits - log_ways)


class Hamming(Proposal):
    """For m words, e edits with e uniform on 0 .. ⌊--max-edit-ratio · m⌋. The reward is −e."""

    defaults = {"max_edit_ratio": Settings.max_edit_ratio}
    own_reward = "hamming"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.ratio = settings.max_edit_ratio or 0.0
        require(
            self.ratio > 0 or settings.samples_per_source == 1,
            "with --max-edit-ratio 0 every sample is the reference; "
            "leave --samples-per-source and --weighting out",
        )

    def draw(self, batch: Batch, alpha: float, tau: float) -> Samples:
        if not self.ratio:
            zeros = torch.zeros_like(batch.references[:, 0], dtype=torch.float64)
            return Samples(batch.references, reward=zeros, log_q0=zeros)
        words = batch.vocabulary.is_editable(batch.references).sum(1)
        counts = edit_limit(words, self.ratio) + 1
        return substitute(batch, batch.random.below("edits", counts), -counts.double().log())
