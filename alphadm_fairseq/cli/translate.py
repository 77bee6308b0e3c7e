"""Translate raw text from standard input, with one line of output for each line."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from ..common.errors import require, writing
from ..common.progress import progress
from ..text.reader import STDIN, Text
from ..text.stored import text_path
from .arguments import add_encoding, at_least, positive


def _lenpen(text: str) -> float | None:
    return None if text == "auto" else at_least(0)(text)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="MODEL", help="an export, a checkpoint, or a.pt:b.pt")
    add("--data", type=Path, metavar="DIR", help="default: the export's own, or that of training")
    add("--beam", type=positive, default=5, metavar="K", help="1 is greedy (default: 5)")
    add(
        "--lenpen",
        type=_lenpen,
        default=1.0,
        metavar="P",
        help="divide scores by length to this power; auto picks it on the valid set (default: 1)",
    )
    add("--nbest", type=positive, metavar="N", help="write a JSON list of texts and scores a line")
    add("--batch-size", type=positive, default=32, metavar="N", help="sentences (default: 32)")
    add("--cpu", action="store_true", help="even if there is a GPU")
    add_encoding(parser)


def run(args: Namespace) -> None:
    from ..inference.translator import Translator

    options = {name: getattr(args, name) for name in ("beam", "lenpen", "batch_size", "cpu")}
    translator = Translator.load(args.checkpoint, args.data, **options)
    if args.lenpen is None:
        _, data, processing = translator.sources
        paths = [text_path(data, "valid", lang, "raw") for lang in processing.languages]
        require(
            all(map(Path.exists, paths)),
            f"--lenpen auto needs a valid set, in {paths[0]} and {paths[1]}; give such a --data",
        )
        chosen = translator.tune_lenpen(*map(Text, paths))
        print(f"--lenpen {chosen:g} is the best on the valid set", file=sys.stderr)
    if sys.stdin.isatty():
        print("Type one sentence a line, and then Ctrl-D.", file=sys.stderr)
    text = Text(STDIN, args.encoding)
    lines: Iterable[str] = (
        json.dumps([x._asdict() for x in found], ensure_ascii=False)
        if args.nbest
        else found[0].text
        for found in translator.nbest(text, args.nbest or 1)
    )
    if not sys.stdout.isatty():
        lines = progress(lines, "translating", text.lines, " lines")
    with writing("standard output"):
        for line in lines:
            sys.stdout.buffer.write(f"{line}\n".encode())  # UTF-8 in every locale
            sys.stdout.buffer.flush()
