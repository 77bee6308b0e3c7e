"""The objective's flags, each declared once: its name, type, range, default and help."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from ..common.errors import flag, require
from .presets import PRESETS


class Range(NamedTuple):
    holds: Callable[[Any], bool]  # written so that NaN fails
    text: str


def _one_of(*choices: str) -> Range:
    return Range(choices.__contains__, f"one of {', '.join(choices)}")


_SHARE = Range(lambda x: 0 <= x <= 1, "between 0 and 1")
_BELOW_ONE = Range(lambda x: 0 <= x < 1, "at least 0 and below 1")
_NOT_NEGATIVE = Range(lambda x: 0 <= x < math.inf, "finite and not negative")


def _flag(of: str, text: str, valid: Range | None = None, default: object = None) -> Any:
    """`of` is the section of fairseq's config. A proposal's own `defaults` win over `default`."""
    return field(default=default, metadata={"of": of, "help": text, "range": valid})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The values in force, as docs/options.md describes them. None: the flag does not apply."""

    preset: str | None = _flag(
        "criterion", "named values for the flags that are not given", _one_of(*PRESETS)
    )
    proposal: str = _flag(
        "task",
        "where samples come from: hamming (the paper's), payoff-hamming, payoff-edit, tilted, "
        "tilted-token, model, or one that you have registered",
        default="hamming",
    )
    alpha: float = _flag(
        "criterion",
        "0 is reward-augmented maximum likelihood and 1, with --proposal model, reinforcement "
        "learning",
        Range(_SHARE.holds, "between 0 (RAML) and 1 (RL)"),
        0.4,
    )
    alpha_anneal_step: float = _flag(
        "criterion",
        "start at alpha = 0 and add this each epoch, up to --alpha; 0 keeps alpha fixed",
        _SHARE,
        0.0,
    )
    tau: float | None = _flag(
        "criterion",
        "temperature of the payoff distribution; lower favours high rewards",
        _NOT_NEGATIVE,
        1.0,
    )
    tau_scale: str | None = _flag(
        "criterion",
        "vocab divides --tau by 1 + ln V, as RAML does",
        _one_of("none", "vocab"),
        "none",
    )
    edit_rate: float | None = _flag(
        "criterion",
        "in place of --tau, the share of words that the payoff distribution replaces; "
        "for payoff-hamming, tilted and tilted-token",
        Range(lambda x: 0 < x < 1, "above 0 and below 1"),
    )
    max_edit_ratio: float | None = _flag(
        "task",
        "hamming replaces at most this share of a target's words; 0 is no edits",
        _SHARE,
        0.25,
    )
    max_sample_ratio: float | None = _flag(
        "task",
        "model cuts a sample at this many times its reference's words, plus 10",
        Range(lambda x: 1 <= x <= 100, "between 1 and 100"),
        2.0,
    )
    samples_per_source: int = _flag(
        "task",
        "K, the samples drawn for each source: 1, or 4 where they are compared",
        Range(lambda x: x >= 1, "at least 1"),
    )
    reward: str = _flag("task", "hamming, edit, bleu, chrf, or one that you have registered")
    reward_options: str | None = _flag("task", "a reward's own flags, as one JSON object")
    reward_subwords: str | None = _flag(
        "task",
        "how a reward joins pieces into words; auto looks at the data",
        _one_of("auto", "none", "subword_nmt", "sentencepiece"),
        "auto",
    )
    weighting: str | None = _flag(
        "criterion",
        "batch is the paper's heuristic; source is consistent",
        _one_of("batch", "source"),
    )
    logp_norm: str | None = _flag(
        "criterion",
        "what divides log p in the weights: the target's tokens, the batch's longest, or nothing",
        _one_of("length", "width", "none"),
        "length",
    )
    label_smoothing: float = _flag(
        "criterion", "as in label_smoothed_cross_entropy, on the sampled targets", _BELOW_ONE, 0.0
    )
    consistency: float | None = _flag(
        "criterion",
        "run each pair as two views, and add this many times the divergence between them",
        _NOT_NEGATIVE,
    )
    consistency_alpha: float | None = _flag(
        "criterion",
        "the divergence's own alpha: 1 is KL(clean view, or student || the other), 0 the reverse",
        # Nearer to an end, the division by α(1−α) would leave only rounding errors.
        Range(lambda x: x in (0, 1) or 0.001 <= x <= 0.999, "0, 1, or between 0.001 and 0.999"),
        0.5,
    )
    consistency_form: str | None = _flag(
        "criterion",
        "symmetric takes the mean of the divergence's two directions",
        _one_of("directed", "symmetric"),
        "directed",
    )
    view_noise: float | None = _flag(
        "criterion",
        "the share of source and decoder inputs that the second view, or the only one, loses",
        _BELOW_ONE,
    )
    view_noise_kind: str | None = _flag(
        "criterion",
        "cut sets a token's embedding to zero, and edit puts another word in its place",
        _one_of("cut", "edit"),
        "cut",
    )
    view_likelihood: str | None = _flag(
        "criterion", "the views that learn the target", _one_of("both", "clean"), "both"
    )
    teacher: str | None = _flag("criterion", "a checkpoint whose predictions to stay near")
    teacher_weight: float | None = _flag(
        "criterion", "of the divergence from the teacher", _NOT_NEGATIVE, 1.0
    )
    anchor: float | None = _flag(
        "criterion",
        "subtract this many times log p - log p_start from the reward of the model's own samples",
        _NOT_NEGATIVE,
    )
    likelihood_weight: float | None = _flag(
        "criterion",
        "beside the model's own samples, learn the reference with this weight",
        _NOT_NEGATIVE,
    )

    def __post_init__(self) -> None:
        for entry in fields(self):
            value, valid = getattr(self, entry.name), entry.metadata["range"]
            if value is not None and valid is not None:
                name = flag(entry.name)
                require(valid.holds(value), f"{name} must be {valid.text}, but is {value!r}")

    def as_flags(self) -> str:
        return " ".join(f"{flag(name)} {x}" for name, x in vars(self).items() if x is not None)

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
