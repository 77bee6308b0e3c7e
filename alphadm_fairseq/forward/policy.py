"""A fairseq model as the proposals see it: one that gives the next word's distribution."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from fairseq.models import FairseqIncrementalDecoder
from torch import Tensor

from .base import unwrap


class IncrementalPolicy:
    """Decodes K rows for each source, from one pass of the encoder and the decoder's own cache."""

    @torch.no_grad()
    def __init__(self, model: Any, net_input: dict[str, Tensor], copies: int) -> None:
        self._model = model
        sources = net_input["src_tokens"]
        rows = torch.arange(len(sources), device=sources.device).repeat_interleave(copies)
        encoded = model.encoder.forward_torchscript(net_input)
        self._context = {"encoder_out": model.encoder.reorder_encoder_out(encoded, rows)}
        if isinstance(model.decoder, FairseqIncrementalDecoder):
            self._context["incremental_state"] = {}

    @torch.no_grad()
    def next_log_probs(self, prefixes: Tensor) -> Tensor:
        logits, *rest = self._model.decoder(prefixes, **self._context)
        return self._model.get_normalized_probs((logits[:, -1:], *rest), log_probs=True)[:, 0]

    def keep(self, rows: Tensor) -> None:
        model, context = self._model, self._context
        context["encoder_out"] = model.encoder.reorder_encoder_out(context["encoder_out"], rows)
        if "incremental_state" in context:
            model.decoder.reorder_incremental_state_scripting(context["incremental_state"], rows)


@contextmanager
def sampling_from(
    model: Any, net_input: dict[str, Tensor], copies: int
) -> Iterator[Callable[[], IncrementalPolicy]]:
    """Gives the function that starts a policy, which turns dropout off until the block ends."""
    model, was_training = unwrap(model), model.training
    try:
        yield lambda: IncrementalPolicy(model.eval(), net_input, copies)
    finally:
        if model.training != was_training:
            model.train(was_training)
