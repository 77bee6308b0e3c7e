import copy

import torch
from fairseq.optim.adam import Adam

from alphadm_fairseq.kernels.adam import fused_step


def test_weights_and_state_are_those_of_fairseqs_adam():
    """With an ε that matters, weight decay, and a weight that has no gradient in one step."""
    torch.manual_seed(0)
    ours = [torch.nn.Parameter(torch.randn(shape)) for shape in ((40, 3), (5,))]
    stock = copy.deepcopy(ours)
    fused, plain = (Adam(x, 0.1, (0.9, 0.98), 0.05, weight_decay=0.1) for x in (ours, stock))
    for step in range(5):
        for a, b in zip(ours, stock, strict=True):
            a.grad = b.grad = None if (step, a.dim()) == (1, 1) else torch.randn_like(a)
        fused_step(fused)
        plain.step()
    torch.testing.assert_close(ours, stock)
    torch.testing.assert_close(fused.state_dict(), plain.state_dict())
