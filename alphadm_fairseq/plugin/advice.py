"""Warnings for settings that run, but will not do what their user hopes. Each is given once."""

import logging

import torch

from ..objective.proposals.hamming import edit_limit
from ..objective.settings import Settings

logger = logging.getLogger(__name__)

_NEARLY_ALL = 0.9
_COLLAPSED = 0.1  # the paper's settings give about 0.5, and --logp-norm none about 0.03
_WINDOW = 10  # updates; one batch of long sentences is no collapse


class Adviser:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._given: set[str] = set()
        self._window: list[tuple[float, float]] = []

    def _warn(self, topic: str, message: str) -> None:
        if topic not in self._given:
            self._given.add(topic)
            logger.warning(message)

    def see_targets(self, words: torch.Tensor) -> None:
        """`words` holds the number of words in each training target."""
        ratio = self._settings.max_edit_ratio
        if ratio == 0:
            if self._settings.alpha > 0:
                self._warn(
                    "unedited",
                    "--max-edit-ratio 0 trains on the references alone, weighted by p^alpha. "
                    "For maximum likelihood, add --alpha 0.",
                )
            return
        share = float((edit_limit(words, ratio) == 0).double().mean())
        if share >= _NEARLY_ALL:
            enough = -(-100 // max(int(words.median()), 1)) / 100  # 1 / median, rounded up
            self._warn(
                "short",
                f"{share:.0%} of the training targets are too short to edit at --max-edit-ratio "
                f"{ratio:g}, so nearly every sample is its reference. To edit a target of median "
                f"length, give --max-edit-ratio {enough:g} or more.",
            )

    def see_update(self, effective: float, samples: float) -> None:
        """An update had `samples` samples, and its weights an effective size of `effective`."""
        self._window.append((effective, samples))
        if len(self._window) < _WINDOW:
            return
        effective, samples = (sum(column) / _WINDOW for column in zip(*self._window, strict=True))
        self._window.clear()
        # One sample always counts, so a small batch is judged by the share of the others.
        if effective - 1 < _COLLAPSED * (samples - 1) and samples > 1:
            self._warn(
                "collapse",
                f"the effective sample size has collapsed to {effective:.1f} of {samples:.0f} "
                f"samples an update, so most of each batch is ignored. {self._remedy()}",
            )

    def _remedy(self) -> str:
        if self._settings.logp_norm == "none":
            return "Give --logp-norm length, or lower --alpha."
        return "Raise --tau, or lower --max-edit-ratio."
