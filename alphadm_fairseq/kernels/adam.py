"""A step of fairseq's Adam, on its own state, by torch's fused kernel: one pass for its seven."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor


def can_fuse(adam: Any) -> bool:
    return all(
        not group.get("amsgrad") and all(x.dtype == torch.float32 for x in group["params"])
        for group in adam.param_groups
    )


@torch.no_grad()
def fused_step(adam: Any, closure: None = None) -> None:
    for group in adam.param_groups:
        by_step: dict[int, list[tuple[Tensor, ...]]] = defaultdict(list)  # --layerdrop skips some
        for weight in (x for x in group["params"] if x.grad is not None):
            state = adam.state[weight]
            for name in ("exp_avg", "exp_avg_sq"):
                state[name] = state[name].to(weight) if name in state else torch.zeros_like(weight)
            state["step"] = state.get("step", 0) + 1
            moments = state["exp_avg"], state["exp_avg_sq"]
            by_step[state["step"]].append((weight, weight.grad.contiguous(), *moments))
        beta1, beta2 = group["betas"]
        for step, rows in by_step.items():
            weights, gradients, means, squares = zip(*rows, strict=True)
            torch._fused_adamw_(
                *(weights, gradients, means, squares, ()),
                [weights[0].new_full((), step)] * len(rows),
                lr=group["lr"],
                beta1=beta1,
                beta2=beta2,
                weight_decay=group["weight_decay"],
                eps=group["eps"] / math.sqrt(1 - beta2**step),  # fairseq adds it before that
                amsgrad=False,
                maximize=False,
            )
