"""Tells a diverged run from other failures, and says what to do about it."""

import math
import re
from pathlib import Path
from typing import Any

from .files import non_finite


def in_weights(model: Any) -> str | None:
    name = non_finite(model.state_dict())
    return name and f"{name} is not finite"


def in_validation(stats: dict[str, Any]) -> str | None:
    """The perplexity overflows at 1,024 bits a token, so weights that are only huge show too."""
    if math.isfinite(stats.get("ppl", 1)):
        return None
    return f"the validation perplexity is {stats['ppl']}"


def in_failed_update(error: BaseException | None, model: Any) -> str | None:
    """After non-finite gradients fairseq repeats the pass, which may fail in a way of its own."""
    while error is not None:
        if isinstance(error, FloatingPointError):
            # On GPUs this is raised as well when the workers' gradients are finite but differ.
            if "between workers" in str(error) and not re.search(r"= -?(nan|inf)", str(error)):
                return None
            return "the gradients are not finite"
        error = error.__context__
    return in_weights(model)


def advice(symptom: str, trainer: Any) -> str:
    cfg = trainer.cfg
    remedies = ["a lower --lr"]
    remedies += ["--clip-norm 5"] * (cfg.optimization.clip_norm <= 0)
    remedies += [f"no --{name}" for name in ("fp16", "amp") if cfg.common[name]]
    folder, suffix = Path(cfg.checkpoint.save_dir), trainer.checkpoint_suffix
    stems = (folder / "checkpoint_best", folder / "checkpoint_last")
    good = next((stem for stem in stems if Path(f"{stem}{suffix}.pt").is_file()), None)
    # Without the suffix, which fairseq adds to --restore-file.
    way_on = f", from --restore-file {good}.pt --reset-lr-scheduler" if good else ""
    return (
        f"training has diverged after {trainer.get_num_updates()} updates: {symptom}. No "
        f"checkpoint was replaced with these weights. Try {' and '.join(remedies)}{way_on}"
    )
