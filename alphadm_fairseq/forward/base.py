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
from ..objective.views import unstack

Source = dict[str, Tensor]  # fairseq's net_input, without the decoder's


class Inputs(NamedTuple):
    """Each source has K rows in a row of the decoder's `tokens`, which count at `mask`."""

    source: Source
    tokens: Tensor
    mask: Tensor


class LogProbs(NamedTuple):
    views: list[Tensor]  # each (rows, width, symbols)

    def by_view(self, sources: int, views: int) -> "LogProbs":
        """For inputs that were several views, stacked."""
        return LogProbs(unstack(self.views[0], sources, views))

    def loss(self, targets: Targets) -> Loss:
        return plain_loss(self.views, targets)

    def at(self, places: Tensor) -> Tensor:
        """(n, symbols), at `places` in the flattened targets."""
        return self.views[0].flatten(0, 1)[places]


class Features(NamedTuple):
    """The same for the fused loss, which takes the output layer and its inputs."""

    features: Tensor  # (tokens · views, size), row by row
    weight: Tensor
    bias: Tensor | None
    host_mask: Tensor

    def by_view(self, sources: int, views: int) -> "Features":
        mask = unstack(self.host_mask, sources, views)[0]
        order = torch.stack(unstack(self._numbers(), sources, views), 2)[mask].flatten()
        features = self.features.index_select(0, order.to(self.weight.device, non_blocking=True))
        return self._replace(features=features, host_mask=mask)

    def loss(self, targets: Targets) -> Loss:
        return fused_loss(self.features, self.weight, self.bias, targets, self.host_mask)

    def at(self, places: Tensor) -> Tensor:
        numbers = self._numbers().flatten().to(places.device, non_blocking=True)
        logits = torch.nn.functional.linear(self.features[numbers[places]], self.weight, self.bias)
        return logits.log_softmax(1, dtype=torch.promote_types(logits.dtype, torch.float32))

    def _numbers(self) -> Tensor:
        """Each position's row in `features`. Padding gets that of another position."""
        return self.host_mask.flatten().cumsum(0).view_as(self.host_mask) - 1


def unwrap(model: Any) -> Any:
    """The model inside fairseq's and torch's data-parallel wrappers."""
    return next((m for m in model.modules() if isinstance(m, BaseFairseqModel)), model)


class Path:
    """Any model, through its own ``forward``."""

    def __init__(self, wrapped: Any) -> None:
        self.wrapped, self.model = wrapped, unwrap(wrapped)

    def run(self, inputs: Inputs) -> LogProbs | Features:
        copies = len(inputs.tokens) // len(inputs.source["src_tokens"])
        repeated = {name: x.repeat_interleave(copies, 0) for name, x in inputs.source.items()}
        output = self.wrapped(**repeated, prev_output_tokens=inputs.tokens)
        return LogProbs([self.model.get_normalized_probs(output, log_probs=True)])


class SharedEncoderPath(Path):
    """A model whose parts we know, by fairseq's own layers. The encoder reads each source once."""

    def run(self, inputs: Inputs) -> LogProbs | Features:
        def compute() -> Tensor:
            encoded = self.encode(inputs.source, len(inputs.tokens))
            output = self.model.decoder(inputs.tokens, encoder_out=encoded)
            return self.model.get_normalized_probs(output, log_probs=True)

        return LogProbs([run_as_forward(self.wrapped, self.model, compute)])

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

    def run(self, inputs: Inputs) -> Features:
        host_mask = inputs.mask.cpu()  # the one wait for the device that this path adds
        if inputs.mask.is_cpu:
            keep_freed_memory()

        def compute() -> tuple[Tensor | None, ...]:
            # As views, so that --find-unused-parameters sees that the layer is used.
            layer = (x if x is None else x.view_as(x) for x in self.output_layer() or ())
            return self.features(inputs.source, inputs.tokens, host_mask), *layer

        features, weight, bias = run_as_forward(self.wrapped, self.model, compute)
        return Features(features, weight, bias, host_mask)


def linear_parts(layer: Any) -> tuple[Tensor, Tensor | None] | None:
    return (layer.weight, layer.bias) if type(layer) is torch.nn.Linear else None


def without_padding(features: Tensor, host_mask: Tensor) -> Tensor:
    """From (rows, width, size) to (tokens, size)."""
    positions = host_mask.flatten().nonzero()[:, 0].to(features.device, non_blocking=True)
    return features.flatten(0, 1).index_select(0, positions)
