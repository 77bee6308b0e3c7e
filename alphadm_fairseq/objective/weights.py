"""How much each sample counts in the loss. docs/method.md derives the formulas."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from .proposals import Proposal, Samples


class Weights(NamedTuple):
    """The loss is ``exp(log_unit) · Σ coefficients · (−log p)``. All three are float64."""

    coefficients: Tensor  # (rows,)
    importance: Tensor  # (rows,), the weights proper: the coefficients, before any baseline
    log_unit: Tensor  # (), kept apart since its exponential may be too small to hold


def equal_weights(rows: slice, logp: Tensor) -> Weights:
    ones = torch.ones_like(logp, dtype=torch.float64)
    return Weights(ones, ones, ones.new_zeros(()))


def batch_weights(logp: Tensor, reward: Tensor, *, alpha: float, tau: float) -> Weights:
    """The paper's weights u = p^α q^(1−α) = exp(α · logp + (1−α) · reward / τ), the largest as 1.

    Args:
        logp: (rows,), each sample's log-probability under the model, already divided by n_i.
        reward: (rows,), such as minus the number of edits.
        alpha: 0 weighs by reward alone; towards 1, by the model alone. The paper uses 0.3 to 0.5.
        tau: the temperature of q, above 0. The paper uses 1.
    """
    log_weights = alpha * logp + (1 - alpha) / tau * reward
    largest = log_weights.max()
    weights = (log_weights - largest).exp()
    return Weights(weights, weights, largest)


def source_weights(
    logp: Tensor, reward: Tensor, log_q0: Tensor, *, alpha: float, tau: float
) -> Weights:
    """Self-normalised importance weights p^α q^(1−α) / q0, from (sources, K) tensors."""
    weights = (alpha * logp + (1 - alpha) / tau * reward - log_q0).softmax(1).flatten()
    return Weights(weights, weights, logp.new_zeros(()))


def on_policy_weights(logp: Tensor, reward: Tensor, *, alpha: float, tau: float) -> Weights:
    """τ/(1−α) · (w − 1/K) · K/(K−1) for samples of the model itself, from (sources, K) tensors.

    At α = 1 this is its limit: REINFORCE on r − τ log p, with the mean of the source's other
    samples as the baseline. τ may then be 0.
    """
    count = logp.size(1)
    value = reward - tau * logp
    if alpha == 1:
        weights = torch.full_like(value, 1 / count)
        coefficients = (value - value.mean(1, keepdim=True)) / (count - 1)
    else:
        weights = ((1 - alpha) / tau * value).softmax(1)
        coefficients = tau / (1 - alpha) * (weights - 1 / count) * count / (count - 1)
    return Weights(coefficients.flatten(), weights.flatten(), logp.new_zeros(()))


def length_normaliser(lengths: Tensor, logp_norm: str | None) -> Tensor:
    """n_i for each row: its own token count, the batch's longest, or 1."""
    if logp_norm == "length":
        return lengths
    return lengths.max().expand_as(lengths) if logp_norm == "width" else torch.ones_like(lengths)


@dataclass(frozen=True)
class Weigher:
    """Weighs any run of whole sources of a batch, given their log-probabilities and no others."""

    proposal: Proposal
    samples: Samples
    lengths: Tensor  # (rows,), in tokens
    alpha: float
    tau: float

    def __call__(self, rows: slice, logp: Tensor) -> Weights:
        settings, samples = self.proposal.settings, self.samples
        assert samples.reward is not None
        reward = samples.reward[rows].double()
        logp = (logp if samples.logp is None else samples.logp[rows]).detach().double()
        if settings.weighting == "batch":
            logp = logp / length_normaliser(self.lengths, settings.logp_norm)[rows]
            return batch_weights(logp, reward, alpha=self.alpha, tau=self.tau)

        by_source = (-1, settings.samples_per_source)
        logp, reward = logp.reshape(by_source), reward.reshape(by_source)
        if self.proposal.on_policy:
            return on_policy_weights(logp, reward, alpha=self.alpha, tau=self.tau)
        assert samples.log_q0 is not None
        log_q0 = samples.log_q0[rows].double().reshape(by_source)
        return source_weights(logp, reward, log_q0, alpha=self.alpha, tau=self.tau)


@dataclass(frozen=True)
class WithReferences:
    """For a batch in which each source's K samples are followed by its reference."""

    weigh_samples: Weigher
    copies: int
    coefficient: float  # of each reference

    def __call__(self, rows: slice, logp: Tensor) -> Weights:
        of_samples = logp.view(-1, self.copies + 1)[:, :-1].flatten()
        first = (rows.start or 0) // (self.copies + 1) * self.copies
        weights = self.weigh_samples(slice(first, first + len(of_samples)), of_samples)

        def extended(x: Tensor, value: float) -> Tensor:
            return torch.nn.functional.pad(x.view(-1, self.copies), (0, 1), value=value).flatten()

        coefficients = extended(weights.coefficients, self.coefficient)
        return Weights(coefficients, extended(weights.importance, 0), weights.log_unit)
