import pytest
import torch
from scipy import stats

from alphadm_fairseq.kernels.dropout import dropout


@pytest.mark.parametrize("p", [0.1, 0.7])
def test_entries_are_dropped_independently_at_the_rate_and_the_rest_are_scaled(p):
    torch.manual_seed(0)
    x = (torch.rand(201, 301) + 1).T.requires_grad_()
    first, second = dropout(x, p), dropout(x, p)
    kept = first != 0
    torch.testing.assert_close(first[kept], x[kept] / (1 - p))
    torch.testing.assert_close(torch.autograd.grad(first.sum(), x)[0], kept / (1 - p))
    for other in (second != 0, kept.roll(1)):  # the next mask, and each entry's neighbour
        pairs = (2 * kept + other).flatten()[::2].bincount().double()
        chances = torch.tensor([p * p, p * (1 - p), p * (1 - p), (1 - p) ** 2], dtype=torch.float64)
        assert stats.chisquare(pairs, chances * pairs.sum()).pvalue > 0.001


def test_torchs_seed_fixes_the_mask():
    def mask(seed):
        torch.manual_seed(seed)
        return dropout(torch.ones(99), 0.5).tolist()

    assert mask(1) == mask(1) != mask(2)
