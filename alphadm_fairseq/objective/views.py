"""Two views of a batch: what makes the second noisy, and how both go through the model at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .randomness import Randomness
from .settings import Settings
from .vocabulary import Vocabulary

CUT = -1  # stands for a token whose embedding is to be zero


def noisy(
    tokens: Tensor, vocabulary: Vocabulary, random: Randomness, side: str, settings: Settings
) -> Tensor:
    """`tokens` (rows, width), each cut or replaced with the probability --view-noise."""
    if not settings.view_noise:
        return tokens
    present = tokens != vocabulary.pad
    place = present.cumsum(1)  # so that padding changes no draw
    chosen = random.uniform(f"{side} noise", place) < settings.view_noise
    if settings.view_noise_kind == "cut":
        return tokens.masked_fill(chosen & present, CUT)
    choice = random.below(f"{side} words", vocabulary.count_other_words(tokens), place)
    others = vocabulary.other_word(tokens, choice)
    return torch.where(chosen & vocabulary.is_editable(tokens), others, tokens)


def stack(views: Sequence[Tensor], sources: int) -> Tensor:
    """One batch in which each source's views follow each other, so lengths stay in order."""
    if len(views) == 1:
        return views[0]
    return torch.stack([view.unflatten(0, (sources, -1)) for view in views], 1).flatten(0, 2)


def unstack(stacked: Tensor, sources: int, views: int) -> list[Tensor]:
    if views == 1:
        return [stacked]
    return [view.flatten(0, 1) for view in stacked.unflatten(0, (sources, views, -1)).unbind(1)]
