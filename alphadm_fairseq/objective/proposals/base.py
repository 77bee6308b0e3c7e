"""What a proposal is given and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from torch import Tensor

from ...common.errors import require
from ..randomness import Randomness
from ..settings import Settings
from ..vocabulary import Vocabulary


class Policy(Protocol):
    """The model as it decodes the rows of a batch, word by word, with no dropout or gradients."""

    def next_log_probs(self, prefixes: Tensor) -> Tensor:
        """(rows, symbols), after `prefixes`: eos and then the words so far, one more each call."""

    def keep(self, rows: Tensor) -> None:
        """Go on with these rows alone."""


def right_padded(tokens: Tensor, pad: int) -> Tensor:
    return tokens.gather(1, (tokens == pad).byte().argsort(dim=1, stable=True))


def _no_model() -> Policy:
    raise RuntimeError("this batch has no model to sample from")


@dataclass(frozen=True)
class Batch:
    """One row for each sample to draw: a source's reference stands K times in a row."""

    references: Tensor  # (rows, width), token ids with eos and padding
    vocabulary: Vocabulary
    random: Randomness
    max_length: int = 1024  # the most tokens that the model takes in a target, eos included
    start_policy: Callable[[], Policy] = _no_model

    def right_padded_references(self) -> Tensor:
        """The references with their padding last, also under --left-pad-target."""
        return right_padded(self.references, self.vocabulary.pad)


@dataclass(frozen=True)
class Samples:
    """Targets drawn from a proposal q0, one for each row of a :class:`Batch`."""

    tokens: Tensor  # (rows, any width), token ids with eos and padding
    reward: Tensor | None = None  # (rows,), if the proposal knows its `own_reward`
    log_q0: Tensor | None = None  # (rows,), the log-probability of the draw, for source weighting
    logp: Tensor | None = None  # (rows,), the model's log-probability, if the draw computed it
    mask: Tensor | None = None  # like `tokens`: the positions that count; by default all but pad
    # (log-probabilities (n, symbols), tokens (n,)) -> a distribution to learn in each token's place
    relabel: Callable[[Tensor, Tensor], Tensor] | None = None


class Proposal(ABC):
    """A distribution over targets that training samples from."""

    # Defaults for flags, by their field in Settings. The flags that belong to certain proposals
    # (max_edit_ratio, edit_rate, max_sample_ratio) are accepted only if they are listed here.
    defaults: ClassVar[Mapping[str, Any]] = {}
    weightings: ClassVar[tuple[str, ...]] = ("batch", "source")  # the first is the default
    own_reward: ClassVar[str | None] = None  # the name of what `draw` puts in Samples.reward
    draws_from_payoff: ClassVar[bool] = False  # q0 = q, so RAML needs no weights
    on_policy: ClassVar[bool] = False  # q0 = p, so the dial reaches reinforcement learning

    def __init__(self, settings: Settings) -> None:
        """Keep the settings, or raise UserError if they have no meaning for this proposal."""
        self.settings = settings
        name = f"--proposal {settings.proposal}"
        if not self.on_policy:
            require(
                settings.alpha < 1,
                f"--alpha 1 would make {name} ignore the reward; give a value below 1, "
                "or --proposal model for reinforcement learning",
            )
            require(
                settings.tau != 0,
                f"--tau must be above 0 with {name}; for maximum likelihood, give "
                "--proposal hamming --alpha 0 --max-edit-ratio 0",
            )
        if settings.weighting == "source" and not self.is_raml(settings.alpha, settings.reward):
            require(
                settings.samples_per_source >= 2,
                f"{name} with --weighting source weighs a source's samples against each other; "
                "give --samples-per-source 2 or more",
            )

    @classmethod
    def is_raml(cls, alpha: float, reward: str) -> bool:
        """Whether the samples come from the very distribution that the objective averages over."""
        return cls.draws_from_payoff and alpha == 0 and reward == cls.own_reward

    @abstractmethod
    def draw(self, batch: Batch, alpha: float, tau: float) -> Samples:
        """Draw one sample a row, at this step's α and τ (after --tau-scale or --edit-rate)."""

    def expected_edit_rate(self, length: int, words: int, tau: float) -> float | None:
        """Edits per word under q, for a target of `length` words, if the proposal follows q."""
        return None
