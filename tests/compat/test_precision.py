"""Mixed precision moves the weights as float32 does. The CPU runs the same code as a GPU."""

import functools

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from ..commands import ALPHADM, DEVICES, MODELS, PRECISIONS, PROPOSALS, SGD
from ..in_process import batch, draw, trainer_for


@pytest.fixture(params=DEVICES)
def trainer_on(request, monkeypatch, tiny_data):
    def build(*flags):
        flags = [*ALPHADM, *SGD, "--dropout", "0", *flags]
        if request.param == "cpu":  # Two places in fairseq that name the device.
            scaler = functools.partial(torch.amp.GradScaler, "cpu")
            monkeypatch.setattr(torch.cuda.amp, "GradScaler", scaler)
            flags.append("--fp16-no-flatten-grads")
        return trainer_for(tiny_data, *flags, device=request.param)

    return build


def movement(trainer, parts):
    """The change in the weights from one update, with a micro-batch for each list of sentences."""
    before = parameters_to_vector(trainer.model.parameters()).detach().double()
    assert trainer.train_step([batch(trainer, ids) for ids in parts])
    return parameters_to_vector(trainer.model.parameters()).detach().double() - before


def error(got, expected):
    return float((got - expected).norm() / expected.norm())


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("proposal", PROPOSALS)
def test_an_update_is_that_of_float32(trainer_on, proposal, model):
    flags = [*MODELS[model], *PROPOSALS[proposal], "--optimizer", "nag", "--fp16-init-scale", "16"]
    parts = [range(6), range(6, 16)]
    full = trainer_on(*flags)
    drawn = [draw(full, ids)[1] for ids in parts]
    expected = movement(full, parts)
    for precision in PRECISIONS:
        mixed = trainer_on(*flags, precision)
        # Rounding can change what a sampler that reads the model draws. Those of float32 stand in.
        own, replayed = mixed.task.draw, iter(drawn)
        mixed.task.draw = lambda *args, own=own, replayed=replayed: own(*args) and next(replayed)
        assert error(movement(mixed, parts), expected) < 0.03, precision


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_divisor_beyond_half_precision_still_divides(trainer_on, precision):
    """The gradients are multiplied by 1 / (size · loss scale), which is 0 in float16 here."""
    flags = [*MODELS["lstm"], "--optimizer", "nag", "--fp16-init-scale", 2**15]
    trainer = trainer_on(*flags, precision)
    weight = trainer.model.decoder.fc_out.bias
    before = weight.detach().double()
    trainer.zero_grad()
    trainer.optimizer.backward(weight.float().sum())
    trainer.optimizer.multiply_grads(1 / torch.tensor(4096.0, device=weight.device))
    trainer.clip_grad_norm(0)
    trainer.optimizer.set_lr(4096)
    trainer.optimizer.step()
    nesterov = 1 + trainer.cfg.optimizer.momentum
    torch.testing.assert_close(weight.double(), before - nesterov, rtol=0, atol=1e-2)
