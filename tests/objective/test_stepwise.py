"""The proposals that read the model: tilted, tilted-token and model."""

import math

import pytest
import torch

from alphadm_fairseq.objective.proposals import build_proposal
from alphadm_fairseq.objective.proposals.tilted import tilt
from benchmarks.enumerable import Problem

from ..toy import EOS, UNK, batch_of, fits, padded, vocabulary

PROBLEM = Problem(words=3, length=2, max_length=4)


def drawn(**flags):
    samples = PROBLEM.draw(PROBLEM.sampler(**flags, samples_per_source=2), 20_000)
    rows = zip(samples.tokens.tolist(), samples.mask.sum(1).tolist(), strict=True)
    targets = [tuple(row[:length]) for row, length in rows]
    torch.testing.assert_close(samples.logp, PROBLEM.logp(targets).detach())
    assert samples.reward.tolist() == [PROBLEM.hamming_reward(y) for y in targets]
    return targets, dict(zip(targets, samples.log_q0.exp().tolist(), strict=True))


def test_tilted_draws_each_word_from_pi():
    def probability(target):
        total = 1.0
        for t, right in enumerate(PROBLEM.reference):
            p = PROBLEM.next_log_probs(torch.tensor([[EOS, *target[:t]]]))[0].exp().tolist()
            pi = {w: p[w] ** 0.4 * math.exp(-(w != right) / 0.8) ** 0.6 for w in PROBLEM.words}
            total *= pi[target[t]] / sum(pi.values())
        return total

    expected = {y: probability(y) for y, _ in PROBLEM.same_length()}
    targets, stated = drawn(proposal="tilted", alpha=0.4, tau=0.8, tau_scale="none")
    assert fits(targets, expected)
    assert stated == pytest.approx(expected)
    assert sum(stated.values()) == pytest.approx(1)


def test_model_draws_from_p_over_all_that_it_can_write():
    support = [y for y, _ in PROBLEM.everything()]
    p = dict(zip(support, PROBLEM.logp(support).exp().tolist(), strict=True))
    targets, stated = drawn(proposal="model", reward="hamming")
    assert sum(p.values()) == pytest.approx(1)
    assert fits(targets, p)
    assert stated == pytest.approx({y: p[y] for y in stated})


class Endless:
    """Writes word 4 for ever, and records how many rows each step had."""

    def __init__(self):
        self.rows = []

    def next_log_probs(self, prefixes):
        self.rows.append(len(prefixes))
        return torch.eye(7)[4].log().expand(len(prefixes), -1)

    def keep(self, rows):
        pass


def test_model_is_cut_at_the_stated_length_and_drops_finished_rows():
    policy, references = Endless(), padded([[4] * 2, [4] * 6, [4] * 40])
    batch = batch_of(references, vocabulary(3), max_length=30, start_policy=lambda: policy)
    samples = build_proposal("model", max_sample_ratio=1.5).draw(batch, 1, 0)
    assert samples.mask.sum(1).tolist() == [3 + 10, 9 + 10, 30]
    assert policy.rows == [3] * 13 + [2] * 6 + [1] * 11


def test_at_alpha_zero_pi_is_label_smoothing_over_the_words():
    words = vocabulary(5, fillers=1)
    tau = build_proposal("tilted-token", edit_rate=0.2).settings.temperature(5)
    pi = tilt(torch.linspace(-9, -1, 30).view(3, 10), torch.tensor([5, UNK, EOS]), words, 0, tau)
    expected = [
        [0, 0, 0, 0, 0.05, 0.8, 0.05, 0.05, 0.05, 0],
        [0, 0, 0, *(x / 1.05 for x in (0.8, 0.05, 0.05, 0.05, 0.05, 0.05)), 0],
        [0, 0, 1, 0, 0, 0, 0, 0, 0, 0],
    ]
    torch.testing.assert_close(pi, torch.tensor(expected))


def test_tilted_token_follows_the_renyi_divergence_word_by_word():
    alpha, tau = 0.4, 0.8
    log_probs = PROBLEM.log_probs(torch.tensor([[EOS, *PROBLEM.reference]]))[0]
    objective = -log_probs[-1, EOS]
    for t, right in enumerate(PROBLEM.reference):
        log_q = torch.tensor([-(w != right) / tau for w in PROBLEM.words]).double().log_softmax(0)
        objective -= (alpha * log_probs[t, 4:] + (1 - alpha) * log_q).logsumexp(0) / alpha
    got = PROBLEM.estimate(3, proposal="tilted-token", alpha=alpha, tau=tau, tau_scale="none")
    torch.testing.assert_close(got, PROBLEM.gradient(objective))
