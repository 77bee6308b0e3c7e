"""Print the BLEU of translations against references, with sacreBLEU's signature."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..corpus.reader import Text
from ..corpus.score import score
from .arguments import add_encoding


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("hypotheses", type=Path, metavar="HYPOTHESES", help="a file, or - for standard input")
    add("references", type=Path, metavar="REFERENCES", help="a file with as many lines")
    add(
        "--tokenized",
        action="store_true",
        help="both files are tokenised: give the figure of multi-bleu.perl, as the paper does",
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
    )
    for warning in result.warnings:
        print(f"alphadm score: warning: {warning}", file=sys.stderr)
    print(json.dumps(result.record) if args.json else result.line)
