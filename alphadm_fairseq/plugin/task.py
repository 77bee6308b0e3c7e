"""The task: fairseq's translation task, with targets drawn afresh in every training step."""

import functools
import logging
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import torch
from fairseq.distributed import utils as distributed_utils
from fairseq.optim.adam import Adam
from fairseq.optim.amp_optimizer import AMPOptimizer
from fairseq.tasks import register_task
from fairseq.tasks.translation import TranslationTask
from torch import Tensor

from ..checkpoints.run import Run
from ..common.errors import require
from ..common.patching import replaced
from ..compat.hooks import supervise
from ..compat.trainer import count_work_before_dummy
from ..forward.choice import check_output_layer
from ..forward.policy import sampling_from
from ..kernels.adam import can_fuse, fused_step
from ..objective.advice import Adviser
from ..objective.proposals import Batch, Proposal, Samples
from ..objective.proposals.model import Model
from ..objective.randomness import Randomness
from ..objective.sampling import Sampler
from ..objective.sentence_loss import Loss, Targets
from ..objective.update import Update
from ..objective.vocabulary import Vocabulary
from ..text.pieces import readable
from ..text.stored import subwords_in
from .criterion import AlphaDivergenceCriterion, effective_size, sum_logs
from .decoding import DecodingTask
from .flags import CRITERION, TASK, TaskConfig
from .memory import forward_or_token, stopping_if_others_wait

logger = logging.getLogger(__name__)


@register_task(TASK, dataclass=TaskConfig)
class RamlAugmentedTranslationTask(DecodingTask):
    """Samples in :meth:`train_step`, so the datasets, validation and decoding stay clean.

    Noise drawn in a dataset would repeat every epoch: fairseq's loader processes are never told
    that the epoch has changed.
    """

    def __init__(self, cfg: TaskConfig, src_dict: Any, tgt_dict: Any) -> None:
        super().__init__(cfg, src_dict, tgt_dict)
        self.epoch = 1
        self._adviser: Adviser | None = None
        self._update: Update | None = None
        self._plain_path = False

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        model = super().build_model(cfg, from_checkpoint)
        if not from_checkpoint:
            check_output_layer(model)
        return model

    def sampler_for(self, proposal: Proposal) -> Sampler:
        source, target = self.cfg.source_lang, self.cfg.target_lang
        if proposal.settings.reward_subwords == "auto":
            scheme = subwords_in(self.folder, target)
            proposal.settings = replace(proposal.settings, reward_subwords=scheme)
        targets = _vocabulary(self.tgt_dict, self.src_dict, proposal.settings.reward_subwords)
        require(
            targets.word_count >= 2,
            f"dict.{target}.txt has fewer than two words, so no word can replace another; "
            "prepare the data with a lower vocabulary threshold",
        )
        sources = _vocabulary(self.src_dict, self.tgt_dict, subwords_in(self.folder, source))
        return Sampler(proposal, sources, targets)

    def build_criterion(self, cfg: Any) -> AlphaDivergenceCriterion:
        criterion = super().build_criterion(cfg)
        require_each_other(type(self), type(criterion))
        logger.info("objective: %s", criterion.sampler.settings.as_flags())
        self._adviser, self._plain_path = Adviser(criterion.sampler), criterion.plain_path
        return criterion

    def begin_epoch(self, epoch: int, model: Any) -> None:
        super().begin_epoch(epoch, model)
        self.epoch = epoch
        targets = getattr(self.datasets.get(self.cfg.train_subset), "tgt_sizes", None)
        if self._adviser is not None and targets is not None:
            self._adviser.see_targets(torch.tensor(targets) - 1)  # less eos

    def randomness(self, sample: dict[str, Any], copies: int) -> Randomness:
        return Randomness.for_sentences(self.cfg.seed, self.epoch, sample["id"], copies)

    def _max_length(self, model: Any) -> int:
        return int(min(self.cfg.max_target_positions, model.max_decoder_positions()))

    def draw(
        self, sample: dict[str, Any], sampler: Sampler, model: Any, random: Randomness
    ) -> Samples:
        """K samples for each sentence of a batch, on the batch's device."""
        settings, net_input = sampler.settings, sample["net_input"]
        with sampling_from(model, net_input, settings.samples_per_source) as start_policy:
            return sampler.draw(
                net_input["src_tokens"],
                sample["target"],
                random,
                settings.alpha_at(self.epoch),
                max_length=self._max_length(model),
                start_policy=start_policy,
            )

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
        sampler = criterion.sampler
        if self._update is None or self._update.is_over():
            self._update = Update(model.parameters(), functools.partial(_largest, sampler))
        alpha = sampler.settings.alpha_at(self.epoch)
        mixed = isinstance(optimizer, AMPOptimizer) and sample["target"].is_cuda

        def forward(sample: dict[str, Any]) -> tuple[Samples, Loss, Targets]:
            random = self.randomness(sample, sampler.settings.samples_per_source)
            # Two contexts, since autocast would keep the weights that it cast without gradients.
            with torch.autocast("cuda", enabled=mixed):
                samples = self.draw(sample, sampler, model, random)
            with torch.autocast("cuda", enabled=mixed):
                return samples, *criterion.loss(model, sample, samples, alpha, random)

        (samples, loss, targets), sample, is_token = forward_or_token(forward, sample)
        ignore_grad |= is_token
        plain_size, size = sampler.sizes(loss, targets, sample["target"], criterion.sentence_avg)
        scaled, sums = self._update.add(loss, size, counts=not ignore_grad)
        with stopping_if_others_wait():
            optimizer.backward(scaled)

        assert samples.reward is not None
        assert samples.mask is not None
        count, sources = len(samples.tokens), len(sample["target"])
        log: dict[str, Any] = {
            "unweighted_size": plain_size,
            "nll_loss": loss.nll.view(sources, -1)[:, : count // sources].sum(),  # less references
            "reward": samples.reward.sum(),
            "alpha": alpha * count,
            "ntokens": samples.mask.sum(),
            "nsamples": count,
            "nsentences": sources,
        }
        if ignore_grad:
            log = {name: 0 * value for name, value in log.items()}
        return scaled, sums.sample_size, log | sums._asdict()

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        adam = optimizer.optimizer
        fuses = type(adam) is Adam and can_fuse(adam) and not self._plain_path
        with replaced(Adam, step=fused_step) if fuses else nullcontext():
            super().optimizer_step(optimizer, model, update_num)

    def valid_step(
        self, sample: dict[str, Any], model: Any, criterion: AlphaDivergenceCriterion
    ) -> tuple[Tensor, int, dict[str, Any]]:
        loss, size, log = super().valid_step(sample, model, criterion)
        sampler = criterion.sampler
        if isinstance(sampler.proposal, Model):
            references, net_input = sample["target"], sample["net_input"]
            words, random = sampler.vocabulary.to(references.device), self.randomness(sample, 1)
            with sampling_from(model, net_input, 1) as start_policy:
                batch = Batch(references, words, random, self._max_length(model), start_policy)
                tokens = sampler.proposal.greedy(batch).tokens
            log["reward"] = sampler.score(net_input["src_tokens"], tokens, references).sum()
            log["words"] = ((tokens != words.pad) & (tokens != words.eos)).sum()
            log["reference_words"] = sample["ntokens"] - len(references)
        return loss, size, log

    def reduce_metrics(self, logging_outputs: list[dict[str, Any]], criterion: Any) -> None:
        if logging_outputs and "nsamples" in logging_outputs[0]:  # training, not validation
            sums = sum_logs(logging_outputs)
            logging_outputs = [sums]
            if self._adviser is not None and sums["nsamples"]:
                self._adviser.see_update(effective_size(sums), sums["nsamples"], sums["nsentences"])
        super().reduce_metrics(logging_outputs, criterion)


def _vocabulary(words: Any, other_side: Any, scheme: str | None) -> Vocabulary:
    # In a joined dictionary of ours, each language's file has that language's own counts.
    is_joined = words == other_side and words.count != other_side.count
    vocabulary = Vocabulary.from_symbols(
        words.symbols,
        specials=words.nspecial,
        pad=words.pad(),
        eos=words.eos(),
        unk=words.unk(),
        foreign={i for i, count in enumerate(words.count) if is_joined and not count},
    )
    if scheme is None:
        return vocabulary
    return replace(vocabulary, read=functools.partial(readable, scheme=scheme))


def _largest(sampler: Sampler, log_unit: Tensor) -> None:
    """Of all workers. Only weights that are normalised over the batch have a unit to agree on."""
    if sampler.settings.weighting == "batch" and torch.distributed.is_initialized():
        distributed_utils.all_reduce(log_unit, distributed_utils.get_data_parallel_group(), "max")


def require_each_other(task: type, criterion: type) -> None:
    require(
        issubclass(task, RamlAugmentedTranslationTask)
        == issubclass(criterion, AlphaDivergenceCriterion),
        f"--task {TASK} and --criterion {CRITERION} train only with each other; give both or "
        "neither. With both, maximum likelihood is --alpha 0 --max-edit-ratio 0",
    )


def _objective_of(criterion: Any) -> dict[str, Any]:
    return criterion.objective() if isinstance(criterion, AlphaDivergenceCriterion) else {}


# Stock criterions too, so that a baseline is as safe as the run that it is compared with.
supervise(TranslationTask, lambda: Run(_objective_of))
count_work_before_dummy(RamlAugmentedTranslationTask)
