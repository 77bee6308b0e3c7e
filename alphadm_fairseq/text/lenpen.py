"""Chooses a length penalty from one search.

In fairseq's beam search, the penalty only ranks the finished candidates. So one list of them gives
the translations of every penalty.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sacrebleu.metrics.base import Metric

LENPENS = sorted((tenths / 10 for tenths in range(0, 31, 2)), key=lambda x: abs(x - 1))


class Candidate(NamedTuple):
    text: str
    log_probability: float
    length: int  # in tokens, with eos

    def score(self, lenpen: float) -> float:
        return self.log_probability / self.length**lenpen


def best_texts(candidates: Sequence[Sequence[Candidate]], lenpen: float) -> list[str]:
    return [max(each, key=lambda x: x.score(lenpen)).text for each in candidates]


def best_lenpen(
    candidates: Sequence[Sequence[Candidate]], references: Sequence[str], metric: Metric
) -> float:
    """Of those that score the same, the nearest to 1."""
    return max(
        LENPENS, key=lambda x: metric.corpus_score(best_texts(candidates, x), [references]).score
    )
