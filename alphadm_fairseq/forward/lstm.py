"""Runs the parameters of fairseq's LSTM model through the kernels, for known targets."""

from typing import Any

import torch
from fairseq.models.lstm import AttentionLayer
from torch import Tensor
from torch.nn.functional import linear

from ..kernels.lstm import decoder as lstm_decoder
from ..kernels.lstm import encoder as lstm_encoder
from ..kernels.lstm.cell import Inputs, Packing
from .base import FusedPath, Source, linear_parts, without_padding

EncoderOut = tuple[Tensor, Tensor, Tensor, Tensor]  # as fairseq's LSTMEncoder returns it


class LstmPath(FusedPath):
    def output_layer(self) -> tuple[Tensor, Tensor | None] | None:
        decoder = self.model.decoder
        if decoder.adaptive_softmax is None and decoder.share_input_output_embed:
            return decoder.embed_tokens.weight, None
        return linear_parts(getattr(decoder, "fc_out", None))

    def features(self, source: Source, inputs: Tensor, host_mask: Tensor) -> Tensor:
        decoder, encoded = self.model.decoder, encode(self.model.encoder, **source)
        if can_decode(decoder, host_mask):
            return decode(decoder, encoded, inputs, host_mask)
        encoded = self.for_each_row(encoded, len(source["src_tokens"]), len(inputs))
        return without_padding(decoder.extract_features(inputs, encoded)[0], host_mask)


def _embed(part: Any, tokens: Tensor) -> Inputs:
    dropout = part.dropout_in_module
    if (dropout.p > 0 and part.training) or not tokens.is_cpu:  # A GPU would wait for unique.
        return Inputs(dropout(part.embed_tokens(tokens)))
    distinct, rows = tokens.unique(return_inverse=True)
    return Inputs(part.embed_tokens(distinct), rows)


def encode(encoder: Any, src_tokens: Tensor, src_lengths: Tensor) -> EncoderOut:
    """``encoder(src_tokens, src_lengths)``. On a GPU, that is cuDNN and needs no help."""
    present = src_tokens != encoder.padding_idx
    if not src_tokens.is_cpu or type(encoder.lstm) is not torch.nn.LSTM:
        return encoder(src_tokens, src_lengths=src_lengths)
    packing = Packing.of(src_lengths)
    row = packing.order[packing.slot]
    column = present.byte().argmax(1)[row] + packing.step  # whichever side is padded
    inputs = _embed(encoder, src_tokens[row, column])
    outputs, hidden, cell = lstm_encoder.encode(encoder.lstm, packing, inputs)

    padded = outputs.new_zeros((len(packing.sizes), len(src_tokens), outputs.size(1)))
    padded = padded.index_put((packing.step, row), encoder.dropout_out_module(outputs))
    padding = torch.arange(len(packing.sizes))[:, None] >= src_lengths
    restore = packing.order.argsort()
    return padded, hidden[:, restore], cell[:, restore], padding


def can_decode(decoder: Any, host_mask: Tensor) -> bool:
    """The kernel needs attention, stock layers, and targets that are padded on the right."""
    attention = decoder.attention
    return (
        type(attention) is AttentionLayer
        and type(attention.input_proj) is type(attention.output_proj) is torch.nn.Linear
        and all(type(layer) is torch.nn.LSTMCell for layer in decoder.layers)
        and not decoder.residuals
        and bool(host_mask[:, 0].all())
    )


def decode(decoder: Any, encoded: EncoderOut, inputs: Tensor, host_mask: Tensor) -> Tensor:
    """``decoder.extract_features`` at the positions of `host_mask`, row by row: (tokens, size).

    `encoded` has one entry for each source, and `inputs` K rows in a row for each.
    """
    outputs, hiddens, cells, padding = encoded
    size, copies = decoder.hidden_size, len(inputs) // outputs.size(1)
    packing = Packing.of(host_mask.sum(1))
    host_row = packing.order[packing.slot]
    unpack = (host_row * inputs.size(1) + packing.step).argsort()
    row, step, unpack, source = (
        index.to(inputs.device, non_blocking=True)
        for index in (host_row, packing.step, unpack, packing.order // copies)
    )

    # Both of attention's projections of the source are moved out of the loop.
    outputs = outputs.transpose(0, 1).contiguous()  # (sources, source length, size)
    of_context, of_hidden = decoder.attention.output_proj.weight.split([outputs.size(2), size], 1)
    attention = lstm_decoder.Attention(
        keys=(outputs @ decoder.attention.input_proj.weight).index_select(0, source),
        values=linear(outputs, of_context).index_select(0, source),
        padding=torch.where(padding.T[source], -torch.inf, 0.0),
        weight=of_hidden,
    )
    if decoder.encoder_hidden_proj is not None:
        hiddens, cells = decoder.encoder_hidden_proj(hiddens), decoder.encoder_cell_proj(cells)

    embedded = _embed(decoder, inputs[row, step])
    layers: list[lstm_decoder.Layer] = []
    for rnn, hidden, cell in zip(decoder.layers, hiddens, cells, strict=True):
        bias, of_input = rnn.bias_ih + rnn.bias_hh, rnn.weight_ih
        if layers:
            gates = bias.expand(len(row), -1)
        else:
            of_embedding, of_input = of_input.split([embedded.vectors.size(1), size], 1)
            gates = embedded.project(of_embedding, bias)
        state = hidden.index_select(0, source), cell.index_select(0, source)
        layers.append(lstm_decoder.Layer(gates, of_input, rnn.weight_hh, *state))

    dropout = None
    if decoder.training and decoder.dropout_out_module.p > 0:
        ones = embedded.vectors.new_ones((len(layers), len(row), size))
        dropout = decoder.dropout_out_module(ones)
    features = lstm_decoder.decode(packing, attention, layers, dropout).index_select(0, unpack)
    if hasattr(decoder, "additional_fc"):
        features = decoder.dropout_out_module(decoder.additional_fc(features))
    return features
