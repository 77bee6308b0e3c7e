import math

import pytest
import torch
from torch.nn.functional import kl_div

from alphadm_fairseq.objective.divergence import divergences

LOG_P, LOG_Q = (
    torch.randn(2, 5, 7, generator=torch.Generator().manual_seed(0)).double().log_softmax(2)
)


def value(alpha, symmetric=False, predictions=(LOG_P, LOG_Q)):
    return sum(x.value(predictions) for x in divergences(0, 1, alpha, 1, symmetric))


def kl(log_p, log_q):
    return kl_div(log_q, log_p, reduction="none", log_target=True).sum(1)


def test_a_case_worked_by_hand():
    """Σ √(pq) = √(0.9 · 0.1) + √(0.1 · 0.9) = 0.6."""
    predictions = torch.tensor([[[0.9, 0.1]], [[0.1, 0.9]]]).log()
    assert value(0.5, predictions=predictions).item() == pytest.approx(-4 * math.log(0.6))


@pytest.mark.parametrize("alpha", [0.1, 0.5, 0.8])
def test_it_is_renyis_divergence_over_alpha(alpha):
    total = (LOG_P.exp() ** alpha * LOG_Q.exp() ** (1 - alpha)).sum(1)
    torch.testing.assert_close(value(alpha), total.log() / (alpha - 1) / alpha)


@pytest.mark.parametrize(("end", "near", "order"), [(1, 0.999, 1), (0, 0.001, -1)])
def test_the_ends_are_the_two_kl_divergences_and_its_limits(end, near, order):
    torch.testing.assert_close(value(end), kl(*(LOG_P, LOG_Q)[::order]))
    torch.testing.assert_close(value(near), value(end), rtol=0.01, atol=0)


def test_the_symmetric_form_is_the_mean_of_both_directions():
    torch.testing.assert_close(value(1, True), (kl(LOG_P, LOG_Q) + kl(LOG_Q, LOG_P)) / 2)
    torch.testing.assert_close(value(0.3, True), (value(0.3) + value(0.7)) / 2)
