"""A translation problem so small that every target can be listed, and every gradient is exact.

:meth:`Problem.estimate` runs the plugin's own sampler, weights and loss. All else here is written
from the objective's definition, and shares no code with them.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from alphadm_fairseq.objective.proposals import build_proposal
from alphadm_fairseq.objective.randomness import Randomness
from alphadm_fairseq.objective.sampling import Sampler
from alphadm_fairseq.objective.sentence_loss import plain_loss
from alphadm_fairseq.objective.vocabulary import Vocabulary

BOS, PAD, EOS, UNK = range(4)
Target = tuple[int, ...]  # with its eos, if it has one


def edit_scripts(
    reference: Sequence[int], words: Sequence[int], budget: int
) -> Iterator[tuple[Target, int]]:
    """Every script of at most `budget` edits, as (its result, its length).

    A word is kept, replaced or deleted. New words go before a kept word, or at the end.
    """
    for count in range(budget + 1):
        for new in itertools.product(words, repeat=count):
            if not reference:
                yield (*new, EOS), count
                continue
            for rest, edits in edit_scripts(reference[1:], words, budget - count):
                yield (*new, reference[0], *rest), count + edits
    if reference and budget > 0:
        for start in [(), *((word,) for word in words if word != reference[0])]:
            for rest, edits in edit_scripts(reference[1:], words, budget - 1):
                yield (*start, *rest), 1 + edits


class Problem:
    """One source, and a model whose logits depend on the position and on the previous token."""

    def __init__(self, words: int, length: int, max_length: int) -> None:
        symbols = ["<s>", "<pad>", "</s>", "<unk>", *(f"w{i}" for i in range(words))]
        self.vocabulary = Vocabulary.from_symbols(symbols, specials=4, pad=PAD, eos=EOS, unk=UNK)
        self.words, self.max_length = range(4, len(symbols)), max_length
        self.reference = tuple(self.words[i % words] for i in range(length))
        generator = torch.Generator().manual_seed(0)
        shape = (max_length + len(symbols), len(symbols))
        table = 0.7 * torch.randn(shape, generator=generator, dtype=torch.float64)
        table[range(length + 1), [*self.reference, EOS]] += 1.5  # The model is partly trained.
        table[:max_length, [BOS, PAD, UNK]] -= 1.5
        self.table = table.requires_grad_()

    def log_probs(self, previous: Tensor) -> Tensor:
        """(rows, width, symbols), given each position's previous token."""
        logits = self.table[: previous.size(1)] + self.table[self.max_length + previous]
        return logits.log_softmax(2)

    def logp(self, targets: Sequence[Target]) -> Tensor:
        rows = torch.tensor([(EOS, *y, *[PAD] * (self.max_length - len(y))) for y in targets])
        each = self.log_probs(rows[:, :-1]).gather(2, rows[:, 1:, None])[:, :, 0]
        lengths = torch.tensor([len(y) for y in targets])
        return (each * (torch.arange(self.max_length) < lengths[:, None])).sum(1)

    def hamming_reward(self, target: Target) -> int:
        words = [token for token in target if token not in (PAD, EOS)]
        return -sum(a != b for a, b in itertools.zip_longest(words, self.reference))

    def same_length(self) -> list[tuple[Target, int]]:
        """Each sentence of the reference's length, with its reward."""
        targets = [(*y, EOS) for y in itertools.product(self.words, repeat=len(self.reference))]
        return [(y, self.hamming_reward(y)) for y in targets]

    def scripts(self) -> list[tuple[Target, int]]:
        scripts = edit_scripts(self.reference, self.words, 2 * len(self.reference))
        return [(y, -edits) for y, edits in scripts]

    def everything(self) -> list[tuple[Target, int]]:
        """All that the model can write: it stops at eos, at pad, or at `max_length`."""
        going = [BOS, UNK, *self.words]
        targets = [
            (*start, last)
            for length in range(1, self.max_length + 1)
            for start in itertools.product(going, repeat=length - 1)
            for last in [EOS, PAD, *(going if length == self.max_length else [])]
        ]
        return [(y, self.hamming_reward(y)) for y in targets]

    def terms(self, support: Sequence[tuple[Target, int]]) -> tuple[Tensor, Tensor]:
        """log p and the reward of each member of `support`."""
        targets, rewards = zip(*support, strict=True)
        return self.logp(targets), torch.tensor(rewards, dtype=torch.float64)

    def gradient(self, objective: Tensor) -> Tensor:
        return torch.autograd.grad(objective, self.table, retain_graph=True)[0].flatten()

    def limit(self, support: Sequence[tuple[Target, int]], alpha: float, tau: float) -> Tensor:
        """The gradient of −(1/α) log Σ p^α q^(1−α), or at α = 0 of −Σ q log p."""
        logp, reward = self.terms(support)
        log_q = (reward / tau).log_softmax(0)
        if alpha == 0:
            return self.gradient(-log_q.exp() @ logp)
        return self.gradient(-(alpha * logp + (1 - alpha) * log_q).logsumexp(0) / alpha)

    def next_log_probs(self, prefixes: Tensor) -> Tensor:
        return self.log_probs(prefixes)[:, -1].detach()

    def keep(self, rows: Tensor) -> None:
        """The model has no state to reorder."""

    def sampler(self, **flags: Any) -> Sampler:
        return Sampler(build_proposal(**flags), self.vocabulary, self.vocabulary)

    def draw(self, sampler: Sampler, sources: int, seed: int = 1) -> Any:
        settings, references = sampler.settings, self._references(sources)
        random = Randomness.for_sentences(
            seed, 1, torch.arange(sources), settings.samples_per_source
        )
        options = {"max_length": self.max_length, "start_policy": lambda: self}
        return sampler.draw(references, references, random, settings.alpha, **options)

    def _references(self, sources: int) -> Tensor:
        return torch.tensor([*self.reference, EOS]).expand(sources, -1)

    def estimate(self, sources: int, seed: int = 1, **flags: Any) -> Tensor:
        """The plugin's gradient under --sentence-avg, for a batch of copies of the source."""
        sampler = self.sampler(**flags)
        samples = self.draw(sampler, sources, seed)
        targets = sampler.targets(samples, self._references(sources), sampler.settings.alpha)
        previous = torch.nn.functional.pad(targets.tokens[:, :-1], (1, 0), value=EOS)
        loss = plain_loss([self.log_probs(previous)], targets)
        return self.gradient(loss.total / loss.weights.sum())


def relative_error(estimate: Tensor, exact: Tensor) -> float:
    return float((estimate - exact).norm() / exact.norm())
