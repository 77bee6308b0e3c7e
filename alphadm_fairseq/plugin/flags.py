"""The objective's settings, as the dataclasses that fairseq builds its flags from."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, field, fields, make_dataclass
from typing import Any, Optional, get_args

from fairseq.dataclass import FairseqDataclass
from fairseq.tasks.translation import TranslationConfig
from omegaconf import II

from ..common.errors import flag, require
from ..objective.proposals import Proposal, build_proposal
from ..objective.rewards import REWARDS, flags_of
from ..objective.settings import Settings

TASK = "raml_augmented_translation"
CRITERION = "alpha_divergence"


def _flags_of(section: str) -> Any:
    """Each is None unless it is given, so that the proposal can choose its default."""
    flags = []
    for entry in fields(Settings):
        if entry.metadata["of"] == section:
            kind, *_ = get_args(entry.type) or [entry.type]
            valid, usual = entry.metadata["range"], entry.default
            text = entry.metadata["help"] + (f"; {valid.text}" if valid else "")
            text += "" if usual is None else f" (default {usual}, or the proposal's own)"
            # fairseq understands Optional[X], but not X | None.
            flags.append((entry.name, Optional[kind], field(default=None, metadata={"help": text})))  # noqa: UP045
    return make_dataclass(section, flags, bases=(FairseqDataclass,))


SamplingConfig = _flags_of("task")


@dataclass
class TaskConfig(TranslationConfig, SamplingConfig):  # type: ignore[valid-type, misc]
    seed: int = II("common.seed")


@dataclass
class CriterionConfig(_flags_of("criterion")):  # type: ignore[misc]
    plain_path: bool = field(
        default=False, metadata={"help": "run fairseq's own layers, not the equivalent fast ones"}
    )
    sentence_avg: bool = II("optimization.sentence_avg")
    finetune_from_model: Optional[str] = II("checkpoint.finetune_from_model")  # noqa: UP045


def configured_proposal(task: Any, criterion: Any) -> Proposal:
    """The proposal, with its settings, for the two configs."""
    configs = {"task": task, "criterion": criterion}
    return build_proposal(
        **{x.name: getattr(configs[x.metadata["of"]], x.name) for x in fields(Settings)}
    )


def _reward_flags() -> dict[str, str]:
    """Each field of a registered reward, and that reward's name."""
    return {entry: name for name, kind in REWARDS.items() for entry in flags_of(kind)}


def add_reward_flags(parser: ArgumentParser) -> None:
    for entry, name in _reward_flags().items():
        parser.add_argument(flag(f"reward_{entry}"), help=f"a flag of --reward {name}")


def collect_reward_flags(args: Namespace) -> None:
    """fairseq passes on only the flags that a dataclass declares, so these become one of those."""
    values = {entry: vars(args).pop(f"reward_{entry}", None) for entry in _reward_flags()}
    if given := {entry: x for entry, x in values.items() if x is not None}:
        require(not args.reward_options, "give a reward's flags or --reward-options, and not both")
        args.reward_options = json.dumps(given, sort_keys=True, ensure_ascii=False)
