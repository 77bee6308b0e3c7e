"""A checkpoint for people without the plugin: weights and plain data, under fairseq's own names."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from fairseq import models
from fairseq.tasks.translation import TranslationConfig

from ..common.errors import require
from ..compat.record import KEY, record_in
from . import files

# fairseq reads these sections of a checkpoint when it decodes or validates.
_SECTIONS = (
    *("common", "common_eval", "distributed_training", "dataset", "optimization", "checkpoint"),
    *("generation", "eval_lm", "interactive"),
)
# Flags that name files, services or code of the machine that trained.
_LOCAL = {
    *("user_dir", "data", "save_dir", "restore_file", "finetune_from_model", "continue_once"),
    *("log_file", "tensorboard_logdir", "wandb_project", "aim_repo", "aim_run_hash"),
    *("plasma_path", "quantization_config_path", "distributed_init_method", "ema_seed_model"),
    *("encoder_embed_path", "decoder_embed_path", "embed_path", "teacher"),
}


def export(checkpoint: Path, out: Path, overwrite: bool = False) -> None:
    state = files.read(checkpoint)
    require(not out.is_dir(), f"{out} is a folder; name a file, such as {out / 'model.pt'}")
    if out.exists():
        require(not out.samefile(checkpoint), f"{out} is the checkpoint itself; name another file")
        require(overwrite, f"{out} exists; name another file, or give --overwrite to replace it")
    exported = _for_stock_fairseq(state, checkpoint)
    out.parent.mkdir(parents=True, exist_ok=True)
    files.write(exported, out)


def _for_stock_fairseq(state: dict[str, Any], checkpoint: Path) -> dict[str, Any]:
    saved, record = state.get("cfg") or {}, record_in(state)
    task, criterion = _plain(saved.get("task")), _plain(saved.get("criterion"))
    require(
        record or task.get("_name") in ("translation", "raml_augmented_translation"),
        f"{checkpoint} is not of fairseq 0.12's translation task or of ours; only those export",
    )
    stock = TranslationConfig.__dataclass_fields__
    # An old-style model has the whole command line among its flags.
    of_training = {*task, *criterion, *_plain(saved.get("lr_scheduler"))} - {*stock, "sentence_avg"}
    if criterion.get("_name") == "alpha_divergence" or record.get("objective"):
        criterion = {"_name": "cross_entropy", "sentence_avg": criterion["sentence_avg"]}

    task = {name: x for name, x in task.items() if name in stock}
    task["_name"] = "translation"
    for side, dictionary in record.get("dictionaries", {}).items():
        task[f"{side}_lang"] = dictionary["lang"]  # A folder of dictionaries has no pair to infer.

    model = {name: x for name, x in _plain(saved["model"]).items() if name not in of_training}
    arch = _stock_architecture(model.get("_name") or model["arch"], checkpoint)
    names = {"arch": arch, "task": task["_name"], "criterion": criterion["_name"]}
    model |= {name: x for name, x in names.items() if name in model} | {"_name": arch}
    for name in ("optimizer", "lr_scheduler", "bpe", "tokenizer", "scoring"):
        model.pop(name, None)

    cfg = {name: _plain(saved.get(name)) for name in _SECTIONS}
    cfg |= {"task": task, "model": model, "criterion": criterion}
    text = {name: saved.get(name) and _plain(saved[name]) for name in ("bpe", "tokenizer")}
    history = {
        "criterion_name": "exported",
        "optimizer_name": None,
        "lr_scheduler_state": {},
        "num_updates": state["optimizer_history"][-1]["num_updates"],
    }
    ours = (
        {KEY: {name: record[name] for name in ("version", "dictionaries", "objective")}}
        if record
        else {}
    )
    return {
        "args": None,
        "cfg": cfg | text,
        "model": state["model"],
        "optimizer_history": [history],
        "task_state": ours,
        "extra_state": {"train_iterator": {"version": 2, "epoch": 1, "iterations_in_epoch": 0}},
    }


def _plain(section: Any) -> dict[str, Any]:
    """A section as a dict, which torch loads without an allow-list, and without local names."""
    flags = vars(section) if isinstance(section, Namespace) else section or {}
    return {
        name: None if name in _LOCAL else _plain(x) if isinstance(x, dict) else x
        for name, x in flags.items()
    }


def _stock_architecture(arch: str, checkpoint: Path) -> str:
    """An architecture only fills in sizes, which the checkpoint has: its model's name will do."""
    kind = models.ARCH_MODEL_REGISTRY.get(arch)
    require(
        kind is not None and kind.__module__.startswith("fairseq."),
        f"{checkpoint} has --arch {arch}, which neither fairseq nor this plugin defines; "
        "pass it on as it is, with the --user-dir that it was trained with",
    )
    sizes = models.ARCH_CONFIG_REGISTRY.get(arch)
    is_stock = sizes is None or sizes.__module__.startswith("fairseq.")
    return arch if is_stock else models.ARCH_MODEL_NAME_REGISTRY[arch]
