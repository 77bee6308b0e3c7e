"""The flags that shape a run, and how they have changed since a checkpoint was saved."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from fairseq.dataclass.configs import FairseqConfig
from fairseq.registry import REGISTRIES

from ..common.errors import flag
from ..compat.record import record_in

# Where a run ends, how it is fed and computed, and what fairseq fills in, change no update.
_NEUTRAL = {
    *("max_epoch", "max_update", "stop_time_hours", "stop_min_lr"),
    *("data", "source_lang", "target_lang", "num_workers", "data_buffer_size"),
    *("batch_size_valid", "max_tokens_valid", "warmup_init_lr", "_name"),
    *("preset", "finetune_from_model"),  # which count by the values and the hash that they give
    *("plain_path", "report_accuracy", "checkpoint_activations", "offload_activations"),
}
_OF_FAIRSEQ = {"task", *REGISTRIES} | {
    entry.name
    for section in fields(FairseqConfig)
    if is_dataclass(section.type)
    for entry in fields(section.type)
    if entry.name != "_name"
}
_CHOSEN_BY_NAME = ("task", "criterion", "optimizer", "lr_scheduler", "model")


class Change(NamedTuple):
    """Plain data, since it is sent to the other workers."""

    section: str
    name: str
    text: str  # as in "--alpha 0.4 -> 0.2"


def saved_section(state: dict[str, Any], title: str) -> dict[str, Any]:
    section = (state.get("cfg") or {}).get(title) or state.get("args") or {}
    return vars(section) if isinstance(section, Namespace) else section


def language_pair(state: dict[str, Any]) -> list[str] | None:
    """Without -s and -t, fairseq saves none, and only our record has it."""
    sides, task = record_in(state).get("dictionaries", {}), saved_section(state, "task")
    pair = [sides.get(x, {}).get("lang") or task.get(f"{x}_lang") for x in ("source", "target")]
    return [*map(str, pair)] if all(pair) else None


def _own_flags(title: str, section: Namespace) -> dict[str, Any]:
    """An old-style section holds the entire command line. The model, which is last, keeps all."""
    flags = {name: x for name, x in vars(section).items() if name not in _OF_FAIRSEQ}
    kind = REGISTRIES.get(title, {}).get("registry", {}).get(flags.get("_name"))
    if kind is None:
        return flags
    kind.add_args(parser := ArgumentParser())
    return {
        x: flags[x] for x in ("_name", *(action.dest for action in parser._actions)) if x in flags
    }


def _shaping(cfg: dict[str, Any], objective: dict[str, Any]) -> dict[str, tuple[str, Any]]:
    """Each flag's section and value. A flag belongs to the first section that has it."""
    common = cfg.get("common", {})
    sections = {
        "seed": {"seed": common.get("seed")},
        "criterion": objective,
        "precision": {name: common.get(name) for name in ("fp16", "bf16", "amp")},
    }
    flags = {name: (title, x) for title, own in sections.items() for name, x in own.items()}
    for title in ("optimization", "dataset", *_CHOSEN_BY_NAME):
        section = cfg.get(title) or {}
        if isinstance(section, Namespace):
            section = _own_flags(title, section)
        if title in _CHOSEN_BY_NAME and "_name" in section:
            flags["arch" if title == "model" else title] = title, section["_name"]
        for name, value in section.items():
            flags.setdefault(name, (title, value))
    return {name: entry for name, entry in flags.items() if name not in _NEUTRAL}


def changes(
    saved: dict[str, Any], saved_objective: Any, cfg: dict[str, Any], objective: dict[str, Any]
) -> list[Change]:
    """A flag that only one side knows follows from another change, and is left out."""
    if not (saved_objective and objective):
        saved_objective = objective = {}
    before = _shaping(saved, dict.fromkeys(objective) | saved_objective)  # A newer term was off.
    return [
        Change(section, name, f"{flag(name)} {_shown(before[name][1])} -> {_shown(value)}")
        for name, (section, value) in _shaping(cfg, objective).items()
        if name in before and before[name][1] != value
    ]


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return "unset" if value is None else str(value)
