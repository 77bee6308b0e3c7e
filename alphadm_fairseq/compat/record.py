"""Our record in a checkpoint, and the check of the dictionaries that it names.

fairseq accepts any dictionary of the right size, and then translates nonsense. The check is here
and not in our task because fairseq-generate uses the stock task unless it is given --task. It is
the checkpoint that opts in: one without the record loads as it does in stock fairseq.
"""

import functools
import hashlib
from typing import Any

from .refusals import refusal

KEY = "alphadm_fairseq"  # in the checkpoint's task_state; docs/stability.md has the fields
VERSION = 1


class RecordError(ValueError):
    """Reads as a sentence once the checkpoint's name is put before it."""


def fingerprint(dictionary: Any) -> dict[str, Any]:
    """What fixes the meaning of every id: the symbols in order, but not their counts."""
    text = "\n".join(dictionary.symbols).encode("utf-8", "surrogatepass")
    return {"size": len(dictionary), "sha256": hashlib.sha256(text).hexdigest()}


def record_in(task_state: Any) -> dict[str, Any]:
    """The record, or {} for a stock checkpoint."""
    record = (task_state or {}).get(KEY, {})
    if record and record.get("version") != VERSION:
        raise RecordError(
            f"has format version {record.get('version')}, and this release reads version "
            f"{VERSION}; upgrade alphadm-fairseq"
        )
    return record


def check_dictionaries(record: dict[str, Any], task: Any) -> None:
    # Our task appends words to its dictionaries as it decodes, so it keeps their first state.
    as_loaded = getattr(task, "loaded_dictionaries", None)
    differences = []
    for side, saved in record.get("dictionaries", {}).items():
        found = as_loaded[side] if as_loaded else fingerprint(getattr(task, f"{side}_dictionary"))
        if found["sha256"] == saved["sha256"]:
            continue
        name = f"dict.{getattr(task.cfg, f'{side}_lang', saved['lang'])}.txt"
        if found["size"] == saved["size"]:
            differences.append(f"{name} has other words, or another order")
        else:
            differences.append(f"{name} gives {found['size']} symbols, not {saved['size']}")
    if differences:
        source, target = (record["dictionaries"][side]["lang"] for side in ("source", "target"))
        raise RecordError(
            f"was trained with other dictionaries than those in {task.cfg.data} "
            f"({'; '.join(differences)}); give the {source}-{target} data that it was trained on, "
            "or binarise the new text with that data's --srcdict and --tgtdict"
        )


def check_record_in_any_task(fairseq_task: Any) -> None:
    """fairseq hands a task the checkpoint's ``task_state`` just before it builds the model."""
    original = fairseq_task.FairseqTask.load_state_dict

    @functools.wraps(original)
    def load_state_dict(self: Any, state_dict: dict[str, Any]) -> None:
        check_dictionaries(record_in(state_dict), self)
        original(self, {name: value for name, value in state_dict.items() if name != KEY})

    fairseq_task.FairseqTask.load_state_dict = load_state_dict


def name_the_refused_checkpoint(checkpoint_utils: Any) -> None:
    """Load an ensemble's files one by one, since the task is not told which of them it sees.

    A task with ``check_checkpoint_file`` is also asked to explain a file that fails to load.
    """
    original = checkpoint_utils.load_model_ensemble_and_task

    @functools.wraps(original)
    def load(
        filenames: Any,
        arg_overrides: Any = None,
        task: Any = None,
        strict: bool = True,
        suffix: str = "",
        num_shards: int = 1,
        state: Any = None,
    ) -> Any:
        assert state is None or len(filenames) == 1
        models, cfg = [], None
        for name in filenames:
            path = name.replace(".pt", f"{suffix}.pt")
            try:
                (model,), cfg, task = original(
                    [name], arg_overrides, task, strict, suffix, num_shards, state
                )
            except RecordError as error:
                raise refusal(f"{path} {error}") from None
            except Exception:
                if hasattr(task, "check_checkpoint_file") and state is None and num_shards == 1:
                    task.check_checkpoint_file(path)
                raise
            models.append(model)
        return models, cfg, task

    checkpoint_utils.load_model_ensemble_and_task = load
