"""One LSTM layer over packed sentences, with its backward pass written out.

Rows are packed as in ``torch.nn.utils.rnn``: step by step, the longest sentence first, so that the
rows of each step are a prefix of those of the step before. All that does not depend on the
previous step is done for all steps at once, outside the loops of the callers.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor


class Packing(NamedTuple):
    """Where the tokens of a right-padded batch stand when they are packed. All on the CPU."""

    order: Tensor  # (rows,), the rows by falling length
    sizes: list[int]  # how many rows reach each step
    step: Tensor  # (tokens,), each packed token's step
    slot: Tensor  # (tokens,), and its row's place in `order`

    @classmethod
    def of(cls, lengths: Tensor) -> "Packing":
        lengths, order = lengths.sort(descending=True, stable=True)
        present = torch.arange(int(lengths[0]))[:, None] < lengths
        step, slot = present.nonzero().T
        return cls(order, present.sum(1).tolist(), step, slot)

    def previous(self) -> Tensor:
        """For each token, the place of its predecessor in [the initial rows; the packed tokens]."""
        starts = torch.tensor([0, *accumulate(self.sizes[:-1], initial=len(self.order))])
        return starts[self.step] + self.slot


class Inputs(NamedTuple):
    """The packed tokens' vectors. Most of a batch's words repeat, and are projected only once."""

    vectors: Tensor
    rows: Tensor | None = None  # (tokens,), each one's place in `vectors`, if not its own

    def project(self, weight: Tensor, bias: Tensor) -> Tensor:
        gates = torch.nn.functional.linear(self.vectors, weight, bias)
        return gates if self.rows is None else gates.index_select(0, self.rows)

    def reordered(self, order: Tensor) -> "Inputs":
        return Inputs(self.vectors, order if self.rows is None else self.rows[order])


class Cells:
    """The buffers of one layer. Tensors are (..., tokens, size); the gates are i, f, g, o."""

    def __init__(self, gates: Tensor, sizes: Sequence[int]) -> None:
        """`gates` holds all that is known of the gates in advance, and is overwritten."""
        self.sizes, self.all_gates = list(sizes), gates
        size = gates.size(-1) // 4
        self.all_cells, self.all_squashed, self.all_hidden = gates.new_empty(
            (3, *gates.shape[:-1], size)
        )
        self.gates, self.cells = self.by_step(gates), self.by_step(self.all_cells)
        self._squashed, self.hidden = self.by_step(self.all_squashed), self.by_step(self.all_hidden)

    def by_step(self, packed: Tensor) -> tuple[Tensor, ...]:
        return packed.split(self.sizes, -2)

    def forward(self, step: int, previous_cell: Tensor) -> Tensor:
        """The step's hidden state, once its gates have had their recurrent input added."""
        i, f, g, o = self.gates[step].chunk(4, -1)
        # One pass for all four gates, since tanh(x) = 2 σ(2x) − 1.
        g.mul_(2)
        self.gates[step].sigmoid_()
        g.mul_(2).sub_(1)
        cell = torch.mul(f, previous_cell, out=self.cells[step]).addcmul_(i, g)
        return torch.mul(o, torch.tanh(cell, out=self._squashed[step]), out=self.hidden[step])

    def start_backward(self, previous_cells: Tensor) -> None:
        """Work out every step's local derivatives, from each token's previous cell state."""
        i, f, g, o = self.all_gates.chunk(4, -1)
        self.all_gate_grads = torch.addcmul(
            self.all_gates, self.all_gates, self.all_gates, value=-1
        )
        d_i, d_f, d_g, d_o = self.all_gate_grads.chunk(4, -1)  # so far σ(1 − σ)
        d_i *= g
        d_f *= previous_cells
        torch.addcmul(i, i * g, g, value=-1, out=d_g)
        d_o *= self.all_squashed
        self._through = self.by_step(torch.addcmul(o, self.all_hidden, self.all_squashed, value=-1))
        self._forget, self._gate_grads = self.by_step(f), self.by_step(self.all_gate_grads)

    def backward(self, step: int, hidden_grad: Tensor, cell_grad: Tensor) -> Tensor:
        """The gradient of the step's gates. `cell_grad` becomes that of the previous cell state."""
        cell_grad.addcmul_(hidden_grad, self._through[step])
        grads = self._gate_grads[step]
        by_gate = grads.unflatten(-1, (4, -1))
        by_gate[..., :3, :].mul_(cell_grad.unsqueeze(-2))
        by_gate[..., 3, :].mul_(hidden_grad)
        cell_grad.mul_(self._forget[step])
        return grads
