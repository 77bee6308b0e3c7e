"""A linear layer's three matrix products, a chunk of tokens at a time, for the fused loss."""

import torch
from torch import Tensor

from . import onednn

# Entries of the weight. Below, a new kernel for each shape costs more than it saves; above, its
# three buffers of the weight's size are too much memory.
_ONEDNN_SIZES = range(2**18, 2**24)
# In float16, probabilities are scaled up so that small ones survive. The other factor's columns
# are scaled to sum to half of that, so that no product can pass 2^15 and overflow.
_HALF_SCALE = 256.0


class OutputLayer:
    """``linear(features, weight, bias)``. Its gradients are summed in float32 or better."""

    def __init__(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> None:
        self._features, self._weight, self._bias = features, weight, bias

    def logits(self, span: slice) -> Tensor:
        return torch.nn.functional.linear(self._features[span], self._weight, self._bias)

    def add(self, span: slice, errors: Tensor, scale: Tensor, earlier: Tensor) -> None:
        """Add the next chunk, whose logits have the gradient ``errors * scale[:, None]``.

        The gradients so far are first multiplied by the scalar `earlier`.
        """
        if span.start == 0:
            self._feature_grad = torch.empty_like(self._features, dtype=errors.dtype)
            self._start(errors.dtype)
        self._feature_grad[: span.start] *= earlier
        unscaled = self._products(errors, scale, self._features[span] * scale[:, None], earlier)
        torch.mul(unscaled, scale[:, None], out=self._feature_grad[span])

    def gradients(self) -> tuple[Tensor, Tensor, Tensor]:
        """Of the features, the weight and the bias."""
        return self._feature_grad, self._weight_grad, self._bias_grad

    def _start(self, dtype: torch.dtype) -> None:
        self._weight_grad = torch.zeros_like(self._weight, dtype=dtype)
        self._bias_grad = torch.zeros_like(self._weight[:, 0], dtype=dtype)

    def _products(self, errors: Tensor, scale: Tensor, scaled: Tensor, earlier: Tensor) -> Tensor:
        """Adds to the gradients of the weight and the bias, and returns ``errors @ weight``."""
        weight = self._weight
        self._bias_grad.mul_(earlier).addmv_(errors.T, scale)
        if weight.dtype == errors.dtype:
            if earlier.is_cpu:  # Reading the factor costs nothing, and the product applies it free.
                self._weight_grad.addmm_(errors.T, scaled, beta=float(earlier))
            else:
                self._weight_grad.mul_(earlier).addmm_(errors.T, scaled)
            return errors @ weight
        narrow = errors.mul_(_HALF_SCALE).to(weight.dtype)
        columns = scaled.abs().sum(0).clamp(min=1e-30) * (2 / _HALF_SCALE)
        product = narrow.T @ (scaled / columns).to(weight.dtype)
        self._weight_grad.mul_(earlier).addcmul_(product, columns / _HALF_SCALE)
        return (narrow @ weight).to(errors.dtype) / _HALF_SCALE


class _OneDnnLogits(OutputLayer):
    def logits(self, span: slice) -> Tensor:
        return onednn.product(self._features[span], self._weight, self._bias)


class _OneDnnLayer(_OneDnnLogits):
    """With AVX-512, oneDNN is faster for the gradients too.

    It reads its left factor row by row. So the weight's gradient is summed transposed, with the
    bias's as one more row.
    """

    _sums: Tensor | None = None

    def gradients(self) -> tuple[Tensor, Tensor, Tensor]:
        assert self._sums is not None
        weight_grad = self._transposed.view_as(self._weight).copy_(self._sums[:-1].T)
        return self._feature_grad, weight_grad, self._sums[-1].clone()

    def _start(self, dtype: torch.dtype) -> None:
        self._transposed = self._weight.T.clone(memory_format=torch.contiguous_format)

    def _products(self, errors: Tensor, scale: Tensor, scaled: Tensor, earlier: Tensor) -> Tensor:
        sums = onednn.product(torch.cat([scaled.T, scale[None]]), errors.T)
        self._sums = sums if self._sums is None else sums.add_(self._sums, alpha=float(earlier))
        return onednn.product(errors, self._transposed)


def output_layer_for(features: Tensor, weight: Tensor, bias: Tensor | None) -> OutputLayer:
    fits = weight.numel() in _ONEDNN_SIZES and onednn.can_take(weight)
    kind = _OneDnnLayer if onednn.HAS_AVX512 else _OneDnnLogits
    return (kind if fits else OutputLayer)(features, weight, bias)
