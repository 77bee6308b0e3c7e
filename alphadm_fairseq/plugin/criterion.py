"""The criterion: the loss in training and in validation, and what is logged."""

import functools
import math
from argparse import ArgumentParser
from dataclasses import asdict, replace
from typing import Any

import torch
from fairseq import metrics, utils
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass.utils import gen_parser_from_dataclass
from torch import Tensor

from ..common.errors import require
from ..forward.base import Inputs, Path
from ..forward.choice import path_for
from ..forward.frozen import Frozen
from ..forward.views import run_views
from ..objective.proposals import Samples
from ..objective.randomness import Randomness
from ..objective.sampling import Sampler
from ..objective.sentence_loss import Loss, Targets
from .flags import (
    CRITERION,
    TASK,
    CriterionConfig,
    SamplingConfig,
    add_reward_flags,
    configured_proposal,
)


@register_criterion(CRITERION, dataclass=CriterionConfig)
class AlphaDivergenceCriterion(FairseqCriterion):
    """Σ u_i · (−log p(y_i)) over the samples y_i. The step itself is the task's ``train_step``."""

    def __init__(self, cfg: CriterionConfig, task: Any) -> None:
        super().__init__(task)
        require(
            hasattr(task, "sampler_for"),
            f"--criterion {CRITERION} needs the samples that --task {TASK} draws; give that task",
        )
        self.sentence_avg, self.plain_path, self._cfg = cfg.sentence_avg, cfg.plain_path, cfg
        self.sampler: Sampler = task.sampler_for(configured_proposal(task.cfg, cfg))
        self._path: Path | None = None

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        # By now fairseq has added the flags of the task that it saw, by default `translation`.
        gen_parser_from_dataclass(parser, SamplingConfig())
        add_reward_flags(parser)

    @functools.cached_property
    def frozen(self) -> Frozen | None:
        """The teacher, or the anchor's starting model. Only training needs the file."""
        settings = self.sampler.settings
        name = self._cfg.finetune_from_model if settings.anchor else settings.teacher
        require(name or not settings.anchor, "--anchor needs --finetune-from-model; give that")
        return Frozen(name, self.task, self.plain_path) if name else None

    def objective(self) -> dict[str, Any]:
        """The settings in force, for the run's record. A frozen model goes by its hash."""
        settings = asdict(self.sampler.settings) | {"preset": None}
        if self.frozen is not None:
            settings["teacher" if settings["teacher"] else "anchor_start"] = self.frozen.sha256[:16]
        return settings

    def path(self, model: Any) -> Path:
        if self._path is None or self._path.wrapped is not model:
            self._path = path_for(model, self.plain_path)
        return self._path

    def inputs(self, sample: dict[str, Any], targets: Targets) -> Inputs:
        """For `targets` that belong to the sources of the batch `sample`."""
        source = {k: x for k, x in sample["net_input"].items() if k != "prev_output_tokens"}
        tokens = targets.decoder_input(self.padding_idx, self.sampler.vocabulary.eos)
        return Inputs(source, tokens, targets.mask)

    def loss(
        self, model: Any, sample: dict[str, Any], samples: Samples, alpha: float, random: Randomness
    ) -> tuple[Loss, Targets]:
        """The training loss of the `samples` that were drawn for the batch `sample`."""
        sampler, anchor = self.sampler, self.sampler.settings.anchor
        if self.frozen is not None and anchor:
            assert samples.mask is not None
            assert samples.reward is not None
            assert samples.logp is not None
            drawn = Targets(samples.tokens, samples.mask)
            start = self.frozen.log_probability(self.inputs(sample, drawn), drawn, model)
            samples = replace(samples, reward=samples.reward - anchor * (samples.logp - start))
        targets = sampler.targets(samples, sample["target"], alpha)
        inputs = self.inputs(sample, targets)
        if self.frozen is not None and not anchor:
            targets = replace(targets, teacher=self.frozen.predictions(inputs, model))
        hidden = run_views(self.path(model), inputs, targets.views, sampler, random)
        return hidden.loss(targets), targets

    def forward(
        self, model: Any, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        """Validation: the plain likelihood of the clean references."""
        if model.training and torch.is_grad_enabled():
            raise RuntimeError(f"{CRITERION} trains only through the train_step of {TASK}")
        target = sample["target"]
        targets = Targets(target, target != self.padding_idx)
        loss = self.path(model).run(self.inputs(sample, targets)).loss(targets).total
        size = len(target) if self.sentence_avg else sample["ntokens"]
        log = {"loss": loss.detach(), "nll_loss": loss.detach(), "sample_size": size}
        return loss, size, {**log, "ntokens": sample["ntokens"], "nsentences": len(target)}

    @staticmethod
    def reduce_metrics(logging_outputs: list[dict[str, Any]]) -> None:
        sums = sum_logs(logging_outputs)
        if not sums.get("sample_size"):
            return
        # Updates are averaged by their plain size, since each has its own unit of weight.
        size = sums.get("unweighted_size", sums["sample_size"])
        tokens = sums["ntokens"]
        metrics.log_scalar("loss", sums["loss"] / sums["sample_size"] / math.log(2), size, round=3)
        metrics.log_scalar("nll_loss", sums["nll_loss"] / tokens / math.log(2), tokens, round=3)
        metrics.log_derived("ppl", lambda meters: utils.get_perplexity(meters["nll_loss"].avg))
        if "nsamples" in sums:
            count = sums["nsamples"]
            metrics.log_scalar("alpha", sums["alpha"] / count, count, priority=20, round=4)
            metrics.log_scalar("ess", effective_size(sums) / count, count, priority=21, round=3)
            metrics.log_scalar("reward", sums["reward"] / count, count, priority=22, round=4)
        elif "reward" in sums:  # of the validation set's greedy translations
            count, words = sums["nsentences"], sums["reference_words"]
            metrics.log_scalar("reward", sums["reward"] / count, count, priority=22, round=4)
            ratio = sums["words"] / max(words, 1)
            metrics.log_scalar("length_ratio", ratio, words, priority=23, round=3)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def sum_logs(logs: list[dict[str, Any]]) -> dict[str, float]:
    """The totals over the micro-batches, as Python numbers, with one wait for the device."""
    sums = {name: sum(log[name] for log in logs) for name in (logs[0] if logs else ())}
    tensors = {name: x.double() for name, x in sums.items() if isinstance(x, Tensor)}
    numbers = torch.stack(list(tensors.values())).tolist() if tensors else []
    return sums | dict(zip(tensors, numbers, strict=True))


def effective_size(sums: dict[str, float]) -> float:
    """Kish's effective sample size, (Σ u)² / Σ u²."""
    return sums["weight"] ** 2 / sums["squared_weight"]
