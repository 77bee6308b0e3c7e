"""A proposal, a reward and a temperature, bound to the vocabularies of one language pair."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from ..common.errors import require
from .divergence import divergences
from .proposals import Batch, Policy, Proposal, Samples
from .proposals.base import right_padded
from .randomness import Randomness
from .rewards import Scorer
from .sentence_loss import Loss, Targets
from .vocabulary import Vocabulary
from .weights import Weigher, WithReferences


class Sampler:
    def __init__(self, proposal: Proposal, source: Vocabulary, target: Vocabulary) -> None:
        self.proposal, self.settings = proposal, proposal.settings
        self.source_vocabulary, self.vocabulary = source, target
        self.tau = self.settings.temperature(target.word_count)

    @cached_property
    def score(self) -> Scorer:
        """Not built before it is needed, since a user's reward may load a model."""
        name, options = self.settings.reward, self.settings.reward_options
        return Scorer(name, options, self.source_vocabulary, self.vocabulary)

    def draw(
        self,
        sources: Tensor,
        references: Tensor,
        random: Randomness,
        alpha: float,
        *,
        max_length: int,
        start_policy: Callable[[], Policy],
    ) -> Samples:
        """K samples for each of the `references`, on their device, with mask and reward set."""
        settings, device = self.settings, references.device
        self.source_vocabulary = self.source_vocabulary.to(device)
        vocabulary = self.vocabulary = self.vocabulary.to(device)
        repeated = references.repeat_interleave(settings.samples_per_source, 0)
        batch = Batch(repeated, vocabulary, random, max_length, start_policy)
        samples = self.proposal.draw(batch, alpha, self.tau)
        self._check(samples, len(repeated))

        if samples.mask is None:
            samples = replace(samples, mask=samples.tokens != vocabulary.pad)
        if samples.reward is None or settings.reward != self.proposal.own_reward:
            samples = replace(samples, reward=self.score(sources, samples.tokens, references))
        return samples

    def targets(self, samples: Samples, references: Tensor, alpha: float) -> Targets:
        """What the model is to learn from `samples`, as `draw` returned them."""
        settings, copies = self.settings, self.settings.samples_per_source
        tokens, mask = samples.tokens, samples.mask
        assert mask is not None
        weigh = Weigher(self.proposal, samples, mask.sum(1), alpha, self.tau)
        if settings.likelihood_weight:
            pad = self.vocabulary.pad
            references = right_padded(references, pad)
            return Targets(
                _after_each_source(tokens, references, pad),
                _after_each_source(mask, references != pad, False),
                WithReferences(weigh, copies, settings.likelihood_weight),
                group=copies + 1,
            )

        views = 2 if settings.consistency else 1
        learners = 1 if settings.view_likelihood == "clean" else views
        pairs = [(0, 1, settings.consistency)]
        pairs += [(view, views, settings.teacher_weight) for view in range(learners)]
        shape, symmetric = settings.consistency_alpha or 0, settings.consistency_form == "symmetric"
        return Targets(
            tokens,
            mask,
            weigh,
            group=1 if settings.weighting == "batch" else copies,
            smoothing=settings.label_smoothing,
            relabel=samples.relabel,
            views=views,
            learners=learners,
            divergences=[
                x for p, q, w in pairs if w for x in divergences(p, q, shape, w, symmetric)
            ],
        )

    def sizes(
        self, loss: Loss, targets: Targets, references: Tensor, by_sentence: bool
    ) -> tuple[Tensor, Tensor]:
        """The tokens or sentences that are learnt, and what their loss is to be divided by.

        The paper's weights are normalised by that division. A source's sum to 1 already.
        """
        by_batch = self.settings.weighting == "batch"
        counts = (targets.mask if by_batch else references != self.vocabulary.pad).sum(1).double()
        counts = targets.learners * (torch.ones_like(counts) if by_sentence else counts)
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


def _after_each_source(rows: Tensor, extra: Tensor, fill: int) -> Tensor:
    """(sources · K, width) and (sources, another width) -> (sources · (K + 1), the larger)."""
    width = max(rows.size(1), extra.size(1))
    parts = (torch.nn.functional.pad(x, (0, width - x.size(1)), value=fill) for x in (rows, extra))
    return torch.cat([x.unflatten(0, (len(extra), -1)) for x in parts], 1).flatten(0, 1)
