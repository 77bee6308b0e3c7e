"""Runs fairseq's own Transformer layers for known targets, without work that training wastes."""

import weakref
from typing import Any

from fairseq.modules import FairseqDropout
from torch import Tensor

from ..kernels.dropout import dropout

# No layer has this number, so none leaves torch's fused attention in order to report its weights.
DECODER_OPTIONS = {"alignment_layer": -1}
_quickened: "weakref.WeakSet[Any]" = weakref.WeakSet()


class _QuickDropout(FairseqDropout):
    def forward(self, x: Tensor, inplace: bool = False) -> Tensor:
        if self.training and x.is_cpu and 0 < self.p < 1 and not inplace:
            return dropout(x, self.p)
        return super().forward(x, inplace)


def quicken_dropout(model: Any) -> None:
    """For good, since --checkpoint-activations draws the masks again in the backward pass."""
    if model not in _quickened:
        _quickened.add(model)
        for module in model.modules():
            if type(module) is FairseqDropout:
                module.__class__ = _QuickDropout
