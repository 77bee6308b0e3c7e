"""Completes the flags of fairseq-generate and fairseq-interactive from the data folder."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from fairseq import utils
from fairseq.data.data_utils import infer_language_pair

from ..common.errors import require
from ..common.patching import patch
from ..text.stored import find_text, subwords_in, text_path
from .scoring import WORDS, post_process_for

_BARE_FLAG = "@@ "  # what fairseq stores for --replace-unk without a file, and then tries to open
_CONFLICTS = {
    "post_process": "--post-process (--remove-bpe), which is for subwords",
    "bpe": "--bpe, which is for subwords",
    "constraints": "--constraints",
    "score_reference": "--score-reference, which translates nothing",
}


def finish_decoding_flags(args: Namespace) -> None:
    data = Path(utils.split_paths(args.data or ".")[0])
    require(data.is_dir(), f"there is no data folder {data}")
    pair = args.source_lang, args.target_lang
    if None in pair:
        pair = tuple(infer_language_pair(str(data)))
    require(
        all((data / f"dict.{lang}.txt").is_file() for lang in pair),
        f"{data} has no dictionaries for this language pair; check the folder, -s and -t",
    )
    if args.replace_unk is not None:
        _finish_replacement(args, data, pair)
    if args.post_process is None:  # --bpe joins the pieces itself, but is scored only with this.
        args.post_process = WORDS if args.bpe else post_process_for(args.data, pair[1])


def _finish_replacement(args: Namespace, data: Path, pair: tuple[str, str]) -> None:
    for name, flag in _CONFLICTS.items():
        require(
            getattr(args, name, None) in (None, False, "none"),
            f"--replace-unk copies whole words and cannot be used with {flag}; leave one out",
        )
    if args.replace_unk == _BARE_FLAG:
        args.replace_unk = ""
    utils.load_align_dict(args.replace_unk)  # so that a mistake shows before the model is read
    for lang in pair:
        require(
            subwords_in(data, lang) == "none",
            f"--replace-unk copies whole words, but {data} holds subwords; leave it out",
        )
    if not hasattr(args, "buffer_size"):  # fairseq-interactive has its text at hand.
        _require_text(data, args.gen_subset, pair)
        # fairseq-generate insists on this. DecodingTask.load_dataset looks at what is there.
        args.dataset_impl = "raw"


@patch(utils, "load_align_dict")
def _(stock: Any, path: str | None) -> dict[str, str] | None:
    """fairseq's own would keep a byte-order mark in the first word, and fail on a blank line."""
    if not path:
        return stock(path)
    from ..text.reader import Text  # which a plain clone may lack the libraries for

    require(Path(path).is_file(), f"--replace-unk takes no value or a file, and {path} is none")
    text = Text(Path(path))
    lexicon: dict[str, str] = {}
    for number, words in enumerate(map(str.split, text), 1):
        if len(words) == 1:
            raise text.error(number, "--replace-unk needs a source word and its translation")
        lexicon.update([(words[0], words[1])] if words else [])
    return lexicon


def _require_text(data: Path, split: str, pair: tuple[str, str]) -> None:
    for lang in pair:
        require(
            find_text(data, split, pair, lang) is not None,
            f"--replace-unk needs the text of the {split} set, and "
            f"{text_path(data, split, lang, 'tok')} is missing; make the data with "
            "`alphadm prepare`, or copy the tokenised file that was binarised to that name",
        )
