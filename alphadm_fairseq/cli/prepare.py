"""Turn your own parallel text into a data folder for fairseq-train."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..text.manifest import BPE, Processing
from .arguments import add_encoding, add_output, at_least, positive
from .summary import print_summary

_SIZE = 8000


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-s", "--source-lang", required=True, metavar="SRC", help="such as de")
    add("-t", "--target-lang", required=True, metavar="TGT", help="such as en")
    add(
        "--train",
        type=Path,
        required=True,
        metavar="P",
        help="the files P.SRC and P.TGT, or one table P (tabs, |||, .csv or .jsonl)",
    )
    add("--valid", type=Path, metavar="P", help="default: held out of the training text")
    add("--test", type=Path, metavar="P", help="default: held out too, if there is no --valid")
    add_output(parser)
    add(
        "--subwords",
        choices=("bpe", "sentencepiece"),
        help=f"--bpe gives the size (default: {_SIZE}); sentencepiece takes raw text in any script",
    )
    add(
        "--vocabulary-from",
        type=Path,
        metavar="FOLDER",
        help="use the text settings, subwords and dictionaries of prepared data or an export",
    )
    add(
        "--both-directions",
        action="store_true",
        help="also train on each pair reversed; --train-subset forward is the set without those",
    )
    add("--tokenized", action="store_true", help="the text is tokenised: only split it at spaces")
    add("--lowercase", action="store_true", help="lower-case both sides")
    add(
        "--max-length",
        type=positive,
        default=Processing.max_length,
        metavar="N",
        help="drop training pairs with more tokens on a side (default: %(default)s)",
    )
    add(
        "--max-ratio",
        type=at_least(1),
        default=Processing.max_ratio,
        metavar="R",
        help="drop training pairs with one side over R times the other (default: %(default)g)",
    )
    add(
        "--min-count",
        type=positive,
        metavar="N",
        help=f"rarer words become <unk> (default: {Processing.min_count}, or 1 with --bpe)",
    )
    add(
        "--keep-overlap",
        action="store_true",
        help="keep training pairs whose source is in --valid or --test",
    )
    add_encoding(parser)


def run(args: Namespace) -> None:
    from ..corpus.prepare import SPLITS, prepare_files
    from ..corpus.vocabulary import as_in

    names = "tokenized lowercase bpe subwords joined_dictionary min_count".split()
    given: dict[str, Any] = {
        name: BPE if x == "bpe" else x for name in names if (x := getattr(args, name))
    }
    size = args.bpe or (args.subwords and _SIZE)
    usual: dict[str, Any] = {"bpe": size, "min_count": 1} if size else {}
    processing = Processing(
        args.source_lang,
        args.target_lang,
        spacing_marks=not args.tokenized and args.subwords != "sentencepiece",
        both_directions=args.both_directions,
        max_length=args.max_length,
        max_ratio=args.max_ratio,
        keep_overlap=args.keep_overlap,
        **usual | given,
    )
    if args.vocabulary_from:
        processing = as_in(args.vocabulary_from, processing, given)
    manifest = prepare_files(
        {split: getattr(args, split) for split in SPLITS if getattr(args, split)},
        processing,
        args.out,
        encoding=args.encoding,
        vocabulary_from=args.vocabulary_from,
        overwrite=args.overwrite,
        workers=args.workers,
    )
    print_summary(manifest, args.out)
