"""Runs fairseq's own Transformer layers for known targets, without work that training wastes."""

from typing import Any

from fairseq.modules import FairseqDropout
from torch import Tensor

from ..kernels.dropout import dropout
from .base import FusedPath, Source, linear_parts, without_padding


class _FastDropout(FairseqDropout):
    def forward(self, x: Tensor, inplace: bool = False) -> Tensor:
        if self.training and x.is_cpu and 0 < self.p < 1 and not inplace:
            return dropout(x, self.p)
        return super().forward(x, inplace)


class TransformerPath(FusedPath):
    def __init__(self, wrapped: Any) -> None:
        super().__init__(wrapped)
        # For good, since --checkpoint-activations draws the masks again in the backward pass.
        for module in self.model.modules():
            if type(module) is FairseqDropout:
                module.__class__ = _FastDropout

    def output_layer(self) -> tuple[Tensor, Tensor | None] | None:
        return linear_parts(self.model.decoder.output_projection)

    def features(self, source: Source, inputs: Tensor, host_mask: Tensor) -> Tensor:
        encoded = self.encode(source, len(inputs))
        # No layer has this number, so none leaves torch's fused attention to report its weights.
        features, _ = self.model.decoder.extract_features(inputs, encoded, alignment_layer=-1)
        return without_padding(features, host_mask)
