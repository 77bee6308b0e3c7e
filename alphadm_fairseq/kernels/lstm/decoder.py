"""The recurrence of an LSTM decoder with attention and input feeding, for known targets.

It equals the loop in fairseq's ``LSTMDecoder.extract_features``. It is faster because finished rows
are dropped, attention is two batched products, and each weight's gradient is one product over all
steps. Whatever needs no previous step is left to the caller, and so to autograd.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..precision import compute_dtype, without_autocast
from .cell import Cells, Packing


class Layer(NamedTuple):
    """Rows and tokens are in the order of the :class:`Packing`."""

    gates: Tensor  # (tokens, 4H), the biases and, in the first layer, the embeddings' part
    input_weight: Tensor  # (4H, H), for the layer below or, in the first, the previous output
    hidden_weight: Tensor  # (4H, H)
    hidden: Tensor  # (rows, H), the initial state
    cell: Tensor  # (rows, H)


class Attention(NamedTuple):
    """output = tanh(softmax(keys · h + padding) · values + weight · h)."""

    keys: Tensor  # (rows, source, H)
    values: Tensor  # (rows, source, H)
    padding: Tensor  # (rows, source), −∞ at the source's padding and 0 elsewhere
    weight: Tensor  # (H, H)


def _unflatten(tensors: Sequence[Tensor]) -> tuple[Attention, list[Layer]]:
    return Attention(*tensors[:4]), [Layer(*tensors[i : i + 5]) for i in range(4, len(tensors), 5)]


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packing: Packing, dropout: Tensor | None, *tensors: Tensor) -> Tensor:
        attention, layers = _unflatten(tensors)
        stack = [Cells(layer.gates.clone(), packing.sizes) for layer in layers]
        by_step = stack[0].by_step
        all_raw = torch.empty_like(stack[0].all_hidden)  # the outputs before dropout
        all_focus = all_raw.new_empty((len(all_raw), attention.keys.size(1)))
        raw, focus = by_step(all_raw), by_step(all_focus)
        keep = None if dropout is None else [by_step(mask) for mask in dropout]
        hidden, cell = [layer.hidden for layer in layers], [layer.cell for layer in layers]
        keys, padding = attention.keys.transpose(1, 2), attention.padding[:, None]

        below = None  # The first step is fed zeros.
        for step, size in enumerate(packing.sizes):
            for depth, (layer, cells) in enumerate(zip(layers, stack, strict=True)):
                gates = cells.gates[step].addmm_(hidden[depth][:size], layer.hidden_weight.T)
                if below is not None:
                    gates.addmm_(below[:size], layer.input_weight.T)
                below = hidden[depth] = cells.forward(step, cell[depth][:size])
                cell[depth] = cells.cells[step]
                if depth == len(layers) - 1:  # The top layer hands on the attentional output.
                    scores = torch.baddbmm(padding[:size], below[:, None], keys[:size])
                    torch.softmax(scores[:, 0], 1, out=focus[step])
                    context = torch.bmm(focus[step][:, None], attention.values[:size])[:, 0]
                    below = torch.addmm(context, below, attention.weight.T, out=raw[step]).tanh_()
                if keep is not None:
                    below = below * keep[depth][step]

        ctx.save_for_backward(*tensors)
        ctx.packing, ctx.dropout, ctx.buffers = packing, dropout, (stack, all_raw, all_focus)
        return all_raw.clone() if dropout is None else all_raw * dropout[-1]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_grad: Tensor) -> tuple[Tensor | None, ...]:
        attention, layers = _unflatten(ctx.saved_tensors)
        packing, dropout, (stack, all_raw, all_focus) = ctx.packing, ctx.dropout, ctx.buffers
        by_step, device = stack[0].by_step, output_grad.device
        previous = packing.previous().to(device, non_blocking=True)

        def shifted(initial: Tensor, packed: Tensor) -> Tensor:
            return torch.cat([initial, packed]).index_select(0, previous)

        def dropped(packed: Tensor, depth: int) -> Tensor:
            return packed if dropout is None else packed * dropout[depth]

        for layer, cells in zip(layers, stack, strict=True):
            cells.start_backward(shifted(layer.cell, cells.all_cells))
        all_raw_grads = output_grad.clone(memory_format=torch.contiguous_format)
        all_score_grads = torch.empty_like(all_focus)
        raw_grads, score_grads, focus = map(by_step, (all_raw_grads, all_score_grads, all_focus))
        slopes = by_step(dropped(1 - all_raw.square(), -1))
        keep = None if dropout is None else [by_step(mask) for mask in dropout]
        hidden_grads = [layer.hidden.new_zeros(layer.hidden.shape) for layer in layers]
        cell_grads = [layer.cell.new_zeros(layer.cell.shape) for layer in layers]
        values = attention.values.transpose(1, 2)

        for step, size in reversed(list(enumerate(packing.sizes))):
            raw_grad = raw_grads[step].mul_(slopes[step])
            weighted = torch.bmm(raw_grad[:, None], values[:size])[:, 0].mul_(focus[step])
            mean = weighted.sum(1, keepdim=True)
            torch.addcmul(weighted, focus[step], mean, value=-1, out=score_grads[step])
            above = torch.bmm(score_grads[step][:, None], attention.keys[:size])[:, 0]
            above.addmm_(raw_grad, attention.weight)
            for depth, layer in reversed(list(enumerate(layers))):
                carried = hidden_grads[depth][:size]
                grads = stack[depth].backward(step, above.add_(carried), cell_grads[depth][:size])
                torch.mm(grads, layer.hidden_weight, out=carried)
                if depth > 0:
                    above = grads @ layer.input_weight
                    if keep is not None:
                        above *= keep[depth - 1][step]
                elif step > 0:
                    raw_grads[step - 1][:size].addmm_(grads, layer.input_weight)

        where = tuple(x.to(device, non_blocking=True) for x in (packing.slot, packing.step))

        def by_row(packed: Tensor) -> Tensor:  # (rows, steps, ...)
            shape = (len(packing.order), len(packing.sizes), packed.size(1))
            return packed.new_zeros(shape).index_put_(where, packed)

        top = stack[-1].all_hidden
        results = [
            by_row(all_score_grads).transpose(1, 2) @ by_row(top),
            by_row(all_focus).transpose(1, 2) @ by_row(all_raw_grads),
            None,
            all_raw_grads.T @ top,
        ]
        below = shifted(torch.zeros_like(layers[0].hidden), dropped(all_raw, -1))
        for depth, (layer, cells) in enumerate(zip(layers, stack, strict=True)):
            grads = cells.all_gate_grads
            results += [grads, grads.T @ below, grads.T @ shifted(layer.hidden, cells.all_hidden)]
            results += [hidden_grads[depth], cell_grads[depth]]
            below = dropped(cells.all_hidden, depth)
        ctx.buffers = None
        return None, None, *results


def decode(
    packing: Packing, attention: Attention, layers: Sequence[Layer], dropout: Tensor | None
) -> Tensor:
    """The packed outputs (tokens, H).

    `dropout` (layers, tokens, H) multiplies what each layer hands on: its hidden state or, for the
    top layer, the attentional output.
    """
    dtype = compute_dtype(attention.weight)
    tensors = [x.to(dtype) for part in (attention, *layers) for x in part]
    with without_autocast(attention.weight):
        return _Recurrence.apply(packing, None if dropout is None else dropout.to(dtype), *tensors)
