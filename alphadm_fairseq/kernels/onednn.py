"""Float32 matrix products by oneDNN. torch gives them to MKL, which is slow on AMD's processors."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.backends.cpu import get_cpu_capability

from .precision import compute_dtype

HAS_ONEDNN = (
    torch.backends.mkl.is_available()  # so an x86 CPU
    and torch.backends.mkldnn.is_available()
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")  # the kernel that torch.compile calls
)
HAS_AVX512 = get_cpu_capability() == "AVX512"
_CPU = Path("/proc/cpuinfo")
_BEATS_MKL = HAS_AVX512 and _CPU.exists() and b"AuthenticAMD" in _CPU.read_bytes()
_FEWEST_PRODUCTS = 2**23  # Below, a new kernel for each shape costs more than it saves.


def can_take(weight: Tensor) -> bool:
    usable = HAS_ONEDNN and torch.backends.mkldnn.enabled and weight.is_cpu
    return bool(usable) and compute_dtype(weight) == torch.float32


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``linear`` without autograd. It copies `inputs` unless they are stored row by row."""
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (x, weight), grad = ctx.saved_tensors, grad.contiguous()
        # The narrower factor is the one that is copied.
        of_weight = product(grad.T, x.T) if len(weight) <= x.size(1) else product(x.T, grad.T).T
        return product(grad, weight.T), of_weight, grad.sum(0)


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """``torch.nn.functional.linear`` of (n, size), by the faster library."""
    if _BEATS_MKL and len(x) * weight.numel() >= _FEWEST_PRODUCTS and can_take(weight):
        return _Linear.apply(x, weight, bias)
    return torch.nn.functional.linear(x, weight, bias)
