"""Edits that are the model's own plausible errors: π_t ∝ p(· | y_<t, x)^α · q_t^(1−α)."""

import functools
from dataclasses import replace

import torch
from torch import Tensor

from ...common.errors import require
from ..settings import Settings
from ..vocabulary import Vocabulary
from .base import Batch, Proposal, Samples
from .payoff import RAML_TEMPERATURE, hamming_edit_rate
from .stepwise import draw_stepwise

_CERTAIN = 1e4  # a lead in log-probability that leaves the others exactly 0, also in float64


def tilt(
    log_probs: Tensor, reference: Tensor, vocabulary: Vocabulary, alpha: float, tau: float
) -> Tensor:
    """π_t (n, symbols) from the model's `log_probs` (n, symbols) and the `reference` tokens (n,).

    q_t gives each other word exp(−1/τ) times the reference's probability, and the special symbols
    none. Where the reference has eos, so has π_t. A constant added to a row changes nothing.
    """
    log_q = log_probs.new_full(log_probs.shape[1:], -torch.inf)
    log_q[vocabulary.words] = -(1 - alpha) / tau
    scores = torch.add(log_q, log_probs, alpha=alpha)
    lead = _CERTAIN * ~vocabulary.is_editable(reference)[:, None]
    scores.scatter_(1, reference[:, None], alpha * log_probs.gather(1, reference[:, None]) + lead)
    return scores.softmax(1)


class _Tilting(Proposal):
    # The power 1 − α flattens q_t, so at RAML's τ an untrained model's π_t is mostly noise.
    defaults = {**RAML_TEMPERATURE, "tau": 0.7, "edit_rate": None}
    own_reward = "hamming"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        require(
            settings.reward == "hamming",
            f"--proposal {settings.proposal} is built on the Hamming reward; leave --reward out",
        )

    def expected_edit_rate(self, length: int, words: int, tau: float) -> float:
        return hamming_edit_rate(words, tau)


class Tilted(_Tilting):
    """Draws each word from π_t, for the reference's length."""

    weightings = ("source",)

    def draw(self, batch: Batch, alpha: float, tau: float) -> Samples:
        references = batch.right_padded_references()

        def reshape(log_probs: Tensor, rows: Tensor, position: int) -> Tensor:
            return tilt(log_probs, references[rows, position], batch.vocabulary, alpha, tau)

        samples = draw_stepwise(batch, (references != batch.vocabulary.pad).sum(1), reshape)
        assert samples.mask is not None
        edited = (samples.tokens != references[:, : samples.tokens.size(1)]) & samples.mask
        return replace(samples, reward=-edited.sum(1).double())


class TiltedToken(_Tilting):
    """Draws nothing: the decoder reads the reference, and learns the whole of π_t at each step."""

    weightings = ()

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        require(
            settings.samples_per_source == 1,
            "--proposal tilted-token draws no samples; leave --samples-per-source out",
        )

    def draw(self, batch: Batch, alpha: float, tau: float) -> Samples:
        zeros = torch.zeros_like(batch.references[:, 0], dtype=torch.float64)
        relabel = functools.partial(tilt, vocabulary=batch.vocabulary, alpha=alpha, tau=tau)
        return Samples(batch.references, reward=zeros, log_q0=zeros, relabel=relabel)
