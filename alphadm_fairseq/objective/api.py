"""The objective on plain tensors, for any PyTorch training loop. See docs/pytorch.md."""

import functools
from collections.abc import Iterable
from dataclasses import fields
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from .divergence import divergences
from .presets import PRESETS
from .proposals import Batch, build_proposal
from .randomness import Randomness
from .sentence_loss import Targets, plain_loss
from .settings import Range, Settings
from .vocabulary import Vocabulary
from .weights import Weights, batch_weights, length_normaliser

_RANGES = {  # where they are not those of the flags
    "alpha": Range(lambda x: 0 <= x < 1, "at least 0 and below 1"),
    "tau": Range(lambda x: x > 0, "above 0"),
    "reduction": Range(("mean", "sentence_mean").__contains__, "mean or sentence_mean"),
}


class Edited(NamedTuple):
    labels: Tensor  # (sentences, width)
    reward: Tensor  # (sentences,), minus the number of edits


def hamming_edits(
    labels: Tensor,
    vocab_size: int,
    special_ids: Iterable[int] = (),
    *,
    max_edit_ratio: float = 0.25,
    ignore_index: int = -100,
    generator: torch.Generator | None = None,
) -> Edited:
    """Replace e of each sentence's m words by other words, with e uniform on 0 .. ⌊ratio · m⌋.

    Args:
        labels: (sentences, width) token ids, with `ignore_index` as padding on either side.
        vocab_size: new words are drawn uniformly from the ids below this.
        special_ids: such as the end of a sentence. They are neither replaced nor drawn.
        generator: one on the CPU, for any device; by default torch's own.
    """
    if not 0 <= max_edit_ratio <= 1:
        raise ValueError(f"max_edit_ratio must be between 0 and 1, but is {max_edit_ratio}")
    if labels.dim() != 2:
        raise ValueError(f"labels must be (sentences, width), but are {tuple(labels.shape)}")
    vocabulary = _vocabulary(vocab_size, frozenset({*special_ids, ignore_index}), labels.device)
    if vocabulary.word_count < 2:
        raise ValueError("vocab_size leaves fewer than two ids that are not special")
    # Padding, and special ids that a tokenizer has added past its vocabulary.
    outside = (labels < 0) | (labels >= vocab_size)
    keys = torch.randint(2**62, labels.shape[:1], generator=generator).to(labels.device)
    batch = Batch(labels.masked_fill(outside, vocabulary.pad), vocabulary, Randomness(keys))
    samples = build_proposal(max_edit_ratio=max_edit_ratio).draw(batch, alpha=0, tau=1)
    assert samples.reward is not None
    return Edited(torch.where(outside, labels, samples.tokens), samples.reward.float())


@functools.lru_cache(maxsize=4)
def _vocabulary(size: int, special: frozenset[int], device: torch.device) -> Vocabulary:
    """With one more id, `size`, that stands for all that are not in it."""
    words = [i for i in range(size) if i not in special]
    return Vocabulary.of_words(words, [""] * (size + 1), pad=size, eos=size, unk=-1).to(device)


class AlphaDivergenceLoss(torch.nn.Module):
    """Σ u_i · CE_i over the sentences, with u_i = exp(α · log p_i / n_i + (1 − α) · reward_i / τ).

    No gradient flows through u. With α = 0 and equal rewards, this is the cross-entropy.

    Args:
        alpha: 0 weighs by the reward alone; towards 1, by the model alone. The paper's best is 0.4.
        tau: the temperature, above 0. The paper's is 1, for a reward of −1 an edit.
        label_smoothing: as in fairseq, the label keeps 1 − ε and the other ids share ε.
        logp_norm: n_i is the sentence's tokens (length), the batch's longest (width), or 1 (none).
        ignore_index: the label of positions that do not count.
        reduction: mean divides by Σ u_i · tokens_i; sentence_mean, the paper's, by Σ u_i.
        consistency: with a second view, the weight of the divergence between the two. Try 1 to 3.
        consistency_alpha: its α: 1 is KL(first ‖ second), 0 the reverse, and ½ is symmetric.
    """

    def __init__(
        self,
        alpha: float = 0.4,
        tau: float = 1.0,
        *,
        label_smoothing: float = 0.0,
        logp_norm: Literal["length", "width", "none"] = "length",
        ignore_index: int = -100,
        reduction: Literal["mean", "sentence_mean"] = "mean",
        consistency: float = PRESETS["recommended"]["consistency"],
        consistency_alpha: float = 0.5,
    ) -> None:
        super().__init__()
        self.alpha, self.tau, self.label_smoothing = alpha, tau, label_smoothing
        self.logp_norm, self.ignore_index, self.reduction = logp_norm, ignore_index, reduction
        self.consistency, self.consistency_alpha = consistency, consistency_alpha
        ranges = {entry.name: entry.metadata["range"] for entry in fields(Settings)} | _RANGES
        for name in ranges.keys() & vars(self).keys():
            if not ranges[name].holds(value := getattr(self, name)):
                raise ValueError(f"{name} must be {ranges[name].text}, but is {value!r}")

    def forward(
        self,
        logits: Tensor,
        labels: Tensor,
        reward: Tensor | None = None,
        second_view: Tensor | None = None,
    ) -> Tensor:
        """`logits` (sentences, width, ids) predict `labels` (sentences, width), with no shift.

        Args:
            reward: (sentences,), as from :func:`hamming_edits`; by default 0.
            second_view: like `logits`, from another pass with dropout or noise. Both learn.
        """
        reward = labels.new_zeros(labels.shape[:1]) if reward is None else reward
        views = [logits] if second_view is None else [logits, second_view]
        if (
            logits.dim() != 3
            or logits.shape[:2] != labels.shape
            or reward.shape != labels.shape[:1]
            or views[-1].shape != logits.shape
        ):
            raise ValueError(
                "expected logits (sentences, width, ids), labels (sentences, width) and reward "
                f"(sentences,), but got {[tuple(x.shape) for x in (*views, labels, reward)]}"
            )
        mask = labels != self.ignore_index
        lengths = mask.sum(1)
        divisor = length_normaliser(lengths, self.logp_norm).clamp(min=1)
        rewards = reward.detach().double().masked_fill(lengths == 0, -torch.inf)

        def weigh(rows: slice, logp: Tensor) -> Weights:
            return batch_weights(logp.double() / divisor, rewards, alpha=self.alpha, tau=self.tau)

        terms = divergences(0, 1, self.consistency_alpha, self.consistency, symmetric=False)
        targets = Targets(
            labels.masked_fill(~mask, 0),
            mask,
            weigh,
            smoothing=self.label_smoothing,
            views=len(views),
            learners=len(views),
            divergences=() if second_view is None else terms,
        )
        wide = torch.promote_types(logits.dtype, torch.float32)
        loss = plain_loss([view.log_softmax(2, dtype=wide) for view in views], targets)
        size = (loss.weights * lengths if self.reduction == "mean" else loss.weights).sum()
        return loss.total / (len(views) * size).to(wide)
