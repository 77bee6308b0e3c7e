"""Runs the parameters of fairseq's Transformer for known targets, with less work than its layers.

The rows stay batch-first, so attention copies nothing. Queries, keys and values are one product,
and a source's K samples share its keys and values.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from fairseq.modules import transformer_layer
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from ..kernels.dropout import dropout
from ..kernels.onednn import linear
from .base import FusedPath, Source, linear_parts, without_padding

_LAYERS = (
    transformer_layer.TransformerEncoderLayerBase,
    transformer_layer.TransformerDecoderLayerBase,
)
_EXTRAS = "quant_noise cross_self_attention c_attn attn_ln ffn_layernorm w_resid".split()
_MOST_PADDING = 0.1  # Below this share, leaving padding out costs more in copies than it saves.
# Not cuDNN's, which compiles a kernel for each new shape of batch.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class TransformerPath(FusedPath):
    def __init__(self, wrapped: Any) -> None:
        super().__init__(wrapped)
        parts = self.model.encoder, self.model.decoder
        self._is_usual = all(_is_usual(x) for part in parts for x in part.layers.children())

    def output_layer(self) -> tuple[Tensor, Tensor | None] | None:
        return linear_parts(self.model.decoder.output_projection)

    @sdpa_kernel(_ATTENTION)
    def features(self, source: Source, inputs: Tensor, host_mask: Tensor) -> Tensor:
        encoder, decoder = self.model.encoder, self.model.decoder
        if self._is_usual and host_mask[:, 0].all():  # so the targets are padded on the right
            return decode(decoder, *encode(encoder, source["src_tokens"]), inputs, host_mask)
        encoded = self.encode(source, len(inputs))
        # No layer has this number, so none leaves torch's fused attention to report its weights.
        features, _ = decoder.extract_features(inputs, encoded, alignment_layer=-1)
        return without_padding(features, host_mask)


def _is_usual(layer: Any) -> bool:
    extras = (getattr(layer, name, None) for name in _EXTRAS)
    return (
        type(layer) in _LAYERS
        and "forward" not in vars(layer)  # as under --checkpoint-activations
        and not any(x._forward_hooks or x._forward_pre_hooks for x in layer.modules())
        and getattr(layer, "encoder_attn", True) is not None
        and not layer.self_attn.use_xformers
        and all(x is None or (isinstance(x, int | float) and not x) for x in extras)
    )


class _Rows:
    """Tokens as (n, size) for the linear layers, and as (rows, width, size) for attention."""

    def __init__(self, tokens: Tensor, kept: Tensor | None = None) -> None:
        self._shape, self._kept = tokens.shape, kept

    def flat(self, x: Tensor) -> Tensor:
        x = x.reshape(self._shape.numel(), -1)
        return x if self._kept is None else x.index_select(0, self._kept)

    def padded(self, x: Tensor) -> Tensor:
        if self._kept is not None:
            x = x.new_zeros(self._shape.numel(), x.size(1)).index_copy_(0, self._kept, x)
        return x.unflatten(0, self._shape)


def encode(encoder: Any, tokens: Tensor) -> tuple[Tensor, Tensor]:
    """The outputs (sources, width, size), and what to add to the scores of attention to them."""
    rows = _Rows(tokens)
    x = _embed(encoder, tokens, rows, None)
    padding = (tokens == encoder.padding_idx)[:, None, None]
    mask = torch.zeros_like(padding, dtype=x.dtype).masked_fill_(padding, -torch.inf)
    for layer in encoder.layers:
        attend = partial(_self_attention, layer.self_attn, rows, attn_mask=mask)
        x = _residual(layer, layer.self_attn_layer_norm, attend, x)
        x = _residual(layer, layer.final_layer_norm, partial(_feed_forward, layer), x)
    return rows.padded(_through(x, encoder.layer_norm)), mask


def decode(decoder: Any, memory: Tensor, mask: Tensor, tokens: Tensor, host_mask: Tensor) -> Tensor:
    """``decoder.extract_features`` at the positions of `host_mask`, row by row: (tokens, size)."""
    packs = tokens.is_cpu and int(host_mask.sum()) < (1 - _MOST_PADDING) * tokens.numel()
    rows = _Rows(tokens, host_mask.flatten().nonzero()[:, 0] if packs else None)
    x = _embed(decoder, tokens, rows, decoder.project_in_dim)
    for layer in decoder.layers:
        attend = partial(_self_attention, layer.self_attn, rows, is_causal=True)
        x = _residual(layer, layer.self_attn_layer_norm, attend, x)
        attend = partial(_cross_attention, layer.encoder_attn, rows, memory, mask)
        x = _residual(layer, layer.encoder_attn_layer_norm, attend, x)
        x = _residual(layer, layer.final_layer_norm, partial(_feed_forward, layer), x)
    x = _through(x, decoder.layer_norm, decoder.project_out_dim)
    return x if packs else without_padding(rows.padded(x), host_mask)


def _through(x: Tensor, *modules: Any) -> Tensor:
    for module in modules:
        x = x if module is None else module(x)
    return x


def _dropout(module: Any, x: Tensor) -> Tensor:
    return dropout(x, module.p) if module.training and x.is_cpu and 0 < module.p < 1 else module(x)


def _embed(part: Any, tokens: Tensor, rows: _Rows, projection: Any) -> Tensor:
    x = _through(part.embed_scale * part.embed_tokens(tokens), projection)
    if part.embed_positions is not None:
        x = x + part.embed_positions(tokens)
    return _dropout(part.dropout_module, _through(rows.flat(x), part.layernorm_embedding))


def _residual(layer: Any, norm: Any, block: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if layer.normalize_before:
        return x + _dropout(layer.dropout_module, block(norm(x)))
    return norm(x + _dropout(layer.dropout_module, block(x)))


def _feed_forward(layer: Any, x: Tensor) -> Tensor:
    hidden = layer.activation_fn(_project(x, layer.fc1))
    return _project(_dropout(layer.activation_dropout_module, hidden), layer.fc2)


def _project(x: Tensor, *layers: Any) -> Tensor:
    """The linear layers' outputs side by side, in one product."""
    weights, biases = [y.weight for y in layers], [y.bias for y in layers]
    return linear(x, *(torch.cat(y) if len(y) > 1 else y[0] for y in (weights, biases)))


def _self_attention(part: Any, rows: _Rows, x: Tensor, **mask: Any) -> Tensor:
    projected = rows.padded(_project(x, part.q_proj, part.k_proj, part.v_proj))
    return _attend(part, rows, *projected.chunk(3, 2), **mask)


def _cross_attention(part: Any, rows: _Rows, memory: Tensor, mask: Tensor, x: Tensor) -> Tensor:
    queries = rows.padded(_project(x, part.q_proj))
    queries = queries.view(len(memory), -1, x.size(1))  # K rows as one
    projected = _project(memory.flatten(0, 1), part.k_proj, part.v_proj)
    keys, values = projected.unflatten(0, memory.shape[:2]).chunk(2, 2)
    return _attend(part, rows, queries, keys, values, attn_mask=mask)


def _attend(part: Any, rows: _Rows, *inputs: Tensor, **mask: Any) -> Tensor:
    queries, keys, values = (x.unflatten(2, (part.num_heads, -1)).transpose(1, 2) for x in inputs)
    rate = part.dropout_module.p * part.training
    mixed = scaled_dot_product_attention(queries, keys, values, dropout_p=rate, **mask)
    return _project(rows.flat(mixed.transpose(1, 2)), part.out_proj)
