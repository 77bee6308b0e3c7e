"""A proposal, a reward and a temperature, bound to one target vocabulary."""

from collections.abc import Callable
from dataclasses import replace

from torch import Tensor

from ..text.pieces import detect_subwords
from . import rewards
from .proposals import Batch, Policy, Proposal, Samples
from .randomness import Randomness
from .settings import require
from .vocabulary import Vocabulary


class Sampler:
    def __init__(self, proposal: Proposal, vocabulary: Vocabulary) -> None:
        self.proposal, self.vocabulary, self.settings = proposal, vocabulary, proposal.settings
        self.tau = self.settings.temperature(vocabulary.word_count)
        if self.settings.reward_subwords == "auto":
            subwords = detect_subwords(vocabulary.symbols)
            self.settings = replace(self.settings, reward_subwords=subwords)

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
            subwords = settings.reward_subwords or "none"
            reward = rewards.score(
                settings.reward, samples.tokens, references, vocabulary, subwords
            )
            samples = replace(samples, reward=reward)
        return samples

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
