"""Translate raw text from standard input, with one line of output for each line."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..common.errors import writing
from ..common.progress import progress
from ..text.reader import STDIN, Text
from .arguments import add_encoding, at_least, positive


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT", help="from fairseq-train")
    add("--data", type=Path, required=True, metavar="DIR", help="the folder it was trained on")
    add("--beam", type=positive, default=5, metavar="K", help="1 is greedy (default: 5)")
    add(
        "--lenpen",
        type=at_least(0),
        default=1.0,
        metavar="P",
        help="divide scores by length to this power; the paper's is 0 (default: 1)",
    )
    add("--batch-size", type=positive, default=32, metavar="N", help="sentences (default: 32)")
    add("--cpu", action="store_true", help="even if there is a GPU")
    add_encoding(parser)


def run(args: Namespace) -> None:
    from ..inference.translator import Translator

    translator = Translator(
        args.checkpoint, args.data, beam=args.beam, lenpen=args.lenpen, cpu=args.cpu
    )
    if sys.stdin.isatty():
        print("Type one sentence a line, and then Ctrl-D.", file=sys.stderr)
    text = Text(STDIN, args.encoding)
    lines = translator.translate(text, args.batch_size)
    if not sys.stdout.isatty():
        lines = progress(lines, "translating", text.lines, " lines")
    with writing("standard output"):
        for line in lines:
            sys.stdout.buffer.write(f"{line}\n".encode())  # UTF-8 in every locale
            sys.stdout.buffer.flush()
