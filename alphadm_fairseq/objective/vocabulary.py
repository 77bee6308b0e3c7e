"""Which symbols an edit may touch, and which it may write."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

_FILLER = re.compile(r"madeupword\d{4}")  # fairseq pads a dictionary to a multiple of 8 with these

Reader = Callable[[Sequence[str]], tuple[Sequence[str], str]]  # tokens -> (words, text)


def _as_written(tokens: Sequence[str]) -> tuple[Sequence[str], str]:
    return tokens, " ".join(tokens)


@dataclass(frozen=True)
class Vocabulary:
    """One side's vocabulary. Its *words* are all but the special symbols and fairseq's fillers."""

    symbols: Sequence[str]
    pad: int
    eos: int
    unk: int
    words: Tensor  # (V,), the ids that an edit may write
    word_rank: Tensor  # (symbols,), each id's place in `words`, or V if it is not there
    read: Reader = _as_written

    @classmethod
    def from_symbols(
        cls,
        symbols: Sequence[str],
        *,
        specials: int,
        pad: int,
        eos: int,
        unk: int,
        foreign: Container[int] = (),
    ) -> "Vocabulary":
        """The first `specials` symbols are the special ones. The `foreign` ids are no words."""
        ids = [i for i in range(specials, len(symbols)) if not _FILLER.fullmatch(symbols[i])]
        return cls.of_words(
            [i for i in ids if i not in foreign], symbols, pad=pad, eos=eos, unk=unk
        )

    @classmethod
    def of_words(
        cls, ids: Sequence[int], symbols: Sequence[str], *, pad: int, eos: int, unk: int
    ) -> "Vocabulary":
        words = torch.tensor(ids, dtype=torch.long)
        word_rank = torch.full((len(symbols),), len(ids))
        word_rank[words] = torch.arange(len(ids))
        return cls(symbols, pad, eos, unk, words, word_rank)

    @property
    def word_count(self) -> int:
        """V, the number of words that may be drawn."""
        return len(self.words)

    def to(self, device: torch.device) -> "Vocabulary":
        if self.words.device == device:
            return self
        return replace(self, words=self.words.to(device), word_rank=self.word_rank.to(device))

    def is_word(self, tokens: Tensor) -> Tensor:
        return self.word_rank[tokens] < self.word_count

    def is_editable(self, tokens: Tensor) -> Tensor:
        """A reference's ``<unk>`` stands for a word, so it can be replaced, though never drawn."""
        return self.is_word(tokens) | (tokens == self.unk)

    def count_other_words(self, tokens: Tensor) -> Tensor:
        """How many words differ from each token: V − 1, or V for ``<unk>``."""
        return self.word_count - self.is_word(tokens).long()

    def other_word(self, tokens: Tensor, choice: Tensor) -> Tensor:
        """For each token, number `choice` among the words that differ from it."""
        rank = choice + (choice >= self.word_rank[tokens])
        return self.words[rank.clamp(max=self.word_count - 1)]
