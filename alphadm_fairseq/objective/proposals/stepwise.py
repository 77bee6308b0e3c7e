"""Draws sentences from the model word by word, all rows at once."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..randomness import pick
from .base import Batch, Samples

# (the model's log-probabilities, the rows that they belong to, the position) -> probabilities
Reshape = Callable[[Tensor, Tensor, int], Tensor]


@torch.no_grad()
def draw_stepwise(batch: Batch, limits: Tensor, reshape: Reshape) -> Samples:
    """Draw each word from what `reshape` makes of the model's distribution.

    A row ends with eos or after `limits` (rows,) tokens. A drawn pad ends it too, since the decoder
    could not read on. In each case the row's probability is exactly that of its tokens.
    """
    pad, eos = batch.vocabulary.pad, batch.vocabulary.eos
    count, width, device = len(limits), int(limits.max()), limits.device
    uniform = batch.random.uniform("next word", torch.arange(width, device=device)[None])
    prefixes = torch.full((count, width + 1), pad, device=device)
    prefixes[:, 0] = eos
    mask = torch.zeros((count, width), dtype=torch.bool, device=device)
    logp, log_q0 = torch.zeros((2, count), dtype=torch.float64, device=device)

    policy, rows = batch.start_policy(), torch.arange(count, device=device)
    for position in range(width):
        log_probs = policy.next_log_probs(prefixes[rows, : position + 1])
        probs = reshape(log_probs, rows, position)
        words = pick(probs, uniform[rows, position])
        prefixes[rows, position + 1] = words
        mask[rows, position] = True
        logp[rows] += log_probs.gather(1, words[:, None])[:, 0]
        log_q0[rows] += probs.gather(1, words[:, None])[:, 0].log()

        going = ((words != eos) & (words != pad) & (limits[rows] > position + 1)).nonzero()[:, 0]
        if len(going) == 0:
            break
        if len(going) < len(rows):
            rows = rows[going]
            policy.keep(going)
    used = position + 1
    return Samples(prefixes[:, 1 : used + 1], log_q0=log_q0, logp=logp, mask=mask[:, :used])
