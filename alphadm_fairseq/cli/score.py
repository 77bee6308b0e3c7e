"""Print BLEU and chrF with sacreBLEU's signatures, and test several systems against the first."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..common.errors import require, writing
from ..text.reader import STDIN, Text
from ..text.score import TOKENIZERS, score
from .arguments import add_encoding


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "hypotheses",
        type=Path,
        nargs="+",
        metavar="HYPOTHESES",
        help="a file a system, or - for stdin",
    )
    add("references", type=Path, metavar="REFERENCES", help="a file with as many lines")
    words = parser.add_mutually_exclusive_group()
    words.add_argument(
        "--tokenized",
        action="store_true",
        help="both files are tokenised: give the figure of multi-bleu.perl, as the paper does",
    )
    words.add_argument(
        "--tokenizer",
        choices=TOKENIZERS,
        help="sacreBLEU's, for raw text (default: zh for Chinese, ja-mecab for Japanese, else 13a)",
    )
    add("--lowercase", action="store_true", help="ignore case")
    add("--json", action="store_true", help="print one JSON object a system")
    add_encoding(parser)


def run(args: Namespace) -> None:
    require([*args.hypotheses, args.references].count(STDIN) < 2, "only one file can be -")
    scores = score(
        [Text(path, args.encoding) for path in args.hypotheses],
        Text(args.references, args.encoding),
        tokenized=args.tokenized,
        lowercase=args.lowercase,
        tokenizer=args.tokenizer,
    )
    for path, (lines, record, warnings) in zip(args.hypotheses, scores, strict=True):
        name = f"{path}: " if len(scores) > 1 else ""
        for warning in warnings:
            print(f"alphadm score: warning: {name}{warning}", file=sys.stderr)
        with writing("standard output"):
            if args.json:
                print(json.dumps({**record, "system": str(path)} if name else record))
            else:
                print(*(name + line for line in lines), sep="\n")
