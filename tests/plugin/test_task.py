"""When samples change, and how the micro-batches of an update are put together."""

import copy

import pytest
import torch

from ..commands import ALPHADM, LSTM, SGD
from ..in_process import batch, figures, gradient, samples_for, trainer_for

FLAGS = [*ALPHADM, *LSTM, *SGD, "--dropout", "0"]


def drawn(data, *flags, epoch=1):
    trainer = trainer_for(data, *FLAGS, *flags)
    trainer.begin_epoch(epoch)
    sample = batch(trainer, range(30))
    return samples_for(trainer, sample).tokens


def test_samples_change_with_the_seed_and_the_epoch_alone(tiny_data):
    first = drawn(tiny_data)
    assert torch.equal(first, drawn(tiny_data, "--lr", "0.1", "--num-workers", "3"))
    assert not torch.equal(first, drawn(tiny_data, epoch=2))
    assert not torch.equal(first, drawn(tiny_data, "--seed", "2"))


def test_a_step_leaves_its_batch_as_it_was(tiny_data):
    trainer = trainer_for(tiny_data, *FLAGS)
    sample = batch(trainer, range(30))
    before = copy.deepcopy(sample)
    assert trainer.train_step([sample])["reward"] < 0
    torch.testing.assert_close(sample, before)


def test_alpha_is_annealed_from_zero_by_epoch(tiny_data):
    trainer = trainer_for(tiny_data, *FLAGS, "--alpha", "0.07", "--alpha-anneal-step", "0.03")
    alphas = []
    for epoch in range(1, 6):
        trainer.begin_epoch(epoch)
        alphas.append(trainer.train_step([batch(trainer, range(4))])["alpha"])
    assert alphas == [0, 0.03, 0.06, 0.07, 0.07]


@pytest.mark.parametrize("order", [1, -1], ids=["rising", "falling"])
@pytest.mark.parametrize(
    "flags", [[], ["--sentence-avg"], ["--logp-norm", "none"], ["--tau", "1e-4"]], ids=str
)
def test_micro_batches_give_the_update_and_the_log_of_one_batch(tiny_data, flags, order):
    whole, split = (trainer_for(tiny_data, *FLAGS, *flags) for _ in range(2))
    lengths = whole.task.dataset("train").tgt_sizes
    ids = sorted(range(72), key=lambda i: -lengths[i])[::order]  # weights rise as lengths fall
    for start in (0, 1):  # A second update must not inherit the first one's unit.
        some = ids[start::3]
        expected = whole.train_step([batch(whole, some)])
        got = split.train_step([batch(split, part) for part in (some[:1], some[1:9], some[9:])])
        torch.testing.assert_close(gradient(split), gradient(whole), rtol=1e-3, atol=1e-5)
        assert figures(got) == pytest.approx(figures(expected), rel=1e-4, abs=1.1e-3)


def test_an_update_after_running_out_of_memory_starts_afresh(tiny_data):
    flags = [*FLAGS, "--logp-norm", "none"]
    failing, fresh = trainer_for(tiny_data, *flags), trainer_for(tiny_data, *flags)
    calls = []

    def fail_second_call(*_):
        calls.append(None)
        if len(calls) == 2:
            raise torch.cuda.OutOfMemoryError("out of memory")

    failing.model.register_forward_pre_hook(fail_second_call)
    assert failing.train_step([batch(failing, range(20, 60)), batch(failing, [9])]) is None
    for trainer in (failing, fresh):
        trainer.train_step([batch(trainer, range(4))])
    assert torch.equal(gradient(failing), gradient(fresh))
