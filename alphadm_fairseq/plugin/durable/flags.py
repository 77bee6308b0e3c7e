"""The flags that shape a run, as a checkpoint has them and as they are now."""

from argparse import Namespace
from dataclasses import fields, is_dataclass
from typing import Any

from fairseq.dataclass.configs import FairseqConfig

from ...objective.settings import flag

_SECTIONS = ("optimization", "dataset", "task", "criterion", "model", "optimizer", "lr_scheduler")
_FROM_COMMON = ("seed", "fp16", "bf16", "amp")
# Where a run ends, how it is fed, and what fairseq fills in as it goes, change no update.
_NEUTRAL = {
    *("max_epoch", "max_update", "stop_time_hours", "stop_min_lr"),
    *("data", "source_lang", "target_lang", "num_workers", "data_buffer_size"),
    *("batch_size_valid", "max_tokens_valid", "warmup_init_lr", "_name"),
}
# An old-style section is a Namespace of the whole command line, with these among its own flags.
_OF_FAIRSEQ = {
    entry.name
    for section in fields(FairseqConfig)
    if is_dataclass(section.type)
    for entry in fields(section.type)
}


def shaping_flags(cfg: dict[str, Any], objective: dict[str, Any]) -> dict[str, Any]:
    """`cfg` is as a checkpoint holds it. `objective` has the values that defaults resolved to."""
    flags = {name: cfg.get("common", {}).get(name) for name in _FROM_COMMON}
    for title in _SECTIONS:
        section = cfg.get(title) or {}
        if isinstance(section, Namespace):
            section = {k: v for k, v in vars(section).items() if k not in _OF_FAIRSEQ}
        flags |= section
        if "_name" in section and title not in ("optimization", "dataset"):
            flags["arch" if title == "model" else title] = section["_name"]
    return {name: value for name, value in (flags | objective).items() if name not in _NEUTRAL}


def changes(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """As in "--alpha 0.4 -> 0.2". A flag that only one side knows follows from another change."""
    return [
        f"{flag(name)} {_shown(before[name])} -> {_shown(value)}"
        for name, value in now.items()
        if name in before and before[name] != value
    ]


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return "unset" if value is None else str(value)
