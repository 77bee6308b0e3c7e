"""Warnings for settings that run, but will not do what their user hopes. Each is given once."""

import logging

from torch import Tensor

from .proposals.hamming import edit_limit
from .sampling import Sampler

logger = logging.getLogger(__name__)

_NEARLY_ALL = 0.9
_MOSTLY_NOISE = 0.5  # edits per word
_COLLAPSED = 0.1  # the paper's settings give about 0.5, and --logp-norm none about 0.03
_WINDOW = 10  # updates; one batch of long sentences is no collapse


class Adviser:
    def __init__(self, sampler: Sampler) -> None:
        self._sampler, self._settings = sampler, sampler.settings
        self._given: set[str] = set()
        self._window: list[tuple[float, float, float]] = []

    def _warn(self, topic: str, message: str) -> None:
        if topic not in self._given:
            self._given.add(topic)
            logger.warning(message)

    def see_targets(self, words: Tensor) -> None:
        """`words` holds the number of words in each training target."""
        median, ratio = max(int(words.median()), 1), self._settings.max_edit_ratio
        self._check_noise(median)
        if ratio == 0 and self._settings.alpha > 0:
            self._warn(
                "unedited",
                "--max-edit-ratio 0 trains on the references alone, weighted by p^alpha. "
                "For maximum likelihood, add --alpha 0.",
            )
        if (
            ratio
            and (share := float((edit_limit(words, ratio) == 0).double().mean())) >= _NEARLY_ALL
        ):
            enough = -(-100 // median) / 100  # 1 / median, rounded up
            self._warn(
                "short",
                f"{share:.0%} of the training targets are too short to edit at --max-edit-ratio "
                f"{ratio:g}, so nearly every sample is its reference. To edit a target of median "
                f"length, give --max-edit-ratio {enough:g} or more.",
            )

    def _check_noise(self, length: int) -> None:
        sampler, settings = self._sampler, self._settings
        rate = sampler.proposal.expected_edit_rate(
            length, sampler.vocabulary.word_count, sampler.tau
        )
        if rate is not None and rate > _MOSTLY_NOISE:
            remedy = "Lower --tau." if settings.edit_rate is None else "Lower --edit-rate."
            if settings.tau_scale == "none":
                remedy = "Give --tau-scale vocab, which RAML's published temperatures assume."
            self._warn(
                "noise",
                f"the payoff distribution's expected edit rate is {rate:.2%} of the words, so the "
                f"targets are mostly noise. {remedy}",
            )

    def see_update(self, effective: float, samples: float, sources: float) -> None:
        """An update's weights have this effective size, of so many samples of so many sources."""
        # One sample always counts (one a source, if sources are weighted apart): judge the others.
        floor = 1 if self._settings.weighting == "batch" else sources
        self._window.append((effective, samples, floor))
        if len(self._window) < _WINDOW:
            return
        effective, samples, floor = (sum(x) / _WINDOW for x in zip(*self._window, strict=True))
        self._window.clear()
        if samples > floor and effective - floor < _COLLAPSED * (samples - floor):
            self._warn(
                "collapse",
                f"the effective sample size has collapsed to {effective:.1f} of {samples:.0f} "
                f"samples an update, so most of them are ignored. {self._remedy()}",
            )

    def _remedy(self) -> str:
        if self._settings.logp_norm == "none":
            return "Give --logp-norm length, or lower --alpha."
        if self._settings.weighting == "batch":
            return "Raise --tau, or lower --max-edit-ratio."
        if self._sampler.proposal.on_policy:
            return "Raise --alpha or --tau."
        if self._settings.proposal == "tilted":
            return "Lower --alpha, or lower the edit rate with --edit-rate."
        return "Give --proposal tilted, whose samples need less correction."
