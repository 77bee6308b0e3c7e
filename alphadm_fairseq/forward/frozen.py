"""A trained model that a run compares itself with: a teacher, or the anchor's starting model.

It is no torch module, so fairseq neither saves nor wraps it.
"""

import copy
import hashlib
import pathlib
from collections.abc import Callable
from typing import Any

import torch
from fairseq import checkpoint_utils
from torch import Tensor

from ..objective.sentence_loss import Targets
from .base import Features, Inputs, LogProbs
from .choice import path_for


class Frozen:
    def __init__(self, checkpoint: str, task: Any, plain: bool) -> None:
        # A copy, since building a model points the task's --eval-bleu at that model.
        (model,), _ = checkpoint_utils.load_model_ensemble([checkpoint], task=copy.copy(task))
        self._path = path_for(model.eval().requires_grad_(False), plain)
        self.sha256 = hashlib.sha256(pathlib.Path(checkpoint).read_bytes()).hexdigest()

    def _run(self, inputs: Inputs, student: Any) -> LogProbs | Features:
        own, wanted = (next(model.parameters()) for model in (self._path.model, student))
        if (own.device, own.dtype) != (wanted.device, wanted.dtype):
            self._path.model.to(wanted)
        return self._path.run(inputs)

    @torch.no_grad()
    def predictions(self, inputs: Inputs, student: Any) -> Callable[[Tensor], Tensor]:
        """A function from places in the flattened targets to log-probabilities (n, symbols)."""
        return self._run(inputs, student).at

    @torch.no_grad()
    def log_probability(self, inputs: Inputs, targets: Targets, student: Any) -> Tensor:
        """(rows,)"""
        return -self._run(inputs, student).loss(targets).nll
