"""Mixed precision for kernels that write their own backward pass, and so cast for themselves."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor


def compute_dtype(weight: Tensor) -> torch.dtype:
    """The type that a matrix product with `weight` has here: autocast's, or the weight's own."""
    probe = weight.new_empty((0, 0))
    return torch.mm(probe, probe).dtype


def without_autocast(tensor: Tensor) -> AbstractContextManager[object]:
    return torch.autocast(tensor.device.type, enabled=False)
