"""The objective's settings, with every default filled in and every range checked."""

import math
from dataclasses import dataclass

LOGP_NORMS = ("length", "width", "none")


class SettingsError(ValueError):
    """A flag's value, or a combination of flags, has no meaning. The message names the flags."""


def require(condition: bool, message: str) -> None:
    if not condition:
        raise SettingsError(message)


@dataclass(frozen=True)
class Settings:
    """One field a flag; docs/options.md describes them."""

    proposal: str = "hamming"
    alpha: float = 0.4
    alpha_anneal_step: float = 0.0
    tau: float = 1.0
    max_edit_ratio: float = 0.25
    samples_per_source: int = 1
    logp_norm: str = "length"
    label_smoothing: float = 0.0

    def __post_init__(self) -> None:
        # Each condition is written so that NaN fails it.
        self._check("alpha", 0 <= self.alpha <= 1, "between 0 (RAML) and 1 (RL)")
        self._check("alpha_anneal_step", 0 <= self.alpha_anneal_step <= 1, "between 0 and 1")
        self._check("tau", 0 <= self.tau < math.inf, "finite and not negative")
        self._check("max_edit_ratio", 0 <= self.max_edit_ratio <= 1, "between 0 and 1")
        self._check("samples_per_source", self.samples_per_source >= 1, "at least 1")
        self._check("logp_norm", self.logp_norm in LOGP_NORMS, f"one of {', '.join(LOGP_NORMS)}")
        self._check("label_smoothing", 0 <= self.label_smoothing < 1, "at least 0 and below 1")

    def _check(self, name: str, valid: bool, expected: str) -> None:
        require(valid, f"{flag(name)} must be {expected}, but is {getattr(self, name)!r}")

    def alpha_at(self, epoch: int) -> float:
        """α = min(--alpha, step · (epoch − 1)), with epochs counted from 1; --alpha at step 0."""
        if self.alpha_anneal_step == 0:
            return self.alpha
        return min(self.alpha, self.alpha_anneal_step * (epoch - 1))

    def as_flags(self) -> str:
        return " ".join(f"{flag(name)} {value}" for name, value in vars(self).items())


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
