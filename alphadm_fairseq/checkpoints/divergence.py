"""Tells a diverged run from other failures, and says what to do about it."""

import math
import re
from pathlib import Path
from typing import Any

from ..common.errors import UserError
from .files import non_finite


def check_weights(trainer: Any) -> None:
    if name := non_finite(trainer.get_model().state_dict()):
        raise _diverged(f"{name} is not finite", trainer)


def check_validation(stats: dict[str, Any], trainer: Any) -> None:
    """The perplexity overflows at 1,024 bits a token, so weights that are only huge show too."""
    if not math.isfinite(stats.get("ppl", 1)):
        raise _diverged(f"the validation perplexity is {stats['ppl']}", trainer)


def check_failed_update(error: BaseException | None, trainer: Any) -> None:
    """After non-finite gradients fairseq repeats the pass, which may fail in a way of its own."""
    while error is not None:
        if isinstance(error, FloatingPointError):
            # On GPUs this is raised as well when the workers' gradients are finite but differ.
            if "between workers" in str(error) and not re.search(r"= -?(nan|inf)", str(error)):
                return
            raise _diverged("the gradients are not finite", trainer)
        error = error.__context__
    check_weights(trainer)


def _diverged(symptom: str, trainer: Any) -> UserError:
    cfg = trainer.cfg
    remedies = ["a lower --lr"]
    remedies += ["--clip-norm 5"] * (cfg.optimization.clip_norm <= 0)
    remedies += [f"no --{name}" for name in ("fp16", "amp") if cfg.common[name]]
    folder, suffix = Path(cfg.checkpoint.save_dir), trainer.checkpoint_suffix
    stems = (folder / "checkpoint_best", folder / "checkpoint_last")
    good = next((stem for stem in stems if Path(f"{stem}{suffix}.pt").is_file()), None)
    # Without the suffix, which fairseq adds to --restore-file.
    way_on = f", from --restore-file {good}.pt" if good else ""
    return UserError(
        f"training has diverged after {trainer.get_num_updates()} updates: {symptom}. No "
        f"checkpoint was replaced with these weights. Try {' and '.join(remedies)}{way_on}"
    )
