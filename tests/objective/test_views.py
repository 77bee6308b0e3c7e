import pytest
import torch

from alphadm_fairseq.objective.proposals import build_proposal
from alphadm_fairseq.objective.randomness import Randomness
from alphadm_fairseq.objective.views import CUT, noisy, stack, unstack

from ..toy import EOS, PAD, padded, vocabulary

SENTENCES = [range(4, 4 + n % 30) for n in range(600)]


def noised(tokens, kind, epoch=1):
    settings = build_proposal(view_noise=0.2, view_noise_kind=kind).settings
    random = Randomness.for_sentences(1, epoch, torch.arange(len(tokens)))
    return noisy(tokens, vocabulary(40), random, "source", settings)


@pytest.mark.parametrize(("kind", "spared"), [("cut", [PAD]), ("edit", [PAD, EOS])])
def test_noise_changes_its_share_of_the_tokens_wherever_the_padding_is(kind, spared):
    clean = padded(SENTENCES)
    got, eligible = noised(clean, kind), ~torch.isin(clean, torch.tensor(spared))
    changed = got != clean
    assert changed[eligible].double().mean() == pytest.approx(0.2, abs=0.015)
    assert not changed[~eligible].any()
    assert set(got[changed].tolist()) == ({CUT} if kind == "cut" else set(range(4, 44)))
    left = noised(padded(SENTENCES, left=True, extra=3), kind)
    assert torch.equal(left[left != PAD], got[got != PAD])
    assert not torch.equal(noised(clean, kind, epoch=2), got)


def test_each_sources_views_follow_each_other():
    views = [torch.tensor([1, 2, 3, 4]), torch.tensor([5, 6, 7, 8])]
    assert stack(views, 2).tolist() == [1, 2, 5, 6, 3, 4, 7, 8]
    torch.testing.assert_close(unstack(stack(views, 2), 2, 2), views)
