"""The objective's settings, with every default filled in and every range checked."""

import math
from dataclasses import dataclass

_CHOICES = {
    "weighting": ("batch", "source"),
    "tau_scale": ("none", "vocab"),
    "logp_norm": ("length", "width", "none"),
    "reward_subwords": ("auto", "none", "subword_nmt", "sentencepiece"),
}
# Each condition is written so that NaN fails it.
_RANGES = {
    "alpha": (lambda x: 0 <= x <= 1, "between 0 (RAML) and 1 (RL)"),
    "alpha_anneal_step": (lambda x: 0 <= x <= 1, "between 0 and 1"),
    "tau": (lambda x: 0 <= x < math.inf, "finite and not negative"),
    "edit_rate": (lambda x: 0 < x < 1, "above 0 and below 1"),
    "max_edit_ratio": (lambda x: 0 <= x <= 1, "between 0 and 1"),
    "max_sample_ratio": (lambda x: 1 <= x <= 100, "between 1 and 100"),
    "samples_per_source": (lambda x: x >= 1, "at least 1"),
    "label_smoothing": (lambda x: 0 <= x < 1, "at least 0 and below 1"),
}


class SettingsError(ValueError):
    """A flag's value, or a combination of flags, has no meaning. The message names the flags."""


def require(condition: bool, message: str) -> None:
    if not condition:
        raise SettingsError(message)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One field a flag, as docs/options.md describes them. None: the flag does not apply."""

    proposal: str
    alpha: float
    alpha_anneal_step: float
    tau: float | None = None
    tau_scale: str | None = None
    edit_rate: float | None = None
    max_edit_ratio: float | None = None
    max_sample_ratio: float | None = None
    samples_per_source: int
    reward: str
    reward_subwords: str | None = None
    weighting: str | None = None
    logp_norm: str | None = None
    label_smoothing: float

    def __post_init__(self) -> None:
        for name, value in self._in_force().items():
            if name in _CHOICES:
                valid, expected = value in _CHOICES[name], f"one of {', '.join(_CHOICES[name])}"
            elif name in _RANGES:
                valid, expected = _RANGES[name][0](value), _RANGES[name][1]
            else:
                continue
            require(valid, f"{flag(name)} must be {expected}, but is {value!r}")

    def _in_force(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def as_flags(self) -> str:
        return " ".join(f"{flag(name)} {value}" for name, value in self._in_force().items())

    def alpha_at(self, epoch: int) -> float:
        """α = min(--alpha, step · (epoch − 1)), with epochs counted from 1; --alpha at step 0."""
        if self.alpha_anneal_step == 0:
            return self.alpha
        return min(self.alpha, self.alpha_anneal_step * (epoch - 1))

    def temperature(self, words: int) -> float:
        """The τ of q ∝ exp(reward / τ), after --tau-scale or --edit-rate, for V = `words`."""
        if self.edit_rate is not None:
            odds_against = (words - 1) * (1 - self.edit_rate) / self.edit_rate
            require(
                odds_against > 1,
                f"--edit-rate {self.edit_rate} would make the reference's word no likelier than "
                f"any other of the {words}; give a value below {1 - 1 / words:.4g}",
            )
            return 1 / math.log(odds_against)
        assert self.tau is not None
        return self.tau / (1 + math.log(words)) if self.tau_scale == "vocab" else self.tau
