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

from ..kernels.sentence_loss import Targets, equal_weights
from ..objective.proposals import Samples
from ..objective.sampling import Sampler
from ..objective.settings import require
from ..objective.weights import Weigher
from .advice import check_starting_point
from .config import CRITERION, TASK, CriterionConfig, SamplingConfig, configured_proposal
from .forward import compute_loss, decoder_input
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
    proposal = configured_proposal(args, args)
    if proposal.on_policy and hasattr(args, "max_update"):
        check_starting_point(args)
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
        self.sentence_avg, self.plain_path = cfg.sentence_avg, cfg.plain_path
        self.sampler = Sampler(configured_proposal(task.cfg, cfg), task.vocabulary())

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
        targets = Targets(target, target != self.padding_idx, equal_weights)
        loss = compute_loss(model, sample["net_input"], targets, self.plain_path).total
        size = len(target) if self.sentence_avg else sample["ntokens"]
        log = {"loss": loss.detach(), "nll_loss": loss.detach(), "sample_size": size}
        return loss, size, {**log, "ntokens": sample["ntokens"], "nsentences": len(target)}

    def weighted_loss(
        self, model: Any, sample: dict[str, Any], samples: Samples, alpha: float
    ) -> Weighted:
        """Training: the loss of `samples`, which were drawn for the batch `sample`."""
        settings, vocabulary = self.sampler.settings, self.sampler.vocabulary
        tokens, mask, references = samples.tokens, samples.mask, sample["target"]
        assert mask is not None
        assert samples.reward is not None
        lengths = mask.sum(1)
        weigher = Weigher(self.sampler.proposal, samples, lengths, alpha, self.sampler.tau)
        by_batch = settings.weighting == "batch"
        targets = Targets(
            tokens,
            mask,
            weigher.coefficients,
            group=1 if by_batch else settings.samples_per_source,
            smoothing=settings.label_smoothing,
            relabel=samples.relabel,
        )
        inputs = decoder_input(tokens, mask, vocabulary.pad, vocabulary.eos)
        net_input = {**sample["net_input"], "prev_output_tokens": inputs}
        loss, nll = compute_loss(model, net_input, targets, self.plain_path)

        _, weights, log_scale = weigher(slice(None), -nll)
        # The paper's weights are normalised through sample_size; a source's sum to 1 already.
        units = lengths if by_batch else (references != vocabulary.pad).sum(1)
        units = (torch.ones_like(units) if self.sentence_avg else units).double()
        log = {
            "loss": loss.detach().double(),
            "sample_size": weights @ units if by_batch else units.sum(),
            "unweighted_size": units.sum(),
            "weight": weights.sum(),
            "squared_weight": weights.square().sum(),
            "nll_loss": nll.sum(),
            "reward": samples.reward.sum(),
            "alpha": alpha * len(tokens),
            "ntokens": lengths.sum(),
            "nsamples": len(tokens),
            "nsentences": len(references),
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
    """The totals over the micro-batches, as Python numbers, with one wait for the device."""
    sums = {name: sum(log[name] for log in logs) for name in (logs[0] if logs else ())}
    tensors = {name: x.double() for name, x in sums.items() if isinstance(x, Tensor)}
    numbers = torch.stack(list(tensors.values())).tolist() if tensors else []
    return sums | dict(zip(tensors, numbers, strict=True))


def effective_size(sums: dict[str, float]) -> float:
    """Kish's effective sample size, (Σ u)² / Σ u²."""
    return sums["weight"] ** 2 / sums["squared_weight"]
