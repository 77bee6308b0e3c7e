"""Whether two systems differ on a test set, by sacreBLEU's approximate randomisation."""

from collections.abc import Sequence
from typing import Any, cast

from sacrebleu import significance
from sacrebleu.metrics.base import Metric

from ..common.patching import replaced

TRIALS = 1000


def _p_with_ties(shuffled: Any, observed: float) -> float:
    """sacreBLEU counts only the trials beyond the observed difference, so that two systems which
    differ in one sentence, or in none, get the smallest p there is. Equal trials count too."""
    return (int((shuffled >= observed - 1e-9).sum()) + 1) / (len(shuffled) + 1)


def paired_p(
    systems: Sequence[Sequence[str]], references: Sequence[str], metric: Metric
) -> list[float]:
    """The two-sided p-value of each later system's difference from the first."""
    named = [(str(number), lines) for number, lines in enumerate(systems)]
    with replaced(significance, _compute_p_value=_p_with_ties):
        _, results = significance.PairedTest(named, {"": metric}, [references], "ar", TRIALS)()
    _, scores = results.values()  # after the systems' names
    return [x.p_value for x in cast(list[Any], scores[1:])]
