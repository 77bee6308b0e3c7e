"""What a proposal is given and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor

from ..randomness import Randomness
from ..settings import Settings
from ..vocabulary import Vocabulary


@dataclass(frozen=True)
class Batch:
    """One row for each sample to draw: a source's reference stands K times in a row."""

    references: Tensor  # (rows, width), token ids with eos and padding
    vocabulary: Vocabulary
    random: Randomness


@dataclass(frozen=True)
class Samples:
    """Targets drawn from a proposal q0, one for each row of a :class:`Batch`."""

    tokens: Tensor  # (rows, any width), token ids with eos and padding
    reward: Tensor  # (rows,)
    log_q0: Tensor  # (rows,), the log-probability of the draw


class Proposal(ABC):
    """A distribution over targets that training samples from."""

    def __init__(self, settings: Settings) -> None:
        """Keep the settings. A subclass raises SettingsError for those it cannot honour."""
        self.settings = settings

    @abstractmethod
    def draw(self, batch: Batch, alpha: float, tau: float) -> Samples:
        """Draw one sample a row, at this step's α and τ."""
