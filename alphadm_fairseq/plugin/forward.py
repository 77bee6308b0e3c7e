"""Runs a fairseq model on known targets, by the fastest path that fits it."""

from collections.abc import Callable
from typing import Any

import torch
from fairseq.models import BaseFairseqModel, lstm, transformer
from torch import Tensor

from ..kernels.allocation import keep_freed_memory
from ..kernels.fused_loss import fused_loss
from ..kernels.sentence_loss import Loss, Targets, plain_loss
from . import fast_lstm, fast_transformer

# The models whose parts we know. The types must match exactly: a subclass may compute anything.
_LSTM = {(lstm.LSTMModel, lstm.LSTMEncoder, lstm.LSTMDecoder)}
_TRANSFORMER = {
    (model, transformer.TransformerEncoderBase, transformer.TransformerDecoderBase)
    for model in (transformer.TransformerModel, transformer.TransformerModelBase)
}


def decoder_input(tokens: Tensor, mask: Tensor, pad: int, eos: int) -> Tensor:
    """Each position's previous token, and eos at a sentence's first, whichever side is padded."""
    first = mask.cumsum(1) == 1
    return tokens.roll(1, dims=1).masked_fill(first, eos).masked_fill(~mask, pad)


def unwrap(model: Any) -> Any:
    """The model inside fairseq's and torch's data-parallel wrappers."""
    return next((m for m in model.modules() if isinstance(m, BaseFairseqModel)), model)


def _parts(model: Any) -> tuple[type, ...]:
    return type(model), *(type(getattr(model, name, None)) for name in ("encoder", "decoder"))


def output_layer(model: Any) -> tuple[Tensor, Tensor | None] | None:
    """The weight and bias of a known model's output layer, if that is a plain linear one."""
    if _parts(model) not in _LSTM | _TRANSFORMER or model.decoder.adaptive_softmax is not None:
        return None
    if _parts(model) in _LSTM and model.decoder.share_input_output_embed:
        return model.decoder.embed_tokens.weight, None
    layer = model.decoder.fc_out if _parts(model) in _LSTM else model.decoder.output_projection
    return (layer.weight, layer.bias) if type(layer) is torch.nn.Linear else None


def compute_loss(wrapped: Any, net_input: dict[str, Tensor], targets: Targets, plain: bool) -> Loss:
    """The loss of `targets`. The sources in `net_input` each have K rows in a row of the rest."""
    model = unwrap(wrapped)
    if _parts(model) not in _LSTM | _TRANSFORMER:
        inputs = net_input["prev_output_tokens"]
        copies = len(inputs) // len(net_input["src_tokens"])
        repeated = {name: x.repeat_interleave(copies, 0) for name, x in net_input.items()}
        output = wrapped(**{**repeated, "prev_output_tokens": inputs})
        return plain_loss(model.get_normalized_probs(output, log_probs=True), targets)
    path = _plain if plain or output_layer(model) is None else _fused
    return _inside_forward(wrapped, model, lambda: path(model, targets, **net_input))


def _inside_forward(wrapped: Any, model: Any, compute: Callable[[], Loss]) -> Loss:
    """Call `compute` as the model's forward pass: torch's DDP syncs no other's gradients."""
    model.forward = lambda _: tuple(compute())
    try:
        return Loss(*wrapped(None))  # DDP needs an argument to scatter.
    finally:
        del model.forward


def _for_each_row(model: Any, encoded: Any, sources: int, inputs: Tensor) -> Any:
    """The encoder's output, which was computed once a source, for each row of `inputs`."""
    if len(inputs) == sources:
        return encoded
    source = torch.arange(len(inputs), device=inputs.device) // (len(inputs) // sources)
    return model.encoder.reorder_encoder_out(encoded, source)


def _plain(
    model: Any,
    targets: Targets,
    src_tokens: Tensor,
    src_lengths: Tensor,
    prev_output_tokens: Tensor,
) -> Loss:
    encoded = model.encoder(src_tokens, src_lengths=src_lengths)
    encoded = _for_each_row(model, encoded, len(src_tokens), prev_output_tokens)
    output = model.decoder(prev_output_tokens, encoder_out=encoded)
    return plain_loss(model.get_normalized_probs(output, log_probs=True), targets)


def _fused(
    model: Any,
    targets: Targets,
    src_tokens: Tensor,
    src_lengths: Tensor,
    prev_output_tokens: Tensor,
) -> Loss:
    host_mask = targets.mask.cpu()  # the one wait for the device that this path adds
    if src_tokens.is_cpu:
        keep_freed_memory()
    is_lstm = _parts(model) in _LSTM
    if is_lstm:
        encoded = fast_lstm.encode(model.encoder, src_tokens, src_lengths)
    else:
        fast_transformer.quicken_dropout(model)
        encoded = model.encoder(src_tokens, src_lengths=src_lengths)
    if is_lstm and fast_lstm.can_decode(model.decoder, host_mask):
        features = fast_lstm.decode(model.decoder, encoded, prev_output_tokens, host_mask)
    else:
        encoded = _for_each_row(model, encoded, len(src_tokens), prev_output_tokens)
        options = {} if is_lstm else fast_transformer.DECODER_OPTIONS
        features, _ = model.decoder.extract_features(prev_output_tokens, encoded, **options)
        positions = host_mask.flatten().nonzero()[:, 0].to(features.device, non_blocking=True)
        features = features.flatten(0, 1).index_select(0, positions)
    layer = output_layer(model)
    assert layer is not None
    return fused_loss(features, *layer, targets, host_mask)
