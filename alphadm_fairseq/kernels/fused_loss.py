"""The output layer and the loss in one pass that never holds the full logits.

It equals the objective's ``plain_loss`` on ``log_softmax(linear(features))``. A sentence's
coefficient depends on that sentence (or its source's samples) alone. So a chunk of whole
sentences knows its gradient as soon as it has its logits, and takes three matrix products with no
recomputation: the logits, the features' gradient and the weight's.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..objective.divergence import Pull
from ..objective.labels import Token
from ..objective.sentence_loss import Loss, Targets
from .output_layer import OutputLayer, output_layer_for
from .precision import compute_dtype, without_autocast

# The most logits held at once. A GPU is limited by the number of launches, so it takes more.
CHUNK_LOGITS = {"cpu": 2**24, "cuda": 2**26}
_SMALLEST = 1e-30  # well above float32's least normal number


def _chunks(lengths: Sequence[int], group: int, most: int) -> Iterator[tuple[slice, slice]]:
    """Runs of whole groups, as (rows, tokens), of at most `most` tokens unless one is longer."""
    first_row = first = end = 0
    for row in range(0, len(lengths), group):
        size = sum(lengths[row : row + group])
        if end > first and end + size - first > most:
            yield slice(first_row, row), slice(first, end)
            first_row, first = row, end
        end += size
    yield slice(first_row, len(lengths)), slice(first, end)


class _Errors(NamedTuple):
    """The gradient of a view's logits is its `shares` entry times its `errors`."""

    errors: Tensor  # (n · views, symbols), in the logits' memory
    shares: Sequence[float]
    losses: Tensor  # (n,)
    nll: Tensor  # (n,)


def _errors(logits: Tensor, tokens: Tensor, teacher: list[Tensor], targets: Targets) -> _Errors:
    log_probs = torch.log_softmax(logits, 1, out=logits)
    views = log_probs.unflatten(0, (-1, targets.views)).unbind(1)
    predictions, labels = [*views, *teacher], targets.labels(views, tokens)
    terms = [label.cross_entropy(view) for label, view in zip(labels, views, strict=False)]
    nll = terms[0] if isinstance(labels[0], Token) else Token(tokens).cross_entropy(views[0])
    pulls = defaultdict(list, {view: [Pull(label, 1)] for view, label in enumerate(labels)})
    for divergence in targets.divergences:
        value, on_p, on_q = divergence.value_and_pulls(predictions)
        terms.append(value)
        pulls[divergence.p].append(on_p)
        pulls[divergence.q].append(on_q)

    log_probs.exp_()
    shares = [sum(pull.share for pull in pulls[view]) for view in range(targets.views)]
    for view, probs in enumerate(views):
        for label, share in pulls[view]:
            label.subtract_from(probs, share / shares[view])
    return _Errors(logits, shares, sum(terms[1:], terms[0]), nll)


def _from_softmax(logits: Tensor, tokens: Tensor) -> _Errors | None:
    """The same for plain labels, in one pass less. None if a label's probability underflows."""
    errors = torch.softmax(logits, 1, out=logits)
    chances = errors.gather(1, tokens[:, None])
    if not chances.min() > _SMALLEST:
        return None
    nll = -chances[:, 0].log()
    return _Errors(errors.scatter_(1, tokens[:, None], chances - 1), [1], nll, nll)


def _run(
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    targets: Targets,
    host_mask: Tensor,
    chunk_logits: int,
    needs_gradients: bool,
) -> tuple[Loss, OutputLayer]:
    wide, views = torch.promote_types(features.dtype, torch.float32), targets.views
    row, column = host_mask.nonzero().T.to(features.device, non_blocking=True)
    tokens = targets.tokens[row, column]
    most = chunk_logits // (views * len(weight))
    layer = output_layer_for(features, weight, bias)
    by_position = features.new_zeros(host_mask.shape, dtype=wide)
    total = features.new_zeros((), dtype=wide)
    log_unit = None
    # On a GPU, looking for underflow would wait for the device.
    is_plain = targets.relabel is None and not targets.smoothing and not targets.divergences
    skips_log = is_plain and features.is_cpu

    for rows, span in _chunks(host_mask.sum(1).tolist(), targets.group, most):
        of_views, teacher = slice(views * span.start, views * span.stop), []
        if targets.teacher is not None:
            teacher = [targets.teacher(row[span] * host_mask.size(1) + column[span]).to(wide)]
        errors, shares, losses, nll = (
            _from_softmax(layer.logits(span).to(wide), tokens[span]) if skips_log else None
        ) or _errors(layer.logits(of_views).to(wide), tokens[span], teacher, targets)
        by_position[row[span], column[span]] = nll
        coefficients, own_weights, own_unit = targets.weigh(rows, -by_position[rows].sum(1))

        if log_unit is None:
            log_unit, weights, earlier = own_unit, own_weights, total.new_ones(())
        else:  # Bring this chunk and the earlier ones to the larger of their units.
            before, log_unit = log_unit, torch.maximum(log_unit, own_unit)
            earlier, own = (before - log_unit).exp(), (own_unit - log_unit).exp()
            weights = torch.cat([weights * earlier, own_weights * own])
            coefficients, earlier = coefficients * own, earlier.to(wide)
        scale = coefficients.to(wide)[row[span] - rows.start]
        total = total * earlier + losses @ scale
        if needs_gradients:
            if shares != [1]:
                scale = torch.stack([share * scale for share in shares], 1).flatten()
            layer.add(of_views, errors, scale, earlier)
        del errors  # so that the next chunk takes its memory
    assert log_unit is not None
    return Loss(total, by_position.sum(1), weights, log_unit), layer


class _FusedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, bias: Tensor | None, *rest: Any
    ) -> tuple[Tensor, ...]:
        dtype = compute_dtype(weight)
        with without_autocast(weight):
            cast_bias = None if bias is None else bias.to(dtype)
            loss, ctx.layer = _run(features.to(dtype), weight.to(dtype), cast_bias, *rest)
        ctx.mark_non_differentiable(*loss[1:])
        return tuple(loss)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, factor: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        # Handing the buffers over lets autograd keep them as .grad without a copy.
        layer, ctx.layer = ctx.layer, None
        if layer is None:
            raise RuntimeError("the fused loss supports one backward pass; give --plain-path")
        needed = zip(layer.gradients(), ctx.needs_input_grad, strict=False)
        return *(x.mul_(factor) if wanted else None for x, wanted in needed), *[None] * 4


def fused_loss(
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    targets: Targets,
    host_mask: Tensor,
    chunk_logits: int | None = None,
) -> Loss:
    """The loss of ``linear(features, weight, bias)``.

    Args:
        features: (tokens · views, size): each view's, at each position of the mask, row by row.
        host_mask: ``targets.mask`` on the CPU, so that nothing here waits for the device.
        chunk_logits: the most logits to hold at once, unless one group of rows has more.
    """
    chunk_logits = chunk_logits or CHUNK_LOGITS.get(features.device.type, CHUNK_LOGITS["cpu"])
    rest = (targets, host_mask, chunk_logits, torch.is_grad_enabled())
    return Loss(*_FusedLoss.apply(features, weight, bias, *rest))
