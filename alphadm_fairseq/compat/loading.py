"""What every checkpoint must pass before fairseq uses it, under any task."""

import pickle
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..common.errors import UserError, flag, require
from ..common.patching import patch
from .expressions import flags_with_code
from .record import VERSION, check_dictionaries, record_in


class DamagedError(UserError):
    """The file is not an intact checkpoint, so an earlier one may take its place."""

    def __init__(self, path: Path, cause: str) -> None:
        self.finding = f"{path} is not an intact checkpoint ({cause})"
        super().__init__(f"{self.finding}; name another, or restore it from a copy")


def checked(path: Path, load: Callable[[], Any]) -> dict[str, Any]:
    """The checkpoint that `load` reads from `path`, or a UserError that says what is wrong."""
    require(path.is_file(), f"{path} is not a file; name a checkpoint, such as checkpoint_best.pt")
    path.open("rb").close()  # Lack of permission is not damage.
    try:
        state = load()
    except (UserError, MemoryError):
        raise
    except Exception as error:  # Unpickling a broken file can raise anything.
        needed = re.search(r"GLOBAL ([\w.]+)", str(error))
        if isinstance(error, pickle.UnpicklingError) and needed:
            raise UserError(
                f"{path} needs {needed[1]} to load, which could run code; ask its author for a "
                "checkpoint of plain data, as `alphadm export` writes"
            ) from error
        cause = "cut short, or another kind of file" if path.stat().st_size else "it is empty"
        raise DamagedError(path, cause) from error
    if not isinstance(state, dict) or not {"model", "optimizer_history"} <= state.keys():
        raise DamagedError(path, "fairseq did not write it")
    version = record_in(state).get("version", VERSION)
    require(
        version == VERSION,
        f"{path} has format version {version}, and this release reads version {VERSION}; "
        "upgrade alphadm-fairseq",
    )
    for name in flags_with_code([state.get("cfg"), state.get("args")]):
        raise UserError(
            f"{path} has code in its saved {flag(name)}, which fairseq would run; "
            "ask its author for a checkpoint with a plain value there"
        )
    return state


def check_what_is_loaded(checkpoint_utils: Any) -> None:
    @patch(checkpoint_utils, "load_checkpoint_to_cpu")
    def _(original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        local = Path(checkpoint_utils.PathManager.get_local_path(path))
        return checked(local, lambda: original(path, *args, **kwargs))

    @patch(checkpoint_utils, "load_model_ensemble_and_task")
    def _(
        original: Any,
        filenames: Any,
        arg_overrides: Any = None,
        task: Any = None,
        strict: bool = True,
        suffix: str = "",
        num_shards: int = 1,
        state: Any = None,
    ) -> Any:
        """Open the files one by one, to check each one's dictionaries before its model is built."""
        from fairseq.tasks import setup_task

        if state is not None or num_shards > 1:
            return original(filenames, arg_overrides, task, strict, suffix, num_shards, state)
        models, cfg = [], None
        for name in filenames:
            path = checkpoint_utils.get_maybe_sharded_checkpoint_filename(name, suffix, 0, 1)
            state = checkpoint_utils.load_checkpoint_to_cpu(path, arg_overrides)
            task = task or setup_task(state["cfg"].task)
            check_dictionaries(path, state, task)
            (model,), cfg, task = original([name], arg_overrides, task, strict, suffix, 1, state)
            models.append(model)
        return models, cfg, task
