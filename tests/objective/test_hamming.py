import itertools
import math
from fractions import Fraction

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from alphadm_fairseq.objective.proposals import build_proposal
from alphadm_fairseq.objective.proposals.hamming import edit_limit

from ..toy import BOS, UNK, batch_of, fits, padded, uniform_over, unpadded, vocabulary

WORDS = vocabulary(5, fillers=2)  # ids 4 to 8 are words, 9 and 10 fillers


def draw(references, ratio=0.25, words=WORDS, **keys):
    return build_proposal(max_edit_ratio=ratio).draw(batch_of(references, words, **keys), 0.4, 1)


@pytest.fixture(scope="module")
def many():
    references = padded([[4, 5, 6, 7, 8, UNK, 4, 5, 6, 7, 8, 4, 5]]).expand(20_000, -1)
    return references, draw(references)


def test_edit_counts_are_uniform_up_to_a_quarter_of_the_words(many):
    _, samples = many
    assert fits((-samples.reward).tolist(), uniform_over(range(13 // 4 + 1)))


def test_every_set_of_positions_is_equally_likely(many):
    references, samples = many
    changed = (samples.tokens != references)[samples.reward == -2]
    positions = [tuple(pair) for pair in changed.nonzero()[:, 1].view(-1, 2).tolist()]
    assert fits(positions, uniform_over(itertools.combinations(range(13), 2)))


@pytest.mark.parametrize(
    ("position", "expected"),
    [(0, [5, 6, 7, 8]), (2, [4, 5, 7, 8]), (4, [4, 5, 6, 7]), (5, [4, 5, 6, 7, 8])],
    ids=["first word", "middle word", "last word", "unk"],
)
def test_a_replacement_is_uniform_over_the_other_words(many, position, expected):
    references, samples = many
    column = samples.tokens[:, position]
    assert fits(column[column != references[0, position]].tolist(), uniform_over(expected))


def test_log_q0_is_the_frequency_of_each_sentence_and_sums_to_one():
    samples = draw(padded([[4, UNK, 6]]).expand(30_000, -1), ratio=0.7, words=vocabulary(3))
    stated = dict(zip(unpadded(samples.tokens), samples.log_q0.exp().tolist(), strict=True))
    assert sum(stated.values()) == pytest.approx(1)
    assert fits(unpadded(samples.tokens), stated)


sentences = st.lists(st.lists(st.sampled_from([BOS, *range(3, 11)]), max_size=20), min_size=1)


@given(sentences, st.sampled_from(["0", "0.25", "0.6", "1"]), st.booleans(), st.integers(0, 99))
def test_distance_is_exactly_e_and_special_symbols_are_untouched(texts, ratio, left, seed):
    references = padded(texts, left)
    samples = draw(references, float(ratio), seed=seed)
    changed = samples.tokens != references
    assert changed.sum(1).tolist() == (-samples.reward).tolist()
    assert set(references[changed].tolist()) <= set(range(3, 9))
    assert set(samples.tokens[changed].tolist()) <= set(range(4, 9))
    for text, edits in zip(texts, changed.sum(1), strict=True):
        assert edits <= math.floor(Fraction(ratio) * sum(3 <= token <= 8 for token in text))


@given(sentences, st.booleans(), st.integers(0, 3))
def test_a_draw_ignores_its_neighbours_and_padding(texts, left, extra):
    together = unpadded(draw(padded(texts, left, extra), ratio=1, copies=2).tokens)
    for i, text in enumerate(texts):
        alone = draw(padded([text]), ratio=1, ids=[i], copies=2)
        assert unpadded(alone.tokens) == together[2 * i : 2 * i + 2]


def test_the_limit_is_the_floor_of_the_decimal_product():
    words = torch.arange(1025)
    for percent in range(101):
        assert torch.equal(edit_limit(words, percent / 100), words * percent // 100)
