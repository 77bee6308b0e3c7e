"""The objective's settings, as the dataclasses that fairseq builds its flags from."""

from dataclasses import dataclass, field, fields, make_dataclass
from typing import Any, Optional, get_args

from fairseq.dataclass import FairseqDataclass
from fairseq.tasks.translation import TranslationConfig
from omegaconf import II

from ..objective.proposals import Proposal, build_proposal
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


def configured_proposal(task: Any, criterion: Any) -> Proposal:
    """The proposal, with its settings, for the two configs."""
    configs = {"task": task, "criterion": criterion}
    return build_proposal(
        **{x.name: getattr(configs[x.metadata["of"]], x.name) for x in fields(Settings)}
    )
