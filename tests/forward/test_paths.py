"""The default path against --plain-path, which is fairseq's own layers, on whole models."""

import functools
from unittest import mock

import pytest
import torch
from fairseq import utils
from fairseq.models import transformer
from hypothesis import given, settings
from hypothesis import strategies as st

from alphadm_fairseq.forward import base, lstm
from alphadm_fairseq.forward import transformer as own_transformer
from alphadm_fairseq.forward.choice import path_for
from alphadm_fairseq.kernels import onednn

from ..commands import ALPHADM, DEVICES, LSTM, PROPOSALS, SGD, TRANSFORMER
from ..in_process import batch, gradient, randomness, samples_for, trainer_for
from ..toy import EOS

VARIANTS = {
    "lstm": LSTM,
    "deep": [*LSTM, "--decoder-layers", "3"],
    "tied": [*LSTM, "--share-decoder-input-output-embed"],
    "projected": [*LSTM, *"--encoder-hidden-size 5 --decoder-out-embed-dim 7".split()],
    "one-way": [f"--{x}-embed-dim=8" for x in ("encoder", "decoder", "decoder-out")] + ["-a=lstm"],
    "no-attention": [*LSTM, "--decoder-attention", "0"],
    "right-padded": [*LSTM, "--left-pad-source"],
    "left-padded": [*LSTM, "--left-pad-target"],
    "transformer": TRANSFORMER,
    "tied-transformer": [*TRANSFORMER, "--share-decoder-input-output-embed"],
    "pre-norm-transformer": [
        *TRANSFORMER,
        *"""--encoder-normalize-before --decoder-normalize-before --layernorm-embedding
        --encoder-learned-pos --activation-fn tanh --encoder-embed-dim 8
        --decoder-output-dim 10 --decoder-layers 2 --left-pad-source""".split(),
    ],
    "left-padded-transformer": [*TRANSFORMER, "--left-pad-target"],
    "cross-self-transformer": [*TRANSFORMER, "--cross-self-attention", "--no-cross-attention"],
}


@pytest.fixture
def exact_softmax(monkeypatch):
    """fairseq computes every softmax in float32, which would hide an error in float64."""
    monkeypatch.setattr(torch.Tensor, "float", lambda x: x)
    monkeypatch.setattr(utils, "log_softmax", lambda x, dim, **_: x.log_softmax(dim))
    monkeypatch.setattr(utils, "softmax", lambda x, dim, **_: x.softmax(dim))


def step(trainer, sample, plain, device="cpu"):
    """The loss and every gradient."""
    model, criterion = trainer.model.train(), trainer.criterion
    sample = utils.move_to_cuda(sample) if device == "cuda" else sample
    criterion._path = path_for(model, plain)
    drawn = samples_for(trainer, sample), criterion.sampler.settings.alpha
    loss = criterion.loss(model, sample, *drawn, randomness(trainer, sample))[0].total
    names, parameters = zip(*model.named_parameters(), strict=True)
    gradients = torch.autograd.grad(loss, parameters, allow_unused=True)
    return {"loss": loss} | dict(zip(names, gradients, strict=True))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_gradient_in_float64_over_random_shapes(tiny_data, exact_softmax, variant, device):
    flags = [*VARIANTS[variant], *SGD, "--dropout", "0", "--samples-per-source", "2"]
    trainer = trainer_for(tiny_data, *ALPHADM, *flags, device=device)
    for parameter in trainer.model.double().parameters():
        parameter.data.mul_(1 if "transformer" in variant else 6)  # so that attention is not flat
    sentence = st.lists(st.integers(3, 20), max_size=7).map(lambda ids: torch.tensor([*ids, EOS]))

    @settings(max_examples=12)
    @given(st.lists(st.tuples(sentence, sentence), min_size=1, max_size=5))
    def check(pairs):
        rows = [{"id": i, "source": s, "target": t} for i, (s, t) in enumerate(pairs)]
        sample = trainer.task.dataset("train").collater(rows)
        got, expected = (step(trainer, sample, plain, device) for plain in (False, True))
        torch.testing.assert_close(got, expected, rtol=1e-9, atol=1e-10)

    check()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", ["lstm", "transformer"])
@pytest.mark.parametrize("proposal", PROPOSALS)
def test_every_proposal_in_float32(tiny_data, proposal, model, device):
    flags = [*VARIANTS[model], *SGD, "--dropout", "0", *PROPOSALS[proposal]]
    trainer = trainer_for(tiny_data, *ALPHADM, *flags, device=device)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        got, expected = (step(trainer, batch(trainer, range(6)), p, device) for p in (False, True))
    assert expected["decoder.embed_tokens.weight"].norm() > 1e-3
    torch.testing.assert_close(got, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.skipif(not onednn.HAS_ONEDNN, reason="needs torch with MKL and oneDNN")
@pytest.mark.parametrize("variant", ["transformer", "pre-norm-transformer"])
def test_onednns_linear_layers_give_the_same(tiny_data, monkeypatch, variant):
    monkeypatch.setattr(onednn, "_BEATS_MKL", True)
    monkeypatch.setattr(onednn, "_FEWEST_PRODUCTS", 0)
    monkeypatch.setattr(onednn, "product", product := mock.Mock(wraps=onednn.product))
    trainer = trainer_for(tiny_data, *ALPHADM, *VARIANTS[variant], *SGD, "--dropout", "0")
    got, expected = (step(trainer, batch(trainer, range(6)), plain) for plain in (False, True))
    torch.testing.assert_close(got, expected, rtol=1e-3, atol=1e-4)
    assert product.called
    product.reset_mock()
    with torch.autocast("cpu"):
        step(trainer, batch(trainer, range(6)), False)
    assert not product.called


LSTM_DROPOUT = [*VARIANTS["projected"], "--decoder-dropout-in=0.2", "--encoder-dropout-in=0.4"]


@pytest.mark.parametrize(
    "flags",
    [
        [*LSTM_DROPOUT, "--encoder-dropout-out", "0.1"],
        [*LSTM_DROPOUT, "--decoder-layers", "2"],
        [*TRANSFORMER, "--dropout", "0.3", "--activation-dropout", "0.2"],
    ],
)
def test_dropout_stands_where_fairseq_has_it(tiny_data, exact_softmax, monkeypatch, flags):
    """Masks are drawn in another order, so here each is a fixed pattern over the features."""

    def dropout(x, p=0.5, training=True, inplace=False):
        return x * (1 + p * torch.arange(x.size(-1)).sin()) if training else x

    monkeypatch.setattr(torch.nn.functional, "dropout", dropout)
    monkeypatch.setattr(own_transformer, "dropout", dropout)
    trainer = trainer_for(tiny_data, *ALPHADM, *SGD, *flags)
    trainer.model.double()
    got, expected = (step(trainer, batch(trainer, range(6)), plain) for plain in (False, True))
    torch.testing.assert_close(got, expected, rtol=1e-9, atol=1e-10)


@pytest.fixture
def kernels_run(monkeypatch):
    """The names of the fast paths that have been called."""
    called = []

    def spy(name, real, *args, **kwargs):
        called.append(name)
        return real(*args, **kwargs)

    parts = [(module, name) for module in (lstm, own_transformer) for name in ("encode", "decode")]
    for module, name in ((base, "fused_loss"), *parts):
        monkeypatch.setattr(module, name, functools.partial(spy, name, getattr(module, name)))
    return called


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (LSTM, ["encode", "decode", "fused_loss"]),
        (VARIANTS["no-attention"], ["encode", "fused_loss"]),
        (TRANSFORMER, ["encode", "decode", "fused_loss"]),
        ([*TRANSFORMER, "--checkpoint-activations"], ["fused_loss"]),
        ([*TRANSFORMER, "--quant-noise-pq", "0.1"], ["fused_loss"]),
        ([*LSTM, "--plain-path"], []),
        ("--arch fconv --encoder-layers [(8,3)] --decoder-layers [(8,3)]".split(), []),
    ],
    ids=["lstm", "no-attention", "transformer", "checkpoints", "noise", "forced", "fconv"],
)
def test_each_model_takes_the_paths_that_fit_it(tiny_data, kernels_run, flags, expected):
    trainer = trainer_for(tiny_data, *ALPHADM, *SGD, *flags, "--proposal", "tilted")
    trainer.train_step([batch(trainer, range(4))])
    assert kernels_run == expected
    assert gradient(trainer).norm() > 0


def test_a_subclass_keeps_its_own_output_layer(tiny_data, kernels_run):
    class Flat(transformer.TransformerDecoderBase):
        def output_layer(self, features):
            return 0 * super().output_layer(features)

    trainer = trainer_for(tiny_data, *ALPHADM, *SGD, *TRANSFORMER)
    trainer.model.decoder.__class__ = Flat
    log = trainer.train_step([batch(trainer, range(4))])
    assert not kernels_run
    assert 2 ** log["nll_loss"] == pytest.approx(len(trainer.task.tgt_dict), rel=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("path", [[], ["--plain-path"]], ids=["fast", "plain"])
@pytest.mark.parametrize("model", ["lstm", "transformer"])
def test_extra_padding_changes_no_gradient(tiny_data, model, path, device):
    def step(*flags):
        flags = [*VARIANTS[model], *SGD, "--dropout", "0", "--proposal", "tilted", *path, *flags]
        trainer = trainer_for(tiny_data, *ALPHADM, *flags, device=device)
        sample = batch(trainer, range(3))
        trainer.train_step([sample])
        return gradient(trainer), sample["net_input"]["src_tokens"].size(1)

    expected, width = step()
    for flag in ("--required-seq-len-multiple=32", "--num-batch-buckets=1"):
        got, wider = step(flag)
        assert wider > width
        torch.testing.assert_close(got, expected, rtol=1e-2, atol=1e-4)
