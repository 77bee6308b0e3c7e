"""Runs a fairseq model on sampled targets."""

from typing import Any

from torch import Tensor


def decoder_input(tokens: Tensor, mask: Tensor, pad: int, eos: int) -> Tensor:
    """Each position's previous token, and eos at a sentence's first, whichever side is padded."""
    first = mask.cumsum(1) == 1
    return tokens.roll(1, dims=1).masked_fill(first, eos).masked_fill(~mask, pad)


def log_probs_of_targets(
    model: Any, sample: dict[str, Any], tokens: Tensor, mask: Tensor, pad: int, eos: int
) -> Tensor:
    """(rows, width, symbols), with `tokens` fed to the decoder. Each source has K rows in a row."""
    copies = len(tokens) // len(sample["target"])
    inputs = {name: x.repeat_interleave(copies, 0) for name, x in sample["net_input"].items()}
    inputs["prev_output_tokens"] = decoder_input(tokens, mask, pad, eos)
    return model.get_normalized_probs(model(**inputs), log_probs=True)
