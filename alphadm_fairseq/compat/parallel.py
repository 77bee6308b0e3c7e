"""What fairseq's and torch's data-parallel wrappers need from a model."""

from collections.abc import Callable
from typing import Any

_COPIES = [
    f"{part}_{kind}"
    for part in ("in_proj", "out_proj", "fc1", "fc2")
    for kind in ("weight", "bias")
]


def ignore_unused_copies(distributed_fairseq_model: Any) -> None:
    """Each encoder layer has a second set of parameters, which only its private fast path reads.

    torch's DDP waits for their gradients: it syncs none in the first step, and fails in the second.
    They cannot be frozen or removed, since the optimizer state in stock checkpoints counts them.
    """
    wrapper = distributed_fairseq_model.DistributedDataParallel

    def wrap(module: Any, *args: Any, **kwargs: Any) -> Any:
        from fairseq.modules.transformer_layer import TransformerEncoderLayerBase

        unused = [
            f"{prefix}.{name}"
            for prefix, layer in module.named_modules()
            if isinstance(layer, TransformerEncoderLayerBase)
            for name in _COPIES
        ]
        if unused:
            wrapper._set_params_and_buffers_to_ignore_for_model(module, unused)
        return wrapper(module, *args, **kwargs)

    distributed_fairseq_model.DistributedDataParallel = wrap


def run_as_forward(wrapped: Any, model: Any, compute: Callable[[], Any]) -> Any:
    """Call `compute` as the forward pass of `model`: torch's DDP syncs no other's gradients.

    A wrapper module of our own would change the names of the weights in checkpoints.
    """
    model.forward = lambda _: compute()
    try:
        return wrapped(None)  # DDP needs an argument to scatter.
    finally:
        del model.forward
