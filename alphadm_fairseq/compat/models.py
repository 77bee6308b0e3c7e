"""Keeps fairseq's layers and batching off interfaces that torch and numpy have changed."""

from types import SimpleNamespace
from typing import Any

from ..common.patching import patch


def keep_off_encoder_fast_path(transformer_layer: Any) -> None:
    """A loaded post-norm encoder calls a private torch kernel, whose signature has changed.

    The call fails with "Mask Type should be defined". The layer's ordinary path computes the
    same function, and is the one that it was trained with.
    """

    @patch(transformer_layer.TransformerEncoderLayerBase, "__init__")
    def _(original: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        self.can_use_fastpath = False


def trim_extra_padding(lstm: Any) -> None:
    """The encoder asserts that some source fills the batch's width.

    None may under --required-seq-len-multiple or --num-batch-buckets.
    """

    @patch(lstm.LSTMEncoder, "forward")
    def _(
        original: Any, self: Any, src_tokens: Any, src_lengths: Any, *args: Any, **more: Any
    ) -> Any:
        src_lengths = src_lengths.cpu()  # where the original would take them too
        if (longest := int(src_lengths.max())) < src_tokens.size(1):
            order = (src_tokens == self.padding_idx).byte().argsort(dim=1, stable=True)
            src_tokens = src_tokens.gather(1, order[:, :longest])
        return original(self, src_tokens, src_lengths, *args, **more)


def bucket_with_current_numpy(data_utils: Any) -> None:
    """--num-batch-buckets passes ``interpolation`` to ``percentile``; numpy calls it ``method``."""
    import numpy

    def get_buckets(sizes: Any, num_buckets: int) -> Any:
        upper_edges = numpy.linspace(0, 100, num_buckets + 1)[1:]
        return numpy.unique(numpy.percentile(sizes, upper_edges, method="lower"))

    if tuple(int(part) for part in numpy.__version__.split(".")[:2]) >= (1, 22):
        data_utils.get_buckets = get_buckets


def provide_numpy_compat(language_pair_dataset: Any) -> None:
    """--num-batch-buckets also names ``np.compat.long``, an alias of ``int`` that is gone."""
    import numpy

    class NumpyWithCompat:
        compat = SimpleNamespace(long=int)

        def __getattr__(self, name: str) -> Any:
            return getattr(numpy, name)

    language_pair_dataset.np = NumpyWithCompat()
