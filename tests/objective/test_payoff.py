import itertools
import math
from collections import Counter, defaultdict

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from alphadm_fairseq.objective.proposals import build_proposal
from benchmarks.enumerable import edit_scripts

from ..toy import EOS, PAD, UNK, batch_of, fits, padded, unpadded, vocabulary

BOTH = ["payoff-hamming", "payoff-edit"]
WORDS = vocabulary(3, fillers=1)  # ids 4, 5 and 6


def draw(proposal, references, tau=0.7, words=WORDS, **keys):
    return build_proposal(proposal).draw(batch_of(references, words, **keys), 0, tau)


def test_payoff_hamming_draws_from_q_and_states_it():
    reference = (4, 5, 4)
    payoff = {
        y: math.exp(-sum(a != b for a, b in zip(y, reference, strict=True)) / 0.7)
        for y in itertools.product([4, 5, 6], repeat=3)
    }
    q = {y: value / sum(payoff.values()) for y, value in payoff.items()}
    samples = draw("payoff-hamming", padded([reference]).expand(30_000, -1))
    assert fits(unpadded(samples.tokens), q)
    stated = dict(zip(unpadded(samples.tokens), samples.log_q0.exp().tolist(), strict=True))
    assert stated == pytest.approx(q)


def test_payoff_edit_draws_scripts_from_q_and_states_it():
    scripts = Counter((y[:-1], e) for y, e in edit_scripts([4, 5], [4, 5, 6], 4))
    total = sum(count * math.exp(-e / 0.7) for (_, e), count in scripts.items())
    samples = draw("payoff-edit", padded([[4, 5]]).expand(60_000, -1))
    drawn = list(zip(unpadded(samples.tokens), (-samples.reward).tolist(), strict=True))
    assert fits(drawn, {(y, e): n * math.exp(-e / 0.7) / total for (y, e), n in scripts.items()})
    torch.testing.assert_close(samples.log_q0, samples.reward / 0.7 - math.log(total))


@pytest.mark.parametrize("proposal", BOTH)
def test_log_q0_sums_to_one_also_with_an_unknown_word(proposal):
    """For outcomes drawn with probability q0, the mean of 1 / q0 is their number."""
    samples = draw(proposal, padded([[UNK, 5]]).expand(40_000, -1), tau=2)
    found = defaultdict(float)
    for edits, log_q0 in zip((-samples.reward).tolist(), samples.log_q0.tolist(), strict=True):
        found[edits] += math.exp(-log_q0) / 40_000
    expected = Counter(e for _, e in edit_scripts([UNK, 5], [4, 5, 6], 4))
    if proposal == "payoff-hamming":
        expected = {0: 1, 1: 3 + 2, 2: 3 * 2}
    assert found == pytest.approx(dict(expected), rel=0.15)


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("scale", ["none", "vocab"])
def test_long_targets_and_a_large_vocabulary_meet_the_expected_edit_rate(name, scale):
    words, proposal = vocabulary(100_000), build_proposal(name, tau_scale=scale)
    tau = proposal.settings.temperature(100_000)
    samples = draw(name, padded([range(4, 304)]).expand(100, -1), tau, words)
    assert samples.log_q0.isfinite().all()
    expected = proposal.expected_edit_rate(300, 100_000, tau)
    assert -samples.reward.mean() / 300 == pytest.approx(expected, rel=0.1)
    assert (expected > 0.99) == (scale == "none")


def test_an_edit_rate_sets_the_temperature_that_gives_it():
    tau = build_proposal("payoff-hamming", edit_rate=0.1).settings.temperature(500)
    samples = draw("payoff-hamming", padded([range(4, 54)]).expand(999, -1), tau, vocabulary(500))
    assert -samples.reward.mean() / 50 == pytest.approx(0.1, rel=0.05)
    with pytest.raises(RuntimeError, match=r"--edit-rate 0\.9"):
        build_proposal("payoff-hamming", edit_rate=0.9).settings.temperature(5)


sentences = st.lists(st.lists(st.integers(3, 6), max_size=8), min_size=1, max_size=5)


@pytest.mark.parametrize("proposal", BOTH)
@given(texts=sentences, left=st.booleans(), extra=st.integers(0, 2), limit=st.integers(9, 30))
def test_a_draw_is_well_formed_and_ignores_its_neighbours(proposal, texts, left, extra, limit):
    together = draw(proposal, padded(texts, left, extra), max_length=limit)
    for i, (text, sample) in enumerate(zip(texts, unpadded(together.tokens), strict=True)):
        assert [t for t in together.tokens[i].tolist() if t != PAD] == [*sample, EOS]
        assert len(sample) < limit
        assert set(sample) <= {4, 5, 6, UNK}
        assert sample.count(UNK) <= text.count(UNK)
        assert Levenshtein.distance(sample, text) <= -together.reward[i]
        alone = draw(proposal, padded([text]), ids=[i], max_length=limit)
        assert unpadded(alone.tokens) == [sample]
        assert alone.log_q0.item() == pytest.approx(together.log_q0[i].item())
