"""Chooses, once for a model, the fastest path that fits it."""

from typing import Any

from fairseq import models
from fairseq.models import lstm, nat, transformer

from ..common.errors import require
from .base import FusedPath, Path, SharedEncoderPath, unwrap
from .lstm import LstmPath
from .transformer import TransformerPath

_TRANSFORMER_PARTS = transformer.TransformerEncoderBase, transformer.TransformerDecoderBase
# The types must match exactly: a subclass may compute anything.
_KNOWN: dict[tuple[type, ...], type[FusedPath]] = {
    (lstm.LSTMModel, lstm.LSTMEncoder, lstm.LSTMDecoder): LstmPath,
    (transformer.TransformerModel, *_TRANSFORMER_PARTS): TransformerPath,
    (transformer.TransformerModelBase, *_TRANSFORMER_PARTS): TransformerPath,
}
_NO_LIKELIHOOD = (
    models.FairseqLanguageModel,
    models.FairseqEncoderModel,
    models.FairseqMultiModel,
    nat.FairseqNATModel,
)


def path_for(wrapped: Any, plain: bool) -> Path:
    model = unwrap(wrapped)
    parts = (model, getattr(model, "encoder", None), getattr(model, "decoder", None))
    fused = _KNOWN.get(tuple(map(type, parts)))
    if fused is None:
        return Path(wrapped)
    if not plain and (path := fused(wrapped)).output_layer() is not None:
        return path
    return SharedEncoderPath(wrapped)


def check_architecture(arch: str) -> None:
    require(
        not issubclass(models.ARCH_MODEL_REGISTRY.get(arch, object), _NO_LIKELIHOOD),
        f"--arch {arch} does not translate one source word by word, which the objective needs; "
        "give an autoregressive encoder-decoder, such as transformer or lstm",
    )


def check_output_layer(model: Any) -> None:
    require(
        getattr(getattr(model, "decoder", None), "adaptive_softmax", None) is None,
        "the objective needs the gradient of the full softmax, which fairseq's adaptive softmax "
        "does not give; leave --adaptive-softmax-cutoff out, and consider subwords",
    )
