"""The statistics of a report: over seeds, and over sentences."""

import statistics
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast
from unittest import mock

from sacrebleu import significance
from scipy import stats

from ..text.reader import Text
from ..text.score import bleu_metric

FAR = 1.5  # BLEU; healthy seeds differ by tenths, and a run whose attention never formed by ten
TRIALS = 1000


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


def _p_with_ties(shuffled: Any, observed: float) -> float:
    """sacreBLEU counts only the trials beyond the observed difference, so that two systems which
    differ in one sentence, or in none, get the smallest p there is. Equal trials count too."""
    return (int((shuffled >= observed - 1e-9).sum()) + 1) / (len(shuffled) + 1)


def paired_p(baseline: Path, others: Sequence[Path]) -> list[float]:
    """The two-sided p-value of approximate randomisation, for each file of translations."""
    systems: list[tuple[str, Sequence[str]]]
    systems = [(str(path), list(Text(path))) for path in (baseline, *others)]
    references = [list(Text(baseline.with_suffix(".ref")))]
    metrics = {"BLEU": bleu_metric(tokenized=True)}
    with mock.patch.object(significance, "_compute_p_value", _p_with_ties):
        _, results = significance.PairedTest(systems, metrics, references, "ar", TRIALS)()
    return [x.p_value for x in cast(list[Any], results["BLEU"][1:])]


def far_from_siblings(scores: Mapping[int, float]) -> list[int]:
    """The seeds whose score is far from the median of them all."""
    middle = statistics.median(scores.values()) if scores else 0
    return [seed for seed, score in scores.items() if abs(score - middle) > FAR]
