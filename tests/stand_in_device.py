"""A device that is not there: tensors that claim torch's spare backend, and hold CPU numbers.

As a GPU would, it fails on a mix of devices. It counts the operations that would be launched, and
the times that the host would wait. Setting the backend up is for good, so this runs as a program:

    python -m tests.stand_in_device DATA < a JSON object of named flags > one of their counts
"""

import json
import sys
from collections import Counter
from contextlib import redirect_stdout

import torch
from fairseq import utils
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

from .in_process import batch, gradient, trainer_for

NAME = "standin"
COUNTS = Counter()
# Their results, or the shapes of those, depend on values.
_WAITING = {"_local_scalar_dense", "nonzero", "masked_select", "_unique2", "equal", "is_nonzero"}
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


class Away(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, home):
        layout = {"strides": home.stride(), "storage_offset": home.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, home.shape, dtype=home.dtype, device=f"{NAME}:0", **layout
        )
        tensor.home = home
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _dispatch(operation, args, kwargs or {})

    def tolist(self):
        return self.cpu().tolist()

    def new_tensor(self, data):
        return torch.tensor(data, dtype=self.dtype).to(self.device)


class _Factories(TorchDispatchMode):
    """Catches the operations that name the device and have no tensor on it."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _dispatch(operation, args, kwargs or {})


def _waits(name, args, kwargs, on_host, crosses):
    if name in ("_to_copy", "copy_"):
        return crosses and not (kwargs.get("non_blocking") or any(x is True for x in args[2:]))
    if name in _INDEXING and isinstance(args[0], Away):
        return bool(on_host) or any(x is not None and x.dtype == torch.bool for x in args[1])
    if any(x.dim() for x in on_host) and name != "_pack_padded_sequence":
        raise RuntimeError(f"{name} has tensors on the device and on the host")
    return name in _WAITING


def _dispatch(operation, args, kwargs):
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    away = {id(x.home): x for x in tensors if isinstance(x, Away)}
    target = kwargs.get("device") and torch.device(kwargs["device"]).type
    if not away and target != NAME:
        return operation(*args, **kwargs)
    name, on_host = operation.overloadpacket.__name__, [x for x in tensors if x.is_cpu]
    COUNTS["waits"] += _waits(name, args, kwargs, on_host, bool(on_host) or target == "cpu")
    COUNTS["launches"] += not (operation.is_view or "empty" in name or "unsafe" in name)

    at_home, options = tree_map_only(Away, lambda x: x.home, (args, kwargs))
    result = operation(*at_home, **options | ({"device": "cpu"} if target else {}))
    if target == "cpu" or (name == "copy_" and args[0].is_cpu):
        return result
    if name == "_pack_padded_sequence":  # whose batch sizes stay on the host
        return Away(result[0]), result[1]
    result = tree_map_only(
        torch.Tensor, lambda x: away[id(x)] if id(x) in away else Away(x), result
    )
    if torch.Tag.inplace_view in operation.tags:
        return return_and_correct_aliasing(operation, args, kwargs, result)
    return result


class _Move(torch.autograd.Function):
    """To the other side, uncounted."""

    @staticmethod
    def forward(_, x):
        return x.home if isinstance(x, Away) else Away(x.detach())

    backward = forward


def _as_one_kernel(function):
    """For what a GPU has one kernel for, and the spare backend has none."""

    def run(*args, **kwargs):
        if not isinstance(args[0], Away):
            return function(*args, **kwargs)
        COUNTS["launches"] += 2  # with the backward pass
        args, kwargs = tree_map_only(Away, _Move.apply, (args, kwargs))
        return tree_map_only(torch.Tensor, _Move.apply, function(*args, **kwargs))

    return run


def install():
    class Backend(backend_registration._DummyBackendModule):
        def get_amp_supported_dtype(self):
            return [torch.float16, torch.bfloat16]

    backend_registration._setup_privateuseone_for_python_backend(NAME, backend_module=Backend())
    torch.autograd.set_multithreading_enabled(False)
    for name in ("lstm", "lstm_cell"):
        setattr(torch._VF, name, _as_one_kernel(getattr(torch._VF, name)))
    attention = _as_one_kernel(torch.nn.functional.scaled_dot_product_attention)
    for module in (torch.nn.functional, sys.modules["alphadm_fairseq.forward.transformer"]):
        module.scaled_dot_product_attention = attention
    # Without CUDA, fairseq would bring each gradient's norm to the host.
    utils.multi_tensor_l2norm_available = True
    utils.multi_tensor_total_norm = lambda grads: torch.stack([x.norm() for x in grads]).norm()
    stock = torch.tensor
    torch.tensor = lambda data, device=None, **more: stock(data, **more).to(device)


def _move(model):
    moved = {x: torch.nn.Parameter(Away(x.detach()), x.requires_grad) for x in model.parameters()}
    for module in model.modules():
        module._parameters.update({k: moved.get(x) for k, x in module._parameters.items()})
        module._buffers.update(tree_map_only(torch.Tensor, Away, dict(module._buffers)))
        if isinstance(module, torch.nn.LSTM):
            module._init_flat_weights()


def second_update(data, flags):
    """Its counts, and its gradient's distance from the host's. The first sets things up."""
    host, device = (trainer_for(data, *flags) for _ in range(2))
    _move(device.model)
    if frozen := getattr(device.criterion, "frozen", None):
        _move(frozen._path.model)
    device._optimizer = device._lr_scheduler = None
    for ids in (range(16), range(16, 32)):
        host.train_step([batch(host, ids)])
        sample = utils.apply_to_sample(Away, batch(device, ids))
        COUNTS.clear()
        with _Factories():
            device.train_step([sample])
        counts = dict(COUNTS)
    with _Factories():
        got, expected = gradient(device).cpu(), gradient(host)
    return counts | {"error": float((got - expected).norm() / expected.norm())}


if __name__ == "__main__":
    import alphadm_fairseq  # noqa: F401

    install()
    with redirect_stdout(sys.stderr):
        found = {name: second_update(sys.argv[1], x) for name, x in json.load(sys.stdin).items()}
    print(json.dumps(found))
