"""``torch.nn.LSTM`` over packed sentences, for the CPU.

torch has a fused CPU kernel for full batches only. For packed ones it leaves each step to
autograd, whose backward pass fills a tensor of the whole sequence's size at every step.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .cell import Cells, Inputs, Packing


class _Recurrence(torch.autograd.Function):
    """(tokens, 4H) gates and a (4H, H) weight -> every hidden and cell state, from a zero state."""

    @staticmethod
    def forward(ctx: Any, packing: Packing, gates: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        cells = Cells(gates.clone(), packing.sizes)
        hidden = cells.forward(0, torch.zeros_like(cells.cells[0]))
        for step, size in enumerate(packing.sizes[1:], 1):
            cells.gates[step].addmm_(hidden[:size], weight.T)
            hidden = cells.forward(step, cells.cells[step - 1][:size])
        ctx.save_for_backward(weight)
        ctx.packing, ctx.cells = packing, cells
        return cells.all_hidden.clone(), cells.all_cells.clone()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, hidden_grad: Tensor, cell_grad: Tensor) -> tuple[Tensor | None, ...]:
        (weight,), packing, cells = ctx.saved_tensors, ctx.packing, ctx.cells
        zeros, previous = torch.zeros_like(cells.cells[0]), packing.previous()
        cells.start_backward(torch.cat([zeros, cells.all_cells]).index_select(0, previous))
        hidden_grads, cell_grads = cells.by_step(hidden_grad.clone()), cells.by_step(cell_grad)
        carried = torch.zeros_like(zeros)
        for step, size in reversed(list(enumerate(packing.sizes))):
            grads = cells.backward(step, hidden_grads[step], carried[:size].add_(cell_grads[step]))
            if step > 0:
                hidden_grads[step - 1][:size].addmm_(grads, weight)
        grads, ctx.cells = cells.all_gate_grads, None
        return None, grads, grads.T @ torch.cat([zeros, cells.all_hidden]).index_select(0, previous)


def encode(lstm: torch.nn.LSTM, packing: Packing, inputs: Inputs) -> tuple[Tensor, Tensor, Tensor]:
    """The packed outputs, and the final hidden and cell states as (layers, rows, directions · H).

    `inputs` and the rows of the states are in the order of `packing`.
    """
    starts = torch.tensor([0, *packing.sizes[:-1]]).cumsum(0)
    last_step = packing.slot.bincount() - 1
    last = starts[last_step] + torch.arange(len(last_step))
    # Reversing each sentence within its own length keeps the packing, and is its own inverse.
    mirrored = starts[last_step[packing.slot] - packing.step] + packing.slot

    def direction(inputs: Inputs, name: str) -> tuple[Tensor, Tensor, Tensor]:
        bias = getattr(lstm, f"bias_ih_{name}") + getattr(lstm, f"bias_hh_{name}")
        gates = inputs.project(getattr(lstm, f"weight_ih_{name}"), bias)
        hidden, cell = _Recurrence.apply(packing, gates, getattr(lstm, f"weight_hh_{name}"))
        return hidden, hidden.index_select(0, last), cell.index_select(0, last)

    hiddens, cells = [], []
    for depth in range(lstm.num_layers):
        if depth > 0:
            inputs = Inputs(
                torch.nn.functional.dropout(inputs.vectors, lstm.dropout, lstm.training)
            )
        results = direction(inputs, f"l{depth}")
        if lstm.bidirectional:
            outputs, *final = direction(inputs.reordered(mirrored), f"l{depth}_reverse")
            both = zip(results, (outputs.index_select(0, mirrored), *final), strict=True)
            results = tuple(torch.cat(pair, 1) for pair in both)  # type: ignore[assignment]
        inputs = Inputs(results[0])
        hiddens.append(results[1])
        cells.append(results[2])
    return inputs.vectors, torch.stack(hiddens), torch.stack(cells)
