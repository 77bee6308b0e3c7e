"""Rewards: how good a sample is, given its reference. Higher is better."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor

from ..common.errors import require
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class Sentence:
    """A target without its end-of-sentence symbol."""

    tokens: Sequence[str]  # the model's symbols
    words: Sequence[str]  # pieces joined and escapes undone; a reference's <unk> is <<unk>>
    text: str = ""  # the words, spaced as a reader would see them


Reward = Callable[[Sentence, Sentence], float]
Reader = Callable[[Sequence[str]], tuple[Sequence[str], str]]  # tokens -> (words, text)


def as_written(tokens: Sequence[str]) -> tuple[Sequence[str], str]:
    return tokens, " ".join(tokens)


def hamming(sample: Sentence, reference: Sentence) -> float:
    """Minus the number of positions that differ, counting those that only one sentence has."""
    return -sum(a != b for a, b in zip_longest(sample.tokens, reference.tokens))


def edit(sample: Sentence, reference: Sentence) -> float:
    """Minus the Levenshtein distance in tokens."""
    from rapidfuzz.distance import Levenshtein

    return -Levenshtein.distance(sample.tokens, reference.tokens)


@functools.cache
def _sentence_bleu() -> Any:
    from sacrebleu.metrics.bleu import BLEU

    return BLEU(tokenize="none", smooth_method="exp", effective_order=True, force=True)


def bleu(sample: Sentence, reference: Sentence) -> float:
    """sacreBLEU's smoothed sentence BLEU on the words as they stand, on a scale of 0 to 1."""
    score = _sentence_bleu().sentence_score(" ".join(sample.words), [" ".join(reference.words)])
    return score.score / 100


REWARDS: dict[str, Reward] = {"hamming": hamming, "edit": edit, "bleu": bleu}


def register_reward(name: str) -> Callable[[Reward], Reward]:
    """Decorate ``reward(sample, reference) -> float`` to make it ``--reward name``."""

    def register(reward: Reward) -> Reward:
        if name in REWARDS:
            raise ValueError(f"a reward named {name!r} is already registered")
        REWARDS[name] = reward
        return reward

    return register


def score(
    name: str, samples: Tensor, references: Tensor, vocabulary: Vocabulary, read: Reader
) -> Tensor:
    """The reward `name` of each row of `samples`, as float64 on their device."""
    symbols, unk = vocabulary.symbols, vocabulary.symbols[vocabulary.unk]

    def sentence(ids: list[int], unknown: str) -> Sentence:
        tokens = [symbols[i] for i in ids if i not in (vocabulary.pad, vocabulary.eos)]
        return Sentence(tokens, *read([unknown if token == unk else token for token in tokens]))

    # A reference's unknown word is spelled apart, so that writing <unk> earns no BLEU.
    values = [
        float(REWARDS[name](sentence(sample, unk), sentence(reference, f"<{unk}>")))
        for sample, reference in zip(samples.tolist(), references.tolist(), strict=True)
    ]
    require(
        all(map(math.isfinite, values)),
        f"--reward {name} returned a value that is not finite; it must score every sentence",
    )
    return torch.tensor(values, dtype=torch.float64, device=samples.device)
