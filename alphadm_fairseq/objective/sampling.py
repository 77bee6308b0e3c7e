"""A proposal, a reward and a temperature, bound to one target vocabulary."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from ..common.errors import require
from . import rewards
from .proposals import Batch, Policy, Proposal, Samples
from .randomness import Randomness
from .sentence_loss import Loss, Targets
from .vocabulary import Vocabulary
from .weights import Weigher


class Sampler:
    def __init__(
        self, proposal: Proposal, vocabulary: Vocabulary, read: rewards.Reader = rewards.as_written
    ) -> None:
        self.proposal, self.vocabulary, self.settings = proposal, vocabulary, proposal.settings
        self.tau = self.settings.temperature(vocabulary.word_count)
        self._read = read

    def draw(
        self,
        references: Tensor,
        ids: Tensor,
        *,
        seed: int,
        epoch: int,
        max_length: int,
        start_policy: Callable[[], Policy],
    ) -> Samples:
        """K samples for each of the `references`, on their device, with mask and reward set."""
        settings, copies = self.settings, self.settings.samples_per_source
        vocabulary = self.vocabulary = self.vocabulary.to(references.device)
        references = references.repeat_interleave(copies, 0)
        random = Randomness.for_sentences(seed, epoch, ids, copies)
        batch = Batch(references, vocabulary, random, max_length, start_policy)
        samples = self.proposal.draw(batch, settings.alpha_at(epoch), self.tau)
        self._check(samples, len(references))

        if samples.mask is None:
            samples = replace(samples, mask=samples.tokens != vocabulary.pad)
        if samples.reward is None or settings.reward != self.proposal.own_reward:
            reward = rewards.score(
                settings.reward, samples.tokens, references, vocabulary, self._read
            )
            samples = replace(samples, reward=reward)
        return samples

    def targets(self, samples: Samples, alpha: float) -> Targets:
        """What the model is to learn from `samples`, as `draw` returned them."""
        assert samples.mask is not None
        settings = self.settings
        return Targets(
            samples.tokens,
            samples.mask,
            Weigher(self.proposal, samples, samples.mask.sum(1), alpha, self.tau),
            group=1 if settings.weighting == "batch" else settings.samples_per_source,
            smoothing=settings.label_smoothing,
            relabel=samples.relabel,
        )

    def sizes(
        self, loss: Loss, targets: Targets, references: Tensor, by_sentence: bool
    ) -> tuple[Tensor, Tensor]:
        """The batch's size in tokens or sentences, and what its loss is to be divided by.

        The paper's weights are normalised by that division. A source's sum to 1 already.
        """
        by_batch = self.settings.weighting == "batch"
        counts = (targets.mask if by_batch else references != self.vocabulary.pad).sum(1).double()
        counts = torch.ones_like(counts) if by_sentence else counts
        return (size := counts.sum()), loss.weights @ counts if by_batch else size

    def _check(self, samples: Samples, rows: int) -> None:
        """A user's proposal could otherwise be broadcast into wrong weights without a word."""
        name = f"--proposal {self.settings.proposal}"
        figures = [x for x in (samples.reward, samples.log_q0, samples.logp) if x is not None]
        require(
            samples.tokens.shape[:-1] == (rows,) and all(x.shape == (rows,) for x in figures),
            f"{name} must return one row of tokens, and one number of each kind, for each of "
            f"the {rows} rows of its batch",
        )
        require(
            samples.log_q0 is not None or self.settings.weighting == "batch",
            f"{name} states no log_q0, so it needs --weighting batch",
        )
