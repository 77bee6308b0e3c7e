import pytest
import torch

from alphadm_fairseq.objective.advice import Adviser
from alphadm_fairseq.objective.proposals import build_proposal
from alphadm_fairseq.objective.sampling import Sampler

from ..toy import vocabulary

PAPER_WORDS = vocabulary(22_822)


def adviser(**flags):
    return Adviser(Sampler(build_proposal(**flags), PAPER_WORDS, PAPER_WORDS))


@pytest.mark.parametrize(
    ("flags", "remedy"), [({"logp_norm": "none"}, "--logp-norm length"), ({"tau": 0.1}, "--tau")]
)
def test_collapse_is_reported_once_with_its_remedy(caplog, flags, remedy):
    watching = adviser(**flags)
    for _ in range(50):
        watching.see_update(2, 64, 64)
    (message,) = caplog.messages
    assert "2.0 of 64" in message
    assert remedy in message


@pytest.mark.parametrize(
    "updates",
    [[(35, 64, 64)] * 50, [(1, 1, 1)] * 50, [(2, 64, 64), (35, 64, 64)] * 25],
    ids=["usual", "1", "dips"],
)
def test_healthy_weights_get_no_warning(caplog, updates):
    watching = adviser()
    for update in updates:
        watching.see_update(*update)
    assert not caplog.messages


def test_short_targets_are_reported_once_with_a_ratio_that_edits_them(caplog):
    words = torch.tensor([3] * 95 + [10] * 5)
    watching = adviser()
    watching.see_targets(words)
    watching.see_targets(words)
    (message,) = caplog.messages
    assert "95%" in message
    assert "--max-edit-ratio 0.34" in message
    adviser(max_edit_ratio=0.34).see_targets(words)
    assert len(caplog.messages) == 1


def test_maximum_likelihood_is_not_warned_of_but_its_near_miss_is(caplog):
    adviser(max_edit_ratio=0, alpha=0).see_targets(torch.tensor([1, 2]))
    assert not caplog.messages
    adviser(max_edit_ratio=0).see_targets(torch.tensor([1, 2]))
    assert "--alpha 0" in caplog.text


def test_one_sample_a_source_is_a_collapse_under_source_weighting(caplog):
    for effective, warnings in ((150, 0), (66, 1)):
        watching = adviser(proposal="tilted")
        for _ in range(10):
            watching.see_update(effective, 256, 64)
        assert len(caplog.messages) == warnings


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ({"proposal": "payoff-hamming", "tau": 1, "tau_scale": "none"}, "99.99% of the words"),
        ({"proposal": "payoff-edit", "tau": 1, "tau_scale": "none"}, "--tau-scale vocab"),
        ({"proposal": "tilted", "tau": 2}, "Lower --tau"),
        ({"proposal": "tilted-token", "edit_rate": 0.8}, "80.00% of the words"),
    ],
)
def test_noise_is_reported_with_the_expected_edit_rate(caplog, flags, named):
    adviser(proposal=flags["proposal"]).see_targets(torch.tensor([18]))
    assert not caplog.messages
    adviser(**flags).see_targets(torch.tensor([18]))
    assert named in caplog.text
