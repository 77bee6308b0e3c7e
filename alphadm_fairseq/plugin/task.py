"""The task: fairseq's translation task, with targets drawn afresh in every training step."""

import logging
from argparse import ArgumentParser, Namespace
from typing import Any

import torch
from fairseq.criterions import CRITERION_REGISTRY
from fairseq.optim.amp_optimizer import AMPOptimizer
from fairseq.tasks import register_task
from torch import Tensor

from ..objective.proposals import Samples
from ..objective.sampling import Sampler
from ..objective.settings import require
from ..objective.vocabulary import Vocabulary
from .advice import Adviser
from .config import CRITERION, TASK, TaskConfig
from .criterion import AlphaDivergenceCriterion, effective_size, sum_logs
from .decoding import DecodingTask
from .durable import DurableTask
from .forward import unwrap
from .parsing import after_parsing
from .policy import IncrementalPolicy
from .update import Update

logger = logging.getLogger(__name__)


def _require_weighting_criterion(criterion: type, name: str) -> None:
    require(
        issubclass(criterion, AlphaDivergenceCriterion),
        f"--task {TASK} trains only with --criterion {CRITERION}, but the criterion is {name}; "
        f"for maximum likelihood, give --criterion {CRITERION} --alpha 0 --max-edit-ratio 0",
    )


def _check_training_arguments(args: Namespace) -> None:
    # Only fairseq-train has this flag; decoding needs no criterion.
    if hasattr(args, "max_update"):
        _require_weighting_criterion(CRITERION_REGISTRY[args.criterion], args.criterion)


@register_task(TASK, dataclass=TaskConfig)
class RamlAugmentedTranslationTask(DurableTask, DecodingTask):
    """Samples in :meth:`train_step`, so the datasets, validation and decoding stay clean.

    Noise drawn in a dataset would repeat every epoch: fairseq's loader processes are never told
    that the epoch has changed.
    """

    logs_nothing_for_dummy_batches = True  # see compat/trainer.py

    def __init__(self, cfg: TaskConfig, src_dict: Any, tgt_dict: Any) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        self.epoch = 1
        self._adviser: Adviser | None = None
        self._update: Update | None = None

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        after_parsing(parser, _check_training_arguments)

    def vocabulary(self) -> Vocabulary:
        words = self.tgt_dict
        vocabulary = Vocabulary.from_symbols(
            words.symbols,
            specials=words.nspecial,
            pad=words.pad(),
            eos=words.eos(),
            unk=words.unk(),
        )
        require(
            vocabulary.word_count >= 2,
            f"dict.{self.cfg.target_lang}.txt has fewer than two words, so no word can replace "
            "another; prepare the data with a lower vocabulary threshold",
        )
        return vocabulary

    def build_criterion(self, cfg: Any) -> AlphaDivergenceCriterion:
        criterion = super().build_criterion(cfg)
        _require_weighting_criterion(type(criterion), type(criterion).__name__)
        logger.info("objective: %s", criterion.sampler.settings.as_flags())
        self._adviser = Adviser(criterion.sampler)
        return criterion

    def begin_epoch(self, epoch: int, model: Any) -> None:
        super().begin_epoch(epoch, model)
        self.epoch = epoch
        targets = getattr(self.datasets.get(self.cfg.train_subset), "tgt_sizes", None)
        if self._adviser is not None and targets is not None:
            self._adviser.see_targets(torch.tensor(targets) - 1)  # less eos

    def draw(self, sample: dict[str, Any], sampler: Sampler, model: Any) -> Samples:
        """K samples for each sentence of a batch, on the batch's device."""
        model = unwrap(model)

        def start_policy() -> IncrementalPolicy:
            model.eval()
            copies = sampler.settings.samples_per_source
            return IncrementalPolicy(model, sample["net_input"], copies)

        samples = sampler.draw(
            sample["target"],
            sample["id"],
            seed=self.cfg.seed,
            epoch=self.epoch,
            max_length=int(min(self.cfg.max_target_positions, model.max_decoder_positions())),
            start_policy=start_policy,
        )
        if not model.training:
            model.train()
        return samples

    def train_step(
        self,
        sample: dict[str, Any],
        model: Any,
        criterion: AlphaDivergenceCriterion,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,
    ) -> tuple[Tensor, Tensor, dict[str, Any]]:
        model.train()
        model.set_num_updates(update_num)
        if self._update is None or self._update.is_over():
            self._update = Update(model.parameters())
        alpha = criterion.sampler.settings.alpha_at(self.epoch)
        mixed = isinstance(optimizer, AMPOptimizer) and sample["target"].is_cuda
        try:
            # Two contexts, since autocast would keep the weights that it cast without gradients.
            with torch.autocast("cuda", enabled=mixed):
                samples = self.draw(sample, criterion.sampler, model)
            with torch.autocast("cuda", enabled=mixed):
                loss, log, log_scale = criterion.weighted_loss(model, sample, samples, alpha)
        except torch.cuda.OutOfMemoryError:  # The trainer skips the batch and goes on.
            self._update.abstain()
            raise
        if ignore_grad:
            loss = self._update.add_nothing(loss, log)
        else:
            loss = self._update.add(loss, log, log_scale)
        optimizer.backward(loss)
        return loss, log["sample_size"], log

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        if logging_outputs and "nsamples" in logging_outputs[0]:  # training, not validation
            sums = sum_logs(logging_outputs)
            logging_outputs = [sums]
            if self._adviser is not None and sums["nsamples"]:
                self._adviser.see_update(effective_size(sums), sums["nsamples"], sums["nsentences"])
        super().reduce_metrics(logging_outputs, criterion)
