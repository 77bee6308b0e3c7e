"""The flags of the task and the criterion.

fairseq builds its parser from these annotations and understands ``Optional[X]`` only, not
``X | None``. A flag left at None takes the default of the chosen proposal.
"""
# ruff: noqa: UP045

from dataclasses import dataclass, field, fields
from typing import Any, Optional

from fairseq.dataclass import FairseqDataclass
from fairseq.tasks.translation import TranslationConfig
from omegaconf import II

from ..objective.proposals import Proposal, build_proposal
from ..objective.settings import Settings

TASK = "raml_augmented_translation"
CRITERION = "alpha_divergence"


def _flag(text: str, default: object = None) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass
class SamplingConfig(FairseqDataclass):
    proposal: str = _flag(
        "where samples come from: hamming (the paper's), payoff-hamming, payoff-edit, tilted, "
        "tilted-token, model, or one that you have registered",
        "hamming",
    )
    samples_per_source: Optional[int] = _flag(
        "K, the samples drawn for each source (default 1, or 4 where they are compared)"
    )
    max_edit_ratio: Optional[float] = _flag(
        "hamming replaces at most this share of a target's words; 0 turns edits off (default 0.25)"
    )
    max_sample_ratio: Optional[float] = _flag(
        "model cuts a sample at this many times its reference's words, plus 10 (default 2)"
    )
    reward: Optional[str] = _flag(
        "hamming, edit, bleu, or one that you have registered (default: the proposal's own)"
    )
    reward_subwords: Optional[str] = _flag(
        "how a reward joins pieces into words: none, subword_nmt, sentencepiece, "
        "or auto (from the dictionary; default)"
    )


@dataclass
class TaskConfig(TranslationConfig, SamplingConfig):
    seed: int = II("common.seed")


@dataclass
class CriterionConfig(FairseqDataclass):
    alpha: Optional[float] = _flag(
        "0 is reward-augmented maximum likelihood and 1, with --proposal model, reinforcement "
        "learning (default 0.4, or the proposal's own)"
    )
    alpha_anneal_step: Optional[float] = _flag(
        "start at alpha = 0 and add this each epoch, up to --alpha; 0 keeps alpha fixed (default 0)"
    )
    tau: Optional[float] = _flag(
        "temperature of the payoff distribution; lower favours high rewards "
        "(default 1, or the proposal's own)"
    )
    tau_scale: Optional[str] = _flag(
        "none, or vocab to divide --tau by 1 + ln V as RAML does (default: the proposal's own)"
    )
    edit_rate: Optional[float] = _flag(
        "in place of --tau, the share of words that the payoff distribution replaces; "
        "for payoff-hamming, tilted and tilted-token"
    )
    weighting: Optional[str] = _flag(
        "batch (the paper's heuristic) or source (consistent) (default: the proposal's own)"
    )
    logp_norm: Optional[str] = _flag(
        "what divides log p in the weights: length (the target's tokens; default), "
        "width (the batch's longest target) or none"
    )
    label_smoothing: Optional[float] = _flag(
        "as in label_smoothed_cross_entropy, on the sampled targets (default 0)"
    )
    plain_path: bool = _flag("run fairseq's own layers and not the equivalent fast ones", False)
    sentence_avg: bool = II("optimization.sentence_avg")


def configured_proposal(task: Any, criterion: Any) -> Proposal:
    """The proposal, with its settings, for the two configs. Raises SettingsError."""
    of_task = {entry.name for entry in fields(SamplingConfig)}
    names = [entry.name for entry in fields(Settings)]
    return build_proposal(
        **{name: getattr(task if name in of_task else criterion, name) for name in names}
    )
