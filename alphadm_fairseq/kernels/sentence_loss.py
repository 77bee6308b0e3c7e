"""From a model's distribution at each position to a loss for each sentence."""

from typing import NamedTuple

from torch import Tensor


class SentenceLosses(NamedTuple):
    loss: Tensor  # (rows,), with label smoothing
    nll: Tensor  # (rows,), −log p without it; detached


def sentence_losses(
    log_probs: Tensor, tokens: Tensor, mask: Tensor, smoothing: float
) -> SentenceLosses:
    """Cross-entropy summed over the positions in `mask`.

    Args:
        log_probs: (rows, width, symbols).
        tokens, mask: (rows, width).
        smoothing: ε as in fairseq. The label keeps 1 − ε, and all other symbols share ε.
    """
    nll = -log_probs.gather(2, tokens[:, :, None]).squeeze(2).masked_fill(~mask, 0).sum(1)
    if smoothing == 0:
        return SentenceLosses(nll, nll.detach())
    share = smoothing / (log_probs.size(2) - 1)
    uniform = -log_probs.sum(2).masked_fill(~mask, 0).sum(1)
    return SentenceLosses((1 - smoothing - share) * nll + share * uniform, nll.detach())
