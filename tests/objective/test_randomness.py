import itertools

import pytest
import torch

from alphadm_fairseq.objective.randomness import Randomness, _absorb

from ..toy import fits, uniform_over


def splitmix64(seed):
    """The published generator, in Python's unbounded integers."""
    while True:
        seed = z = (seed + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


@pytest.mark.parametrize("seed", [0, 1234567, -1, 2**63 - 1])
def test_wrapping_int64_arithmetic_is_splitmix64(seed):
    ours = _absorb(torch.tensor(seed), torch.arange(50)).tolist()
    assert [x % 2**64 for x in ours] == list(itertools.islice(splitmix64(seed), 50))


def quartiles(seed=1, epoch=1, first=0, sample=0, purpose="a", index=0):
    random = Randomness.for_sentences(seed, epoch, torch.arange(first, first + 8000), copies=2)
    return (random.uniform(purpose, torch.tensor([[index]]))[sample::2, 0] * 4).long().tolist()


@pytest.mark.parametrize(
    "change",
    [{"seed": 2}, {"epoch": 2}, {"first": 1}, {"sample": 1}, {"purpose": "b"}, {"index": 1}],
    ids=str,
)
def test_changing_any_one_input_gives_independent_numbers(change):
    pairs = list(zip(quartiles(), quartiles(**change), strict=True))
    assert fits(pairs, uniform_over(itertools.product(range(4), repeat=2)))


def test_the_next_seed_is_not_the_next_epoch():
    assert quartiles(seed=1, epoch=2) != quartiles(seed=2, epoch=1)
