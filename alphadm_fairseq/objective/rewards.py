"""Rewards: how good a sample is. Higher is better."""

import functools
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from itertools import zip_longest
from typing import Any, TypeVar

import torch
from torch import Tensor

from ..common.errors import UserError, flag, require
from .vocabulary import Vocabulary


@dataclass(frozen=True)
class Sentence:
    """A target without its end-of-sentence symbol."""

    tokens: Sequence[str]  # the model's symbols
    words: Sequence[str]  # pieces joined and escapes undone; a reference's <unk> is <<unk>>
    text: str = ""  # the words, spaced as a reader would see them


@dataclass
class Reward(ABC):
    """Scores a batch of plain text. A subclass's dataclass fields are its flags, --reward-FIELD."""

    @abstractmethod
    def __call__(
        self, sources: list[str], hypotheses: list[str], references: list[str]
    ) -> Sequence[float]:
        """One number for each hypothesis. The three lists are equally long."""


Kind = type[Reward] | Callable[[Sentence, Sentence], float]
K = TypeVar("K", bound=Kind)


def hamming(sample: Sentence, reference: Sentence) -> float:
    """Minus the number of positions that differ, counting those that only one sentence has."""
    return -sum(a != b for a, b in zip_longest(sample.tokens, reference.tokens))


def edit(sample: Sentence, reference: Sentence) -> float:
    """Minus the Levenshtein distance in tokens."""
    from rapidfuzz.distance import Levenshtein

    return -Levenshtein.distance(sample.tokens, reference.tokens)


@functools.cache
def _metrics() -> tuple[Any, Any]:
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    return BLEU(tokenize="none", smooth_method="exp", effective_order=True, force=True), CHRF()


def bleu(sample: Sentence, reference: Sentence) -> float:
    """sacreBLEU's smoothed sentence BLEU on the words as they stand, on a scale of 0 to 1."""
    score = _metrics()[0].sentence_score(" ".join(sample.words), [" ".join(reference.words)])
    return score.score / 100


def chrf(sample: Sentence, reference: Sentence) -> float:
    """sacreBLEU's chrF, from 0 to 1. An unknown word is one character that matches nothing."""
    hypothesis, truth = sample.text.replace("<unk>", "\0"), reference.text.replace("<<unk>>", "\1")
    return _metrics()[1].sentence_score(hypothesis, [truth]).score / 100


REWARDS: dict[str, Kind] = {"hamming": hamming, "edit": edit, "bleu": bleu, "chrf": chrf}


def register_reward(name: str) -> Callable[[K], K]:
    """Decorate a :class:`Reward`, or a function of two Sentences, to make it ``--reward name``."""

    def register(reward: K) -> K:
        if REWARDS.get(name, chrf) is not chrf:  # which has variants that users may prefer
            raise ValueError(f"a reward named {name!r} is already registered")
        if taken := {"options", "subwords"} & set(flags_of(reward)):
            raise ValueError(f"--reward-{taken.pop()} is the plugin's own flag; rename that field")
        REWARDS[name] = reward
        return reward

    return register


def flags_of(kind: object) -> list[str]:
    is_class = isinstance(kind, type) and issubclass(kind, Reward)
    return [entry.name for entry in fields(kind) if entry.init] if is_class else []  # type: ignore[arg-type]


def build_reward(name: str, options: str | None) -> Reward | Callable[[Sentence, Sentence], float]:
    """`options` is a JSON object with the values of the reward's own flags."""
    kind, given = REWARDS[name], json.loads(options or "{}")
    if not isinstance(kind, type):
        return kind
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(given)
    except ValidationError as error:
        first = error.errors()[0]
        which = flag("_".join(["reward", *map(str, first["loc"][:1])]))
        raise UserError(f"{which} of --reward {name}: {first['msg']}") from error


class Scorer:
    """The reward `name`, for token ids."""

    def __init__(self, name: str, options: str | None, source: Vocabulary, target: Vocabulary):
        self._name, self._source, self._target = name, source, target
        self._reward = build_reward(name, options)

    def __call__(self, sources: Tensor, samples: Tensor, references: Tensor) -> Tensor:
        """As float64, for the K `samples` in a row that each source and its reference have."""
        copies = len(samples) // len(references)
        hypotheses = _sentences(samples, self._target)
        # A reference's unknown word is spelled apart, so that writing <unk> earns nothing.
        truths = _sentences(references, self._target, copies, "<{}>")
        if isinstance(self._reward, Reward):
            sides = _sentences(sources, self._source, copies), hypotheses, truths
            scores = self._reward(*([sentence.text for sentence in side] for side in sides))
        else:
            scores = list(map(self._reward, hypotheses, truths))
        values = torch.as_tensor(scores, dtype=torch.float64).detach().cpu()
        require(
            values.shape == (len(samples),) and math.isfinite(values.sum()),
            f"--reward {self._name} must return one finite number for each sentence",
        )
        return values.to(samples.device, non_blocking=True)


def _sentences(
    rows: Tensor, vocabulary: Vocabulary, copies: int = 1, unknown: str = "{}"
) -> list[Sentence]:
    symbols, unk = vocabulary.symbols, vocabulary.symbols[vocabulary.unk]
    sentences = []
    for ids in rows.tolist():
        tokens = [symbols[i] for i in ids if i not in (vocabulary.pad, vocabulary.eos)]
        spelled = [unknown.format(unk) if token == unk else token for token in tokens]
        sentences += [Sentence(tokens, *vocabulary.read(spelled))] * copies
    return sentences
