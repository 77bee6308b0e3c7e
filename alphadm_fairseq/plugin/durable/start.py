"""Decides where a run starts. Only the first worker does, so that all of them agree."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from fairseq.file_io import PathManager
from omegaconf import OmegaConf

from ...compat.record import RecordError, check_dictionaries, record_in
from ...objective.settings import flag
from . import files
from .files import CheckpointError
from .flags import changes, shaping_flags
from .folder import Folder

logger = logging.getLogger(__name__)

RESETS = ("reset_optimizer", "reset_lr_scheduler", "reset_meters", "reset_dataloader")
_DEFAULT = "checkpoint_last.pt"  # --restore-file's, which means the one in --save-dir


class Start(TypedDict):
    """Plain data, since it is sent to the other workers."""

    path: str | None  # None is from zero.
    resets: dict[str, bool]
    is_newest: bool  # whether `path` is the folder's newest checkpoint
    counters: dict[str, Any] | None
    serial: int


def choose_start(cfg: Any, trainer: Any, folder: Folder) -> Start:
    _check_flags(cfg)
    resets = {name: bool(cfg[name]) for name in RESETS}
    newest = folder.newest()
    path, is_newest = None, False
    if newest is not None:
        state = files.peek(newest.path)
        repeated = _is_same_command(state, cfg, trainer)
        if repeated:  # Its restore and its resets were carried out at its first start.
            resets = dict.fromkeys(RESETS, False)
        is_newest = repeated or cfg.restore_file == _DEFAULT

    if newest is not None and is_newest:
        path = newest.path
    elif cfg.restore_file != _DEFAULT:
        suffixed = cfg.restore_file.replace(".pt", f"{trainer.checkpoint_suffix}.pt")
        path = _named("--restore-file", suffixed, folder)
    elif folder.damaged:
        raise CheckpointError(
            f"no checkpoint in {folder.path} is whole ({', '.join(p.name for p in folder.damaged)}"
            "); to start again, move those files or give another --save-dir"
        )
    elif cfg.continue_once:
        path = _named("--continue-once", cfg.continue_once, folder)
    elif cfg.finetune_from_model:
        path = _named("--finetune-from-model", cfg.finetune_from_model, folder)
        resets = dict.fromkeys(RESETS, True)

    counters = None
    if path is not None:
        state = state if is_newest else files.read(path)
        _check_fit(path, state, trainer, resets)
        _announce(path, state, cfg, trainer, resets, is_newest)
        counters = record_in(state.get("task_state")).get("counters")
    if newest is not None and not is_newest and not cfg.no_save:
        logger.warning("the checkpoints in %s will be replaced as this run saves", folder.path)
    return Start(
        path=None if path is None else str(path),
        resets=resets,
        is_newest=is_newest,
        counters=counters,
        serial=folder.serial,
    )


def _check_flags(cfg: Any) -> None:
    given = [flag(name) for name in RESETS if cfg[name]]
    given += ["--restore-file"] * (cfg.restore_file != _DEFAULT)
    if cfg.finetune_from_model and given:
        raise CheckpointError(
            f"--finetune-from-model names a checkpoint and resets all but its weights, so it "
            f"cannot be used with {given[0]}; leave one out"
        )


def _named(option: str, name: str, folder: Folder) -> Path:
    if PathManager.isfile(name):
        return Path(PathManager.get_local_path(name))
    inside = folder.path / name
    remedy = f"for the one in --save-dir, give {inside}" if inside.is_file() else "check the path"
    raise CheckpointError(f"{option} {name} is not a file; {remedy}")


def _saved_flags(state: dict[str, Any], section: str) -> Mapping[str, Any]:
    return (state.get("cfg") or {}).get(section) or {}


def _changed_flags(state: dict[str, Any], trainer: Any) -> list[str]:
    objective = record_in(state.get("task_state")).get("objective", {})
    now = OmegaConf.to_container(trainer.cfg, resolve=True, enum_to_str=True)
    return changes(
        shaping_flags(state.get("cfg") or {}, objective),
        shaping_flags(now, trainer.task.objective() if objective else {}),
    )


def _is_same_command(state: dict[str, Any], cfg: Any, trainer: Any) -> bool:
    saved = _saved_flags(state, "checkpoint")
    same_start = all(saved.get(name) == cfg[name] for name in ("restore_file", *RESETS))
    return same_start and not _changed_flags(state, trainer)


def _check_fit(path: Path, state: dict[str, Any], trainer: Any, resets: dict[str, bool]) -> None:
    """Refuse what fairseq would accept in silence, or refuse with a traceback."""
    try:
        check_dictionaries(record_in(state.get("task_state")), trainer.task)
    except RecordError as error:
        raise CheckpointError(f"{path} {error}") from None
    saved = state["optimizer_history"][-1].get("criterion_name")
    if saved != type(trainer.get_criterion()).__name__ and not resets["reset_optimizer"]:
        raise CheckpointError(
            f"{path} is of a run with another criterion ({saved}), which cannot be resumed; to "
            f"start from its weights, give --finetune-from-model {path} and a new --save-dir"
        )


def _announce(
    path: Path,
    state: dict[str, Any],
    cfg: Any,
    trainer: Any,
    resets: dict[str, bool],
    is_newest: bool,
) -> None:
    if is_newest:
        logger.info("resuming from %s, the newest whole checkpoint in its folder", path)
        origin = _saved_flags(state, "checkpoint").get("finetune_from_model")
        if cfg.finetune_from_model not in (None, origin):
            logger.warning(
                "--finetune-from-model is ignored, since %s holds a run already; to fine-tune, "
                "give a new --save-dir",
                cfg.save_dir,
            )
    elif all(resets.values()):
        logger.info("starting a new run from the weights in %s", path)
    else:
        logger.info("resuming from %s, as asked", path)
    if all(resets.values()):
        return
    if changed := _changed_flags(state, trainer):
        logger.warning("flags have changed since %s was saved: %s", path, ", ".join(changed))
    workers = _saved_flags(state, "distributed_training").get("distributed_world_size")
    if workers not in (None, trainer.data_parallel_world_size):
        logger.warning(
            "%s was saved by %d workers and is resumed by %d, so an update may have other "
            "sentences, and an unfinished epoch may repeat or skip some",
            *(path, workers, trainer.data_parallel_world_size),
        )
    if "last_optimizer_state" not in state and not resets["reset_optimizer"]:
        logger.warning(
            "%s has no optimizer state (--no-save-optimizer-state), so the optimizer, the "
            "schedule and the count of updates start again",
            path,
        )
