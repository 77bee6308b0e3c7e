"""How much each sample counts in the loss."""

from typing import NamedTuple

import torch
from torch import Tensor


class Weights(NamedTuple):
    """The weights are ``relative * exp(log_scale)``, a product that may be too small to hold."""

    relative: Tensor  # (rows,), float64
    log_scale: Tensor  # (), float64


def length_normaliser(lengths: Tensor, logp_norm: str) -> Tensor:
    """n_i for each row: its own token count, the batch's longest, or 1."""
    if logp_norm == "length":
        return lengths
    return lengths.max().expand_as(lengths) if logp_norm == "width" else torch.ones_like(lengths)


def batch_weights(logp: Tensor, reward: Tensor, *, alpha: float, tau: float) -> Weights:
    """The paper's weights u = p^α q^(1−α) = exp(α · logp + (1−α) · reward / τ), the largest as 1.

    Args:
        logp: each sample's log-probability under the model, already divided by n_i.
        reward: each sample's reward, such as minus its number of edits.
        alpha: 0 weighs by reward alone; towards 1, by the model alone. The paper uses 0.3 to 0.5.
        tau: the temperature of q, above 0. The paper uses 1.
    """
    log_weights = alpha * logp.detach().double() + (1 - alpha) / tau * reward.double()
    largest = log_weights.max()
    return Weights((log_weights - largest).exp(), largest)
