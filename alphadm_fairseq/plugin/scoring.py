"""Has fairseq print and score words, and not subword pieces or the marks of spacing."""

from pathlib import Path
from typing import Any

from fairseq import utils
from fairseq.data import data_utils
from fairseq.tasks.translation import TranslationTask

from ..common.patching import patch, replaced
from ..text.spacing import JOIN, SPACE
from ..text.stored import subwords_in

WORDS = "words"  # a --post-process for data without subwords


def post_process_for(data: str, lang: str) -> str:
    """The --post-process that turns the tokens of one side of the data into words."""
    scheme = subwords_in(Path(utils.split_paths(data)[0]), lang)
    return WORDS if scheme == "none" else scheme


@patch(data_utils, "post_process")
def _(stock: Any, sentence: str, symbol: str | None) -> str:
    if symbol in (None, "none"):
        return sentence
    joined = sentence if symbol == WORDS else stock(sentence, symbol)
    return joined.replace(JOIN, "").replace(SPACE, "")


@patch(TranslationTask, "_inference_with_bleu")
def _(stock: Any, task: Any, *args: Any) -> Any:
    """For the stock task too, so that a baseline's --eval-bleu is the same measure."""
    cfg = task.cfg
    symbol = cfg.eval_bleu_remove_bpe or post_process_for(cfg.data, cfg.target_lang)
    with replaced(cfg, eval_bleu_remove_bpe=symbol):
        return stock(task, *args)
