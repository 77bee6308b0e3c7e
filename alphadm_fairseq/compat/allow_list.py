"""Lets checkpoints load under torch 2.6 and later, with ``weights_only`` left on.

``torch.load`` now unpickles only the types on an allow-list. Those added here hold data and run
no code of the file's choosing.
"""

import argparse
import collections
import typing
from typing import Any

from ..common.patching import patch


def _loads_weights_only() -> bool:
    import torch

    return tuple(int(part) for part in torch.__version__.split(".")[:2]) >= (2, 6)


def allow_checkpoint_types(_checkpoint_utils: Any) -> None:
    """A checkpoint holds its model's flags as a Namespace, and --eval-bleu's counts as arrays.

    The list is process-wide, since scripts such as fairseq's checkpoint averaging call
    ``torch.load`` themselves.
    """
    if not _loads_weights_only():
        return
    import numpy
    import torch

    rebuild_array = numpy.zeros(0).__reduce__()[0]
    rebuild_scalar = numpy.float64(0).__reduce__()[0]
    allowed: list[Any] = [argparse.Namespace, numpy.ndarray, numpy.dtype]
    allowed += [type(numpy.dtype(name)) for name in ("int32", "int64", "float32", "float64")]
    for home in ("numpy.core", "numpy._core"):  # as numpy 1 and numpy 2 wrote them
        allowed.append((rebuild_array, f"{home}.multiarray._reconstruct"))
        allowed.append((rebuild_scalar, f"{home}.multiarray.scalar"))
    torch.serialization.add_safe_globals(allowed)


def allow_configs_in_broadcasts(distributed_utils: Any) -> None:
    """On a resume, rank 0 sends the others the checkpoint with its config in omegaconf's types."""
    if not _loads_weights_only():
        return

    @patch(distributed_utils, "_broadcast_object_slow")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        import torch
        from omegaconf import DictConfig, ListConfig, base, nodes

        needed = [DictConfig, ListConfig, base.ContainerMetadata, base.Metadata, nodes.AnyNode]
        needed += [typing.Any, collections.defaultdict, dict, list, int]
        needed.append(distributed_utils._TensorPlaceholder)
        # Leaving the context removes its types from the list, whoever had put them there.
        present = torch.serialization.get_safe_globals()
        with torch.serialization.safe_globals([kind for kind in needed if kind not in present]):
            return original(*args, **kwargs)
