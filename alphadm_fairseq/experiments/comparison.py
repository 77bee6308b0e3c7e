"""The statistics of a report, over seeds."""

import statistics
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scipy import stats

FAR = 1.5  # BLEU; healthy seeds differ by tenths, and a run whose attention never formed by ten


class Difference(NamedTuple):
    mean: float
    interval: tuple[float, float] | None  # 95%; None unless both sides have two seeds


def difference(scores: Sequence[float], baseline: Sequence[float]) -> Difference:
    """Welch's interval, which assumes neither equal spreads nor that equal seeds form pairs."""
    mean = statistics.mean(scores) - statistics.mean(baseline)
    if min(len(scores), len(baseline)) < 2:
        return Difference(mean, None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # about seeds with equal scores
        low, high = stats.ttest_ind(scores, baseline, equal_var=False).confidence_interval(0.95)
    return Difference(mean, (float(low), float(high)) if low < high else None)


def far_from_siblings(scores: Mapping[int, float]) -> list[int]:
    """The seeds whose score is far from the median of them all."""
    middle = statistics.median(scores.values()) if scores else 0
    return [seed for seed, score in scores.items() if abs(score - middle) > FAR]
