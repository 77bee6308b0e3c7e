"""The fused output layer against the plain loss and autograd."""

import functools
from dataclasses import replace
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from alphadm_fairseq.kernels import onednn, output_layer
from alphadm_fairseq.kernels.fused_loss import fused_loss
from alphadm_fairseq.objective.divergence import divergences
from alphadm_fairseq.objective.proposals.tilted import tilt
from alphadm_fairseq.objective.sentence_loss import Targets, plain_loss
from alphadm_fairseq.objective.weights import batch_weights, on_policy_weights, source_weights

from ..commands import DEVICES
from ..toy import vocabulary


def problem(lengths, words, size, weighting, group=1, device="cpu", dtype=torch.float64, views=1):
    """The features at every position, a weight and a bias, and what they are to learn."""
    torch.manual_seed(0)
    shape = (len(lengths), max(lengths) + 1)
    mask = (torch.arange(shape[1]) < torch.tensor(lengths)[:, None]).to(device)
    reward = torch.rand(len(lengths), dtype=torch.float64).to(device)

    def weigh(rows, logp):
        logp, r = logp.double().view(-1, group), reward[rows].view(-1, group)
        if weighting == "batch":  # The weights of different chunks are far apart.
            weights = batch_weights(logp.flatten(), r.flatten(), alpha=0.4, tau=0.1)
        elif weighting == "source":
            weights = source_weights(logp, r, 0 * r, alpha=0.4, tau=1)
        else:
            weights = on_policy_weights(logp, r, alpha=1, tau=0.1)
        return weights

    tensors = torch.randn(*shape, views, size), torch.randn(words + 4, size), torch.randn(words + 4)
    tokens = torch.randint(2, words + 4, shape).to(device)
    return [(x / 2).to(device, dtype) for x in tensors], Targets(tokens, mask, weigh, group)


def plain(tensors, targets):
    log_probs = torch.nn.functional.linear(*tensors).log_softmax(3)
    return plain_loss(log_probs.unbind(2), targets)


def fused(tensors, targets, chunk=None):
    features, weight, bias = (*tensors, None)[:3]
    features = features[targets.mask].flatten(0, 1)
    return fused_loss(features, weight, bias, targets, targets.mask.cpu(), chunk)


def results(path, tensors, targets, scale=3, **options):
    tensors = [x.detach().requires_grad_() for x in tensors]
    loss = path(tensors, targets, **options)
    return [*loss, *torch.autograd.grad(loss.total * scale, tensors)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-11), (torch.float32, 1e-4)])
@pytest.mark.parametrize("weighting", ["batch", "source", "on-policy"])
@given(data=st.data(), words=st.integers(2, 40), chunk=st.integers(1, 600), left=st.booleans())
def test_loss_and_gradients_equal_the_plain_paths(
    device, dtype, tolerance, weighting, data, words, chunk, left
):
    group = 1 if weighting == "batch" else data.draw(st.integers(2, 3))
    rows = group * data.draw(st.integers(1, 5))
    lengths = data.draw(st.lists(st.integers(1, 9), min_size=rows, max_size=rows))
    size, has_bias = data.draw(st.integers(1, 6)), data.draw(st.booleans())
    tensors, targets = problem(lengths, words, size, weighting, group, device, dtype)
    tilted = functools.partial(tilt, vocabulary=vocabulary(words).to(device), alpha=0.4, tau=1)
    targets = replace(
        targets,
        mask=targets.mask.flip(1) if left else targets.mask,
        smoothing=data.draw(st.sampled_from([0, 0.1])),
        relabel=data.draw(st.sampled_from([None, tilted])),
    )
    got = results(fused, tensors[: 2 + has_bias], targets, chunk=chunk)
    expected = results(plain, tensors[: 2 + has_bias], targets)
    torch.testing.assert_close(got, expected, rtol=tolerance, atol=tolerance)


def with_divergences(tensors, targets, alpha, symmetric=False, learners=2, teacher=True):
    """Two views, and a teacher whose predictions differ from theirs."""
    shape = targets.mask.numel(), len(tensors[1])
    taught = torch.randn(shape, generator=torch.Generator().manual_seed(1)).to(tensors[1])
    terms = divergences(0, 1, alpha, 3, symmetric)
    terms += divergences(0, 2, alpha, 0.7, symmetric) if teacher else []
    frozen = taught.double().log_softmax(1).to(torch.promote_types(taught.dtype, torch.float32))
    more = {"teacher": frozen.__getitem__ if teacher else None, "smoothing": 0.1}
    return replace(targets, views=2, learners=learners, divergences=terms, **more)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 3e-4)])
@pytest.mark.parametrize("alpha", [0, 0.2, 0.5, 1])
@given(
    lengths=st.lists(st.integers(1, 9), min_size=1, max_size=5),
    chunk=st.integers(1, 600),
    options=st.tuples(st.booleans(), st.integers(1, 2), st.booleans()),
)
def test_the_divergences_closed_form_is_autograds(
    device, dtype, tolerance, alpha, lengths, chunk, options
):
    tensors, targets = problem(lengths, 9, 4, "batch", 1, device, dtype, views=2)
    targets = with_divergences(tensors, targets, alpha, *options)
    got, expected = results(fused, tensors, targets, chunk=chunk), results(plain, tensors, targets)
    torch.testing.assert_close(got, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 5e-3), (torch.bfloat16, 4e-2)])
@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_the_divergence_in_half_precision(device, dtype, tolerance, alpha):
    tensors, targets = problem([9, 3, 14, 6], 300, 16, "source", 2, device, dtype, views=2)
    exact = [x.double() for x in tensors]
    expected = results(plain, exact, with_divergences(exact, targets, alpha, teacher=False))
    got = results(fused, tensors, with_divergences(tensors, targets, alpha, teacher=False))
    for ours, truth in zip(got, expected, strict=True):
        assert (ours - truth).norm() <= tolerance * truth.norm()


def test_two_views_hold_one_chunk_and_take_no_further_product():
    lengths = [10, 2] * 50
    tensors, targets = problem(lengths, 996, 4, "batch", views=2)
    targets = with_divergences(tensors, targets, 0.5, teacher=False)
    with Watcher() as seen:
        results(fused, tensors, targets, chunk=30_000)
    assert seen.largest <= 30_000
    assert seen.products == 2 * 3 * sum(lengths) * 1000 * 4


def test_a_label_whose_probability_underflows_keeps_its_loss():
    tensors, targets = problem([5, 2, 7], 30, 4, "batch", dtype=torch.float32)
    tensors[1] *= 300
    expected = results(plain, tensors, targets)
    assert expected[1].min() > 2 * 104  # exp(−104) is 0 in float32.
    torch.testing.assert_close(results(fused, tensors, targets), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.skipif(not onednn.HAS_ONEDNN, reason="needs torch with MKL and oneDNN")
@pytest.mark.parametrize("weighting", ["batch", "source"])
@given(
    lengths=st.lists(st.integers(1, 9), min_size=1, max_size=4),
    words=st.integers(2, 200),
    size=st.integers(1, 40),
    chunk=st.integers(1, 3000),
    has_bias=st.booleans(),
    cpu=st.sampled_from(["AVX2", "AVX512"]),
)
def test_onednns_products_give_the_same(weighting, lengths, words, size, chunk, has_bias, cpu):
    group = 1 if weighting == "batch" else 2
    tensors, targets = problem(2 * lengths, words, size, weighting, group, dtype=torch.float32)
    tensors = tensors[: 2 + has_bias]
    sizes = mock.patch.object(output_layer, "_ONEDNN_SIZES", range(10**6))
    with sizes, mock.patch.object(onednn, "HAS_AVX512", cpu == "AVX512"), Watcher() as seen:
        got = results(fused, tensors, targets, chunk=chunk)
    assert (seen.products == 0) == (cpu == "AVX512")  # of torch's own
    torch.testing.assert_close(got, results(plain, tensors, targets), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("autocast", [False, True], ids=["fp16", "amp"])
@pytest.mark.parametrize("scale", [2**-4, 2**7])
def test_half_precision_with_a_loss_scale_is_close_to_float64(device, autocast, scale):
    tensors, targets = problem([9, 3, 14, 6] * 4, 3000, 16, "source", 2, device, torch.float16)
    expected = results(plain, [x.double() for x in tensors], targets, scale)
    with torch.autocast(device, torch.float16, enabled=autocast):
        inputs = [x.float() if autocast else x for x in tensors]
        got = results(fused, inputs, targets, scale, chunk=100_000)
    assert got[0].dtype == got[1].dtype == torch.float32
    for ours, exact in zip(got, expected, strict=True):
        assert (ours - exact).norm() <= 5e-3 * exact.norm()


class Watcher(TorchDispatchMode):
    """Records the largest tensor made, and the multiply-adds of the matrix products."""

    largest = products = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.largest = max(self.largest, result.numel())
        if function.__name__.split(".")[0] in ("mm", "addmm", "addmm_"):
            self.products += result.numel() * args[-1].size(0)
        return result


def test_it_holds_one_chunk_and_takes_three_products_without_padding():
    lengths = [10, 2] * 50
    tensors, targets = problem(lengths, 996, 4, "batch")
    with Watcher() as seen:
        results(fused, tensors, targets, chunk=30_000)
    assert seen.largest <= 30_000
    assert seen.products == 3 * sum(lengths) * 1000 * 4
    with Watcher() as seen, torch.no_grad():
        fused(tensors, targets)
    assert seen.products == sum(lengths) * 1000 * 4
