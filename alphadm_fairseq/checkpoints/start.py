"""Decides where a run starts. Only the first worker does, so that all of them agree."""

import logging
import re
from pathlib import Path
from typing import Any, TypedDict

from fairseq.file_io import PathManager
from omegaconf import OmegaConf

from ..common.errors import UserError, flag, require
from ..compat.record import check_dictionaries, record_in
from . import files
from .flags import Change, changes, saved_section
from .folder import Folder

logger = logging.getLogger(__name__)

RESETS = ("reset_optimizer", "reset_lr_scheduler", "reset_meters", "reset_dataloader")
_DEFAULT = "checkpoint_last.pt"  # --restore-file's, which means the one in --save-dir
_IDENTITY = ("criterion", "model", "seed")  # the sections whose change makes another experiment
# Flags of a model that change what its weights mean but not their shapes, so they load anyway.
_WIRING = re.compile(
    "^share_|heads$|normalize_before|activation_fn|^no_(scale|token)|learned_pos|^cross_self"
)


class Start(TypedDict):
    """Plain data, since it is sent to the other workers."""

    path: str | None  # None is from zero.
    resets: dict[str, bool]
    is_newest: bool  # whether `path` is the folder's newest checkpoint
    changes: list[tuple[str, str, str]]  # each a Change
    record: dict[str, Any]  # that of `path`
    serial: int


def choose_start(cfg: Any, trainer: Any, objective: dict[str, Any], folder: Folder) -> Start:
    _check_flags(cfg)
    now = OmegaConf.to_container(trainer.cfg, resolve=True, enum_to_str=True)

    def changes_since(state: dict[str, Any]) -> list[Change]:
        return changes(state.get("cfg") or {}, record_in(state).get("objective"), now, objective)

    resets = {name: bool(cfg[name]) for name in RESETS}
    newest = folder.newest()
    path, is_newest = None, False
    if newest is not None:
        state = files.peek(newest.path)
        saved = saved_section(state, "checkpoint")
        same_start = all(saved.get(name) == cfg[name] for name in ("restore_file", *RESETS))
        repeated = same_start and not changes_since(state)
        if repeated:  # Its restore and its resets were carried out at its first start.
            resets = dict.fromkeys(RESETS, False)
        is_newest = repeated or cfg.restore_file == _DEFAULT

    if newest is not None and is_newest:
        path = newest.path
        _check_same_experiment(path, state, cfg, trainer, changes_since(state))
    elif cfg.restore_file != _DEFAULT:
        suffixed = cfg.restore_file.replace(".pt", f"{trainer.checkpoint_suffix}.pt")
        path = _named("--restore-file", suffixed, folder)
    elif folder.damaged:
        raise UserError(
            f"no checkpoint in {folder.path} is intact ({', '.join(p.name for p in folder.damaged)}"
            "); to start again, move those files or give another --save-dir"
        )
    elif cfg.continue_once:
        path = _named("--continue-once", cfg.continue_once, folder)
    elif cfg.finetune_from_model:
        path = _named("--finetune-from-model", cfg.finetune_from_model, folder)
        resets = dict.fromkeys(RESETS, True)

    changed, record = [], {}
    if path is not None:
        state = state if is_newest else files.read(path)
        changed, record = changes_since(state), record_in(state)
        _check_fit(path, state, trainer, resets, changed)
        _announce(path, state, trainer, resets, is_newest, changed)
    if newest is not None and not is_newest and not cfg.no_save:
        logger.warning("the checkpoints in %s will be replaced as this run saves", folder.path)
    return Start(
        path=None if path is None else str(path),
        resets=resets,
        is_newest=is_newest,
        changes=[(*change,) for change in changed],
        record=record,
        serial=folder.serial,
    )


def _check_flags(cfg: Any) -> None:
    given = [flag(name) for name in RESETS if cfg[name]]
    given += ["--restore-file"] * (cfg.restore_file != _DEFAULT)
    require(
        not (cfg.finetune_from_model and given),
        f"--finetune-from-model names a checkpoint and resets all but its weights, so it "
        f"cannot be used with {' or '.join(given)}; leave one out",
    )


def _named(option: str, name: str, folder: Folder) -> Path:
    if PathManager.isfile(name):
        return Path(PathManager.get_local_path(name))
    inside = folder.path / name
    remedy = f"for the one in --save-dir, give {inside}" if inside.is_file() else "check the path"
    raise UserError(f"{option} {name} is not a file; {remedy}")


def _listed(changed: list[Change]) -> str:
    return ", ".join(change.text for change in changed)


def _check_same_experiment(
    path: Path, state: dict[str, Any], cfg: Any, trainer: Any, changed: list[Change]
) -> None:
    """A loop over α or seeds that forgets --save-dir would otherwise score one model many times."""
    origin = saved_section(state, "checkpoint").get("finetune_from_model")
    require(
        not cfg.finetune_from_model
        or (origin and Path(origin).resolve() == Path(cfg.finetune_from_model).resolve()),
        f"{cfg.save_dir} holds a run that did not start from --finetune-from-model "
        f"{cfg.finetune_from_model}; to fine-tune, give a new --save-dir",
    )
    other = [change for change in changed if change.section in _IDENTITY]
    restore = str(path.absolute()).replace(f"{trainer.checkpoint_suffix}.pt", ".pt")
    restore += " --reset-optimizer" * any(change.name == "criterion" for change in other)
    require(
        not other,
        f"{cfg.save_dir} holds a run with other flags ({_listed(other)}). For a run of its own, "
        f"give a new --save-dir, with --finetune-from-model {path} to start from these weights. "
        f"To go on here with the new flags, give --restore-file {restore}",
    )


def _check_fit(
    path: Path, state: dict[str, Any], trainer: Any, resets: dict[str, bool], changed: list[Change]
) -> None:
    """Reject what fairseq would accept in silence, or reject with a traceback."""
    check_dictionaries(path, state, trainer.task)
    rewired = [x for x in changed if x.section == "model" and _WIRING.search(x.name)]
    require(not rewired, other_model(path, rewired))
    for change in changed:
        require(
            change.name not in ("criterion", "optimizer") or resets["reset_optimizer"],
            f"{path} cannot be resumed with another {change.name} ({change.text}); give "
            f"--reset-optimizer, or --finetune-from-model {path} and a new --save-dir",
        )


def other_model(path: Path | str, changed: list[Change]) -> str:
    found = _listed([change for change in changed if change.section == "model"])
    return (
        f"{path} holds another model than the flags describe ({found or 'its weights differ'}); "
        "give the --arch and the model's flags that it was trained with"
    )


def _announce(
    path: Path,
    state: dict[str, Any],
    trainer: Any,
    resets: dict[str, bool],
    is_newest: bool,
    changed: list[Change],
) -> None:
    if all(resets.values()):
        logger.info("starting a new run from the weights in %s", path)
        return
    why = "the newest intact checkpoint in its folder" if is_newest else "as asked"
    logger.info("resuming from %s, %s", path, why)
    if changed:
        logger.warning("flags have changed since %s was saved: %s", path, _listed(changed))
    workers = saved_section(state, "distributed_training").get("distributed_world_size")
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
