"""The mean of several checkpoints of one run."""

from pathlib import Path
from typing import Any

import torch

from ..common.errors import require
from . import files
from .flags import saved_section
from .folder import NAMES, Saved


def choose(folder: Path, count: int, best: bool) -> list[Path]:
    """The last, or the best in validation. Copies of one save count once."""
    require(folder.is_dir(), f"{folder} is not a folder; name the --save-dir of a run")
    paths = sorted(x for x in folder.glob("checkpoint*.pt") if NAMES.fullmatch(x.stem))
    found = sorted(map(Saved.at, paths), key=lambda x: (x.serial, x.updates))
    require(found, f"{folder} has no checkpoints; name the --save-dir of a run")
    newest = found[-1]
    # A run that was rewound may have left checkpoints from beyond its newest.
    saves = {x.updates: x for x in found if x.updates <= newest.updates}
    ranked = [saves[updates] for updates in sorted(saves, reverse=True)]
    if best:
        saving = saved_section(files.peek(newest.path), "checkpoint")
        sign = -1 if saving.get("maximize_best_checkpoint_metric") else 1
        scores = {x: sign * x.score for x in ranked if x.score is not None}
        ranked = sorted((x for x in scores if x.metric == newest.metric), key=scores.__getitem__)
    require(
        len(ranked) >= count,
        f"{folder} has {len(ranked)} distinct{' validated' * best} checkpoints, and not {count}; "
        f"average fewer, or train with --keep-last-epochs {count} and no --no-epoch-checkpoints",
    )
    return [x.path for x in ranked[:count]]


def average(paths: list[Path], out: Path) -> None:
    """All but the weights is the first's, without the optimizer's state."""
    require(
        not NAMES.fullmatch(out.stem),
        f"a run would resume from a file named {out.name}; name it otherwise, as in average.pt",
    )
    state = files.read(paths[0])
    sums: dict[str, Any] = {
        name: x.to(torch.float64, copy=True) for name, x in state["model"].items()
    }
    for path in paths[1:]:
        weights = files.read(path)["model"]
        require(
            {name: x.shape for name, x in weights.items()} == {k: x.shape for k, x in sums.items()},
            f"{path} is of another model than {paths[0]}; move one of them away",
        )
        for name, tensor in weights.items():
            sums[name] += tensor
    tied: dict[tuple[int, Any], torch.Tensor] = {}  # so that a shared weight is stored once
    for name, first in state["model"].items():
        mean = (sums[name] / len(paths)).to(first.dtype)
        state["model"][name] = tied.setdefault((first.data_ptr(), first.shape), mean)
    state.pop("last_optimizer_state", None)
    out.parent.mkdir(parents=True, exist_ok=True)
    files.write(state, out)
