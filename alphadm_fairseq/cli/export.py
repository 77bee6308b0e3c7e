"""Write a checkpoint without optimizer state, which fairseq loads without this plugin."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("checkpoint", type=Path, metavar="CHECKPOINT", help="from fairseq-train")
    add("out", type=Path, metavar="OUT", help="the file to write, such as model.pt")
    add("--overwrite", action="store_true", help="replace OUT if it exists")


def run(args: Namespace) -> None:
    from ..checkpoints.export import export

    export(args.checkpoint, args.out, args.overwrite)
    before, after = (path.stat().st_size / 1e6 for path in (args.checkpoint, args.out))
    print(f"wrote {args.out}: {after:.2f} MB, from {before:.2f} MB")
