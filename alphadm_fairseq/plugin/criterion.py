"""The criterion: sampled targets in, weighted loss out."""

import logging
import math
from argparse import ArgumentParser, Namespace
from typing import Any, NamedTuple

import torch
from fairseq import metrics, utils
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass.utils import gen_parser_from_dataclass
from fairseq.tasks import TASK_REGISTRY
from torch import Tensor

from ..kernels.sentence_loss import sentence_losses
from ..objective.proposals import Samples
from ..objective.settings import require
from ..objective.weights import batch_weights, length_normaliser
from .config import CRITERION, TASK, CriterionConfig, SamplingConfig, configured_proposal
from .forward import log_probs_of_targets
from .parsing import after_parsing

logger = logging.getLogger(__name__)


class Weighted(NamedTuple):
    """A micro-batch's loss and logged sums, with the weights in units of ``exp(log_scale)``."""

    loss: Tensor
    log: dict[str, Any]
    log_scale: Tensor


def _require_sampling_task(task: type, name: str) -> None:
    require(
        issubclass(task, TASK_REGISTRY[TASK]),
        f"--criterion {CRITERION} needs the samples that --task {TASK} draws, but the task is "
        f"{name}; give --task {TASK}, or leave --task out",
    )


def _finish_arguments(args: Namespace) -> None:
    if args.task is None:
        args.task = TASK
        logger.info("--criterion %s was given without --task: using --task %s", CRITERION, TASK)
    _require_sampling_task(TASK_REGISTRY[args.task], args.task)
    configured_proposal(args, args)
    require(
        args.ddp_backend != "fully_sharded",
        f"--criterion {CRITERION} rescales whole gradients, which --ddp-backend fully_sharded "
        "does not keep; give --ddp-backend pytorch_ddp or legacy_ddp",
    )


@register_criterion(CRITERION, dataclass=CriterionConfig)
class AlphaDivergenceCriterion(FairseqCriterion):
    """Σ u_i · (−log p(y_i)) over the samples y_i; docs/method.md gives the weights u."""

    def __init__(self, cfg: CriterionConfig, task: Any) -> None:
        super().__init__(task)
        _require_sampling_task(type(task), type(task).__name__)
        self.sentence_avg = cfg.sentence_avg
        self.proposal = configured_proposal(task.cfg, cfg)
        self.settings = self.proposal.settings

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        # By now fairseq has added the flags of the task that it saw, by default `translation`.
        gen_parser_from_dataclass(parser, SamplingConfig())
        parser.set_defaults(task=None)
        after_parsing(parser, _finish_arguments)

    def forward(
        self, model: Any, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        """Validation: the plain likelihood of the clean references."""
        if model.training and torch.is_grad_enabled():
            raise RuntimeError(f"{CRITERION} trains only through the train_step of {TASK}")
        target = sample["target"]
        log_probs = model.get_normalized_probs(model(**sample["net_input"]), log_probs=True)
        loss = sentence_losses(log_probs, target, target != self.padding_idx, 0).loss.sum()
        size = len(target) if self.sentence_avg else sample["ntokens"]
        log = {"loss": loss.detach(), "nll_loss": loss.detach(), "sample_size": size}
        return loss, size, {**log, "ntokens": sample["ntokens"], "nsentences": len(target)}

    def weighted_loss(
        self, model: Any, sample: dict[str, Any], samples: Samples, alpha: float
    ) -> Weighted:
        """Training: the loss of `samples`, which were drawn for the batch `sample`."""
        settings = self.settings
        mask = samples.tokens != self.padding_idx
        lengths = mask.sum(1)
        eos = self.task.target_dictionary.eos()
        log_probs = log_probs_of_targets(model, sample, samples.tokens, mask, self.padding_idx, eos)
        losses = sentence_losses(log_probs, samples.tokens, mask, settings.label_smoothing)
        logp = -losses.nll / length_normaliser(lengths, settings.logp_norm)
        weights, log_scale = batch_weights(logp, samples.reward, alpha=alpha, tau=settings.tau)
        loss = (weights.to(losses.loss.dtype) * losses.loss).sum()

        units = torch.ones_like(lengths) if self.sentence_avg else lengths
        log = {
            "loss": loss.detach().double(),
            "sample_size": (weights * units).sum(),
            "unweighted_size": units.sum(),
            "weight": weights.sum(),
            "squared_weight": weights.square().sum(),
            "nll_loss": losses.nll.sum(),
            "reward": samples.reward.sum(),
            "alpha": alpha * len(lengths),
            "ntokens": lengths.sum(),
            "nsamples": len(lengths),
            "nsentences": len(sample["target"]),
        }
        return Weighted(loss, log, log_scale)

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

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def sum_logs(logs: list[dict[str, Any]]) -> dict[str, float]:
    """The totals over the micro-batches, as Python numbers."""
    return {name: float(sum(log[name] for log in logs)) for name in (logs[0] if logs else ())}


def effective_size(sums: dict[str, float]) -> float:
    """Kish's effective sample size, (Σ u)² / Σ u²."""
    return sums["weight"] ** 2 / sums["squared_weight"]
