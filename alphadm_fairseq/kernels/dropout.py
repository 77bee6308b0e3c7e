"""Dropout for the CPU, where torch takes several times as long to draw a mask."""

import numpy
import torch
from torch import Tensor


def dropout(x: Tensor, p: float) -> Tensor:
    """As ``torch.nn.functional.dropout`` for 0 < p < 1. torch's generator seeds the mask."""
    generator = numpy.random.SFC64(int(torch.randint(2**62, ())))
    bits = generator.random_raw((x.numel() + 1) // 2).view(numpy.uint32)[: x.numel()]
    kept = torch.from_numpy((bits >= int(p * 2**32)).view(numpy.uint8)).view(x.shape)
    return x * kept.to(x.dtype).mul_(1 / (1 - p))
