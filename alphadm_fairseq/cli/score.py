"""Print the BLEU of translations against references, with sacreBLEU's signature."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..common.errors import writing
from ..text.reader import Text
from ..text.score import TOKENIZERS, score
from .arguments import add_encoding


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("hypotheses", type=Path, metavar="HYPOTHESES", help="a file, or - for standard input")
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
    add("--json", action="store_true", help="print one JSON object")
    add_encoding(parser)


def run(args: Namespace) -> None:
    result = score(
        Text(args.hypotheses, args.encoding),
        Text(args.references, args.encoding),
        tokenized=args.tokenized,
        lowercase=args.lowercase,
        tokenizer=args.tokenizer,
    )
    for warning in result.warnings:
        print(f"alphadm score: warning: {warning}", file=sys.stderr)
    with writing("standard output"):
        print(json.dumps(result.record) if args.json else result.line)
