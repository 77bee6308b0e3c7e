"""Random numbers that are a pure function of (seed, epoch, sentence, sample, purpose, index).

A generator with state would tie a sentence's draw to its neighbours in the batch, to the number
of workers and to the point of a resume. Hashing a counter has no state, and gives the same bits
on every device.
"""

import zlib
from dataclasses import dataclass

import torch
from torch import Tensor


def _signed(bits: int) -> int:
    """The int64 with the same low 64 bits. torch's int64 arithmetic wraps around."""
    return (bits + 2**63) % 2**64 - 2**63


def _shift_right(x: Tensor, bits: int) -> Tensor:
    return (x >> bits) & (2 ** (64 - bits) - 1)  # torch's own shift keeps the sign


def _absorb(key: Tensor, counter: Tensor | int) -> Tensor:
    """Output number `counter` of the SplitMix64 generator (Steele et al. 2014) seeded by `key`."""
    step = (counter + 1) * _signed(0x9E3779B97F4A7C15)
    x = key + (_signed(step) if isinstance(step, int) else step)
    x = (x ^ _shift_right(x, 30)) * _signed(0xBF58476D1CE4E5B9)
    x = (x ^ _shift_right(x, 27)) * _signed(0x94D049BB133111EB)
    return x ^ _shift_right(x, 31)


@dataclass(frozen=True)
class Randomness:
    """An independent source of random numbers for each row of a batch of samples."""

    keys: Tensor  # (rows,), int64

    @classmethod
    def for_sentences(cls, seed: int, epoch: int, ids: Tensor, copies: int = 1) -> "Randomness":
        """Row ``i * copies + k`` belongs to sample k of the sentence ``ids[i]``."""
        run = int(_absorb(_absorb(torch.tensor(0), seed), epoch))
        sentences = _absorb(torch.full_like(ids, run), ids)
        return cls(_absorb(sentences[:, None], torch.arange(copies, device=ids.device)).flatten())

    def uniform(self, purpose: str, index: Tensor | None = None) -> Tensor:
        """float64 numbers in [0, 1): one a row, or one for each entry of `index`.

        `index` is (rows, n) or (1, n), and usually holds positions in the sentence. The same
        `purpose` and index give the same number again.
        """
        stream = _absorb(self.keys, zlib.crc32(purpose.encode()))
        bits = _absorb(stream, 0) if index is None else _absorb(stream[:, None], index)
        return _shift_right(bits, 11).double() * 2.0**-53

    def below(self, purpose: str, limit: Tensor | int, index: Tensor | None = None) -> Tensor:
        """Integers drawn uniformly from 0 .. limit − 1."""
        return (self.uniform(purpose, index) * limit).long()

    def subset(self, purpose: str, eligible: Tensor, count: Tensor) -> Tensor:
        """A mask of `count` (rows,) entries, drawn uniformly from those `eligible` (rows, n)."""
        # Indexing by rank among the eligible makes the draw independent of padding.
        priority = self.uniform(purpose, eligible.cumsum(1)).masked_fill(~eligible, 2.0)
        first = torch.arange(eligible.size(1), device=eligible.device) < count[:, None]
        return torch.zeros_like(eligible).scatter(1, priority.argsort(1), first)


def pick(weights: Tensor, uniform: Tensor) -> Tensor:
    """A column of each row of `weights`, drawn in proportion to them by the number in `uniform`."""
    cumulative = weights.cumsum(1, dtype=torch.float64)
    point = uniform[:, None] * cumulative[:, -1:]
    return torch.searchsorted(cumulative, point, right=True)[:, 0].clamp(max=weights.size(1) - 1)
