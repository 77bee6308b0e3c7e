"""How any fairseq model scores known targets, and the form of the faster ways."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from fairseq.models import BaseFairseqModel
from torch import Tensor

from ..compat.parallel import run_as_forward
from ..kernels.allocation import keep_freed_memory
from ..kernels.fused_loss import fused_loss
from ..objective.sentence_loss import Loss, Targets, plain_loss

Source = dict[str, Tensor]  # fairseq's net_input, without the decoder's


class LogProbs(NamedTuple):
    log_probs: Tensor  # (rows, width, symbols)

    def loss(self, targets: Targets) -> Loss:
        return plain_loss(self.log_probs, targets)


class Features(NamedTuple):
    """What the fused loss takes: the output layer and its inputs."""

    features: Tensor  # (tokens, size), row by row
    weight: Tensor
    bias: Tensor | None
    host_mask: Tensor

    def loss(self, targets: Targets) -> Loss:
        return fused_loss(self.features, self.weight, self.bias, targets, self.host_mask)


def unwrap(model: Any) -> Any:
    """The model inside fairseq's and torch's data-parallel wrappers."""
    return next((m for m in model.modules() if isinstance(m, BaseFairseqModel)), model)


class Path:
    """Any model, through its own ``forward``."""

    def __init__(self, wrapped: Any) -> None:
        self.wrapped, self.model = wrapped, unwrap(wrapped)

    def run(self, source: Source, inputs: Tensor, mask: Tensor) -> LogProbs | Features:
        """Each source has K rows in a row of the decoder's `inputs`, which count at `mask`."""
        copies = len(inputs) // len(source["src_tokens"])
        repeated = {name: x.repeat_interleave(copies, 0) for name, x in source.items()}
        output = self.wrapped(**repeated, prev_output_tokens=inputs)
        return LogProbs(self.model.get_normalized_probs(output, log_probs=True))


class SharedEncoderPath(Path):
    """A model whose parts we know, by fairseq's own layers. The encoder reads each source once."""

    def run(self, source: Source, inputs: Tensor, mask: Tensor) -> LogProbs | Features:
        def compute() -> Tensor:
            output = self.model.decoder(inputs, encoder_out=self.encode(source, len(inputs)))
            return self.model.get_normalized_probs(output, log_probs=True)

        return LogProbs(run_as_forward(self.wrapped, self.model, compute))

    def encode(self, source: Source, rows: int) -> Any:
        return self.for_each_row(self.model.encoder(**source), len(source["src_tokens"]), rows)

    def for_each_row(self, encoded: Any, sources: int, rows: int) -> Any:
        if rows == sources:
            return encoded
        device = next(self.model.parameters()).device
        order = torch.arange(rows, device=device) // (rows // sources)
        return self.model.encoder.reorder_encoder_out(encoded, order)


class FusedPath(SharedEncoderPath, ABC):
    """Stops before the output layer, which the loss computes a chunk at a time."""

    @abstractmethod
    def output_layer(self) -> tuple[Tensor, Tensor | None] | None:
        """The weight and the bias, if the layer is a plain linear one."""

    @abstractmethod
    def features(self, source: Source, inputs: Tensor, host_mask: Tensor) -> Tensor:
        """(tokens, size), at the positions of `host_mask`, row by row."""

    def run(self, source: Source, inputs: Tensor, mask: Tensor) -> Features:
        host_mask = mask.cpu()  # the one wait for the device that this path adds
        if inputs.is_cpu:
            keep_freed_memory()

        def compute() -> tuple[Tensor | None, ...]:
            # As views, so that --find-unused-parameters sees that the layer is used.
            layer = (x if x is None else x.view_as(x) for x in self.output_layer() or ())
            return self.features(source, inputs, host_mask), *layer

        features, weight, bias = run_as_forward(self.wrapped, self.model, compute)
        return Features(features, weight, bias, host_mask)


def linear_parts(layer: Any) -> tuple[Tensor, Tensor | None] | None:
    return (layer.weight, layer.bias) if type(layer) is torch.nn.Linear else None


def without_padding(features: Tensor, host_mask: Tensor) -> Tensor:
    """From (rows, width, size) to (tokens, size)."""
    positions = host_mask.flatten().nonzero()[:, 0].to(features.device, non_blocking=True)
    return features.flatten(0, 1).index_select(0, positions)
