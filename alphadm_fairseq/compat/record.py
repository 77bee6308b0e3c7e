"""Our record in a checkpoint, and the check of the dictionaries that it names.

fairseq accepts any dictionary of the right size, and then translates nonsense. So the stock
translation task writes the record too, and every command checks it, with or without the plugin.
"""

import hashlib
import logging
from pathlib import Path
from typing import Any

from ..common.errors import UserError
from ..common.patching import patch

logger = logging.getLogger(__name__)

KEY = "alphadm_fairseq"  # in the checkpoint's task_state; docs/stability.md has the fields
VERSION = 1
_EMBEDDINGS = {"source": "encoder.embed_tokens.weight", "target": "decoder.embed_tokens.weight"}


def _fingerprint(dictionary: Any) -> dict[str, Any]:
    """What fixes the meaning of every id: the symbols in order, but not their counts."""
    text = "\n".join(dictionary.symbols).encode("utf-8", "surrogatepass")
    return {"size": len(dictionary), "sha256": hashlib.sha256(text).hexdigest()}


def _dictionaries(task: Any) -> dict[str, Any]:
    return {
        side: {
            "lang": getattr(task.cfg, f"{side}_lang", None),
            **_fingerprint(getattr(task, f"{side}_dictionary")),
        }
        for side in _EMBEDDINGS
    }


def new_record(task: Any) -> dict[str, Any]:
    blank = {"objective": {}, "serial": 0, "counters": None}
    return {"version": VERSION, "dictionaries": _dictionaries(task), **blank}


def record_dictionaries(translation: Any) -> None:
    @patch(translation.TranslationTask, "state_dict")
    def _(original: Any, task: Any) -> dict[str, Any]:
        is_stock = type(task) is translation.TranslationTask
        return ({KEY: new_record(task)} if is_stock else {}) | original(task)


def record_in(state: dict[str, Any]) -> dict[str, Any]:
    """The record of a loaded checkpoint, or {} if it has none."""
    return (state.get("task_state") or {}).get(KEY, {})


def check_dictionaries(path: str | Path, state: dict[str, Any], task: Any) -> None:
    """Raise UserError unless the task has the dictionaries that the checkpoint was trained with."""
    from fairseq.tasks.translation import TranslationTask

    trained = record_in(state).get("dictionaries")
    if trained is None and isinstance(task, TranslationTask):
        trained = _inferred_dictionaries(Path(path), state, task)
    if not trained:
        return
    differences = []
    for side, found in _dictionaries(task).items():
        name, saved = f"dict.{found['lang']}.txt", trained[side]
        if found["size"] != saved["size"]:
            differences.append(f"{name} gives {found['size']} symbols, not {saved['size']}")
        elif found["sha256"] != saved["sha256"]:
            differences.append(f"{name} has other words, or another order")
    if differences:
        folder = (task.cfg or task.args).data
        raise UserError(
            f"{path} was trained with other dictionaries than those in {folder} "
            f"({'; '.join(differences)}); give the {trained['source']['lang']}-"
            f"{trained['target']['lang']} data that it was trained on, or prepare the new text "
            "with `alphadm prepare --vocabulary-from` that data"
        )


def _inferred_dictionaries(path: Path, state: dict[str, Any], task: Any) -> dict[str, Any]:
    """Without a record: the embeddings' sizes, and the files beside it or where it was trained."""
    from fairseq.utils import split_paths

    saved = (state.get("cfg") or {}).get("task") or state.get("args") or {}
    saved = saved if hasattr(saved, "get") else vars(saved)
    folders = [path.parent, *map(Path, split_paths(saved.get("data") or ".")[:1])]
    trained = _dictionaries(task)
    for side, entry in trained.items():
        entry["lang"] = saved.get(f"{side}_lang") or entry["lang"]
        if _EMBEDDINGS[side] in state["model"]:
            entry["size"] = len(state["model"][_EMBEDDINGS[side]])
        files = (folder / f"dict.{entry['lang']}.txt" for folder in folders)
        known = (_fingerprint(task.load_dictionary(str(file))) for file in files if file.is_file())
        if fitting := next((x for x in known if x["size"] == entry["size"]), None):
            entry |= fitting
        else:
            logger.warning(
                "%s does not record its dictionaries, so only their size is checked; to have the "
                "words checked, put its own dict.%s.txt beside it",
                *(path, entry["lang"]),
            )
    return trained
